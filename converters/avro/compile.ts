import { BadRecordError, isList, isMap, isStruct, NULL_SLOT, parseJson, Slot, type Value } from '../../sdk/index.ts'
import { allowAbsentFields } from '../json/absent-fields.ts'
import { textAt } from '../registry/annotations.ts'
import { withFiniteSchema } from '../registry/finite-schema.ts'
import type { Compile } from '../registry/format.ts'
import { BARE, indexAvro, Node, PREFIXED, type AvroType } from './indexer.ts'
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

function rootOf(type: AvroType): Node {
  if (type.schema.name === ANYTHING) {
    return new Node({ schema: type.schema, read: (input) => fromAnything(type.read(input)) }, new Slot(null))
  }
  // A type that holds itself comes back with no layout, and so is built whole.
  const finite = withFiniteSchema(type)
  return new Node(finite, new Slot(finite.schema))
}

/** Compiles Avro schemas straight to indexers. A general Avro library would build each record, and round its longs. */
export function avroCompiler(options: AvroOptions): Compile {
  return ({ text, references }) => {
    allowAbsentFields(text.length)
    const json = parseJson(text)
    const isBare = options.bareBytes && (textAt(json, 'type') ?? json) === 'bytes'
    const type = new AvroTypes(options, references, isBare ? BARE : PREFIXED).resolve(json, '')
    let root = rootOf(type)
    return (bytes, start, end) => {
      if (root.slot.schema === null && root.slot.block.isOvergrown) root = rootOf(type)
      const left = indexAvro(root, bytes, start, end)
      if (left > 0 && !options.lenient) throw new BadRecordError(`Invalid Avro: ${left} bytes follow the value`)
      return root.slot.isNull ? NULL_SLOT : root.slot
    }
  }
}
