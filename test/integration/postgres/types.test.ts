// Every wire form, into columns that exist, by each way of writing: row by row, COPY, and arrays.
import t from 'tap'
import { Decimal, type Schema, type Struct, type Value } from '../../../sdk/index.ts'
import { freshDatabase } from '../../support/postgres.ts'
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
import { rig } from './rig.ts'

const db = await freshDatabase(t)
await db.query(`CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE TYPE mood AS ENUM ('calm', 'on edge');
  CREATE DOMAIN code AS varchar(3); CREATE DOMAIN codes AS code[]; CREATE TYPE pair AS (a int, b text)`)

const UNAVAILABLE = '__debezium_unavailable_value'
const hex = (digits: string) => Buffer.from(digits, 'hex')
const bits = (length: number) => debezium('bytes', 'data.Bits', { parameters: { length: String(length) } })
const structured = (name: string) => debezium('struct', `time.Structured${name}`, { fields: [] })
const shape = (name: string) => debezium('struct', `data.geometry.${name}`, { fields: [] })
const variableScale = debezium('struct', 'data.VariableScaleDecimal', { fields: [] })
const unscaled = (number: string) => ({ scale: Decimal.parse(number).scale, value: Decimal.parse(number).toBytes() })
const connect = (type: string, name: string) => schema(type, `org.apache.kafka.connect.data.${name}`)
const map = schema('map', undefined, { keys: text, values: text })

function wkb(header: string, ...numbers: number[]) {
  return { wkb: Buffer.concat([hex(header), Buffer.from(new Float64Array(numbers).buffer)]), srid: null }
}

type Case = [column: string, schema: Schema | null, value: Value, stored: string]

const NOON = { year: 2024, month: 2, day: 29, hour: 12, minute: 1, second: 2 }

