import type { RawConfig } from '../../sdk/index.ts'
import { inspectConnector, type ConnectorInspection } from '../config/connector.ts'
import type { WorkerContext } from './context.ts'
import { Refusal } from './refusal.ts'

type Checker = Pick<WorkerContext, 'providers' | 'secrets' | 'environment'>

export type Verdict = Omit<ConnectorInspection, 'connector'>

/**
 * Checks a config as its tasks will see it, with placeholders resolved. The verdict is safe to show: values are as the
 * user wrote them, and no message holds anything that a provider resolved.
 */
export async function validate(config: RawConfig, { providers, secrets, environment }: Checker): Promise<Verdict> {
  const { resolved, problems: unresolved } = await providers.resolveEach(config)
  const { keys: inspected, sink, unknownKeys } = await inspectConnector(resolved, environment)
  const undeclared = unresolved
    .filter(({ key }) => !inspected.some((entry) => entry.key === key))
    .map(({ key }) => ({ key, setting: null, group: 'Common', value: undefined, errors: [] }))

  const keys = [...inspected, ...undeclared].map((entry) => {
    const value = Object.hasOwn(config, entry.key) ? config[entry.key] : undefined
    const asWritten = (message: string): string =>
      value === undefined || value === entry.value
        ? message
        : message.replace(/^Invalid value .*? for configuration /s, () => `Invalid value ${value} for configuration `)
    const failures = unresolved.filter(({ key }) => key === entry.key).map(({ message }) => message)
    const errors = failures.length > 0 ? failures : entry.errors.map((message) => asWritten(secrets.hide(message)))
    return { ...entry, value, errors }
  })
  const problems = keys.flatMap(({ key, errors }) => errors.map((message) => ({ key, message })))
  return { keys, problems, sink, unknownKeys }
}

/** Refuses a wrong config in Connect's words, listing every wrong key. */
export async function requireValid(config: RawConfig, checker: Checker): Promise<void> {
  const { problems } = await validate(config, checker)
  if (problems.length === 0) return
  const messages = [...new Set(problems.map(({ message }) => message))]
  const lines = [
    `Connector configuration is invalid and contains the following ${messages.length} error(s):`,
    ...messages,
    'You can also find the above list of errors at the endpoint `/connector-plugins/{connectorType}/config/validate`',
  ]
  throw new Refusal('invalid', lines.join('\n'))
}
