import type { Struct, Value } from '../value.ts'

/** Positions have 53 bits, which leaves a sink room for its own in a version of 63. */
export const POSITION_LIMIT = 1n << 53n

const BINLOG_NUMBER = /\.(\d{1,9})$/
const SQL_SERVER_LSN = /^([\da-f]{8}):([\da-f]{8}):[\da-f]{4}$/i
const LAST_OF_SEQUENCE = /(\d{1,19})"?\s*\]$/

function whole(value: Value | undefined): bigint | null {
  if (typeof value === 'bigint') return value
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : null
  return typeof value === 'string' && /^\d{1,19}$/.test(value) ? BigInt(value) : null
}

function groups(pattern: RegExp, value: Value | undefined): readonly (string | undefined)[] {
  return (typeof value === 'string' ? pattern.exec(value)?.slice(1) : undefined) ?? []
}

/** A position, if the number can be one. */
export function asPosition(number: bigint | null): bigint | null {
  return number !== null && number >= 0n && number < POSITION_LIMIT ? number : null
}

/** The position of an event in a MySQL or MariaDB binlog, from a file such as `binlog.000007` and an offset in it. */
export function binlogPosition(file: Value | undefined, offset: Value | undefined): bigint | null {
  const [number, start] = [whole(groups(BINLOG_NUMBER, file)[0]), whole(offset)]
  return number === null || start === null ? null : asPosition((number << 32n) + start)
}

/**
 * Reads Debezium's `source` block. Postgres's LSN and Oracle's SCN are the change's own, not its commit's: locks keep
 * the changes of one row, and a table's truncates, in that order.
 */
export function debeziumPosition(source: Struct): bigint | null {
  const own = whole(source.lsn ?? source.scn)
  if (own !== null) return asPosition(own)
  if (source.file !== undefined) return binlogPosition(source.file, source.pos)
  const [file, block = ''] = groups(SQL_SERVER_LSN, source.commit_lsn)
  if (file !== undefined) return asPosition(BigInt(`0x${file}${block}`))
  const [milliseconds, ordinal] = [whole(source.ts_ms), whole(source.ord)]
  // MongoDB's log counts in seconds, and in steps within each.
  if (milliseconds !== null && ordinal !== null) {
    return ordinal < 0n
      ? null
      : asPosition(((milliseconds / 1000n) << 21n) + (ordinal < 1n << 21n ? ordinal : (1n << 21n) - 1n))
  }
  // A row of an incremental snapshot from Postgres has only the place at which its chunk was read.
  return asPosition(whole(groups(LAST_OF_SEQUENCE, source.sequence)[0]))
}
