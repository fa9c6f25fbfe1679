import type { Batch } from './batch.ts'
import type { Horizon, Stamp } from './buffers/horizon.ts'
import type { PartitionBuffer } from './buffers/partition.ts'
import type { SavedSnapshot } from './checkpoint.ts'
import { Trait, type Marked } from './marks/mark.ts'
import type { Layout } from './order/layout.ts'
import { waitToRead, type Wait } from './wait.ts'

/**
 * The row that ends a snapshot may be in a table that is not read. Then this long a silence ends it: after a table's
 * last row, or after any row if none is marked as a first or a last.
 */
const SILENCE_MS = 10_000

/**
 * The barrier behind a snapshot. Its rows have no commit position and no totals, so streaming waits until every
 * partition has shown that it has no more of them.
 */
export class Snapshot {
  /** Whether rows have been let through since the barrier was last passed. */
  isOpen: boolean
  #isMarked: boolean
  #endedAt: number | undefined
  #tableEndedAt: number | undefined
  #newest: Stamp | undefined
  #silentSince: number | undefined
  readonly #layout: Layout
  readonly #horizon: Horizon<PartitionBuffer>

  constructor(saved: SavedSnapshot, layout: Layout, horizon: Horizon<PartitionBuffer>) {
    this.isOpen = saved.isOpen === true || layout.all.some((partition) => partition.held)
    this.#isMarked = saved.isMarked === true
    this.#endedAt = saved.endedAt
    this.#tableEndedAt = saved.tableEndedAt
    this.#layout = layout
    this.#horizon = horizon
  }

  get isHolding(): boolean {
    return this.isOpen && this.#layout.data.some((partition) => partition.held)
  }

  notice(partition: PartitionBuffer, row: Marked): void {
    const { trait } = row.mark
    const writtenAt = row.timestamp ?? 0
    partition.isPastSnapshot = trait === Trait.lastOfSnapshot
    this.#silentSince = undefined
    this.#isMarked ||= trait !== Trait.none
    if (writtenAt >= (this.#newest?.timestamp ?? 0)) this.#newest = row
    if (trait === Trait.lastOfSnapshot) this.#endedAt = writtenAt
    if (trait === Trait.lastOfTable) this.#tableEndedAt = Math.max(writtenAt, this.#tableEndedAt ?? 0)
    if (trait === Trait.firstOfSnapshot && writtenAt > (this.#endedAt ?? Infinity)) this.#endedAt = undefined
  }

  /** Holds a row back if it needs its parents. Once one row of a table does, all that follow are held too. */
  hold(partition: PartitionBuffer, row: Marked): boolean {
    const { table } = row.mark
    if (!partition.held?.tables?.has(table) && !row.outputs.some((output) => output.needsParents)) return false
    partition.held ??= { from: row.offset, tables: new Set() }
    partition.held.tables?.add(table)
    partition.heldRows.push(row)
    return true
  }

  /** For a row that is read again after a restart. It goes by the stored tables, as the sink may see things anew. */
  holdAgain(partition: PartitionBuffer, row: Marked): boolean {
    const { held } = partition
    if (!held || row.offset < held.from) return false
    const wasHeld = held.tables?.has(row.mark.table) ?? row.outputs.some((output) => output.needsParents)
    if (wasHeld) partition.heldRows.push(row)
    return wasHeld
  }

  /**
   * Passes the barrier if it can, and releases the held rows as one unit.
   *
   * @param isStreaming Whether something that the source sent after its snapshot has arrived.
   */
  close(batch: Batch, isStreaming: boolean): Wait | undefined {
    const { data } = this.#layout
    const holding = data.filter((partition) => partition.held)
    const unended = isStreaming ? undefined : this.#awaitEnd(batch.now)
    if (unended) return holding.length > 0 ? { ...unended, reason: 'the end of the snapshot' } : unended

    const [first] = data
    const witness = this.#newest ?? (first && { origin: first.origin, offset: -1n, timestamp: null })
    const open = data.filter(
      (partition) => !partition.isPastSnapshot || partition.newestTimestamp < (witness?.timestamp ?? 0),
    )
    const wait = witness && waitToRead(this.#horizon.unproven(open, witness, 'quiet'), 'to finish the snapshot')
    if (wait) return wait

    if (holding.length > 0) {
      // Alone in its batch, so that no checkpoint can fall just before or after it.
      batch.close()
      if (batch.units.length > 0) return undefined
      this.#release(batch, holding)
    }
    this.isOpen = false
    return undefined
  }

  save(): SavedSnapshot {
    return {
      ...(this.isOpen && { isOpen: true }),
      ...(this.#isMarked && { isMarked: true }),
      ...(this.#endedAt !== undefined && { endedAt: this.#endedAt }),
      ...(this.#tableEndedAt !== undefined && { tableEndedAt: this.#tableEndedAt }),
    }
  }

  #awaitEnd(now: number): Wait | undefined {
    if (this.#endedAt !== undefined) return undefined
    const partitions = this.#layout.data
    if (this.#isMarked && (this.#tableEndedAt ?? -1) < (this.#newest?.timestamp ?? 0)) return { partitions }
    const wakeAt = (this.#silentSince ??= now) + SILENCE_MS
    return now < wakeAt ? { partitions, wakeAt } : undefined
  }

  #release(batch: Batch, holding: readonly PartitionBuffer[]): void {
    const ranges = holding.map(({ heldRows }) => ({ log: heldRows, from: heldRows.cursor, to: heldRows.length }))
    for (const partition of holding) {
      partition.heldRows.cursor = partition.heldRows.length
      partition.held = undefined
    }
    function* pieces(): Generator<readonly Marked[], void> {
      for (const { log, from, to } of ranges) yield* log.slices(from, to)
    }
    if (ranges.some(({ from, to }) => from < to)) batch.add({ transaction: null, pieces }, 0)
  }
}
