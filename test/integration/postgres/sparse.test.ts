// Records that each have other fields must end as if each were written by a statement that names only its own.
import t from 'tap'
import { describe } from '../../../connectors/postgres/describe.ts'
import { Connection } from '../../../connectors/postgres/database/connection.ts'
import { tryTransform } from '../../../sdk/testing/index.ts'
import { documentStateExtractors } from '../../../transforms/mongodb/extract-new-document-state.ts'
import { seededRandom } from '../../support/model-source.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { plain, range } from './records.ts'
import { rig as anyRig } from './rig.ts'

const db = await freshDatabase(t)
const rig = (t, ddl: string, config = {}, tolerant = false) =>
  anyRig(t, db, ddl, { transactionFormat: null, config, tolerant, chunkSize: 150 })

/** For each field: its column, and values for it. */
const FIELDS = {
  a: ['text', ['', 'x', 'tab\there', 'quote" \\N \\', 'é\n\u0001', '3']],
  b: [`text DEFAULT 'it''s $1'`, ['y', 'NULL']],
  c: ['numeric(6, 2) DEFAULT 7', [1n, 2.25, -0.5]],
  d: ['bool', [true, false]],
  e: ['jsonb', [{ k: 'v"' }, [true]]],
  f: [`timestamptz DEFAULT '2001-02-03 04:05:06Z'`, ['2024-02-29T12:34:56.789Z']],
  g: ['char(3)', ['abc', 'xyz']],
  h: [`varchar(5) DEFAULT upper('z')`, ['five5']],
  'I "x"': ['int8', [2n ** 62n, 0n]],
}
const quote = (name: string) => `"${name.replaceAll('"', '""')}"`
const COLUMNS = Object.entries(FIELDS).map(([name, [type]]) => `${quote(name)} ${type}`)

function randomRows(seed: number, count: number, keys: number) {
  const { chance, pick, below } = seededRandom(seed)
  return range(count).map(() => {
    const fields = Object.entries(FIELDS).filter(() => chance(0.4))
    const given = fields.map(([name, [, values]]) => [name, chance(0.15) ? null : pick(values)])
    return Object.fromEntries([['id', BigInt(below(keys))], ...(chance(0.2) ? given.reverse() : given)])
  })
}

function literal(value): string {
  if (value === null) return 'NULL'
  return `'${(typeof value === 'object' ? JSON.stringify(value) : String(value)).replaceAll("'", "''")}'`
}

/** What one row does to the table `model`. */
function modelSql(row, mode: string): string {
  const names = Object.keys(row).map(quote).join()
  const values = Object.values(row).map(literal).join()
  const insert = `INSERT INTO model (${names}) VALUES (${values})`
  if (mode === 'insert') return insert
  const set = `SET (${names}) = ROW (${values})`
  return mode === 'update' ? `UPDATE model ${set} WHERE id = ${row.id}` : `${insert} ON CONFLICT (id) DO UPDATE ${set}`
}

const records = (rows) => rows.map((row) => plain('t', row, { key: { id: row.id } }))
const contents = (table: string) => `SELECT to_jsonb(r) FROM ${table} r ORDER BY 1`

/** Counts the statements that write rows of `t`. */
function countingWrites(t) {
  const runs = t.capture(Connection.prototype, 'run', Connection.prototype.run)
  return () => runs().flatMap(({ args }) => args[0].filter(({ sql }) => /(INTO|COPY) \S+\."t" /.test(sql))).length
}

const TRIGGER = (table: string) => `
  CREATE OR REPLACE FUNCTION bump() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.more := OLD.more + 1; RETURN NEW; END';
  CREATE TRIGGER bump BEFORE UPDATE OF a ON ${table} FOR EACH ROW EXECUTE FUNCTION bump()`

for (const [
  name,
  { key = 'PRIMARY KEY', mode = 'upsert', more = () => '', isSetWise = true, config = {} },
] of Object.entries({
  upserts: {},
  updates: { mode: 'update', config: { 'insert.mode': 'update' } },
  'rows with no key': { key: '', mode: 'insert' },
  'a table that refers to itself': {
    more: (table) => `ALTER TABLE ${table} ADD FOREIGN KEY (more) REFERENCES ${table}`,
  },
  'a trigger on one column': { more: TRIGGER, isSetWise: false },
  "a domain's default": {
    more: (table) =>
      `CREATE DOMAIN ${table}_text AS text DEFAULT 'own'; ALTER TABLE ${table} ALTER a TYPE ${table}_text`,
    isSetWise: false,
  },
})) {
  t.test(`sparse records: ${name}`, async (t) => {
    const ddl = ['t', 'model'].map(
      (table) => `CREATE TABLE ${table} (id int8 ${key}, ${COLUMNS.join()}, more int8 DEFAULT 0);
        INSERT INTO ${table} (id, a, b) SELECT n, 'old', 'old' FROM generate_series(0, 99) n; ${more(table)}`,
    )
    const { task, rows, sql } = await rig(t, ddl.join(';'), config)
    const writes = countingWrites(t)
    for (const seed of [1, 2, 3]) {
      if (seed === 3)
        await sql(`ALTER TABLE t ALTER b SET DEFAULT 'later'; ALTER TABLE model ALTER b SET DEFAULT 'later'`)
      const given = randomRows(seed, isSetWise ? 400 : 100, 150 * seed)
      await task.writeAll(records(given))
      await sql(given.map((row) => modelSql(row, mode)).join(';'))
      t.strictSame(await rows(contents('t')), await rows(contents('model')))
      const count = writes()
      if (seed === 2 && isSetWise && mode !== 'update') t.equal(count, 1, 'a batch is one statement')
    }
    t.equal(task.fallbacks, 0)
  })
}

