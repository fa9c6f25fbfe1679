// What a restarted source sends, and what an operator does, through a real worker, Kafka and Postgres.
import t, { type Test } from 'tap'
import { HandMade, MYSQL, ORACLE, POSTGRES, SCHEMALESS, SQL_SERVER, type Spelling } from '../support/hand-made.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'

const [kafka, worker, db] = await Promise.all([connectKafka(t), startWorker(t), freshDatabase(t)])
t.jobs = 6

async function setUp(t: Test, spelling: Spelling, tables = ['t']) {
  const name = uniqueName('order')
  const stream = new HandMade(name, spelling)
  for (const table of tables)
    await db.query(`CREATE TABLE ${name}_${table} (id int ${table === 'log' ? '' : 'PRIMARY KEY'})`)
  let config: Record<string, string | undefined> = {
    ...SCHEMALESS,
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    'table.name.format': `${name}_\${source.table}`,
    topics: tables.map((table) => stream.topicOf(table)).join(),
    'transaction.topic': stream.markerTopic,
  }
  const path = `/connectors/${name}`
  t.teardown(() => worker.remove(name))
  const ids = async (table = 't') => (await db.query(`SELECT id FROM ${name}_${table} ORDER BY id`)).map(({ id }) => id)
  const trace = async () => (await worker.status(name)).tasks[0]?.trace ?? ''
  const progress = () => worker.call('GET', `${path}/progress`)
  return {
    name,
    path,
    stream,
    ids,
    trace,
    progress,
    /** Sends what the stream has, and creates the connector or changes its config. */
    async run(changes: Record<string, string | undefined> = {}) {
      await stream.flush(kafka)
      await worker.call('PUT', `${path}/config`, (config = { ...config, ...changes }))
    },
    /** Sends what the stream has, and waits for the last of the rows. */
    async expect(wanted: number[], table = 't') {
      await stream.flush(kafka)
      await worker.untilApplied(name, async () => (await ids(table)).includes(wanted.at(-1)))
      t.strictSame(await ids(table), wanted, `${table} has rows ${wanted.join()}`)
    },
    untilTrace: (pattern: RegExp) =>
      until(async () => pattern.test(await trace()), { what: trace, timeoutMs: 120_000 }),
    failure: () => until(() => worker.failure(name), { what: trace, timeoutMs: 120_000 }),
  }
}

const inCopy =
  (more = {}) =>
  () => ({ source: { lsn: 1000, sequence: '[null,"1000"]' }, ...more })

/** The nth Postgres transaction, with one row in each of the tables. */
function everywhere(stream: HandMade, n: number, tables: string[], id = n) {
  const lsn = 1000 * n
  stream.begin(`${n}:${lsn}`)
  tables.forEach((table, index) => {
    const source = {
      lsn: lsn + index,
      sequence: JSON.stringify([n === 1 ? null : String(lsn - 500), String(lsn + index)]),
    }
    stream.row(`${n}:${lsn + index}`, {
      id,
      number: index + 1,
      tableNumber: 1,
      table,
      source,
      isKeyless: table === 'log',
    })
  })
  stream.end(`${n}:${lsn + 500}`, Object.fromEntries(tables.map((table) => [table, 1])))
}

t.test('a compacted topic fails the task, and what is left can be forced', async (t) => {
  const { stream, run, failure, expect, ids } = await setUp(t, POSTGRES)
  const topic = stream.topicOf('t')
  const eager = { 'cleanup.policy': 'compact', 'min.cleanable.dirty.ratio': '0', 'segment.ms': '1' }
  await kafka.createTopics({ [topic]: 1 }, eager)
  const at = (lsn: number, previous: string | null) => ({
    source: { lsn, sequence: JSON.stringify([previous, `${lsn}`]) },
  })
  await stream
    .begin('1:10')
    .rows('1:10', [1, 2], (id) => at(10 + id, null))
    .end('1:20', { t: 2 })
    .flush(kafka)
  await stream
    .restart()
    .begin('2:30')
    .rows('2:30', [1], () => ({ ...at(30, '20'), op: 'u' }))
    .end('2:40', { t: 1 })
    .flush(kafka)
  await stream
    .restart()
    .begin('3:50')
    .rows('3:50', [3], () => at(50, '40'))
    .end('3:60', { t: 1 })
    .flush(kafka)
  await until(async () => (await kafka.read(topic)).length === 3, {
    what: 'compaction',
    timeoutMs: 120_000,
    intervalMs: 1000,
  })
  await run()
  t.match(await failure(), /Transaction 1 can never be whole: rows are missing, 1 of 2 in public\.t.*compaction/)
  await run({ 'transaction.force': '1' })
  await until(async () => (await ids()).length > 0)
  await expect([1, 2, 3])
})

