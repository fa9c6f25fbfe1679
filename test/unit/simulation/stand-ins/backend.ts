import type { Backend } from '../../../../runtime/cluster/backend.ts'
import type { KafkaClient } from '../../../../runtime/kafka/index.ts'
import { outlast } from '../../../../runtime/kafka/waiting.ts'
import { Connection } from '../network.ts'
import type { SimulatedWorker } from '../worker.ts'

/** A worker's way to the model's config and status topics. It follows them until `closed` fires. */
export function modelBackend(worker: SimulatedWorker, client: KafkaClient, closed: AbortSignal): Backend {
  const { world, kafka } = worker.site
  return {
    prepare: async () => {},
    joinGroup: (options) => client.joinGroup(options),
    follow(topic, { onEntry }) {
      const connection = new Connection(world, worker, kafka)
      const { entries, followers } = kafka.journals[topic]
      let next = 0
      const catchUp = async (signal: AbortSignal) => {
        const readEnd = () => connection.send(() => entries.length, signal)
        const end = await outlast(readEnd, () => {}, signal)
        while (next < end) onEntry(entries[next], next++)
      }
      const follow = () => world.after(0, worker, () => void catchUp(closed).catch(() => {}))
      followers.add(follow)
      closed.addEventListener('abort', () => followers.delete(follow))
      return { catchUp, append: (added, signal) => connection.send(() => kafka.note(topic, added), signal) }
    },
  }
}
