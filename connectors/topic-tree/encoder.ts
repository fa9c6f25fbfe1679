import { actionOf, BadRecordError, changeKey, changeReader, formerRow, isStruct, keptColumns } from '../../sdk/index.ts'
import { FatalError, keylessKey, refuseHiddenChange, snapshotStart, tableLabel } from '../../sdk/index.ts'
import { perText, readableJson, sentSchema, sourceTable, stepDetails, stepTargets } from '../../sdk/index.ts'
import type { ChangeStep, Encoded, EncodedRecord, Encoder, Operation, RawRecord, RowChange } from '../../sdk/index.ts'
import type { SinkRecord, SourceTable, StepDetails, Struct } from '../../sdk/index.ts'
import type { TopicTreeConfig } from './config.ts'
import { escapeLevel, tablePath, type TableName } from './paths.ts'
import { formerKeyText, keyColumns, keyIn, keyText } from './row-keys.ts'
import { describeTable } from './table-schema.ts'

/** What a change does, and to which table. The data is what the row's topic holds, with null for the kept columns. */
export interface Step {
  readonly name: TableName
  /** `ignored` is for a change that `keyless.tables` leaves out. */
  readonly operation: Operation | 'ignored'
  /** With `include.schema`. */
  readonly description?: string | undefined
  /** Its place is the table's path. */
  readonly step: ChangeStep
}

export type Change = EncodedRecord<Step>

type Targets = (action: ChangeStep['action'], details?: StepDetails) => Step

/** Hands out one object for the ordinary steps of a table, which then travels once for many records. */
class Table {
  readonly name: TableName
  readonly #source: SourceTable
  readonly #path: string
  readonly #targets = new Map<Step['operation'], { description: string | undefined; targets: Targets }>()
  #described: { readonly shape: unknown; readonly text: string } | undefined

  /** @param topic Names a table that its source does not. */
  constructor(pattern: string, source: SourceTable, topic: string) {
    this.name = { database: source.database, schema: source.namespace, table: source.table ?? topic }
    this.#source = { ...source, table: this.name.table }
    this.#path = tablePath(pattern, this.name, source.server)
  }

  targets(operation: Step['operation'], description?: string): Targets {
    const known = this.#targets.get(operation)
    if (known && known.description === description) return known.targets
    const targets = stepTargets(this.#path, this.#source, (step) => ({ name: this.name, operation, description, step }))
    this.#targets.set(operation, { description, targets })
    return targets
  }

  cannotFindRow(operation: Operation): FatalError {
    return new FatalError(
      `${tableLabel(this.#source)} has no key, so nothing tells which row its ${operation} is for`,
      {
        hint: 'Give the table a primary key, or name its identifying columns in primary.key.fields, and publish it anew. To leave out all tables with no key, set keyless.tables=ignore.',
      },
    )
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
  const changesIn = changeReader(config['change.format'])
  const keptIn = keptColumns(config)
  const isRaw = config['topic.mapping'] === 'RAW'
  const configuredKey = config['primary.key.fields']
  const named = new WeakMap<SourceTable, Table>()
  const unnamed = perText((topic, source: SourceTable) => new Table(config['topic.pattern'], source, topic))

  function tableOf(change: RowChange, topic: string): Table {
    const source = sourceTable(change)
    if (source.table === null) return unnamed(topic, source)
    let table = named.get(source)
    if (!table) named.set(source, (table = new Table(config['topic.pattern'], source, topic)))
    return table
  }

  /** The row as it was, as far as its key goes. */
  function earlierRow(change: RowChange): Struct | null {
    const row = configuredKey.length > 0 ? formerRow(change, configuredKey, 'primary.key.fields') : change.before
    return row ?? (isStruct(change.key.value) ? change.key.value : null)
  }

  function encode(change: RowChange, record: SinkRecord, raw: RawRecord, index = 0): Encoded<Step>[] {
    const { operation, after, rowSchema } = change
    if (operation === 'read' && !config.snapshot) return []
    const table = tableOf(change, record.topic)
    const output = (target: Step, key: string, data: string, isKeyless = false): Encoded<Step> => {
      return {
        target,
        key: changeKey(change, record, key, isKeyless),
        data: isRaw && key !== '' ? (raw.value ?? '') : data,
      }
    }
    if (operation === 'truncate') return [output(table.targets(operation)(operation), '', '')]
    const columns = keyColumns(change, configuredKey)
    const isKeyless = columns.length === 0
    if (isKeyless) {
      if (config['keyless.tables'] === 'ignore') return [output(table.targets('ignored')('put'), '', '')]
      if (operation === 'update' || operation === 'delete') throw table.cannotFindRow(operation)
    }
    // An event is whole as it is, so RAW has nothing to carry over from a former key.
    const removal = (key: string, isMove: boolean): Encoded<Step> =>
      output(table.targets('delete')(isMove && !isRaw ? 'leave' : 'delete'), key, '')
    if (operation === 'delete')
      return [removal(keyText(columns, earlierRow(change) ?? {}, rowSchema), change.isKeyChange)]
    if (!after) throw new BadRecordError('The change has no row in "after"')

    const key = isKeyless ? escapeLevel(keylessKey(record, index)) : keyText(columns, after, rowSchema)
    const earlier =
      operation === 'update' && configuredKey.length > 0 ? keyIn(columns, earlierRow(change), rowSchema) : key
    const vacated = earlier === key ? undefined : earlier
    const targets = table.targets(
      operation,
      config['include.schema'] ? table.describe(change, columns, after) : undefined,
    )
    const kept = isRaw ? [] : keptIn(after)
    const known = kept.length === 0 ? after : { ...after, ...Object.fromEntries(kept.map((name) => [name, null])) }
    const details = stepDetails(change, record, kept, vacated ?? formerKeyText(change, columns))
    const written = isRaw
      ? output(targets(operation === 'read' ? 'snapshot' : 'put'), key, '', isKeyless)
      : output(
          targets(vacated === undefined ? actionOf(change) : 'arrive', details),
          key,
          readableJson(known, sentSchema(change)),
          isKeyless,
        )
    return vacated === undefined ? [written] : [removal(vacated, true), written]
  }

  function encodeNotice(record: SinkRecord): Encoded<Step> | null {
    refuseHiddenChange(record)
    const start = config.snapshot && config['keyless.tables'] === 'copy' ? snapshotStart(record) : undefined
    if (!start) return null
    const target = tableOf(start, record.topic).targets('read')('start')
    return { target, key: changeKey(start, record, '', true), data: '' }
  }

  return (record, raw) => {
    // The delete event before a tombstone has done the work, and only the event says which table it is.
    if (record.value === null) return null
    const changes = changesIn(record)
    if (!changes) throw new BadRecordError('The record is no change event in any change.format')
    if (changes.length === 0) return encodeNotice(record)
    return changes.length === 1
      ? encode(changes[0] as RowChange, record, raw)
      : changes.flatMap((change, index) => encode(change, record, raw, index))
  }
}
