import type { Fault, TopicPartition } from '../../../sdk/index.ts'
import type { LostPosition } from '../../kafka/index.ts'
import { errorFrom } from '../../pipeline/fault-error.ts'
import type { ProcessedChunk } from '../../pipeline/pipeline.ts'
import { createSequencer, hasHighWaterMarks } from '../../transactions/index.ts'
import type { Needs, ReadyBatch, Sequencer } from '../../transactions/contract.ts'
import { Filling } from './filling.ts'
import { Intake, type ReadOffsets } from './intake.ts'
import { openPipeline } from '../open-pipeline.ts'
import { describeRecord } from '../partition-key.ts'
import { SpillFiles } from './spill-files.ts'
import type { TaskScope } from '../task-scope.ts'
import type { WatchedSink } from '../watched-sink.ts'

/**
 * While a batch fills, this much of it is put in order after each job, which brings about half as much. Done all at once,
 * that would keep the threads and the fetches waiting for the main thread.
 */
const PREPARING_TURN_BYTES = 2 * 1024 * 1024

export interface StreamEvents {
  readonly signal: AbortSignal
  /** `take` may have something new to give. */
  readonly onMoved: () => void
  readonly onPositionLost: (lost: LostPosition) => void
  readonly onFailed: (error: unknown) => void
}

/** Everything between Kafka and the write: fetching, the threads and the sequencer, with what it asks for. */
export class Stream {
  readonly intake: Intake
  /** Whether any record has failed in the threads. */
  hasFailures = false
  /** A record that a partition cannot get past. What is whole without it is still released. */
  obstacle: { readonly fault: Fault; readonly since: number } | undefined
  wakeAt = Infinity
  openTransactions = 0
  readonly #id: string
  readonly #scope: TaskScope
  readonly #events: StreamEvents
  readonly #origins: readonly TopicPartition[]
  readonly #sequencer: Sequencer
  readonly #spillFiles: SpillFiles
  readonly #filling: Filling
  #endOffsetsRequest: number | undefined
  #missingTopics = ''
  #isFilling = false

