import { BadRecordError, boolean, fieldSchema, list, string } from '../../sdk/index.ts'
import type { ConfigOf, Field, Header, Schema, StructSchema } from '../../sdk/index.ts'
import { fieldReader, type FieldReader } from '../fields/reader.ts'
import { refuse } from '../settings.ts'

const EVENT_FIELDS = 'Each is a name such as op or table, or struct.name, with an optional :alias.'
const TEXT: Schema = { type: 'string', optional: false }

export const addedSettings = {
  'add.fields': list({ doc: `Fields of the change event to add to the row. ${EVENT_FIELDS}`, default: [] }),
  'add.fields.prefix': string({ doc: 'Stands before the names of added fields.', default: '__' }),
  'add.headers': list({ doc: `Fields of the change event to add as headers. ${EVENT_FIELDS}`, default: [] }),
  'add.headers.prefix': string({ doc: 'Stands before the names of added headers.', default: '__' }),
  'add.source.fields': list({ doc: 'The older way to add fields of the source. add.fields replaces it.', default: [] }),
  'operation.header': boolean({ doc: 'The older way to add op, as the header __debezium-operation.', default: false }),
}

/** One item of `add.fields` or `add.headers`: `name`, `struct.name`, and either with `:alias`. */
export interface EventField {
  /** `undefined` for a field of the envelope itself. */
  readonly struct: string | undefined
  readonly name: string
  readonly newName: string
}

export type FoundEventField = Field & Pick<FieldReader, 'read' | 'project'>

function homeOf(name: string): string | undefined {
  if (['id', 'total_order', 'data_collection_order'].includes(name)) return 'transaction'
  return ['op', 'ts_ms', 'ts_us', 'ts_ns'].includes(name) ? undefined : 'source'
}

function readEventFields(key: string, items: readonly string[], prefix: string): EventField[] {
  return items.map((item) => {
    const [reference = '', alias = '', ...rest] = item.split(':')
    if (rest.length > 0) refuse(key, `${item} is not of the form name:alias`)
    const [first = '', second] = reference.split('.')
    const [struct, name] = second === undefined ? [homeOf(first), first] : [first, second]
    return { struct, name, newName: prefix + (alias || (second === undefined ? first : `${first}_${second}`)) }
  })
}

export function readAdditions(config: ConfigOf<typeof addedSettings>): Record<'fields' | 'headers', EventField[]> {
  const fields = readEventFields('add.fields', config['add.fields'], config['add.fields.prefix'])
  const ofSource = config['add.source.fields'].map((name) => ({ struct: 'source', name, newName: `__${name}` }))
  const headers = readEventFields('add.headers', config['add.headers'], config['add.headers.prefix'])
  if (config['operation.header']) headers.push({ struct: undefined, name: 'op', newName: '__debezium-operation' })
  return { fields: fields.length > 0 ? fields : ofSource, headers }
}

/** All that a tombstone can tell is its operation. */
export function tombstoneHeaders(wanted: readonly EventField[]): Header[] {
  return wanted.filter(({ name }) => name === 'op').map(({ newName }) => ({ key: newName, schema: TEXT, value: 'd' }))
}

export function withHeaders(headers: readonly Header[], added: readonly Header[]): readonly Header[] {
  return added.length === 0 ? headers : [...headers, ...added]
}

/** Looks in the named struct and then in the envelope, and ignores a field that is in neither. */
export function findEventFields(wanted: readonly EventField[], envelope: StructSchema): FoundEventField[] {
  return wanted.flatMap(({ struct, name, newName }) => {
    const home = struct === undefined ? envelope : fieldSchema(envelope, struct)
    if (home?.type !== 'struct') throw new BadRecordError(`The change event has no struct "${struct ?? ''}"`)
    const owner = [home, envelope].find((candidate) => fieldSchema(candidate, name))
    if (!owner) return []
    const parents = struct === undefined || owner === envelope ? [] : [struct]
    const { declared, read, project } = fieldReader(envelope, { parents, name, text: name }, false, 'The change event')
    const schema = { ...declared, optional: true }
    delete schema.defaultValue
    return [{ name: newName, schema, read, project }]
  })
}
