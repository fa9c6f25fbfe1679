// A preview's work in a pool thread.
import { IndexedRecord, messageOf, toFault, type Encoded, type RawRecord, type SinkRecord } from '../../sdk/index.ts'
import { toEnvelope } from '../../sdk/json/envelope.ts'
import { PlanCache } from '../pipeline/plan-cache.ts'
import { loadUse } from '../pipeline/plugin-use.ts'
import { Stages, type RecordBytes } from '../pipeline/stages.ts'
import { createMarking } from '../transactions/markings.ts'
import type { PreviewJob, PreviewRecord, PreviewReply, PreviewResult, ShownRecord, SinkSpec } from './contract.ts'
import { readable } from './readable.ts'

/** The part of a sink that needs no connection. */
interface DrySink {
  /** False for a transaction's own markers, which never reach the transforms. */
  readonly takes: (record: IndexedRecord) => boolean
  readonly writesFor: ((record: SinkRecord, raw: RawRecord) => unknown[]) | undefined
}

function asBuffer(bytes: Uint8Array | null): Buffer | null {
  return bytes && Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

function endToEnd({ key, value }: RawRecord): RecordBytes {
  const bytes = Buffer.concat([key, value].filter((part) => part !== null))
  return {
    bytes,
    keyStart: 0,
    keyLength: key?.length ?? -1,
    valueStart: key?.length ?? 0,
    valueLength: value?.length ?? -1,
  }
}

function describePlainly({ target, key, data }: Encoded): unknown {
  return { target, key, data: typeof data === 'string' ? data : { base64: Buffer.from(data).toString('base64') } }
}

async function createDrySink({ use, transactions, context }: SinkSpec, plans: PlanCache): Promise<DrySink> {
  const { definition, config } = await loadUse('sink', use)
  const marking = createMarking(transactions)
  const encode = await definition.encoder?.(config, plans.lookUp, context)
  // A plugin's description is made plain here, so that it cannot fail the whole answer later.
  const describe = (encoded: Encoded): unknown =>
    JSON.parse(JSON.stringify(definition.describe?.(encoded) ?? describePlainly(encoded)))
  return {
    takes: (record) => marking?.isData(marking.read(record)) ?? true,
    writesFor: encode && ((record, raw) => [encode(record, raw) ?? []].flat().map(describe)),
  }
}

function shown(record: SinkRecord): ShownRecord {
  return {
    topic: record.topic,
    timestamp: record.timestamp,
    key: toEnvelope(record.keySchema, record.key),
    value: toEnvelope(record.valueSchema, record.value),
    headers: record.headers.map(({ key, schema, value }) => [key, toEnvelope(schema, value)]),
  }
}

async function resultOf(
  given: PreviewRecord,
  stages: Stages,
  sink: DrySink | null,
  showsBefore: boolean,
): Promise<PreviewResult> {
  const { topic, partition, offset, timestamp } = given
  const raw = { key: asBuffer(given.key), value: asBuffer(given.value) }
  const rawHeaders = given.headers.map(({ key, value }) => ({ key, value: asBuffer(value) }))
  let stage: NonNullable<PreviewResult['error']> = 'convert'
  let result: PreviewResult = {}
  try {
    const headers = stages.convertHeaders(rawHeaders, topic)
    const origin = { topic, partition }
    const indexed = Object.assign(new IndexedRecord(), {
      ...origin,
      origin,
      place: { offset },
      timestamp,
      headers,
      raw,
    })
    await stages.convert(indexed, endToEnd(raw))
    if (showsBefore) result = { before: shown(indexed.build()), readable: readable(indexed.build()) }
    if (sink && !sink.takes(indexed)) return { ...result, dropped: true }
    stage = 'transform'
    if (!stages.transform(indexed)) return { ...result, dropped: true }
    const record = indexed.build()
    result = { ...result, record: shown(record) }
    stage = 'write'
    return sink?.writesFor ? { ...result, writes: sink.writesFor(record, raw) } : result
  } catch (error) {
    return { ...result, error: stage, message: messageOf(error) }
  }
}

export default async function runPreview(job: PreviewJob): Promise<PreviewReply> {
  try {
    const plans = new PlanCache()
    if (job.sink) plans.learn(job.sink.plans)
    const stages = await Stages.create(job.stages)
    const sink = job.sink && (await createDrySink(job.sink, plans))
    const results: PreviewResult[] = []
    for (const record of job.records) results.push(await resultOf(record, stages, sink, job.showsBefore))
    return { results, unplanned: [...plans.missing] }
  } catch (error) {
    return { fault: toFault(error) }
  }
}
