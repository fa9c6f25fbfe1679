import assert from 'node:assert/strict'
import fc from 'fast-check'
import t from 'tap'
import { BoundedCache } from '../../../converters/bounded-cache.ts'
import { fromJson } from '../../../converters/json/from-json.ts'
import { parseRecord } from '../../../converters/json/payload-reader.ts'
import { PrefixTable } from '../../../converters/json/prefix-table.ts'
import { readSchemaNode } from '../../../converters/json/schema-node.ts'
import { BadRecordError, Decimal, guessValue, LogicalName, Wire } from '../../../sdk/index.ts'
import { toEnvelope } from '../../../sdk/json/envelope.ts'
import { loadScenario, scenarioNames } from '../../support/fixtures.ts'
import { createConverter, damaged } from './create.ts'

const runs = (numRuns) => ({ seed: 20240229, numRuns })
const envelope = (schema, payload) => `{"schema":${JSON.stringify(schema)},"payload":${payload}}`

const fieldNames = fc.oneof(
  fc.constantFrom('__proto__', 'constructor', '', '1', '"});throw 1//', 'é\u2028'),
  fc.string(),
)
const integers = (bits) => fc.bigInt(-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n)

/** Pairs of a schema and an arbitrary of its values. */
const { typed } = fc.letrec((tie) => ({
  typed: fc
    .tuple(fc.oneof({ maxDepth: 3 }, tie('scalar'), tie('struct'), tie('array'), tie('map')), fc.boolean())
    .map(([[schema, values], optional]) => [{ ...schema, optional }, optional ? fc.option(values) : values]),
  scalar: fc.constantFrom(
    [{ type: 'int8' }, integers(8n).map(Number)],
    [{ type: 'int16' }, integers(16n).map(Number)],
    [{ type: 'int32' }, integers(32n).map(Number)],
    [{ type: 'int32', name: LogicalName.date }, integers(32n).map(Number)],
    [{ type: 'int32', name: LogicalName.time }, fc.nat(86_400_000)],
    [{ type: 'int64' }, integers(64n)],
    [{ type: 'int64', name: LogicalName.timestamp }, integers(64n)],
    [{ type: 'float32' }, fc.float()],
    [{ type: 'float64' }, fc.double()],
    [{ type: 'boolean' }, fc.boolean()],
    [{ type: 'string' }, fc.oneof(fc.string({ maxLength: 2 }), fc.string({ unit: 'binary' }))],
    [{ type: 'bytes' }, fc.uint8Array().map((bytes) => Buffer.from(bytes))],
    [
      { type: 'bytes', name: LogicalName.decimal, parameters: { scale: '2' } },
      integers(100n).map((unscaled) => new Decimal(unscaled, 2)),
    ],
  ),
  struct: fc
    .uniqueArray(fc.tuple(fieldNames, tie('typed')), { selector: ([name]) => name, maxLength: 4 })
    .map((fields) => [
      { type: 'struct', fields: fields.map(([name, [schema]]) => ({ name, schema })) },
      fc
        .tuple(...fields.map(([, [, values]]) => values))
        .map((values) => Object.fromEntries(fields.map(([name], at) => [name, values[at]]))),
    ]),
  array: tie('typed').map(([items, values]) => [{ type: 'array', items }, fc.array(values, { maxLength: 3 })]),
  map: fc
    .tuple(fc.boolean(), tie('typed'))
    .map(([byText, [values, items]]) => [
      { type: 'map', keys: { type: byText ? 'string' : 'int32', optional: false }, values },
      fc.array(fc.tuple(byText ? fieldNames : fc.nat(9), items), { maxLength: 3 }).map((pairs) => new Map(pairs)),
    ]),
}))
const records = typed.chain(([schema, values]) => fc.tuple(fc.constant(schema), fc.array(values, { maxLength: 3 })))

/** The converter with no cache and no compiled reader. */
function readSlowly(bytes, rules) {
  const json = parseRecord(bytes, rules)
  if (
    Object.keys(json ?? {})
      .toSorted()
      .join() !== 'payload,schema'
  )
    throw new BadRecordError('No envelope')
  const schema = json.schema === null ? null : readSchemaNode(json.schema, rules, 'payload')
  return { schema, value: fromJson(schema, rules, 'payload')(json.payload) }
}

function outcome(read) {
  try {
    return read()
  } catch (error) {
    if (error instanceof BadRecordError) return 'refused'
    throw error
  }
}

