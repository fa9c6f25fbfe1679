// What passes between the encoder, in the threads, and the writer. All of it is plain JSON data.
import type { ChangeStep, ColumnDefinition, EncodedRecord } from '../../sdk/index.ts'
import type { Destination } from './options.ts'

export interface FieldMapping {
  readonly type?: string
  readonly properties?: Properties
  readonly fields?: Properties
  readonly [parameter: string]: unknown
}

export type Properties = Readonly<Record<string, FieldMapping>>

/** A record's `data` is its lines of a bulk request, and its `key` has the document's id. */
export interface DocumentTarget {
  readonly kind: 'document'
  readonly destination: Destination
  readonly properties: Properties | null
  readonly step: ChangeStep
  /** Set if the record does not say what routing its document had. */
  readonly isUnrouted?: boolean
}

/** A record that is skipped as the config asks. Its `data` says why. */
export interface InvalidTarget {
  readonly kind: 'invalid'
}

/**
 * `put`, `merge` and `delete` are for a row with a key. `add`, `republish`, `replace` and `remove` are for one with
 * none, which is found by its values. `purge` removes the instance's rows.
 */
export type RowStep = 'put' | 'merge' | 'delete' | 'add' | 'republish' | 'replace' | 'remove' | 'purge'

/** A record's `key` is the instance, and its `data` is described in fabric/row.ts. */
export interface FabricRowTarget {
  readonly kind: 'row'
  readonly index: string
  readonly step: RowStep
}

/** A record's `data` is the JSON of its stamp. */
export interface FabricTableTarget {
  readonly kind: 'table'
  readonly index: string
  readonly isDropped: boolean
  readonly columns: readonly ColumnDefinition[]
  readonly removedColumns: readonly string[]
}

export type PlainTarget = DocumentTarget | InvalidTarget
export type FabricTarget = FabricRowTarget | FabricTableTarget
export type Target = PlainTarget | FabricTarget

export type Item<Kind = Target> = EncodedRecord<Kind>
export type DocumentItem = Item<DocumentTarget>

/** The encoder makes text, which the writer borrows as bytes. */
export function textOf(data: string | Uint8Array): string {
  return typeof data === 'string' ? data : Buffer.from(data.buffer, data.byteOffset, data.length).toString()
}
