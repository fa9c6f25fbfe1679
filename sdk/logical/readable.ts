import { Decimal } from '../decimal.ts'
import { BadRecordError } from '../faults.ts'
import { perSchema, type Schema, type StructSchema } from '../schema.ts'
import { getField, isList, isMap, isStruct, MAX_NESTING, type Value } from '../value.ts'
import { timestampOfTicks } from './calendar.ts'
import { logicalType } from './logical-type.ts'

/** The shortest digits that read back as the same float32: 0.1, not 0.10000000149011612. */
function float32Text(value: number): string {
  if (Math.fround(value) !== value) return String(value)
  for (let digits = 1; digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits))
    if (Math.fround(rounded) === value) return String(rounded)
  }
  return String(Number(value.toPrecision(9)))
}

/**
 * A value as people write it, with nothing lost: a logical type as {@link logicalType} spells it, bytes in base64, and
 * an array, map, struct or null as {@link readableJson}.
 */
export function readableText(value: Value, schema: Schema | null): string {
  const logical = value === null || schema?.name === undefined ? undefined : logicalType(schema)
  if (logical) return logical.text(value)
  if (typeof value === 'string') return value
  if (Object.is(value, -0)) return '-0'
  if (typeof value === 'number' && schema?.type === 'float32') return float32Text(value)
  if (typeof value !== 'object' || value instanceof Decimal) return String(value)
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64')
  if (value instanceof Date) return `${timestampOfTicks(value.getTime(), 3)}Z`
  return readableJson(value, schema)
}

/**
 * A value as JSON text for people and for other systems. Numbers keep every digit; NaN and the infinities, dates, times
 * and bytes are strings, as in {@link readableText}; Debezium's JSON columns are nested as documents; maps are objects.
 */
export function readableJson(value: Value, schema: Schema | null): string {
  return json(value, schema, 0)
}

/** The text goes into another document unchanged, so it has to be one whole value. */
function embedded(text: string): string {
  try {
    JSON.parse(text)
    // Valid JSON has line breaks only between tokens, and some readers take one document a line.
    return text.replace(/[\r\n]/g, ' ')
  } catch {
    return JSON.stringify(text)
  }
}

const labelledFields = perSchema((schema: StructSchema) =>
  schema.fields.map((field, index) => ({ ...field, label: `${index === 0 ? '' : ','}${JSON.stringify(field.name)}:` })),
)

function json(value: Value, schema: Schema | null, depth: number): string {
  if (value === null) return 'null'
  const logical = schema?.name === undefined ? undefined : logicalType(schema)
  if (logical) {
    const text = logical.text(value)
    return logical.kind === 'decimal' ? text : logical.kind === 'json' ? embedded(text) : JSON.stringify(text)
  }
  if (typeof value === 'string') return JSON.stringify(value)
  if (typeof value === 'number' && !Number.isFinite(value)) return `"${value}"`
  if (typeof value !== 'object' || value instanceof Decimal) return readableText(value, schema)
  if (value instanceof Uint8Array || value instanceof Date) return `"${readableText(value, schema)}"`
  if (depth >= MAX_NESTING) throw new BadRecordError(`The value is nested more than ${MAX_NESTING} levels deep`)
  if (isList(value)) {
    const items = schema?.type === 'array' ? schema.items : null
    return `[${value.map((item) => json(item, items, depth + 1)).join(',')}]`
  }
  if (isStruct(value) && schema?.type === 'struct') {
    let text = '{'
    for (const field of labelledFields(schema)) {
      text += field.label + json(getField(value, field.name) ?? null, field.schema, depth + 1)
    }
    return `${text}}`
  }
  const [keys, values] = schema?.type === 'map' ? [schema.keys, schema.values] : [null, null]
  const entries: (readonly [Value, Value])[] = isMap(value) ? [...value] : Object.entries(value)
  const members = entries.map(
    ([key, item]) => `${JSON.stringify(readableText(key, keys))}:${json(item, values, depth + 1)}`,
  )
  return `{${members.join(',')}}`
}
