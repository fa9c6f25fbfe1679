import assert from 'node:assert/strict'
import { isUtf8 } from 'node:buffer'
import fc from 'fast-check'
import t from 'tap'
import { fourDigits, isPlainText } from '../../sdk/json/words.ts'
import { BadRecordError, Decimal, parseJson, stringifyJson } from '../../sdk/index.ts'
import { toEnvelope } from '../../sdk/json/envelope.ts'
import { damaged } from './converters/create.ts'

const runs = (numRuns) => ({ seed: 20240229, numRuns })

/** As JSON.parse would have it. */
function rounded(value) {
  if (typeof value === 'bigint' || value instanceof Decimal) return Number(stringifyJson(value)) + 0
  if (Array.isArray(value)) return value.map(rounded)
  if (typeof value !== 'object' || value === null) return typeof value === 'number' ? value + 0 : value
  return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, rounded(member)]))
}

t.test('numbers lose nothing', async (t) => {
  for (const [text, value] of [
    ['0', 0n],
    ['-0', 0n],
    ['-0.0', -0],
    ['1.0', 1],
    ['1E3', 1000],
    ['0.1', 0.1],
    ['0.30000000000000004', 0.30000000000000004],
    ['5e-324', 5e-324],
    ['9007199254740993', 9007199254740993n],
    ['-9223372036854775808', -(2n ** 63n)],
    ['18446744073709551617', 2n ** 64n + 1n],
    ['9007199254740993.0', new Decimal(90071992547409930n, 1)],
    ['0.1234567890123456789', new Decimal(1234567890123456789n, 19)],
    ['1e400', new Decimal(1n, -400)],
    ['1e-400', new Decimal(1n, 400)],
  ]) {
    t.doesNotThrow(() => assert.deepEqual(parseJson(text), value), text)
  }
  const wholes = fc.oneof(fc.bigInt(-(2n ** 65n), 2n ** 65n), fc.bigInt(-(2n ** 33n), 2n ** 33n))
  const isExact = fc.property(
    wholes,
    fc.nat(30),
    fc.double({ noNaN: true, noDefaultInfinity: true }),
    (n, scale, x) => {
      assert.equal(parseJson(String(n)), n)
      assert.equal(parseJson(x.toExponential()), x + 0)
      const text = new Decimal(n, scale + 1).toString()
      const read = Decimal.parse(String(parseJson(text)))
      assert.equal(read.unscaled * 10n ** BigInt(100 - read.scale), n * 10n ** BigInt(99 - scale))
    },
  )
  t.doesNotThrow(() => fc.assert(isExact, runs(5000)))
})

t.test('accepts what JSON.parse accepts and nothing else, however the text is damaged', async (t) => {
  const bytes = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\{}[],:.-+e0 u\n')))
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(), bytes), { maxLength: 3 })
  const agrees = fc.property(fc.jsonValue({ stringUnit: 'binary' }), fc.nat(1), edits, (json, indent, changes) => {
    const input = damaged(Buffer.from(JSON.stringify(json, null, indent)), changes)
    // An exponent this long is past a limit of ours.
    fc.pre(!/\de[+-]?\d{6}/i.test(input.toString()))
    let expected
    try {
      assert(isUtf8(input))
      expected = JSON.parse(input.toString())
    } catch {
      return assert.throws(() => parseJson(input), { name: 'BadRecordError', message: /^Invalid JSON at byte \d+/ })
    }
    assert.deepEqual(rounded(parseJson(input)), rounded(expected))
    assert.deepEqual(rounded(JSON.parse(stringifyJson(parseJson(input)))), rounded(expected))
  })
  t.doesNotThrow(() => fc.assert(agrees, runs(5000)))
})

