// Streams far larger than memory, through a real worker, Kafka and Postgres.
import t, { type Test } from 'tap'
import type { WireRecord } from '../../dev/bench/stream.ts'
import { deleteTopics, produce } from '../../dev/bench/topics.ts'
import { peakMegabytes } from '../../dev/bench/usage.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { startWorker } from '../support/worker.ts'

const HUGE_TRANSACTION_ROWS = 5_000_000
const BACKLOG_TRANSACTIONS = 600_000
const MEMORY_LIMIT_MB = 500
const PATIENCE = { timeoutMs: 800_000 }
const COMMITTED_AT = 1_700_000_000_000

/** Two tables, each with a topic, and a worker that will apply them. Every row's `amount` is three times its `id`. */
async function setUp(t: Test, partitions: { debits: number; credits: number }) {
  const [kafka, db, worker] = await Promise.all([connectKafka(t), freshDatabase(t), startWorker(t)])
  const name = uniqueName('huge')
  const markerTopic = `${name}.transaction`
  const topics = {
    [markerTopic]: 1,
    [`${name}.public.debits`]: partitions.debits,
    [`${name}.public.credits`]: partitions.credits,
  }
  await kafka.createTopics(topics)
  t.teardown(() => deleteTopics(kafka.admin, Object.keys(topics)))
  await db.query(
    `CREATE TABLE debits (id int PRIMARY KEY, amount int); CREATE TABLE credits (LIKE debits INCLUDING ALL)`,
  )

  const lsnOf = (xid: number, order: number) => xid * 10_000_000 + order
  const marker = (xid: number, order: number, fields: object): WireRecord => {
    const value = JSON.stringify({ id: `${xid}:${lsnOf(xid, order)}`, ts_ms: COMMITTED_AT + xid, ...fields })
    return { topic: markerTopic, key: null, value, headers: [] }
  }
  return {
    db,
    *markers(xid: number, rowsOfEachTable: number) {
      const tables = ['public.debits', 'public.credits']
      const counts = tables.map((table) => ({ data_collection: table, event_count: rowsOfEachTable }))
      const total = 2 * rowsOfEachTable
      yield marker(xid, 1, { status: 'BEGIN', event_count: null, data_collections: null })
      yield marker(xid, total + 1, { status: 'END', event_count: total, data_collections: counts })
    },
    /** A transaction's debits and credits take turns, so `tableOrder` gives a row's place in it. */
    row(xid: number, table: 'debits' | 'credits', tableOrder: number, id: number): WireRecord {
      const order = 2 * tableOrder - (table === 'debits' ? 1 : 0)
      const lsn = lsnOf(xid, order)
      const source = `{"connector":"postgresql","name":"${name}","ts_ms":${COMMITTED_AT + xid},"schema":"public","table":"${table}","lsn":${lsn}}`
      const transaction = `{"id":"${xid}:${lsn}","total_order":${order},"data_collection_order":${tableOrder}}`
      const value = `{"after":{"id":${id},"amount":${3 * id}},"source":${source},"transaction":${transaction},"op":"c"}`
      return { topic: `${name}.public.${table}`, key: `{"id":${id}}`, value, headers: [] }
    },
    produce: (records: () => Iterable<WireRecord>) => produce(kafka.bootstrap, { topics, compression: 'lz4', records }),
    start: () =>
      worker.create(name, {
        'connector.class': 'PostgresSink',
        'connection.url': db.url,
        'topics.regex': `${name}\\.public\\..*`,
        'transaction.topic': markerTopic,
        'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
        'key.converter.schemas.enable': 'false',
        'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
        'value.converter.schemas.enable': 'false',
      }),
    untilStatusSays: (text: string) =>
      worker.untilApplied(name, async () => JSON.stringify(await worker.status(name)).includes(text), PATIENCE),
    /** Waits for the last row, and checks every row and the worker's memory. */
    async checkOutcome(rowsOfEachTable: number) {
      const hasLastRow = () => db.value('SELECT true FROM credits WHERE id = $1', [rowsOfEachTable])
      await worker.untilApplied(name, hasLastRow, PATIENCE)
      const peak = peakMegabytes(worker.daemon.pid)
      t.ok(peak < MEMORY_LIMIT_MB, `the worker peaked at ${Math.round(peak)} MB`)
      for (const table of ['debits', 'credits']) {
        const found = `SELECT count(*)::int, min(id), max(id), bool_and(amount = 3 * id) AS exact FROM ${table}`
        t.same(await db.query(found), [{ count: rowsOfEachTable, min: 1, max: rowsOfEachTable, exact: true }], table)
      }
    },
  }
}

t.test('a source transaction of five million rows commits as one', async (t) => {
  const rig = await setUp(t, { debits: 3, credits: 3 })
  const rowsOfEachTable = HUGE_TRANSACTION_ROWS / 2
  await rig.produce(function* () {
    for (let id = 1; id <= rowsOfEachTable; id++) {
      yield rig.row(1, 'debits', id, id)
      yield rig.row(1, 'credits', id, id)
    }
    yield* rig.markers(1, rowsOfEachTable)
  })
  await rig.start()
  await rig.checkOutcome(rowsOfEachTable)
  const writers = 'SELECT xmin FROM debits GROUP BY 1 UNION SELECT xmin FROM credits GROUP BY 1'
  t.equal((await rig.db.query(writers)).length, 1, 'one target transaction wrote every row')
})

t.test('a backlog in which one partition is far ahead', async (t) => {
  const rig = await setUp(t, { debits: 1, credits: 3 })
  await rig.produce(function* () {
    for (let xid = 1; xid <= BACKLOG_TRANSACTIONS; xid++) {
      yield rig.row(xid, 'debits', 1, xid)
      yield* rig.markers(xid, 1)
    }
  })
  await rig.start()
  await rig.untilStatusSays('public.credits')
  t.same(await rig.db.query('SELECT * FROM debits'), [], 'no debit is applied before its credit')
  await rig.produce(function* () {
    for (let xid = 1; xid <= BACKLOG_TRANSACTIONS; xid++) yield rig.row(xid, 'credits', 1, xid)
  })
  await rig.checkOutcome(BACKLOG_TRANSACTIONS)
  const torn = 'SELECT count(*)::int FROM debits JOIN credits USING (id) WHERE NOT debits.xmin = credits.xmin'
  t.equal(await rig.db.value(torn), 0, 'each debit was committed with its credit')
})
