import fc from 'fast-check'
import t from 'tap'
import converters from '../../../converters/index.ts'
import { Decimal, headerText, LogicalName, parseJson, stringifyJson, type Schema } from '../../../sdk/index.ts'
import { tryTransform } from '../../../sdk/testing/index.ts'
import { fieldPath } from '../../../transforms/fields/path.ts'
import definitions from '../../../transforms/index.ts'
import { floatText, parseDouble } from '../../../transforms/java-numbers.ts'

const V2 = { 'field.syntax.version': 'V2' }
const KEEP_NULL = { 'replace.null.with.default': 'false' }

/** The result also fails the test if the transform changes its input, or the record's offset or origin. */
const smt = (name: string, config = {}) =>
  tryTransform(
    definitions.find((definition) => definition.name.endsWith(`.${name}`)),
    config,
  )

const typed = (type, traits = {}): Schema => ({ type, optional: false, ...traits })
const struct = (fields: Record<string, Schema>, traits = {}) =>
  typed('struct', { fields: Object.entries(fields).map(([name, schema]) => ({ name, schema })), ...traits })
const optional = (schema: Schema) => ({ ...schema, optional: true })

/** A value's own shape as a schema, so that each case runs both with and without one. */
function schemaOf(value): Schema {
  if (typeof value !== 'object') return typed(typeof value === 'bigint' ? 'int64' : 'string')
  return struct(Object.fromEntries(Object.entries(value).map(([name, field]) => [name, schemaOf(field)])))
}

const outline = (schema) =>
  schema.type === 'struct' ? schema.fields.map((field) => [field.name, outline(field.schema)]) : schema.type

async function checkBothWays(t, name, config, input: string, expected: string, side = 'value') {
  const apply = await smt(name, config)
  const value = parseJson(input)
  const label = `${name} ${JSON.stringify(config)}`
  t.equal(stringifyJson(apply({ value })[side]), expected, `${label}, with no schema`)
  const valueSchema = schemaOf(value)
  const [first, second] = [apply({ value, valueSchema }), apply({ value, valueSchema })]
  t.equal(stringifyJson(first[side]), expected, `${label}, with a schema`)
  t.strictSame(outline(first[`${side}Schema`]), outline(schemaOf(first[side])), 'which fits the result')
  t.equal(first[`${side}Schema`], second[`${side}Schema`], 'and is one object for every record')
}

function envelope(row: Schema, after, op = 'c') {
  const image = optional({ ...row, name: 'shop.t.Value' })
  const fields = { before: image, after: image, source: struct({}), op: typed('string'), ts_ms: typed('int64') }
  return {
    valueSchema: struct(fields, { name: 'shop.t.Envelope' }),
    value: { before: null, after, source: {}, op, ts_ms: 5n },
  }
}

t.test('V2 reaches nested fields in every field transform', async (t) => {
  const input = '{"id":1,"a":{"n":2,"x.y":{"s":"t"}}}'
  const cases = [
    ['Cast$Value', { spec: 'a.n:string,id:string' }, '{"id":"1","a":{"n":"2","x.y":{"s":"t"}}}'],
    ['MaskField$Value', { fields: 'a.`x.y`.s' }, '{"id":1,"a":{"n":2,"x.y":{"s":""}}}'],
    ['ExtractField$Value', { field: 'a.`x.y`' }, '{"s":"t"}'],
    ['HoistField$Value', { field: 'p.q' }, `{"p":{"q":${input}}}`],
    ['ReplaceField$Value', { exclude: 'a.`x.y`', renames: 'a.n:m,a:b' }, '{"id":1,"b":{"m":2}}'],
    ['ReplaceField$Value', { include: 'a.n', renames: 'a.n:a.m' }, '{"a":{"m":2}}'],
    ['ReplaceField$Value', { include: 'a.n,a' }, '{"a":{"n":2,"x.y":{"s":"t"}}}'],
    ['HeaderFrom$Value', { fields: 'a.`x.y`', headers: 'h', operation: 'move' }, '{"id":1,"a":{"n":2}}'],
    [
      'InsertField$Value',
      { 'offset.field': 'a.o!', 'topic.field': 'meta.kafka.topic' },
      '{"id":1,"a":{"n":2,"x.y":{"s":"t"},"o":0},"meta":{"kafka":{"topic":"test"}}}',
    ],
    [
      'TimestampConverter$Value',
      { field: 'a.n', 'target.type': 'string', format: 'SSS' },
      '{"id":1,"a":{"n":"002","x.y":{"s":"t"}}}',
    ],
    ['ValueToKey', { fields: 'a.n,id' }, '{"n":2,"id":1}', 'key'],
  ]
  for (const [name, config, expected, side] of cases) {
    await checkBothWays(t, name, { ...config, ...V2 }, input, expected, side)
  }
})

