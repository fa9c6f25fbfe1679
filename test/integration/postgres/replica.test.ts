// The copy equals its source, or the task says why not. These are the cases that need no real Debezium.
import t from 'tap'
import { Decimal, type Schema, type SinkRecord, type Struct, type Value } from '../../../sdk/index.ts'
import { uniqueName } from '../../support/kafka.ts'
import { statementsIn } from '../../support/mirror.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { until } from '../../support/wait.ts'
import {
  MANY,
  arrayOf,
  bytes,
  debezium,
  decimal,
  int32,
  int64,
  plain,
  range,
  schema,
  sourceTable,
  struct,
  text,
} from './records.ts'
import { rig, Task } from './rig.ts'

const db = await freshDatabase(t)
const UNAVAILABLE = '__debezium_unavailable_value'
const T = 'CREATE TABLE t (id int PRIMARY KEY, v text)'
const FIELDS = { id: int32, v: text }
const source = sourceTable('t', FIELDS)
const TWO = [source.create({ id: 1, v: 'a' }), source.create({ id: 2, v: 'b' })]
const ALL = 'SELECT * FROM t ORDER BY 1, 2'
const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => ({ name: 'no failure', message: '', hint: '' }),
    ({ name, message, hint = '' }) => ({ name, message, hint }),
  )

/** A user who may write the schema's tables, and nothing else. */
async function writerOf(t, { schema, sql, newTask }: Awaited<ReturnType<typeof rig>>) {
  const user = uniqueName('writer')
  await sql(`CREATE ROLE ${user} LOGIN; GRANT USAGE ON SCHEMA ${schema} TO ${user};
    GRANT ALL ON ALL TABLES IN SCHEMA ${schema} TO ${user}`)
  const task = newTask({
    'connection.url': `postgres://${user}@${db.host}:${db.port}/${db.name}?currentSchema=${schema}`,
  })
  t.teardown(() => db.query(`DROP OWNED BY ${user}; DROP ROLE ${user}`))
  await task.open()
  return task
}

t.test('writes reach a table, and not its heirs', async (t) => {
  for (const deferrable of ['', 'DEFERRABLE']) {
    const { task, rows } = await rig(
      t,
      db,
      `CREATE TABLE t (id int PRIMARY KEY ${deferrable}, v text); CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t);
      INSERT INTO child VALUES (1, 'kid'), (3, 'kid')`,
    )
    await task.write(TWO, [source.update({ id: 1, v: 'new' }), source.create({ id: 3 })])
    await task.write(source.changeKey({ id: 3 }, { id: 4 }), [source.delete({ id: 1 })])
    t.same(await rows('SELECT id FROM ONLY t ORDER BY 1'), ['2', '4'])
    await task.write([source.truncate()])
    t.same(await rows(ALL), ['1|kid', '3|kid'])
  }
})

const AUDITED = `${T}; CREATE TABLE audit (what text);
  CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO audit VALUES (TG_NAME || ' ' || NEW.id); RETURN NEW; END $$;
  CREATE TRIGGER usual AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note()`

t.test('triggers fire for plain records, and for changes only if they are marked', async (t) => {
  const { task, rows, sql } = await rig(
    t,
    db,
    `${AUDITED}; CREATE TRIGGER always AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION note();
    ALTER TABLE t ENABLE ALWAYS TRIGGER always`,
    { config: { 'table.name.format': 't' } },
  )
  const mysql = sourceTable('t', FIELDS, ['id'], { connector: 'mysql', schema: null })
  await task.write(source.create({ id: 1 }), plain('t', { id: 2n }), source.create({ id: 3 }))
  await t.rejects(task.write(mysql.create({ id: 4 })), { name: 'FatalError', message: /"t" has a trigger/ })
  await sql('ALTER TABLE t DISABLE TRIGGER usual')
  await task.write(mysql.create({ id: 4 }))
  t.same(await rows('TABLE audit'), ['always 1', 'always 2', 'usual 2', 'always 3', 'always 4'])
})

t.test('a user who may not turn triggers off is told the grant, once a table has one', async (t) => {
  const site = await rig(t, db, `${AUDITED}; CREATE TABLE kid (id int PRIMARY KEY, t int REFERENCES t)`)
  const task = await writerOf(t, site)
  const kid = sourceTable('kid', { id: int32, t: int32 })
  await task.write(kid.create({ id: 1 }))
  t.match(await task.encode(kid.read({ id: 2 })), [{ needsParents: true }])
  const { name, hint } = await failureOf(task.write(TWO))
  t.equal(name, 'FatalError')
  await site.sql(statementsIn(hint)[0]!)
  await task.open()
  await task.write(TWO)
  t.same([await site.rows(ALL), await site.rows('TABLE audit')], [['1|a', '2|b'], []])
  t.match(await task.encode(kid.read({ id: 2 })), [{ needsParents: false }], 'and a snapshot is then not held back')
})

t.test('tables that would lose writes without an error are stops', async (t) => {
  const secured = await rig(
    t,
    db,
    `${T}; ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t FOR SELECT USING (true)`,
  )
  const writer = await writerOf(t, secured)
  await t.rejects(writer.write(source.delete({ id: 1 })), { name: 'FatalError', message: /row-level security/i })

  const { task, sql } = await rig(t, db, T)
  await task.write(TWO)
  await sql('ALTER TABLE t SET UNLOGGED')
  await t.rejects(task.write(source.create({ id: 3 })), { name: 'FatalError', message: /unlogged/ })
  await sql('DROP TABLE t')
  await task.open()
  for (const record of [source.create({ id: 3 }), source.delete({ id: 1 })]) {
    await t.rejects(task.write(record), { name: 'FatalError', message: /"t" is gone/ })
  }
  await task.resetOffsets()
  await t.resolves(task.write(TWO), 'until the offsets are reset')
})