t.test('reads back whatever is written, in any layout, under one schema object', async (t) => {
  const convert = await createConverter('JsonConverter')
  const roundTrips = fc.property(records, ([schema, values]) => {
    const results = values.flatMap((value) => {
      const text = toEnvelope(schema, value)
      const schemaText = toEnvelope(schema, null).slice('{"schema":'.length, -',"payload":null}'.length)
      const payload = text.slice(`{"schema":${schemaText},"payload":`.length, -1)
      const spaced = `\ufeff { "schema" : ${schemaText} ,\r\n "payload" : ${payload} }\r\n`
      return [text, text, spaced, spaced, `{"payload":${payload},"schema":${schemaText}}`].map((input) => {
        const result = convert(input)
        assert.deepEqual(result, { schema, value })
        return result
      })
    })
    assert(results.every((result) => result.schema === results[0].schema))
  })
  t.doesNotThrow(() => fc.assert(roundTrips, runs(600)))
})

for (const lenient of [false, true]) {
  t.test(`the indexer and the parser agree on damaged records, lenient: ${lenient}`, async (t) => {
    const convert = await createConverter('JsonConverter', { lenient: String(lenient) })
    const bytes = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\{}[],:.-e0019 n')))
    const edits = fc.array(fc.tuple(fc.nat(), fc.nat(), bytes), { minLength: 1, maxLength: 2 })
    const outcomes = { refused: 0, read: 0 }
    const agrees = fc.property(records, fc.array(edits, { minLength: 8 }), ([schema, values], changes) => {
      for (const value of values) {
        const whole = Buffer.from(toEnvelope(schema, value))
        const start = Buffer.byteLength(toEnvelope(schema, null)) - 'null}'.length
        convert(whole)
        for (const [index, change] of changes.entries()) {
          const from = index === 0 ? 0 : start
          const input = Buffer.concat([whole.subarray(0, from), damaged(whole.subarray(from), change)])
          const expected = outcome(() => readSlowly(input, { lenient, nullToDefault: true }))
          assert.deepEqual(
            outcome(() => convert(input)),
            expected,
          )
          outcomes[expected === 'refused' ? 'refused' : 'read']++
        }
      }
    })
    t.doesNotThrow(() => fc.assert(agrees, runs(500)))
    t.ok(outcomes.read > 200 && outcomes.refused > 200, 'both outcomes were tried')
  })
}

t.test('every recorded Debezium record is indexed, and reads the same as by the parser', async (t) => {
  const rules = { lenient: false, nullToDefault: false }
  for (const name of scenarioNames().filter((name) => !/schemaless|crash/.test(name))) {
    const convert = await createConverter('JsonConverter', { 'replace.null.with.default': 'false' })
    const texts = loadScenario(name).records.flatMap(({ key, value }) => [key, value])
    t.doesNotThrow(() => {
      for (const text of texts.filter((text, at) => text && (texts.length < 500 || at % 7 === 0))) {
        const bytes = Buffer.from(text)
        const { schema, value } = convert(bytes)
        assert.deepEqual({ schema, value }, readSlowly(bytes, rules))
        assert.notEqual(convert.indexed(bytes, 0, bytes.length, '', []).wire, Wire.built)
      }
    }, name)
  }
})

t.test('a value that Java would corrupt is refused, naming the field but not the value', async (t) => {
  const [strict, lenient] = [
    await createConverter('JsonConverter'),
    await createConverter('JsonConverter', { lenient: 'true' }),
  ]
  const row = (type, json) =>
    envelope({ type: 'struct', fields: [{ type, optional: true, field: 'a' }] }, `{"a":${json}}`)
  for (const [type, json, inJava, message] of [
    ['int32', '"12"', 0, 'payload.a must be an int32, but it is a string'],
    ['int32', '1.9', 1, 'payload.a must be an int32, but it has a fraction'],
    ['int8', '300', 44, 'payload.a is out of range for an int8'],
    ['int64', '9223372036854775808', -(2n ** 63n), 'payload.a is out of range for an int64'],
    ['float', '1e39', Infinity, 'payload.a is out of range for a float32'],
    ['double', '"1.5"', 0, 'payload.a must be a number, but it is a string'],
    ['boolean', '"true"', false, 'payload.a must be a boolean, but it is a string'],
    ['string', '5', null, 'payload.a must be a string, but it is a number'],
  ]) {
    for (const pass of ['new', 'known'])
      t.throws(() => strict(row(type, json)), { message }, `${message}: ${pass} schema`)
    t.equal(lenient(row(type, json)).value.a, inJava)
  }
  t.equal(strict(row('int32', '12.0')).value.a, 12)
  t.equal(strict(row('int32', '007')).value.a, 7)
  t.equal(strict(row('double', '"-Infinity"')).value.a, -Infinity)
  t.throws(() => strict(row('int64', '1e150000')), /exponent too far/)

  const plain = await createConverter('JsonConverter', { 'schemas.enable': 'false' })
  t.strictSame(plain('[18446744073709551617,0.1234567890123456789]').value, [
    2n ** 64n + 1n,
    new Decimal(1234567890123456789n, 19),
  ])
  t.throws(() => plain('{"a":1}\n{"a":2}'), /text follows/)
})

