import {
  BadRecordError,
  isSourceNotice,
  perText,
  readableJson,
  readChange,
  unavailableValueTest,
  type Encoded,
  type EncodedRecord,
  type Encoder,
  type Operation,
  type RowChange,
  type SinkRecord,
  type Struct,
} from '../../sdk/index.ts'
import type { TopicTreeConfig } from './config.ts'
import { tablePath, type TableName } from './paths.ts'
import { formerKey, keyColumns, keyText, vacatedKey } from './row-keys.ts'
import { describeTable } from './table-schema.ts'

/** What a change does, and to which table. The encoded key is the row's, and the data is what its topic holds. */
export interface Step {
  readonly name: TableName
  readonly path: string
  readonly operation: Operation | 'keyless'
  /** With `include.schema`. */
  readonly description?: string | undefined
  /** Columns that keep their earlier value. The data has null for them. */
  readonly kept?: readonly string[] | undefined
  readonly isKeyChange?: true | undefined
  readonly formerKey?: string | undefined
}

export type Change = EncodedRecord<Step>

interface KeyedRow {
  readonly step: Step
  readonly row: Struct
  readonly columns: readonly string[]
  readonly key: string
  readonly vacated: string | undefined
}

/** Hands out one object for the ordinary steps of a table, which then travels once for many records. */
class Table {
  readonly name: TableName
  readonly path: string
  readonly #steps = new Map<Step['operation'], Step>()
  #described: { readonly shape: unknown; readonly text: string } | undefined

  constructor(pattern: string, name: TableName) {
    this.name = name
    this.path = tablePath(pattern, name)
  }

  step(operation: Step['operation'], description?: string): Step {
    const known = this.#steps.get(operation)
    if (known && known.description === description) return known
    const step = { name: this.name, path: this.path, operation, description }
    this.#steps.set(operation, step)
    return step
  }

  describe({ rowSchema }: RowChange, key: readonly string[], row: Struct): string {
    const shape = rowSchema ?? JSON.stringify(Object.keys(row))
    if (this.#described?.shape !== shape) {
      this.#described = { shape, text: describeTable(this.name, key, row, rowSchema) }
    }
    return this.#described.text
  }
}

export function createEncoder(config: TopicTreeConfig): Encoder<Step> {
  const isUnavailable = unavailableValueTest(config['unavailable.value.placeholder'])
  const isRaw = config['topic.mapping'] === 'RAW'
  const configuredKey = config['primary.key.fields']
  const tableNamed = perText((_id, name: TableName) => new Table(config['topic.pattern'], name))

  function tableOf({ database, namespace: schema, table }: RowChange): Table {
    if (table === null) throw new BadRecordError('The change does not name its table in source.table')
    return tableNamed(`${database ?? ''}\0${schema ?? ''}\0${table}`, { database, schema, table })
  }

  function asRow(record: SinkRecord, change: RowChange, { step, key, columns, row, vacated }: KeyedRow): Encoded<Step> {
    if (change.operation === 'delete') {
      return { target: change.isKeyChange ? { ...step, isKeyChange: true } : step, key, data: '' }
    }
    const kept = Object.keys(row).filter((column) => isUnavailable(row[column]))
    if (kept.length === 0) return { target: step, key, data: readableJson(row, change.rowSchema) }
    const known = Object.fromEntries(
      Object.entries(row).map(([name, value]) => [name, kept.includes(name) ? null : value]),
    )
    const target = { ...step, kept, formerKey: change.isKeyChange ? formerKey(record, change, columns) : vacated }
    return { target, key, data: readableJson(known, change.rowSchema) }
  }

  return (record, raw) => {
    const change = readChange(record)
    // The delete event before a tombstone has done the work, and only the event says which table it is.
    if (!change && (record.value === null || isSourceNotice(record))) return null
    if (!change) throw new BadRecordError('The record is not a Debezium change: it has no op and source')
    const { operation, rowSchema } = change
    if (operation === 'read' && !config.snapshot) return null
    const table = tableOf(change)
    if (operation === 'truncate') return { target: table.step(operation), key: '', data: '' }

    const isDelete = operation === 'delete'
    const row = isDelete ? (change.before ?? (record.key as Struct | null) ?? {}) : change.after
    if (!row) throw new BadRecordError('The change has no row in "after"')
    const columns = keyColumns(record, row, configuredKey)
    if (columns.length === 0) return { target: table.step('keyless'), key: '', data: '' }

    const key = keyText(columns, row, rowSchema)
    const step = table.step(
      operation,
      config['include.schema'] && !isDelete ? table.describe(change, columns, row) : undefined,
    )
    const vacated = configuredKey.length > 0 ? vacatedKey(change, columns, key) : undefined
    const encoded = isRaw
      ? { target: step, key, data: raw.value ?? '' }
      : asRow(record, change, { step, key, columns, row, vacated })
    if (vacated === undefined) return encoded
    const removal: Step = { ...table.step('delete'), isKeyChange: true }
    return [{ target: removal, key: vacated, data: isRaw ? encoded.data : '' }, encoded]
  }
}
