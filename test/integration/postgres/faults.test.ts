// Fencing, outages, locks, rights and bad records.
import t from 'tap'
import { Connection } from '../../../connectors/postgres/database/connection.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { startProxy } from '../../support/proxy.ts'
import { until } from '../../support/wait.ts'
import { MANY, int32, range, sourceTable, text } from './records.ts'
import { rig } from './rig.ts'

const db = await freshDatabase(t)
const signal = new AbortController().signal

const NOTES = 'CREATE TABLE notes (id int PRIMARY KEY, body text CHECK (length(body) <= 5))'
const notes = sourceTable('notes', { id: int32, body: text })
const checkpointAt = (state: string) => [{ topic: 'origin', partition: 0, state }]

const waitingSessions = async (schema: string) =>
  Number(
    await db.value(
      `SELECT count(*) FROM pg_stat_activity WHERE application_name LIKE $1 AND wait_event_type = 'Lock'`,
      [`%${schema}%`],
    ),
  )

t.test('a claim returns the checkpoint and shuts out the earlier owner', async (t) => {
  const { task, newTask, rows } = await rig(t, db, NOTES)
  await task.write(notes.create({ id: 1 }))
  const successor = newTask()
  t.same(await successor.open(), checkpointAt('1'))
  await t.rejects(task.write(notes.create({ id: 2 })), { name: 'RetriableError', message: /Fenced/ })
  await task.open()
  await successor.open()
  await t.rejects(task.write(), { message: /Fenced/ }, 'also when its checkpoint has not moved')
  t.same(await rows('SELECT id FROM notes'), ['1'])
})

t.test('owners of other partitions, and other connectors, are left alone', async (t) => {
  const { task, newTask, rows } = await rig(t, db, NOTES)
  t.same(await newTask().open([{ topic: 'origin', partition: 1 }]), [])
  t.same(await newTask({ name: 'another' }).open(), [])
  await task.write(notes.create({ id: 1 }))
  t.same(await rows('SELECT id FROM notes'), ['1'])
})

t.test('a claim ends the session of an owner that froze with its locks held', async (t) => {
  const { task, newTask, rows } = await rig(t, db, NOTES)
  const batch = await task.batchOf([
    notes.create({ id: 1, body: 'old' }),
    notes.truncate(),
    notes.create({ id: 1, body: 'old' }),
  ])
  const [frozen, thawed] = [withResolvers(), withResolvers()]
  async function* chunks() {
    yield* batch.chunks()
    frozen.resolve()
    await thawed.promise
  }
  const writing = task.sink.write(Object.assign(Object.create(batch), { chunks }), signal)
  await frozen.promise
  const successor = newTask()
  t.same(await successor.open(), [])
  await successor.write(notes.create({ id: 1, body: 'new' }))
  thawed.resolve()
  await t.rejects(Promise.resolve(writing), { name: 'RetriableError' })
  t.same(await rows('SELECT * FROM notes'), ['1|new'])
})

function withResolvers() {
  let resolve!: () => void
  return { promise: new Promise<void>((done) => (resolve = done)), resolve }
}

t.test('when the reply to COMMIT is lost, the next claim tells that it went through', async (t) => {
  const proxy = await startProxy(t, { port: db.port })
  const { task } = await rig(t, db, NOTES, { url: db.urlVia(proxy.port) })
  void proxy.dropReplyTo('COMMIT\0')
  await t.rejects(task.write(notes.create({ id: 1 })), {
    name: 'RetriableError',
    message: /connection to Postgres was lost/,
  })
  t.same(await task.open(), checkpointAt('1'))
})

t.test('what stops a connection is an outage or a job for a person', async (t) => {
  const proxy = await startProxy(t, { port: db.port })
  await proxy.refuse()
  const { newTask } = await rig(t, db, '')
  await t.rejects(newTask({ 'connection.url': db.urlVia(proxy.port) }).open(), { name: 'RetriableError' })
  await t.rejects(newTask({ 'connection.url': `${db.url}_missing` }).open(), {
    name: 'FatalError',
    hint: /Create the database/,
  })
  await t.rejects(newTask({ 'connection.url': `${db.url}?sslmode=require` }).open(), {
    name: 'FatalError',
    hint: /sslmode/,
  })
  const hosts = `${db.host}:${proxy.port},${db.host}:${db.port}`
  await t.resolves(
    newTask({ 'connection.url': `jdbc:postgresql://${hosts}/${db.name}?user=${db.user}` }).open(),
    'the next host is tried',
  )
})