t.test('a null struct on a path stays null', async (t) => {
  const valueSchema = struct({ a: optional(struct({ n: typed('int64') })) })
  const configs = { Cast: { spec: 'a.n:string' }, MaskField: { fields: 'a.n' }, InsertField: { 'topic.field': 'a.t' } }
  for (const [name, config] of Object.entries(configs)) {
    const apply = await smt(`${name}$Value`, { ...config, ...V2 })
    t.strictSame(apply({ value: { a: null } }).value, { a: null })
    t.match(apply({ value: { a: null }, valueSchema }), {
      value: { a: null },
      valueSchema: { fields: [{ schema: { optional: true } }] },
    })
    t.throws(() => apply({ value: { a: 'text' } }), /The field "a" must be a struct/)
  }
  const toKey = await smt('ValueToKey', { fields: 'a.n', ...V2 })
  t.strictSame(toKey({ value: { a: null }, valueSchema }).keySchema, struct({ n: optional(typed('int64')) }))
  await t.rejects(smt('ValueToKey', { fields: 'a.n,b.n', ...V2 }), /same name/)
  await t.rejects(smt('ReplaceField$Value', { renames: 'a.n:b.n', ...V2 }), /another struct/)
})

t.test('__proto__ and constructor are just fields', async (t) => {
  const input = '{"__proto__":{"n":1},"constructor":2}'
  const cases = [
    ['Cast$Value', { spec: '__proto__.n:string', ...V2 }, '{"__proto__":{"n":"1"},"constructor":2}'],
    ['MaskField$Value', { fields: 'constructor' }, '{"__proto__":{"n":1},"constructor":0}'],
    ['ExtractField$Value', { field: '__proto__' }, '{"n":1}'],
    ['HoistField$Value', { field: '__proto__' }, `{"__proto__":${input}}`],
    ['Flatten$Value', {}, '{"__proto__.n":1,"constructor":2}'],
    ['ReplaceField$Value', { renames: 'constructor:__proto__,__proto__:p' }, '{"p":{"n":1},"__proto__":2}'],
    ['ValueToKey', { fields: '__proto__' }, '{"__proto__":{"n":1}}', 'key'],
  ]
  for (const [name, config, expected, side] of cases) await checkBothWays(t, name, config, input, expected, side)
  await checkBothWays(
    t,
    'InsertField$Value',
    { 'topic.field': '__proto__.t', ...V2 },
    '{}',
    '{"__proto__":{"t":"test"}}',
  )
  t.equal({}.t, undefined, 'the prototype of objects is untouched')
  t.equal((await smt('ExtractField$Value', { field: 'toString' }))({ value: {} }).value, null)
})

t.test('with replace.null.with.default=false no transform puts a default back', async (t) => {
  const row = struct({
    id: typed('int64'),
    kind: typed('string'),
    tier: typed('string', { optional: true, defaultValue: 'basic' }),
  })
  const value = { id: 1n, kind: 'k', tier: null }
  const plain = { value, valueSchema: row }
  const outbox = { 'table.field.event.key': 'id', 'table.field.event.payload': 'tier', 'route.by.field': 'kind' }
  const cases = [
    ['Cast$Value', { spec: 'tier:string' }],
    ['ExtractField$Value', { field: 'tier' }],
    ['Flatten$Value', {}, { value: { row: value }, valueSchema: struct({ row }) }],
    ['HeaderFrom$Value', { fields: 'id', headers: 'h', operation: 'move' }],
    ['InsertField$Value', { 'topic.field': 't' }],
    ['MaskField$Value', { fields: 'id' }],
    ['ReplaceField$Value', { exclude: 'id' }],
    ['SetSchemaMetadata$Value', { 'schema.name': 'n' }],
    ['TimestampConverter$Value', { field: 'id', 'target.type': 'Timestamp' }],
    ['ValueToKey', { fields: 'tier' }],
    ['ExtractNewRecordState', { 'delete.tombstone.handling.mode': 'rewrite' }, envelope(row, value)],
    ['EventRouter', outbox, envelope(row, value)],
  ]
  for (const [name, config, record = plain] of cases) {
    const hasDefault = async (given) => {
      const result = (await smt(name, given))(record)
      return stringifyJson([result.key, result.value]).includes('basic')
    }
    t.strictSame([await hasDefault(config), await hasDefault({ ...config, ...KEEP_NULL })], [true, false], name)
  }
})

