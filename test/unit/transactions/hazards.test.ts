import t from 'tap'
import { ModelSource } from '../../support/model-source.ts'
import type { ModelOptions, Written } from '../../support/model-source.ts'
import { Driver } from './driver.ts'
import type { DriverOptions } from './driver.ts'

const a = (key: number) => ({ table: 'a', key })
const b = (key: number) => ({ table: 'b', key })

function setUp(model: ModelOptions = {}, options: Partial<DriverOptions> = {}) {
  const source = new ModelSource(model)
  const { config, partitions } = source.subscription
  const sink = (more: Partial<DriverOptions> = {}) =>
    new Driver({ partitions, ...options, ...more, config: { ...config, ...options.config, ...more.config } })
  return { source, sink }
}

const changes = ({ applied }: Driver) => applied.map(({ records }) => records.map(({ change }) => change).join(' '))
const events = ({ notices }: Driver) => [...new Set(notices.map(({ event }) => event))]
const isEnd = ({ value }: Written) => (value as { status?: string } | null)?.status === 'END'
const without = (records: Written[], name: string) => records.filter(({ change }) => change !== name)
const plain = (topic: string, change: string, timestamp = 0): Written => ({
  topic,
  partition: 0,
  timestamp,
  key: null,
  value: { note: change },
  headers: [],
  change,
})

await t.test('which tables a transaction waits for', async (t) => {
  await t.test('one whose topic has not been found yet', async (t) => {
    const { source, sink } = setUp({ tables: ['a'] }, { isDataTopic: (topic) => topic.startsWith('bank.') })
    source.commit([a(0), b(0)])
    const driver = sink().produce(source.drain()).settle()
    t.strictSame(changes(driver), [])
    t.strictSame(driver.sequencer.needs().topics, ['bank.public.b'])
    t.match(driver.waitingFor, /transaction 1: rows are missing, 1 of 1 in public\.b; no topic bank\.public\.b/)
  })

  for (const database of ['postgres', 'mysql-gtid', 'oracle', 'sqlserver'] as const) {
    await t.test(`none that the subscription leaves out, on ${database}`, async (t) => {
      const { source, sink } = setUp({ database, tables: ['a'] })
      for (const rows of [[a(0), b(0), a(1)], [b(1)], [a(2)]]) source.commit(rows)
      const driver = sink().produce(source.drain()).settle()
      t.strictSame(changes(driver), ['1.0.a 1.2.a', '3.0.a'])
      t.equal(driver.lag, 0)
    })
  }

  const renamed = (records: Written[]) =>
    records.map((it) => ({ ...it, topic: it.topic.replace('bank.public.', 'x_') }))
  const partitions = { 'bank.transaction': 1, x_a: 2 }

  await t.test('all of them under other names, unless transaction.tables lists them', async (t) => {
    const { source, sink } = setUp({}, { partitions })
    source.commit([a(0), b(0)])
    const driver = sink().produce(renamed(source.drain())).settle()
    t.match(driver.waitingFor, /1 of 1 in public\.b/)
    driver.restart({ 'transaction.tables': 'Public.A' })
    t.strictSame(changes(driver.settle()), ['1.0.a'])
  })

  await t.test('one whose rows turn out to be in a renamed topic', async (t) => {
    const { source, sink } = setUp({}, { partitions: { ...partitions, 'bank.public.b': 2 } })
    const route = (records: Written[]) => records.flatMap((it) => (it.topic.endsWith('.a') ? renamed([it]) : it))
    source.commit([a(0), b(0)])
    const records = route(source.drain())
    t.strictSame(changes(sink().produce(records).settle()), ['1.0.a 1.1.b'])

    const late = sink().produce(without(records, '1.0.a')).settle()
    late.produce(records.filter(({ change }) => change === '1.0.a'))
    t.strictSame(changes(late.settle()), ['1.1.b', '1.0.a'], 'a row that comes after its transaction catches up')
  })

  await t.test('a table that is not listed is waited for only briefly, and its late rows still land', async (t) => {
    const { source, sink } = setUp({}, { config: { 'transaction.tables': 'public.a' } })
    source.commit([a(0), b(0)])
    const driver = sink()
      .produce(source.flush())
      .produce(source.send().flush(({ change }) => change === '1.1.b'))
    t.strictSame(changes(driver.settle().produce(source.flush()).settle()), ['1.0.a', '1.1.b'])
    t.strictSame(events(driver), ['rows_applied_late'])
  })
})

