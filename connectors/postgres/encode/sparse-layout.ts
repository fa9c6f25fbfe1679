// Plain records with no schema may each have other fields. A layout for each set of fields would cost far more than the
// records do, so a topic that has shown many sets gets one layout, which grows by the fields that its records bring.
import { BadRecordError, Slot, type IndexedRecord, type Output, type Value } from '../../../sdk/index.ts'
import { NULL_FIELD } from '../copy-text.ts'
import type { RowTarget } from '../target.ts'
import type { Cell } from './cells.ts'
import { columnNameForValue } from './column-type.ts'
import { namesText } from './fields.ts'
import { put, type TableTraits } from './row-layout.ts'

/** Up to here each set of fields keeps a layout of its own, whose rows Postgres takes more quickly. */
const MAX_FIELD_SETS = 32
/** No table has more columns. */
const MAX_FIELDS = 1600
/** Growing costs in step with the fields, so it waits until one record for so many of them has gone the other way. */
const FIELDS_A_MISS = 10

const TAB = 0x09

/** What a row with every field that has been met is written by. */
export interface Union {
  readonly traits: TableTraits
  /** The key's come first. */
  readonly cells: readonly Cell[]
  /** The fields that have neither a schema nor a column. Those with no cell are the `nulls` of the traits, in order. */
  readonly guessed: readonly string[]
  /** Whether the record's key is of the kind that it was made for. */
  readonly fits: (record: IndexedRecord) => boolean
}

/** Gives nothing if these fields must not share a layout. */
export type Unite = (record: IndexedRecord, row: Slot) => Union | undefined

interface Place {
  /** What stands before its value in a line. */
  readonly label: string
  /** Absent for a field that has only been null, and has no column. */
  readonly cell: Cell | undefined
}

class SparseLayout {
  readonly #union: Union
  readonly #target: RowTarget
  readonly #keyCells: readonly Cell[]
  readonly #guessed: ReadonlySet<Cell>
  /** `null` for a field that is in the key, or is not written. */
  readonly #places: Map<string, Place | null>
  readonly #isUnavailable: (slot: Slot) => boolean

  constructor(union: Union, names: Iterable<string>, isUnavailable: (slot: Slot) => boolean) {
    const { traits, cells, guessed } = (this.#union = union)
    this.#isUnavailable = isUnavailable
    this.#keyCells = cells.filter((cell) => cell.isKey)
    this.#guessed = new Set(cells.filter(({ name }) => guessed.includes(name)))
    const key = this.#keyCells.map((cell) => cell.column.name)
    this.#target = { action: 'put', ...traits, columns: cells.map((cell) => cell.column), key, isSparse: true }
    const nulls = guessed.filter((name) => !cells.some((cell) => cell.name === name))
    this.#places = new Map([...names].map((name) => [name, null]))
    for (const [index, name] of [...cells.map((cell) => cell.name), ...nulls].entries()) {
      if (index >= key.length) this.#places.set(name, { label: `\t${index}\t`, cell: cells[index] })
    }
  }

  /** Whether it is made for the record's key and has met each field. A first value after nulls is news too. */
  knows(row: Slot, record: IndexedRecord): boolean {
    for (const name of row.names) {
      const place = this.#places.get(name)
      if (place === undefined || (place && !place.cell && !row.field(name).isNull)) return false
    }
    return this.#union.fits(record)
  }

  /** Says whether it could. Whatever is out of the ordinary is left to a layout of the record's own fields. */
  write(row: Slot, record: IndexedRecord, output: Output<RowTarget>): boolean {
    const start = output.at
    const hasKey = this.#writeKey(row, record, output)
    const keyEnd = output.at
    const isWritten = hasKey && this.#writeOthers(row, output)
    if (isWritten) output.add(this.#target, start, keyEnd, start)
    else output.at = start
    return isWritten
  }

  #writeKey(row: Slot, record: IndexedRecord, output: Output): boolean {
    return this.#keyCells.every((cell, index) => {
      const slot = cell.read ? cell.read(record) : row.field(cell.name)
      if (index > 0) output.byte(TAB)
      return !slot.isNull && this.#takes(cell, slot) && !put(cell, slot, output)
    })
  }

  #writeOthers(row: Slot, output: Output): boolean {
    let hasValue = this.#keyCells.length > 0
    for (const name of row.names) {
      const place = this.#places.get(name)
      if (!place) continue
      const slot = row.field(name)
      output.text(place.label)
      if (!place.cell) output.text(NULL_FIELD)
      else if (!this.#takes(place.cell, slot)) return false
      else if (!put(place.cell, slot, output)) hasValue = true
    }
    return hasValue
  }

  #takes(cell: Cell, slot: Slot): boolean {
    if (slot.isNull) return true
    if (cell.mayBeUnavailable && this.#isUnavailable(slot)) return false
    return !this.#guessed.has(cell) || columnNameForValue(slot.value(), cell.isKey) === cell.column.type.name
  }
}

/** The rows of one topic. */
export class SparseRows {
  readonly #unite: Unite
  readonly #isUnavailable: (slot: Slot) => boolean
  readonly #fieldSets = new Set<string>()
  /** For each field that has been met, its first value other than null. That decides the type of a new column. */
  #samples = new Map<string, Value>()
  #grown: { readonly layout: SparseLayout; readonly samples: ReadonlyMap<string, Value> } | undefined
  #misses = 0

  constructor(unite: Unite, isUnavailable: (slot: Slot) => boolean) {
    this.#unite = unite
    this.#isUnavailable = isUnavailable
  }

  /** Says whether it has written the row. If not, it has written nothing. */
  write(row: Slot, record: IndexedRecord, output: Output<RowTarget>): boolean {
    if (this.#fieldSets.size <= MAX_FIELD_SETS) {
      this.#fieldSets.add(namesText(row.names))
      return false
    }
    const layout = this.#grown?.layout.knows(row, record) ? this.#grown.layout : this.#grow(row, record)
    return layout?.write(row, record, output) ?? false
  }

  /** The samples are noted before the sink is asked about them, so that the records that wait share their question. */
  #grow(row: Slot, record: IndexedRecord): SparseLayout | undefined {
    const samples = this.#samples
    for (const name of row.names) if ((samples.get(name) ?? null) === null) samples.set(name, row.field(name).value())
    if (this.#grown && ++this.#misses * FIELDS_A_MISS < samples.size) return undefined
    const union = samples.size > MAX_FIELDS ? undefined : this.#tryToUnite(record)
    this.#misses = 0
    if (!union) {
      this.#samples = new Map(this.#grown?.samples)
      return undefined
    }
    this.#grown = { layout: new SparseLayout(union, samples.keys(), this.#isUnavailable), samples: new Map(samples) }
    return this.#grown.layout
  }

  /** A fault among the fields of several records is not this record's. */
  #tryToUnite(record: IndexedRecord): Union | undefined {
    try {
      return this.#unite(record, new Slot(null).set(Object.fromEntries(this.#samples)))
    } catch (error) {
      if (error instanceof BadRecordError) return undefined
      throw error
    }
  }
}
