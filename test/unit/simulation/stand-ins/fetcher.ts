import type { Fetcher, FetcherOptions } from '../../../../runtime/kafka/index.ts'
import { chunksOf } from '../../../../runtime/kafka/chunks-of.ts'
import { outlast, sleep } from '../../../../runtime/kafka/waiting.ts'
import { partitionKey } from '../../../../runtime/task/partition-key.ts'
import type { TopicPartition } from '../../../../sdk/index.ts'
import { Connection } from '../network.ts'
import type { SimulatedWorker } from '../worker.ts'

/** Each response holds a random amount of each partition, so they run ahead of each other in every way. */
export function modelFetcher(worker: SimulatedWorker, options: FetcherOptions): Fetcher {
  const { world, kafka } = worker.site
  const { random } = world
  const connection = new Connection(world, worker, kafka)
  const closed = new AbortController()
  const cursors = new Map<string, { partition: TopicPartition; next: number; isPaused: boolean }>()

  async function fetch() {
    const asked = [...cursors.values()].filter(({ isPaused }) => !isPaused && random.chance(0.8))
    const serve = () =>
      asked.map((cursor) => {
        const log = kafka.logOf(cursor.partition)
        const count = 1 + random.below(random.chance(0.2) ? 100 : 4)
        return { cursor, records: log.slice(cursor.next, cursor.next + count), endOffset: BigInt(log.length) }
      })
    const response = await outlast(() => connection.send(serve, closed.signal), options.onWaiting, closed.signal)
    for (const { cursor, records, endOffset } of response) {
      cursor.next += records.length
      if (records.length === 0) options.onIdle?.(cursor.partition, endOffset)
      for (const chunk of chunksOf(records)) options.onChunk({ ...chunk, endOffset })
    }
    return response.some(({ records }) => records.length > 0)
  }

  async function fetchUntilClosed() {
    for (let isBusy = true; ; isBusy = await fetch()) await sleep(isBusy ? 1 : random.below(800), closed.signal)
  }

  fetchUntilClosed().catch((error) => closed.signal.aborted || options.onFailed(error))
  return {
    add: (partition, offset) =>
      cursors.set(partitionKey(partition), { partition, next: Number(offset), isPaused: false }),
    remove: (partition) => cursors.delete(partitionKey(partition)),
    pause: (partition) => (cursors.get(partitionKey(partition))!.isPaused = true),
    resume: (partition) => (cursors.get(partitionKey(partition))!.isPaused = false),
    recycle: (buffer) => new Uint8Array(buffer).fill(0),
    close: () => closed.abort(),
  }
}
