import {
  BadRecordError,
  Entry,
  fieldsNamed,
  formerRowIfSent,
  NULL_SLOT,
  perSlot,
  type IndexedChange,
  type IndexedRecord,
  type Output,
  type Slot,
} from '../../../sdk/index.ts'
import { NULL_FIELD } from '../copy-text.ts'
import { quote } from '../names.ts'
import {
  stamped,
  type Action,
  type RowSchema,
  type RowTarget,
  type SnapshotMark,
  type TargetColumn,
} from '../target.ts'
import type { Cell } from './cells.ts'

export type TableTraits = Omit<RowTarget, 'action' | 'columns' | 'key'>

export interface TableFacts {
  /** Whether foreign keys of the table will be checked. */
  readonly hasParents: boolean
  readonly hasDeferrableKey: boolean
  /** Whether its source may let two rows share a key until it commits. */
  readonly sourceMayDefer: boolean
}

/** A table may see every subset of its large columns left out, but seldom more than a few. */
const MAX_PARTIAL_TARGETS = 1000

const TAB = 0x09

const stampOf = fieldsNamed('txId', 'lsn', 'scn')

function idText(id: Slot): string {
  return id.isText ? encodeURIComponent(id.text()) : String(id.whole() ?? '')
}

/** Says whether it has written a null. */
export function put(cell: Cell, slot: Slot, output: Output): boolean {
  if (!slot.isNull && cell.copy(slot, output)) return false
  const field = cell.write(slot.value())
  output.text(field)
  return field === NULL_FIELD
}

/** Remembers a variant of each target. */
function variant(traits: Partial<RowTarget>): (target: RowTarget) => RowTarget {
  const variants = new WeakMap<RowTarget, RowTarget>()
  return (target) => variants.get(target) ?? (variants.set(target, { ...target, ...traits }).get(target) as RowTarget)
}

const blind = variant({ isBlind: true })
const blindMove = variant({ isBlind: true, mayHaveMoved: true })
const flatMove = variant({ hasMoved: true })
const withStamp = variant({ isStamped: true })
const stampedMove = variant({ isStamped: true, hasMoved: true })

function abridged(schema: RowSchema, columns: readonly TargetColumn[]): RowSchema {
  const places = new Map<TargetColumn | number, number>(columns.map((column, index) => [column, index]))
  return { ...schema, columns: schema.columns.map((column) => places.get(column) ?? column) }
}

/** Writes the rows of one schema for one table. Everything that does not depend on a row's values is done by now. */
export class RowLayout {
  readonly hasKey: boolean
  /** Whether the key is read from the row, so that two images of a row can be compared by it. */
  readonly isKeyInRow: boolean
  /** Set if the key is not within the source's, so that a change may move a row without saying so: its fields. */
  readonly ownKeyFields: readonly string[] | undefined
  readonly #traits: TableTraits
  readonly #facts: TableFacts
  readonly #cells: readonly Cell[]
  readonly #keyCells: readonly Cell[]
  readonly #otherFields: readonly string[]
  readonly #isUnavailable: (slot: Slot) => boolean
  readonly #slotsOf: (row: Slot) => readonly Slot[]
  readonly #targets = new Map<string, RowTarget>()
  readonly #marked = new WeakMap<SnapshotMark, RowTarget>()
  /** Where the line that is being written starts, and where its key ends. */
  #start = 0
  #keyEnd = 0