t.test('a wait for a lock shows, and an abort ends it', async (t) => {
  const { task, rows, schema } = await rig(t, db, NOTES)
  const locker = await db.connect()
  await locker.query(`BEGIN; LOCK ${schema}.notes`)
  const abort = new AbortController()
  const writing = Promise.resolve(task.sink.write(await task.batchOf([notes.create({ id: 1 })]), abort.signal))
  await until(() => task.waits.length > 0, 'word of the wait')
  t.match(task.waits[0], /a lock on notes .* pid \d+/)
  abort.abort()
  await t.rejects(writing)
  await locker.query('COMMIT')
  t.same(await task.open(), [])
  t.same(await rows('SELECT * FROM notes'), [])
})

t.test('the loser of a deadlock is retried, and no record is bad', async (t) => {
  const { task, newTask, rows, schema } = await rig(t, db, `${NOTES}; INSERT INTO notes VALUES (1), (2), (3), (4)`, {
    tolerant: true,
  })
  const rival = newTask({ name: `${schema}_rival` })
  await rival.open()
  const update = (...ids: number[]) => ids.map((id) => notes.update({ id, body: 'x' }))
  for (const one of [task, rival]) await one.write(update(1))
  const gate = await db.connect()
  await gate.query(`BEGIN; SELECT FROM ${schema}.notes WHERE id > 2 FOR UPDATE`)
  const outcomes = Promise.allSettled([task.write(update(1, 3, 2)), rival.write(update(2, 4, 1))])
  await until(async () => (await waitingSessions(schema)) === 2, 'both to hold their first row')
  await gate.query('COMMIT')
  const losses = (await outcomes).flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []))
  t.match(losses, [{ name: 'RetriableError', message: /deadlock/ }])
  t.same([...task.rejected, ...rival.rejected], [])
  t.same(await rows(`SELECT count(*) FROM notes WHERE body = 'x'`), ['3'])
})

t.test('many bad records are all found in one pass', async (t) => {
  const { task, rows } = await rig(t, db, NOTES, { tolerant: true, chunkSize: 64 })
  await task.writeAll(range(900, 0).map((id) => notes.create({ id, body: id % 3 === 0 ? 'too long' : 'fine' })))
  t.same(
    task.rejected.map(({ offset }) => offset),
    range(300, 0).map((n) => n * 3),
  )
  t.same(await rows('SELECT count(*) FROM notes'), ['600'])
  t.equal(task.fallbacks, 1)
})

for (const { every, size, trips } of [
  { every: 1, size: 1, trips: 40 },
  { every: 10, size: 1, trips: 40 },
  { every: 1, size: 2, trips: 3 * 500 },
]) {
  t.test(`with one in ${every} transactions of ${size} refused, no row is sent more than a few times`, async (t) => {
    const { task, rows } = await rig(t, db, NOTES, { tolerant: true })
    const calls = t.capture(Connection.prototype, 'runEach', Connection.prototype.runEach)
    const starts = range(1000 / size, 0).map((index) => index * size)
    const bad = starts.filter((start) => (start / size) % every === 0)
    const note = (id: number) => notes.create({ id, body: bad.includes(id) ? 'too long' : 'fine' })
    await task.writeAll(starts.map((start) => range(size, start).map(note)))
    const sent = calls().map(({ args: [lists] }) => lists.flat().length)
    t.same(
      task.rejected.map(({ offset }) => offset),
      bad,
    )
    t.same(await rows('SELECT count(*) FROM notes'), [String(1000 - size * bad.length)])
    const statements = sent.reduce((sum, count) => sum + count)
    t.ok(statements <= 12_000, `${statements} statements`)
    t.ok(sent.length <= trips, `${sent.length} round trips`)
  })
}

t.test('rows that are tried apart still see those before them', async (t) => {
  const table = 'CREATE TABLE notes (id int PRIMARY KEY, body text UNIQUE CHECK (length(body) <= 5))'
  const { task, rows } = await rig(t, db, table, { tolerant: true })
  const bodies = ['too long', 'a', 'a', 'too long', 'b', 'a', 'b', 'c']
  await task.writeAll(bodies.map((body, id) => notes.create({ id, body })))
  t.same(await rows('SELECT id, body FROM notes ORDER BY id'), ['1|a', '4|b', '7|c'])
})

for (const size of [3, 4500]) {
  t.test(`a transaction of ${size} rows with one bad row is left out whole`, async (t) => {
    const { task, rows } = await rig(t, db, NOTES, { tolerant: true, chunkSize: 1000 })
    const transaction = (from: number, last: string) =>
      range(size, from).map((id, index) => notes.create({ id, body: index === size - 1 ? last : '' }))
    await task.write(transaction(10_000, 'fine'), transaction(20_000, 'too long'), [notes.create({ id: 1 })])
    t.match(task.rejected, [{ offset: size * 2 - 1, message: /notes_body_check.*23514/ }])
    t.same(await rows('SELECT id / 10000, count(*) FROM notes GROUP BY 1 ORDER BY 1'), ['0|1', `1|${size}`])
  })
}