await t.test('the layout', async (t) => {
  const separate = { 'bank.transaction': 3, 'bank.public.a': 1 }
  const refusal = { message: /has 3 partitions/, hint: /with one partition/ }
  t.throws(() => setUp({}, { partitions: separate }).sink(), refusal)
  t.throws(() => setUp({}, { partitions: separate, isDataTopic: () => true }).sink(), refusal, 'also if a regex has it')

  const { source, sink } = setUp({ tables: ['a'] }, { isDataTopic: (topic) => topic !== 'bank.public.b' })
  source.commit([a(0), b(0)])
  t.strictSame(changes(sink().produce(source.drain()).settle()), ['1.0.a'], 'a listed transaction topic is separate')

  const early = setUp({ tables: ['a'], partitions: 1 })
  const snapshot = [early.source.snapshotRow('a', 0, 'last')]
  const before = early
    .sink({ partitions: { 'bank.public.a': 1 } })
    .produce(snapshot)
    .settle()
  t.strictSame([changes(before), before.sequencer.needs().topics], [['r.0.a'], undefined], 'no transaction topic yet')
  early.source.commit([a(0), a(1)])
  const records = without(early.source.drain(), '1.1.a')
  t.strictSame(before.produce(records).settle().sequencer.needs().topics, ['bank.transaction'])
  const after = early.sink().produce([...snapshot, ...records])
  after.stored = [after.stored[0], { ...before.stored[0], origin: after.stored[1].origin }]
  after.restart()
  t.match(
    [changes(after.settle()).length, after.waitingFor],
    [0, /rows are missing/],
    'which is no start in mid-stream',
  )
})

await t.test('snapshots', async (t) => {
  const needsParents = ({ change }: Written) => change?.endsWith('.b') === true

  await t.test('streaming waits for a partition whose producer is behind', async (t) => {
    const { source, sink } = setUp()
    const [first, slow, last] = [
      source.snapshotRow('a', 0),
      source.snapshotRow('b', 1),
      source.snapshotRow('a', 2, 'last'),
    ]
    source.commit([a(0)])
    const driver = sink()
      .produce([first, last, ...source.drain()])
      .settle({ until: 0 })
    t.strictSame(changes(driver), ['r.0.a', 'r.2.a'])
    t.match(driver.waitingFor, /to finish the snapshot/)
    t.strictSame(changes(driver.produce([slow]).settle()), ['r.0.a', 'r.2.a', 'r.1.b', '1.0.a'])
  })

  await t.test('rows that need parents come last, as one unit, also on an idle source', async (t) => {
    const { source, sink } = setUp({}, { needsParents })
    const driver = sink()
      .produce([source.snapshotRow('b', 0, 'first'), source.snapshotRow('b', 1)])
      .settle()
    t.strictSame([changes(driver), driver.waitingFor], [[], 'the end of the snapshot'])
    driver
      .produce([source.snapshotRow('a', 0, 'last')])
      .settle({ until: 0 })
      .restart()
    t.strictSame(changes(driver.settle()), ['r.0.a', 'r.0.b r.1.b'])
    t.strictSame([driver.applied[1].id, driver.lag], [null, 0])
  })

  await t.test('a snapshot whose last row is in a table that is not read ends after a silence', async (t) => {
    const { source, sink } = setUp({}, { needsParents })
    const driver = sink()
      .produce([source.snapshotRow('b', 0, 'last_in_data_collection')])
      .settle()
    t.strictSame(changes(driver), ['r.0.b'])
  })

  await t.test('held rows survive a restart after which the sink no longer asks to hold them', async (t) => {
    const { source, sink } = setUp({ layout: 'mixed' })
    const records = [source.snapshotRow('b', 0, 'first'), source.snapshotRow('a', 1), source.snapshotRow('b', 2)]
    const before = sink({ needsParents }).produce(records).settle()
    const after = sink().produce([...records, source.snapshotRow('a', 3, 'last')])
    after.stored = before.stored.map((position, index) => ({ ...position, origin: after.stored[index].origin }))
    after.restart()
    t.strictSame([...changes(before), ...changes(after.settle())], ['r.1.a', 'r.3.a', 'r.0.b r.2.b'])
  })

  await t.test('the watermark never drops a row of a later snapshot', async (t) => {
    const { source, sink } = setUp()
    source.commit([a(0)])
    const driver = sink()
      .produce(source.drain())
      .settle()
      .produce([source.snapshotRow('a', 0, 'last')])
    source.commit([a(0)])
    t.strictSame(changes(driver.produce(source.drain()).settle()), ['1.0.a', 'r.0.a', '2.0.a'])
  })

  await t.test("an incremental snapshot's row keeps its place in its partition", async (t) => {
    const { source, sink } = setUp()
    source.commit([a(0), b(0)])
    const driver = sink().produce([...source.send().flush((it) => it.change === '1.1.b')])
    driver.produce([source.snapshotRow('a', 0, 'incremental')])
    source.commit([a(0)])
    t.strictSame(changes(driver.settle()), [])
    t.strictSame(changes(driver.produce(source.drain()).settle({ until: 0 })), ['1.0.a 1.1.b', 'r.0.a', '2.0.a'])
  })
})

