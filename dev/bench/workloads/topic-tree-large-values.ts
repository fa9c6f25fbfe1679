import { UNAVAILABLE_VALUE } from '../../../sdk/index.ts'
import { streamPrefix, type Stream } from '../stream.ts'
import { bankTables, bankTopics, openingAccounts, transfers } from '../streams/bank.ts'
import { DebeziumWriter, type Change } from '../streams/debezium.ts'
import { messageOf, topicTreeCourse } from '../topic-tree-course.ts'
import { defineWorkload } from '../workload.ts'

const largeNote = 'x'.repeat(3000)

function withNote(note: string): (change: Change) => Change {
  return (change) => (change.table === 'accounts' ? { ...change, row: { ...change.row, note } } : change)
}

export default defineWorkload({
  description: 'topic-tree with updates alone, each of which leaves out a value of 3 KB that the sink must read back',
  prepare(_lab, scale) {
    const count = Math.ceil(30_000 * scale)
    const [prefix, accounts] = [streamPrefix('large_values', count), count + 1]
    // Only the last transfer is inserted, and shows that the stream has ended.
    const transactions = [...transfers(accounts, count)].map(({ id, madeMs, changes }) => ({
      madeMs,
      changes: id === count ? changes : changes.slice(0, 2),
    }))
    const stream: Stream = {
      prefix,
      topics: bankTopics(prefix, 'separate'),
      changes: 2 * count + 1,
      *records() {
        const writer = new DebeziumWriter(prefix, 'separate', bankTables)
        for (const { changes, madeMs } of transactions)
          yield* writer.transaction(changes.map(withNote(UNAVAILABLE_VALUE)), madeMs)
      },
    }
    const messages = transactions.flatMap(({ changes }) => changes.map(withNote(largeNote)).map(messageOf))
    const opening = openingAccounts(accounts).map((row) =>
      messageOf({ table: 'accounts', row: { ...row, note: largeNote } }),
    )
    return Promise.resolve(topicTreeCourse(stream, messages, opening))
  },
})
