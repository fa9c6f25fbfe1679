import type { ChangeFormat } from '../../sdk/index.ts'
import type { ConnectionSettings } from './database/address.ts'

/**
 * Where a row's key comes from. `table` takes the first that the record can fill of: the target's primary key, the
 * listed fields, and the record's key. The others are the JDBC sinks' modes.
 */
export type KeyMode = 'table' | 'none' | 'kafka' | 'record_key' | 'record_value' | 'record_header'

/** `flexible` finds a name as it is spelled or in lower case, and creates an all-capitals name in lower case. */
export type LetterCase = 'flexible' | 'exact' | 'lower'

/** Debezium's `time.precision.mode`, as far as it decides the unit of a number. */
export type TimeMode = 'adaptive' | 'adaptive_time_microseconds' | 'connect' | 'microseconds' | 'nanoseconds'

export interface OutboxOptions {
  /** SQL by event type. */
  readonly statements: Readonly<Record<string, string>>
  readonly typeHeader: string
  readonly typeField: string | null
  readonly idHeader: string
  readonly idRetentionMs: number
}

export interface VerifyOptions {
  /** The source's. */
  readonly url: string
  readonly intervalMs: number
  readonly bytesPerSecond: number
}

export interface MirrorOptions {
  /** The source's topic prefix. */
  readonly prefix: string
  readonly verify: VerifyOptions | null
}

export interface HistoryOptions {
  readonly tables: readonly string[]
  readonly retentionMs: number | null
}

/** What the one writer does, in whichever dialect it was configured. */
export interface Options {
  readonly connection: ConnectionSettings
  readonly checkpointTable: string
  readonly changeFormat: ChangeFormat | null

  /** `null` names a table after the source's table, or else the topic. */
  readonly tableNameFormat: string | null
  /** Unless it is empty, it takes the place of the format. */
  readonly tablesByTopic: ReadonlyMap<string, string>
  /** Whether all but ASCII letters and digits in a formatted name become underscores. */
  readonly normalizesTableNames: boolean
  /** What a dot in a topic's name does to the table's name. */
  readonly topicDots: 'kept' | 'underscores' | 'separators'
  readonly letterCase: LetterCase

  readonly insertMode: 'upsert' | 'insert' | 'update'
  readonly keyMode: KeyMode
  /** Each is `field`, or `table:field` for one table alone. */
  readonly keyFields: readonly string[]
  readonly deletes: boolean
  readonly truncates: boolean
  /** Whether a deleted row stays, with the time of its delete. */
  readonly softDeletes: boolean

  readonly createsTables: boolean
  /** Whether a required field makes a NOT NULL column in a table that is created. */
  readonly createsNotNull: boolean
  /** Whether Debezium's logical types decide the columns that are created, or only Connect's. */
  readonly createsDebeziumTypes: boolean
  readonly addsColumns: boolean
  readonly widensColumns: boolean
  readonly dropsColumns: boolean

  /** Whether a table must end equal to its source's, or stop the task. If not, the results are those of a JDBC sink. */
  readonly isReplica: boolean
  /** Whether each row schema is compared with the one before it. If not, a table is taken as it is. */
  readonly followsDrift: boolean
  /** Whether change events fire the triggers, rules and foreign keys of their tables. */
  readonly firesTriggers: boolean
  /** What a snapshot covers, if its table has rows already. `null` has the sink ask. */
  readonly snapshotScope: 'whole' | 'partial' | null
  /** Whether a value that its column would change is written all the same. */
  readonly coercesValues: boolean

  /** Each is `field`, or `topic:field`. With no included fields, all are. */
  readonly includedFields: readonly string[]
  readonly excludedFields: readonly string[]
  /** Fields that hold a timestamp although their schema does not say so, and the schema name that says it. */
  readonly timestampFields: ReadonlyMap<string, string>
  /** The column for a value that is one bare string. */
  readonly stringValueColumn: string | null
  readonly replacesNullWithDefault: boolean
  readonly placeholder: string
  readonly stripsNul: boolean
  readonly binaryText: 'base64' | 'hex'
  /** How the source sends decimals and times, for change events that have no schema to say so. */
  readonly decimalMode: 'precise' | 'string' | 'double' | null
  readonly timeMode: TimeMode | null
  /** The zone in which an instant is written to a column that keeps no zone. */
  readonly wallClockZone: string
  /** The zone in which a timestamp with none is read by a column that keeps one. */
  readonly sessionZone: string
  /** Whether errors may quote the values of a row. */
  readonly showsValues: boolean

  readonly outbox: OutboxOptions | null
  readonly mirror?: MirrorOptions
  readonly history?: HistoryOptions
}