const WITH_SCHEMA: Case[] = [
  ['numeric', variableScale, unscaled('48213.123456789012345678901'), '48213.123456789012345678901'],
  ['bigint', variableScale, unscaled('9007199254740993.00'), '9007199254740993'],
  ['numeric', text, 'NEGATIVE_INFINITY', '-Infinity'],
  ['numeric', text, 'NAN', 'NaN'],
  ['numeric(6,2)', schema('float64'), 12.5, '12.50'],
  ['real', schema('float32'), Math.fround(0.1), '0.1'],
  ['numeric', schema('float32'), Math.fround(0.1), '0.1'],
  ['float8', schema('float64'), -0, '-0'],
  ['smallint', schema('boolean'), true, '1'],
  ['boolean', schema('int16'), 1, 't'],
  ['money', decimal(19, 2), Decimal.parse('-12.34'), '-$12.34'],
  ['bit(16)', bits(16), hex('0502'), '0000001000000101'],
  ['bit(8)', bits(8), hex('f0'), '11110000'],
  ['varbit', bits(2 ** 31 - 1), hex('14'), '10100'],
  ['interval', debezium('int64', 'time.MicroDuration'), 2_500_001n, '00:00:02.500001'],
  ['interval', debezium('int64', 'time.MicroDuration'), -7n, '-00:00:00.000007'],
  ['interval', debezium('int64', 'time.MicroDuration'), 9_007_199_254_740_993n, '2501999:47:34.740993'],
  ['interval', debezium('int64', 'time.NanoDuration'), -3_661_000_001_000n, '-01:01:01.000001'],
  ['interval', debezium('string', 'time.Interval'), 'P1Y2M-3DT4H5M6.7S', '1 year 2 mons -3 days +04:05:06.7'],
  ['interval', debezium('int64', 'time.MicroTime'), -3_020_399_000_000n, '-838:59:59'],
  [
    'interval',
    structured('Duration'),
    { years: 1, days: -2, seconds: -3n, nanos: -500_000_000 },
    '1 year -2 days -00:00:03.5',
  ],
  ['date', connect('int32', 'Date'), 22_409, '2031-05-10'],
  ['date', debezium('string', 'time.IsoDate'), '2017-09-15Z', '2017-09-15'],
  ['date', debezium('int32', 'time.Date'), -719_163, '0001-12-31 BC'],
  ['date', structured('Date'), { specialValue: 'NEGATIVE_INFINITY' }, '-infinity'],
  ['date', debezium('int64', 'time.Timestamp'), 86_400_000n, '1970-01-02'],
  ['time', connect('int32', 'Time'), 3_723_456, '01:02:03.456'],
  ['time', debezium('int64', 'time.NanoTime'), 86_399_999_999_000n, '23:59:59.999999'],
  ['time', debezium('string', 'time.IsoTime'), '04:05:06.789Z', '04:05:06.789'],
  ['timetz', structured('ZonedTime'), { ...NOON, offsetSeconds: -19_800 }, '12:01:02-05:30'],
  ['timestamp', debezium('int64', 'time.NanoTimestamp'), 1_709_210_096_789_012_000n, '2024-02-29 12:34:56.789012'],
  ['timestamp', debezium('string', 'time.IsoTimestamp'), '2019-07-09T02:28:57.123456Z', '2019-07-09 02:28:57.123456'],
  ['timestamp', debezium('string', 'time.ZonedTimestamp'), '2024-01-01T01:00:00.5+02:00', '2023-12-31 23:00:00.5'],
  ['timestamp', structured('Timestamp'), { ...NOON, picoseconds: 123_456_000_000n }, '2024-02-29 12:01:02.123456'],
  ['timestamptz', structured('ZonedTimestamp'), { ...NOON, offsetSeconds: 3600 }, '2024-02-29 11:01:02+00'],
  ['timestamptz', connect('int64', 'Timestamp'), -1n, '1969-12-31 23:59:59.999+00'],
  ['timestamptz', debezium('int64', 'time.MicroTimestamp'), 1n, '1970-01-01 00:00:00.000001+00'],
  ['bigint', debezium('int64', 'time.MicroTimestamp'), 17n, '17'],
  ['text', debezium('int32', 'time.Date'), 1, '1970-01-02'],
  ['bytea', bytes, hex('005c0aff'), '\\x005c0aff'],
  ['bytea', text, 'AP8=', '\\x00ff'],
  ['bytea', text, '-_8', '\\xfbff'],
  ['bytea', int32, 12, '\\x3132'],
  ['bytea', int64, 12n, '\\x3132'],
  ['uuid', text, '0b7e1c52-9f3d-4a68-8c11-5d2e7f904ab3', '0b7e1c52-9f3d-4a68-8c11-5d2e7f904ab3'],
  ['jsonb', text, '{"a":"\\"\\n"}', '{"a": "\\"\\n"}'],
  [
    'jsonb',
    struct({ n: decimal(20, 2), on: debezium('int32', 'time.Date') }),
    { n: Decimal.parse('98765432109876543.21'), on: 0 },
    '{"n": 98765432109876543.21, "on": "1970-01-01"}',
  ],
  ['jsonb', map, new Map([['k', null]]), '{"k": null}'],
  [
    'hstore',
    map,
    new Map([
      ['a"', 'b\\'],
      ['c', null],
    ]),
    '"c"=>NULL, "a\\""=>"b\\\\"',
  ],
  ['hstore', debezium('string', 'data.Json'), '{"a":"b"}', '"a"=>"b"'],
  ['xml', debezium('string', 'data.Xml'), '<a>\t</a>', '<a>\t</a>'],
  ['ltree', debezium('string', 'data.Ltree'), 'a.b', 'a.b'],
  ['tsvector', debezium('string', 'data.Tsvector'), "'cat':1", "'cat':1"],
  ['text', text, 'NULL', 'NULL'],
  ['text', text, '\\N\t{"a",b}\r\n\\.\n🦊', '\\N\t{"a",b}\r\n\\.\n🦊'],
  ['text', text, '', ''],
  ['char(3)', text, 'ab', 'ab '],
  ['code', text, 'abc', 'abc'],
  ['pair', text, '(1,"a b")', '(1,"a b")'],
  ['text[]', arrayOf(text), ['a,b', null, 'NULL', '"\\', ''], '{"a,b",NULL,"NULL","\\"\\\\",""}'],
  ['bytea[]', arrayOf(bytes), [hex('00')], '{"\\\\x00"}'],
  [
    'int[]',
    arrayOf(arrayOf(int32)),
    [
      [1, 2],
      [3, null],
    ],
    '{{1,2},{3,NULL}}',
  ],
  ['mood[]', debezium('string', 'data.EnumSet'), 'calm,on edge', '{calm,"on edge"}'],
  ['codes', arrayOf(text), ['abc'], '{abc}'],
  ['jsonb[]', arrayOf(debezium('string', 'data.Json')), ['[1]'], '{[1]}'],
  ['point', shape('Point'), { x: 1.5, y: -2 }, '(1.5,-2)'],
  ['circle', shape('Circle'), { center: { x: 1, y: 2 }, radius: 3 }, '<(1,2),3>'],
  ['line', shape('Line'), { a: 1, b: 2, c: 3 }, '{1,2,3}'],
  ['lseg', shape('Geometry'), wkb('010200000002000000', 1, 2, 3, 4), '[(1,2),(3,4)]'],
  ['path', shape('Geometry'), wkb('010200000002000000', 1, 2, 3, 4), '[(1,2),(3,4)]'],
  ['box', shape('Geometry'), wkb('01030000000100000005000000', 0, 0, 0, 1, 2, 1, 2, 0, 0, 0), '(2,1),(0,0)'],
  ['polygon', shape('Geometry'), wkb('01030000000100000004000000', 0, 0, 0, 1, 2, 1, 0, 0), '((0,0),(0,1),(2,1))'],
]

