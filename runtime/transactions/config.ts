import { defineConfig, list, long, oneOf, string } from '../../sdk/index.ts'
import type { ConfigOf, TopicPartition, TransactionFormat } from '../../sdk/index.ts'

const TOPIC_NAME = /^[\w.-]{1,249}$/

export const transactionConfig = defineConfig(
  {
    'transaction.topic': string({
      default: null,
      importance: 'HIGH',
      doc: "The topic with Debezium's BEGIN and END markers. Setting it keeps source transactions whole and in commit order.",
      check: (name) => (TOPIC_NAME.test(name) ? undefined : 'Expected the name of one topic'),
    }),
    'transaction.format': oneOf(['debezium', 'fabric'], {
      default: null,
      doc: 'How records show their source transaction. It is `debezium` when `transaction.topic` is set.',
    }),
    'transaction.tables': list({
      default: null,
      doc: 'The source tables whose rows a transaction waits for, as END markers name them, such as `public.accounts`. By default, those whose topic the connector subscribes to.',
    }),
    'transaction.order.wait.ms': long({
      default: 2000,
      min: 0,
      importance: 'LOW',
      doc: 'In a topic keyed by transaction, how long a partition must stay at its end before it is taken to hide no earlier commit.',
    }),
    'transaction.skip': list({
      default: [],
      importance: 'LOW',
      doc: 'What to pass over for good: ids of transactions that will never be complete, and unreadable records as `topic:partition:offset`.',
    }),
  },
  (config) => {
    const hasTopic = config['transaction.topic'] !== null
    if (config['transaction.format'] === 'debezium' && !hasTopic) {
      return [{ key: 'transaction.topic', message: 'transaction.format=debezium needs transaction.topic.' }]
    }
    if (config['transaction.format'] === 'fabric' && hasTopic) {
      return [{ key: 'transaction.topic', message: 'transaction.format=fabric takes no transaction.topic.' }]
    }
    return []
  },
)

export type TransactionConfig = ConfigOf<typeof transactionConfig>

export function formatOf(config: TransactionConfig): TransactionFormat | null {
  return config['transaction.format'] ?? (config['transaction.topic'] === null ? null : 'debezium')
}

/** Tells whether the operator named a record in `transaction.skip`. */
export function skippedRecords(config: TransactionConfig): (origin: TopicPartition, offset: bigint) => boolean {
  const named = new Set(config['transaction.skip'])
  return (origin, offset) => named.size > 0 && named.has(`${origin.topic}:${origin.partition}:${offset}`)
}