t.test('a table grows by the fields of sparse records, with few targets and few questions', async (t) => {
  const { task, rows, columns } = await rig(t, '')
  const { chance } = seededRandom(4)
  const given = range(3000).map((id) => ({
    id: BigInt(id),
    ...Object.fromEntries(range(30).flatMap((n) => (chance(1 / 3) ? [[`f${n}`, `${id}.${n}`]] : []))),
    ...(chance(0.5) && { never: null }),
    ...(id > 1000 && chance(0.5) && { late: id < 2000 ? null : true }),
  }))
  const plans = t.capture(task.sink, 'plan', task.sink.plan.bind(task.sink))
  const writes = countingWrites(t)
  const batch = await task.batchOf(records(given))
  const targets = new Set()
  for await (const chunk of batch.chunks()) for (const { target } of chunk) targets.add(target)
  await task.sink.write(batch, new AbortController().signal)
  t.ok(targets.size < 100, `${targets.size} targets`)
  const [questions, statements] = [plans().length, writes()]
  t.ok(questions < 100, `${questions} questions`)
  t.ok(statements < 100, `${statements} statements`)
  const stored = await rows('SELECT jsonb_strip_nulls(to_jsonb(t)) FROM t ORDER BY id')
  const withoutNulls = (row) => Object.fromEntries(Object.entries(row).filter(([, value]) => value !== null))
  t.strictSame(
    stored.map((text) => JSON.parse(text)),
    given.map((row) => withoutNulls({ ...row, id: Number(row.id) })),
  )
  t.same(
    (await columns('t')).filter((column) => !/^f\d+ text$/.test(column)),
    ['id bigint!', 'late boolean'],
  )
  const [encoded] = await task.encode(records([{ id: 1n, f7: 'a\tb', f2: null }])[0])
  t.has(describe(encoded), { key: ['id'] })
  t.strictSame(describe(encoded).row, { id: '1', f7: 'a\tb', f2: null })
})

t.test('among sparse records, only the bad ones are refused', async (t) => {
  const ddl = `CREATE TABLE t (id int8 PRIMARY KEY, ${COLUMNS.join()}, needed text NOT NULL, CHECK (a <> 'bad'))`
  const { task, rows } = await rig(t, ddl, { 'auto.evolve': 'false' }, true)
  await task.writeAll(records(randomRows(5, 200, 100).map((row) => ({ ...row, needed: 'yes' }))))
  await task.write(...records([{ id: 1000n, needed: 'yes', a: 'kept', b: 'kept' }]))
  const first = task.nextOffset
  const given = [
    { id: 1001n, needed: 'yes', a: 'bad' },
    { id: 1002n, a: 'lacks what a new row needs' },
    { id: 1003n, needed: 'yes', unknown: 'x' },
    { id: 1004n, needed: 'yes', c: 0.001 },
    { id: null, needed: 'yes' },
    { id: 1005n, needed: 'yes', A: 'x', a: 'y' },
    { id: 1000n, a: '__debezium_unavailable_value', d: true },
    { id: 1000n, b: null, unknown: null },
    { id: 1006n, needed: 'yes' },
  ]
  const refused = []
  const fit = []
  for (const [index, record] of records(given).entries()) {
    await task.encode(record).then(
      () => fit.push([index, record]),
      () => refused.push(index),
    )
  }
  await task.writeAll([...fit.map(([, record]) => record), plain('t', null, { key: { id: 1006n } })])
  refused.push(...task.rejected.map(({ offset }) => fit[offset - first][0]))
  t.same(refused.sort(), [0, 1, 2, 3, 4, 5])
  t.same(await rows('SELECT id, a, b, d FROM t WHERE id >= 1000'), ['1000|kept|∅|t'])
})

t.test('a flattened document clears the column of a field that it has lost', async (t) => {
  const { task, rows } = await rig(t, '')
  const extract = await tryTransform(documentStateExtractors[0], {
    'clear.lost.fields': 'true',
    'flatten.struct': 'true',
  })
  const event = (op: string, after: string) => extract({ topic: 't', key: { id: '1' }, value: { op, after } })
  await task.write(event('c', '{"_id":1,"a":"x","to":{"city":"Oslo","zip":"1"}}'))
  await task.write(event('u', '{"_id":1,"to":{"zip":"2"}}'))
  t.same(await rows('SELECT a, to_city, to_zip FROM t'), ['∅|∅|2'])
})
