import { slipFor } from '../config/nearest.ts'
import type { Connector } from '../config/connector.ts'
import { createKafkaClient } from '../kafka/index.ts'
import type { PluginRegistry } from '../plugins/registry.ts'
import { WatchedSink } from '../task/watched-sink.ts'
import { FatalError, messageOf, toFault, type Logger } from '../../sdk/index.ts'
import type { Finding } from './finding.ts'

const TIMEOUT_MS = 15_000
const TOPICS_SHOWN = 10

function failure(subject: string, error: unknown): Finding {
  const fault = toFault(error)
  const cause = error instanceof Error && error.cause !== undefined ? messageOf(error.cause) : ''
  const reason = fault.message.includes(cause) ? fault.message : `${fault.message}: ${cause}`
  const hint = fault.kind === 'fatal' && fault.hint !== undefined ? `\n${fault.hint}` : ''
  return { level: 'error', message: `${subject}: ${reason}${hint}` }
}

async function withDeadline(subject: string, attempt: (signal: AbortSignal) => Promise<Finding[]>): Promise<Finding[]> {
  const over = new AbortController()
  const timer = setTimeout(() => over.abort(new FatalError(`No answer within ${TIMEOUT_MS} ms`)), TIMEOUT_MS)
  try {
    return await attempt(over.signal)
  } catch (error) {
    return [failure(subject, error)]
  } finally {
    clearTimeout(timer)
    over.abort()
  }
}

function topicFindings({ subscription, isDataTopic, transactions }: Connector, existing: readonly string[]): Finding[] {
  const named = typeof subscription === 'function' ? [transactions['transaction.topic'] ?? []].flat() : subscription
  const missing = named
    .filter((topic) => !existing.includes(topic))
    .map((topic): Finding => {
      const meant = slipFor(topic, existing)
      const advice = meant === undefined ? '' : ` Did you mean "${meant}"?`
      const key = topic === transactions['transaction.topic'] && { key: 'transaction.topic' }
      return { level: 'error', ...key, message: `Kafka has no topic "${topic}".${advice}` }
    })
  const found = existing.filter(isDataTopic).sort()
  if (found.length === 0) {
    const matchesNothing: Finding = { level: 'error', message: 'No topic in Kafka matches topics.regex.' }
    return typeof subscription === 'function' ? [...missing, matchesNothing] : missing
  }
  const more = found.length > TOPICS_SHOWN ? ` and ${found.length - TOPICS_SHOWN} more` : ''
  return [...missing, { level: 'ok', message: `Found in Kafka: ${found.slice(0, TOPICS_SHOWN).join(', ')}${more}` }]
}

async function tryTopics(connector: Connector, log: Logger, signal: AbortSignal): Promise<Finding[]> {
  const client = createKafkaClient(connector.clients.consumer, log)
  try {
    const topics = (await client.topics('all', signal)).filter(({ internal }) => !internal)
    return topicFindings(
      connector,
      topics.map(({ name }) => name),
    )
  } finally {
    client.close()
  }
}

/** It never calls `claim`, which would fence a task that is running. */
async function tryTarget(
  connector: Connector,
  plugins: PluginRegistry,
  log: Logger,
  signal: AbortSignal,
): Promise<Finding[]> {
  const ignore = (): void => undefined
  const onStray = (error: Error): void => log.error({ error }, 'The sink left an error unhandled')
  const listeners = { count: ignore, onWaiting: ignore, onStray }
  const sink = new WatchedSink({ connector, plugins, taskId: 0, log, signal, ...listeners })
  try {
    await sink.open()
    return [{ level: 'ok', message: `${connector.sink.definition.name} opened its target` }]
  } finally {
    await sink.close()
  }
}

/** The sink's key that a message names, else its password's if the message is of one, else its target's address. */
function sinkKeyFor(message: string, { sink, raw }: Connector): string | undefined {
  const given = Object.keys(sink.definition.config.settings).filter((key) => Object.hasOwn(raw, key))
  return (
    given.find((key) => key.includes('.') && message.includes(key)) ??
    given.find((key) => [key, message].every((text) => /password/i.test(text))) ??
    given.find((key) => /url|host|quorum/.test(key))
  )
}

/** Looks for the connector's topics, and opens and closes its sink. No record is read or written. */
export async function tryConnecting(connector: Connector, plugins: PluginRegistry, log: Logger): Promise<Finding[]> {
  const [topics, target] = await Promise.all([
    withDeadline('Kafka', (signal) => tryTopics(connector, log, signal)),
    withDeadline(connector.sink.definition.name, (signal) => tryTarget(connector, plugins, log, signal)),
  ])
  const placed = (finding: Finding, key: string | undefined): Finding =>
    key === undefined ? finding : { key, ...finding }
  return [
    ...topics.map((finding) =>
      placed(finding, typeof connector.subscription === 'function' ? 'topics.regex' : 'topics'),
    ),
    ...target.map((finding) => placed(finding, sinkKeyFor(finding.message, connector))),
  ]
}