t.test('Flatten keeps the fields that follow a null', async (t) => {
  const value = { addr: { line2: null, city: 'Oslo' } }
  t.strictSame((await smt('Flatten$Value'))({ value }).value, { 'addr.line2': null, 'addr.city': 'Oslo' })
})

t.test("a header's own text survives the default converter", async (t) => {
  const definition = converters.find(({ name }) => name.endsWith('.SimpleHeaderConverter'))
  const convert = await definition.create(definition.config.parse({}), 'header')
  t.equal(convert(Buffer.from('7::42'), 'test', []).value, '7::42')
  const { headers } = (await smt('InsertHeader', { header: 'ref', 'value.literal': '007' }))({})
  t.strictSame([headers[0].value, headerText(headers, 'ref')], [7, '007'])
})

t.test('errors name the field and never its content', async (t) => {
  const cases = [
    ['Cast$Value', { spec: 'card:int32' }],
    ['TimestampConverter$Value', { field: 'card', 'target.type': 'unix', format: 'yyyy' }],
    ['ExtractField$Value', { field: 'card.number', ...V2 }],
  ]
  for (const [name, config] of cases) {
    const apply = await smt(name, config)
    t.throws(() => apply({ value: { card: 'secret' } }), {
      name: 'BadRecordError',
      message: /^The field "card"(?!.*secret)/,
    })
  }
})

t.test('decimals stay exact', async (t) => {
  const valueSchema = struct({ m: typed('bytes', { name: LogicalName.decimal, parameters: { scale: '2' } }) })
  const record = { value: { m: Decimal.parse('92233720368547758.07') }, valueSchema }
  const result = async (name, config) => (await smt(name, config))(record).value.m
  t.equal(await result('Cast$Value', { spec: 'm:string' }), '92233720368547758.07')
  t.equal(await result('Cast$Value', { spec: 'm:int64' }), 92_233_720_368_547_758n)
  t.strictSame(await result('MaskField$Value', { fields: 'm' }), new Decimal(0n, 2))
  t.strictSame(await result('MaskField$Value', { fields: 'm', replacement: '7' }), new Decimal(700n, 2))
  await t.rejects(result('MaskField$Value', { fields: 'm', replacement: '0.001' }), /cannot be masked/)
})

t.test('with exact.times a cast to text keeps the day', async (t) => {
  const apply = await smt('Cast$Value', { spec: 'string', 'exact.times': 'true' })
  for (const [name, value, text] of [
    ['date', -1, '1969-12-31'],
    ['date', 0, '1970-01-01'],
    ['date', -171_664, '1500-01-01'],
    ['timestamp', -1n, '1969-12-31T23:59:59.999Z'],
    ['timestamp', 5n, '1970-01-01T00:00:00.005Z'],
    ['time', 5, '00:00:00.005Z'],
    ['time', 86_400_000, '24:00:00.000Z'],
  ]) {
    const valueSchema = typed(name === 'timestamp' ? 'int64' : 'int32', { name: LogicalName[name] })
    t.equal(apply({ value, valueSchema }).value, text)
  }
})

