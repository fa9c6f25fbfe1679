// Canal sends every value as text, beside its column's MySQL type. This gives each the form that Debezium would.
import { Decimal } from '../../decimal.ts'
import { BadRecordError } from '../../faults.ts'
import { LogicalName, type PrimitiveType, type Schema } from '../../schema.ts'
import type { Value } from '../../value.ts'

export interface MysqlColumn {
  readonly schema: Schema
  readonly read: (text: string) => Value
}

const INTEGER_BITS = new Map(
  Object.entries({ tinyint: 8, smallint: 16, mediumint: 24, int: 32, integer: 32, bigint: 64 }),
)
const MAX_SCALE = 30
const BINARY = /binary$|blob$|^geom|point$|linestring$|polygon$/

function column(
  type: PrimitiveType,
  read: MysqlColumn['read'],
  name?: string,
  parameters?: Schema['parameters'],
): MysqlColumn {
  return { schema: { type, optional: true, ...(name && { name }), ...(parameters && { parameters }) }, read }
}

function whole(text: string): bigint {
  if (/^-?\d{1,20}$/.test(text)) return BigInt(text)
  throw new BadRecordError('The text is not a whole number')
}

function float(text: string): number {
  return Number(Decimal.parse(text).toString())
}

function decimal(precision: string | undefined, scale = '0'): MysqlColumn {
  const parameters = { scale, ...(precision && { 'connect.decimal.precision': precision }) }
  // Canal leaves out some trailing zeros.
  const read = (text: string): Value => {
    const given = Decimal.parse(text)
    const lacking = Math.min(Number(scale), MAX_SCALE) - Math.max(given.scale, 0)
    return lacking > 0 ? new Decimal(given.unscaled * 10n ** BigInt(lacking), given.scale + lacking) : given
  }
  return column('bytes', read, LogicalName.decimal, parameters)
}

function integer(bits: number): MysqlColumn {
  if (bits > 64) return decimal('20')
  const read = (text: string): bigint => {
    const number = whole(text)
    if (BigInt.asIntN(bits, number) === number) return number
    throw new BadRecordError('The number is out of range')
  }
  return bits > 32 ? column('int64', read) : column(bits > 16 ? 'int32' : 'int16', (text) => Number(read(text)))
}

function bitField(length = '1'): MysqlColumn {
  if (length === '1') return column('boolean', (text) => whole(text) !== 0n)
  const read = (text: string): Value => {
    const bytes = Buffer.alloc(8)
    bytes.writeBigUInt64LE(BigInt.asUintN(64, whole(text)))
    return bytes.subarray(0, Math.ceil(Number(length) / 8))
  }
  return column('bytes', read, 'io.debezium.data.Bits', { length })
}

/** The binlog has an enum's number and a set's bit mask. Producers that send the labels leave them out of the type. */
function labelled(kind: 'enum' | 'set', type: string): MysqlColumn {
  const labels = [...type.matchAll(/'((?:[^']|'')*)'/g)].map(([, label = '']) => label.replaceAll("''", "'"))
  return column('string', (text) => {
    if (labels.length === 0 || !/^-?\d+$/.test(text)) return text
    const number = whole(text)
    if (kind === 'set') return labels.filter((_, bit) => (number >> BigInt(bit)) & 1n).join(',')
    const label = number === 0n ? '' : labels[Number(number) - 1]
    if (label === undefined) throw new BadRecordError('The enum has no label of that number')
    return label
  })
}

function bytes(text: string): Value {
  if (/[\u0100-\uffff]/.test(text)) throw new BadRecordError('Binary data must come with one character for each byte')
  return Buffer.from(text, 'latin1')
}

/** @param type As MySQL spells it, such as `decimal(10,2) unsigned`. */
export function mysqlColumn(type: string): MysqlColumn {
  const [, name = '', size, scale] = /^\s*(\w*)(?:\((\d+)(?:,\s*(\d+))?\))?/.exec(type.toLowerCase()) ?? []
  const bits = INTEGER_BITS.get(name)
  if (bits !== undefined) return integer(/unsigned/i.test(type) ? bits + 1 : bits)
  switch (name) {
    case 'decimal':
    case 'numeric':
      return decimal(size, scale)
    case 'float':
      return column('float32', (text) => Math.fround(float(text)))
    case 'double':
    case 'real':
      return column('float64', float)
    case 'bit':
      return bitField(size)
    case 'year':
      return integer(16)
    case 'date':
      return column('string', String, 'io.debezium.time.IsoDate')
    case 'time':
      return column('string', String, 'io.debezium.time.IsoTime')
    case 'datetime':
    case 'timestamp':
      return column('string', (text) => text.replace(' ', 'T'), 'io.debezium.time.IsoTimestamp')
    case 'json':
      return column('string', String, 'io.debezium.data.Json')
    case 'enum':
    case 'set':
      return labelled(name, type)
    default:
      return BINARY.test(name) ? column('bytes', bytes) : column('string', String)
  }
}
