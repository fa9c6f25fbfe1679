import type { Fetcher, FetcherOptions, KafkaClient, Chunk } from '../../../../runtime/kafka/index.ts'
import type { TopicPartition } from '../../../../sdk/index.ts'

/** As much as one reply from a broker holds. */
const replyBytes = 4 * 1024 * 1024

/** The whole of a partition, as the real fetcher hands it over. */
export function fetchAll(client: KafkaClient, partition: TopicPartition): Promise<Chunk[]> {
  return new Promise((resolve, reject) => {
    const chunks: Chunk[] = []
    const fetcher = client.fetcher({
      isolation: 'read_committed',
      onChunk(chunk) {
        chunks.push(chunk)
        if (chunk.nextOffset < chunk.endOffset) return
        fetcher.close()
        resolve(chunks)
      },
      onPositionLost: ({ cause }) => reject(new Error(`Cannot read ${partition.topic}: ${cause}`)),
      onWaiting: () => undefined,
      onFailed: reject,
    })
    fetcher.add(partition, 0n)
  })
}

/** Hands one partition's chunks over again, a reply's worth in each turn of the event loop, unless it is paused. */
export function memoryFetcher(chunks: readonly Chunk[], { onChunk }: FetcherOptions): Fetcher {
  let next = 0
  let turn: NodeJS.Immediate | undefined
  const reply = (): void => {
    turn = next < chunks.length ? setImmediate(reply) : undefined
    for (let bytes = 0, chunk = chunks[next]; chunk && bytes < replyBytes; chunk = chunks[next]) {
      next++
      bytes += chunk.byteLength
      onChunk(chunk)
    }
  }
  const resume = (): void => {
    turn ??= setImmediate(reply)
  }
  const pause = (): void => {
    clearImmediate(turn)
    turn = undefined
  }
  // A real fetcher reuses the buffers, so freeing them is no cost of the pipeline's.
  const spent: unknown[] = []
  return { add: resume, resume, pause, remove: pause, close: pause, recycle: (buffer) => void spent.push(buffer) }
}
