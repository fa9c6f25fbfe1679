import { BadRecordError, fieldSchema, type Field, type Struct, type StructSchema, type Value } from '../../sdk/index.ts'
import { fieldReader } from '../fields/reader.ts'
import { refuse } from '../settings.ts'

/** One item of `add.fields` or `add.headers`: `name`, `struct.name`, and either with `:alias`. */
export interface EventField {
  /** `undefined` for a field of the envelope itself. */
  readonly struct: string | undefined
  readonly name: string
  readonly newName: string
}

export interface FoundEventField extends Field {
  readonly read: (envelope: Struct) => Value
}

function homeOf(name: string): string | undefined {
  if (['id', 'total_order', 'data_collection_order'].includes(name)) return 'transaction'
  return ['op', 'ts_ms', 'ts_us', 'ts_ns'].includes(name) ? undefined : 'source'
}

export function readEventFields(key: string, items: readonly string[], prefix: string): EventField[] {
  return items.map((item) => {
    const [reference = '', alias = '', ...rest] = item.split(':')
    if (rest.length > 0) refuse(key, `${item} is not of the form name:alias`)
    const [first = '', second] = reference.split('.')
    const [struct, name] = second === undefined ? [homeOf(first), first] : [first, second]
    return { struct, name, newName: prefix + (alias || (second === undefined ? first : `${first}_${second}`)) }
  })
}

/** Looks in the named struct and then in the envelope, and passes over a field that is in neither. */
export function findEventFields(wanted: readonly EventField[], envelope: StructSchema): FoundEventField[] {
  return wanted.flatMap(({ struct, name, newName }) => {
    const home = struct === undefined ? envelope : fieldSchema(envelope, struct)
    if (home?.type !== 'struct') throw new BadRecordError(`The change event has no struct "${struct ?? ''}"`)
    const owner = [home, envelope].find((candidate) => fieldSchema(candidate, name))
    if (!owner) return []
    const parents = struct === undefined || owner === envelope ? [] : [struct]
    const { declared, read } = fieldReader(envelope, { parents, name, text: name }, false, 'The change event')
    const schema = { ...declared, optional: true }
    delete schema.defaultValue
    return [{ name: newName, schema, read }]
  })
}
