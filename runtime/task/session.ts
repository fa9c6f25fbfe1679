import { RetriableError } from '../../sdk/index.ts'
import type { ConsumerAssignment } from '../kafka/index.ts'
import { errorFrom } from '../pipeline/fault-error.ts'
import type { Position, ReadyBatch } from '../transactions/contract.ts'
import { Alarm, nextMultipleOf } from './alarm.ts'
import type { SinkLoan } from './contract.ts'
import { reportBadRecords } from './dead-letters/error-report.ts'
import { lostPositionError } from './offsets/offset-reset.ts'
import { OffsetStore } from './offsets/offset-store.ts'
import { openPipeline } from './open-pipeline.ts'
import { BatchWriter, type WriterOptions, type Written } from './deliver/batch-writer.ts'
import { SpillOutage } from './consume/spill-space.ts'
import { Stream } from './consume/stream.ts'
import type { Reading } from './task-monitor.ts'
import type { TaskScope } from './task-scope.ts'
import { topicGrowth } from './topic-growth.ts'
import { presenterFor } from './deliver/unit-batch.ts'
import { WatchedSink } from './watched-sink.ts'

/** Positions that move with nothing to write, as under a source's heartbeats, cost the target a write this often. */
const IDLE_STORE_MS = 400
/** How long the rest may still be written once a partition has met a record that it cannot get past. */
const OBSTACLE_GRACE_MS = 1500
const FINAL_COMMIT_MS = 2000
const HEALTH_CHECK_MS = 1000
/** Records that are held for longer than this wait for the source, and are not on their way to the next write. */
const HELD_FOR_SOURCE_MS = 5000

/** With nothing to write, the sink is asked every 5 to 10 s whether its target is still there, and as it left it. */
const nextCheckAt = (): number => nextMultipleOf(5000) + 5000

const INTERRUPTED = new RetriableError('The task was interrupted', { afterMs: 0 })

/**
 * One attempt at a task's partitions: one opened sink, fed from where that sink says until something goes wrong or the
 * partitions are taken away. Nothing in it is repaired. The one way to recover is a new session.
 */
export class Session {
  readonly #scope: TaskScope
  readonly #end = new AbortController()
  /** Fires when there is no time, or no right, to commit. */
  readonly #cutOff = new AbortController()
  readonly #alarm = new Alarm()
  readonly #sink: WatchedSink
  readonly #offsets: OffsetStore
  #stream: Stream | undefined
  #unstored: { positions: readonly Position[]; readonly dueAt: number } | undefined
  #isPaused = false
  #isDraining = false
  /** Set until it has been called. */
  #onHealthy: (() => void) | undefined
  #caughtUpAt: number | undefined