t.test('so are a table that is made anew, and a partition that is added unlogged', async (t) => {
  const { task, sql, rows } = await rig(t, db, T)
  await task.write(TWO)
  await sql(`DROP TABLE t; ${T} PARTITION BY LIST (id); CREATE TABLE one PARTITION OF t FOR VALUES IN (1)`)
  const { message, hint } = await failureOf(task.write(TWO[0]!))
  t.match(message, /"t" was made anew/)
  await sql(statementsIn(hint)[0]!)
  await task.write(TWO[0]!)
  await sql('CREATE UNLOGGED TABLE rest PARTITION OF t DEFAULT')
  await t.rejects(task.write(TWO[1]!), { name: 'FatalError', message: /rest is unlogged/ })
  t.same(await rows(ALL), ['1|a'])
})

t.test('an upgraded connector keeps to the tables that it has', async (t) => {
  const { task, rows, sql, schema } = await rig(t, db, T)
  await sql(`DROP TABLE penstock_checkpoints_tables;
    INSERT INTO penstock_checkpoints_sources VALUES ('${schema}', '"${schema}"."t"', 'table shop.sales.t'),
      ('${schema}', '"${schema}"."gone"', 'table shop.sales.gone')`)
  await task.open()
  await task.write(sourceTable('t', FIELDS, ['id'], { schema: 'sales' }).create({ id: 1 }))
  t.same(await rows(`SELECT id, to_regnamespace('sales') FROM t`), ['1|∅'])
  await t.rejects(task.write(sourceTable('gone', FIELDS, ['id'], { schema: 'sales' }).create({ id: 1 })), /is gone/)
})

t.test('tables whose names differ only in letter case are two', async (t) => {
  const { task, rows } = await rig(t, db, '')
  await task.write(source.create({ id: 1 }))
  await task.write(sourceTable('T', FIELDS).create({ id: 2 }))
  t.same(await rows('SELECT t.id, "T".id FROM t, "T"'), ['1|2'])
})

const millis = debezium('int64', 'time.Timestamp')
const CHANGED: [column: string, Schema | null, Value][] = [
  ['int', text, '007'],
  ['int', null, ' 7'],
  ['numeric', text, '+1.5'],
  ['date', millis, 1_936_159_628_123n],
  ['date', text, '2031-05-10 06:07'],
  ['date', text, 'today'],
  ['date', null, '05/10/2031'],
  ['time', text, '2031-05-10 06:07:08'],
  ['time', debezium('string', 'time.ZonedTime'), '04:05:06+02:00'],
  ['timestamp', text, '2031-05-10 06:07:08 Europe/Oslo'],
  ['timestamp(0)', millis, 1_936_159_628_123n],
  ['timestamp', debezium('int64', 'time.NanoTimestamp'), 1_924_992_000_123_456_100n],
  ['numeric(6,2)', decimal(6, 3), Decimal.parse('0.004')],
  ['numeric(6,2)', null, 1e-7],
  ['numeric(6,-2)', int32, 150],
  ['numeric(6,2)[]', schema('array', undefined, { items: schema('float64') }), [1.5, 1.005]],
  ['money', null, 0.004],
  ['real', schema('float64'), 0.123456789],
  ['float8', int64, 9_007_199_254_740_993n],
  ['varchar(3)', text, 'ab    '],
  ['char(3)', text, 'a '],
  ['boolean', text, 'yes'],
  ['name', text, 'n'.repeat(64)],
  ['uuid', text, '0f0e0d0c0b0a49088706050403020100'],
]

t.test('a value that would read back different is a bad record, unless the user asks for that', async (t) => {
  const ddl = `CREATE TABLE t (${CHANGED.map(([type], index) => `c${index} ${type}`)})`
  const { task, newTask, rows } = await rig(t, db, ddl, { config: { 'auto.evolve': 'false' }, transactionFormat: null })
  const records = CHANGED.map(([, field, value], index) =>
    plain('t', { [`c${index}`]: value }, { valueSchema: field && struct({ [`c${index}`]: field }) }),
  )
  for (const [index, record] of records.entries()) {
    const expected = { name: 'BadRecordError', message: `Column "c${index}"`, hint: /ALTER TABLE .* TYPE/ }
    t.match(await failureOf(task.write(record)), expected, String(CHANGED[index]![0]))
  }
  await task.write(
    plain('t', { c0: '-7', c3: '2031-05-10T00:00:00Z', c9: '2031-05-10 06:07:08+02', c12: '1.5', c17: 0.1 }),
  )
  t.same(await rows('SELECT c0, c3, c9, c12, c17 FROM t'), ['-7|2031-05-10|2031-05-10 04:07:08|1.50|0.1'])
  const coercing = newTask({ 'inexact.value.handling': 'coerce' })
  await coercing.open()
  await t.resolves(coercing.writeAll(records))
})

t.test('a column that cannot be widened stops the task only for a value that needs it', async (t) => {
  const { task, rows, sql } = await rig(
    t,
    db,
    'CREATE TABLE t (id int PRIMARY KEY, n numeric(6,2)); CREATE VIEW report AS TABLE t',
  )
  const finer = sourceTable('t', { id: int32, n: decimal(8, 4) })
  await task.write(finer.create({ id: 1, n: Decimal.parse('1.5000') }))
  const fine = finer.create({ id: 2, n: Decimal.parse('0.0004') })
  await t.rejects(task.write(fine), { name: 'FatalError', hint: /ALTER COLUMN "n" TYPE "numeric"\(8,4\)/ })
  await sql('DROP VIEW report')
  await task.write(fine)
  t.same(await rows(ALL), ['1|1.5000', '2|0.0004'])
})

t.test("a source's text is not respelled as a number, and no two of its keys become one", async (t) => {
  const ddl = 'CREATE TABLE t (id numeric PRIMARY KEY, whole int, price numeric(6, 2))'
  const { task, newTask, rows } = await rig(t, db, ddl)
  const texts = sourceTable('t', { id: text, whole: text, price: text })
  await task.write(texts.create({ id: '1', whole: '-7', price: '1.5' }))
  const odd = [{ id: '1.0' }, { id: '1E+0' }, { whole: '1.0' }, { whole: '-0' }, { price: '1e3' }]
  for (const row of odd) {
    await t.rejects(task.write(texts.create({ id: '2', ...row })), {
      message: /give this text back/,
      hint: /TYPE "text"/,
    })
  }
  const told = newTask({ 'decimal.handling.mode': 'string' })
  await told.open()
  await told.write(texts.create({ id: '2.0', whole: '1.0' }))
  t.same(await rows(ALL), ['1|-7|1.50', '2.0|1|∅'])
})

