// Random JSON records, and a reading of them by `JSON.parse` that shares no code with the converter.
import { Decimal, LogicalName } from '../../../sdk/index.ts'
import type { Random } from '../../support/model-source.ts'
import { createConverter } from '../converters/create.ts'
import { REFUSED, type Stream } from './slots.ts'
import { bytes, float, integer, shuffled, text, times } from './values.ts'

const NAMES = ['a', 'b', 'id', 'ab', 'abc', 'abcd', 'abcde', '', '1', 'é', '"', '__proto__', 'n'.repeat(400)]
const SHORT_ESCAPES = { '"': '"', '\\': '\\', '/': '/', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't' }
const ODD_NUMBERS = ['-0', '-0.0', '0.0', '1.0', '1e2', '1E+2', '100e-2', '007', '1.50', '0.12345678901234567890123']

const SCALARS = [
  ...['int8', 'int16', 'int32', 'int64', 'float', 'double', 'boolean', 'string', 'string', 'bytes'].map((type) => ({
    type,
  })),
  { type: 'int32', name: LogicalName.date },
  { type: 'int32', name: LogicalName.time },
  { type: 'int64', name: LogicalName.timestamp },
  { type: 'int64', name: 'io.debezium.time.MicroTimestamp' },
  { type: 'string', name: 'io.debezium.data.Json' },
  { type: 'bytes', name: LogicalName.decimal, parameters: { scale: '2' } },
]

/** Writes JSON in a style of its own: with more or less white space, escapes and disorder. */
export class JsonWriter {
  readonly #random: Random
  readonly #whims: number

  constructor(random: Random, whims = random.pick([0, 0.02, 0.2])) {
    this.#random = random
    this.#whims = whims
  }