  /** @param cells The key's cells come first. */
  constructor(traits: TableTraits, facts: TableFacts, cells: readonly Cell[], isUnavailable: (slot: Slot) => boolean) {
    this.#facts = facts
    this.#traits = traits
    this.#cells = cells
    this.#keyCells = cells.filter((cell) => cell.isKey)
    this.#otherFields = cells.filter((cell) => !cell.isKey).map(({ name }) => name)
    this.#isUnavailable = isUnavailable
    this.#slotsOf = perSlot((row) =>
      cells.map(({ name, read }) => (read || row === NULL_SLOT ? NULL_SLOT : row.field(name))),
    )
    const sourceKey = traits.schema?.key ?? []
    const hasSourcesKey =
      sourceKey.length === 0 || this.#keyCells.every(({ column, read }) => read ?? sourceKey.includes(column.name))
    const inRow = this.#keyCells.filter((cell) => !cell.read)
    this.ownKeyFields = hasSourcesKey ? undefined : inRow.map(({ name }) => name)
    this.hasKey = this.#keyCells.length > 0
    this.isKeyInRow = this.hasKey && this.#keyCells.every((cell) => !cell.read)
  }

  /** The whole row, less the columns whose values the source did not send. */
  row(action: Action, row: Slot, record: IndexedRecord, output: Output<RowTarget>, mayBeSnapshot = false): void {
    this.#add(this.#line(action, row, record, output), output, mayBeSnapshot)
  }

  /** A row of a snapshot. Marks that are equal must be the same object. */
  read(row: Slot, record: IndexedRecord, output: Output<RowTarget>, mark: SnapshotMark | undefined): void {
    const plain = this.#line('read', row, record, output)
    let target = mark && !plain.unavailable ? this.#marked.get(mark) : plain
    if (!target) this.#marked.set(mark as SnapshotMark, (target = { ...plain, snapshot: mark as SnapshotMark }))
    this.#add(target, output, true)
  }

  /** An update that does not bring the row as it was. */
  blindUpdate(row: Slot, record: IndexedRecord, output: Output<RowTarget>): void {
    const target = this.#line('update', row, record, output)
    this.#add(this.ownKeyFields ? blindMove(target) : this.#facts.sourceMayDefer ? blind(target) : target, output)
  }

  /** A create or a delete, with its place in the source's log if the writer needs that to notice that two rows share a key. */
  stamped(change: IndexedChange, row: Slot, record: IndexedRecord, output: Output<RowTarget>): void {
    const isDelete = change.operation === 'delete'
    const target = isDelete
      ? this.#finderLine('delete', row, record, output)
      : this.#line('create', row, record, output)
    if (!this.hasKey || !this.#facts.sourceMayDefer) {
      this.#add(target, output)
      return
    }
    // An old row that is mere padding tells no more than its key.
    if (isDelete && formerRowIfSent(change.build(), this.#otherFields) === undefined) output.at = this.#keyEnd
    const { txId, lsn, scn } = stampOf(change.source)
    output.text(stamped('', { transaction: idText(txId), position: idText(lsn.isNull ? scn : lsn) }))
    this.#add(!isDelete && change.isKeyChange ? stampedMove(target) : withStamp(target), output)
  }

  /** Marks the row of a flattened event as having come from another key. */
  moved(row: Slot, record: IndexedRecord, output: Output<RowTarget>): void {
    const target = this.#line('put', row, record, output)
    this.#add(this.hasKey ? flatMove(target) : target, output)
  }

  /** What finds the row: its key, or with none, all of it. */
  finder(action: 'delete' | 'leave', row: Slot | null, record: IndexedRecord, output: Output<RowTarget>): void {
    this.#add(this.#finderLine(action, row, record, output), output)
  }

  /** Whether two images of a row have different keys. One that lacks its key has not. It leaves nothing written. */
  hasMoved(before: Slot, after: Slot, record: IndexedRecord, output: Output<RowTarget>): boolean {
    const start = output.at
    this.#requireKey(after, record, output)
    const middle = output.at
    let isSame = !this.#key(before, record, output)
    if (!isSame && output.at - middle === middle - start) {
      let at = start
      while (at < middle && output.bytes[at] === output.bytes[at + middle - start]) at++
      isSame = at === middle
    }
    output.at = start
    return !isSame
  }

  #add(target: RowTarget, output: Output<RowTarget>, mayBeSnapshot = false): void {
    const flags = mayBeSnapshot && this.#facts.hasParents ? Entry.needsParents : 0
    output.add(target, this.#start, this.#keyEnd, this.#start, flags)
  }

  #line(action: Action, row: Slot, record: IndexedRecord, output: Output<RowTarget>): RowTarget {
    this.#requireKey(row, record, output)
    const cells = this.#cells
    const slots = this.#slotsOf(row)
    let isEmpty = !this.hasKey
    let omitted: number[] | undefined
    for (let index = this.#keyCells.length; index < cells.length; index++) {
      const cell = cells[index] as Cell
      const slot = slots[index] as Slot
      if (cell.mayBeUnavailable && this.#isUnavailable(slot)) {
        ;(omitted ??= []).push(index)
      } else {
        if (!isEmpty) output.byte(TAB)
        put(cell, slot, output)
        isEmpty = false
      }
    }
    if (isEmpty) throw new BadRecordError('The record has no value for any column')
    return this.#target(action, cells, omitted)
  }

  #finderLine(
    action: 'delete' | 'leave',
    row: Slot | null,
    record: IndexedRecord,
    output: Output<RowTarget>,
  ): RowTarget {
    if (row !== null && !this.hasKey) return this.#line(action, row, record, output)
    this.#requireKey(row ?? NULL_SLOT, record, output)
    const target = this.#target(action, this.#keyCells, undefined)
    if (row === null || !target.hasOldRow) return target
    try {
      output.at = this.#start
      this.#line('update', row, record, output)
    } catch (error) {
      if (!(error instanceof BadRecordError)) throw error
      // An old row may be padded with zeros that no column would take. It then tells no more than its key.
      output.at = this.#keyEnd
    }
    return target
  }

  /** `false` if a part of it is null, or was not sent. */
  #key(row: Slot, record: IndexedRecord, output: Output<RowTarget>): boolean {
    const cells = this.#keyCells
    const slots = this.#slotsOf(row)
    for (let index = 0; index < cells.length; index++) {
      const cell = cells[index] as Cell
      const slot = cell.read ? cell.read(record) : (slots[index] as Slot)
      if (index > 0) output.byte(TAB)
      if ((cell.mayBeUnavailable && this.#isUnavailable(slot)) || put(cell, slot, output)) return false
    }
    return true
  }

  /** Begins a line. */
  #requireKey(row: Slot, record: IndexedRecord, output: Output<RowTarget>): void {
    this.#start = output.at
    const isWhole = this.#key(row, record, output)
    this.#keyEnd = output.at
    if (isWhole) return
    const names = this.#keyCells.map((cell) => quote(cell.column.name))
    throw new BadRecordError(`The row's key (${names.join(', ')}) holds a null or a placeholder`)
  }

  #target(action: Action, cells: readonly Cell[], omitted: readonly number[] | undefined): RowTarget {
    const name = omitted ? `${action} ${omitted.join()}` : action
    let target = this.#targets.get(name)
    if (!target) {
      if (this.#targets.size > MAX_PARTIAL_TARGETS) this.#targets.clear()
      const { schema, ...traits } = this.#traits
      const columns = cells.filter((_, index) => !omitted?.includes(index)).map((cell) => cell.column)
      const isFinder = action === 'leave' || action === 'delete'
      const { hasDeferrableKey, sourceMayDefer } = this.#facts
      // Where two rows may share a key for a moment, the rest of the row says which of them is meant.
      const hasOldRow = this.hasKey && (action === 'leave' || (isFinder && (hasDeferrableKey || sourceMayDefer)))
      target = {
        action,
        ...traits,
        // With no schema, an old row may have only some of the fields.
        ...(schema && (!isFinder || cells.some((cell) => cell.schema)) && { schema: abridged(schema, columns) }),
        ...(hasOldRow && { hasOldRow }),
        columns,
        key: this.#keyCells.map((cell) => cell.column.name),
        ...(omitted && { unavailable: omitted.map((index) => (cells[index] as Cell).column.name) }),
      }
      this.#targets.set(name, target)
    }
    return target
  }
}