t.test('an interval is not cut to the fields of its column', async (t) => {
  const ddl = 'CREATE TABLE t (id int PRIMARY KEY, y interval year, d interval day, m interval hour to minute)'
  const { task, rows } = await rig(t, db, ddl)
  const [iso, micros] = [
    schema('string', 'io.debezium.time.Interval'),
    schema('int64', 'io.debezium.time.MicroDuration'),
  ]
  const periods = sourceTable('t', { id: int32, y: iso, d: micros, m: text })
  await task.write(periods.create({ id: 1, y: 'P1Y12M0DT0H0M0S', d: 0n, m: '1 day 02:03:00' }))
  for (const row of [{ y: 'P1Y2M' }, { d: 86_400_000_000n }, { m: '00:00:01' }, { m: '90 s' }]) {
    await t.rejects(task.write(periods.create({ id: 2, ...row })), {
      message: /keeps nothing below/,
      hint: /TYPE "interval"/,
    })
  }
  t.same(await rows(ALL), ['1|2 years|00:00:00|1 day 02:03:00'])
})

t.test('keys that differ only in their last spaces do not become one row', async (t) => {
  const { task, rows } = await rig(t, db, 'CREATE TABLE t (id char(2) PRIMARY KEY, v text)')
  const spaced = sourceTable('t', { id: text, v: text })
  await task.write(spaced.create({ id: 'a ', v: 'first' }))
  await t.rejects(task.write(spaced.create({ id: 'a', v: 'second' })), { message: /spaces/, hint: /TYPE "text"/ })
  t.same(await rows('SELECT v FROM t'), ['first'])
})

t.test('a value is checked against a column that its own batch has made', async (t) => {
  const { task, rows } = await rig(t, db, '', { transactionFormat: null })
  await t.rejects(task.write(plain('t', { n: 1n }), plain('t', { n: '007' })), { name: 'BadRecordError' })
  t.same(await rows('TABLE t'), ['1'])
})

t.test('with no schema, a decimal or a time that has two readings is not guessed at', async (t) => {
  const { task, newTask, rows } = await rig(
    t,
    db,
    'CREATE TABLE t (id int PRIMARY KEY, n numeric(10,2), at timestamp, ms timestamp(3))',
  )
  const bare = sourceTable('t', null)
  const [amount, time] = [bare.create({ id: 1n, n: '1500' }), bare.create({ id: 2n, at: 1_936_159_628_123n })]
  await t.rejects(task.write(amount), /decimal\.handling\.mode/)
  await t.rejects(task.write(time), /time\.precision\.mode/)
  await t.rejects(task.write(bare.create({ id: 3n, ms: 1_936_159_628_123_456n })), /time\.precision\.mode/)
  const told = newTask({ 'decimal.handling.mode': 'string', 'time.precision.mode': 'connect' })
  await told.open()
  await told.write(amount, time)
  t.same(await rows(ALL), ['1|1500.00|∅|∅', '2|∅|2031-05-10 06:07:08.123|∅'])
})

t.test('keys that the target takes for one are not merged', async (t) => {
  await db.query('CREATE EXTENSION IF NOT EXISTS citext')
  const users = sourceTable('t', { id: text, v: text })
  const { task, rows } = await rig(t, db, 'CREATE TABLE t (id citext PRIMARY KEY, v text)')
  await task.write(users.create({ id: 'ann', v: 'a' }), users.changeKey({ id: 'ann' }, { id: 'Ann', v: 'a' }))
  await t.rejects(task.write(users.create({ id: 'ANN', v: 'b' })), { name: 'BadRecordError', message: /t_pkey/ })
  t.same(await rows(ALL), ['Ann|a'])
})

t.test('a placeholder needs a stored value behind it', async (t) => {
  for (const count of [1, 20, MANY]) {
    const { task, rows } = await rig(t, db, `${T}; ALTER TABLE t ADD body text`)
    const notes = sourceTable('t', { ...FIELDS, body: text })
    await task.writeAll(range(count - 1).map((id) => notes.create({ id, body: 'long' })))
    const updates = range(count).map((id) => notes.update({ id, v: 'new', body: UNAVAILABLE }))
    await t.rejects(task.writeAll(updates), { name: 'BadRecordError', message: /no value for "body"/ })
    t.same(await rows('SELECT id FROM t WHERE body IS NULL'), [])
  }
})

t.test('a type that Debezium does not know is a stop, or comes as its text', async (t) => {
  const values = { pair: '(1,x)', int4multirange: '{[1,3),[5,8)}', tsquery: "'a' & 'b'", 'interval[]': '{"1 day"}' }
  for (const [type, value] of Object.entries(values)) {
    const { task, rows } = await rig(
      t,
      db,
      `CREATE TYPE pair AS (a int, b text); CREATE TABLE t (id int PRIMARY KEY, odd ${type})`,
    )
    await t.rejects(task.write(sourceTable('t', { id: int32 }).create({ id: 1 })), {
      name: 'FatalError',
      message: /"odd"/,
    })
    await task.write(sourceTable('t', { id: int32, odd: bytes }).create({ id: 1, odd: Buffer.from(value) }))
    t.same(await rows('SELECT odd FROM t'), [value])
  }
})

t.test("MySQL's unsigned numbers, and names that Postgres keeps for itself", async (t) => {
  const { task, rows } = await rig(t, db, '')
  const hits = schema('int64', undefined, { parameters: { '__debezium.source.column.type': 'BIGINT UNSIGNED' } })
  const counts = sourceTable('t', { ctid: int32, xmin: int32, hits }, ['ctid'], { connector: 'mysql', schema: null })
  await task.write(counts.create({ ctid: 1, xmin: 41, hits: -1n }))
  await task.open()
  await task.write(counts.update({ ctid: 1, xmin: 42, hits: -1n }))
  t.same(await rows('SELECT ctid_, xmin_, hits FROM t'), ['1|42|18446744073709551615'])
})

