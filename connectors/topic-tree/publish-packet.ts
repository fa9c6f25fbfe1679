// MQTT 5's PUBLISH at QoS 1. MQTT.js copies each message and makes a system call for it, which costs more than all the
// rest of a record's way, so the sink writes this one kind of packet itself, many at a time.
import type { IPublishPacket } from 'mqtt'
import type { PublishProperties } from '../../sdk/index.ts'

const [PUBLISH_AT_QOS_1, RETAIN] = [0x32, 0x01]
const [CONTENT_TYPE, USER_PROPERTY] = [0x03, 0x26]
const MAX_TEXT_BYTES = 65_535
/** The topic's length and the packet's id. */
const FIXED_BYTES = 4

/** The user property with a row's version. Its name carries the format's. */
const VERSION = 'penstock-version-1'

export function versionOf({ properties }: IPublishPacket): bigint | null {
  const text = properties?.userProperties?.[VERSION]
  return typeof text === 'string' && /^\d+$/.test(text) ? BigInt(text) : null
}

function varintSize(value: number): number {
  return value < 2 ** 7 ? 1 : value < 2 ** 14 ? 2 : value < 2 ** 21 ? 3 : 4
}

function writeVarint(block: Buffer, value: number, start: number): number {
  let [rest, at] = [value, start]
  for (; rest > 0x7f; rest >>>= 7) block[at++] = (rest & 0x7f) | 0x80
  block[at] = rest
  return at + 1
}

function withLength(text: string): Buffer {
  const bytes = Buffer.from(`\0\0${text}`)
  if (bytes.length - 2 > MAX_TEXT_BYTES) throw new RangeError(`a property is longer than ${MAX_TEXT_BYTES} bytes`)
  bytes.writeUInt16BE(bytes.length - 2)
  return bytes
}

const VERSION_START = Buffer.concat([Buffer.of(USER_PROPERTY), withLength(VERSION)])

/** Only frozen properties are remembered, as a publisher may change its own between two messages. */
const encodedProperties = new WeakMap<PublishProperties, Buffer>()

function encodeProperties(properties: PublishProperties): Buffer {
  const { contentType, userProperties } = properties
  const parts = contentType === undefined ? [] : [Buffer.of(CONTENT_TYPE), withLength(contentType)]
  for (const [name, value] of Object.entries(userProperties ?? {})) {
    parts.push(Buffer.of(USER_PROPERTY), withLength(name), withLength(value))
  }
  const bytes = Buffer.concat(parts)
  if (Object.isFrozen(properties) && !userProperties) encodedProperties.set(properties, bytes)
  return bytes
}

/** A message whose size on the wire is known. */
export class PublishPacket {
  readonly path: string
  readonly #payload: string | Uint8Array
  readonly #retain: boolean
  readonly #properties: Buffer
  readonly #version: string
  readonly #propertiesLength: number
  /** What follows the fixed header. */
  readonly #length: number

  /** Throws a `RangeError` if MQTT cannot carry the properties. */
  constructor(path: string, payload: string | Uint8Array, properties: PublishProperties, version?: bigint) {
    if (typeof payload !== 'string' && !((payload as unknown) instanceof Uint8Array)) {
      throw new TypeError('A payload must be a string or a Uint8Array')
    }
    this.path = path
    this.#payload = payload
    this.#retain = properties.retain
    this.#properties = encodedProperties.get(properties) ?? encodeProperties(properties)
    this.#version = version === undefined ? '' : String(version)
    this.#propertiesLength =
      this.#properties.length + (version === undefined ? 0 : VERSION_START.length + 2 + this.#version.length)
    const propertyBytes = varintSize(this.#propertiesLength) + this.#propertiesLength
    this.#length = FIXED_BYTES + Buffer.byteLength(path) + propertyBytes + Buffer.byteLength(payload)
  }

  get size(): number {
    return 1 + varintSize(this.#length) + this.#length
  }

  /** Gives the place after it. */
  writeTo(block: Buffer, start: number, id: number): number {
    block[start] = PUBLISH_AT_QOS_1 | (this.#retain ? RETAIN : 0)
    let at = writeVarint(block, this.#length, start + 1)
    const pathBytes = block.write(this.path, at + 2)
    at = block.writeUInt16BE(id, block.writeUInt16BE(pathBytes, at) + pathBytes)
    at = writeVarint(block, this.#propertiesLength, at)
    block.set(this.#properties, at)
    at += this.#properties.length
    if (this.#version !== '') {
      block.set(VERSION_START, at)
      at = block.writeUInt16BE(this.#version.length, at + VERSION_START.length)
      at += block.write(this.#version, at, 'latin1')
    }
    if (typeof this.#payload === 'string') return at + block.write(this.#payload, at)
    block.set(this.#payload, at)
    return at + this.#payload.length
  }
}
