import fc from 'fast-check'
import t from 'tap'
import {
  Decimal,
  logicalType,
  LogicalName,
  readableJson,
  readableText,
  type Schema,
  type Value,
} from '../../sdk/index.ts'

const named = (name: string, more: object = {}) => ({ type: 'int64', optional: true, name, ...more }) as Schema
const textOf = (name: string, value: Value) => logicalType(named(`io.debezium.${name}`))!.text(value)

t.test('timestamps agree with Date over its whole range', async (t) => {
  const property = fc.property(fc.integer({ min: -8.64e15, max: 8.64e15 }), (ms) => {
    const expected = new Date(ms)
      .toISOString()
      .replace('.000', '')
      .replace(/^([+-])0{0,2}(?=\d{4,}-)/, '$1')
    return readableText(BigInt(ms), named(LogicalName.timestamp)) === expected
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 5000 }))
})

t.test('edge forms', async (t) => {
  const cases: [string, Value, string][] = [
    ['time.Date', -735_160, '-0043-03-15'],
    ['time.Date', 2_146_033_979, 'infinity'],
    ['time.Date', -2_147_472_691, '-infinity'],
    ['time.MicroTimestamp', 327_416_976_550_111_213n, '+12345-06-07T08:09:10.111213'],
    ['time.MicroTimestamp', -14_826_671_999_999_999n, '1500-03-01T00:00:00.000001'],
    ['time.MicroTimestamp', -(2n ** 63n), '-infinity'],
    ['time.Timestamp', 9_223_372_036_825_200_000n, 'infinity'],
    ['time.NanoTimestamp', -1n, '1969-12-31T23:59:59.999999999'],
    ['time.MicroTime', 86_400_000_000n, '24:00:00'],
    ['time.MicroTime', -1n, '-00:00:00.000001'],
    ['time.MicroDuration', 0n, 'PT0S'],
    ['time.MicroDuration', -3_660_000_000n, 'PT-1H-1M'],
    ['time.MicroDuration', 2_500_001n, 'PT2.500001S'],
    ['time.StructuredDuration', { months: 2, seconds: 10n }, 'P0Y2M0DT0H0M10S'],
    ['data.VariableScaleDecimal', { scale: 2, value: Buffer.from([0xff]) }, '-0.01'],
    ['data.Bits', Buffer.alloc(0), '0'],
  ]
  for (const [name, value, text] of cases) t.equal(textOf(name, value), text)
  t.throws(() => textOf('time.Date', 'today'), { name: 'BadRecordError' })
  t.equal(logicalType(named('io.debezium.data.Uuid')), undefined)
})

t.test('a float32 gets the fewest digits that read back the same', async (t) => {
  const float32 = { type: 'float32', optional: false } as const
  t.equal(readableText(Math.fround(3.4e38), float32), '3.4e+38')
  const property = fc.property(fc.float(), (value) =>
    Object.is(Math.fround(Number(readableText(value, float32))), value),
  )
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 2000 }))
})

t.test('readable JSON', async (t) => {
  const value = {
    big: 2n ** 63n - 1n,
    exact: Decimal.parse('1.10'),
    nan: NaN,
    bytes: Buffer.from([0]),
    map: new Map([[1n, [null]]]),
  }
  t.equal(
    readableJson(value, null),
    '{"big":9223372036854775807,"exact":1.10,"nan":"NaN","bytes":"AA==","map":{"1":[null]}}',
  )
  const document = named('io.debezium.data.Json')
  t.equal(readableJson('{"a":\n1.10}', document), '{"a": 1.10}')
  t.equal(readableJson('1,"b":2', document), '"1,\\"b\\":2"', 'text that is no document stays text')
  const deep = Array.from({ length: 2000 }).reduce<Value>((inner) => [inner], null)
  t.throws(() => readableJson(deep, null), /nested/)
})

t.test('a struct is written alike before and after its schema is compiled', async (t) => {
  const names = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('__proto__', 'constructor', '"\\', '${x}', '0'))
  const types = fc.constantFrom('string', 'int64', 'int32', 'float64', 'boolean')
  const values = fc.oneof(
    fc.constantFrom(undefined, null, true, -0, NaN),
    fc.string({ unit: 'binary' }),
    fc.bigInt({ min: -5n, max: 2n ** 33n }),
    fc.double(),
  )
  const property = fc.property(
    fc.uniqueArray(fc.tuple(names, types, values), { selector: ([name]) => name }),
    (columns) => {
      const fields = columns.map(([name, type]) => ({ name, schema: { type, optional: true } as Schema }))
      const schema = { type: 'struct', optional: false, fields } as Schema
      const row = Object.fromEntries(
        columns.filter(([, , value]) => value !== undefined).map(([name, , value]) => [name, value]),
      ) as Value
      const members = columns.map(
        ([name, , value], at) => `${JSON.stringify(name)}:${readableJson(value ?? null, fields[at]!.schema)}`,
      )
      return Array.from({ length: 110 }, () => readableJson(row, schema)).every(
        (text) => text === `{${members.join()}}`,
      )
    },
  )
  t.doesNotThrow(() => fc.assert(property, { seed: 3, numRuns: 200 }))
  const edges = [-1n, 0n, 999n, 1000n, 1_000_001n, 2n ** 31n - 1n, 2n ** 31n, 2n ** 32n + 5n, 2n ** 64n + 5n]
  t.strictSame(
    edges.map((value) => readableText(value, null)),
    edges.map(String),
  )
})

t.test('numbers are spelled as the language spells them', async (t) => {
  const short = fc.tuple(fc.integer({ min: -2e12, max: 2e12 }), fc.nat(12), fc.nat(5))
  const numbers = fc.oneof(
    short.map(([digits, kept, places]) => (digits % 10 ** (kept + 1)) / 10 ** places),
    fc.double(),
    fc.constantFrom(0.001, 0.0005, 0.1 + 0.2, 999.999, 1000, 1_000_001, 999_999_999.999, 1e9, -1e9),
  )
  const property = fc.property(numbers, (value) => Object.is(value, -0) || readableText(value, null) === String(value))
  t.doesNotThrow(() => fc.assert(property, { seed: 3, numRuns: 50_000 }))
})
