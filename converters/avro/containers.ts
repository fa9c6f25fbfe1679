import { setField, type Field, type Schema, type Struct, type Value } from '../../sdk/index.ts'
import { GENERAL_UNION, unionValue } from '../registry/annotations.ts'
import type { BinaryInput } from '../registry/binary-input.ts'
import { noSuchBranch, takesNull, type AvroType } from './indexer.ts'

type Read = AvroType['read']

/** Arrays and maps come in blocks. Gives the number of items in the next, which is 0 at the end. */
function nextBlock(input: BinaryInput): number {
  const count = input.zigzag32()
  // A negative count is followed by the block's size, for readers that skip it.
  if (count < 0) input.zigzag32()
  input.spend(Math.abs(count))
  return Math.abs(count)
}

export function arrayReader(readItem: Read): Read {
  return (input) => {
    const items: Value[] = []
    input.enter(0)
    for (let left = nextBlock(input); left > 0; left = left - 1 || nextBlock(input)) items.push(readItem(input))
    input.leave()
    return items
  }
}

export function mapReader(readKey: Read, readValue: Read): Read {
  return (input) => {
    const map = new Map<Value, Value>()
    input.enter(0)
    for (let left = nextBlock(input); left > 0; left = left - 1 || nextBlock(input)) {
      map.set(readKey(input), readValue(input))
    }
    input.leave()
    return map
  }
}

/** Builds a record that lies within something built. */
export function recordReader(fields: readonly Field[], types: readonly AvroType[]): Read {
  return (input) => {
    const struct: Struct = {}
    input.enter(fields.length)
    for (let index = 0; index < fields.length; index++) {
      setField(struct, (fields[index] as Field).name, (types[index] as AvroType).read(input))
    }
    input.leave()
    return struct
  }
}

/** A union of one type and, at `nullIndex`, null. */
export function nullable({ schema, read, layout }: AvroType, nullIndex: number): AvroType {
  return {
    schema: { ...schema, optional: true },
    read: (input) => (takesNull(input, nullIndex) ? null : read(input)),
    layout: layout && layout.nullIndex === undefined ? { ...layout, nullIndex } : undefined,
  }
}

export function soleBranch({ schema, read }: AvroType): AvroType {
  return {
    schema,
    read: (input) => {
      if (input.zigzag32() !== 0) throw noSuchBranch(input)
      return read(input)
    },
  }
}

export interface Branch extends AvroType {
  readonly fieldName: string
}

/** A union as a struct with a field for each branch. A `null` among the branches is Avro's null. */
export function unionStruct(branches: readonly (Branch | null)[], name: string, generalized: boolean): AvroType {
  const fields = branches.flatMap((branch) =>
    branch ? [{ name: branch.fieldName, schema: { ...branch.schema, optional: true } }] : [],
  )
  const names = fields.map((field) => field.name)
  if (new Set(names).size < names.length) throw new Error('Two branches of a union have the same name')
  const schema: Schema = { type: 'struct', optional: branches.includes(null), name, fields }
  return {
    schema: generalized ? { ...schema, parameters: { [GENERAL_UNION]: name } } : schema,
    read: (input) => {
      const branch = branches[input.zigzag32()]
      if (branch === undefined) throw noSuchBranch(input)
      if (branch === null) return null
      input.enter(names.length)
      const value = unionValue(names, branch.fieldName, branch.read(input))
      input.leave()
      return value
    },
  }
}
