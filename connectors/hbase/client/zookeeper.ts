import { FatalError, RetriableError } from '../../../sdk/index.ts'
import { addressOf, type Address } from './address.ts'
import { ACCESS_HINT } from './faults.ts'
import { FramedSocket } from './framed-socket.ts'
import { messageType, STORED_MAGIC, type ServerMessage } from './protocol.ts'

const TIMEOUT_MS = 15_000
const [GET_DATA, CLOSE_SESSION] = [4, -11]
const [NO_NODE, NO_AUTH] = [-101, -102]
/** A reply starts with the request's id, a transaction id and an error code. */
const [ERROR_AT, REPLY_START] = [12, 16]

function int32s(...values: number[]): Buffer {
  const bytes = Buffer.alloc(4 * values.length)
  values.forEach((value, index) => bytes.writeInt32BE(value, 4 * index))
  return bytes
}

/** No version, transaction or session so far, a blank password, and no wish for a read-only server. */
const NEW_SESSION = [int32s(0, 0, 0, TIMEOUT_MS, 0, 0, 16), Buffer.alloc(16), Buffer.of(0)]

/** Asks for one node in a session of its own. Lookups are too rare to be worth keeping one alive. */
function getData(server: Address, path: string, signal: AbortSignal): Promise<Buffer> {
  signal.throwIfAborted()
  return new Promise((resolve, reject) => {
    const frames: Buffer[] = []
    const giveUp = (): void => socket.fail('ZooKeeper did not answer in time')
    const timer = setTimeout(giveUp, TIMEOUT_MS)
    const socket = new FramedSocket(server, {
      onFrame(frame) {
        frames.push(frame)
        const name = Buffer.from(path)
        if (frames.length === 1) socket.send([int32s(1, GET_DATA, name.length), name, Buffer.of(0)])
        else if (frames.length === 2) socket.send([int32s(2, CLOSE_SESSION)])
        else socket.fail('the session is over')
      },
      onEnd(error) {
        clearTimeout(timer)
        signal.removeEventListener('abort', giveUp)
        const [, reply] = frames
        if (reply && reply.length >= REPLY_START) resolve(reply)
        else reject(error)
      },
    })
    signal.addEventListener('abort', giveUp)
    socket.send(NEW_SESSION)
  })
}

/** The server that one of HBase's nodes names. */
export async function readServerNode(server: Address, path: string, signal: AbortSignal): Promise<Address> {
  const reply = await getData(server, path, signal)
  const code = reply.readInt32BE(ERROR_AT)
  if (code === NO_AUTH) throw new FatalError(`ZooKeeper does not let us read ${path}`, { hint: ACCESS_HINT })
  if (code === NO_NODE) {
    throw new RetriableError(`ZooKeeper has no ${path}: HBase is down, or zookeeper.znode.parent is wrong`)
  }
  if (code !== 0) throw new RetriableError(`ZooKeeper answered with error ${code} for ${path}`)
  try {
    const data = reply.subarray(REPLY_START + 4, REPLY_START + 4 + reply.readInt32BE(REPLY_START))
    // HBase puts 0xFF and the writer's id, with its length, in front.
    const message = data.subarray(5 + data.readUInt32BE(1) + STORED_MAGIC.length)
    return addressOf((messageType('ServerReply').decode(message) as unknown as { server: ServerMessage }).server)
  } catch (error) {
    throw new RetriableError(`ZooKeeper's ${path} does not name an HBase server`, { cause: error })
  }
}