await t.test('a source that is not the one it was', async (t) => {
  for (const database of ['postgres', 'mysql-gtid', 'mysql-binlog', 'oracle', 'sqlserver'] as const) {
    const { source, sink } = setUp({ database, firstPosition: 5000n })
    for (const key of [0, 1, 2]) source.commit([a(key)])
    const driver = sink().produce(source.drain()).settle()
    const restored = new ModelSource({ database, startTime: 1_700_003_600_000 })
    restored.commit([a(3)])
    driver.produce(restored.drain()).restart()
    t.throws(() => driver.settle(), /restored or rebuilt/, database)
  }

  const { source, sink } = setUp({ firstPosition: 5000n })
  source.commit([a(0)])
  const driver = sink().produce(source.drain()).settle()
  const other = new ModelSource({ name: 'shop' })
  other.commit([a(1)])
  t.throws(() => driver.produce(other.drain()).settle(), /from the source shop, not from bank/)
  driver.stored = driver.stored.map(({ origin, resumeOffset }) => ({ origin, resumeOffset }))
  driver.restart()
  t.strictSame(changes(driver.settle()), ['1.0.a', '1.0.a'], 'changing the offsets clears what it remembers')
})

await t.test('resent rows behind 900 later transactions are read while the buffers are full', async (t) => {
  const { source, sink } = setUp({ tables: ['a'] })
  source.commit([a(0), a(1)])
  for (let count = 0; count < 900; count++) source.commit([a(0)])
  const firstStart = source.send().flush(({ change }) => change === '1.1.a')
  const secondStart = source
    .crash('continues')
    .drain()
    .map((it) => ({ ...it, partition: 0 }))
  const driver = sink()
    .produce([...firstStart, ...secondStart])
    .settle({ onlyNeeded: true })
  t.strictSame([changes(driver)[0], driver.applied.length], ['1.0.a 1.1.a', 901])
})

await t.test('a partition that is ahead is not read while one that is behind can still help', async (t) => {
  const { source, sink } = setUp({ tables: ['a'] })
  source.commit([a(0)])
  const driver = sink().produce(source.drain()).settle()
  source.commit([a(0), a(1)])
  source.commit([a(0)])
  driver.produce(source.send().flush(({ change }) => change === '2.1.a')).settle({ until: 0 })
  t.strictSame(driver.sequencer.needs().partitions, [{ topic: 'bank.public.a', partition: 1 }])
})

await t.test('a lost END stops the task, until the transaction is skipped', async (t) => {
  for (const database of ['postgres', 'mysql-gtid', 'mysql-binlog', 'oracle', 'sqlserver'] as const) {
    for (const layout of ['separate', 'mixed'] as const) {
      const { source, sink } = setUp({ database, layout })
      source.commit([a(0)])
      const records = source.drain()
      const id = source.commit([b(1)])
      records.push(...source.drain().filter((record) => !isEnd(record)))
      source.commit([a(0)])
      const driver = sink().produce([...records, ...source.drain()])
      t.throws(() => driver.settle(), { message: `Transaction ${id} has rows`, hint: 'transaction.skip' })
      t.strictSame(changes(driver), ['1.0.a'], `${database}, ${layout}: what came before it is applied`)
      driver.restart({ 'transaction.skip': id })
      t.strictSame(
        [changes(driver.settle()), events(driver), driver.lag],
        [['1.0.a', '3.0.a'], ['transactions_skipped'], 0],
      )
    }
  }
})

