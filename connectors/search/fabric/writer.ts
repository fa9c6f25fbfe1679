import { BadRecordError, FatalError, parseJson } from '../../../sdk/index.ts'
import type { Batch, SinkContext, SourceTransaction } from '../../../sdk/index.ts'
import { readAction } from '../actions.ts'
import { textOf, type FabricTableTarget, type FabricTarget, type Item } from '../target.ts'
import type { LaneHooks, Lanes } from '../write/lanes.ts'
import type { RecordWrite } from '../write/records.ts'
import { getSources } from '../write/stored.ts'
import { afterRemovals, isDroppedSince, readRemovals } from './removals.ts'
import { stampOf, type RowItem } from './row.ts'
import type { Stamp } from './stamp.ts'
import { TableRows, type RowWrites } from './table-rows.ts'
import { Tables } from './tables.ts'

export class FabricWriter {
  readonly #context: SinkContext
  readonly #tables: Tables
  /** Indexes that are known to exist. One that was ever dropped is looked for anew each time. */
  readonly #existing = new Set<string>()
  readonly #starts = new WeakMap<SourceTransaction, bigint>()

  constructor(context: SinkContext) {
    this.#context = context
    this.#tables = new Tables(context)
  }

  async write(batch: Batch<Item>, lanes: Lanes, hooks: LaneHooks<RecordWrite>): Promise<void> {
    // Each chunk costs several round trips, so they are as large as can be.
    for await (const records of batch.chunks()) await this.#writeChunk(records, lanes, hooks)
  }

  async #writeChunk(records: readonly Item[], lanes: Lanes, hooks: LaneHooks<RecordWrite>): Promise<void> {
    let rows: RowItem[] = []
    for (const record of records as readonly Item<FabricTarget>[]) {
      const { transaction, offset, target } = record
      if (transaction && !this.#starts.has(transaction)) this.#starts.set(transaction, offset)
      if (target.kind === 'row') {
        rows.push({ ...record, target, data: textOf(record.data) })
        continue
      }
      await this.#writeRows(rows, lanes, hooks)
      rows = []
      try {
        await this.#changeTable(target, parseJson(textOf(record.data)) as Stamp, lanes)
      } catch (error) {
        if (!(error instanceof BadRecordError)) throw error
        await hooks.rejected({ record, key: '', data: '' }, error)
      }
    }
    await this.#writeRows(rows, lanes, hooks)
  }

  async #changeTable(target: FabricTableTarget, stamp: Stamp, lanes: Lanes): Promise<void> {
    const { index, isDropped, columns, removedColumns } = target
    if (isDropped) return this.#tables.drop(lanes, index, stamp)
    if (isDroppedSince(stamp, (await readRemovals(lanes.api, [index])).get(index) ?? [])) return
    await this.#tables.define(lanes, index, columns, stamp)
    if (removedColumns.length > 0) await this.#tables.removeColumns(lanes, index, removedColumns, stamp)
  }

  async #writeRows(items: readonly RowItem[], lanes: Lanes, hooks: LaneHooks<RecordWrite>): Promise<void> {
    const removals = await readRemovals(lanes.api, [...new Set(items.map(({ target }) => target.index))])
    for (const [index, known] of removals) if (known.some(({ column }) => column === null)) this.#existing.delete(index)
    const tables = new Map<string, TableRows>()
    for (const item of items) {
      const { index, step } = item.target
      const row = afterRemovals(item, removals.get(index) ?? [])
      if (!row) {
        this.#context.count('rows_of_dropped_tables')
        continue
      }
      if (!tables.has(index)) tables.set(index, new TableRows(index))
      tables.get(index)?.add(row)
      if (step === 'purge' || this.#existing.has(index)) continue
      await this.#tables.ensure(lanes.api, index)
      this.#existing.add(index)
    }

    const startOf = ({ transaction, offset }: RowItem): bigint =>
      (transaction && this.#starts.get(transaction)) ?? offset
    const writes: RowWrites = { first: [], second: [] }
    for (const table of tables.values()) await table.resolve(lanes, startOf, writes)
    const refused: RecordWrite[] = []
    const outdated: typeof hooks.outdated = (write, error) => {
      refused.push(write)
      return hooks.outdated(write, error)
    }
    await lanes.write(writes.first, { ...hooks, outdated })
    await lanes.write(writes.second, { ...hooks, outdated })
    await requireOwnDocuments(lanes, refused)
  }
}

/** Versions are offsets, so a refusal shows a replay only if the same partition wrote the document. */
async function requireOwnDocuments({ api }: Lanes, refused: readonly RecordWrite[]): Promise<void> {
  const addresses = refused.map(({ data }) => readAction(textOf(data)).address)
  for (const [at, source] of (await getSources(api, addresses)).entries()) {
    const { key, origin } = (refused[at] as RecordWrite).record
    const writer = source && (stampOf(source) as Stamp | undefined)?.partition
    if (writer === undefined || Number(writer) === origin.partition) continue
    throw new FatalError(
      `The instance ${key.slice(0, 200)} has moved between partitions ${writer} and ${origin.partition} of ${origin.topic}, so ${addresses[at]?.index} refused its change as older than the document`,
      { hint: 'Delete the indexes and penstock-fabric-removals, and have Fabric republish.' },
    )
  }
}
