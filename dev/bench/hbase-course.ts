import { randomBytes } from 'node:crypto'
import { startServer } from '../services/server.ts'
import hbase from '../services/servers/hbase.ts'
import { startJavaClient } from '../services/servers/hbase/java-client.ts'
import { pacedCompletion } from './paced-completion.ts'
import { streamPrefix, type Stream } from './stream.ts'
import type { Course } from './workload.ts'

const messagesAtFullScale = 300_000
const valueBytes = 1024
const splitKeys = ['25', '5', '75']
/** A new server gets faster for this many runs, which would favour whoever goes last. */
const warmUpRuns = 3
/** Faster than any one region server writes. */
const mostMessagesPerMs = 200
const counts = 'counts'

function archiveStream(changes: number): Stream & { topic: string } {
  const prefix = streamPrefix('archive', changes)
  const [topic, value] = [`${prefix}.messages`, 'x'.repeat(valueBytes)]
  function* records(): ReturnType<Stream['records']> {
    for (let row = 0; row < changes; row++) {
      yield { topic, key: Array.from(String(row)).reverse().join(''), value, headers: [] }
    }
  }
  return { prefix, topic, topics: { [topic]: 4 }, changes, records }
}

/** @param putsPerList How many puts the floor hands to the Java client at a time. */
export async function hbaseCourse(scale: number, putsPerList: number): Promise<Course> {
  const stream = archiveStream(Math.ceil(messagesAtFullScale * scale))
  const { topic, changes } = stream
  // One server and one client serve all rounds, so that both are warm. They end with this process.
  const { address } = await startServer('hbase', hbase, { jvmFlags: [], withoutGateway: true })
  const client = await startJavaClient(address, [])
  for (let run = 0; run < warmUpRuns; run++) {
    await client.ask('create', 'warm_up', ...splitKeys)
    await client.ask('put', 'warm_up', topic, changes, valueBytes, putsPerList)
    await client.ask('drop', 'warm_up')
  }
  await client.ask('create', counts, 'z')
  return {
    stream,
    async newTarget() {
      const table = `bench_${randomBytes(4).toString('hex')}`
      await client.ask('create', table, ...splitKeys)
      const penstock = {
        'connector.class': 'HBaseSink',
        topics: topic,
        'hbase.zookeeper.quorum': `${address.host}:${address.zooKeeperPort}`,
        'table.name.format': table,
        'counter.table': counts,
        'counter.family': 'topic',
        'counter.qualifier': table,
      }
      const count = async (): Promise<number> => Number(await client.ask('counter', counts, topic, table))
      return {
        configs: { penstock },
        async floor() {
          await client.ask('put', table, topic, changes, valueBytes, putsPerList)
        },
        // The sink raises its count only after the messages are durable.
        ...pacedCompletion(count, changes, mostMessagesPerMs),
        async verify() {
          const [found, expected] = [await client.ask('count', table), `${changes} ${changes * valueBytes}`]
          if (found !== expected) throw new Error(`The versions and their bytes are ${found}, and not ${expected}`)
        },
        async close() {
          await client.ask('drop', table)
        },
      }
    },
  }
}
