import {
  FatalError,
  isSourceNotice,
  toFault,
  type Encoded,
  type Encoder,
  type Fault,
  type Header,
  type SinkRecord,
  type TopicPartition,
} from '../../sdk/index.ts'
import type { Chunk } from '../kafka/index.ts'
import { decodeHeaders, openChunk, UnreadableBatchError, type ChunkReader } from '../kafka/records/index.ts'
import { skippedRecords } from '../transactions/config.ts'
import { createMarking } from '../transactions/markings.ts'
import type { Marking, RecordFailure } from '../transactions/contract.ts'
import { MAX_RESULT_BYTES, type PipelineSpec, type ChunkResult } from './job.ts'
import { ArrivalPacker, NO_OUTPUTS } from './packing.ts'
import { encodePlain } from './plain-records.ts'
import { PlanCache } from './plan-cache.ts'
import { loadUse } from './plugin-use.ts'
import { StageError, type IncomingRecord, type Stages } from './stages.ts'

/** After so many misses that name no new shape, the rest of the chunk most likely has none either. */
const MAX_FRUITLESS_MISSES = 8

const CONTROL = { isControl: true, endsBatch: false }

const NO_HEADERS: readonly Header[] = Object.freeze([])

function isEncoded(output: unknown): boolean {
  const { key, data } = (output ?? {}) as Partial<Encoded>
  return typeof key === 'string' && (typeof data === 'string' || data instanceof Uint8Array)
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
  readonly #encoder: Encoder<unknown>
  readonly #marking: Marking | null
  readonly #isSkipped: (origin: TopicPartition, offset: bigint) => boolean
  /** Sources tend to put the same headers on every record. */
  #lastHeaders = { topic: '', bytes: Buffer.alloc(0), headers: NO_HEADERS }

  private constructor(spec: PipelineSpec, stages: Stages, plans: PlanCache, encoder: Encoder<unknown>) {
    this.plans = plans
    this.#sinkName = spec.sink.name
    this.#lendsBytes = spec.lendsBytes
    this.#stages = stages
    this.#encoder = encoder
    this.#marking = createMarking(spec.transactions, spec.hasHighWaterMarks)
    this.#isSkipped = skippedRecords(spec.transactions)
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
      return await this.#process(chunk, isFirstOffer, new ArrivalPacker(this.#lendsBytes, room))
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
      arrivals: packer.pack(this.#marking),
      size: packer.size,
      nextOffset,
      obstacle,
      skipped,
      hasRefusals,
    })

    this.plans.repeatedMisses = 0
    const reader = await openChunk(chunk)
    while (reader.nextBatch()) {
      while (reader.nextRecord()) {
        const raw = { offset: reader.offset, timestamp: reader.timestamp, key: reader.key, value: reader.value }
        if (isFirstOffer && this.plans.repeatedMisses >= MAX_FRUITLESS_MISSES) return result(raw.offset)
        if (this.#isSkipped(origin, raw.offset)) {
          skipped.push(raw.offset)
          continue
        }
        try {
          const converted = this.#stages.convert(origin, raw, this.#headers(reader, chunk.topic))
          const failure = this.#encode(converted instanceof Promise ? await converted : converted, raw, packer)
          if (failure?.stage === 'TASK_PUT') hasRefusals = true
        } catch (error) {
          const fault = error instanceof StageError ? error.failure.fault : toFault(error, 'bad-record')
          // Without its mark, nobody can tell which source transaction would lack this record.
          if (fault.kind !== 'bad-record' || (this.#marking && !this.#marking.salvage))
            return result(raw.offset, located(fault, origin, raw.offset))
          packer.add(
            raw.offset,
            raw.timestamp,
            this.#marking?.salvage?.(raw) ?? null,
            NO_OUTPUTS,
            this.#failureOf(error),
          )
        }
      }
      if (packer.size > MAX_RESULT_BYTES) return result(reader.offsetAfterBatch)
    }
    return result(chunk.nextOffset)
  }

  #headers({ bytes, headersStart, headersEnd }: ChunkReader, topic: string): readonly Header[] {
    if (headersEnd - headersStart === 1) return NO_HEADERS
    const last = this.#lastHeaders
    if (last.topic === topic && last.bytes.compare(bytes, headersStart, headersEnd) === 0) return last.headers
    const copy = Buffer.from(bytes.subarray(headersStart, headersEnd))
    const headers = this.#stages.convertHeaders(decodeHeaders(copy), topic)
    this.#lastHeaders = { topic, bytes: copy, headers }
    return headers
  }

  #encode(record: SinkRecord, raw: IncomingRecord, packer: ArrivalPacker): RecordFailure | null {
    const mark = this.#marking ? this.#marking.read(record) : null
    let outputs = NO_OUTPUTS
    let failure: RecordFailure | null = null
    const isData = this.#marking?.isData(mark) ?? true
    if (isData) {
      try {
        const transformed = this.#stages.transform(record)
        if (transformed) outputs = this.#outputsOf(transformed, raw)
      } catch (error) {
        // The chunk will be offered again once the plans are known.
        if (this.plans.missing.size > 0) return null
        failure = this.#failureOf(error)
        if (failure.fault.kind !== 'bad-record') throw error
      }
    }
    const isControl = outputs.length === 0 && (!isData || isSourceNotice(record))
    packer.add(raw.offset, raw.timestamp, mark, outputs, failure, isControl ? CONTROL : undefined)
    return failure
  }

  #outputsOf(record: SinkRecord, raw: IncomingRecord): readonly Encoded[] {
    const encoded = this.#encoder(record, raw)
    if (encoded === null) return NO_OUTPUTS
    const outputs = (Array.isArray(encoded) ? encoded : [encoded]) as readonly Encoded[]
    if (outputs.every(isEncoded)) return outputs
    throw new FatalError(`The encoder of ${this.#sinkName} must return { target, key, data }, a list of those, or null`)
  }

  #failureOf(error: unknown): RecordFailure {
    if (error instanceof StageError) return error.failure
    return { stage: 'TASK_PUT', plugin: this.#sinkName, fault: toFault(error, 'bad-record') }
  }
}
