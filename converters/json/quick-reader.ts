import { serialize } from 'node:v8'
import {
  LogicalName,
  MIXED_SCHEMA,
  type ArraySchema,
  type MapSchema,
  type PrimitiveSchema,
  type Schema,
  type StructSchema,
  type Value,
} from '../../sdk/index.ts'
import { BoundedCache } from '../bounded-cache.ts'
import { compileStructReader } from '../struct-reader.ts'
import { valueOfNull, type ReadingRules } from './from-json.ts'
import { labelOf, type LabelScanner } from './label-scanner.ts'
import { MILLISECONDS_A_DAY, scalarFromJson } from './scalars.ts'

/**
 * Reads JSON as Java writes it: every field in its declared order, and no white space. For anything else it gives
 * `undefined` or throws, and the general path has the last word.
 *
 * Each reader sees to null by itself. One wrapper for all types would make every call through it a slow, dynamic one.
 */
export type QuickReader = (scanner: LabelScanner) => Value | undefined

/** What a null reads as, or `undefined` if none is allowed. */
type WhenNull = Value | undefined

const QUOTE = 0x22
const COMMA = 0x2c
const COLON = 0x3a
const OPEN_ARRAY = 0x5b
const CLOSE_ARRAY = 0x5d
const OPEN_OBJECT = 0x7b
const CLOSE_OBJECT = 0x7d

const LONGEST_LABEL = 64
const MISSES_PER_LABEL = 64

const NULL = labelOf('null')
const TRUE = labelOf('true')
const FALSE = labelOf('false')

const giveUp: QuickReader = () => undefined

/** Every table's events have the same `source` and `transaction`. Code that is shared is hot, and so gets optimised. */
const sharedReaders = new BoundedCache<string, QuickReader>(1000)

/** Most strings in an envelope are one of a few. Those are kept as labels, and are chosen anew now and then. */
function stringReader(whenNull: WhenNull): QuickReader {
  const memory = { last: '' }
  let latest = { label: NULL, value: whenNull }
  let earlier = latest
  let misses = 0
  return (scanner) => {
    if (scanner.takeLabel(latest.label)) return latest.value
    if (scanner.takeLabel(earlier.label)) return earlier.value
    if (scanner.takeNull()) return whenNull
    const value = scanner.string(memory)
    if (misses++ % MISSES_PER_LABEL === 0 && value.length >= 2 && value.length <= LONGEST_LABEL) {
      const quoted = JSON.stringify(value)
      earlier = latest
      // Parsing gives a string of its own, which compares more quickly than a slice of another.
      latest = { label: labelOf(quoted), value: JSON.parse(quoted) as string }
    }
    return value
  }
}

function scalarReader(schema: PrimitiveSchema, whenNull: WhenNull, rules: ReadingRules): QuickReader {
  const memory = { last: '' }
  const general = scalarFromJson(schema, '', rules.lenient)
  const anyScalar: QuickReader = (scanner) =>
    scanner.takeNull() ? whenNull : general(scanner.peek() === QUOTE ? scanner.string(memory) : scanner.number())
  switch (schema.type) {
    case 'string':
      return stringReader(whenNull)
    case 'boolean':
      return (scanner) =>
        scanner.takeLabel(TRUE) ? true : scanner.takeLabel(FALSE) ? false : scanner.takeNull() ? whenNull : undefined
    case 'int64':
      if (schema.name === LogicalName.time) return anyScalar
      return (scanner) => (scanner.takeNull() ? whenNull : (scanner.int64() ?? anyScalar(scanner)))
    case 'int8':
    case 'int16':
    case 'int32': {
      const limit = 2 ** (Number(schema.type.slice(3)) - 1)
      const [least, most] =
        schema.name === LogicalName.time ? [0, Math.min(limit - 1, MILLISECONDS_A_DAY)] : [-limit, limit - 1]
      return (scanner) => {
        const value = scanner.smallInteger()
        if (value === undefined) return anyScalar(scanner)
        return value >= least && value <= most ? value : undefined
      }
    }
    default:
      return anyScalar
  }
}

function arrayReader(schema: ArraySchema, whenNull: WhenNull, rules: ReadingRules): QuickReader {
  const readItem = quickReader(schema.items, rules)
  return (scanner) => {
    if (!scanner.takeByte(OPEN_ARRAY)) return scanner.takeNull() ? whenNull : undefined
    const items: Value[] = []
    if (scanner.takeByte(CLOSE_ARRAY)) return items
    do {
      const item = readItem(scanner)
      if (item === undefined) return undefined
      items.push(item)
    } while (scanner.takeByte(COMMA))
    return scanner.takeByte(CLOSE_ARRAY) ? items : undefined
  }
}

function mapReader(schema: MapSchema, whenNull: WhenNull, rules: ReadingRules): QuickReader {
  const readValue = schema.keys.type === 'string' ? quickReader(schema.values, rules) : undefined
  const memory = { last: '' }
  return (scanner) => {
    if (!readValue || !scanner.takeByte(OPEN_OBJECT)) return scanner.takeNull() ? whenNull : undefined
    const map = new Map<Value, Value>()
    if (scanner.takeByte(CLOSE_OBJECT)) return map
    do {
      const key = scanner.string(memory)
      const value = scanner.takeByte(COLON) ? readValue(scanner) : undefined
      if (value === undefined) return undefined
      map.set(key, value)
    } while (scanner.takeByte(COMMA))
    return scanner.takeByte(CLOSE_OBJECT) ? map : undefined
  }
}

/** Reads from the opening brace up to the closing one. */
function compileFields({ fields }: StructSchema, rules: ReadingRules): QuickReader {
  if (fields.length === 0) return (scanner) => (scanner.takeByte(OPEN_OBJECT) ? {} : undefined)
  return compileStructReader<LabelScanner, undefined>(
    fields.map((field, index) => ({
      name: field.name,
      label: labelOf(`${index === 0 ? '{' : ','}${JSON.stringify(field.name)}:`),
      read: quickReader(field.schema, rules),
    })),
  )
}

function fieldsReader(schema: StructSchema, rules: ReadingRules): QuickReader {
  if (schema.fields.some((field) => ['struct', 'array', 'map'].includes(field.schema.type))) {
    return compileFields(schema, rules)
  }
  const signature = serialize([rules, schema.fields]).toString('latin1')
  const reader = sharedReaders.get(signature) ?? compileFields(schema, rules)
  sharedReaders.set(signature, reader, signature.length)
  return reader
}

function structReader(schema: StructSchema, whenNull: WhenNull, rules: ReadingRules): QuickReader {
  const readFields = fieldsReader(schema, rules)
  return (scanner) => {
    if (scanner.takeNull()) return whenNull
    const struct = readFields(scanner)
    return scanner.takeByte(CLOSE_OBJECT) ? struct : undefined
  }
}

export function quickReader(schema: Schema | null, rules: ReadingRules): QuickReader {
  if (schema === null || schema === MIXED_SCHEMA) return giveUp
  const whenNull = valueOfNull(schema, rules)
  switch (schema.type) {
    case 'array':
      return arrayReader(schema, whenNull, rules)
    case 'map':
      return mapReader(schema, whenNull, rules)
    case 'struct':
      return structReader(schema, whenNull, rules)
    default:
      return scalarReader(schema, whenNull, rules)
  }
}