t.test('a column that only the snapshot had stops showing its old value in a table made beforehand', async (t) => {
  const { task, rows } = await rig(t, db, `${T}; ALTER TABLE t ADD twice int NOT NULL`)
  const whole = sourceTable('t', { ...FIELDS, twice: int32 })
  await task.write(whole.read({ id: 1, twice: 2 }), whole.read({ id: 2, twice: 4 }), [source.update({ id: 1, v: 'a' })])
  t.same(await rows(ALL), ['1|a|∅', '2|∅|4'])
})

t.test('drift is seen across a restart, and an old schema from a slow partition is none', async (t) => {
  const { task, rows } = await rig(t, db, '', { transactionFormat: null })
  const tiered = sourceTable('t', { ...FIELDS, tier: schema('string', undefined, { defaultValue: "it's\\free" }) })
  await task.write(TWO[0]!, tiered.create({ id: 3, tier: 'paid' }), TWO[1]!, tiered.create({ id: 4 }))
  t.same(await rows(ALL), ["1|a|it's\\free", "2|b|it's\\free", '3|∅|paid', '4|∅|∅'])
  await task.open()
  await t.rejects(task.write(sourceTable('t', { id: int32, w: text }).create({ id: 5 })), {
    hint: /RENAME COLUMN "v" TO "w"/,
  })
})

t.test('a slow partition may bring a schema that no other has shown', async (t) => {
  const { task, rows } = await rig(t, db, `${T}; ALTER TABLE t ADD tier text DEFAULT 'free'`, {
    transactionFormat: null,
  })
  const from = (lsn: bigint, fields: object) => sourceTable('t', { ...FIELDS, ...fields }, ['id'], { lsn, ts_ms: 5n })
  const tier = schema('string', undefined, { defaultValue: 'free' })
  await task.write(from(20n, { tier }).create({ id: 1, tier: 'paid' }))
  await task.write(from(10n, {}).create({ id: 2 }))
  await task.write(from(30n, { tier, n: int32 }).create({ id: 3, tier: 'paid', n: 3 }))
  t.same(await rows(ALL), ['1|∅|paid|∅', '2|∅|free|∅', '3|∅|paid|3'])
  await task.write(from(40n, { tier }).update({ id: 3, tier: 'paid' }))
  t.same((await rows(ALL)).at(-1), '3|∅|paid|∅', 'an old schema that comes again later is a change')
})

t.test('a row from before a rename, which a slow partition brings, does not go to a column of its own', async (t) => {
  const { task, rows, sql } = await rig(t, db, T, { transactionFormat: null })
  const renamed = sourceTable('t', { id: int32, w: text })
  await task.write(TWO[0]!)
  await sql('ALTER TABLE t RENAME v TO w')
  await task.open()
  await task.write(renamed.create({ id: 3, w: 'c' }))
  await task.open()
  const { message, hint } = await failureOf(task.write(TWO[1]!))
  t.match(message, /late row/)
  await sql(statementsIn(hint)[0]!)
  await task.open()
  await task.write(TWO[1]!, renamed.create({ id: 4, w: 'd' }))
  t.same(await rows(ALL), ['1|a', '2|b', '3|c', '4|d'])
})

t.test('a dead letter with an earlier schema is no change of schema', async (t) => {
  const { task, rows } = await rig(t, db, '')
  const wider = sourceTable('t', { ...FIELDS, n: int32 })
  await task.write([TWO[0]!], [wider.create({ id: 3, n: 3 })])
  await task.replay([TWO[1]!])
  await task.write([wider.create({ id: 4, n: 4 })])
  t.same(await rows(ALL), ['1|a|∅', '2|b|∅', '3|∅|3', '4|∅|4'])
})

t.test('a column that someone drops from the copy is not added again empty', async (t) => {
  const { task, sql } = await rig(t, db, T)
  await task.write(TWO)
  await sql('ALTER TABLE t DROP v')
  await t.rejects(task.write(source.create({ id: 3 })), { name: 'FatalError', message: /has lost the column "v"/ })
})

t.test('unique values swap under an index that is not deferrable', async (t) => {
  const { task, rows } = await rig(t, db, `${T}; CREATE UNIQUE INDEX ON t (v)`)
  await task.write(TWO, [])
  await task.write([source.update({ id: 1, v: 'b' }), source.update({ id: 2, v: 'a' })])
  t.same(await rows(ALL), ['1|b', '2|a'])
})

t.test('a key that a truncate has freed is not waited for', async (t) => {
  const { task, rows } = await rig(t, db, T)
  await task.write(TWO)
  await task.write([source.truncate(), TWO[0]!], source.changeKey({ id: 1 }, { id: 2, v: UNAVAILABLE }))
  t.same(await rows(ALL), ['2|a'])
})

t.test('a repeat of an old row, which is encoded and never written, widens nothing', async (t) => {
  const { task, columns } = await rig(t, db, 'CREATE TABLE t (id int PRIMARY KEY, n real)')
  const [old, narrow] = ['float64', 'float32'].map((type) => sourceTable('t', { id: int32, n: schema(type) }))
  await task.encode(old!.create({ id: 1, n: 1.2345678901234567 }))
  await task.write(narrow!.create({ id: 2, n: 0.5 }))
  t.same(await columns('t'), ['id integer!', 'n real'])
})

t.test('thousands of keys shift in one transaction', async (t) => {
  const { task, rows } = await rig(t, db, T, { chunkSize: 333 })
  const ids = range(3000)
  await task.writeAll(ids.map((id) => source.create({ id, v: `${id}` })))
  await task.write(ids.flatMap((id) => source.changeKey({ id, v: `${id}` }, { id: id + 1, v: `${id}` })))
  t.same(await rows('SELECT count(*), min(id) FROM t WHERE id = v::int + 1 UNION ALL SELECT count(*), 0 FROM t'), [
    '3000|2',
    '3000|0',
  ])
  t.equal(task.fallbacks, 0)
})

/** The changes of one source transaction, at one place in its log. */
const at = (txId: number, lsn = 0) => sourceTable('t', FIELDS, ['id'], { txId: BigInt(txId), lsn: BigInt(lsn) })
const moved = (txId: number, from: number, to: number, v: string) =>
  at(txId, txId * 100 + from).changeKey({ id: from, v }, { id: to, v })

