// The console imports this too, so it imports nothing.

/** A struct as its fields' names and values; anything else as one text. */
export type Cells = readonly (readonly [name: string, value: string | null])[] | string | null

/** A record as a person reads it: with no schema, and with a change event's row taken out of its envelope. */
export interface ReadableRecord {
  /** `null` unless it is a change event, as is `operation`. */
  readonly table: string | null
  readonly operation: string | null
  readonly key: Cells
  readonly row: Cells
  /** What a change event says that the row was. */
  readonly before: Cells
}