await t.test('a transaction with no END can be skipped also when it hides the rows of the next', async (t) => {
  for (const database of ['postgres', 'mysql-gtid', 'oracle'] as const) {
    const { source, sink } = setUp({ database })
    source.commit([a(0)])
    const records = source.drain()
    const id = source.commit([a(0)])
    records.push(...source.drain().filter((record) => !isEnd(record)))
    source.commit([a(0)])
    const driver = sink().produce([...records, ...source.drain()])
    t.throws(() => driver.settle(), /its END was lost/)
    driver.restart({ 'transaction.skip': id })
    t.strictSame(changes(driver.settle()), ['1.0.a', '3.0.a'])
  }
})

await t.test("MariaDB's DDL opens a transaction that never ends", async (t) => {
  const { source, sink } = setUp({ database: 'mariadb' })
  for (const rows of [[a(0)], [], [a(1)]]) source.commit(rows)
  const records = source.drain().filter((it) => !isEnd(it) || (it.value as { id: string }).id !== '0-1-2')
  const driver = sink().produce(records).settle()
  t.strictSame([changes(driver), driver.lag], [['1.0.a', '3.0.a'], 0])
})

await t.test('a transaction that cannot complete is named, never applied in part, and can be skipped', async (t) => {
  for (const layout of ['separate', 'mixed', 'scattered'] as const) {
    const { source, sink } = setUp({ layout })
    for (const rows of [[a(0)], [a(0), a(1), b(0)], [b(1)]]) source.commit(rows)
    const driver = sink().produce(without(source.drain(), '2.1.a')).settle({ until: 10_000 })
    t.strictSame(changes(driver), ['1.0.a'])
    t.equal(driver.waitingFor, 'the rest of transaction 2: rows are missing, 1 of 2 in public.a')
    t.equal(driver.sequencer.needs().openTransactions, 2)
    driver.restart({ 'transaction.skip': '2:1012' })
    t.strictSame([changes(driver.settle()), driver.lag], [['1.0.a', '3.0.b'], 0], layout)
  }
})

await t.test('a restart between the halves of a key change', async (t) => {
  const rows = [{ ...a(0), half: 'leaves' as const }, { ...a(1), half: 'takes' as const }, a(2), a(4)]

  const { source, sink } = setUp()
  source.commit(rows)
  const firstStart = source.send(4).flush()
  const driver = sink().produce(firstStart)
  source.crash('continues', 2).send()
  driver.produce(source.flush(({ change }) => change !== undefined)).settle({ until: 0 })
  t.strictSame(changes(driver), [], 'the first start alone adds up to the short END, and is not believed')
  t.strictSame(changes(driver.produce(source.flush()).settle()), ['1.0.a 1.1.a 1.2.a 1.3.a'])

  const lossy = setUp()
  lossy.source.commit(rows)
  const records = [...lossy.source.send(2).flush(), ...lossy.source.crash('continues').drain()]
  const stuck = lossy.sink().produce(records).settle({ until: 10_000 })
  t.strictSame(changes(stuck), [])
  t.match(stuck.waitingFor, /the insert that completes a key change in public\.a is missing/)
})

await t.test("a source's tombstones and heartbeats reach no sink, and hold no offset back", async (t) => {
  const { source, sink } = setUp({ layout: 'mixed' })
  source.commit([{ ...a(0), op: 'd' }])
  const records = source.drain()
  source.commit([a(0)])
  const heartbeat = { ...plain('bank.all', 'beat'), key: { serverName: 'bank' }, value: { ts_ms: 1n } }
  const driver = sink()
    .produce([...records, ...source.drain(), records[2], heartbeat])
    .settle()
  t.strictSame([records[2].value, changes(driver), driver.lag], [null, ['1.0.a', '2.0.a'], 0])
})