  constructor(scope: TaskScope, assignment: ConsumerAssignment) {
    this.#scope = scope
    this.#sink = new WatchedSink({
      ...scope,
      plugins: scope.environment.plugins,
      signal: this.#end.signal,
      topics: [...new Set(assignment.partitions.map(({ topic }) => topic))],
      partitionCounts: new Map(assignment.topics.map(({ name, partitionCount }) => [name, partitionCount])),
      growth: topicGrowth(scope.client, scope.connector.groupId, assignment.topics, this.#end.signal),
      count: (event, by) => scope.monitor.count(event, by),
      onWaiting: (reason) => scope.monitor.wait('sink', reason),
      onVerified: (tables) => scope.monitor.noteVerified(tables),
      onStray: this.#fail,
    })
    this.#offsets = new OffsetStore(scope, this.#sink, assignment)
  }

  /**
   * Resolves once it is drained. Either way, everything that it opened is closed by then.
   *
   * @param after The fault that ended the session before it, if any.
   * @param onHealthy Called when it has written records, or has found that there are none to write.
   */
  async run(after: unknown, onHealthy: () => void): Promise<void> {
    if (after instanceof SpillOutage && after.persists()) throw after
    this.#onHealthy = onHealthy
    await this.#whileOpen(() => {
      this.#stream = new Stream(this.#scope, this.#sink, this.#offsets, {
        signal: this.#end.signal,
        onMoved: this.#alarm.ring,
        onPositionLost: (lost) => this.#fail(lostPositionError(this.#scope, lost)),
        onFailed: this.#fail,
      })
      this.#stream.intake.setPaused(this.#isPaused)
      return this.#pump(this.#stream)
    }).catch((error: unknown) => {
      if (error !== INTERRUPTED) throw error
    })
  }

  /** In place of `run`: opens the sink for someone else's writes. */
  lend<Result>(borrower: (loan: SinkLoan) => Promise<Result>): Promise<Result> {
    return this.#whileOpen(() =>
      borrower({
        scope: this.#scope,
        partitions: this.#offsets.positions.map(({ origin }) => origin),
        pipeline: openPipeline(this.#scope, this.#sink),
        replayed: this.#offsets.replayed,
        checkpoint: (replayed) => this.#offsets.toCheckpoint(this.#offsets.positions, replayed),
        write: (batch) => this.#sink.write(batch),
        signal: this.#end.signal,
      }),
    )
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused
    this.#stream?.intake.setPaused(isPaused)
    this.#alarm.ring()
  }

  /** Ends after the write in hand. */
  drain(): void {
    this.#isDraining = true
    if (this.#stream) this.setPaused(true)
    else this.interrupt()
  }

  /** Gives up the write in hand, and commits what was durable before it. */
  interrupt(): void {
    this.#fail(INTERRUPTED)
  }

  /** Ends at once, as the partitions may be another's. */
  abandon(): void {
    this.#cutOff.abort()
    this.interrupt()
  }

  progress(): Reading | undefined {
    if (!this.#stream || this.#end.signal.aborted) return undefined
    const { intake, openTransactions } = this.#stream
    return {
      partitions: intake.queues.map(({ origin }) => origin),
      bufferedBytes: intake.bufferedBytes,
      openTransactions,
    }
  }

  async #whileOpen<Result>(work: () => Promise<Result>): Promise<Result> {
    const { signal } = this.#end
    try {
      await this.#scope.deadLetters?.createTopic(signal)
      await this.#sink.open()
      await this.#offsets.open(signal, this.#fail)
      signal.throwIfAborted()
      return await work()
    } catch (error) {
      throw signal.aborted ? signal.reason : error
    } finally {
      this.#end.abort(new Error('The sink is being closed'))
      this.#stream?.close()
      // Inside AbortSignal.any, a timeout signal can be collected as garbage before it fires.
      const timer = setTimeout(() => this.#cutOff.abort(), FINAL_COMMIT_MS)
      await this.#offsets.close(this.#cutOff.signal)
      clearTimeout(timer)
      await this.#sink.close()
    }
  }

  readonly #fail = (error: unknown): void => {
    this.#end.abort(error)
    this.#alarm.ring()
  }

  /** Writes whatever is ready when the previous write ends: one record when idle, tens of thousands under load. */
  async #pump(stream: Stream): Promise<void> {
    const writerOptions = this.#writerOptions()
    let checkAt = nextCheckAt()
    while (!this.#isDraining) {
      this.#end.signal.throwIfAborted()
      const failAt = (stream.obstacle?.since ?? Infinity) + OBSTACLE_GRACE_MS
      if (stream.obstacle && Date.now() >= failAt) throw errorFrom(stream.obstacle.fault)
      if (this.#unstored && Date.now() >= this.#unstored.dueAt) await this.#storeIdlePositions()

      const batch = this.#isPaused ? undefined : stream.take()
      if (batch) {
        await this.#write(batch, stream, writerOptions)
        if (batch.units.length > 0) checkAt = nextCheckAt()
        continue
      }
      if (!this.#isPaused && Date.now() >= checkAt) {
        await this.#sink.check()
        checkAt = nextCheckAt()
      }
      if (this.#onHealthy && this.#hasNothingToWrite(stream)) this.#noteHealthy()
      const workAt = this.#isPaused ? Infinity : Math.min(stream.wakeAt, checkAt)
      const healthAt = this.#onHealthy ? Date.now() + HEALTH_CHECK_MS : Infinity
      await this.#alarm.sleep(Math.min(failAt, workAt, healthAt, this.#unstored?.dueAt ?? Infinity))
    }
    await this.#storeIdlePositions()
  }

  /** A write that is only a moment away must not count, or a target that refuses every one would never use up retries. */
  #hasNothingToWrite({ intake }: Stream): boolean {
    if (this.#unstored || !intake.isCaughtUp) return false
    this.#caughtUpAt ??= Date.now()
    const orderWaitMs = this.#scope.connector.transactions['transaction.order.wait.ms']
    return intake.bufferedBytes === 0 || Date.now() - this.#caughtUpAt > orderWaitMs + HELD_FOR_SOURCE_MS
  }

  async #write(batch: ReadyBatch, stream: Stream, options: WriterOptions): Promise<void> {
    if (batch.units.length === 0) {
      const dueAt = this.#unstored?.dueAt ?? Date.now() + IDLE_STORE_MS
      this.#unstored = { positions: batch.positionsAfter(0), dueAt }
    } else {
      await new BatchWriter(options, batch, stream.intake.batchBytes * 1.25).write(stream.hasFailures)
    }
    batch.done()
    stream.intake.adjust()
  }

  async #storeIdlePositions(): Promise<void> {
    if (this.#unstored) await this.#offsets.store(this.#unstored.positions)
    this.#unstored = undefined
  }

  #writerOptions(): WriterOptions {
    const { sink, errors } = this.#scope.connector
    return {
      sink: this.#sink,
      sinkName: sink.definition.name,
      present: presenterFor(sink.definition),
      toleratesErrors: errors['errors.tolerance'] === 'all',
      hasDeadLetters: this.#scope.deadLetters !== null,
      accounts: this.#scope.monitor.accounts,
      report: (records) => reportBadRecords(this.#scope, records, this.#end.signal, this.#sink.signOfLife),
      toCheckpoint: (positions) => this.#offsets.toCheckpoint(positions),
      onDurable: (positions, written) => this.#noteDurable(positions, written),
    }
  }

  #noteDurable(positions: readonly Position[], written: Written): void {
    const { units, records, targets, seconds, lastTimestamp } = written
    const { monitor, connector } = this.#scope
    this.#unstored = undefined
    this.#offsets.advance(positions)
    monitor.tables.note(targets, connector.sink.definition, Date.now())
    let transactions = 0
    for (const { transaction } of units) {
      if (!transaction) continue
      transactions++
      monitor.lastTransaction = transaction
    }
    const sentAt = units.at(-1)?.transaction?.committedAt ?? lastTimestamp
    monitor.noteBatch(
      { records, seconds, delaySeconds: sentAt === null ? null : (Date.now() - sentAt) / 1000 },
      transactions,
    )
    // Under load the sequencer always waits for something, and only a wait with no progress is news.
    monitor.wait('sequencer', null)
    this.#noteHealthy()
  }

  #noteHealthy(): void {
    this.#scope.monitor.wait('outage', null)
    this.#onHealthy?.()
    this.#onHealthy = undefined
  }
}