t.test('shared keys: a shift with no transaction topic is a stop, wherever its batches end', async (t) => {
  const shift = [...moved(7, 1, 2, 'a'), ...moved(7, 2, 3, 'b')]
  for (const cut of [0, 2]) {
    const { task } = await rig(t, db, T, { transactionFormat: null })
    await task.write(...TWO, ...shift.slice(0, cut))
    await task.open()
    await t.rejects(task.write(...shift.slice(cut)), { name: 'FatalError', hint: /transaction\.topic/ })
  }
})

t.test('shared keys: a second row under a key, with no transaction topic, is a stop', async (t) => {
  const [first, second, blank] = [{ id: 1, v: 'a' }, { id: 1, v: 'new' }, { id: 1 }]
  const others = range(10_001, 10).map((id) => at(7, 2).create({ id, v: 'x' }))
  const histories: Record<string, [stored: Struct, SinkRecord[], deleted: Struct]> = {
    'the first goes': [first, [at(7, 1).create(second)], first],
    'the second goes': [first, [at(7, 1).create(second)], second],
    'they are alike': [first, [at(7, 1).create(first)], first],
    'the first looks padded': [blank, [at(7, 1).create(second)], blank],
    'one is updated to look padded': [first, [at(7, 1).create(second), at(7, 2).update(blank, first)], blank],
    'one COPY brings both': [{ id: 2 }, [at(7, 1).create(first), at(7, 1).create(first)], first],
    'many rows lie between': [first, [at(7, 1).create(second), ...others], first],
  }
  for (const [name, [stored, earlier, deleted]] of Object.entries(histories)) {
    for (const isCut of name.startsWith('many') ? [true] : [false, true]) {
      const { task } = await rig(t, db, T, { transactionFormat: null })
      await task.write(at(6).create(stored))
      if (isCut) await task.writeAll(earlier).then(() => task.open())
      const rest = [...(isCut ? [] : earlier), at(7, 3).delete(deleted)]
      await t.rejects(task.writeAll(rest), { name: 'FatalError', message: /"t" shared a key/ }, name)
    }
  }
})

t.test('shared keys: repeats, short-lived rows and padded old rows are no stop', async (t) => {
  const { task, rows } = await rig(t, db, T, { transactionFormat: null })
  const again = [at(5, 1).delete({ id: 2, v: 'b' }), at(5, 2).create({ id: 2, v: 'c' })]
  await task.write(...TWO, ...again, ...again)
  const [brief, kept] = [at(6, 1).create({ id: 3, v: 'x' }), at(6, 2).create({ id: 4, v: 'x' })]
  await task.write(brief, kept)
  await task.write(brief, kept, at(6, 3).update({ id: 3, v: 'y' }), at(6, 4).delete({ id: 3, v: 'y' }))
  const padded = at(7, 1).create({ id: 5, v: 'x' })
  await task.write(padded).then(() => task.open())
  await task.write(padded, at(7, 2).delete({ id: 5 }), at(8, 1).create({ id: 4, v: 'later' }))
  await task.write(at(9, 1).delete({ id: 4, v: 'later' }))
  t.same(await rows(ALL), ['1|a', '2|c'])
})

t.test('shared keys: a key change that is sent again after the task has restarted is no stop', async (t) => {
  const { task, rows } = await rig(t, db, T, { transactionFormat: null })
  const move = at(7, 1).changeKey({ id: 1 }, { id: 3, v: 'a' })
  await task.write(...TWO, ...move).then(() => task.open())
  await task.write(...move, at(7, 2).delete({ id: 3 }))
  t.same(await rows(ALL), ['2|b'])
})

t.test('shared keys: a shift in flattened events is a stop, which the operator can lift', async (t) => {
  const header = (key: string) => [{ key: `__debezium.${key}`, schema: null, value: '{}' }]
  const move = (from: bigint, id: bigint, v: string) => [
    plain('t', null, { key: { id: from }, headers: header('newkey') }),
    plain('t', { id, v }, { key: { id }, headers: header('oldkey') }),
  ]
  const { task, rows, sql } = await rig(t, db, T, { transactionFormat: null })
  await task.write(plain('t', { id: 1n, v: 'a' }), plain('t', { id: 9n, v: 'b' }), ...move(9n, 2n, 'b'))
  await task.write(...move(2n, 8n, 'b'), ...move(8n, 2n, 'b'), ...move(1n, 2n, 'a'))
  await task.open()
  const { message, hint } = await failureOf(task.write(...move(2n, 3n, 'b')))
  t.match(message, /"t" shared a key/)
  await sql(statementsIn(hint)[0]!)
  await task.open()
  await task.write(...move(2n, 3n, 'b'))
  t.same(await rows(ALL), ['3|b'])
})

t.test('text in capitals does not go into a uuid column, unless it is a UUID of SQL Server', async (t) => {
  const { task, rows } = await rig(t, db, 'CREATE TABLE t (id int PRIMARY KEY, v uuid)')
  const row = { id: 1, v: '0B7E1C52-9F3D-4A68-8C11-5D2E7F904AB3' }
  await t.rejects(task.write(source.create(row)), /would not give this text back/)
  await task.write(sourceTable('t', { id: int32, v: text }, ['id'], { connector: 'sqlserver' }).create(row))
  t.same(await rows(ALL), [`1|${row.v.toLowerCase()}`])
})

t.test('two spellings of a text key never become one row', async (t) => {
  const spellings = [
    ['date', '2031-05-01', '2031-5-1'],
    ['time', '04:05:00', '04:05'],
    ['timestamp', '2031-05-01 04:05:06.5', '2031-05-01T04:05:06.50'],
    ['timestamptz', '2031-05-01 04:05:06+00', '2031-05-01 06:05:06+02'],
    ['macaddr', '08:00:2b:01:02:03', '08-00-2B-01-02-03'],
  ]
  const table = sourceTable('t', { id: text, v: text }, ['id'])
  for (const [type, own, other] of spellings) {
    await t.test(type, async (t) => {
      const { task, rows } = await rig(t, db, `CREATE TABLE t (id ${type} PRIMARY KEY, v text)`)
      await task.write(table.create({ id: own, v: 'first' }))
      await t.rejects(task.write(table.create({ id: other, v: 'second' })), /would not give this key back/)
      t.same(await rows('SELECT v FROM t'), ['first'])
    })
  }
})