for (const [name, table, starts] of [
  [
    'with no overlap',
    't',
    [
      [1, 2],
      [3, 4],
    ],
  ],
  [
    'with an overlap',
    't',
    [
      [1, 2, 3],
      [3, 4],
    ],
  ],
  [
    'with an overlap, in a table with no key',
    'log',
    [
      [1, 2, 3],
      [3, 4],
    ],
  ],
  [
    'twice',
    't',
    [
      [1, 2],
      [3, 4],
      [5, 6],
    ],
  ],
] as [string, string, number[][]][]) {
  t.test(`Postgres restarts inside a COPY, ${name}`, async (t) => {
    const { stream, run, expect } = await setUp(t, POSTGRES, [table])
    for (const ids of starts)
      stream
        .restart()
        .begin('7:1000')
        .rows('7:1000', ids, inCopy({ table, isKeyless: table === 'log' }))
    stream.end('7:2000', { [table]: 2 })
    await run()
    await expect([...new Set(starts.flat())], table)
  })
}

for (const [name, resumed, isCut] of [
  ['goes on at the next LSN', [3], true],
  ['has no more rows to send', [], true],
  ['sends all of it again', [1, 2, 3], false],
] as [string, number[], boolean][]) {
  t.test(`Debezium 3.6 restarts inside a COPY, and ${name}`, async (t) => {
    const { stream, run, expect, failure } = await setUp(t, POSTGRES)
    const of = (id: number) => {
      const lsn = id < 3 ? 1000 : 1500
      return { source: { version: '3.6.0.Final', lsn, sequence: `[null,"${lsn}"]` } }
    }
    stream.begin('7:1000').rows('7:1000', [1, 2], of).restart()
    stream.begin('7:1000').rows('7:1000', resumed, of).end('7:2000', { t: resumed.length })
    await run()
    if (isCut) t.match(await failure(), /inside a COPY into public\.t in transaction 7/)
    else await expect(resumed)
  })
}

t.test('rows from before a renumbering that add up to its END are not believed', async (t) => {
  const { stream, run, expect, ids, untilTrace } = await setUp(t, POSTGRES)
  stream.begin('7:1000').rows('7:1000', [1, 2], inCopy()).restart().begin('7:1000').end('7:2000', { t: 2 })
  await run()
  await untilTrace(/transaction 7.*the source restarted in it/)
  t.strictSame(await ids(), [])
  stream.rows('7:1000', [2, 3], inCopy())
  await expect([1, 2, 3])
})

t.test('CREATE TABLE … SELECT on MySQL', async (t) => {
  const { name, stream, run, expect, progress } = await setUp(t, MYSQL)
  const gtid = (n: number) => `3e11fa47-71ca-11e1-9e33-c80aa9429562:${n}`
  const of = (n: number) => (id: number) => ({ source: { gtid: gtid(n), pos: 100 * n + id } })
  stream.whole(gtid(1), [1], of(1)).begin(gtid(2)).schemaChange(of(2)(0).source, 'CREATE TABLE t (id int)')
  await run({ topics: `${name},${stream.topicOf('t')}` })
  await until(async () => (await progress()).topics.some((it) => it.topic === name && it.control_records === 1))
  stream.rows(gtid(2), [2, 3], of(2)).end(gtid(2), { t: 2 }).whole(gtid(3), [4], of(3))
  await expect([1, 2, 3, 4])
})

