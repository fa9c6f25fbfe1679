import { RetriableError } from '../../../sdk/index.ts'
import { KafkaRefusal } from '../errors.ts'
import { ERRORS, type Reaction } from './error-table.ts'
import { errorCodes } from './kafkajs.ts'

export const Code = {
  NONE: 0,
  ...(Object.fromEntries(Object.entries(ERRORS).map(([name, [code]]) => [name, code])) as Record<
    keyof typeof ERRORS,
    number
  >),
}

const BY_CODE = new Map<number, { name: string; reaction: Reaction }>(
  Object.entries(ERRORS).map(([name, [code, reaction]]) => [code, { name, reaction }]),
)

const EXPLANATIONS = new Map([
  ...errorCodes.map(({ code, message }) => [code, message] as const),
  [Code.CORRUPT_MESSAGE, 'The broker found a record batch corrupt'],
  [Code.UNKNOWN_TOPIC_OR_PARTITION, 'The topic or partition does not exist'],
  [Code.UNKNOWN_TOPIC_ID, 'The broker does not know the topic'],
  [Code.INCONSISTENT_TOPIC_ID, 'The broker has another topic of this name'],
  [Code.THROTTLING_QUOTA_EXCEEDED, 'A quota is used up'],
])

const HINTS: Readonly<Record<string, string>> = {
  TOPIC_AUTHORIZATION_FAILED: "Grant this client's principal access to the topic.",
  GROUP_AUTHORIZATION_FAILED: "Grant this client's principal access to the group.",
  CLUSTER_AUTHORIZATION_FAILED: "Grant this client's principal that operation on the cluster.",
  INVALID_TOPIC_EXCEPTION: 'A topic name has 1 to 249 letters, digits, dots, dashes and underscores.',
  INVALID_REPLICATION_FACTOR: 'Set a replication factor no higher than the number of brokers.',
  INVALID_SESSION_TIMEOUT:
    "Set session.timeout.ms between the broker's group.min.session.timeout.ms and group.max.session.timeout.ms.",
  INCONSISTENT_GROUP_PROTOCOL: 'Another kind of client is using this group. Stop it, or choose another group id.',
  INVALID_TIMESTAMP: "Widen the topic's message.timestamp.before.max.ms or message.timestamp.after.max.ms.",
  MESSAGE_TOO_LARGE: "Raise the topic's max.message.bytes.",
  NON_EMPTY_GROUP: "Stop the group's members first.",
  GROUP_SUBSCRIBED_TO_TOPIC: "Stop the group's members first.",
}

/** A code of a later release counts as UNKNOWN_SERVER_ERROR, as it does in Java. */
export function reactionTo(code: number): Reaction {
  return BY_CODE.get(code)?.reaction ?? ERRORS.UNKNOWN_SERVER_ERROR[1]
}

/** The error for a code in a reply. `action` completes "Cannot ...", and `detail` is the broker's own message. */
export function brokerError(code: number, action: string, detail?: string | null, reaction = reactionTo(code)): Error {
  const name = BY_CODE.get(code)?.name ?? `ERROR_${code}`
  const reason = detail === '' ? undefined : detail
  const message = `Cannot ${action}: ${reason ?? EXPLANATIONS.get(code) ?? 'Kafka refused'} (${name})`
  if (reaction !== 'fatal') return new RetriableError(message)
  return new KafkaRefusal(name, message, HINTS[name] ?? "Look for the cause in the broker's log.")
}

/** The same for a partition of a fetch. A batch that is corrupt in the log stays so, unlike one on its way there. */
export function fetchError(code: number, partition: string): Error {
  return brokerError(code, `read ${partition}`, null, code === Code.CORRUPT_MESSAGE ? 'fatal' : reactionTo(code))
}

export function check(code: number, action: string, detail?: string | null): void {
  if (code !== Code.NONE) throw brokerError(code, action, detail)
}

/** The one entry of a reply to a request about one thing. */
export function only<Entry>(entries: readonly Entry[]): Entry {
  const [entry] = entries
  if (entry === undefined) throw new RetriableError("Kafka's reply leaves out what was asked for")
  return entry
}
