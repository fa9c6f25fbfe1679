// Values of each kind that Postgres's encoder copies, in the slots that the real indexers fill.
import assert from 'node:assert/strict'
import { makeCell } from '../../../connectors/postgres/encode/cells.ts'
import { sqlType } from '../../../connectors/postgres/sql-type.ts'
import { Decimal, LogicalName, Output } from '../../../sdk/index.ts'
import { avroWriter } from '../../integration/registry-stub.ts'
import type { Random } from '../../support/model-source.ts'
import { createConverter } from '../converters/create.ts'
import { avroIndexer } from './avro.ts'
import { JsonWriter } from './json.ts'
import { bytes, float, integer, text } from './values.ts'

/** From the year 1 to beyond 9999, and often at the edge of a day or of the years that are copied. */
function ticks(random: Random, perDay: bigint) {
  const day = random.pick([0, 19_782, -354_285, 2_932_897, random.below(40_000), random.below(3_700_000) - 719_000])
  const rest = random.pick([0n, -1n, 1n, perDay / 86_400n, perDay / 864_000n, integer(random, 40) % perDay])
  return BigInt(day) * perDay + rest
}

function instant(random: Random) {
  const fraction = random.pick(['', '', '.5', '.120', '.000001', '.123456'])
  return new Date(Number(ticks(random, 86_400_000n))).toISOString().replace(/\.\d+/, fraction).replace(/^\+0/, '')
}

function uuid(random: Random) {
  const digits = bytes(random, 16).toString('hex')
  const dashed = digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
  return random.chance(0.3) ? dashed.toUpperCase() : dashed
}

const counted = (name: string, perDay: bigint) => ({ type: 'int64', name, make: (random) => ticks(random, perDay) })
const decimal = (scale: number) => ({
  type: 'bytes',
  name: LogicalName.decimal,
  parameters: { scale: String(scale) },
  make: (random) => new Decimal(integer(random, random.pick([8, 16, 24, 40, 48, 56, 90])), scale),
})

/** Each is a schema as the JSON envelope spells it, and a maker of values that Postgres takes. */
export const FIELDS = {
  int16: { type: 'int16', make: (random) => Number(integer(random, 16)) },
  int64: { type: 'int64', make: (random) => integer(random, 64) },
  float: { type: 'float', make: (random) => Math.fround(float(random)) },
  double: { type: 'double', make: float },
  boolean: { type: 'boolean', make: (random) => random.chance(0.5) },
  text: { type: 'string', make: text },
  bytes: { type: 'bytes', make: bytes },
  uuid: { type: 'string', name: 'io.debezium.data.Uuid', make: uuid },
  json: {
    type: 'string',
    name: 'io.debezium.data.Json',
    make: (random) => JSON.stringify([text(random)], null, random.below(2)),
  },
  zoned: { type: 'string', name: 'io.debezium.time.ZonedTimestamp', make: instant },
  date: { type: 'int32', name: 'io.debezium.time.Date', make: (random) => Number(ticks(random, 86_400n) / 86_400n) },
  millis: counted('io.debezium.time.Timestamp', 86_400_000n),
  micros: counted('io.debezium.time.MicroTimestamp', 86_400_000_000n),
  instantMillis: counted(LogicalName.timestamp, 86_400_000n),
  instantMicros: counted('org.apache.avro.TimestampMicros', 86_400_000_000n),
  scale0: decimal(0),
  scale2: decimal(2),
  scale15: decimal(15),
}

const AVRO_TYPES = { int16: 'int', int32: 'int', int64: 'long' }

export const FORMATS = ['JSON', 'schemaless JSON', 'Avro'] as const

/** Gives a function that writes a value in a format, as the one field of a row, and gives the slot that it is read into. */
export async function slotMaker(random: Random, format: (typeof FORMATS)[number], { type, name, parameters }) {
  const wireOf = (value) => (value instanceof Decimal ? value.toBytes() : value)
  if (format === 'Avro') {
    const node = { type: AVRO_TYPES[type] ?? type, 'connect.name': name, 'connect.parameters': parameters }
    const schema = { type: 'record', name: 'Row', fields: [{ name: 'x', type: node }] }
    const [write, index] = [avroWriter(schema), avroIndexer(schema)]
    return (value) => {
      const record = write({ x: wireOf(value) })
      return index(record, 0, record.length).field('x')
    }
  }
  const content = JSON.stringify({ type: 'struct', fields: [{ field: 'x', type, name, parameters }] })
  const config = format === 'JSON' ? { 'schema.content': content } : { 'schemas.enable': 'false' }
  const [writer, { indexed }] = [new JsonWriter(random, 0.1), await createConverter('JsonConverter', config)]
  return (value) => {
    const sent = Buffer.isBuffer(wireOf(value)) ? wireOf(value).toString('base64') : value
    const json = typeof sent === 'string' ? writer.string(sent) : Object.is(sent, -0) ? '-0.0' : sent
    const record = Buffer.from(`{"x":${json}}`)
    return indexed(record, 0, record.length, 'topic', []).field('x')
  }
}

/** @param column Such as `numeric(9,2)`. */
export function cellFor(schema, column: string, { isKey = false, connector = 'postgresql', ...options } = {}) {
  const [name, ...modifiers] = column.split(/[(,)]/).filter(Boolean)
  const planned = { name: 'x', type: sqlType(name, ...modifiers.map(Number)) }
  const request = { table: { schema: 's', name: 't' }, field: { name: 'x', schema }, isKey, planned, sample: null }
  const usual = {
    timestampFields: new Map(),
    wallClockZone: 'UTC',
    binaryText: 'base64',
    decimalMode: null,
    timeMode: null,
  }
  return makeCell(request, connector, { ...usual, ...options })
}

/** The text that the cell copies, or `undefined` if it leaves the value to be built. It is given no spare room. */
export function copied(cell, slot) {
  const output = new Output(new ArrayBuffer(1))
  output.byte(0x21)
  const isCopied = cell.copy(slot, output)
  assert(isCopied ? output.at <= output.bytes.length : output.at === 1)
  assert.equal(output.bytes[0], 0x21)
  return isCopied ? output.bytes.toString('utf8', 1, output.at) : undefined
}