  constructor(scope: TaskScope, sink: WatchedSink, offsets: ReadOffsets, events: StreamEvents) {
    const { connector, pool } = scope
    this.#scope = scope
    this.#events = events
    this.#origins = offsets.positions.map(({ origin }) => origin)
    this.#filling = new Filling(this.#origins.length)

    const pipeline = openPipeline(scope, sink, hasHighWaterMarks(offsets.positions), [...offsets.lateStarts.values()])
    this.#id = pipeline.id
    this.#spillFiles = new SpillFiles(scope.spillSpace, this.#origins, pipeline)
    this.#sequencer = this.#createSequencer(offsets)
    this.intake = new Intake({
      ...events,
      client: scope.client,
      isolation: connector.consumer['isolation.level'],
      offsets,
      pipeline,
      threads: pool.threads,
      sequencer: this.#sequencer,
      budget: scope.budget,
      onDelivered: (origin, result) => this.#noteDelivery(origin, result),
      heedsNeeds: () => !this.#isFilling,
      onNeeds: (needs) => this.#serve(needs),
      onObstacle: (fault) => {
        if (fault.kind === 'retriable') events.onFailed(errorFrom(fault))
        else this.obstacle ??= { fault, since: Date.now() }
      },
      onOpenTransaction: (reason) => scope.monitor.wait('openTransaction', reason),
      onWaiting: (reason) => scope.monitor.wait('fetch', reason),
    })
    scope.strayListeners.set(this.#id, (fault) => {
      const hint = 'Fix the converter, transform or encoder: it left an error unhandled in a thread.'
      events.onFailed(errorFrom({ ...fault, kind: 'fatal', hint }))
    })
  }

  take(): ReadyBatch | undefined {
    const { intake } = this
    const now = Date.now()
    const fillsUntil = this.#filling.until(intake, now)
    this.#isFilling = fillsUntil !== undefined
    if (this.#isFilling) this.#sequencer.prepare?.(intake.batchBytes, now, PREPARING_TURN_BYTES)
    const batch = this.#isFilling ? undefined : this.#sequencer.take(intake.batchBytes, now)
    if (batch?.units.length) this.#filling.restart(intake, now)
    this.wakeAt = fillsUntil ?? this.#sequencer.needs().wakeAt ?? Infinity
    intake.adjust()
    return batch
  }

  close(): void {
    this.intake.close()
    this.#spillFiles.close()
    this.#scope.strayListeners.delete(this.#id)
    this.#scope.monitor.wait('fetch', null)
    this.#scope.monitor.wait('openTransaction', null)
    this.#scope.monitor.wait('sequencer', null)
    this.#scope.monitor.accounts.dropHeld()
  }

  #createSequencer({ positions }: ReadOffsets): Sequencer {
    const { connector, monitor, log } = this.#scope
    return createSequencer({
      config: connector.transactions,
      positions,
      isDataTopic: connector.isDataTopic,
      subscription: JSON.stringify([connector.raw.topics, connector.raw['topics.regex']]),
      store: this.#spillFiles,
      omit: ({ topic }, why, count) => monitor.accounts.settle(topic, why, count),
      notify: ({ event, message, count }) => {
        log.warn({ event, count }, message)
        monitor.remark(event, message, count)
      },
    })
  }

  #noteDelivery(origin: TopicPartition, { arrivals, skipped, chunk, nextOffset }: ProcessedChunk): void {
    const { monitor, log } = this.#scope
    this.hasFailures ||= arrivals.failures.size > 0
    if (arrivals.offsets.length > 0) monitor.noteTopic(origin.topic)
    monitor.count('records_read', arrivals.offsets.length)
    monitor.accounts.read(origin.topic, arrivals.offsets.length + skipped.length)
    if (nextOffset === chunk.nextOffset) monitor.count('bytes_read', chunk.byteLength)
    for (const offset of skipped) {
      const message = `The record at ${describeRecord(origin, offset)} was skipped, as transaction.skip asks`
      log.warn(message)
      monitor.remark('records_skipped', message)
      monitor.accounts.settle(origin.topic, 'skipped', 1)
    }
  }

  #serve({ endOffsetsRequest, topics = [], waitingFor, openTransactions = 0, catchingUp = [] }: Needs): void {
    const { group, monitor } = this.#scope
    const { signal, onFailed } = this.#events
    monitor.wait('sequencer', waitingFor ?? null)
    monitor.catchingUp = catchingUp
    this.openTransactions = openTransactions
    if (endOffsetsRequest !== undefined && endOffsetsRequest !== this.#endOffsetsRequest) {
      this.#endOffsetsRequest = endOffsetsRequest
      this.#fetchEndOffsets(endOffsetsRequest).catch(onFailed)
    }
    // A topic that turns up brings a rebalance, and with it a new stream. The group also keeps looking by itself.
    if (topics.length > 0 && topics.join() !== this.#missingTopics) group.refreshTopics(signal).catch(onFailed)
    this.#missingTopics = topics.join()
  }

  async #fetchEndOffsets(request: number): Promise<void> {
    const { client, group } = this.#scope
    // "Read to the end" must cover a table's topic that was created a moment ago, and that brings a new stream.
    if (await group.refreshTopics(this.#events.signal)) return
    // The high watermark, since an open Kafka transaction can hide records that were acknowledged.
    const query = { at: 'latest', isolation: 'read_uncommitted' } as const
    const ends = await client.listOffsets(this.#origins, query, this.#events.signal)
    const byOrigin = new Map(ends.map(({ offset }, index) => [this.#origins[index] as TopicPartition, offset]))
    this.#sequencer.endOffsets(request, byOrigin)
    this.intake.adjust()
    this.#events.onMoved()
  }
}
