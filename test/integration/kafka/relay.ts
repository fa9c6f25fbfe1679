import { once } from 'node:events'
import { connect, createServer, type Socket } from 'node:net'
import type { Test } from 'tap'

export interface RelayHooks {
  /** May give the body of a reply, in which case the broker never sees the request. */
  onRequest?(request: {
    apiKey: number
    version: number
    body: Buffer
  }): Buffer | undefined | Promise<Buffer | undefined>
  /** May change a reply in place. `body` follows the correlation id. */
  onReply?(reply: { apiKey: number; body: Buffer }): void
  /** May change the broker's first reply, which lists its versions. */
  onVersions?(reply: Buffer): void
}

function onFrames(socket: Socket, handle: (frame: Buffer) => unknown) {
  let pending = Buffer.alloc(0)
  socket.on('data', (chunk) => {
    pending = Buffer.concat([pending, chunk])
    while (pending.length >= 4 && pending.length >= 4 + pending.readInt32BE(0)) {
      const end = 4 + pending.readInt32BE(0)
      handle(pending.subarray(4, end))
      pending = pending.subarray(end)
    }
  })
}

export function withLength(...parts: Buffer[]) {
  const framed = Buffer.concat([Buffer.alloc(4), ...parts])
  framed.writeInt32BE(framed.length - 4)
  return framed
}

/** Lowers the newest version of some requests, by their keys, in a broker's first reply. */
export function capVersions(reply: Buffer, newest: Record<number, number>) {
  for (let at = 10; at < reply.length; at += 6) {
    if (reply.readInt16BE(at) in newest) reply.writeInt16BE(newest[reply.readInt16BE(at)], at + 4)
  }
}

/** Stands before a real broker and plays the parts that it cannot: an older release, a vendor's login. */
export async function startRelay(t: Test, port: number, brokerPort: number, hooks: RelayHooks) {
  const sockets = new Set<Socket>()
  const server = createServer((client) => {
    const broker = connect(brokerPort, '127.0.0.1')
    for (const socket of [client, broker]) {
      sockets.add(socket.on('error', () => {}).on('close', () => [client, broker].map((end) => end.destroy())))
    }
    const apiKeys = new Map<number, number>()
    onFrames(client, async (frame) => {
      apiKeys.set(frame.readInt32BE(4), frame.readInt16BE(0))
      const body = frame.subarray(10 + frame.readInt16BE(8))
      const reply = await hooks.onRequest?.({ apiKey: frame.readInt16BE(0), version: frame.readInt16BE(2), body })
      if (reply) client.write(withLength(frame.subarray(4, 8), reply))
      else broker.write(withLength(frame))
    })
    let replies = 0
    onFrames(broker, (frame) => {
      if (replies++ === 0) hooks.onVersions?.(frame)
      hooks.onReply?.({ apiKey: apiKeys.get(frame.readInt32BE(0)), body: frame.subarray(4) })
      client.write(withLength(frame))
    })
  })
  t.teardown(() => {
    server.close()
    for (const socket of sockets) socket.destroy()
  })
  await once(server.listen(port, '127.0.0.1'), 'listening')
}
