// Java's console producer takes a JVM for each topic and encodes as it sends. This one does neither.
import { createSecurity } from '../../runtime/kafka/security/index.ts'
import { Cluster } from '../../runtime/kafka/network/cluster.ts'
import { encodeBatch } from '../../runtime/kafka/produce/encode-batch.ts'
import { partitionForKey } from '../../runtime/kafka/produce/producer.ts'
import { check } from '../../runtime/kafka/protocol/error-codes.ts'
import { produce } from '../../runtime/kafka/protocol/topic-calls.ts'
import { clientSettings, type Address } from '../../runtime/kafka/settings.ts'
import type { TopicPartition } from '../../sdk/index.ts'
import type { Lab } from './lab.ts'
import { batches } from './postgres-course.ts'
import { silent } from './silent.ts'
import type { Stream, WireRecord } from './stream.ts'

/** A request that appends one batch to one partition, encoded and ready to send. */
export type ReadyBatch = ReturnType<typeof produce>

const timeoutMs = 120_000
const usualBatchBytes = 64 * 1024
const batchesInFlight = 32

/** A partition's last batch ends with `records`, and its others once they hold `batchBytes`. */
export function* readyBatches(
  records: Iterable<WireRecord>,
  partitionCounts: Stream['topics'],
  batchBytes: number,
): Generator<ReadyBatch> {
  const open = new Map<
    string,
    { to: TopicPartition; bytes: number; contents: Parameters<typeof encodeBatch>[0][0][] }
  >()
  for (const { topic, ...record } of records) {
    const [key, value] = [Buffer.from(record.key ?? ''), Buffer.from(record.value)]
    const headers = record.headers.map(([name, text]) => ({ key: name, value: Buffer.from(text) }))
    const partitionCount = partitionCounts[topic] ?? 1
    const partition = partitionCount > 1 ? partitionForKey(key, partitionCount) : 0
    const name = `${topic}:${partition}`
    const batch = open.get(name) ?? { to: { topic, partition }, bytes: 0, contents: [] }
    open.set(name, batch)
    batch.contents.push({ key: record.key === null ? null : key, value, headers })
    batch.bytes += key.length + value.length
    if (batch.bytes < batchBytes) continue
    open.delete(name)
    yield produce(batch.to, encodeBatch(batch.contents, Date.now()), timeoutMs)
  }
  for (const { to, contents } of open.values()) yield produce(to, encodeBatch(contents, Date.now()), timeoutMs)
}

/** Sends to the lab's one broker on one connection, so batches are appended in the order of the calls. */
export class BatchProducer {
  readonly #cluster: Cluster

  constructor(bootstrap: string) {
    const properties = { 'bootstrap.servers': bootstrap, 'request.timeout.ms': String(timeoutMs) }
    this.#cluster = new Cluster(clientSettings(properties), createSecurity(properties), silent)
  }

  async send(ready: readonly ReadyBatch[]): Promise<void> {
    const link = this.#cluster.sharedLink(this.#cluster.settings.bootstrap[0] as Address)
    const replies = await Promise.all(ready.map((batch) => link.send(batch, new AbortController().signal)))
    for (const { errorCode } of replies) check(errorCode, 'write a batch')
  }

  close(): void {
    this.#cluster.close()
  }
}

/** Stands in for a stream's `produce`. */
export async function produceInBatches(
  { bootstrap }: Lab,
  stream: Pick<Stream, 'topics' | 'records'>,
  report: (detail: string) => void,
): Promise<number> {
  let sent = 0
  function* counted(): Generator<WireRecord> {
    for (const record of stream.records()) {
      sent++
      yield record
    }
  }
  const producer = new BatchProducer(bootstrap)
  try {
    for (const group of batches(readyBatches(counted(), stream.topics, usualBatchBytes), batchesInFlight)) {
      await producer.send(group)
      report(`${sent} records`)
    }
  } finally {
    producer.close()
  }
  return sent
}
