import type { RawConfig } from './config/setting.ts'
import type { RawRecord, SinkRecord } from './record.ts'

/** What goes on the wire for one record, in a form that is cheap to move between threads and to spill to disk. */
export interface Encoded<Target = unknown> {
  /**
   * Plain JSON data that many records share, such as a table and its columns. Hand out the same object each time: it
   * travels once for many records, and equal targets reach the sink as one object.
   */
  readonly target: Target
  /** What tells this row or document from the others of its target. */
  readonly key: string
  /** Bytes are copied before the encoder is called again, so it may use one buffer for every record. */
  readonly data: string | Uint8Array
  /**
   * Set on a row that cannot be stored before rows of other tables, or of its own. Such rows of a snapshot are held
   * until the rest of the snapshot is written, and then come in one batch, for the sink to put in order.
   */
  readonly needsParents?: boolean
  /** Has the batch end with the source transaction that holds this record. Each use costs a commit, so keep it rare. */
  readonly endsBatch?: boolean
}

/**
 * A sink's pure half. It runs in the threads, so it sees records in no particular order, and may see one twice.
 * `null` leaves the record out. Whatever it throws, other than a `RetriableError` or `FatalError`, makes a bad record.
 */
export type Encoder<Target> = (
  record: SinkRecord,
  raw: RawRecord,
) => Encoded<Target> | readonly Encoded<Target>[] | null

/**
 * Gives the sink's answer to `plan(shape)`. Both are plain JSON data. It compares shapes by their JSON text, so keep
 * the answer per schema instead of asking per record. While the answer is unknown it throws, and the runtime asks
 * the sink and offers the record again.
 */
export type PlanLookup<Shape, Plan> = (shape: Shape) => Plan

export type TransactionFormat = 'debezium' | 'fabric' | 'maxwell'

/** What both halves of a sink know about their connector. */
export interface ConnectorContext {
  readonly connector: string
  readonly transactionFormat: TransactionFormat | null
  /** The connector's whole config, with placeholders resolved. It may hold secrets. */
  readonly rawConfig: RawConfig
}
