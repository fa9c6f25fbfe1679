// What the sequencers remember in a checkpoint, which differs with each source and layout.
import type { Test } from 'tap'
import { fromCheckpointEntry, toCheckpointEntry } from '../../../runtime/task/offsets/stored-position.ts'
import { DATABASES, ModelSource, type ModelOptions, type Written } from '../../support/model-source.ts'
import { Driver, type DriverOptions } from '../../unit/transactions/driver.ts'

const toText = (record: Written) => JSON.stringify(record, (_, it) => (typeof it === 'bigint' ? `${it}n` : it))
const fromText = (text: string) => JSON.parse(text, (_, it) => (/^\d+n$/.test(it) ? BigInt(it.slice(0, -1)) : it))
const changesOf = ({ applied }: Driver) => applied.flatMap(({ records }) => records.map(({ change }) => change))
const needsParents = ({ change }: Written) => change?.endsWith('.b') === true

/** Stops the task once `before` is applied. `after` then arrives, of which only `expected` may be applied. */
function stopBetween(
  source: Pick<ModelSource, 'subscription'>,
  before: Written[],
  after: Written[],
  expected: string[],
  { until = Infinity, ...more }: Partial<DriverOptions> & { until?: number } = {},
) {
  const driver = new Driver({ ...source.subscription, needsParents, ...more })
  const { stored } = driver.produce(before).settle({ until })
  return {
    ...source.subscription,
    checkpoint: stored.map(({ origin, resumeOffset, memory }) =>
      toCheckpointEntry(origin, { offset: resumeOffset, topicId: null, memory }),
    ),
    records: [...before, ...after].map(toText),
    expected,
  }
}

function resent(options: ModelOptions) {
  const source = new ModelSource(options)
  source.commit([{ table: 'a', key: 0 }])
  if (options.database === 'mysql-gtid' && options.layout === 'separate') source.alone('truncate', 'a')
  source.commit([{ table: 'b', key: 1 }], { sharesScn: true })
  const before = source.drain()
  source.crash('continues', Infinity).commit([{ table: 'a', key: 1 }])
  return stopBetween(source, before, source.drain(), source.truth.at(-1)!.changes)
}

function inSnapshot() {
  const source = new ModelSource()
  const rows = [source.snapshotRow('b', 0, 'first'), source.snapshotRow('a', 0), source.snapshotRow('a', 2, 'last')]
  return stopBetween(source, rows.slice(0, 2), rows.slice(2), ['r.2.a', 'r.0.b'], { until: 0 })
}

function inMidStream() {
  const source = new ModelSource()
  source.commit([
    { table: 'a', key: 0 },
    { table: 'b', key: 0 },
  ])
  const before = source.drain()
  source.commit([{ table: 'a', key: 0 }])
  const startAt = ({ topic, partition }) =>
    Number(topic === 'bank.transaction' || (topic.endsWith('.a') && partition === 0))
  return stopBetween(source, before, source.drain(), ['2.0.a'], { startAt })
}

/** Maxwell sends a row with no key again, and then a new one with the same values. */
function resentByMaxwell() {
  const [first, again, next] = [7n, 7n, 8n].map((xid, timestamp) => ({
    ...{ topic: 'maxwell', partition: 0, timestamp, key: null, headers: [], change: `${xid}` },
    value: { database: 'shop', table: 't', type: 'insert', ts: 1n, xid, commit: true, data: { n: 1n } },
  }))
  const subscription = { partitions: { maxwell: 1 }, config: { 'transaction.format': 'maxwell' } }
  return stopBetween({ subscription }, [first], [again, next], ['8'])
}

export function record() {
  const layouts = ['separate', 'keyed'] as const
  const sources = DATABASES.flatMap((database) =>
    layouts.map((layout) => [`${database}, ${layout}`, resent({ database, layout })]),
  )
  return {
    ...Object.fromEntries(sources),
    'in a snapshot': inSnapshot(),
    'started in mid-stream': inMidStream(),
    maxwell: resentByMaxwell(),
  }
}

export function open(t: Test, sample) {
  for (const [name, { config, partitions, checkpoint, records, expected }] of Object.entries(sample)) {
    const driver = new Driver({ config, partitions, needsParents }).produce(records.map(fromText))
    driver.stored = driver.stored.map(({ origin }, index) => {
      const { offset, memory } = fromCheckpointEntry(checkpoint[index])
      return { origin, resumeOffset: offset!, memory }
    })
    driver.restart()
    t.same(changesOf(driver.settle()), expected, name)
  }
}