await t.test('a loose record behind held resends is applied once, and in its place', async (t) => {
  const { source, sink } = setUp({ layout: 'mixed' })
  source.commit([a(0), a(1)])
  const records = source.drain()
  source.commit([a(0)])
  const driver = sink().produce([...records.slice(0, 2), plain('bank.all', 'inside'), ...records.slice(2)])
  driver.produce([plain('bank.all', 'between'), ...source.drain()]).read(driver.stored[0].origin)
  driver.write(1)
  t.strictSame([changes(driver), driver.stored[0].resumeOffset], [['inside'], 0n])
  driver.restart()
  t.strictSame(changes(driver.settle()), ['inside', '1.0.a 1.1.a', 'between', '2.0.a'])
})

await t.test('a truncate with no markers', async (t) => {
  const { source, sink } = setUp({ database: 'mysql-gtid' })
  source.commit([a(0)])
  source.alone('truncate', 'a')
  source.commit([b(0)])
  const early = source.send().flush(({ change }) => change === '2.truncate.a')
  const late = source.flush()
  const patient = sink().produce(early).settle({ until: 0 }).produce(late).settle()
  t.strictSame(changes(patient), ['1.0.a', '2.truncate.a', '3.0.b'], 'is waited for when a GTID is skipped')
  const hasty = () => sink().produce(early).settle()
  t.strictSame(changes(hasty().produce(late).settle()), ['1.0.a', '3.0.b', '2.truncate.a'], 'may follow other tables')
  source.commit([a(1)])
  const next = source.drain().map((it) => (it.change ? { ...it, partition: 1 - late[0].partition } : it))
  t.throws(() => hasty().produce(next).settle().produce(late).settle(), /truncate at .* arrived after later/)
})

await t.test('a start in mid-stream', async (t) => {
  function history(model: ModelOptions) {
    const { source, sink } = setUp({ partitions: 1, ...model })
    for (let count = 0; count < 4; count++) source.commit([a(0), b(0)])
    const records = source.drain()
    const startingAt = (offsets: Record<string, number>) =>
      sink({ startAt: ({ topic }) => offsets[topic.replace(/.*\./, '').toLowerCase()] ?? 0 }).produce(records)
    return { source, startingAt }
  }

  for (const database of ['postgres', 'mysql-gtid', 'mysql-binlog', 'oracle', 'sqlserver'] as const) {
    const { source, startingAt } = history({ database })
    const takenOver = startingAt({ a: 1, b: 3 }).churn(30, { restarts: 0.1 }).settle()
    t.strictSame(changes(takenOver), ['2.0.a', '3.0.a', '4.0.a 4.1.b'], `${database}: another sink's offsets`)
    t.ok(events(takenOver).includes('rows_before_first_whole_transaction'))

    const cut = startingAt({ transaction: 5, a: 1 }).settle()
    t.strictSame(changes(cut), ['1.1.b', '2.0.a 2.1.b', '3.0.a 3.1.b', '4.0.a 4.1.b'], 'markers cut by retention')

    const idle = startingAt({ transaction: 8, a: 3, b: 2 }).settle()
    t.strictSame([changes(idle), idle.lag], [['3.1.b', '4.0.a 4.1.b'], 0], 'no marker is left')

    const upToDate = startingAt({ a: 4, b: 4 }).settle()
    t.strictSame([changes(upToDate), upToDate.lag, upToDate.waitingFor], [[], 0, undefined])
    source.commit([a(0), b(0)])
    upToDate.produce(without(source.drain(), '5.1.b')).restart()
    t.strictSame(changes(upToDate.settle()), [], 'nothing that began after the start is excused')

    const mixed = history({ database, layout: 'mixed' }).startingAt({ all: 10 }).settle()
    t.strictSame(changes(mixed), ['3.1.b', '4.0.a 4.1.b'], 'inside a transaction of a mixed topic')
  }
})

