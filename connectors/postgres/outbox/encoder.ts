import {
  BadRecordError,
  fieldSchema,
  getField,
  headerText,
  isList,
  isMap,
  isSourceNotice,
  isStruct,
  parseJson,
  readableText,
  type Encoder,
  type Schema,
  type SchemaAndValue,
  type SinkRecord,
} from '../../../sdk/index.ts'
import type { OutboxOptions } from '../options.ts'
import type { EventTarget } from '../target.ts'
import { parseScripts, type Parameter } from './script.ts'

/** The router sends the payload as JSON text unless it is told to expand it. */
function parsed(part: SchemaAndValue): SchemaAndValue {
  const { value } = part
  const isText = value instanceof Uint8Array || (typeof value === 'string' && /^\s*["[{]/.test(value))
  return isText ? parsed({ schema: null, value: parseJson(value) }) : part
}

function innerSchema(schema: Schema | null, name: string): Schema | null {
  if (schema?.type === 'struct') return fieldSchema(schema, name) ?? null
  return schema?.type === 'array' ? schema.items : schema?.type === 'map' ? schema.values : null
}

function find(whole: SchemaAndValue, [name, ...rest]: readonly string[]): SchemaAndValue | undefined {
  if (name === undefined) return whole
  const { schema, value } = parsed(whole)
  const inner = isStruct(value)
    ? getField(value, name)
    : isMap(value)
      ? value.get(name)
      : isList(value)
        ? value[Number(name)]
        : undefined
  return inner === undefined ? undefined : find({ schema: innerSchema(schema, name), value: inner }, rest)
}

/** With JsonConverter as the source's header converter, text comes in quotes. */
function header(record: SinkRecord, name: string): string | undefined {
  return headerText(record.headers, name)?.replace(/^"(.*)"$/s, '$1')
}

function parameterText({ path, isOptional }: Parameter, roots: ReadonlyMap<string, SchemaAndValue>): string | null {
  const [first = '', ...rest] = path
  const root = roots.get(first)
  const found = root ? find(root, rest) : find(roots.get('__payload') as SchemaAndValue, path)
  if (!found && !isOptional) throw new BadRecordError(`The event's payload has no ${path.join('.')}`)
  const text = !found || found.value === null ? null : readableText(found.value, found.schema)
  if (text?.includes('\0'))
    throw new BadRecordError(`${path.join('.')} holds a zero character, which Postgres cannot store`)
  return text
}

export function eventEncoder({ statements, typeHeader, typeField, idHeader }: OutboxOptions): Encoder<EventTarget> {
  const scripts = parseScripts(statements)
  const targets = new Map([...scripts.keys()].map((type) => [type, { action: 'event' as const, type }]))

  const typeOf = (record: SinkRecord, payload: SchemaAndValue): string => {
    const field = typeField === null ? undefined : find(payload, typeField.split('.'))
    const type = typeField === null ? header(record, typeHeader) : field && readableText(field.value, field.schema)
    if (type !== undefined) return type
    throw new BadRecordError(
      `The event has no type in ${typeField === null ? `the header ${typeHeader}` : `the field ${typeField}`}`,
    )
  }

  return (record) => {
    if (record.value === null || isSourceNotice(record)) return null
    const payload = parsed({ schema: record.valueSchema, value: record.value })
    const type = typeOf(record, payload)
    const [script, target] = [scripts.get(type), targets.get(type)]
    if (!script || !target) throw new BadRecordError(`The config has no outbox.sql.${type} for an event of that type`)
    if (script.length === 0) return null
    const id = header(record, idHeader)
    if (!id || id.includes('\0')) throw new BadRecordError(`The event has no id in the header ${idHeader}`)
    const roots = new Map([
      ['__payload', payload],
      ['__id', { schema: null, value: id }],
      ['__key', { schema: record.keySchema, value: record.key }],
    ])
    const values = script.map(({ parameters }) => parameters.map((parameter) => parameterText(parameter, roots)))
    return { target, key: id, data: JSON.stringify(values) }
  }
}
