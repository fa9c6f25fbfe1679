// The change messages of K2View Fabric. A logical unit (LU) is a set of tables for one kind of business entity, and an
// instance is one such entity. Members that are not named here are kept as they came.
import type { Value } from '../value.ts'

export interface FabricInfo {
  /** Shared by all messages of one transaction. */
  readonly trxId: string
  /** Milliseconds since the epoch. It may differ within a transaction. */
  readonly ts: number
  /** From 1 to `msgCount`. */
  readonly msgNo: number
  readonly msgCount: number
}

export interface FabricColumn {
  readonly name: string
  readonly type?: string | null
  readonly tags?: readonly string[] | null
  readonly isPk?: boolean | null
  /** In a schema update. Anything but `REMOVED` adds or changes it. */
  readonly updateType?: string | null
}

export interface FabricTable {
  readonly name: string
  readonly columns?: readonly FabricColumn[] | null
  /** In a schema update. Anything but `REMOVED` adds or changes it. */
  readonly updateType?: string | null
}

export interface FabricSchema {
  readonly name?: string | null
  /** A table that is not listed stays as it is. */
  readonly tables: readonly FabricTable[]
}

export interface FabricTableChange {
  /** The names of the key's columns. Most tables have none. */
  readonly pk?: readonly string[] | null
  readonly dataChange: {
    readonly type: 'INSERT' | 'UPDATE' | 'DELETE'
    readonly table: string
    /** Labels both lists of values, of which an unused one is empty. It need not name every column. */
    readonly names: readonly string[]
    readonly oldValues?: readonly Value[] | null
    readonly newValues?: readonly Value[] | null
  }
}

interface Envelope<DataType> {
  readonly info: FabricInfo
  readonly luName: string
  readonly dataType: DataType
}

export type KnownFabricMessage =
  | (Envelope<'SCHEMA'> & { readonly schema: FabricSchema })
  | (Envelope<'SCHEMA_UPDATE'> & { readonly schemaUpdate: FabricSchema })
  | (Envelope<'DELETE_TABLES'> & {
      readonly iid: string
      readonly deleteTables: { readonly tables: readonly string[] }
    })
  | (Envelope<'DATA_CHANGE' | 'DATA_REPUBLISH'> & { readonly iid: string; readonly tblChange: FabricTableChange })

/** A message with any other `dataType`. If it has an `info`, it counts towards its transaction. */
export interface UnknownFabricMessage {
  readonly info?: FabricInfo | null
  readonly dataType: string
}
