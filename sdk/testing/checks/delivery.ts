import type { Trial } from '../trial.ts'
import type { Check } from './check.ts'

const AWKWARD_TEXTS = [
  `it's "quoted"`,
  'back\\slash \\N',
  'tab\tand\r\nnewline',
  'naïve 日本語 🌊',
  ' ${padded}, 100%; ',
  '',
]

/** What a sink does when nothing goes wrong. */
export const deliveryChecks: readonly Check[] = [
  {
    id: 'order',
    promise: "has written each partition's records, in order, by the time that write() resolves",
    async run(trial: Trial): Promise<void> {
      for (const count of [1, 3, 120]) {
        trial.produce(trial.rows(count, 9))
        await trial.deliver()
        await trial.verify('After write() resolved')
      }
    },
  },
  {
    id: 'text',
    promise: 'keeps quotes, line breaks and all of Unicode as they are',
    async run(trial: Trial): Promise<void> {
      trial.produce(AWKWARD_TEXTS.map((text, index) => ({ id: index + 1, text })))
      await trial.deliver()
      await trial.verify('After awkward text')
    },
  },
  {
    id: 'transactions',
    promise: 'applies source transactions in commit order',
    async run(trial: Trial): Promise<void> {
      for (const size of [1, 5, 20, 2, 9, 1, 3]) trial.produceTransaction(trial.rows(size, 5))
      await trial.deliver(4)
      await trial.verify('After several transactions')
    },
  },
  {
    id: 'tombstones',
    promise: 'handles tombstones, in the batch of their record or a later one',
    async run(trial: Trial): Promise<void> {
      trial.produce([1, 2, 3].map((id) => ({ id, text: 'first' })))
      await trial.deliver()
      trial.produce([
        { id: 1, text: null },
        { id: 2, text: null },
        { id: 2, text: 'back again' },
        { id: 4, text: 'short-lived' },
        { id: 4, text: null },
        { id: 5, text: null },
      ])
      await trial.deliver()
      await trial.verify('After tombstones')
    },
  },
  {
    id: 'replay',
    promise: 'keeps its guarantee when a restart finds older offsets',
    async run(trial: Trial): Promise<void> {
      trial.produce(trial.rows(40, 6))
      await trial.deliver(15)
      for (const committed of [25, 0]) {
        await trial.giveUp()
        trial.position = committed
        trial.produce(trial.rows(3, 6))
        await trial.deliver(11)
        await trial.verify('After a replay')
      }
    },
  },
]
