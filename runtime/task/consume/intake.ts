import type { Fault, TopicPartition } from '../../../sdk/index.ts'
import type {
  EpochOffset,
  OffsetAt,
  Fetcher,
  Isolation,
  KafkaClient,
  LostPosition,
  Chunk,
  WaitListener,
} from '../../kafka/index.ts'
import type { Pipeline, ProcessedChunk } from '../../pipeline/pipeline.ts'
import type { Needs, Position, Sequencer } from '../../transactions/contract.ts'
import type { BufferBudget } from './buffer-budget.ts'
import type { Inflow } from './filling.ts'
import { planFlow, type Flow } from './flow-control.ts'
import { partitionKey } from '../partition-key.ts'
import { ChunkQueue, type Slot } from './chunk-queue.ts'

// Chunks travel together, since every job has a fixed cost. What a job brings back is a measure of how long it takes.
const MAX_JOB_BYTES = 4 * 1024 * 1024
const JOB_RESULT_BYTES = 1024 * 1024
/**
 * G6: what compressed bytes will come to is unknown until some have been through. A chunk's offsets bound its records,
 * and `cutChunks` keeps one chunk to about as many.
 */
const AMPLE_JOB_OFFSETS = 2000n

/** What a partition has had drained counts for half after this many writes' worth. */
const REMEMBERED_WRITES = 4

/** Where to start reading, and who keeps how far each partition has been read. */
export interface ReadOffsets {
  readonly positions: readonly Position[]
  readonly topicIds: ReadonlyMap<string, string | null>
  readonly lateStarts: ReadonlyMap<string, OffsetAt>
  readTo(partition: TopicPartition): EpochOffset | undefined
  noteFetched(chunk: Chunk): void
}

export interface IntakeOptions {
  readonly client: KafkaClient
  readonly isolation: Isolation
  readonly offsets: ReadOffsets
  readonly pipeline: Pipeline
  readonly threads: number
  readonly sequencer: Sequencer
  readonly budget: BufferBudget
  readonly signal: AbortSignal
  readonly onDelivered: (origin: TopicPartition, result: ProcessedChunk) => void
  /** The sequencer may have something new to release. */
  readonly onMoved: () => void
  /** What the sequencer needs is out of date while it is not being asked for batches. */
  readonly heedsNeeds: () => boolean
  readonly onNeeds: (needs: Needs) => void
  /** A partition cannot get past a record. The others go on. */
  readonly onObstacle: (obstacle: Fault) => void
  readonly onPositionLost: (lost: LostPosition) => void
  readonly onOpenTransaction: WaitListener
  readonly onWaiting: WaitListener
  readonly onFailed: (error: unknown) => void
}

/** Keeps the sequencer fed: fetches, sends chunks through the threads, and delivers them in order, within the budget. */
export class Intake implements Inflow {
  readonly queues: readonly ChunkQueue[]
  batchBytes = JOB_RESULT_BYTES
  bufferedBytes = 0
  isRushing = false
  deliveredBytes = 0
  readonly #options: IntakeOptions
  readonly #byKey: ReadonlyMap<string, ChunkQueue>
  readonly #fetcher: Fetcher
  /** In the order of fetching. */
  #unstarted: Slot[] = []
  #runningJobs = 0
  /** The fetched size of the results that wait for an earlier chunk. */
  #parkedBytes = 0
  /** The size of the latest result for each fetched byte. */
  #yield = 1
  #isPaused = false
  #isScheduled = false

