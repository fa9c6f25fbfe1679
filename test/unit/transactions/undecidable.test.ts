// The histories at which the simulation lets a sink wait or stop. Each has a twin that leaves the very same records in
// Kafka and needs another outcome, so no sink can tell the two apart.
import t, { type Test } from 'tap'
import { ModelSource, type ModelChange, type ModelOptions, type Written } from '../../support/model-source.ts'
import { Driver } from './driver.ts'

const copy = (lines: number, areEqual = false): ModelChange[] =>
  Array.from({ length: lines }, (_, line) => ({
    table: 'a',
    key: areEqual ? null : 0,
    partition: 0,
    sharesPlace: line > 0,
    isTwin: areEqual && line > 0,
  }))

/** All that a sink can see, less what differs by chance: timestamps, and the LSNs of commits. */
const seen = (records: readonly Written[]) =>
  records.map(({ topic, partition, headers, value: { status, event_count, after, transaction } }) => ({
    ...{ topic, partition, headers, status, event_count, after },
    numbers: transaction && [transaction.total_order, transaction.data_collection_order],
  }))

function twins(t: Test, options: ModelOptions, ...histories: ((source: ModelSource) => Written[])[]) {
  const [one, other] = histories.map((history) => {
    const source = new ModelSource(options)
    return { source, records: history(source) }
  })
  t.strictSame(seen(one.records), seen(other.records), 'both leave the same records')
  t.notSame(one.source.truth, other.source.truth, 'and the source did not do the same')
  return new Driver(one.source.subscription).produce(one.records)
}

const isRow = ({ change }: Written) => change !== undefined

await t.test('a BEGIN with no rows behind it, and an END that the earlier rows add up to', async (t) => {
  const driver = twins(
    t,
    {},
    // The start that wrote the second BEGIN died, and the next went on with the old numbers.
    (source) => {
      source.commit(copy(2))
      return [...source.send(3).flush(), ...source.crash('renumbers').flush(), ...source.crash('continues').drain()]
    },
    // It sent rows 2 and 3 as 1 and 2, and its producer has yet to write them.
    (source) => {
      source.commit(copy(3))
      return [...source.send(3).flush(), ...source.crash('renumbers', 1).send().flush(isRow)]
    },
  )
  t.match(
    [driver.settle().applied.length, driver.waitingFor],
    [0, /the source restarted in it and began to count anew/],
  )
})

await t.test('a start that counts anew among equal rows', async (t) => {
  const sending = (lines: number, overlap: number) => (source: ModelSource) => {
    source.commit(copy(lines, true))
    return [...source.send(4).flush(), ...source.crash('renumbers', overlap).drain()]
  }
  const driver = twins(t, {}, sending(5, 0), sending(4, 1))
  t.throws(() => driver.settle(), {
    message: /among equal rows of public\.a in transaction 1/,
    hint: /transaction\.force/,
  })
  driver.restart({ 'transaction.force': '1' })
  t.equal(driver.settle().applied[0].records.length, 3, 'forcing applies as few as there can have been')

  const source = new ModelSource()
  source.commit(copy(5, true))
  const records = [...source.send(4).flush(), ...source.crash('continues', 1).drain()]
  const counted = new Driver(source.subscription).produce(records).settle()
  t.equal(counted.applied[0].records.length, 5, 'where the numbers go on, they decide')
})

await t.test('a keyed partition that is later than the wait', async (t) => {
  const options = { database: 'sqlserver', layout: 'keyed', partitions: 2 } as const
  const committing = (rows: ModelChange[][]) => (source: ModelSource) => {
    for (const changes of rows) source.commit(changes.map((change) => ({ ...change, partition: undefined })))
    return source.send().flush(({ partition }) => partition === 0)
  }
  // In the twin the second transaction has no captured row, so Debezium would write nothing of it.
  const driver = twins(t, options, committing([copy(1), copy(1), copy(1)]), committing([copy(1), [], copy(1)]))
  t.equal(driver.settle().applied.length, 2)
})

await t.test('a row that the source never wrote', async (t) => {
  const source = new ModelSource({ layout: 'mixed' })
  source.commit([
    { table: 'a', key: 0, half: 'leaves' },
    { table: 'a', key: 1, half: 'takes' },
  ])
  const records = [...source.send(2).flush(), ...source.crash('continues').drain()]
  t.strictSame(records.filter(isRow).length, 1, 'the insert is not in Kafka')
  t.throws(() => new Driver(source.subscription).produce(records).settle(), /can never be whole: the insert/)
})

await t.test('a resend of rows with no key that caught up with no END, and are too many to remember', async (t) => {
  const catchingUp = (lost: number | undefined) => {
    const source = new ModelSource({ partitions: 2 })
    source.commit(Array.from({ length: 200 }, (_, row) => ({ table: 'b', key: null, partition: row === 0 ? 1 : 0 })))
    const sent = source.send().flush(({ change }) => change === `1.${lost}.b`)
    const driver = new Driver(source.subscription).subscribe(['bank.public.a']).produce(sent).settle()
    driver.subscribe(['bank.public.a', 'bank.public.b']).settle()
    // This time the first row lands in the other partition.
    const again = source.crash('continues', Infinity).drain()
    return driver.produce(again.map((record) => ({ ...record, partition: 0 })))
  }
  for (const lost of [undefined, 0]) t.throws(() => catchingUp(lost).settle(), /may be new or may be a repeat/)
})
