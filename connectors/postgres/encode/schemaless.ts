// A change event with no schema still has Debezium's wire forms, and only the column can tell which one a value has.
import { BadRecordError, Decimal, isStruct, LogicalName, type Schema, type Value } from '../../../sdk/index.ts'
import { sqlType, type SqlType } from '../sql-type.ts'

const DECIMAL_TEXT = /^([+-]?\d+\.\d+(E[+-]?\d+)?|NAN|POSITIVE_INFINITY|NEGATIVE_INFINITY)$/
const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/

/** Gives a value together with the schema that it must have had, or `undefined` for one that needs none. */
export type Recovery = (value: Value) => readonly [Value, Schema] | undefined

function named(name: string): Schema {
  return { type: 'int64', optional: true, name }
}

function counted(name: string): Recovery {
  const schema = named(`io.debezium.time.${name}`)
  return (value) => (typeof value === 'bigint' ? [value, schema] : undefined)
}

function refuseNumbers(reason: string): Recovery {
  return (value) => {
    if (typeof value === 'bigint') throw new BadRecordError(reason)
    return undefined
  }
}

/** Debezium counts in milliseconds up to three digits of precision. Only Postgres takes none to mean six. */
function ticks(name: 'Time' | 'Timestamp', { modifiers: [precision] }: SqlType, connector: string): Recovery {
  if (name === 'Time' && (connector === 'mysql' || connector === 'mariadb')) return counted('MicroTime')
  if (precision === undefined && connector !== 'postgresql') {
    return refuseNumbers("With no schema the number's unit is unknown. Give the column the source column's precision")
  }
  return counted((precision ?? 6) <= 3 ? name : `Micro${name}`)
}

function decimal({ modifiers: [, scale] }: SqlType): Recovery {
  const schema = named(LogicalName.decimal)
  return (value) => {
    if (isStruct(value) && typeof value.value === 'string' && typeof value.scale === 'bigint') {
      return [Decimal.fromBytes(Buffer.from(value.value, 'base64'), Number(value.scale)), schema]
    }
    if (typeof value !== 'string' || scale === undefined || DECIMAL_TEXT.test(value)) return undefined
    // Under `decimal.handling.mode=string` a column with a fraction always sends a point, so bare digits are base64.
    if (!BASE64.test(value) || (scale === 0 && /^-?\d+$/.test(value))) return undefined
    return [Decimal.fromBytes(Buffer.from(value, 'base64'), scale), schema]
  }
}

function bits({ name, modifiers: [length = 1] }: SqlType): Recovery {
  const schema = { ...named('io.debezium.data.Bits'), parameters: { length: String(name === 'bit' ? length : 1) } }
  return (value) => (typeof value === 'string' ? [Buffer.from(value, 'base64'), schema] : undefined)
}

/** @param connector Debezium's name for the source, or `null` if the record is no change event. */
export function schemaRecovery(type: SqlType, connector: string | null): Recovery | undefined {
  if (connector === null) {
    return /^(date|time|timetz|timestamp|timestamptz)$/.test(type.name)
      ? refuseNumbers("With no schema the number's unit is unknown. Send text, or use the TimestampConverter transform")
      : undefined
  }
  switch (type.name) {
    case 'date':
      return counted('Date')
    case 'time':
      return ticks('Time', type, connector)
    case 'timestamp':
    case 'timestamptz':
      return ticks('Timestamp', type, connector)
    case 'interval':
      return counted('MicroDuration')
    case 'numeric':
      return decimal(type)
    case 'int2':
    case 'int4':
    case 'int8':
      return decimal(sqlType('numeric'))
    case 'bit':
    case 'varbit':
      return bits(type)
    default:
      return undefined
  }
}
