import { spawn } from 'node:child_process'
import { once } from 'node:events'
import type { Admin } from 'kafkajs'
import { java } from '../services/java.ts'
import { step } from '../services/progress.ts'
import { kafkaClassPath } from '../services/servers/kafka.ts'
import { until } from '../services/wait.ts'
import type { Lab } from './lab.ts'
import type { Stream, WireRecord } from './stream.ts'

/** Makes sure that the broker holds the stream. Its data is kept between runs, so this seldom has work to do. */
export async function provideStream({ admin, bootstrap }: Lab, stream: Stream): Promise<void> {
  // An empty topic, created last, tells a finished stream from an interrupted one.
  const finished = `${stream.prefix}-finished`
  const existing = await admin.listTopics()
  if (existing.includes(finished)) return
  await deleteTopics(
    admin,
    existing.filter((topic) => topic in stream.topics),
  )
  await createTopics(admin, stream.topics)
  const sent = await step(
    `Generating ${stream.prefix}`,
    (report) => stream.produce?.(report) ?? produce(bootstrap, stream, report),
  )
  const stored = await countRecords(admin, Object.keys(stream.topics))
  if (stored !== sent) throw new Error(`${sent} records were generated for ${stream.prefix}, but Kafka holds ${stored}`)
  await createTopics(admin, { [finished]: 1 })
}

export async function createTopics(admin: Admin, partitions: Stream['topics']): Promise<void> {
  const topics = Object.entries(partitions).map(([topic, numPartitions]) => ({ topic, numPartitions }))
  await admin.createTopics({ topics, waitForLeaders: false, timeout: 60_000 })
  for (const { topic } of topics) await until(() => admin.fetchTopicOffsets(topic), `the leaders of ${topic}`)
}

export async function deleteTopics(admin: Admin, topics: string[]): Promise<void> {
  if (topics.length > 0) await admin.deleteTopics({ topics, timeout: 60_000 })
}

export async function countRecords(admin: Admin, topics: readonly string[]): Promise<number> {
  const partitions = await Promise.all(topics.map((topic) => admin.fetchTopicOffsets(topic)))
  return partitions.flat().reduce((sum, { high }) => sum + Number(high), 0)
}

type Written = Pick<Stream, 'topics' | 'compression' | 'records'>

/** Java's own producer does the writing, so batches, partitions and compression are those of a real source. */
export async function produce(bootstrap: string, stream: Written, report?: (detail: string) => void): Promise<number> {
  const command = [await java(), await kafkaClassPath()] as const
  const producers = new Map(
    Object.keys(stream.topics).map((topic) => [topic, new ConsoleProducer(command, bootstrap, topic, stream)]),
  )
  let sent = 0
  for (const record of stream.records()) {
    const producer = producers.get(record.topic)
    if (!producer) throw new Error(`${record.topic} is not among the stream's topics`)
    if (!producer.send(record)) await producer.drained()
    if (++sent % 10_000 === 0) report?.(`${sent} records`)
  }
  await Promise.all([...producers.values()].map((producer) => producer.close()))
  return sent
}

const nullMarker = '<null>'
const headersEnd = '\u0001'
const writeSize = 1 << 18

class ConsoleProducer {
  readonly #process
  readonly #ended: Promise<unknown>
  #pending = ''

  constructor([program, classPath]: readonly [string, string], bootstrap: string, topic: string, stream: Written) {
    // With `ignore.error`, a line may have no headers.
    const reader = ['parse.key=true', 'parse.headers=true', 'ignore.error=true']
    reader.push(`headers.delimiter=${headersEnd}`, `null.marker=${nullMarker}`)
    const args = [
      ...['-XX:+UseSerialGC', '-Xmx256m', '-cp', classPath, 'org.apache.kafka.tools.ConsoleProducer'],
      ...['--bootstrap-server', bootstrap, '--topic', topic, '--compression-codec', stream.compression ?? 'none'],
      ...reader.flatMap((property) => ['--reader-property', property]),
    ]
    this.#process = spawn(program, args, { stdio: ['pipe', 'inherit', 'inherit'] })
    this.#ended = once(this.#process, 'exit')
  }

  /** Returns false when the caller should wait for `drained`. */
  send({ key, value, headers }: WireRecord): boolean {
    if (headers.length > 0) this.#pending += headers.map((header) => header.join(':')).join() + headersEnd
    this.#pending += `${key ?? nullMarker}\t${value}\n`
    if (this.#pending.length < writeSize) return true
    const hasRoom = this.#process.stdin.write(this.#pending)
    this.#pending = ''
    return hasRoom
  }

  async drained(): Promise<void> {
    await once(this.#process.stdin, 'drain')
  }

  async close(): Promise<void> {
    this.#process.stdin.end(this.#pending)
    await this.#ended
  }
}
