import protobuf from 'protobufjs'
import { RetriableError } from '../../../sdk/index.ts'
import type { Address } from './address.ts'
import { classify } from './faults.ts'
import { FramedSocket } from './framed-socket.ts'
import { messageType, METHODS, type Method, type Replies, type ReplyHeader } from './protocol.ts'

/** The magic, protocol version 0, and simple authentication. */
const PREAMBLE = Buffer.from('HBas\x00\x50', 'latin1')
const CODEC = 'org.apache.hadoop.hbase.codec.KeyValueCodec'
const MAX_CALL_ID = 2 ** 31 - 1

export interface Reply<Body> {
  readonly body: Body
  /** The cells that came with it. */
  readonly block: Buffer
}

export interface ConnectionOptions {
  readonly user: string
  readonly rpcTimeoutMs: number
  /** Called just before each call has left in full, which it stops by throwing. */
  readonly checkOwnership: () => void
}

interface Call {
  readonly replyType: protobuf.Type
  readonly timer: NodeJS.Timeout
  resolve(reply: Reply<unknown>): void
  reject(error: Error): void
}

/** Calls to one service of one server, any number at a time. Once it has failed it stays so. */
export class Connection {
  readonly #socket: FramedSocket
  readonly #timeoutMs: number
  readonly #calls = new Map<number, Call>()
  #lastId = 0
  #failure: Error | undefined

  constructor(address: Address, service: string, { user, rpcTimeoutMs, checkOwnership }: ConnectionOptions) {
    this.#timeoutMs = rpcTimeoutMs
    this.#socket = new FramedSocket(
      address,
      {
        onFrame: (frame) => this.#answer(frame),
        onEnd: (error) => this.#failCalls(error),
        beforeLastByte: checkOwnership,
      },
      PREAMBLE,
    )
    this.#socket.send([
      messageType('ConnectionHeader')
        .encode({ user: { name: user }, service, codec: CODEC })
        .finish(),
    ])
  }

  get hasFailed(): boolean {
    return this.#failure !== undefined
  }

  call<M extends Method>(method: M, request: object, cells: readonly Uint8Array[]): Promise<Reply<Replies[M]>> {
    if (this.#failure) return Promise.reject(this.#failure)
    const [, requestType, replyType] = METHODS[method]
    const id = (this.#lastId = (this.#lastId % MAX_CALL_ID) + 1)
    const length = cells.reduce((sum, block) => sum + block.length, 0)
    const header = { id, method, hasRequest: true, timeoutMs: this.#timeoutMs, block: length > 0 ? { length } : null }
    this.#socket.send([
      messageType('CallHeader').encodeDelimited(header).finish(),
      messageType(requestType).encodeDelimited(request).finish(),
      ...cells,
    ])
    return new Promise((resolve, reject) => {
      const giveUp = (): void => this.#socket.fail(`it did not answer ${method} within ${this.#timeoutMs} ms`)
      const timer = setTimeout(giveUp, this.#timeoutMs)
      this.#calls.set(id, { replyType: messageType(replyType), timer, resolve: resolve as Call['resolve'], reject })
    })
  }

  close(): void {
    this.#socket.end(new RetriableError('The connection to HBase was closed'))
  }

  #answer(frame: Buffer): void {
    const reader = protobuf.Reader.create(frame)
    const { id, exception, block } = messageType('ReplyHeader').decodeDelimited(reader) as unknown as ReplyHeader
    const call = this.#calls.get(id)
    if (!call) {
      // A server that turns down the connection itself says so under an id of its own.
      if (!exception) throw new Error(`there was no call ${id}`)
      this.#socket.end(classify(exception))
      return
    }
    if (exception) call.reject(classify(exception))
    else {
      const body = call.replyType.decodeDelimited(reader)
      call.resolve({ body, block: frame.subarray(frame.length - (block?.length ?? 0)) })
    }
    clearTimeout(call.timer)
    this.#calls.delete(id)
  }

  #failCalls(error: Error): void {
    this.#failure = error
    for (const call of this.#calls.values()) {
      clearTimeout(call.timer)
      call.reject(error)
    }
    this.#calls.clear()
  }
}
