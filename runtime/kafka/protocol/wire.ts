// Kafka's primitive types, for the requests that kafkajs lacks. "Flexible" versions of a request use varints for
// lengths, and end each structure with a section of tagged fields.

export class WireWriter {
  readonly #flexible: boolean
  #bytes = Buffer.allocUnsafe(256)
  #at = 0

  constructor(flexible = false) {
    this.#flexible = flexible
  }

  get length(): number {
    return this.#at
  }

  int8(value: number): this {
    this.#at = this.#room(1).writeInt8(value, this.#at)
    return this
  }

  int16(value: number): this {
    this.#at = this.#room(2).writeInt16BE(value, this.#at)
    return this
  }

  int32(value: number): this {
    this.#at = this.#room(4).writeInt32BE(value, this.#at)
    return this
  }

  int64(value: bigint): this {
    this.#at = this.#room(8).writeBigInt64BE(value, this.#at)
    return this
  }

  /** A zigzag varint, as records use. */
  varint(value: number): this {
    return this.#unsigned(value < 0 ? -2 * value - 1 : 2 * value)
  }

  raw(bytes: Uint8Array): this {
    this.#room(bytes.length).set(bytes, this.#at)
    this.#at += bytes.length
    return this
  }

  string(text: string): this {
    const bytes = Buffer.from(text)
    return (this.#flexible ? this.#unsigned(bytes.length + 1) : this.int16(bytes.length)).raw(bytes)
  }

  bytes(bytes: Uint8Array | null): this {
    return bytes === null ? this.#count(-1) : this.#count(bytes.length).raw(bytes)
  }

  /** An array of structures. */
  array<Item>(items: readonly Item[] | null, write: (item: Item) => unknown): this {
    this.#count(items?.length ?? -1)
    for (const item of items ?? []) {
      write(item)
      this.tags()
    }
    return this
  }

  tags(): this {
    return this.#flexible ? this.int8(0) : this
  }

  finish(): Buffer {
    return this.#bytes.subarray(0, this.#at)
  }

  #count(count: number): this {
    return this.#flexible ? this.#unsigned(count + 1) : this.int32(count)
  }

  #unsigned(value: number): this {
    const bytes = this.#room(10)
    let rest = value
    for (; rest >= 0x80; rest = Math.floor(rest / 0x80)) bytes[this.#at++] = (rest % 0x80) | 0x80
    bytes[this.#at++] = rest
    return this
  }

  #room(needed: number): Buffer {
    if (this.#at + needed > this.#bytes.length) {
      const grown = Buffer.allocUnsafe(Math.max(this.#at + needed, this.#bytes.length * 2))
      this.#bytes.copy(grown, 0, 0, this.#at)
      this.#bytes = grown
    }
    return this.#bytes
  }
}

/** Throws a `RangeError` at the end of its bytes. */
export class WireReader {
  readonly #bytes: Buffer
  readonly #flexible: boolean
  #at = 0

  constructor(bytes: Buffer, flexible = false) {
    this.#bytes = bytes
    this.#flexible = flexible
  }

  int8(): number {
    return this.#bytes.readInt8(this.#take(1))
  }

  int16(): number {
    return this.#bytes.readInt16BE(this.#take(2))
  }

  int32(): number {
    return this.#bytes.readInt32BE(this.#take(4))
  }

  int64(): bigint {
    return this.#bytes.readBigInt64BE(this.#take(8))
  }

  /** In the form that Kafka's tools print. */
  uuid(): string {
    return this.#bytes.toString('base64url', this.#take(16), this.#at)
  }

  /** Null reads as empty. */
  string(): string {
    const length = this.#flexible ? this.#unsigned() - 1 : this.int16()
    return this.#bytes.toString('utf8', this.#take(Math.max(length, 0)), this.#at)
  }

  /** A view. Null reads as empty. */
  bytes(): Buffer {
    return this.#bytes.subarray(this.#take(this.#count()), this.#at)
  }

  /** An array of structures. Null reads as empty. */
  array<Item>(read: () => Item): Item[] {
    const items: Item[] = []
    for (let left = this.#count(); left > 0; left--) {
      items.push(read())
      this.tags()
    }
    return items
  }

  skip(length: number): this {
    this.#take(length)
    return this
  }

  int32Array(): number[] {
    const length = this.#count()
    const start = this.#take(4 * length)
    return Array.from({ length }, (_, index) => this.#bytes.readInt32BE(start + 4 * index))
  }

  skipInt32Array(): this {
    return this.skip(4 * this.#count())
  }

  tags(): this {
    for (let left = this.#flexible ? this.#unsigned() : 0; left > 0; left--) {
      this.#unsigned()
      this.skip(this.#unsigned())
    }
    return this
  }

  #count(): number {
    return Math.max(this.#flexible ? this.#unsigned() - 1 : this.int32(), 0)
  }

  #unsigned(): number {
    let value = 0
    for (let scale = 1; ; scale *= 0x80) {
      const byte = this.int8()
      value += (byte & 0x7f) * scale
      if (byte >= 0) return value
    }
  }

  #take(length: number): number {
    const start = this.#at
    if (!(length <= this.#bytes.length - start)) throw new RangeError('it ends too early')
    this.#at += length
    return start
  }
}
