// Rows with no key are found by their values, and several may be equal. A change takes one of the equal rows that are
// older than itself, and raises the others to its own version. So when it is replayed, it finds none left to take.
import { getField, readableText, stringifyJson, type Struct } from '../../../sdk/index.ts'
import { deleteLine, indexLines } from '../actions.ts'
import type { RecordWrite } from '../write/records.ts'
import type { Hit } from '../write/stored.ts'
import { columnsOf, readRow, type Row, type RowItem } from './row.ts'

interface Document {
  readonly address: Row['address']
  readonly source: Struct
  readonly isStored: boolean
  version: bigint
  /** The record that it must be written for. */
  changedBy: RowItem | undefined
}

interface Change {
  readonly item: RowItem
  readonly row: Row
  /** The equal rows among which it takes one. */
  readonly equals: Set<Document> | undefined
}

/** The rows that are looked for by one list of columns, by their values in those columns. */
interface Finder {
  readonly names: readonly string[]
  readonly byValues: Map<string, Set<Document>>
}

/** As text, since Fabric may send one value as a number or as a string. */
function valuesIn(source: Struct, names: readonly string[]): string {
  const values = names.map((name) => getField(source, name) ?? null)
  return JSON.stringify(values.map((value) => (value === null ? null : readableText(value, null))))
}

/** Works out what a run of changes does to one instance's rows in one table. */
export class KeylessRows {
  readonly #changes: readonly Change[]
  readonly #finders = new Map<string, Finder>()
  readonly #documents = new Map<string, Document>()
  readonly #deletes: RecordWrite[] = []
  /** The highest version among the instance's stored rows. */
  #newest = -1n

  constructor(items: readonly RowItem[]) {
    this.#changes = items.map((item) => {
      const row = readRow(item)
      const sought = item.target.step === 'replace' ? (row.former as Struct) : columnsOf(row.source)
      return { item, row, equals: item.target.step === 'add' ? undefined : this.#equalsOf(sought) }
    })
  }

  /** Tells it of a stored row. It keeps only those that a change looks for. */
  offer({ address, source, version }: Hit): void {
    if (version > this.#newest) this.#newest = version
    const document = { address, source, version, isStored: true, changedBy: undefined }
    if (this.#file(document)) this.#documents.set(address.id, document)
  }

  /**
   * The `deletes` must not be sent before the `puts` are applied, or a crash between them could lose a row.
   *
   * @param startOf The offset at which a record's transaction begins.
   */
  apply(startOf: (item: RowItem) => bigint): { puts: RecordWrite[]; deletes: RecordWrite[] } {
    for (const { item, row, equals = [] } of this.#changes) {
      const { step } = item.target
      // A republished row stands for one from before its transaction, not for the equal one that came just now.
      const limit = step === 'republish' ? startOf(item) : item.offset
      const [taken, ...others] = [...equals].filter(({ version }) => version < limit)
      if (taken) this.#remove(taken, item)
      if (step !== 'republish')
        for (const other of others) Object.assign(other, { version: item.offset, changedBy: item })

      const isReplayed = step === 'replace' && !taken && this.#newest >= item.offset
      if (step === 'remove' || isReplayed || this.#documents.has(row.address.id)) continue
      const source = step === 'replace' ? { ...taken?.source, ...row.source } : row.source
      const document = { address: row.address, source, version: item.offset, isStored: false, changedBy: item }
      this.#documents.set(row.address.id, document)
      this.#file(document)
    }
    const puts = [...this.#documents.values()].flatMap(({ address, source, version, changedBy: record }) =>
      record
        ? [{ record, key: record.key, data: indexLines(address, [version, 'external'], stringifyJson(source)) }]
        : [],
    )
    return { puts, deletes: this.#deletes }
  }

  #equalsOf(sought: Struct): Set<Document> {
    const names = Object.keys(sought)
    const label = JSON.stringify(names)
    const finder = this.#finders.get(label) ?? { names, byValues: new Map<string, Set<Document>>() }
    const values = valuesIn(sought, names)
    const equals = finder.byValues.get(values) ?? new Set()
    this.#finders.set(label, finder)
    finder.byValues.set(values, equals)
    return equals
  }

  #setsOf({ source }: Document): Set<Document>[] {
    return [...this.#finders.values()].flatMap(({ names, byValues }) => byValues.get(valuesIn(source, names)) ?? [])
  }

  /** Says whether any change looks for it. */
  #file(document: Document): boolean {
    return this.#setsOf(document).map((equals) => equals.add(document)).length > 0
  }

  #remove(document: Document, record: RowItem): void {
    for (const equals of this.#setsOf(document)) equals.delete(document)
    this.#documents.delete(document.address.id)
    if (!document.isStored) return
    this.#deletes.push({ record, key: record.key, data: deleteLine(document.address, [record.offset, 'external']) })
  }
}
