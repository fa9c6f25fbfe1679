// A real Debezium is stopped and resumed in the middle of a COPY, whose rows share their LSNs.
import t from 'tap'
import { ConnectApi } from '../../dev/services/connect-api.ts'
import type { ConnectAddress } from '../../dev/services/servers/connect.ts'
import { connectKafka } from '../support/kafka.ts'
import { newCopy, newSource } from '../support/mirror.ts'
import { anyServer } from '../support/services.ts'
import { startWorker } from '../support/worker.ts'

const RESTARTS = 20
const ROWS = 6000

await t.test('every row lands once, in a table with a key and in one without', async (t) => {
  const [kafka, worker, source] = await Promise.all([connectKafka(t), startWorker(t), newSource(t)])
  const { db, prefix } = source
  const connect = new ConnectApi((await anyServer<ConnectAddress>(t, 'connect')).url)
  await db.query('CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE keyless (id int); CREATE TABLE others (id int)')
  await source.start(t, {
    // Debezium counts anew if it first replays another transaction's BEGIN, as it does when its slot is behind.
    'lsn.flush.mode': 'manual',
    'max.batch.size': '50',
    'max.queue.size': '100',
    'value.converter.schemas.enable': 'true',
    'topic.creation.default.partitions': '3',
    'topic.creation.groups': 'ordered',
    'topic.creation.ordered.include': '.*\\.transaction',
    'topic.creation.ordered.partitions': '1',
  })
  await db.query('INSERT INTO keyed VALUES (0); INSERT INTO keyless VALUES (0); INSERT INTO others VALUES (0)')
  const copy = await newCopy(t, source, ['public'])
  await copy.start(t, worker)
  t.equal(await copy.settle(), undefined)

  const recordsIn = async (table: string) => {
    const partitions = await kafka.admin.fetchTopicOffsets(`${prefix}.public.${table}`)
    return partitions.reduce((sum, { high }) => sum + Number(high), 0)
  }
  const isIdle = () => db.value('SELECT NOT active FROM pg_replication_slots WHERE slot_name = $1', [prefix])

  const session = await db.connect()
  let inside = 0
  for (let round = 0; inside < RESTARTS; round++) {
    const table = inside % 2 === 0 ? 'keyed' : 'keyless'
    const before = await recordsIn(table)
    const { rows } = await session.query('SELECT pg_current_wal_lsn() AS lsn')
    await session.query(`BEGIN; COPY ${table} FROM PROGRAM 'seq ${round * ROWS + 1} ${(round + 1) * ROWS}'`)
    // In most rounds another transaction commits between the COPY's rows and its commit.
    if (inside % 5 > 0) await db.query('INSERT INTO others VALUES ($1)', [round])
    await session.query('COMMIT')
    while ((await recordsIn(table)) === before) await source.until(() => true, 'Debezium to be at work')

    await connect.call('PUT', `/connectors/${prefix}/stop`)
    await source.until(async () => (await connect.status(prefix)).tasks.length === 0 && isIdle(), 'Debezium to stop')
    if ((await recordsIn(table)) < before + ROWS) inside++
    await db.query('SELECT pg_replication_slot_advance($1, $2)', [prefix, rows[0].lsn])
    await connect.call('PUT', `/connectors/${prefix}/resume`)
    t.equal(await copy.settle(), undefined, `round ${round}: the task goes on`)
  }

  const begins = new Map<string, number>()
  const renumbered = new Set<string>()
  for (const { value } of await kafka.read(`${prefix}.transaction`)) {
    const { status, id, event_count: count } = JSON.parse(String(value)).payload
    const [xid] = id.split(':')
    if (status === 'BEGIN') begins.set(xid, (begins.get(xid) ?? 0) + 1)
    else if (begins.get(xid)! > 1 && count > 3 && count < ROWS) renumbered.add(xid)
  }
  t.ok(renumbered.size > 0, `${renumbered.size} of the ${RESTARTS} restarts inside a COPY numbered its rows anew`)
  const differences = await copy.differences()
  t.strictSame(
    differences.map(({ table, source, copy }) => `${table} has ${copy.length} rows, and the source ${source.length}`),
    [],
  )
})
