// What Debezium's Postgres connector changes or leaves out on the way to Kafka, as far as an event shows it.
import { BadRecordError, isList, type Schema, type Value } from '../../../sdk/index.ts'
import type { SqlType } from '../sql-type.ts'

/** The types whose defaults it reads, by the names that `column.propagate.source.type` gives them. */
const HAS_DEFAULT_SENT =
  /^(INT[248]|(SMALL|BIG)?SERIAL|FLOAT[48]|NUMERIC|BOOL|TEXT|VARCHAR|BPCHAR|JSONB?|XML|UUID|DATE|TIME|TIMESTAMP(TZ)?|INTERVAL|(VAR)?BIT)$/

/** Whether the field's schema would lack the default even if its column had one. */
export function hidesDefault({ type, name = '', parameters }: Schema): boolean {
  const sourceType = parameters?.['__debezium.source.column.type']
  if (/^(array|map|struct)$/.test(type) || /\.(ZonedTime|Tsvector|Ltree)$/.test(name)) return true
  if (type === 'bytes' && name === '') return true
  return sourceType !== undefined && !name.endsWith('.Enum') && !HAS_DEFAULT_SENT.test(sourceType)
}

export interface Loss {
  readonly mayAffect: (value: Value) => boolean
  readonly error: () => BadRecordError
}

/** How Java prints an inner array, which Debezium takes for an item's text. */
const JAVA_ARRAY = /^\[+(L[\w.$]+;|[BCDFIJSZ])@[0-9a-f]{1,8}$/

const GO_ON =
  'To go on, set inexact.value.handling=coerce, and have penstock verify find the rows that were changed on the way.'

function loss(message: string, cure: string, mayAffect: Loss['mayAffect'] = () => true): Loss {
  return { mayAffect, error: () => new BadRecordError(message, { hint: `${cure} ${GO_ON}` }) }
}

/** Inner arrays come as Java's text for them where the items are text, and as nulls otherwise. */
function flattening(items: Schema): Loss {
  const isInner = (item: Value): boolean =>
    items.type === 'string' ? typeof item === 'string' && JAVA_ARRAY.test(item) : item === null
  return loss(
    'The array looks like one of several dimensions, whose items Debezium loses',
    'Keep such arrays in a jsonb or text column at the source.',
    (value) => isList(value) && value.length > 0 && value.every(isInner),
  )
}

/** @param isMirror A mirror promises the source's very values, so it also refuses types of which any value may be changed. */
export function lossIn(schema: Schema | null, type: SqlType, isMirror: boolean): Loss | undefined {
  if (!isMirror) return schema?.type === 'array' ? flattening(schema.items) : undefined
  if (schema?.name === 'io.debezium.time.ZonedTime') {
    const cure = 'Run penstock setup again, which then sets time.precision.mode=structured on the source.'
    return loss('Debezium has moved the time to UTC, and its offset is lost', cure)
  }
  if (type.name !== 'varbit' && !(type.isArray && schema?.type === 'array')) return undefined
  const lost = type.isArray ? "an array's bounds and dimensions" : "a varbit's leading zeros"
  const cure =
    "Run penstock doctor. If a domain in the type's schema shares its name with another type, rename it and restart Debezium."
  return loss(`Debezium has not sent the value's text, and so loses ${lost}`, cure)
}