t.test('one SQL Server source with two databases', async (t) => {
  const { stream, run, expect } = await setUp(t, SQL_SERVER)
  const of = (commit_lsn: string) => () => ({ source: { commit_lsn, change_lsn: commit_lsn.replace(/20$/, '02') } })
  const [first, other, second, third] = ['25:00000008', '90:00000010', '25:00000018', '25:00000020'].map(
    (it) => `000000${it}:0020`,
  )
  stream.whole(first, [1], of(first)).begin(other).end(other, { 'two.dbo.t': 1 })
  await run()
  await expect([1])
  stream.whole(second, [2], of(second)).whole(third, [3], of(third))
  await expect([1, 2, 3])
})

for (const [name, spelling, idOf, sourceOf] of [
  [
    'SQL Server',
    SQL_SERVER,
    (n) => `00000025:0000000${n}:0020`,
    (n, id) => ({ change_lsn: `00000025:0000000${n}:000${id}` }),
  ],
  ['Oracle', ORACLE, (n) => `0a000${n}`, (n, id) => ({ scn: String(100 * n + id), commit_scn: String(100 * n + 50) })],
] as [string, Spelling, (n: number) => string, (n: number, id: number) => Record<string, unknown>][]) {
  t.test(`${name} restarts from the offset that it stored with BEGIN`, async (t) => {
    const { stream, run, expect } = await setUp(t, spelling)
    const of = (n: number) => (id: number) => ({ source: sourceOf(n, id) })
    stream.whole(idOf(1), [1], of(1)).begin(idOf(2)).rows(idOf(2), [2], of(2))
    stream.restart().rows(idOf(2), [3, 4], of(2)).end(idOf(2), { t: 2 })
    await run()
    await expect([1, 2, 3, 4])
  })
}

t.test('an outdated Oracle connector is refused, unless its risk is accepted', async (t) => {
  const { stream, run, expect, ids, failure } = await setUp(t, ORACLE, ['log'])
  const of = (id: number) => {
    const source = { version: '2.4.2.Final', scn: String(198 + id), commit_scn: id === 4 ? '250' : '150' }
    return { table: 'log', isKeyless: true, source }
  }
  stream.begin('0a01').rows('0a01', [2, 3], of).end('0a01', { log: 2 })
  await run()
  t.match(await failure(), /Upgrade Debezium to 3\.2\.3.*2\.4\.2\.Final/s)
  t.strictSame(await ids('log'), [])
  await run({ 'transaction.accept.risks': 'oracle-before-3.2.3' })
  await until(async () => (await ids('log')).length > 0)
  await expect([2, 3], 'log')
})

t.test("MariaDB's XA transaction with no END names the least version", async (t) => {
  const { stream, run, ids, failure } = await setUp(t, MYSQL)
  const of = (n: number) => (id: number) => ({ source: { connector: 'mariadb', gtid: `0-1-${n}`, pos: 100 * n + id } })
  stream
    .whole('0-1-1', [1], of(1))
    .begin('0-1-2')
    .rows('0-1-2', [2, 3], of(2))
    .begin('0-1-3')
    .whole('0-1-4', [4], of(4))
  await run()
  t.match(await failure(), /0-1-2 has rows.*XA transaction has none before Debezium 3\.7\.1/)
  t.strictSame(await ids(), [1])
  await run({ 'transaction.force': '0-1-2' })
  await until(async () => (await ids()).length === 4)
})

t.test('a table topic is made again, and the offsets are reset', async (t) => {
  const { name, path, stream, run, expect } = await setUp(t, POSTGRES)
  everywhere(stream, 1, ['t'])
  await run()
  await expect([1])
  await worker.call('PUT', `${path}/stop`)
  await until(async () => (await worker.status(name)).tasks.length === 0)
  await kafka.admin.deleteTopics({ topics: [stream.topicOf('t')] })
  await until(async () => !(await kafka.admin.listTopics()).includes(stream.topicOf('t')))
  everywhere(stream, 2, ['t'])
  await stream.flush(kafka)
  await worker.call('DELETE', `${path}/offsets`)
  await worker.call('PUT', `${path}/resume`)
  everywhere(stream, 3, ['t'])
  await expect([1, 2, 3])
})