t.test('even when lenient, text must not run on from a number or a word', async (t) => {
  const convert = await createConverter('JsonConverter', { 'schemas.enable': 'false', lenient: 'true' })
  for (const text of ['12abc', 'truex', '1,']) t.throws(() => convert(text), /text follows/, text)
  t.strictSame(
    ['1 x', '[1]x', '"a"x'].map((text) => convert(text).value),
    [1n, [1n], 'a'],
  )
})

t.test('UTF-16 reads like UTF-8', async (t) => {
  const convert = await createConverter('JsonConverter')
  for (const mark of ['', '\ufeff']) {
    const little = Buffer.from(mark + envelope({ type: 'string' }, '"é😀"'), 'utf16le')
    for (const bytes of [little, little, Buffer.from(little).swap16()]) t.equal(convert(bytes).value, 'é😀')
  }
})

t.test('int64 keys that are one float stay two keys', async (t) => {
  const convert = await createConverter('JsonConverter', {}, 'key')
  const keys = [9007199254740992n, 9007199254740993n]
  t.strictSame(
    keys.map((key) => convert(envelope({ type: 'int64' }, key)).value),
    keys,
  )
})

t.test('a decimal as a number takes the scale of its schema, unless that would cut it', async (t) => {
  const convert = await createConverter('JsonConverter')
  const read = (json) =>
    String(convert(envelope({ type: 'bytes', name: LogicalName.decimal, parameters: { scale: '2' } }, json)).value)
  t.strictSame(['12', '12.5', '12.500', '1e2', '0.125', '12345678901234567890.10'].map(read), [
    '12.00',
    '12.50',
    '12.50',
    '100.00',
    '0.125',
    '12345678901234567890.10',
  ])
})

t.test('a null becomes the default only when asked', async (t) => {
  const record = envelope({ type: 'string', optional: true, default: 'basic' }, 'null')
  for (const [setting, value] of [
    ['true', 'basic'],
    ['false', null],
  ]) {
    const convert = await createConverter('JsonConverter', { 'replace.null.with.default': setting })
    t.strictSame([convert(record).value, convert(record).value], [value, value])
  }
})

t.test('schema.content types bare payloads', async (t) => {
  const convert = await createConverter('JsonConverter', {
    'schema.content': '{"type":"array","items":{"type":"int16"}}',
  })
  t.strictSame([convert('[1,2]').value, convert('\ufeff[ 3 ]\n').value], [[1, 2], [3]])
  t.throws(() => convert('[1]]'), /text follows/)
  await t.rejects(createConverter('JsonConverter', { 'schema.content': '{"type":"nonesuch"}' }), {
    problems: [{ key: 'schema.content' }],
  })
})

t.test('of two schemas in one envelope the last counts, and does not rub off on later records', async (t) => {
  const convert = await createConverter('JsonConverter')
  const start = '{"schema":{"type":"int32"},"payload":1'
  const twice = `${start},"schema":{"type":"int64"}}`
  t.strictSame(
    [twice, `${start}}`, twice].map((text) => convert(text).value),
    [1n, 1, 1n],
  )
})

t.test('what is remembered does not point into a record', async (t) => {
  const convert = await createConverter('JsonConverter')
  const bytes = Buffer.from(envelope({ type: 'int32' }, 1))
  const { schema } = convert(bytes)
  bytes.write(envelope({ type: 'int64' }, 1))
  t.equal(convert(bytes).value, 1n)
  t.equal(convert(envelope({ type: 'int32' }, 2)).schema, schema)
})

t.test('tells hundreds of tables apart, also with a cache that is too small', async (t) => {
  for (const size of ['1000', '7', '0']) {
    const convert = await createConverter('JsonConverter', { 'schemas.cache.size': size })
    const names = Array.from({ length: 1000 }, (_, at) => `table${(at * 7) % 500}`)
    const schemas = names.map((name) => convert(envelope({ type: 'int8', name }, 1)).schema)
    t.strictSame(
      schemas.map((schema) => schema.name),
      names,
    )
    t.equal(new Set(schemas).size, size === '1000' ? 500 : 1000)
  }
})