  string(value: string) {
    const spell = (unit: string) => {
      const hex = unit.charCodeAt(0).toString(16).padStart(4, '0')
      if (unit in SHORT_ESCAPES && !this.#whim()) return `\\${SHORT_ESCAPES[unit]}`
      return `\\u${this.#whim() ? hex.toUpperCase() : hex}`
    }
    const escapesMore = this.#whim()
    const needsEscape = (character) =>
      character < ' ' || '"\\'.includes(character) || (escapesMore && this.#random.chance(0.3))
    return `"${[...value].map((one) => (needsEscape(one) ? one.split('').map(spell).join('') : one)).join('')}"`
  }

  /** A schema, as the envelope spells it. */
  schema(depth = 0) {
    const random = this.#random
    const kind =
      depth === 0 ? 'struct' : depth > 2 ? 0 : random.pick(['struct', 'struct', 'array', 'map', 0, 0, 0, 0, 0])
    const fields = () =>
      shuffled(random, NAMES)
        .slice(0, random.below(7))
        .map((field) => ({ ...this.schema(depth + 1), field }))
    const shape = {
      struct: () => ({ type: 'struct', fields: fields() }),
      array: () => ({ type: 'array', items: this.schema(depth + 1) }),
      map: () => ({ type: 'map', keys: { type: 'string' }, values: this.schema(depth + 1) }),
      0: () => random.pick(SCALARS),
    }[kind]()
    const fallback = { string: 'none', int16: 7, boolean: true, array: [] }[shape.type]
    return { ...shape, optional: random.chance(0.7), ...(random.chance(0.2) && { default: fallback }) }
  }

  value(schema, depth = 0): string {
    const random = this.#random
    if (schema === null) return this.#anything(depth)
    if (schema.optional && random.chance(depth === 0 ? 0.03 : 0.2)) return 'null'
    if (this.#whim() && random.chance(0.1)) return this.#anything(2)
    const part = (of) => this.value(of, depth + 1)
    switch (schema.type) {
      case 'struct':
        return this.#object(schema.fields.map((field) => [field.field, () => part(field)]))
      case 'array':
        return this.#list(
          '[]',
          times(random.below(3), () => part(schema.items)),
        )
      case 'map':
        return this.#object(times(random.below(3), () => [random.pick(NAMES), () => part(schema.values)]))
      case 'boolean':
        return String(random.chance(0.5))
      case 'string':
        return this.string(text(random))
      case 'bytes':
        return this.string(bytes(random, 1 + random.below(9)).toString('base64'))
      case 'float':
      case 'double':
        return this.#whim() ? random.pick([...ODD_NUMBERS, '"NaN"']) : String(float(random))
      default:
        if (this.#whim()) return random.pick([...ODD_NUMBERS, String(integer(random, 66))])
        if (schema.name === LogicalName.time) return String(random.pick([0, 86_400_000, random.below(86_400_000)]))
        return String(integer(random, Number(schema.type.slice(3))))
    }
  }

  #anything(depth: number): string {
    const random = this.#random
    const inner = () => this.#anything(depth + 1)
    const kind = depth === 0 ? 0 : depth > 3 ? 3 + random.below(6) : random.below(9)
    if (kind < 2) return this.#object(NAMES.slice(0, random.below(5)).map((name) => [name, inner]))
    if (kind === 2) return this.#list('[]', times(random.below(3), inner))
    if (kind === 3) return String(integer(random, random.pick([32, 64, 140])))
    if (kind === 4) return random.chance(0.3) ? random.pick(ODD_NUMBERS) : String(float(random))
    return kind === 5 ? random.pick(['true', 'false', 'null']) : this.string(text(random))
  }

  #object(given) {
    const random = this.#random
    let members = given.filter(() => !this.#whim() || random.chance(0.5))
    if (this.#whim()) members.push([random.pick(NAMES), () => this.#anything(2)])
    if (this.#whim() && members.length > 0) members.push(random.pick(members))
    if (this.#whim()) members = shuffled(random, members)
    const texts = members.map(([name, write]) => `${this.string(name)}${this.#space()}:${this.#space()}${write()}`)
    return this.#list('{}', texts)
  }

  #list([open, close]: string, parts: string[]) {
    return open + this.#space() + parts.map((part) => this.#space() + part + this.#space()).join(',') + close
  }

  #space() {
    return this.#whim() ? this.#random.pick([' ', '\n', '\r\n\t ']) : ''
  }

  #whim() {
    return this.#random.chance(this.#whims)
  }
}

function refuse(): never {
  throw new SyntaxError('Refused')
}

/** A number with every digit: `digits × 10^-scale`. */
class Exact {
  readonly text: string
  readonly digits: bigint
  readonly scale: number

  constructor(text: string) {
    const [, whole, fraction = '', exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i.exec(text) ?? refuse()
    this.text = text
    this.digits = BigInt(whole + fraction)
    this.scale = fraction.length - Number(exponent)
    if (this.digits !== 0n && Math.abs(this.scale) > 200_000) refuse()
  }

  get isPlainInteger() {
    return /^-?\d+$/.test(this.text)
  }

  /** The digits at another scale, unless some would be lost. */
  at(scale: number) {
    if (this.digits === 0n) return 0n
    const factor = 10n ** BigInt(Math.abs(scale - this.scale))
    return scale >= this.scale ? this.digits * factor : this.digits % factor === 0n ? this.digits / factor : undefined
  }

  get value() {
    if (this.isPlainInteger) return this.digits
    const nearest = Number(this.text)
    const isKept = Number.isFinite(nearest) && new Exact(String(nearest)).at(this.scale) === this.digits
    return isKept ? nearest : new Decimal(this.digits, this.scale)
  }
}

/** Objects become maps. Strings and numbers pass through `JSON.parse` as strings with a letter before them. */
function parse(record: Buffer) {
  const source = new TextDecoder('utf-8', { fatal: true }).decode(record)
  const tagged = source.replace(/"((?:[^"\\]|\\.)*)"|[-\d][-+.\de]*/gi, (token, inside) => {
    if (inside === undefined) new Exact(token)
    return inside === undefined ? `"n${token}"` : `"s${inside}"`
  })
  JSON.parse(source.replace(/"(?:[^"\\]|\\.)*"|[-\d][-+.\de]*/gi, (token) => (token[0] === '"' ? token : '0')))
  const untag = (json) => {
    if (typeof json === 'string') return json[0] === 's' ? json.slice(1) : new Exact(json.slice(1))
    if (json === null || typeof json !== 'object') return json
    if (Array.isArray(json)) return json.map(untag)
    return new Map(Object.entries(json).map(([name, member]) => [name.slice(1), untag(member)]))
  }
  return untag(JSON.parse(tagged))
}