const WITH_NO_SCHEMA: Case[] = [
  ['bigint', null, 9_007_199_254_740_993n, '9007199254740993'],
  ['numeric', null, Decimal.parse('0.12345678901234567890123'), '0.12345678901234567890123'],
  ['numeric(10,2)', null, 'AJY=', '1.50'],
  ['numeric(10,2)', null, '12.34', '12.34'],
  ['numeric', null, { scale: 1n, value: 'Dw==' }, '1.5'],
  ['date', null, 19_782n, '2024-02-29'],
  ['time(3)', null, 3_723_456n, '01:02:03.456'],
  ['timestamp', null, 1_709_210_096_789_012n, '2024-02-29 12:34:56.789012'],
  ['timestamp(3)', null, -1n, '1969-12-31 23:59:59.999'],
  ['timestamptz', null, '-0043-03-15T10:00:00Z', '0044-03-15 10:00:00+00 BC'],
  ['interval', null, 1n, '00:00:00.000001'],
  ['bit(11)', null, 'AwQ=', '10000000011'],
  ['bytea', null, 'AP8=', '\\x00ff'],
  ['bytea', null, 12n, '\\x3132'],
  ['jsonb', null, { a: [1n, { b: 12_345_678_901_234_567_890n }] }, '{"a": [1, {"b": 12345678901234567890}]}'],
  ['jsonb', null, '{"a":1}', '{"a": 1}'],
  ['jsonb', null, 'hello', '"hello"'],
  ['date[]', null, [0n, null], '{1970-01-01,NULL}'],
  ['text', null, { a: true }, '{"a":true}'],
]

for (const [name, cases] of Object.entries({ 'with schemas': WITH_SCHEMA, 'with no schema': WITH_NO_SCHEMA })) {
  t.test(`values ${name}`, async (t) => {
    const ddl = `CREATE TABLE things (id int PRIMARY KEY, ${cases.map(([column], index) => `c${index} ${column}`)}); SET lc_monetary = 'C'`
    const { task, rows } = await rig(t, db, ddl, { config: { 'auto.evolve': 'false' } })
    const byColumn = <Part>(part: (one: Case) => Part) =>
      Object.fromEntries(cases.map((one, index) => [`c${index}`, part(one)]))
    const things = sourceTable('things', cases[0][1] && { id: int32, ...byColumn(([, schema]) => schema!) })
    const row = (id: number): Struct => ({ id, ...byColumn(([, , value]) => value) })
    await task.write(things.create(row(1)))
    await task.writeAll(range(10, 2).map((id) => things.create(row(id))))
    await task.writeAll(range(MANY, 12).map((id) => things.create(row(id))))
    await task.writeAll(range(MANY, 1000).map((id) => things.create({ id })))
    await task.writeAll(range(MANY, 1000).map((id) => things.update(row(id))))
    t.equal(task.fallbacks, 0)
    for (const [index, [column, , , stored]] of cases.entries()) {
      t.same(
        await rows(`SELECT DISTINCT format('%s', c${index}) FROM things`),
        [stored],
        `${column}: ${JSON.stringify(stored)}`,
      )
    }
  })
}

