import { Decimal } from '../decimal.ts'
import { BadRecordError } from '../faults.ts'
import { shortestFloat32 } from '../json/float32.ts'
import { quoted } from '../json/stringify.ts'
import { perSchema, type Schema, type StructSchema } from '../schema.ts'
import { getField, isList, isMap, isStruct, MAX_NESTING, type Struct, type Value } from '../value.ts'
import { timestampOfTicks } from './calendar.ts'
import { digitsOfBigint, digitsOfNumber } from './digits.ts'
import { logicalType, type LogicalType } from './logical-type.ts'
import { compileStructJson, type FieldWriter } from './struct-json.ts'
import { chosenBranch, unionBranches } from './union.ts'

function digitsOf(value: number, schema: Schema | null): string {
  if (value === 0) return 1 / value < 0 ? '-0' : '0'
  return digitsOfNumber(schema?.type === 'float32' && Math.fround(value) === value ? shortestFloat32(value) : value)
}

/**
 * A value as people write it, with nothing lost: a logical type as {@link logicalType} spells it, bytes in base64, and
 * an array, map, struct or null as {@link readableJson}.
 */
export function readableText(value: Value, schema: Schema | null): string {
  const logical = value === null || schema?.name === undefined ? undefined : logicalType(schema)
  if (logical) return logical.text(value)
  if (typeof value === 'string') return value
  if (typeof value === 'number') return digitsOf(value, schema)
  if (typeof value === 'bigint') return digitsOfBigint(value)
  if (typeof value !== 'object' || value instanceof Decimal) return String(value)
  if (value instanceof Uint8Array) return Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64')
  if (value instanceof Date) return `${timestampOfTicks(value.getTime(), 3)}Z`
  const branches = schema && unionBranches(schema)
  if (!branches) return readableJson(value, schema)
  const [inner, branch] = chosenBranch(branches, value)
  return readableText(inner, branch?.schema ?? null)
}

/**
 * A value as JSON text for people and for other systems. Numbers keep every digit; NaN and the infinities, dates, times
 * and bytes are strings, as in {@link readableText}; Debezium's JSON columns are nested as documents; maps are objects;
 * a union is what its branch holds.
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

/** Tries first what a value of the schema nearly always is. */
function writerOf(schema: Schema): FieldWriter {
  const logical = logicalType(schema)
  const general: FieldWriter = (value, depth) => typedJson(value, schema, logical, depth)
  if (logical) return general
  if (schema.type === 'string')
    return (value, depth) => (typeof value === 'string' ? quoted(value) : general(value, depth))
  if (schema.type === 'int64')
    return (value, depth) => (typeof value === 'bigint' ? digitsOfBigint(value) : general(value, depth))
  return (value, depth) => (Number.isFinite(value) ? digitsOf(value as number, schema) : general(value, depth))
}

/** A schema that is made anew for each record must not be compiled for each. */
const USES_BEFORE_COMPILING = 100

const structWriterOf = perSchema(({ fields }: StructSchema) => {
  const writers = fields.map(({ name, schema }) => ({ name, write: writerOf(schema) }))
  let uses = 0
  const writer = {
    write(struct: Struct, depth: number): string {
      if (++uses === USES_BEFORE_COMPILING) writer.write = compileStructJson(writers)
      return `{${writers.map(({ name, write }) => `${quoted(name)}:${write(getField(struct, name) ?? null, depth)}`).join(',')}}`
    },
  }
  return writer
})

function json(value: Value, schema: Schema | null, depth: number): string {
  return typedJson(value, schema, schema?.name === undefined ? undefined : logicalType(schema), depth)
}

function typedJson(value: Value, schema: Schema | null, logical: LogicalType | undefined, depth: number): string {
  if (value === null) return 'null'
  if (logical) {
    const text = logical.text(value)
    if (logical.kind === 'decimal') return text
    if (logical.kind === 'json') return embedded(text)
    // What is spelled from a count has nothing to escape.
    return typeof value === 'bigint' || typeof value === 'number' ? `"${text}"` : quoted(text)
  }
  if (typeof value === 'string') return quoted(value)
  if (typeof value === 'number') return Number.isFinite(value) ? digitsOf(value, schema) : `"${value}"`
  if (typeof value !== 'object' || value instanceof Decimal) return value.toString()
  if (value instanceof Uint8Array || value instanceof Date) return `"${readableText(value, schema)}"`
  if (depth >= MAX_NESTING) throw new BadRecordError(`The value is nested more than ${MAX_NESTING} levels deep`)
  if (isList(value)) {
    const items = schema?.type === 'array' ? schema.items : null
    return `[${value.map((item) => json(item, items, depth + 1)).join(',')}]`
  }
  if (isStruct(value) && schema?.type === 'struct') {
    const branches = unionBranches(schema)
    if (!branches) return structWriterOf(schema).write(value, depth + 1)
    const [inner, branch] = chosenBranch(branches, value)
    return json(inner, branch?.schema ?? null, depth + 1)
  }
  const [keys, values] = schema?.type === 'map' ? [schema.keys, schema.values] : [null, null]
  const entries: (readonly [Value, Value])[] = isMap(value) ? [...value] : Object.entries(value)
  const members = entries.map(([key, item]) => `${quoted(readableText(key, keys))}:${json(item, values, depth + 1)}`)
  return `{${members.join(',')}}`
}
