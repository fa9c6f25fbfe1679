import { RetriableError } from '../../../sdk/index.ts'
import { KafkaRefusal } from '../errors.ts'
import { errorCodes } from './kafkajs.ts'

/** The codes that some caller acts on. */
export const Code = {
  NONE: 0,
  OFFSET_OUT_OF_RANGE: 1,
  UNKNOWN_TOPIC_OR_PARTITION: 3,
  MESSAGE_TOO_LARGE: 10,
  COORDINATOR_NOT_AVAILABLE: 15,
  NOT_COORDINATOR: 16,
  INVALID_TOPIC: 17,
  RECORD_LIST_TOO_LARGE: 18,
  ILLEGAL_GENERATION: 22,
  UNKNOWN_MEMBER_ID: 25,
  REBALANCE_IN_PROGRESS: 27,
  TOPIC_ALREADY_EXISTS: 36,
  NON_EMPTY_GROUP: 68,
  GROUP_ID_NOT_FOUND: 69,
  MEMBER_ID_REQUIRED: 79,
  FENCED_INSTANCE_ID: 82,
} as const

const passing = (code: number, type: string, message: string): (typeof errorCodes)[number] => ({
  code,
  type,
  message,
  retriable: true,
})

/** kafkajs's table, with the codes that it lacks or judges otherwise. */
const KNOWN = new Map(
  [
    ...errorCodes,
    { code: 2, type: 'CORRUPT_MESSAGE', message: 'The broker found a record batch corrupt', retriable: false },
    passing(3, 'UNKNOWN_TOPIC_OR_PARTITION', 'The topic or partition does not exist'),
    passing(8, 'BROKER_NOT_AVAILABLE', 'The broker is not available'),
    passing(9, 'REPLICA_NOT_AVAILABLE', 'The replica is not available'),
    passing(22, 'ILLEGAL_GENERATION', 'The group has moved on to another generation'),
    passing(25, 'UNKNOWN_MEMBER_ID', 'The coordinator does not know this member'),
    passing(27, 'REBALANCE_IN_PROGRESS', 'The group is rebalancing'),
    passing(89, 'THROTTLING_QUOTA_EXCEEDED', 'A quota is used up'),
    passing(100, 'UNKNOWN_TOPIC_ID', 'The broker does not know the topic'),
    passing(103, 'INCONSISTENT_TOPIC_ID', 'The broker has another topic of this name'),
  ].map((entry) => [entry.code, entry]),
)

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

export function isPassing(code: number): boolean {
  return KNOWN.get(code)?.retriable === true
}

/** The error for a code in a reply. `action` completes "Cannot ...", and `detail` is the broker's own message. */
export function brokerError(code: number, action: string, detail?: string | null): Error {
  const known = KNOWN.get(code)
  const name = known?.type ?? `ERROR_${code}`
  const reason = detail === '' ? undefined : detail
  const message = `Cannot ${action}: ${reason ?? known?.message ?? 'Kafka refused'} (${name})`
  if (isPassing(code)) return new RetriableError(message)
  return new KafkaRefusal(name, message, HINTS[name] ?? "Look for the cause in the broker's log.")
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
