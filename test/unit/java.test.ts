import fc from 'fast-check'
import t from 'tap'
import { compileJavaDateFormat, compileJavaPattern, guessValue, stringifyJson } from '../../sdk/index.ts'
import { toEnvelope } from '../../sdk/json/envelope.ts'
import { backtrack } from '../../sdk/java/regex/backtracker.ts'
import { compileLinear } from '../../sdk/java/regex/linear.ts'
import { parseRegex } from '../../sdk/java/regex/parser.ts'

const holds = (t, name, property, numRuns = 1000) =>
  t.doesNotThrow(() => fc.assert(property, { seed: 20_240_305, numRuns }), name)

const textOf = (pieces: string | string[], maxLength: number) =>
  fc.string({ unit: fc.constantFrom(...pieces), maxLength })

t.test('a pattern means what it means in Java', async (t) => {
  const cases: [pattern: string, matching: string, other: string][] = [
    ['^(?!internal).*', 'orders', 'internal.orders'],
    ['.*(?<!-dlq)', 'orders', 'orders-dlq'],
    ['(\\w+)\\.\\1', 'ab.ab', 'ab.ac'],
    ['(?<n>a|b)\\k<n>', 'bb', 'ab'],
    ['(a)?\\1b', 'aab', 'b'],
    ['a*+b|a*+a', 'aab', 'aaa'],
    ['(?>a|ab)c', 'ac', 'abc'],
    ['[a-z&&[^aeiou]]+', 'xyz', 'xaz'],
    ['[^a[b]]', 'c', 'b'],
    ['[]a-]+', ']-a', 'b'],
    ['\\Qa.b\\E+', 'a.bb', 'axb'],
    ['a(?i)b|c', 'C', 'Ab'],
    ['(a(?i)b)c', 'aBc', 'aBC'],
    ['(?i)éa', 'éA', 'Éa'],
    ['(?iu)é', 'É', 'e'],
    ['(?x) a \\  b # comment', 'a b', 'ab'],
    ['\\p{Alpha}\\p{Lu}\\p{IsGreek}', 'aÉλ', 'éÉλ'],
    ['\\x41\\u0042\\0103\\x{1F600}.', 'ABC😀😀', 'ABC😀'],
    ['a.b', 'a\tb', 'a\u0085b'],
    ['a$\\R', 'a\r\n', 'a\n\n'],
    ['\\s', '\v', '\u00a0'],
  ]
  for (const [source, matching, other] of cases) {
    const pattern = compileJavaPattern(source)
    t.strictSame([pattern.matches(matching), pattern.matches(other)], [true, false], source)
  }
})

t.test('what is malformed or cannot be honoured is refused when compiled', async (t) => {
  const sources = ['(', 'a)', '[a', '*a', 'a{2,1}', 'a{', '\\', '\\y', '[z-a]', '(?<a_b>x)', '(?<a>x)(?<a>y)', '\\k<a>']
  for (const source of [...sources, '\\X', '(?U)\\w', '\\p{InGreek}', '('.repeat(50_000), '['.repeat(50_000)]) {
    t.throws(() => compileJavaPattern(source), SyntaxError, source.slice(0, 20))
  }
})

t.test('a pattern never hangs', async (t) => {
  const topic = 'a'.repeat(249)
  t.equal(compileJavaPattern('(a+)+b').matches(topic), false, 'nested repeats get their answer')
  t.equal(compileJavaPattern('(a*)*b|a*').matches(topic), true)
  t.equal(compileJavaPattern('(a|aa)+b|(a{3})').replaceFirst(topic, '$2-'), `aaa-${topic.slice(3)}`)
  t.equal(compileJavaPattern('(?:a|b)*').matches('ab'.repeat(50_000)), true, 'as does a text too long for the stack')
  for (const source of ['(?!b)(a+)+b', '(a+)+\\1b', '((a{1,100}){1,100}){1,100}b']) {
    t.throws(() => compileJavaPattern(source).matches(topic), {
      name: 'BadRecordError',
      message: /backtracks too much/,
    })
  }
})

t.test('patterns under fuzzing', async (t) => {
  const { regular } = fc.letrec((tie) => ({
    regular: fc.oneof(
      { maxDepth: 5 },
      fc.constantFrom('a', 'b', '.', '[ab]', '[^a]', '\\w', '\\b', '^', '$'),
      fc.tuple(tie('regular'), fc.constantFrom('', '|'), tie('regular')).map((parts) => parts.join('')),
      fc
        .tuple(tie('regular'), fc.constantFrom('', '*', '+', '?', '*?', '+?', '??', '{2}', '{1,2}'))
        .map(([body, repeat]) => `(${body})${repeat}`),
    ),
  }))
  const agreement = fc.property(regular, textOf('ab.', 6), (source: string, text) => {
    const regex = parseRegex(source)
    const linear = compileLinear(regex)
    const [whole, found] = [linear(text, true), linear(text, false)]
    fc.pre(found !== undefined)
    const expected = new RegExp(`^(?:${source})$`).test(text)
    const sameSpans = String(backtrack(regex, text, false, 1e7)) === String(found)
    return (whole !== null) === expected && (backtrack(regex, text, true, 1e7) !== null) === expected && sameSpans
  })
  holds(t, "the two engines agree with each other, and with JavaScript's on what matches", agreement)

  const noise = fc.property(textOf('ab()[]{}*+?|^$\\.-&1,<>=!:kQEpxi', 10), textOf('ab1.', 5), (source, text) => {
    try {
      return typeof compileJavaPattern(source).replaceFirst(text, '$0') === 'string'
    } catch (error) {
      return error instanceof SyntaxError && error.message.endsWith('in the regular expression')
    }
  })
  holds(t, 'any text compiles and runs, or is refused with a reason', noise, 5000)
})

