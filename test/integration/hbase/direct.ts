import type { Test } from 'tap'
import { hbaseSink } from '../../../connectors/hbase/index.ts'
import type { Batch, Provenance, SinkContext, SinkDefinition, SinkRecord } from '../../../sdk/index.ts'
import { testRecord } from '../../../sdk/testing/index.ts'

const bytesOf = (value: unknown) =>
  typeof value === 'string' || value instanceof Uint8Array ? Buffer.from(value) : null

/** Opens a sink with no runtime around it, so that a test decides where batches end. Offsets count up unless given. */
export async function openSink(
  t: Test,
  raw: Record<string, string>,
  definition: SinkDefinition = hbaseSink,
  topics: string[] = [],
) {
  const counters: Record<string, number> = {}
  const { signal } = new AbortController()
  const context: SinkContext = {
    connector: 'test',
    transactionFormat: null,
    rawConfig: raw,
    taskId: 0,
    topics,
    signal,
    log: { debug() {}, info() {}, warn() {}, error() {} },
    count: (event, by = 1) => void (counters[event] = (counters[event] ?? 0) + by),
    waitingFor() {},
    checkOwnership() {},
    extension: () => Promise.reject(new Error('There are no extensions')),
  }
  const config = definition.config.parse(raw)
  const encode = await definition.encoder!(config, () => undefined, context)
  const sink = await definition.open(config, context)
  t.teardown(() => sink.close())
  let nextOffset = 0n

  async function write(...changes: Partial<SinkRecord>[]) {
    const records = changes.flatMap((fields) => {
      const record = testRecord({ offset: nextOffset++, timestamp: 1000, ...fields })
      const encoded = encode(record, { key: bytesOf(record.key), value: bytesOf(record.value) })
      // As in the runtime, the bytes are copied before the encoder uses their memory again.
      const { origin, offset } = record
      return [encoded ?? []]
        .flat()
        .map((one) => ({ ...one, data: Buffer.from(one.data), origin, offset, transaction: null }))
    })
    const batch: Batch<Provenance> = {
      records,
      transactions: [],
      checkpoint: [],
      async *chunks() {
        yield records
      },
      reject: (_record, error) => Promise.reject(error as Error),
    }
    await sink.write(batch, signal)
  }
  return { write, counters }
}