t.test('with no tolerance nothing is committed, not even the checkpoint', async (t) => {
  const { task, rows } = await rig(t, db, NOTES)
  await t.rejects(task.write(notes.create({ id: 1 }), notes.create({ id: 2, body: 'too long' })), {
    name: 'BadRecordError',
  })
  t.same([await rows('SELECT * FROM notes'), await task.open()], [[], []])
})

t.test('a session that has lost its prepared statements, as behind a pooler, goes on without them', async (t) => {
  const { task, rows, sql } = await rig(
    t,
    db,
    `${NOTES};
    CREATE FUNCTION forget() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'DEALLOCATE ALL'; RETURN NULL; END $$;`,
  )
  await task.write(notes.create({ id: 1 }))
  await sql(
    `CREATE CONSTRAINT TRIGGER forget AFTER INSERT ON notes INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION forget();
    ALTER TABLE notes ENABLE ALWAYS TRIGGER forget`,
  )
  for (const id of [2, 3, 4]) await task.write(notes.create({ id }))
  t.same(await rows('SELECT count(*) FROM notes'), ['4'])
})

t.test('a user with only the documented grants', async (t) => {
  const user = uniqueName('writer')
  await db.query(
    `CREATE ROLE ${user} LOGIN; CREATE SCHEMA ${user} AUTHORIZATION ${user}; REVOKE TEMP ON DATABASE ${db.name} FROM public`,
  )
  const { newTask, rows, sql, schema } = await rig(t, db, NOTES)
  await sql(`GRANT USAGE ON SCHEMA ${schema} TO ${user}`)
  const login = {
    'connection.url': `jdbc:postgresql://${db.host}:${db.port}/${db.name}?currentSchema=${schema}`,
    'connection.user': user,
  }
  await t.rejects(newTask({ ...login, 'checkpoint.table': 'progress' }).open(), {
    name: 'FatalError',
    hint: /checkpoint.table/,
  })
  const task = newTask({ ...login, 'checkpoint.table': `${user}.progress` }, { tolerant: true })
  await task.open()
  await t.rejects(task.write(notes.create({ id: 1 })), {
    name: 'FatalError',
    message: /permission denied/,
    hint: /Grant/,
  })
  await sql(`GRANT SELECT, INSERT, UPDATE, DELETE ON notes TO ${user}`)
  await task.writeAll([notes.truncate(), ...range(MANY).map((id) => notes.create({ id }))])
  await task.writeAll([...range(MANY).map((id) => notes.update({ id, body: 'x' })), notes.delete({ id: 1 })])
  t.same(await rows(`SELECT count(*) FROM notes WHERE body = 'x'`), [`${MANY - 1}`])
  await task.sink.close()
  await db.query(`DROP OWNED BY ${user}; DROP ROLE ${user}`)
})

t.test('rows of a later format are not touched', async (t) => {
  const { task, sql } = await rig(t, db, '')
  await sql('UPDATE penstock_checkpoints SET version = 2')
  await t.rejects(task.open(), { name: 'FatalError', message: /format 2/ })
})

t.test('nothing is written on top of a checkpoint that was put back or removed meanwhile', async (t) => {
  const { task, sql, rows } = await rig(t, db, NOTES)
  await task.write(notes.create({ id: 1 }))
  await task.write(notes.create({ id: 2 }))
  await sql(`DELETE FROM notes WHERE id = 2; UPDATE penstock_checkpoints SET state = '1'`)
  await t.rejects(task.write(notes.create({ id: 3 })), { name: 'RetriableError', message: /restore/ })
  t.same(await task.open(), checkpointAt('1'))
  await sql('TRUNCATE notes, penstock_checkpoints')
  await t.rejects(task.write(notes.create({ id: 3 })), { name: 'RetriableError', message: /restore/ })
  t.same([await task.open(), await rows('SELECT * FROM notes')], [[], []])
})

t.test('an error never quotes a whole row, and on request no value at all', async (t) => {
  const ddl = 'CREATE TABLE notes (id int PRIMARY KEY CHECK (id > 0), body text UNIQUE, n int NOT NULL)'
  const { task, newTask } = await rig(t, db, ddl, { tolerant: true })
  const table = sourceTable('notes', { id: int32, body: text, n: int32 })
  const note = (id: number, n: number | null) => table.create({ id, n, body: 'private' })
  const quotes = ({ rejected }: typeof task) => rejected.map(({ message }) => message.includes('private'))
  await task.write(note(0, 1), note(1, null), note(2, 1), note(3, 1))
  t.same(quotes(task), [false, false, true])
  const discreet = newTask({ 'trim.sensitive.log': 'true' }, { tolerant: true })
  await discreet.open()
  await discreet.write(note(3, 1))
  t.same(quotes(discreet), [false])
})