t.test('a remembered string is never mistaken for other bytes', async (t) => {
  t.equal(parseJson('"a\\"b"'), 'a"b')
  t.throws(() => parseJson('"a"b"'), BadRecordError)
  t.equal(parseJson('"é"'), 'é')
  t.throws(() => parseJson(Buffer.from('"é"', 'latin1')), /not UTF-8/)
  t.strictSame(parseJson('["abc","ab","abc","abd",""]'), ['abc', 'ab', 'abc', 'abd', ''])
})

t.test('errors name the position and quote nothing', async (t) => {
  t.throws(() => parseJson('{"password":hunter2}'), { message: /^Invalid JSON at byte 12: expected a value$/ })
  t.throws(() => parseJson('[1,2'), /byte 4, where the input ends/)
  t.throws(() => parseJson('{} {}'), /byte 3: text follows/)
})

t.test('limits', async (t) => {
  const nested = (depth) => '['.repeat(depth) + ']'.repeat(depth)
  t.equal(stringifyJson(parseJson(nested(1000))), nested(1000))
  t.throws(() => parseJson(nested(1001)), /deeper than 1000/)
  t.throws(() => parseJson('{"a":'.repeat(1e6)), /deeper than 1000/)
  t.throws(() => parseJson('9'.repeat(1e6)), /over 200000 digits/)
  t.throws(() => parseJson('1e999999999999'), /exponent is too large/)
  t.equal(stringifyJson(parseJson('1e199999')), '1e199999')
})

t.test('a byte order mark, CRLF and __proto__ are nothing special', async (t) => {
  const value = parseJson('\ufeff{\r\n"__proto__": {"x": 1}\r\n}\r\n')
  t.equal(Object.getPrototypeOf(value), Object.prototype)
  t.equal(stringifyJson(value), '{"__proto__":{"x":1}}')
})

t.test('writes the values that JSON has no form for', async (t) => {
  const values = [NaN, -Infinity, Uint8Array.of(0, 255), new Date(0), new Map([[1, 'a']]), new Map([['a', 1n]])]
  t.equal(stringifyJson(values), '["NaN","-Infinity","AP8=","1970-01-01T00:00:00.000Z",[[1,"a"]],{"a":1}]')
})

t.test('writes envelopes as Java does', async (t) => {
  t.equal(toEnvelope(null, null), null)
  t.equal(toEnvelope(null, [7, 7n]), '{"schema":null,"payload":[7.0,7]}')
  const float = { type: 'float32', optional: true, defaultValue: 2 }
  t.equal(
    toEnvelope(float, Math.fround(0.1)),
    '{"schema":{"type":"float","optional":true,"default":2.0},"payload":0.1}',
  )
  const money = {
    type: 'bytes',
    optional: false,
    name: 'org.apache.kafka.connect.data.Decimal',
    parameters: { scale: '2' },
  }
  t.match(toEnvelope(money, new Decimal(1234n, 2)), '"payload":"BNI="')
  t.throws(() => toEnvelope(money, new Decimal(1234n, 3)), /scale 3, but its schema says 2/)
})

t.test('four bytes at once are judged as they are one by one', async (t) => {
  const edges = [
    0, 0x1f, 0x20, 0x21, 0x22, 0x23, 0x2f, 0x30, 0x31, 0x39, 0x3a, 0x5b, 0x5c, 0x5d, 0x7f, 0x80, 0xb0, 0xff,
  ]
  const wrong = []
  for (let index = 0; index < edges.length ** 4; index++) {
    const bytes = Buffer.from([0, 1, 2, 3].map((at) => edges[Math.floor(index / edges.length ** at) % edges.length]))
    const text = bytes.toString('latin1')
    const isPlain = bytes.every((byte) => byte >= 0x20 && byte <= 0x7f) && !/["\\]/.test(text)
    const word = bytes.readInt32LE()
    if (isPlainText(word) !== isPlain || fourDigits(word) !== (/^\d{4}$/.test(text) ? Number(text) : -1))
      wrong.push(text)
  }
  t.same(wrong, [])
})
