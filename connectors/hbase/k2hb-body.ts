import { crc32 } from '@node-rs/crc32'
import { BadRecordError, compileJavaDateFormat } from '../../sdk/index.ts'
import { readKlaxon, writeKlaxon, type Json, type JsonObject } from './klaxon.ts'

const BODY_DATE = compileJavaDateFormat("yyyy-MM-dd'T'HH:mm:ss.SSSZZZZ")
const PUT_TIME = compileJavaDateFormat('yyyy-MM-dd HH:mm:ss.SSS')
const UNDATED = { label: 'epoch', version: Date.UTC(1980, 0, 1) }

function idObject(id: Json | undefined): JsonObject {
  if (id instanceof Map && id.size > 0) return new Map([...id].sort(([one], [other]) => (one < other ? -1 : 1)))
  if (typeof id === 'string' || (typeof id === 'bigint' && BigInt.asIntN(32, id) === id)) {
    return new Map([['id', String(id)]])
  }
  throw new BadRecordError('message._id must be an object with fields, a string or a 32-bit integer')
}

/** The built-in schemas also allow a `Z`, or no zone at all. Both are read as UTC. */
function parseDate(date: Json, path: string): number {
  const version = typeof date === 'string' ? BODY_DATE.parse(date.replace(/(\.\d{3})Z?$/, '$1+0000')) : undefined
  if (version === undefined) throw new BadRecordError(`${path} is not a date like 2024-03-01T10:15:30.123+0000`)
  return version
}

/** A message in the envelope that kafka-to-hbase reads. */
export class K2hbBody {
  readonly #envelope: JsonObject
  readonly #message: JsonObject
  #dating: typeof UNDATED | undefined

  constructor(bytes: Buffer | null) {
    if (bytes === null) throw new BadRecordError('The record has no value, and this layout needs its body')
    const envelope = readKlaxon(bytes)
    const message = envelope instanceof Map ? envelope.get('message') : undefined
    if (!(envelope instanceof Map) || !(message instanceof Map)) {
      throw new BadRecordError('The value is not a JSON object with an object named "message"')
    }
    this.#envelope = envelope
    this.#message = message
  }

  /** The CRC-32 of the id's JSON, then that JSON. */
  row(): Buffer {
    const row = Buffer.from(`\0\0\0\0${writeKlaxon(idObject(this.#message.get('_id')), 'round')}`)
    row.writeUInt32BE(crc32(row.subarray(4)))
    return row
  }

  version(): number {
    return this.#date().version
  }

  /** The body with a note of where its version came from, and of when it was written. */
  stamped(now: number): Buffer {
    const message = new Map(this.#message).set('timestamp_created_from', this.#date().label)
    const envelope = new Map(this.#envelope).set('message', message).set('put_time', PUT_TIME.format(now))
    return Buffer.from(writeKlaxon(envelope, 'keep'))
  }

  #date(): typeof UNDATED {
    if (this.#dating) return this.#dating
    const isDelete = this.#message.get('@type') === 'MONGO_DELETE'
    const candidates = [
      { label: 'kafkaMessageDateTime', path: 'timestamp', date: isDelete ? this.#envelope.get('timestamp') : null },
      ...['_lastModifiedDateTime', 'createdDateTime'].map((label) => {
        return { label, path: `message.${label}`, date: this.#message.get(label) }
      }),
    ]
    const found = candidates.find(({ date }) =>
      typeof date === 'string' ? date.trim() !== '' : (date ?? null) !== null,
    )
    this.#dating = found ? { label: found.label, version: parseDate(found.date ?? null, found.path) } : UNDATED
    return this.#dating
  }
}