t.test('with no transaction topic, a truncate in one of several partitions is a stop', async (t) => {
  const { task, rows } = await rig(t, db, T, { transactionFormat: null })
  await task.write(...TWO, source.truncate(), TWO[0]!)
  await task.open([0, 1].map((partition) => ({ topic: 'origin', partition })))
  await t.rejects(task.write(source.truncate()), { name: 'FatalError', message: /truncate of .*"t" cannot be placed/ })
  t.same(await rows(ALL), ['1|a'])
})

t.test('shared keys: key changes that are sent again or replayed are no shift', async (t) => {
  const { task, rows } = await rig(t, db, T, { transactionFormat: null })
  const swap = [...moved(7, 1, 9, 'a'), ...moved(7, 2, 1, 'b'), ...moved(7, 9, 2, 'a')]
  const [single, onward] = [moved(8, 2, 3, 'a'), moved(9, 3, 4, 'a')]
  const history = [...TWO, ...swap.slice(0, 2), ...swap, ...single, ...single, ...onward, at(10).create({ id: 3 })]
  for (const batches of [history.map((record) => [record]), [history]]) {
    for (const batch of batches) await task.writeAll(batch)
    t.same(await rows(ALL), ['1|b', '3|∅', '4|a'])
    await task.open()
  }
})

t.test("shared keys: a delete takes the row that it names, though the copy's key is not deferrable", async (t) => {
  const { task, rows } = await rig(t, db, T)
  const [first, second] = ['a', 'new'].map((v) => ({ id: 1, v }))
  await task.write(TWO)
  await task.write([source.create(second!), source.delete(first!)])
  await task.write([source.create({ id: 2, v: 'brief' }), source.delete({ id: 2, v: 'brief' })])
  t.same(await rows(ALL), ['1|new', '2|b'])
  await task.write([source.create(first!), ...source.changeKey(second!, { id: 3, v: 'new' })])
  t.same(await rows(ALL), ['1|a', '2|b', '3|new'])
  await task.write([source.create(first!), source.update(second!), source.delete({ id: 1 })])
  t.same(await rows(ALL), ['2|b', '3|new'], 'a replay from a source that sends no old rows')
})

t.test("a move of the target's key that comes twice is applied once", async (t) => {
  const { task, rows } = await rig(t, db, 'CREATE TABLE t (id int, v text, PRIMARY KEY (id, v))', {
    transactionFormat: null,
  })
  const events = [TWO[0]!, source.update({ id: 1, v: 'c' }, { id: 1, v: 'a' })]
  await task.write(...events, ...events)
  await task.write(...events)
  t.same(await rows(ALL), ['1|c'])
  await task.write(source.update({ id: 1, v: 'c' }))
  await t.rejects(
    task.write(source.update({ id: 1, v: 'd' })),
    { hint: /REPLICA IDENTITY FULL/ },
    'and needs the old row',
  )
})

t.test('shards that a router merges keep their rows, or stop the task', async (t) => {
  const FIELD = '__dbz__physicalTableIdentifier'
  const keySchema = struct({ id: int32, [FIELD]: text })
  const shards = ['a', 'c'].map((v) => ({
    ...sourceTable('t', FIELDS, ['id'], { db: v }).create({ id: 1, v }),
    key: { id: 1, [FIELD]: `${v}.t` },
    keySchema,
  }))
  const java = {
    'connector.class': 'debezium',
    'insert.mode': 'upsert',
    'primary.key.mode': 'record_key',
    'schema.evolution': 'basic',
  }
  for (const dialect of [{}, java]) {
    const config = { 'table.name.format': 't', ...dialect }
    const created = await rig(t, db, '', { config, transactionFormat: null })
    await created.task.write(...shards)
    await created.task.open()
    await created.task.write(...shards)
    t.same(await created.rows('SELECT v FROM t ORDER BY 1'), ['a', 'c'])
    const { task } = await rig(t, db, T, { config, transactionFormat: null })
    await t.rejects(task.write(...shards), { name: 'FatalError', message: FIELD })
  }
})

t.test("a tombstone deletes by its key where the key comes from the record's value", async (t) => {
  const config = {
    'connector.class': 'debezium',
    'insert.mode': 'upsert',
    'primary.key.mode': 'record_value',
    'primary.key.fields': 'id',
    'delete.enabled': 'true',
  }
  const { task, rows } = await rig(t, db, T, { config, transactionFormat: null })
  await task.write(plain('t', { id: 1n }), plain('t', { id: 2n }), plain('t', null, { key: { id: 2n } }))
  t.same(await rows(ALL), ['1|∅'])
})

/** The rows of one snapshot, as Debezium marks them. One that is cut short has no last row. */
function snapshot(
  number: number,
  run: string,
  rows: Struct[],
  { key = ['id'], isCutShort = false } = {},
): SinkRecord[] {
  return rows.map((row, index) => {
    const mark = index === rows.length - 1 && !isCutShort ? 'last' : index === 0 ? 'first' : 'true'
    const origin = { snapshot: mark, lsn: BigInt(number), ts_ms: BigInt(number) }
    const headers = [{ key: '__debezium.context.runId', schema: null, value: run }]
    return { ...sourceTable('t', FIELDS, key, origin).read(row), headers }
  })
}
const numbered = (...ids: number[]) => ids.map((id) => ({ id }))
const IDS = 'SELECT id FROM t ORDER BY 1'

t.test('a snapshot that starts again replaces its first attempt', async (t) => {
  for (const key of [['id'], []]) {
    const first = snapshot(1, 'one', numbered(1, 2, 3), { key, isCutShort: true })
    const second = snapshot(2, 'two', numbered(1, 3, 4), { key })
    const late = [first[0]!, second[0]!, first[1]!, first[2]!, ...second.slice(1)]
    for (const batches of [[first, second], [[...first, ...second]], late.map((record) => [record])]) {
      const { task, rows } = await rig(t, db, '')
      for (const batch of batches) await task.writeAll(batch).then(() => task.open())
      await task.check()
      t.same(await rows(IDS), ['1', '3', '4'])
    }
  }
})

