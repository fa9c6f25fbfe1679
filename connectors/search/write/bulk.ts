/** One action of a bulk request. Writes with the same `key` are applied in their order. */
export interface Write {
  readonly key: string
  readonly data: string | Uint8Array
  /** Set if the data must be completed from the stored document before it is sent. */
  readonly merge?: object
}

/** The writes of one request. */
export interface Bulk<W> {
  readonly length: number
  /** The length of their data. */
  readonly size: number
  readonly hasMerges: boolean
  add(write: W): void
  body(): Buffer
  writes(): readonly W[]
  /** The server has applied them all, so neither the body nor the writes will be read again. */
  free?(): void
}

/** A bulk that keeps its writes as they are. */
export class WriteList<W extends Write> implements Bulk<W> {
  size = 0
  hasMerges = false
  readonly #writes: W[] = []

  constructor(writes: readonly W[] = []) {
    for (const write of writes) this.add(write)
  }

  get length(): number {
    return this.#writes.length
  }

  add(write: W): void {
    this.#writes.push(write)
    this.size += write.data.length
    if (write.merge) this.hasMerges = true
  }

  body(): Buffer {
    let bytes = 0
    for (const { data } of this.#writes) bytes += Buffer.byteLength(data)
    const body = Buffer.allocUnsafe(bytes)
    let end = 0
    for (const { data } of this.#writes) {
      if (typeof data === 'string') end += body.write(data, end)
      else {
        body.set(data, end)
        end += data.length
      }
    }
    return body
  }

  writes(): readonly W[] {
    return this.#writes
  }
}
