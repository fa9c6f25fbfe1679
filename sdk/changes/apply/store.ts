// What a ChangeApplier needs of a target.
import type { Provenance } from '../../batch.ts'
import type { ChangeStep } from './step.ts'

/** An encoded record whose target has a {@link ChangeStep}. */
export interface StepRecord extends Provenance {
  readonly target: { readonly step: ChangeStep }
  readonly key: string
}

/** A row's values by column, each as text of the sink's own choosing. */
export type Columns = ReadonlyMap<string, string>

export interface RowWrite<Item> {
  readonly record: Item
  /** The sink's own key for the row. */
  readonly key: string
  /** Below 2^63, and above every offset and every time in milliseconds. `null` for a place that has had no change event. It is worked out when read. */
  readonly version: bigint | null
  /** Whether that is the record's `usualVersion`. */
  readonly isUsual: boolean
  /** Whether changes of its row may also come from another partition, in any order. */
  readonly mayCross: boolean
  /** The values that the record left out. */
  readonly inherited: Columns | undefined
}

export interface StoredRow {
  /** `null` if it was stored with none. */
  readonly version: bigint | null
  readonly columns: Columns
}

/** Entries of text, by name. Each entry has one writer at a time. */
export type Page = Readonly<Record<string, string>>

/** Where the applier keeps its notes: in the target, apart from the rows. */
export interface Notebook {
  /** A page that does not exist is empty. */
  read(ids: readonly string[]): Promise<readonly Page[]>
  /** Sets these entries durably, and leaves the others. `null` removes the page. */
  write(pages: ReadonlyMap<string, Page | null>): Promise<void>
}

/** A notebook that lasts no longer than its sink. */
export class MemoryNotebook implements Notebook {
  readonly pages = new Map<string, Page>()

  read(ids: readonly string[]): Promise<readonly Page[]> {
    return Promise.resolve(ids.map((id) => this.pages.get(id) ?? {}))
  }

  write(pages: ReadonlyMap<string, Page | null>): Promise<void> {
    for (const [id, page] of pages) {
      if (page) this.pages.set(id, { ...this.pages.get(id), ...page })
      else this.pages.delete(id)
    }
    return Promise.resolve()
  }
}

/** A target's rows, for the length of one batch. */
export interface RowStore<Item> {
  /**
   * - `enforced`: the target itself refuses a write whose version is lower than the row's.
   * - `stored`: it takes any write, and may give the version back.
   * - `ignored`: it takes any write, and never does.
   */
  readonly versions: 'enforced' | 'stored' | 'ignored'
  /** Starts the writes, which must take effect in their order for each row. */
  write(writes: readonly RowWrite<Item>[]): Promise<void>
  /** Resolves once all writes can be read back. */
  flush(): Promise<void>
  /** The rows with these keys, in the places of these records. */
  read(rows: readonly Pick<RowWrite<Item>, 'record' | 'key'>[]): Promise<readonly (StoredRow | undefined)[]>
  /** The values that a record itself has. */
  columnsOf(record: Item): Columns
  /** Whether the record's place has any row. It is for a target that may hold rows with no key from before its notes. */
  hasRows?(record: Item): Promise<boolean>
  /** Removes the rows in the record's place that have no version, or one up to this. */
  truncate(record: Item, version: bigint): Promise<void>
}