t.test('a snapshot after one whose end is in a table that is not read deletes nothing unasked', async (t) => {
  const { task, newTask, rows } = await rig(t, db, '')
  const origin = { lsn: 1n, ts_ms: 1n }
  await task.write(
    sourceTable('one_row', FIELDS, ['id'], { ...origin, snapshot: 'first' }).read({ id: 1 }),
    ...snapshot(1, 'one', numbered(1, 2, 3), { isCutShort: true }),
    sourceTable('t', FIELDS, ['id'], { ...origin, snapshot: 'last_in_data_collection' }).read({ id: 4 }),
  )
  await task.writeAll(snapshot(2, 'two', numbered(1, 3)))
  await t.rejects(task.check(), { name: 'FatalError', hint: /snapshot\.scope/ })
  const told = newTask({ 'snapshot.scope': 'partial' })
  await told.open()
  await told.check()
  t.same(await rows(IDS), ['1', '2', '3', '4'])
})

t.test('a snapshot whose last row lags is not taken for one that broke off', async (t) => {
  const [whole, filtered] = [snapshot(1, 'one', numbered(1, 2, 3, 4)), snapshot(2, 'two', numbered(1, 2))]
  const overtaken = { name: 'FatalError', message: /"t" has overtaken/, hint: /snapshot\.scope=whole/ }
  for (const early of [3, 0]) {
    const { task, rows } = await rig(t, db, '')
    for (const batch of [whole.slice(0, early), filtered, whole.slice(early)]) await task.writeAll(batch)
    await t.rejects(task.check(), overtaken)
    t.same(await rows(IDS), ['1', '2', '3'].slice(0, early || 2), 'nothing is deleted')
  }
  const { task } = await rig(t, db, '')
  await task.writeAll([...whole.slice(0, 3), ...filtered])
  await task.check()
  await task.open()
  await task.writeAll(whole.slice(3))
  await t.rejects(task.check(), overtaken, 'however late it comes')
})

t.test('a late last row is no stop if its snapshot broke off in another table', async (t) => {
  const { task, rows } = await rig(t, db, '')
  const other = (snapshot: string) => sourceTable('u', FIELDS, ['id'], { snapshot, lsn: 1n, ts_ms: 1n }).read({ id: 1 })
  const ending = sourceTable('t', FIELDS, ['id'], { snapshot: 'last_in_data_collection', lsn: 1n, ts_ms: 1n })
  await task.writeAll([...snapshot(1, 'one', numbered(1, 2), { isCutShort: true }), other('true')])
  await task.writeAll([...snapshot(2, 'two', numbered(1, 3)), ending.read({ id: 4 })])
  await task.check()
  t.same(await rows(IDS), ['1', '3'])
})

t.test('a repeated snapshot is of the whole table or of a part, as the user says', async (t) => {
  for (const [key, scope, expected] of [
    [['id'], 'whole', ['1', '3', '9']],
    [['id'], 'partial', ['1', '2', '3', '9']],
    [[], 'whole', ['1', '3', '9']],
    [[], 'partial', ['1', '2', '3', '9']],
  ] as [string[], string, string[]][]) {
    const { task, newTask, rows } = await rig(t, db, '')
    const again = [...snapshot(2, 'one', numbered(1, 3), { key }), [sourceTable('t', FIELDS, key).create({ id: 9 })]]
    await t.rejects(task.writeAll([...snapshot(1, 'one', numbered(1, 2, 3), { key }), ...again]), {
      name: 'FatalError',
      hint: /snapshot\.scope/,
    })
    const told = newTask({ 'snapshot.scope': scope })
    await told.open()
    await told.writeAll(again)
    t.same(await rows(IDS), expected, `${scope}, with the key (${key})`)
  }
})

t.test('a change to a row that a whole copy lacks shows that it has strayed', async (t) => {
  const log = sourceTable('t', FIELDS, [])
  const { task, rows } = await rig(t, db, '')
  await task.write(...snapshot(1, 'one', numbered(1, 2), { key: [] }), [
    log.update({ id: 3 }, { id: 1 }),
    log.delete({ id: 2 }),
  ])
  for (const change of [log.delete({ id: 1 }), log.update({ id: 4 }, { id: 1 })]) {
    await t.rejects(task.write([change]), { name: 'BadRecordError', message: /has no row like/ })
  }
  t.same(await rows(IDS), ['3'])
})

t.test('nulls in a column whose default Debezium had missed are found', async (t) => {
  const { task, rows, sql } = await rig(t, db, '')
  const required = (more = {}) =>
    sourceTable('t', { id: int32, v: schema('string', undefined, { optional: false, ...more }) })
  await task.write([sourceTable('t', { id: int32 }).create({ id: 1 })], [source.create({ id: 2, v: 'x' })])
  const later = [required({ defaultValue: 'x' }).create({ id: 3, v: 'y' })]
  const { message, hint } = await failureOf(task.write(later))
  t.match(message, /has nulls in "v"/)
  await sql(statementsIn(hint)[0]!)
  await task.write(later)
  t.same(await rows(ALL), ['1|x', '2|x', '3|y'])
  await sql('ALTER TABLE t ALTER v SET NOT NULL')
  await t.resolves(task.write([source.create({ id: 4 })]), 'and nulls are allowed again when the source allows them')
})

t.test('a new column of a type whose default Debezium never sends is a question', async (t) => {
  const domain = schema('int32', undefined, { parameters: { '__debezium.source.column.type': 'CENTS' } })
  for (const field of [arrayOf(text!), bytes!, domain]) {
    const { task, rows, sql } = await rig(t, db, '')
    const later = [sourceTable('t', { ...FIELDS, extra: field }).create({ id: 3 })]
    await task.write(TWO)
    const { message, hint } = await failureOf(task.write(later))
    t.match(message, /"t" gets the new column "extra", of a type whose default/)
    await sql(statementsIn(hint)[0]!)
    await task.write(later)
    t.same(await rows(ALL), ['1|a|∅', '2|b|∅', '3|∅|∅'])
  }
})