t.test('the prefix table finds every prefix that it was given, and no other', async (t) => {
  const words = fc.uniqueArray(fc.string({ unit: fc.constantFrom('a', 'b', 'c'), maxLength: 5 }), { maxLength: 40 })
  const finds = fc.property(words, (all) => {
    const table = new PrefixTable(100)
    for (const [count, added] of all.entries()) {
      table.add({ prefix: Buffer.from(`${added}:`), word: added })
      for (const [at, word] of all.entries()) {
        assert.equal(table.find(Buffer.from(`${word}:abc`))?.word, at <= count ? word : undefined)
      }
    }
  })
  t.doesNotThrow(() => fc.assert(finds, runs(200)))
})

t.test('the cache forgets what was used longest ago, by count and by size', async (t) => {
  const cache = new BoundedCache(2)
  const held = () => ['a', 'b', 'c', 'd'].map((key) => cache.get(key) ?? '').join('')
  cache.set('a', 'a', 1)
  cache.set('b', 'b', 1)
  cache.get('a')
  cache.set('c', 'c', 1)
  t.equal(held(), 'ac')
  cache.set('d', 'd', 2 ** 30)
  t.equal(held(), 'd')
})

t.test('nesting is bounded, with a schema too', async (t) => {
  const convert = await createConverter('JsonConverter')
  const deep = (depth) =>
    `{"schema":${'{"type":"array","items":'.repeat(depth)}{"type":"int8"}${'}'.repeat(depth)},"payload":${'['.repeat(depth)}${']'.repeat(depth)}}`
  t.ok(Array.isArray(convert(deep(998)).value))
  t.ok(Array.isArray(convert(deep(998)).value))
  t.throws(() => convert(deep(5000)), /deeper than 1000/)
})

t.test('a short record cannot fill the heap with absent fields', async (t) => {
  const convert = await createConverter('JsonConverter')
  const fields = Array.from({ length: 1000 }, (_, at) => ({ type: 'int8', optional: true, field: `f${at}` }))
  const rows = (count) => envelope({ type: 'array', items: { type: 'struct', fields } }, `[${Array(count).fill('{}')}]`)
  t.throws(() => convert(rows(100_000)), /far more values/)
  t.equal(convert(rows(100)).value.length, 100)
})

t.test('StringConverter knows the character sets by their Java names', async (t) => {
  for (const [charset, hex, text] of [
    ['utf8', 'efbbbf61', '\ufeffa'],
    ['ISO_8859_1', '80e9', '\x80é'],
    ['Cp1252', '80e9', '€é'],
    ['US-ASCII', '61e9', 'a\ufffd'],
    ['UTF-16', '0061', 'a'],
    ['UTF-16', 'fffe6100', 'a'],
    ['UTF-16LE', '610062', 'a\ufffd'],
    ['UTF-32', '0001f600', '😀'],
    ['Shift_JIS', '82a0', 'あ'],
  ]) {
    const convert = await createConverter('StringConverter', { 'converter.encoding': charset })
    t.equal(convert(Buffer.from(hex, 'hex')).value, text, charset)
  }
})

t.test('SimpleHeaderConverter never throws, and its memory never changes an answer', async (t) => {
  const convert = await createConverter('SimpleHeaderConverter', {}, 'header')
  t.equal(convert('7::42').value, '7::42')
  t.equal(convert('é').value, 'é')
  const texts = fc.string({ unit: fc.constantFrom(...'01a.e-[]{}":, é') }).map((text) => Buffer.from(text))
  const agrees = fc.property(
    fc.oneof(
      texts,
      fc.uint8Array({ maxLength: 3 }).map((bytes) => Buffer.from(bytes)),
    ),
    (bytes) => {
      assert.deepEqual([convert(bytes), convert(bytes)], [guessValue(bytes.toString()), guessValue(bytes.toString())])
    },
  )
  t.doesNotThrow(() => fc.assert(agrees, runs(5000)))
})

t.test('a property that the schema does not list is refused, unless it is null', async (t) => {
  const schema = { type: 'struct', fields: [{ field: 'id', type: 'int32' }] }
  const withNote = (json) => Buffer.from(envelope(schema, `{"id":1,"note":${json}}`))
  const strict = await createConverter('JsonConverter', {})
  const lenient = await createConverter('JsonConverter', { lenient: 'true' })
  for (const json of ['"x"', '0', 'false', '{}', '[]']) {
    t.same(strict(withNote('null')).value, { id: 1 })
    t.throws(() => strict(withNote(json)), { name: 'BadRecordError', message: /property "note".*lenient=true/ }, json)
    t.same(lenient(withNote(json)).value, { id: 1 })
  }
})
