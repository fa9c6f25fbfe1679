import { defineConfig, list, long, oneOf, string } from '../../sdk/index.ts'
import type { ConfigOf, RawConfig, TopicPartition, TransactionFormat } from '../../sdk/index.ts'
import { parseTransactionId, RISKS } from './sources/index.ts'

const TOPIC_NAME = /^[\w.-]{1,249}$/

export const transactionConfig = defineConfig(
  {
    'transaction.topic': string({
      default: null,
      importance: 'HIGH',
      doc: "The topic with Debezium's BEGIN and END markers. Setting it keeps source transactions whole and in commit order.",
      check: (name) => (TOPIC_NAME.test(name) ? undefined : 'Expected the name of one topic'),
    }),
    'transaction.format': oneOf(['debezium', 'fabric', 'maxwell', 'none'], {
      default: null,
      doc: 'How records show their source transaction. It is `debezium` when `transaction.topic` is set, and `maxwell` under `change.format=maxwell`. With `none` records are applied as they come.',
    }),
    'transaction.tables': list({
      default: null,
      doc: 'The source tables whose rows a transaction waits for, as END markers name them, such as `public.accounts`. By default, those whose topic the connector subscribes to.',
    }),
    'transaction.order.wait.ms': long({
      default: 2000,
      min: 0,
      importance: 'LOW',
      doc: "How long a partition must stay idle before the task assumes that no earlier record is on its way there. The task waits like this only where the records do not prove their order: in the keyed layout, between Maxwell's partitions, after a snapshot, after a start in mid-stream or a restart of the source, for MySQL's truncates, and for a table that catches up or that `transaction.tables` leaves out. The delay is one to two times this value. A record that comes even later is applied out of order, or fails the task.",
    }),
    'transaction.skip': list({
      default: [],
      importance: 'LOW',
      doc: 'What to skip for good: ids of transactions that will never be complete, and unreadable records as `topic:partition:offset`.',
    }),
    'transaction.force': list({
      default: [],
      importance: 'LOW',
      doc: 'Ids of transactions to apply with whatever rows are in Kafka, although they cannot be shown to be whole, new or in order.',
    }),
    'transaction.accept.risks': list({
      default: [],
      importance: 'LOW',
      doc: `Accepts changes from an outdated Debezium that can lose rows unnoticed. The only value is \`${RISKS.join()}\`.`,
      check: (risks) => (risks.every((risk) => RISKS.includes(risk)) ? undefined : `Expected ${RISKS.join(' or ')}`),
    }),
  },
  (config) => {
    const hasTopic = config['transaction.topic'] !== null
    const format = config['transaction.format']
    if (format === 'debezium' && !hasTopic) {
      return [{ key: 'transaction.topic', message: 'transaction.format=debezium needs transaction.topic.' }]
    }
    if (format !== null && format !== 'debezium' && hasTopic) {
      return [{ key: 'transaction.topic', message: `transaction.format=${format} takes no transaction.topic.` }]
    }
    return []
  },
)

export type TransactionConfig = ConfigOf<typeof transactionConfig>

export function formatOf(config: TransactionConfig): TransactionFormat | null {
  const format = config['transaction.format'] ?? (config['transaction.topic'] === null ? 'none' : 'debezium')
  return format === 'none' ? null : format
}

/** Maxwell's rows show their transactions by themselves, so naming the format of the changes is enough. */
export function impliedTransactionKeys(raw: RawConfig): RawConfig {
  return raw['change.format']?.trim().toLowerCase() === 'maxwell' ? { 'transaction.format': 'maxwell' } : {}
}

/** The transactions that `transaction.skip` or `transaction.force` names. */
export function namedTransactions(entries: readonly string[]): ReadonlySet<string> {
  // An id from a binlog has a comma of its own. One from Postgres may be spelled as in the markers, with an LSN.
  const ids = entries.join(',').match(/file=[^,]+,pos=\d+|[^,]+/g) ?? []
  return new Set(ids.map((id) => parseTransactionId(id)?.id ?? id))
}

/** Tells whether the operator named a record in `transaction.skip`. */
export function skippedRecords(config: TransactionConfig): (origin: TopicPartition, offset: bigint) => boolean {
  const named = new Set(config['transaction.skip'])
  return (origin, offset) => named.size > 0 && named.has(`${origin.topic}:${origin.partition}:${offset}`)
}
