// A change event with no schema still has Debezium's wire forms, and only the column can tell which one a value has.
import { BadRecordError, Decimal, isStruct, LogicalName, type Schema, type Value } from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import { sqlType, type SqlType } from '../sql-type.ts'

/** The texts of `decimal.handling.mode=string` that are valid base64 too. */
const DECIMAL_TEXT = /^(0|[1-9]\d*)(E\+\d+)?$/
const BASE64 = /^(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/

interface Rules extends Pick<Options, 'decimalMode' | 'timeMode'> {
  /** Debezium's name for the source, or `null` if the record is no change event. */
  readonly connector: string | null
}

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

function twoReadings(what: string, setting: string): BadRecordError {
  return new BadRecordError(`With no schema, ${what} depends on the source's ${setting}`, {
    hint: `Give this connector the source's ${setting}, or have the source send schemas. Then restart the task.`,
  })
}

/** Up to here a count may be of milliseconds: it is the end of a day, or of the year 9999. */
const MOST_MILLISECONDS = { Time: 86_400_000n, Timestamp: 253_402_300_800_000n }
/** From here on a count stands for infinity, in any unit. */
const INFINITE = 9_000_000_000_000_000_000n
const UNITS = { connect: '', microseconds: 'Micro', nanoseconds: 'Nano' }

/** By default Debezium counts in milliseconds up to three digits of precision. Only Postgres takes none to mean six. */
function ticks(name: 'Time' | 'Timestamp', { modifiers: [precision] }: SqlType, rules: Rules): Recovery {
  const { connector, timeMode } = rules
  if (timeMode !== null && timeMode !== 'adaptive' && timeMode !== 'adaptive_time_microseconds') {
    return counted(UNITS[timeMode] + name)
  }
  const isMysql = connector === 'mysql' || connector === 'mariadb'
  const isAlwaysMicro = name === 'Time' && (isMysql || timeMode === 'adaptive_time_microseconds')
  if (precision === undefined && connector !== 'postgresql' && !isAlwaysMicro) {
    return refuseNumbers("With no schema the number's unit is unknown. Give the column the source column's precision")
  }
  const isMicro = isAlwaysMicro || (precision ?? 6) > 3
  const recover = counted(isMicro ? `Micro${name}` : name)
  if (timeMode !== null) return recover
  const most = MOST_MILLISECONDS[name]
  const [low, high] = isMicro ? [most, most * 1000n] : [0n, most]
  return (value) => {
    const size = typeof value !== 'bigint' ? 0n : value < 0n ? -value : value
    if (size === 0n || size >= INFINITE || (size > low && size <= high)) return recover(value)
    throw twoReadings('the unit of this time', 'time.precision.mode')
  }
}

function decimal({ modifiers: [, scale] }: SqlType, { decimalMode }: Rules): Recovery {
  const schema = named(LogicalName.decimal)
  return (value) => {
    if (isStruct(value) && typeof value.value === 'string' && typeof value.scale === 'bigint') {
      return [Decimal.fromBytes(Buffer.from(value.value, 'base64'), Number(value.scale)), schema]
    }
    if (typeof value !== 'string' || scale === undefined || !BASE64.test(value)) return undefined
    if (decimalMode === null && DECIMAL_TEXT.test(value)) {
      throw twoReadings('whether this decimal is digits or base64', 'decimal.handling.mode')
    }
    const isBase64 = (decimalMode ?? 'precise') === 'precise'
    return isBase64 ? [Decimal.fromBytes(Buffer.from(value, 'base64'), scale), schema] : undefined
  }
}

function bits({ name, modifiers: [length = 1] }: SqlType): Recovery {
  const schema = { ...named('io.debezium.data.Bits'), parameters: { length: String(name === 'bit' ? length : 1) } }
  return (value) => (typeof value === 'string' ? [Buffer.from(value, 'base64'), schema] : undefined)
}

export function schemaRecovery(type: SqlType, rules: Rules): Recovery | undefined {
  if (rules.connector === null) {
    return /^(date|time|timetz|timestamp|timestamptz)$/.test(type.name)
      ? refuseNumbers("With no schema the number's unit is unknown. Send text, or use the TimestampConverter transform")
      : undefined
  }
  switch (type.name) {
    case 'date':
      return counted('Date')
    case 'time':
      return ticks('Time', type, rules)
    case 'timestamp':
    case 'timestamptz':
      return ticks('Timestamp', type, rules)
    case 'interval':
      return counted('MicroDuration')
    case 'numeric':
      return decimal(type, rules)
    case 'int2':
    case 'int4':
    case 'int8':
      return decimal(sqlType('numeric'), rules)
    case 'bit':
    case 'varbit':
      return bits(type)
    default:
      return undefined
  }
}
