import type { Advance, Batch } from './batch.ts'
import type { PartitionBuffer } from './buffers/partition.ts'
import { comparePositions, Kind, Trait, type Marked } from './marks/mark.ts'
import type { Parts } from './parts.ts'
import { lateTruncate, rewound } from './refusals.ts'
import { nameRecord, waitToRead, type Wait } from './wait.ts'

/**
 * The records outside transactions, each a unit. A record goes once the rows before it in its partition have (G2),
 * except an event, whose position in the log decides. With no transaction topic, every change is among them.
 */
export class Outside {
  /** Whether a change that follows a snapshot waits for its held rows. */
  isBehindSnapshot = false
  readonly #parts: Parts
  readonly #waiting = new Set<PartitionBuffer>()
  readonly #events = new Map<PartitionBuffer, Marked>()
  #hasReportedUnattributed = false

  constructor(parts: Parts) {
    this.#parts = parts
  }

  get isEmpty(): boolean {
    return this.#waiting.size === 0
  }

  /** Returns `false` for one that was applied before a restart. */
  add(partition: PartitionBuffer, record: Marked): boolean {
    const { kind } = record.mark
    if (record.offset < partition.looseThrough && kind !== Kind.row) {
      return kind === Kind.snapshot && this.#parts.snapshot.holdAgain(partition, record)
    }
    partition.loose.push(record)
    this.#waiting.add(partition)
    return true
  }

  /** Releases whatever no row is in front of. Schema changes go first. */
  flowAll(batch: Batch): Wait | undefined {
    this.isBehindSnapshot = false
    if (this.isEmpty) return undefined
    for (const partition of [...this.#parts.layout.schemaChanges, ...this.#waiting]) {
      const wait = this.flow(batch, partition)
      if (wait) return wait
    }
    return undefined
  }

  /** Releases a partition's records that lie before an offset: by default, that of its oldest held row. */
  flow(batch: Batch, partition: PartitionBuffer, before?: bigint): Wait | undefined {
    if (!this.#waiting.has(partition)) return undefined
    const { layout, snapshot } = this.#parts
    const limit = before ?? partition.oldestRowOffset
    for (let record = partition.loose.peek(); record && !batch.isFull; record = partition.loose.peek()) {
      const { kind } = record.mark
      if (kind === Kind.event && this.#isRepeat(record)) {
        this.#drop(batch, record)
      } else if (kind === Kind.event && layout.transactionTopic !== null) {
        this.#events.set(partition, record)
        break
      } else if (record.offset >= limit) {
        break
      } else if (kind === Kind.snapshot) {
        const wait = this.#flowSnapshot(batch, partition, record)
        if (wait) return wait
      } else if (kind === Kind.loose) {
        this.#release(batch, record)
      } else if (snapshot.isHolding) {
        this.isBehindSnapshot = true
        break
      } else {
        this.#flowChange(batch, record)
      }
    }
    return undefined
  }

  /** The earliest event at the front of a partition. */
  nextEvent(): Marked | undefined {
    let earliest: Marked | undefined
    if (this.#events.size === 0) return undefined
    for (const event of this.#events.values()) {
      const order = earliest
        ? (comparePositions(event.mark, earliest.mark) ?? event.mark.time - earliest.mark.time)
        : -1
      if (order < 0 || (order === 0 && event.mark.trait === Trait.schemaChange)) earliest = event
    }
    return earliest
  }

  releaseEvent(batch: Batch, event: Marked): Wait | undefined {
    const { layout, marks } = this.#parts
    const { mark, origin } = event
    if (!this.#isRepeat(event)) {
      if (mark.trait === Trait.truncate && marks.hasLaterRow(origin.topic, mark)) throw lateTruncate(event)
      this.#release(batch, event, (applied) => applied.noteEvent(event))
    }
    return this.flow(batch, layout.of(origin))
  }

  #isRepeat(event: Marked): boolean {
    const { layout, marks } = this.#parts
    const { topic } = event.origin
    const isInOrder = marks.keepsPartition(topic, false) || layout.hasDefaultName(topic)
    if (!marks.hasAppliedEvent(event, isInOrder)) return false
    if (layout.transactionTopic === null || !marks.isNewerThanAll(topic, event.mark)) return true
    throw rewound(event)
  }

  /** With no transaction topic, whatever is not known to be a repeat is applied. */
  #flowChange(batch: Batch, record: Marked): void {
    const { marks } = this.#parts
    const { mark, origin } = record
    if (mark.kind === Kind.event) {
      this.#release(batch, record, (applied) => applied.noteEvent(record))
    } else if (mark.kind === Kind.tombstone && marks.of(origin).rows.length > 0) {
      // Where changes come as events, a tombstone may follow a delete that was a repeat, and the row's next insert.
      batch.omit(origin, 'control_records')
      this.#pass(batch, record)
    } else if (mark.kind === Kind.tombstone) {
      this.#release(batch, record)
    } else if (marks.standingOf(record) === 'repeat') {
      this.#drop(batch, record)
    } else {
      this.#release(batch, record, (applied) => {
        applied.doubt(origin.topic, mark, {})
        applied.noteRow(record, true)
        applied.noteIdentities(origin.topic, [mark])
        if (mark.trait === Trait.truncate) applied.noteTruncate(record)
      })
    }
  }

  #flowSnapshot(batch: Batch, partition: PartitionBuffer, row: Marked): Wait | undefined {
    const { horizon, layout, snapshot } = this.#parts
    if (layout.schemaChanges.length > 0) {
      const wait = waitToRead(horizon.behind(layout.schemaChanges, row, 'fresh'), "for a snapshot's schema changes")
      if (wait) return wait
    }
    snapshot.isOpen = true
    if (snapshot.hold(partition, row)) this.#pass(batch, row)
    else this.#release(batch, row)
    return undefined
  }

  #release(batch: Batch, record: Marked, advance?: Advance): void {
    const isOdd = record.mark.trait === Trait.unattributed && this.#parts.layout.transactionTopic !== null
    if (isOdd && !this.#hasReportedUnattributed) {
      this.#hasReportedUnattributed = true
      batch.report(
        'changes_outside_transactions',
        `The change at ${nameRecord(record)} names no transaction, so it is applied by itself. ` +
          `The source needs provide.transaction.metadata=true.`,
      )
    }
    batch.addRecords(null, [record], record.size)
    this.#pass(batch, record, advance)
  }

  #drop(batch: Batch, record: Marked): void {
    batch.omit(record.origin, 'repeats')
    this.#pass(batch, record)
  }

  #pass(batch: Batch, record: Marked, advance?: Advance): void {
    const partition = this.#parts.layout.of(record.origin)
    partition.loose.cursor++
    if (record.offset >= partition.looseThrough) partition.looseThrough = record.offset + 1n
    batch.allowance -= record.size
    batch.step(advance, [record], true)
    if (record.mark.kind === Kind.event) this.#events.delete(partition)
    if (partition.loose.isEmpty) this.#waiting.delete(partition)
  }
}