t.test('dates are printed and read as SimpleDateFormat does', async (t) => {
  const printed: [pattern: string, ms: number | bigint, text: string][] = [
    ['yyyy-MM-dd', -62_135_596_800_000, '0001-01-03'],
    ['yyyy-MM-dd', -12_219_292_800_001, '1582-10-04'],
    ['yyyy-MM-dd', -12_219_292_800_000, '1582-10-15'],
    ['yyyy-MM-dd G HH:mm:ss.SSS', 2n ** 63n - 1n, '292278994-08-17 AD 07:12:55.807'],
    ['EEEE MMMM W F z', 1_735_601_045_067, 'Monday December 5 5 UTC'],
  ]
  for (const [pattern, ms, text] of printed) t.equal(compileJavaDateFormat(pattern).format(ms), text)

  const read: [pattern: string, text: string, iso: string | undefined][] = [
    ['yyyyMMddHHmm', '202403051011', '2024-03-05T10:11:00.000Z'],
    ['YYYY-MM-dd', '2025-06-15', '2024-12-29T00:00:00.000Z'],
    ['yyyy-DDD', '2024-366', '2024-12-31T00:00:00.000Z'],
    ['d MMM yyyy h a z', '5 MARCH 2024 12 pm PST', '2024-03-05T20:00:00.000Z'],
    ['yyyy z', '2024 GMT+1:30', '2023-12-31T22:30:00.000Z'],
    ['yyyy z', '2024 XYZ', undefined],
    ['yyyy', '4294969320', undefined],
    ['yyyy-MM-dd', '', undefined],
  ]
  for (const [pattern, text, iso] of read) {
    t.equal(compileJavaDateFormat(pattern).parse(text), iso && Date.parse(iso), `${text} as ${pattern}`)
  }
  const shortYear = compileJavaDateFormat('yy')
  const thisYear = new Date().getUTCFullYear()
  for (const year of [thisYear - 78, thisYear + 19]) t.equal(shortYear.parse(String(year).slice(2)), Date.UTC(year))
  for (const pattern of ["yyyy'T", 'qq', 'XXXX']) t.throws(() => compileJavaDateFormat(pattern), SyntaxError)
})

t.test('dates under fuzzing', async (t) => {
  const iso = compileJavaDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSSXXX")
  const gregorian = fc.integer({ min: -12_219_292_800_000, max: 253_402_300_799_999 })
  holds(
    t,
    'ISO text equals that of Date',
    fc.property(gregorian, (ms) => iso.format(ms) === new Date(ms).toISOString()),
  )

  const complete = fc.constantFrom('G y-M-d H:m:s.S', 'G y D h:m:s.S a', 'G y MMM W E k:m:s.S Z')
  const roundTrip = fc.property(complete, fc.integer({ min: -1e14, max: 1e14 }), (pattern, ms) => {
    const format = compileJavaDateFormat(pattern.replace('y', 'yyyy'))
    return format.parse(format.format(ms)) === ms
  })
  holds(t, 'what is printed reads back, in the Julian years too', roundTrip)

  const noise = fc.property(
    textOf('GyYMwWDdFEuaHkKhmsSzZ-: ', 8),
    textOf('0123456789-:+ ZMay', 20),
    (pattern, text) => {
      const ms = compileJavaDateFormat(pattern).parse(text)
      return ms === undefined || Number.isSafeInteger(ms)
    },
  )
  holds(t, 'any text gives an instant or nothing', noise, 3000)
})

t.test("a header's type is guessed", async (t) => {
  const cases = [
    ['1e3', 'int16', '1000'],
    ['-2147483649', 'int64', '-2147483649'],
    ['1e40', 'float64', '1e+40'],
    ['123456789012345678901', 'bytes', '123456789012345678901'],
    [' true ', 'boolean', 'true'],
    ['2024-13-45', 'int32', '20133'],
    ['10\\:11\\:12.123Z', 'int32', '36672123'],
    ['[1, 2.5]', 'array', '[1,2.5]'],
    ['{"a":{"b":[1,"x"]}}', 'map', '{"a":{"b":[1,"x"]}}'],
    ['{"__proto__":1}', 'map', '{"__proto__":1}'],
  ]
  for (const [text, type, json] of cases) {
    const { schema, value } = guessValue(text)
    t.strictSame([schema?.type, stringifyJson(value)], [type, json], text)
  }
  const texts = ['7::42', '10:11:12', '1,2', '[1]x', '[1,null]', '[a]', '.5', '["open', '1e999999999']
  for (const text of [...texts, '['.repeat(100_000), '9'.repeat(100_000)]) {
    t.strictSame(guessValue(text), { schema: { type: 'string', optional: false }, value: text }, text.slice(0, 20))
  }

  const pieces = [...'[]{}",:\\ 17.e-', 'null', 'true', '"a"', '300', '2024-03-05', '10:11:12.123Z']
  const noise = fc.property(textOf(pieces, 12), (text) => {
    const { schema, value } = guessValue(text)
    JSON.parse(toEnvelope(schema, value) ?? 'null')
    return schema?.type !== 'string' || value === text
  })
  holds(t, 'any text gives a value that can be written, and a string is the whole text', noise, 10_000)
})
