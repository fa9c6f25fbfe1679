import { BadRecordError, Decimal, isList, isMap, setField, type Struct, type Value } from '../../sdk/index.ts'

/** A value as JSON data. What JSON lacks is an array that starts with a tag, and so is a list. */
export type Portable = null | boolean | number | string | Portable[] | { [field: string]: Portable }

export function toPortable(value: Value | undefined): Portable {
  switch (typeof value) {
    case 'undefined':
      return null
    case 'string':
    case 'boolean':
      return value
    case 'bigint':
      return ['int64', value.toString()]
    case 'number':
      if (Object.is(value, -0)) return ['float', '-0']
      return Number.isFinite(value) ? value : ['float', String(value)]
    case 'object':
      return value === null ? null : objectToPortable(value)
    default:
      throw new BadRecordError(`A record cannot hold a ${typeof value}`)
  }
}

function objectToPortable(value: Extract<Value, object>): Portable {
  if (isList(value)) return ['list', value.map(toPortable)]
  if (isMap(value)) return ['map', [...value.keys()].map(toPortable), [...value.values()].map(toPortable)]
  if (value instanceof Decimal) return ['decimal', value.unscaled.toString(), value.scale]
  if (value instanceof Date) return ['instant', String(value.getTime())]
  if (value instanceof Uint8Array) {
    return ['bytes', Buffer.from(value.buffer, value.byteOffset, value.length).toString('base64')]
  }
  const struct: Record<string, Portable> = {}
  for (const name of Object.keys(value)) setField(struct, name, toPortable(value[name]))
  return struct
}

export function fromPortable(portable: Portable): Value {
  if (typeof portable !== 'object' || portable === null) return portable
  if (Array.isArray(portable)) return fromTagged(portable)
  const struct: Struct = {}
  for (const name of Object.keys(portable)) setField(struct, name, fromPortable(portable[name] ?? null))
  return struct
}

function fromTagged([tag, first, second]: Portable[]): Value {
  switch (tag) {
    case 'int64':
      return BigInt(first as string)
    case 'float':
      return Number(first)
    case 'decimal':
      return new Decimal(BigInt(first as string), second as number)
    case 'instant':
      return new Date(Number(first))
    case 'bytes':
      return Buffer.from(first as string, 'base64')
    case 'list':
      return (first as Portable[]).map(fromPortable)
    default: {
      const values = (second as Portable[]).map(fromPortable)
      return new Map((first as Portable[]).map((key, index) => [fromPortable(key), values[index] ?? null]))
    }
  }
}