t.test('an array whose inner arrays Debezium has lost is not written', async (t) => {
  const { task, rows } = await rig(t, db, '')
  const lists = sourceTable('t', { id: int32, n: arrayOf(int32!), s: arrayOf(text!) })
  await task.write(lists.create({ id: 1, n: [null, 1], s: [null] }), lists.create({ id: 2, n: [], s: ['[L'] }))
  for (const lost of [{ n: [null, null] }, { s: ['[Ljava.lang.String;@32ff2bd3'] }]) {
    await t.rejects(task.write(lists.create({ id: 3, ...lost })), { message: /Column "[ns]" .* several dimensions/ })
  }
  t.same(await rows(ALL), ['1|{NULL,1}|{NULL}', '2|{}|{[L}'])
})

t.test("a change that Canal's or Maxwell's rows would hide is a stop", async (t) => {
  const { task, rows, sql } = await rig(t, db, T, { transactionFormat: null })
  const canal = (type: string, more: Struct) => plain('canal', { database: 'shop', table: 't', type, ...more })
  const altered = (sql: string) => canal('ALTER', { isDdl: true, data: null, sql: `alter table t ${sql}` })
  const inserted = (row: Struct) => canal('INSERT', { isDdl: false, pkNames: ['id'], data: [row] })
  await task.write(inserted({ id: '1', v: 'a' }), altered('add n int default null, rename index a to b'))
  for (const change of ["add tier text default 'free'", 'CHANGE v w text', 'drop partition p0', 'rename to u']) {
    await t.rejects(task.write(altered(change)), { name: 'BadRecordError', message: /altered the table t/ }, change)
  }
  const renamed = inserted({ id: '2', w: 'b' })
  const { message, hint } = await failureOf(task.write(renamed))
  t.match(message, /may be a rename/)
  await sql(statementsIn(hint)[0]!)
  await task.write(renamed, inserted({ id: '3', w: 'c', n: 'new' }))
  t.same(await rows(ALL), ['1|a|∅', '2|b|∅', '3|c|new'])
  const dropped = (table: string) => canal('ERASE', { isDdl: true, data: null, table, sql: `drop table ${table}` })
  await task.write(dropped('never_seen'), dropped('t'), inserted({ id: '4', w: 'd', n: null }))
  t.same(await rows(ALL), ['4|d|∅'], 'a table that is made again has none of its earlier rows')
})

t.test("sources that are merged on purpose keep each other's rows", async (t) => {
  const { task, rows } = await rig(t, db, '', { config: { 'table.name.format': 't', 'snapshot.scope': 'whole' } })
  const west = sourceTable('t', FIELDS, ['id'], { name: 'west', snapshot: 'last', lsn: 5n })
  await task.writeAll(snapshot(1, 'one', numbered(1, 2)))
  await task.write(west.read({ id: 3 }), [west.create({ id: 4 })])
  await t.rejects(task.write([west.truncate()]), { name: 'FatalError', message: /truncate .* west .* shop/ })
  t.same(await rows(IDS), ['1', '2', '3', '4'])
})

t.test('a repeated snapshot that leaves nothing out asks nothing, even of rows that are all key', async (t) => {
  const { task, rows } = await rig(t, db, '', { config: { 'field.exclude.list': 'v' } })
  await task.writeAll([...snapshot(1, 'one', numbered(1, 2)), ...snapshot(2, 'one', numbered(1, 2, 3))])
  await task.check()
  t.same(await rows(IDS), ['1', '2', '3'])
})

t.test('a commit is durable though the database asks for less', async (t) => {
  const { newTask, rows, schema } = await rig(
    t,
    db,
    `${T}; ALTER TABLE t ADD level text DEFAULT current_setting('synchronous_commit')`,
  )
  for (const [id, level] of ['off', 'remote_apply'].entries()) {
    const task = newTask({
      'connection.url': `${db.url}?currentSchema=${schema}&options=-c%20synchronous_commit=${level}`,
    })
    await task.open()
    await task.write(source.create({ id }))
  }
  t.same(await rows('SELECT level FROM t ORDER BY id'), ['on', 'remote_apply'])
})

t.test('a change to a table gives way to a reader, and is made later', async (t) => {
  const { task, rows, schema } = await rig(t, db, T)
  const reader = await db.connect()
  await reader.query(`BEGIN; TABLE ${schema}.t`)
  const wider = sourceTable('t', { ...FIELDS, n: int32 }).create({ id: 1, n: 5 })
  await t.rejects(task.write(wider), { name: 'RetriableError', message: /lock timeout/ })
  await task.open()
  await until(
    async () => (await rows("SELECT FROM pg_locks WHERE NOT granted AND relation = 't'::regclass")).length === 0,
  )
  await reader.query('COMMIT')
  await task.write(wider)
  t.same(await rows(ALL), ['1|∅|5'])
})

t.test('a host that takes no writes is not used', async (t) => {
  const other = await freshDatabase(t)
  await other.query(`ALTER DATABASE ${other.name} SET default_transaction_read_only = on`)
  const url = `${other.url}?target_session_attrs=read-write`
  const task = new Task({ name: 'a', 'connector.class': 'PostgresSink', 'connection.url': url }, {})
  await t.rejects(task.open(), { name: 'RetriableError', message: /Cannot connect .* takes no writes/ })
})

t.test('a row that only the copy refuses is not called malformed', async (t) => {
  const { task } = await rig(t, db, `${T}; ALTER TABLE t ADD CHECK (v <> 'b')`)
  await t.rejects(task.write(TWO), { message: /t_v_check/, hint: /^Change or drop the constraint/ })
})

t.test('a quiet task notices that its checkpoint was put back, dropped or claimed', async (t) => {
  const { task, newTask, sql } = await rig(t, db, T)
  await task.write(TWO)
  await t.resolves(task.check())
  await sql(`UPDATE penstock_checkpoints SET state = '1'`)
  await t.rejects(task.check(), { name: 'RetriableError', message: /restore/ })
  await task.open()
  await newTask().open()
  await t.rejects(task.check(), { name: 'RetriableError', message: /Fenced/ })
  await sql('DROP TABLE penstock_checkpoints')
  await t.rejects(task.check(), { name: 'RetriableError', message: /restore/ })
})
