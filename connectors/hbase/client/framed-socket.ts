import { connect, type Socket } from 'node:net'
import { messageOf, RetriableError } from '../../../sdk/index.ts'
import { parseAddress, type Address } from './address.ts'

const MAX_FRAME_BYTES = 64 * 1024 * 1024
const MAX_KEPT_BYTES = 7 * 1024 * 1024
const CONNECT_TIMEOUT_MS = 10_000
const KEEP_ALIVE_MS = 30_000

export interface FrameListener {
  /** Throwing ends the connection. */
  onFrame(frame: Buffer): void
  /** Called before the last byte of each frame leaves, without which the server does nothing. Throwing ends it too. */
  beforeLastByte?(): void
  /** Called once, however it ends. */
  onEnd(error: Error): void
}

/** A connection whose messages each follow their length, as both HBase's and ZooKeeper's do. */
export class FramedSocket {
  readonly #address: Address
  readonly #listener: FrameListener
  readonly #socket: Socket
  /** The first is on its way. */
  readonly #outgoing: (readonly Uint8Array[])[] = []
  /** Every frame is put together here, since fresh memory costs page faults and garbage collections. */
  #kept = Buffer.alloc(0)
  #chunks: Buffer[] = []
  #buffered = 0
  #needed = 4
  #hasEnded = false

  constructor(address: Address, listener: FrameListener, preamble?: Uint8Array) {
    this.#address = address
    this.#listener = listener
    const options = { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS }
    this.#socket = connect({ ...parseAddress(address), ...options, timeout: CONNECT_TIMEOUT_MS })
      .once('connect', () => this.#socket.setTimeout(0))
      .on('timeout', () => this.fail('it did not accept the connection in time'))
      .on('data', (chunk: Buffer) => this.#receive(chunk))
      .on('error', (error) => this.fail(messageOf(error)))
      .on('close', () => this.fail('it closed the connection'))
    if (preamble) this.#socket.write(preamble)
  }

  /** The parts must not change afterwards. */
  send(parts: readonly Uint8Array[]): void {
    if (this.#outgoing.push(parts) === 1) this.#write(parts)
  }

  fail(reason: string): void {
    this.end(new RetriableError(`Cannot reach ${this.#address}: ${reason}`))
  }

  end(error: Error): void {
    if (this.#hasEnded) return
    this.#hasEnded = true
    this.#socket.destroy()
    this.#listener.onEnd(error)
  }

  #frameOf(parts: readonly Uint8Array[]): Buffer {
    const size = parts.reduce((sum, part) => sum + part.length, 4)
    if (size > this.#kept.length && size <= MAX_KEPT_BYTES) {
      this.#kept = Buffer.allocUnsafeSlow(Math.min(MAX_KEPT_BYTES, size + (size >>> 2)))
    }
    const frame = size <= this.#kept.length ? this.#kept.subarray(0, size) : Buffer.allocUnsafeSlow(size)
    let at = frame.writeUInt32BE(size - 4)
    for (const part of parts) {
      frame.set(part, at)
      at += part.length
    }
    return frame
  }

  #write(parts: readonly Uint8Array[]): void {
    const frame = this.#frameOf(parts)
    this.#socket.write(frame.subarray(0, -1), (failure) => {
      if (failure || this.#hasEnded) return
      try {
        this.#listener.beforeLastByte?.()
      } catch (error) {
        this.end(error as Error)
        return
      }
      // A copy, as the next frame takes this one's place.
      this.#socket.write(Buffer.from(frame.subarray(-1)))
      this.#outgoing.shift()
      if (this.#outgoing[0]) this.#write(this.#outgoing[0])
    })
  }

  #receive(chunk: Buffer): void {
    this.#chunks.push(chunk)
    this.#buffered += chunk.length
    if (this.#buffered < this.#needed) return
    let rest = Buffer.concat(this.#chunks)
    try {
      while (!this.#hasEnded) {
        this.#needed = 4 + (rest.length < 4 ? 0 : rest.readUInt32BE())
        if (this.#needed > MAX_FRAME_BYTES) throw new Error('it may speak another protocol')
        if (rest.length < this.#needed) break
        this.#listener.onFrame(rest.subarray(4, this.#needed))
        rest = rest.subarray(this.#needed)
      }
    } catch (error) {
      this.fail(`its answer cannot be read: ${messageOf(error)}`)
    }
    this.#chunks = [rest]
    this.#buffered = rest.length
  }
}