t.test('with exact.times SSSSSS is a fraction, and none of its digits is lost', async (t) => {
  const convert = async (type, value, more = {}, valueSchema = null) => {
    const config = { 'exact.times': 'true', format: 'yyyy-MM-dd HH:mm:ss.SSSSSS', 'target.type': type, ...more }
    return (await smt('TimestampConverter$Value', config))({ value, valueSchema })
  }
  const micros = { 'unix.precision': 'microseconds' }
  const [early, late] = ['1969-12-31 23:59:59.999999', '1970-01-01 00:00:01.123456']
  for (const [type, value, more, expected] of [
    ['unix', late, micros, 1_123_456n],
    ['unix', early, micros, -1n],
    ['unix', '1970-01-01 00:00:01.5', {}, 1500n],
    ['unix', '01123456', { ...micros, format: 'ssSSSSSS' }, 1_123_456n],
    ['unix', '1 5', { format: 's S' }, 1005n],
    ['string', 1_123_456n, micros, late],
    ['string', -1n, micros, early],
    ['string', 1123n, {}, '1970-01-01 00:00:01.123000'],
    ['Date', early, {}, new Date(-86_400_000)],
    ['Timestamp', '1970-01-01 00:00:01.123000', {}, new Date(1123)],
    ['unix', late, { 'exact.times': 'false' }, 124_456n],
  ]) {
    t.strictSame((await convert(type, value, more)).value, expected)
  }
  t.has(await convert('Timestamp', late, {}, typed('string')), {
    value: 1_123_456n,
    valueSchema: { name: 'org.apache.avro.TimestampMicros' },
  })
  for (const type of ['Timestamp', 'Time', 'unix']) await t.rejects(convert(type, late), { hint: /unix\.precision/ })
  await t.rejects(convert('Timestamp', `${late}7`, {}, typed('string')), /more digits/)
})

t.test('the two names of the table router differ only in their key field', async (t) => {
  const config = { 'topic.regex': '(.*)_\\d', 'topic.replacement': '$1' }
  const record = { topic: 'orders_1', key: { id: 1n }, keySchema: struct({ id: typed('int64') }) }
  const fields = {
    ByLogicalTableRouter: '__dbz__physicalTableIdentifier',
    ToLogicalTopicRouter: '__dbz__sourceIdentifier',
  }
  for (const [name, field] of Object.entries(fields)) {
    const apply = await smt(name, config)
    const { topic, key, keySchema } = apply(record)
    t.strictSame([topic, key], ['orders', { id: 1n, [field]: 'orders_1' }])
    t.equal(apply(record).keySchema, keySchema)
  }
})

t.test('the outbox router', async (t) => {
  const text = typed('string')
  const row = struct({ ID: text, AGGREGATETYPE: text, AGGREGATEID: text, PAYLOAD: text })
  const apply = await smt('EventRouter', { 'table.expand.json.payload': 'true' })
  const route = (PAYLOAD) =>
    apply({ partition: 2, ...envelope(row, { ID: 'e', AGGREGATETYPE: 'Order', AGGREGATEID: '7', PAYLOAD }) })

  t.match(
    route('{}'),
    { topic: 'outbox.event.Order', key: '7', partition: 2 },
    "keeps the partition, with Oracle's names",
  )
  t.equal(route('{"a":1}').valueSchema, route('{"a":2}').valueSchema, 'gives payloads of one shape one schema')
  t.strictSame(
    route('{"items":[{"n":1,"in":{"a":"x"}},{"n":3000000000,"in":{"b":true}}]}').value,
    {
      items: [
        { n: 1n, in: { a: 'x', b: null } },
        { n: 3_000_000_000n, in: { a: null, b: true } },
      ],
    },
    'loses no field where the items of a list differ',
  )
  for (const payload of ['{"a":[1,"x"]}', '{"a":99999999999999999999}', '['.repeat(5000)]) {
    t.equal(route(payload).value, payload, 'leaves text that no schema fits')
  }
})

t.test('under fuzzing', async (t) => {
  const holds = (name, property) => t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 2000 }), name)
  const name = fc.string({ unit: fc.constantFrom(...'ab.`'), maxLength: 5 })
  const quoted = (text) => `\`${text.replaceAll('`.', '\\`.')}\``
  holds(
    'quoted names read back as the path that they spell',
    fc.property(fc.array(name, { minLength: 1, maxLength: 4 }), (names) => {
      const path = fieldPath(names.map(quoted).join('.'), V2, 'field')
      return JSON.stringify([...path.parents, path.name]) === JSON.stringify(names)
    }),
  )
  holds(
    "floats read back from Java's text for them",
    fc.property(fc.double(), fc.float(), (wide, narrow) => {
      const narrowAgain = Math.fround(parseDouble(floatText(narrow, 'float32')))
      return Object.is(parseDouble(floatText(wide, 'float64')), wide) && Object.is(narrowAgain, narrow)
    }),
  )
})