t.test("values for extensions' types, which are not installed here", async (t) => {
  const { task } = await rig(t, db, '')
  const things = sourceTable('things', {
    id: int32,
    place: shape('Geometry'),
    dense: debezium('array', 'data.FloatVector', { items: schema('float32') }),
    sparse: debezium('struct', 'data.SparseDoubleVector', { fields: [] }),
  })
  const row = {
    id: 1,
    place: { ...wkb('0101000000', 1, 2), srid: 4326 },
    dense: [Math.fround(0.1), 2],
    sparse: {
      dimensions: 5,
      vector: new Map([
        [1, 0.5],
        [3, 2],
      ]),
    },
  }
  const [{ data }] = await task.encode(things.create(row))
  t.equal(data, '1\t0101000020e6100000000000000000f03f0000000000000040\t[0.1,2]\t{1:0.5,3:2}/5')
  await t.rejects(task.write(things.create(row)), {
    name: 'FatalError',
    message: /"geometry" does not exist/,
    hint: /extension/,
  })
})

t.test('an ordinary instant and an infinite one share a batch', async (t) => {
  const events = sourceTable('events', { id: int32, at: debezium('string', 'time.ZonedTimestamp') })
  const { task, rows } = await rig(t, db, 'CREATE TABLE events (id int PRIMARY KEY, at timestamptz)')
  await task.writeAll(range(20).map((id) => events.create({ id, at: id % 2 ? '2031-05-10T00:00:00Z' : '-infinity' })))
  t.same(await rows('SELECT at, count(*) FROM events GROUP BY at ORDER BY at'), [
    '-infinity|10',
    '2031-05-10 00:00:00+00|10',
  ])
})

t.test('placeholders of every form leave the stored value', async (t) => {
  const fields = {
    body: debezium('string', 'data.Json'),
    note: text,
    scan: bytes,
    tags: arrayOf(text),
    marks: arrayOf(int64),
    pairs: map,
  }
  const notes = sourceTable('notes', { id: int32, title: text, ...fields })
  const ddl =
    'CREATE TABLE notes (id int PRIMARY KEY, title text, body jsonb NOT NULL, note text, scan bytea, tags text[], marks bigint[], pairs hstore)'
  const { task, rows } = await rig(t, db, ddl)
  const whole = { body: '[1]', note: 'n', scan: hex('01'), tags: ['t'], marks: [1n], pairs: new Map([['a', 'b']]) }
  const marker = Buffer.from(UNAVAILABLE)
  const unchanged = {
    body: UNAVAILABLE,
    note: UNAVAILABLE,
    scan: marker,
    tags: [UNAVAILABLE],
    marks: [...marker].map(BigInt),
    pairs: new Map([[UNAVAILABLE, UNAVAILABLE]]),
  }
  const ids = range(MANY)
  await task.writeAll(
    ids.flatMap((id) => [notes.create({ id, title: 'a', ...whole }), notes.update({ id, title: 'b', ...unchanged })]),
  )
  await task.writeAll(
    ids.flatMap((id) => [
      notes.update({ id, title: 'c', ...unchanged, note: 'new' }),
      notes.update({ id, title: 'd', ...unchanged, tags: [] }),
    ]),
  )
  t.same(await rows('SELECT DISTINCT title, body, note, scan, tags, marks, pairs FROM notes'), [
    'd|[1]|new|\\x01|{}|{1}|"a"=>"b"',
  ])
})

t.test('a null is stored, whatever defaults the schema and the table have', async (t) => {
  const users = sourceTable('users', { id: int32, tier: schema('string', undefined, { defaultValue: 'basic' }) })
  const { task, rows } = await rig(t, db, `CREATE TABLE users (id int PRIMARY KEY, tier text DEFAULT 'free')`)
  await task.write(users.create({ id: 1, tier: null }))
  t.same(await rows('SELECT * FROM users'), ['1|∅'])
})

