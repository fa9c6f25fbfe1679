import { Decimal, isList, isMap, isStruct, LogicalName, parseJson, type Value } from '../../sdk/index.ts'
import { allowAbsentFields } from '../json/absent-fields.ts'
import { NOTHING } from '../nothing.ts'
import { BinaryInput } from '../registry/binary-input.ts'
import { withFiniteSchema } from '../registry/finite-schema.ts'
import type { Compile } from '../registry/format.ts'
import { AvroTypes, CONNECT_NAMESPACE, type AvroRules } from './types.ts'

/** Connect writes a schemaless value as this record, which has a field for each kind of value, and one of them set. */
const ANYTHING = `${CONNECT_NAMESPACE}.Anything`

function fromAnything(anything: Value): Value {
  const set = isStruct(anything) ? Object.entries(anything).find(([, value]) => value !== null) : undefined
  const [kind, value = null] = set ?? []
  if (kind === 'int' && typeof value === 'number') return BigInt(value)
  if (isList(value)) return value.map(fromAnything)
  if (!isMap(value)) return value
  const entries = [...value].map(([key, item]) => [fromAnything(key), fromAnything(item)] as const)
  return entries.every(([key]) => typeof key === 'string') ? (Object.fromEntries(entries) as Value) : new Map(entries)
}

export interface AvroOptions extends AvroRules {
  /** Ignores bytes that follow the value, as Java does. They mostly mean that the schema is the wrong one. */
  readonly lenient: boolean
  /** Whether a record whose whole schema is `bytes` comes with no length, as from Confluent's serializer. */
  readonly bareBytes: boolean
}

/**
 * Compiles Avro schemas straight to readers of our values. A general Avro library would build each record twice, and
 * round its longs.
 */
export function avroCompiler(options: AvroOptions): Compile {
  return ({ text, references }) => {
    allowAbsentFields(text.length)
    const type = new AvroTypes(options, references).resolve(parseJson(text), '')
    const { schema, read } =
      type.schema.name === ANYTHING
        ? { schema: null, read: (input: BinaryInput) => fromAnything(type.read(input)) }
        : withFiniteSchema(type)
    if (options.bareBytes && type.avroName === 'bytes' && schema) {
      const scale = schema.name === LogicalName.decimal ? Number(schema.parameters?.['scale']) : undefined
      return (bytes, start) => {
        const body = bytes.subarray(start)
        return { schema, value: scale === undefined ? body : Decimal.fromBytes(body, scale) }
      }
    }
    return (bytes, start) => {
      const input = new BinaryInput('Avro', bytes, start)
      const value = read(input)
      if (!input.isAtEnd && !options.lenient) throw input.error(`${bytes.length - input.at} bytes follow the value`)
      return value === null ? NOTHING : { schema, value }
    }
  }
}
