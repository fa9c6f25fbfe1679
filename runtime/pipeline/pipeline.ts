import { isDeepStrictEqual } from 'node:util'
import { faultKind, RetriableError, toFault, type TopicPartition } from '../../sdk/index.ts'
import { buffers, type Chunk } from '../kafka/index.ts'
import { createMarking } from '../transactions/markings.ts'
import type { Arrival, Marking, UnreadArrivals } from '../transactions/contract.ts'
import { errorFrom } from './fault-error.ts'
import {
  MAX_RESULT_BYTES,
  usersPlugins,
  type Job,
  type JobReply,
  type PipelineSpec,
  type PlanAnswer,
  type ChunkResult,
} from './job.ts'
import { unpackArrivals } from './packing.ts'
import { MAX_PLANS } from './plan-cache.ts'
import { siblingModule, type ThreadPool } from './pool.ts'
import { TargetInterner } from './targets.ts'

const THREAD_MODULE = siblingModule(import.meta.url, 'thread')

/** The most of its time that a stream of bad records may spend on asking for its plans again. */
const CONFIRMING_SHARE = 0.1

/** A sink can answer several in one round trip, but must not be flooded. */
const QUESTIONS_AT_ONCE = 32

/** Chunks differ, and a room that is outgrown is wasted. */
const ROOM_MARGIN = 1.05

export interface ProcessedChunk extends ChunkResult {
  /** The chunk, with its buffer back on this thread. */
  readonly chunk: Chunk
}

/** The main thread's end of one opened sink's per-record work. */
export class Pipeline {
  readonly marking: Marking | null
  readonly interner = new TargetInterner()
  readonly #spec: PipelineSpec
  readonly #pool: ThreadPool
  readonly #askSink: (shape: unknown) => Promise<unknown>
  readonly #answers = new Map<string, Promise<PlanAnswer>>()
  /** The bytes of the latest outputs for each fetched byte. */
  #lentShare = 0
  #getsRoomsBack = false
  #confirmation = Promise.resolve()
  #confirmAgainAt = 0

  constructor(spec: PipelineSpec, pool: ThreadPool, askSink: (shape: unknown) => Promise<unknown>) {
    this.marking = createMarking(spec.transactions, spec.hasHighWaterMarks)
    this.#spec = spec
    this.#pool = pool
    this.#askSink = askSink
  }

  get id(): string {
    return this.#spec.id
  }

  /**
   * Processes the chunks in one thread. A thread that lacks a plan hands the chunks back instead of waiting for it, so a
   * slow target never holds up a thread that other connectors need.
   */
  async process(given: readonly Chunk[], signal: AbortSignal): Promise<ProcessedChunk[]> {
    const plans = new Map<string, PlanAnswer>()
    let chunks = given
    while (true) {
      const job: Job = { spec: this.#spec, plans, chunks, rooms: this.#roomsFor(chunks) }
      const transfer = [...chunks.map((chunk) => chunk.buffer), ...job.rooms]
      const options = { owner: this, signal, transfer, suspects: usersPlugins(this.#spec) }
      const { outcome, buffers: returned } = await this.#pool.run<JobReply>(THREAD_MODULE, job, options)
      chunks = chunks.map((chunk, index) => ({ ...chunk, buffer: returned[index] ?? chunk.buffer }))
      if (outcome.is === 'failed') throw errorFrom(outcome.fault)
      if (outcome.is === 'done') {
        if (outcome.results.some((result) => result.hasRefusals)) await this.#confirmPlans()
        const lentBytes = outcome.results.reduce((sum, { arrivals }) => sum + arrivals.bytes.length, 0)
        this.#lentShare = lentBytes / chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0)
        return chunks.map((chunk, index) => ({ ...(outcome.results[index] as ChunkResult), chunk }))
      }
      for (let start = 0; start < outcome.shapes.length; start += QUESTIONS_AT_ONCE) {
        const shapes = outcome.shapes.slice(start, start + QUESTIONS_AT_ONCE)
        await Promise.all(shapes.map(async (shape) => plans.set(shape, await this.#answer(shape))))
      }
    }
  }

  unpack({ arrivals }: ChunkResult, origin: TopicPartition): Arrival[] {
    return unpackArrivals(arrivals, () => origin, this.marking, this.interner)
  }

  /** Unless the sink may keep bytes, their memory goes round, which spares page faults and full collections. */
  unread(result: ChunkResult, origin: TopicPartition): UnreadArrivals {
    const { arrivals, size } = result
    return {
      length: arrivals.offsets.length,
      size,
      read: () => unpackArrivals(arrivals, () => origin, this.marking, this.interner),
      free: () => {
        if (arrivals.hasViews && !arrivals.isLent) return
        this.#getsRoomsBack = true
        buffers.give(arrivals.bytes.buffer)
      },
    }
  }

  #roomsFor(chunks: readonly Chunk[]): ArrayBuffer[] {
    if (!this.#getsRoomsBack || !(this.#lentShare > 0)) return []
    return chunks.map((chunk) =>
      buffers.take(Math.min(MAX_RESULT_BYTES, Math.ceil(chunk.byteLength * this.#lentShare * ROOM_MARGIN))),
    )
  }

  #answer(shape: string): Promise<PlanAnswer> {
    if (this.#answers.size > MAX_PLANS) this.#answers.clear()
    const answer = this.#answers.get(shape) ?? this.#ask(shape)
    this.#answers.set(shape, answer)
    return answer
  }

  async #ask(shape: string): Promise<PlanAnswer> {
    try {
      return { plan: await this.#askSink(JSON.parse(shape)) }
    } catch (error) {
      if (faultKind(error) === 'bad-record') return { refusal: toFault(error) }
      throw error
    }
  }

  /** A record that the encoder refuses never reaches `write`, where the sink would have noticed a stale plan (G1). */
  #confirmPlans(): Promise<void> {
    if (performance.now() >= this.#confirmAgainAt) this.#confirmation = this.#askAgain()
    return this.#confirmation
  }

  async #askAgain(): Promise<void> {
    const startedAt = performance.now()
    this.#confirmAgainAt = Infinity
    const gist = (answer: PlanAnswer): unknown => ('plan' in answer ? [answer.plan] : answer.refusal.message)
    for (const [shape, answer] of [...this.#answers]) {
      if (isDeepStrictEqual(gist(await answer), gist(await this.#ask(shape)))) continue
      throw new RetriableError('The target has changed since its records were encoded', { afterMs: 0 })
    }
    this.#confirmAgainAt = startedAt + (performance.now() - startedAt) / CONFIRMING_SHARE
  }
}