function untyped(json) {
  if (json instanceof Map) return Object.fromEntries([...json].map(([name, member]) => [name, untyped(member)]))
  return Array.isArray(json) ? json.map(untyped) : json instanceof Exact ? json.value : json
}

function binary(json) {
  const compact = typeof json === 'string' ? json.replace(/[ \t\r\n]/g, '') : refuse()
  return /^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}[A-Za-z0-9+/=]=)?$/.test(compact)
    ? Buffer.from(compact, 'base64')
    : refuse()
}

function decimal(json) {
  if (json instanceof Exact) {
    const { value } = json
    const given = typeof value === 'number' ? new Exact(String(value)) : json
    if (Math.abs(given.scale - 2) > 1000) refuse()
    return given.at(2) === undefined ? new Decimal(given.digits, given.scale) : new Decimal(given.at(2)!, 2)
  }
  const hex = binary(json).toString('hex') || refuse()
  return new Decimal(BigInt.asIntN(4 * hex.length, BigInt(`0x${hex}`)), 2)
}

function whole({ type, name }, json) {
  const value = (json instanceof Exact ? json.at(0) : undefined) ?? refuse()
  if (name?.startsWith('org.apache') && !json.isPlainInteger) refuse()
  if (name === LogicalName.time && (value < 0 || value > 86_400_000)) refuse()
  if (BigInt.asIntN(Number(type.slice(3)), value) !== value) refuse()
  return type === 'int64' ? value : Number(value)
}

function typed(schema, json) {
  if (json === null) return schema.default ?? (schema.optional ? null : refuse())
  switch (schema.type) {
    case 'struct':
      if (!(json instanceof Map)) refuse()
      for (const [name, member] of json) {
        if (member !== null && !schema.fields.some(({ field }) => field === name)) refuse()
      }
      return Object.fromEntries(
        schema.fields.map((field) => [field.field, typed(field, json.get(field.field) ?? null)]),
      )
    case 'array':
      return Array.isArray(json) ? json.map((item) => typed(schema.items, item)) : refuse()
    case 'map':
      return json instanceof Map ? new Map([...json].map(([key, item]) => [key, typed(schema.values, item)])) : refuse()
    case 'boolean':
    case 'string':
      return typeof json === schema.type ? json : refuse()
    case 'bytes':
      return schema.name === LogicalName.decimal ? decimal(json) : binary(json)
    case 'float':
    case 'double': {
      if (['NaN', 'Infinity', '-Infinity'].includes(json)) return Number(json)
      const nearest = json instanceof Exact ? Number(json.isPlainInteger ? json.digits : json.text) : refuse()
      const value = schema.type === 'float' ? Math.fround(nearest) : nearest
      return Number.isFinite(value) ? value : refuse()
    }
    default:
      return whole(schema, json)
  }
}

export function jsonStream(random: Random, hasSchema: boolean): Stream {
  const writer = new JsonWriter(random)
  const schema = hasSchema ? writer.schema() : null
  const [opening, closing] = hasSchema ? [`{"schema":${JSON.stringify(schema)},"payload":`, '}'] : ['', '']
  const read = (record: Buffer) => {
    if (!hasSchema) return /^[ \t\r\n]*$/.test(record.toString()) ? null : untyped(parse(record))
    const envelope = parse(record)
    return envelope.size === 2 ? typed(schema, envelope.get('payload')) : refuse()
  }
  return {
    async open() {
      const { indexed } = await createConverter('JsonConverter', { 'schemas.enable': String(hasSchema) })
      return (chunk, start, end) => indexed(chunk, start, end, 'topic', [])
    },
    // A byte order mark has the record parsed, and its slots filled with built values.
    write: () =>
      Buffer.from((!hasSchema && random.chance(0.05) ? '\ufeff' : '') + opening + writer.value(schema) + closing),
    read(record) {
      try {
        return read(record)
      } catch (error) {
        if (error instanceof SyntaxError || error.code === 'ERR_ENCODING_INVALID_ENCODED_DATA') return REFUSED
        throw error
      }
    },
    spared: Buffer.byteLength(opening),
    signs: Buffer.from('""\\{}}[],,:.-e0019 nu='),
    names: NAMES,
  }
}
