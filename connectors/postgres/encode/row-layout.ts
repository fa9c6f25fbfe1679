import {
  BadRecordError,
  formerRowIfSent,
  type Encoded,
  type RowChange,
  type SinkRecord,
  type Struct,
  type Value,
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

function idText(id: Value | undefined): string {
  if (typeof id === 'string') return encodeURIComponent(id)
  return typeof id === 'bigint' || typeof id === 'number' ? String(id) : ''
}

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
  readonly #isUnavailable: (value: Value) => boolean
  readonly #targets = new Map<string, RowTarget>()
  readonly #blind = new WeakMap<RowTarget, RowTarget>()
  readonly #stamped = new WeakMap<RowTarget, RowTarget>()
  readonly #moved = new WeakMap<RowTarget, RowTarget>()
  readonly #marked = new WeakMap<SnapshotMark, RowTarget>()

  /** @param cells The key's cells come first. */
  constructor(
    traits: TableTraits,
    facts: TableFacts,
    cells: readonly Cell[],
    isUnavailable: (value: Value) => boolean,
  ) {
    this.#facts = facts
    this.#traits = traits
    this.#cells = cells
    this.#keyCells = cells.filter((cell) => cell.isKey)
    this.#otherFields = cells.filter((cell) => !cell.isKey).map(({ name }) => name)
    this.#isUnavailable = isUnavailable
    const sourceKey = traits.schema?.key ?? []
    const hasSourcesKey =
      sourceKey.length === 0 || this.#keyCells.every(({ column, read }) => read ?? sourceKey.includes(column.name))
    const inRow = this.#keyCells.filter((cell) => !cell.read)
    this.ownKeyFields = hasSourcesKey ? undefined : inRow.map(({ name }) => name)
    this.hasKey = this.#keyCells.length > 0
    this.isKeyInRow = this.hasKey && this.#keyCells.every((cell) => !cell.read)
  }

  /** The whole row, less the columns whose values the source did not send. */
  row(action: Action, row: Struct, record: SinkRecord, mayBeSnapshot = false): Encoded<RowTarget> {
    const key = this.#requireKey(row, record)
    const cells = this.#cells
    let data = key
    let separator = this.hasKey ? '\t' : ''
    let omitted: number[] | undefined
    for (let index = this.#keyCells.length; index < cells.length; index++) {
      const cell = cells[index] as Cell
      const value = row[cell.name] ?? null
      if (cell.mayBeUnavailable && this.#isUnavailable(value)) {
        ;(omitted ??= []).push(index)
      } else {
        data += separator + cell.write(value)
        separator = '\t'
      }
    }
    if (separator === '') throw new BadRecordError('The record has no value for any column')
    return {
      target: this.#target(action, cells, omitted),
      key,
      data,
      needsParents: mayBeSnapshot && this.#facts.hasParents,
    }
  }

  /** A row of a snapshot. Marks that are equal must be the same object. */
  read(row: Struct, record: SinkRecord, mark: SnapshotMark | undefined): Encoded<RowTarget> {
    const encoded = this.row('read', row, record, true)
    if (!mark || encoded.target.unavailable) return encoded
    let target = this.#marked.get(mark)
    if (!target) this.#marked.set(mark, (target = { ...encoded.target, snapshot: mark }))
    return { target, key: encoded.key, data: encoded.data, needsParents: this.#facts.hasParents }
  }

  /** An update that does not bring the row as it was. */
  blindUpdate(encoded: Encoded<RowTarget>): Encoded<RowTarget> {
    if (!this.ownKeyFields && !this.#facts.sourceMayDefer) return encoded
    let target = this.#blind.get(encoded.target)
    if (!target) {
      target = { ...encoded.target, isBlind: true, ...(this.ownKeyFields && { mayHaveMoved: true }) }
      this.#blind.set(encoded.target, target)
    }
    return { target, key: encoded.key, data: encoded.data, needsParents: false }
  }

  /** Adds the change's place in the source's log, if the writer needs it to notice that two rows share a key. */
  stamp(encoded: Encoded<RowTarget>, change: RowChange): Encoded<RowTarget> {
    if (!this.hasKey || !this.#facts.sourceMayDefer) return encoded
    const { source, operation } = change
    const hasMoved = operation === 'create' && change.isKeyChange
    const targets = hasMoved ? this.#moved : this.#stamped
    let target = targets.get(encoded.target)
    if (!target)
      targets.set(encoded.target, (target = { ...encoded.target, isStamped: true, ...(hasMoved && { hasMoved }) }))
    // An old row that is mere padding tells no more than its key.
    const isPadded = operation === 'delete' && formerRowIfSent(change, this.#otherFields) === undefined
    const stamp = { transaction: idText(source.txId), position: idText(source.lsn ?? source.scn) }
    return {
      target,
      key: encoded.key,
      data: stamped(isPadded ? encoded.key : (encoded.data as string), stamp),
      needsParents: false,
    }
  }

  /** Marks the row of a flattened event as having come from another key. */
  moved(encoded: Encoded<RowTarget>): Encoded<RowTarget> {
    let target = this.#moved.get(encoded.target)
    if (!target) this.#moved.set(encoded.target, (target = { ...encoded.target, hasMoved: true }))
    return this.hasKey ? { ...encoded, target } : encoded
  }

  /** What finds the row: its key, or with none, all of it. */
  finder(action: 'delete' | 'leave', row: Struct | null, record: SinkRecord): Encoded<RowTarget> {
    if (row !== null && !this.hasKey) return this.row(action, row, record)
    const key = this.#requireKey(row ?? {}, record)
    const target = this.#target(action, this.#keyCells, undefined)
    return { target, key, data: row && target.hasOldRow ? this.#oldRow(row, record, key) : key, needsParents: false }
  }

  /** `null` if a part of it is null, or was not sent. */
  keyOf(row: Struct, record: SinkRecord): string | null {
    let key: string | undefined
    for (const cell of this.#keyCells) {
      const value = cell.read ? cell.read(record) : (row[cell.name] ?? null)
      if (cell.mayBeUnavailable && this.#isUnavailable(value)) return null
      const field = cell.write(value)
      if (field === NULL_FIELD) return null
      key = key === undefined ? field : `${key}\t${field}`
    }
    return key ?? ''
  }

  /** An old row may be padded with zeros that no column would take. It then tells no more than its key. */
  #oldRow(row: Struct, record: SinkRecord, key: string): string {
    try {
      return this.row('update', row, record).data as string
    } catch (error) {
      if (error instanceof BadRecordError) return key
      throw error
    }
  }

  #requireKey(row: Struct, record: SinkRecord): string {
    const key = this.keyOf(row, record)
    if (key !== null) return key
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
