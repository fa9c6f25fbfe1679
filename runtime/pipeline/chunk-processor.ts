import {
  FatalError,
  IndexedChange,
  IndexedRecord,
  isSourceNotice,
  Pattern,
  toFault,
  type Encoded,
  type Encoder,
  type Fault,
  type Header,
  type IndexedEncoder,
  type MaybeIndexed,
  type TopicPartition,
  viewOf,
} from '../../sdk/index.ts'
import type { Chunk } from '../kafka/index.ts'
import { decodeHeaders, openChunk, UnreadableBatchError, type ChunkReader } from '../kafka/records/index.ts'
import { skippedRecords } from '../transactions/config.ts'
import { createMarking } from '../transactions/markings.ts'
import type { Marking, RecordFailure } from '../transactions/contract.ts'
import { errorFrom, lateStartError } from './fault-error.ts'
import { MAX_RESULT_BYTES, type PipelineSpec, type ChunkResult } from './job.ts'
import { ArrivalPacker } from './packing.ts'
import { encodePlain } from './plain-records.ts'
import { PlanCache } from './plan-cache.ts'
import { loadUse } from './plugin-use.ts'
import { StageError, type Stages } from './stages.ts'

/** After so many misses that name no new shape, the rest of the chunk most likely has none either. */
const MAX_FRUITLESS_MISSES = 8

const NO_HEADERS: readonly Header[] = Object.freeze([])

function isEncoded(output: unknown): output is Encoded {
  const { key, data } = (output ?? {}) as Partial<Encoded>
  return typeof key === 'string' && (typeof data === 'string' || data instanceof Uint8Array)
}

function onObjects(encoder: Encoder<unknown>, { sink }: PipelineSpec): IndexedEncoder<unknown> {
  return (record, output) => {
    const { key, value } = record.raw
    const encoded = encoder(record.build(), { key, value })
    if (encoded === null) return
    for (const entry of Array.isArray(encoded) ? (encoded as unknown[]) : [encoded]) {
      if (!isEncoded(entry))
        throw new FatalError(`The encoder of ${sink.name} must return { target, key, data }, a list of those, or null`)
      output.push(entry)
    }
  }
}

function located(fault: Fault, { topic, partition }: TopicPartition, offset: bigint): Fault {
  const message = `At topic ${topic}, partition ${partition}, offset ${offset}: ${fault.message}`
  if (fault.kind !== 'bad-record') return { ...fault, message }
  const hint =
    'This record cannot be read, so its source transaction cannot be told. Correct the converter, or pass the ' +
    `record over with transaction.skip=${topic}:${partition}:${offset}`
  return { ...fault, kind: 'fatal', message, hint }
}

/** The per-record work of one opened sink in one thread: unpack, convert, mark, transform, encode. */
export class ChunkProcessor {
  readonly plans: PlanCache
  readonly #sinkName: string
  readonly #lendsBytes: boolean
  readonly #stages: Stages
  readonly #encoder: IndexedEncoder<unknown>
  readonly #marking: Marking | null
  readonly #isSkipped: ((origin: TopicPartition, offset: bigint) => boolean) | undefined
  readonly #lateStarts: PipelineSpec['lateStarts']
  readonly #change = new IndexedChange(null)
  readonly #record = new IndexedRecord()
  /** Sources tend to put the same headers on every record. */
  #lastHeaders = { topic: '', pattern: new Pattern(Buffer.alloc(0)), headers: NO_HEADERS }

  private constructor(
    spec: PipelineSpec,
    stages: Stages,
    plans: PlanCache,
    encoder: MaybeIndexed<Encoder<unknown>, IndexedEncoder<unknown>>,
  ) {
    this.plans = plans
    this.#sinkName = spec.sink.name
    this.#lendsBytes = spec.lendsBytes
    this.#stages = stages
    this.#lateStarts = spec.lateStarts
    this.#encoder = encoder.indexed ?? onObjects(encoder, spec)
    this.#marking = createMarking(spec.transactions, spec.hasHighWaterMarks)
    this.#isSkipped = spec.transactions['transaction.skip'].length > 0 ? skippedRecords(spec.transactions) : undefined
  }

  static async create(spec: PipelineSpec, stages: Stages): Promise<ChunkProcessor> {
    const plans = new PlanCache()
    const { definition, config } = await loadUse('sink', spec.sink)
    const encoder = (await definition.encoder?.(config, plans.lookUp, spec.context)) ?? encodePlain
    return new ChunkProcessor(spec, stages, plans, encoder)
  }

  /** @param isFirstOffer Then a chunk that lacks a plan may be left unfinished, since it will be offered again. */
  async process(chunk: Chunk, isFirstOffer: boolean, room?: ArrayBuffer): Promise<ChunkResult> {
    try {
      return await this.#process(chunk, isFirstOffer, new ArrivalPacker(room))
    } catch (error) {
      if (!(error instanceof UnreadableBatchError)) throw error
      throw new FatalError(`At topic ${chunk.topic}, partition ${chunk.partition}: ${error.message}`, {
        hint: error.hint ?? '',
      })
    }
  }

