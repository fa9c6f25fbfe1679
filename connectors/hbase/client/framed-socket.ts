import { connect, type Socket } from 'node:net'
import { messageOf, RetriableError } from '../../../sdk/index.ts'
import { parseAddress, type Address } from './address.ts'

const MAX_FRAME_BYTES = 64 * 1024 * 1024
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
  readonly #outgoing: Buffer[] = []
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

  send(parts: readonly Uint8Array[]): void {
    const frame = Buffer.concat([Buffer.alloc(4), ...parts])
    frame.writeUInt32BE(frame.length - 4)
    if (this.#outgoing.push(frame) === 1) this.#write(frame)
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

  #write(frame: Buffer): void {
    this.#socket.write(frame.subarray(0, -1), (failure) => {
      if (failure || this.#hasEnded) return
      try {
        this.#listener.beforeLastByte?.()
      } catch (error) {
        this.end(error as Error)
        return
      }
      this.#socket.write(frame.subarray(-1))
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