await t.test('the keyed layout', async (t) => {
  for (const database of ['postgres', 'mysql-binlog', 'oracle', 'sqlserver'] as const) {
    const { source, sink } = setUp({ database, layout: 'keyed', partitions: 3 })
    const ids = [0, 1, 2].map((key) => source.commit([a(key)]))
    const early = source.send().flush(({ partition }) => partition === 2)
    const late = source.flush()

    const patient = sink().produce(early).settle({ until: 0 })
    t.notOk(changes(patient).includes('3.0.a'), `${database}: an idle partition is given time`)
    t.strictSame(changes(patient.produce(late).settle()), ['1.0.a', '2.0.a', '3.0.a'])

    const hasty = sink().produce(early).settle()
    t.strictSame([changes(hasty), events(hasty)], [['1.0.a', '3.0.a'], ['commit_order_assumed']])
    t.ok(hasty.now >= 2000)
    hasty.produce(early).settle().produce(late).restart()
    t.throws(
      () => hasty.settle(),
      { message: `Transaction ${ids[1]} turned up` },
      'a late one is not taken for a resend',
    )
    hasty.restart({ 'transaction.skip': ids[1] })
    t.strictSame([changes(hasty.settle()), hasty.lag], [['1.0.a', '3.0.a'], 0])
  }

  const { source, sink } = setUp({ layout: 'scattered', partitions: 5 })
  for (const key of [0, 1, 2]) source.commit([a(key), b(key)])
  t.equal(sink().produce(source.drain()).settle({ until: 0 }).applied.length, 3, "Postgres's chain needs no wait")
})

await t.test('a checkpoint of another version is refused', async (t) => {
  const driver = setUp().sink()
  driver.stored = driver.stored.map((position) => ({ ...position, memory: { version: 3 } }))
  t.throws(() => driver.restart(), /cannot read/)
})

await t.test('a late transaction in the keyed layout stops the task, however many have passed it', async (t) => {
  for (const database of ['postgres', 'mysql-gtid', 'oracle', 'sqlserver'] as const) {
    const { source, sink } = setUp({ database, layout: 'keyed' }, { config: { 'transaction.order.wait.ms': '200' } })
    const ids = Array.from({ length: 500 }, (_, key) => source.commit([a(key)]))
    const records = source.drain()
    const isSecond = ({ value }: Written) => (value.ts_ms ?? value.source.ts_ms) === 1_700_000_000_002n
    const driver = sink().produce(records.filter((it) => !isSecond(it)).map((it) => ({ ...it, partition: 0 })))
    t.equal(driver.settle().applied.length, 499)
    driver.restart()
    driver.produce(records.filter(isSecond).map((it) => ({ ...it, partition: 1 })))
    t.throws(() => driver.settle(), { message: `Transaction ${ids[1]} turned up` }, database)
    driver.restart({ 'transaction.force': ids[1] })
    t.strictSame([changes(driver.settle()).at(-1), driver.lag], ['2.0.a', 0], 'and lands if it is forced')
  }
})

await t.test('a row that Kafka has removed fails the task within a minute', async (t) => {
  for (const [partitions, isCompacted] of [
    [1, false],
    [3, true],
  ] as const) {
    const { source, sink } = setUp({ partitions })
    for (const rows of [[a(0), a(3)], [a(0)]]) source.commit(rows)
    const all = source.drain()
    const driver = sink().produce(
      isCompacted ? all.map((it) => ({ ...it, isCompacted: it.change === '1.0.a' })) : without(all, '1.0.a'),
    )
    t.throws(
      () => driver.settle({ until: 60_000 }),
      isCompacted ? /left out offsets.*compaction/ : /compaction or retention/,
    )
    t.strictSame(changes(driver), [])
  }
})

await t.test('a record can end its batch', async (t) => {
  const { source, sink } = setUp({ layout: 'mixed' })
  for (const key of [0, 1, 2]) source.commit([a(key), b(key)])
  const driver = sink().produce(source.drain().map((it) => ({ ...it, endsBatch: it.change === '2.0.a' })))
  driver.read(driver.stored[0].origin)
  while (!driver.write()) driver.answer()
  t.strictSame(changes(driver), ['1.0.a 1.1.b', '2.0.a 2.1.b'])
})

await t.test('more transactions at one position than a checkpoint can name', async (t) => {
  const { source, sink } = setUp({ database: 'oracle', layout: 'mixed' })
  for (let key = 0; key < 200; key++) source.commit([a(key)], { sharesScn: true })
  const driver = sink().produce(source.drain()).settle()
  driver.restart()
  driver.produce(source.crash('continues', Infinity).send(3).flush())
  t.throws(() => driver.settle(), /may be new or may be a repeat/)
  t.equal(driver.applied.length, 200)
})