t.test('a table is added to topics, taken out, and added again', async (t) => {
  const all = ['a', 'b', 'log']
  const { stream, run, expect, progress } = await setUp(t, POSTGRES, all)
  const reading = (...tables: string[]) => ({ topics: tables.map((table) => stream.topicOf(table)).join() })
  for (const n of [1, 2, 3]) everywhere(stream, n, all)
  await run(reading('a', 'log'))
  await expect([1, 2, 3], 'log')
  // The wait for an idle partition keeps the table behind for long enough to be seen so.
  await run({ ...reading(...all), 'transaction.order.wait.ms': '600000' })
  await until(async () => (await progress()).catching_up.includes('public.b'))
  everywhere(stream, 4, all)
  await expect([1, 2, 3, 4], 'b')
  await until(async () => (await progress()).catching_up.length === 0)

  await run({ ...reading('a', 'b'), 'transaction.order.wait.ms': undefined })
  await until(async () => (await progress()).partitions.every(({ topic }) => !topic.endsWith('log')))
  for (const n of [5, 4, 5]) everywhere(stream.restart(), n, all)
  await expect([1, 2, 3, 4, 5], 'a')
  await run(reading(...all))
  everywhere(stream, 6, all)
  await expect([1, 2, 3, 4, 5, 6], 'log')
})

t.test('transaction.topic is taken out, and put back', async (t) => {
  const all = ['a', 'log']
  const { stream, run, expect, progress } = await setUp(t, POSTGRES, all)
  everywhere(stream, 1, all)
  await run()
  await expect([1], 'log')
  await run({ 'transaction.topic': undefined })
  await until(async () =>
    (await progress()).partitions.every(({ topic, task }) => topic !== stream.markerTopic && task === 0),
  )
  for (const n of [1, 2]) everywhere(stream.restart(), n, all)
  await expect([1, 2], 'log')
  await run({ 'transaction.topic': stream.markerTopic })
  for (const n of [2, 3]) everywhere(stream.restart(), n, all)
  await expect([1, 2, 3], 'log')
})

t.test('G8: every record ends in one count', async (t) => {
  const { name, stream, run, progress } = await setUp(t, POSTGRES, ['t', 'other'])
  await db.query(`ALTER TABLE ${name}_t ADD CHECK (id <> 2)`)
  for (const n of [1, 2, 3]) everywhere(stream, n, ['t', 'other'])
  everywhere(stream.restart(), 3, ['t', 'other'])
  everywhere(stream, 4, ['t', 'other'])
  stream.begin('5:5000').row('5:5000', { id: 5, number: 1, source: { lsn: 5000, sequence: '["4500","5000"]' } })
  await run({
    transforms: 'drop',
    'transforms.drop.type': 'org.apache.kafka.connect.transforms.Filter',
    'transforms.drop.predicate': 'other',
    predicates: 'other',
    'predicates.other.type': 'org.apache.kafka.connect.transforms.predicates.TopicNameMatches',
    'predicates.other.pattern': '.*other',
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': await kafka.topic(),
    'transaction.skip': '4',
  })
  const none = { applied: 0, repeats: 0, filtered: 0, control_records: 0, dead_lettered: 0, skipped: 0, held: 0 }
  const ended = { repeats: 1, dead_lettered: 1, skipped: 1 }
  const expected = [
    { ...none, topic: stream.topicOf('other'), read: 5, filtered: 2, ...ended },
    { ...none, topic: stream.topicOf('t'), read: 6, applied: 2, ...ended, held: 1 },
    { ...none, topic: stream.markerTopic, read: 11, control_records: 11 },
  ]
  const accounts = async () => (await progress()).topics.toSorted((a, b) => a.topic.localeCompare(b.topic))
  const total = async (count: string) => (await accounts()).reduce((sum, account) => sum + account[count], 0)
  await worker.untilApplied(name, async () => (await total('read')) === 22 && (await total('held')) === 1)
  t.match(await accounts(), expected)

  const metrics = await worker.call<string>('GET', '/metrics')
  const labels = `connector="${name}",topic="${stream.topicOf('t')}"`
  for (const line of [`read{${labels}} 6`, `held{${labels}} 1`, `total{${labels},outcome="applied"} 2`]) {
    t.match(metrics, `penstock_topic_records_${line}\n`)
  }
})