  async #process(chunk: Chunk, isFirstOffer: boolean, packer: ArrivalPacker): Promise<ChunkResult> {
    const origin = { topic: chunk.topic, partition: chunk.partition }
    const skipped: bigint[] = []
    let hasRefusals = false
    const result = (nextOffset: bigint, obstacle: Fault | null = null): ChunkResult => ({
      arrivals: packer.pack(this.#marking, this.#lendsBytes),
      size: packer.size,
      nextOffset,
      obstacle,
      skipped,
      hasRefusals,
    })

    this.plans.repeatedMisses = 0
    const lateStart = this.#lateStarts?.find((it) => it.topic === chunk.topic && it.partition === chunk.partition)
    if (lateStart && (await this.#hasChanges(chunk, origin))) throw lateStartError(lateStart)
    const reader = await openChunk(chunk)
    while (reader.nextBatch()) {
      while (reader.nextRecord()) {
        if (isFirstOffer && this.plans.repeatedMisses >= MAX_FRUITLESS_MISSES) return result(reader.offset)
        if (this.#isSkipped?.(origin, reader.offset)) {
          skipped.push(reader.offset)
          continue
        }
        try {
          const waiting = this.#stages.convert(this.#enter(reader, origin), reader)
          if (waiting) await waiting
          if (this.#encode(reader, packer)?.stage === 'TASK_PUT') hasRefusals = true
        } catch (error) {
          const fault = error instanceof StageError ? error.failure.fault : toFault(error, 'bad-record')
          // Without its mark, nobody can tell which source transaction would lack this record.
          if (fault.kind !== 'bad-record' || (this.#marking && !this.#marking.salvage))
            return result(reader.offset, located(fault, origin, reader.offset))
          packer.add(reader, this.#marking?.salvage?.(reader) ?? null, this.#failureOf(error), false)
        }
      }
      if (packer.size > MAX_RESULT_BYTES) return result(reader.offsetAfterBatch)
    }
    return result(chunk.nextOffset)
  }

  /** Goes by the first record that is either a change event or a plain record. */
  async #hasChanges(chunk: Chunk, origin: TopicPartition): Promise<boolean> {
    const reader = await openChunk(chunk)
    while (reader.nextBatch()) {
      while (reader.nextRecord()) {
        try {
          await this.#stages.convert(this.#enter(reader, origin), reader)
          const count = this.#record.value.isNull ? 0 : this.#change.open(this.#record)
          if (count !== 0) return count > 0
        } catch (error) {
          // A bad record says nothing, and has its turn later. After any other fault the chunk gets no further.
          const fault = error instanceof StageError ? error.failure.fault : toFault(error, 'bad-record')
          if (fault.kind === 'retriable') throw errorFrom(fault)
          if (fault.kind === 'fatal') return false
        }
      }
    }
    return false
  }

  #enter(reader: ChunkReader, origin: TopicPartition): IndexedRecord {
    const record = this.#record
    record.origin = origin
    record.topic = origin.topic
    record.partition = origin.partition
    record.timestamp = reader.timestamp
    record.place = record.raw = reader
    record.headers = this.#headers(reader, origin.topic)
    return record
  }

  #headers({ bytes, headersStart, headersEnd }: ChunkReader, topic: string): readonly Header[] {
    if (headersEnd - headersStart === 1) return NO_HEADERS
    const last = this.#lastHeaders
    const { pattern } = last
    const isSame = pattern.length === headersEnd - headersStart && last.topic === topic
    if (isSame && pattern.isAt(bytes, viewOf(bytes), headersStart, headersEnd)) return last.headers
    const copy = Buffer.from(bytes.subarray(headersStart, headersEnd))
    const headers = this.#stages.convertHeaders(decodeHeaders(copy), topic)
    this.#lastHeaders = { topic, pattern: new Pattern(copy), headers }
    return headers
  }

  #encode(reader: ChunkReader, packer: ArrivalPacker): RecordFailure | null {
    const record = this.#record
    const mark = this.#marking ? this.#marking.read(record) : null
    if (this.#marking && !this.#marking.isData(mark)) {
      packer.add(reader, mark, null, true)
      return null
    }
    const { key, value } = record
    let failure: RecordFailure | null = null
    try {
      if (this.#stages.transform(record)) this.#encoder(record, packer.output)
    } catch (error) {
      packer.takeBack()
      // The chunk will be offered again once the plans are known.
      if (this.plans.missing.size > 0) return null
      failure = this.#failureOf(error)
      if (failure.fault.kind !== 'bad-record') throw error
    }
    const isControl =
      !packer.hasOutputs && isSourceNotice(Object.assign(record, { key, value, valueSchema: value.schema }).build())
    packer.add(reader, mark, failure, isControl)
    return failure
  }

  #failureOf(error: unknown): RecordFailure {
    if (error instanceof StageError) return error.failure
    return { stage: 'TASK_PUT', plugin: this.#sinkName, fault: toFault(error, 'bad-record') }
  }
}