  constructor(options: IntakeOptions) {
    this.#options = options
    const { offsets } = options
    this.queues = offsets.positions.map(({ origin, resumeOffset }) => new ChunkQueue(origin, resumeOffset))
    this.#byKey = new Map(this.queues.map((queue) => [partitionKey(queue.origin), queue]))
    this.#fetcher = options.client.fetcher({
      isolation: options.isolation,
      onChunk: (chunk) => this.#enqueue(chunk),
      onIdle: (partition, endOffset) => {
        const queue = this.#byKey.get(partitionKey(partition))
        if (queue) Object.assign(queue, { endOffset, isBehind: false })
      },
      onPositionLost: options.onPositionLost,
      onOpenTransaction: options.onOpenTransaction,
      onWaiting: options.onWaiting,
      onFailed: options.onFailed,
    })
    for (const { origin, resumeOffset } of offsets.positions) {
      this.#fetcher.add(origin, resumeOffset, offsets.topicIds.get(origin.topic) ?? null, offsets.readTo(origin))
    }
  }

  /** Whether every partition has been delivered up to the end that was last seen. */
  get isCaughtUp(): boolean {
    return this.queues.every(({ nextOffset, endOffset }) => endOffset !== null && nextOffset >= endOffset)
  }

  get heldBytes(): number {
    return this.#options.sequencer.heldBytes()
  }

  get readyBytes(): number {
    return this.#options.sequencer.readyBytes?.() ?? 0
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused
    this.adjust()
  }

  /** Looks again at what to fetch, process and spill. Many calls in one turn of the event loop cost as one. */
  adjust(): void {
    if (this.#isScheduled) return
    this.#isScheduled = true
    queueMicrotask(() => {
      this.#isScheduled = false
      try {
        if (!this.#options.signal.aborted) this.#adjust()
      } catch (error) {
        this.#options.onFailed(error)
      }
    })
  }

  close(): void {
    this.#fetcher.close()
    this.#options.budget.release(this)
  }

  #enqueue(chunk: Chunk): void {
    this.#options.offsets.noteFetched(chunk)
    const slot = this.#byKey.get(partitionKey(chunk))?.add(chunk)
    if (slot) this.#unstarted.push(slot)
    this.adjust()
  }

  #adjust(): void {
    const { sequencer, onNeeds } = this.#options
    const needs = sequencer.needs()
    onNeeds(needs)
    const needed = new Set(this.#options.heedsNeeds() ? needs.partitions : [])
    let flow = this.#planFlow(needed)
    if (flow.spillDownTo !== undefined) {
      sequencer.spill(flow.spillDownTo)
      for (const queue of this.queues) queue.heldBytes = sequencer.heldBytes(queue.origin)
      flow = this.#planFlow(needed)
    }
    this.batchBytes = flow.batchBytes
    for (const queue of this.queues) this.#steer(queue, flow)
    // One job more than threads, so that the pool has the next one at hand.
    while (!this.#isPaused && this.#runningJobs <= this.#options.threads) {
      const slots = this.#nextJob(flow)
      if (slots.length === 0) break
      this.#process(slots).catch(this.#options.onFailed)
    }
    const wasRushing = this.isRushing
    this.isRushing = this.queues.some((queue) => queue.isBehind && (this.#runningJobs > 0 || flow.fetches(queue)))
    if (wasRushing && !this.isRushing) this.#options.onMoved()
  }

  /** Tells the fetcher only of changes, as there may be thousands of partitions. */
  #steer(queue: ChunkQueue, flow: Flow): void {
    const isWanted = !this.#isPaused && !queue.isBlocked && flow.fetches(queue)
    if (queue.fetchBytes !== undefined && isWanted === queue.fetchBytes > 0) return
    queue.fetchBytes = isWanted ? flow.fetchBytes(queue) : 0
    if (isWanted) this.#fetcher.resume(queue.origin, queue.fetchBytes)
    else this.#fetcher.pause(queue.origin)
  }

  #planFlow(needed: ReadonlySet<TopicPartition>): Flow {
    this.bufferedBytes = 0
    let drainedBytes = 0
    for (const queue of this.queues) {
      queue.noteHeld(this.#options.sequencer.heldBytes(queue.origin))
      queue.isNeeded = needed.size > 0 && needed.has(queue.origin)
      drainedBytes += queue.drainedBytes
      this.bufferedBytes += queue.heldBytes + queue.rawBytes
    }
    if (drainedBytes > REMEMBERED_WRITES * this.batchBytes) for (const queue of this.queues) queue.drainedBytes /= 2
    return planFlow(this.queues, this.#options.budget.allowance(this, this.bufferedBytes))
  }

  #nextJob(flow: Flow): Slot[] {
    const { threads } = this.#options
    const jobBytes = Math.min(MAX_JOB_BYTES, flow.workingBytes / (threads + 1), JOB_RESULT_BYTES / this.#yield)
    const mayRunAhead = this.#parkedBytes < threads * jobBytes
    const mayStart = (slot: Slot): boolean =>
      !slot.queue.isBlocked && flow.processes(slot.queue) && (mayRunAhead || slot.queue.isFirst(slot))
    const slots: Slot[] = []
    let bytes = 0
    let offsets = 0n
    for (const isNeeded of [true, false]) {
      for (const slot of this.#unstarted) {
        if (bytes >= jobBytes * 0.75 || offsets >= AMPLE_JOB_OFFSETS) break
        if (slot.queue.isNeeded !== isNeeded || !mayStart(slot)) continue
        slot.isStarted = true
        slots.push(slot)
        bytes += slot.chunk.byteLength
        offsets += slot.chunk.nextOffset - slot.chunk.firstOffset
      }
    }
    if (slots.length > 0) this.#unstarted = this.#unstarted.filter((slot) => !slot.isStarted)
    return slots
  }

  async #process(slots: readonly Slot[]): Promise<void> {
    const { pipeline, signal, onMoved } = this.#options
    this.#runningJobs++
    const results = await pipeline.process(
      slots.map((slot) => slot.chunk),
      signal,
    )
    this.#runningJobs--
    if (signal.aborted) return
    slots.forEach((slot, index) => {
      slot.result = results[index]
      this.#parkedBytes += slot.chunk.byteLength
    })
    for (const { queue } of slots) this.#deliver(queue)
    onMoved()
    this.adjust()
  }

  #deliver(queue: ChunkQueue): void {
    const { pipeline, sequencer, onDelivered, onObstacle } = this.#options
    for (let next = queue.shift(); next; next = queue.shift()) {
      const { result, unfinished } = next
      this.#parkedBytes -= result.chunk.byteLength
      this.deliveredBytes += result.size
      this.#yield = result.size / result.chunk.byteLength
      const arrivals = pipeline.unread(result, queue.origin)
      if (sequencer.acceptUnread) sequencer.acceptUnread(queue.origin, arrivals, result.nextOffset)
      else sequencer.accept(queue.origin, arrivals.read(), result.nextOffset)
      onDelivered(queue.origin, result)
      if (result.obstacle) onObstacle(result.obstacle)
      if (unfinished) this.#unstarted.unshift(unfinished)
      else this.#fetcher.recycle(result.chunk.buffer)
    }
  }
}
