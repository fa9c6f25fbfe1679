import {
  LogicalName,
  MIXED_SCHEMA,
  type ArraySchema,
  type JsonScanner,
  type MapSchema,
  type PrimitiveSchema,
  type Schema,
  type StructSchema,
  type Value,
} from '../../sdk/index.ts'
import { compileStructReader } from '../struct-reader.ts'
import { valueOfNull, type ReadingRules } from './from-json.ts'
import { MILLISECONDS_A_DAY, scalarFromJson } from './scalars.ts'

/**
 * Reads JSON as Java writes it: every field in its declared order, and no white space. For anything else it gives
 * `undefined` or throws, and the general path has the last word.
 */
export type QuickReader = (scanner: JsonScanner) => Value | undefined

const QUOTE = 0x22
const COMMA = 0x2c
const COLON = 0x3a
const OPEN_ARRAY = 0x5b
const CLOSE_ARRAY = 0x5d
const LETTER_N = 0x6e
const OPEN_OBJECT = 0x7b
const CLOSE_OBJECT = 0x7d

const encoder = new TextEncoder()
const NULL = encoder.encode('null')
const TRUE = encoder.encode('true')
const FALSE = encoder.encode('false')

const giveUp: QuickReader = () => undefined

function step(scanner: JsonScanner, byte: number): boolean {
  if (scanner.peek() !== byte) return false
  scanner.at++
  return true
}

function scalarReader(schema: PrimitiveSchema, rules: ReadingRules): QuickReader {
  const memory = { last: '' }
  const general = scalarFromJson(schema, '', rules.lenient)
  const anyScalar: QuickReader = (scanner) =>
    general(scanner.peek() === QUOTE ? scanner.string(memory) : scanner.number())
  switch (schema.type) {
    case 'string':
      return (scanner) => (scanner.peek() === QUOTE ? scanner.string(memory) : undefined)
    case 'boolean':
      return (scanner) => (scanner.take(TRUE) ? true : scanner.take(FALSE) ? false : undefined)
    case 'int64':
      return schema.name === LogicalName.time ? anyScalar : (scanner) => scanner.int64() ?? anyScalar(scanner)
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

function arrayReader(schema: ArraySchema, rules: ReadingRules): QuickReader {
  const readItem = quickReader(schema.items, rules)
  return (scanner) => {
    if (!step(scanner, OPEN_ARRAY)) return undefined
    const items: Value[] = []
    if (step(scanner, CLOSE_ARRAY)) return items
    do {
      const item = readItem(scanner)
      if (item === undefined) return undefined
      items.push(item)
    } while (step(scanner, COMMA))
    return step(scanner, CLOSE_ARRAY) ? items : undefined
  }
}

function mapReader(schema: MapSchema, rules: ReadingRules): QuickReader {
  if (schema.keys.type !== 'string') return giveUp
  const readValue = quickReader(schema.values, rules)
  const memory = { last: '' }
  return (scanner) => {
    if (!step(scanner, OPEN_OBJECT)) return undefined
    const map = new Map<Value, Value>()
    if (step(scanner, CLOSE_OBJECT)) return map
    do {
      const key = scanner.string(memory)
      const value = step(scanner, COLON) ? readValue(scanner) : undefined
      if (value === undefined) return undefined
      map.set(key, value)
    } while (step(scanner, COMMA))
    return step(scanner, CLOSE_OBJECT) ? map : undefined
  }
}

function structReader(schema: StructSchema, rules: ReadingRules): QuickReader {
  const readFields = compileStructReader<JsonScanner, undefined>(
    schema.fields.map((field, index) => ({
      name: field.name,
      label: encoder.encode(`${index === 0 ? '' : ','}${JSON.stringify(field.name)}:`),
      read: quickReader(field.schema, rules),
    })),
  )
  return (scanner) => {
    const struct = step(scanner, OPEN_OBJECT) ? readFields(scanner) : undefined
    return step(scanner, CLOSE_OBJECT) ? struct : undefined
  }
}

function presentReader(schema: Schema, rules: ReadingRules): QuickReader {
  switch (schema.type) {
    case 'array':
      return arrayReader(schema, rules)
    case 'map':
      return mapReader(schema, rules)
    case 'struct':
      return structReader(schema, rules)
    default:
      return scalarReader(schema, rules)
  }
}

export function quickReader(schema: Schema | null, rules: ReadingRules): QuickReader {
  if (schema === null || schema === MIXED_SCHEMA) return giveUp
  const readPresent = presentReader(schema, rules)
  const whenNull = valueOfNull(schema, rules)
  if (whenNull === undefined) return readPresent
  return (scanner) => (scanner.peek() === LETTER_N && scanner.take(NULL) ? whenNull : readPresent(scanner))
}
