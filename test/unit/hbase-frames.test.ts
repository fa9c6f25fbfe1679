import { once } from 'node:events'
import { createServer } from 'node:net'
import { buffer } from 'node:stream/consumers'
import t from 'tap'
import { FramedSocket } from '../../connectors/hbase/client/framed-socket.ts'

const MB = 1024 * 1024

async function connectToReader(t, listener = {}) {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => server.close())
  const socket = new FramedSocket(`127.0.0.1:${server.address().port}`, { onFrame() {}, onEnd() {}, ...listener })
  t.teardown(() => socket.end(new Error('The test is over')))
  const [accepted] = await once(server, 'connection')
  return { socket, accepted }
}

function framed(body) {
  const length = Buffer.alloc(4)
  length.writeUInt32BE(body.length)
  return Buffer.concat([length, body])
}

t.test('frames that wait behind each other arrive as they were, though they share memory', async (t) => {
  const { socket, accepted } = await connectToReader(t)
  // Larger than a socket takes at once, tiny, equal to the one before, and beyond what is kept.
  const bodies = [5 * MB, 1, 5 * MB, 5 * MB, 8 * MB, 300, 6 * MB].map((size, index) => Buffer.alloc(size, index + 1))
  const expected = Buffer.concat(bodies.map(framed))
  for (const body of bodies) socket.send([body.subarray(0, 1), body.subarray(1)])

  const chunks = []
  for await (const chunk of accepted) {
    chunks.push(chunk)
    if (accepted.bytesRead >= expected.length && accepted.readableLength === 0) break
  }
  t.ok(Buffer.concat(chunks).equals(expected))
})

t.test('a frame that is stopped lacks its last byte, and those behind it never leave', async (t) => {
  const ends = []
  const beforeLastByte = () => {
    throw new Error('No longer the owner')
  }
  const { socket, accepted } = await connectToReader(t, { beforeLastByte, onEnd: (error) => ends.push(error.message) })
  socket.send([Buffer.from('first')])
  socket.send([Buffer.from('second')])

  t.strictSame(await buffer(accepted), framed(Buffer.from('first')).subarray(0, -1))
  t.strictSame(ends, ['No longer the owner'])
})