t.test('a zero character is refused by name, or stripped on request', async (t) => {
  const { task, newTask, rows } = await rig(t, db, 'CREATE TABLE notes (id int PRIMARY KEY, body text, doc jsonb)')
  const note = plain('notes', { id: 1n, body: 'a\0b', doc: { text: 'c\0d\\u0000' } })
  await t.rejects(task.write(note), { name: 'BadRecordError', message: /Column "body".*zero character/ })
  const stripping = newTask({ 'nul.handling': 'strip' })
  await stripping.open()
  await stripping.write(note)
  t.same(await rows(`SELECT body, doc->>'text' FROM notes`), ['ab|cd\\u0000'])
})

t.test('a uuid key works for a write and for its tombstone', async (t) => {
  const { task, rows } = await rig(t, db, 'CREATE TABLE docs (id uuid PRIMARY KEY, doc jsonb)', {
    transactionFormat: null,
  })
  const [one, two] = ['1', '2'].map((digit) => [8, 4, 4, 4, 12].map((length) => digit.repeat(length)).join('-'))
  const valueSchema = struct({ doc: text })
  await task.writeAll([one, two].map((key) => plain('docs', { doc: '{}' }, { key, keySchema: text, valueSchema })))
  await task.write(plain('docs', null, { key: one, keySchema: text }))
  t.same(await rows('SELECT * FROM docs'), ['22222222-2222-2222-2222-222222222222|{}'])
})

t.test('values that would have to be guessed at, or cut short, are refused', async (t) => {
  const ddl =
    'CREATE TABLE things (id int PRIMARY KEY, at timestamp, short varchar(3), shorts varchar(3)[], coded code, blob bytea, path ltree)'
  const { task } = await rig(t, db, ddl, { transactionFormat: null })
  const refusals: [Struct, RegExp][] = [
    [{ at: 1_700_000_000n }, /Column "at".*unit is unknown/],
    [{ short: 'abcd' }, /too long/],
    [{ shorts: ['abcd'] }, /too long/],
    [{ coded: 'abcd' }, /too long/],
    [{ blob: 'not base64!' }, /Column "blob".*base64/],
    [{ path: 'a..b' }, /ltree syntax/],
  ]
  for (const [row, message] of refusals) {
    for (const count of [1, 10, MANY]) {
      await t.rejects(task.writeAll(range(count).map((id) => plain('things', { id, ...row }))), {
        name: 'BadRecordError',
        message,
      })
    }
  }
  await t.rejects(task.write(plain('things', 'text')), { name: 'BadRecordError', message: /no fields/ })
})

t.test("Oracle's capitals, NUMBER and LOB placeholders", async (t) => {
  const fields = { ID: variableScale, PRICE: decimal(10, 2), STOCK: decimal(38, 0), NOTES: text, PHOTO: bytes }
  const oracle = (table: string) =>
    sourceTable(table, fields, ['ID'], { connector: 'oracle', db: 'ORCLPDB1', schema: 'SHOP' })
  const { task, rows, columns } = await rig(
    t,
    db,
    'CREATE TABLE goods (id bigint PRIMARY KEY, price numeric(10,2), "Stock" int, notes text, photo bytea)',
  )
  const row = {
    ID: unscaled('7'),
    PRICE: Decimal.parse('1.50'),
    STOCK: Decimal.parse('3'),
    NOTES: 'long',
    PHOTO: hex('ff'),
  }
  const lobless = { ...row, NOTES: UNAVAILABLE, PHOTO: Buffer.from(UNAVAILABLE) }
  for (const table of ['GOODS', 'NEW_GOODS']) {
    await task.write([oracle(table).create(row)])
    await task.write([oracle(table).update({ ...lobless, STOCK: Decimal.parse('2') }, lobless)])
    t.same(await rows(`SELECT * FROM ${table}`), ['7|1.50|2|long|\\xff'])
  }
  t.same(await columns('goods'), ['id bigint!', 'price numeric(10,2)', 'Stock integer', 'notes text', 'photo bytea'])
  t.same(await columns('new_goods'), [
    'id numeric!',
    'price numeric(10,2)',
    'stock numeric(38,0)',
    'notes text',
    'photo bytea',
  ])
})
