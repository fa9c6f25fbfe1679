// What a sink's encoder tells a ChangeApplier about each record.
import type { ConfigOf } from '../../config/definition.ts'
import { boolean, oneOf, string } from '../../config/setting.ts'
import { perText } from '../../per-text.ts'
import type { SinkRecord } from '../../record.ts'
import { perSchema, type StructSchema } from '../../schema.ts'
import type { Struct } from '../../value.ts'
import { changeFormatSetting } from '../formats/index.ts'
import type { RowChange } from '../row-change.ts'
import { routerField } from '../row-key.ts'
import type { SourceTable } from '../source-table.ts'
import { UNAVAILABLE_VALUE, unavailableValueTest } from '../unavailable-value.ts'
import { columnsText } from './drift.ts'
import { marksText } from './keyless-marks.ts'

/** The settings of every sink that uses a `ChangeApplier`. */
export const changeSettings = {
  ...changeFormatSetting,
  'merge.tables': boolean({
    doc: "Whether several of the sources' tables may be written to one place, where rows with one key replace each other. A truncate then fails the task.",
    default: false,
  }),
  'keyless.repeats': oneOf(['fail', 'keep'], {
    doc: 'What happens if a table with no key brings rows that may be there already, in a second snapshot or in inserts that the source sends again: the task fails, or they are written beside the earlier ones.',
    default: 'fail',
    importance: 'LOW',
  }),
  'schema.drift': oneOf(['fail', 'ignore'], {
    doc: 'What happens if the source renames a column, or adds one that its rows get a value in. No event has those values, so the task fails, or the rows stay as they are until they change.',
    default: 'fail',
    importance: 'LOW',
  }),
  'unavailable.value.placeholder': string({
    doc: 'What the source sends in place of a large value that did not change. The stored value is kept.',
    default: UNAVAILABLE_VALUE,
    importance: 'LOW',
  }),
  'unavailable.value.missing': oneOf(['fail', 'omit'], {
    doc: 'What happens if the target has no such value to keep: the task fails, or the row is written without that column.',
    default: 'fail',
    importance: 'LOW',
  }),
}

export type ChangeConfig = ConfigOf<typeof changeSettings>

/** The part of an encoded record's target that says what the record does. It is plain JSON data. */
export interface ChangeStep {
  /** The index, table or path that holds the rows. */
  readonly place: string
  /** `null` for a tombstone or a plain record. Otherwise the encoded key is a {@link changeKey}. */
  readonly table: SourceTable | null
  /** `leave` and `arrive` are the halves of a key change. `start` is for a `snapshotStart`, and reaches no store. */
  readonly action: 'put' | 'snapshot' | 'delete' | 'leave' | 'arrive' | 'truncate' | 'start'
  /** The columns that keep the values which the row had. */
  readonly kept?: readonly string[] | undefined
  /** Whether all columns that the record lacks do so too. */
  readonly isPartial?: boolean | undefined
  /** For `arrive`: the key of its `leave`. */
  readonly formerKey?: string | undefined
  /** The field by which the record's key tells its table from others, if it has one. */
  readonly routerField?: string | undefined
  /** Stands for all the columns of its table, where the change has a schema that shows them. */
  readonly columns?: string | undefined
}

export function actionOf({ operation, isKeyChange }: RowChange): ChangeStep['action'] {
  if (operation === 'read') return 'snapshot'
  if (operation === 'truncate') return operation
  if (operation === 'delete') return isKeyChange ? 'leave' : 'delete'
  return isKeyChange ? 'arrive' : 'put'
}

/** Makes a function that lists the columns of a row for which the source sent a placeholder. */
export function keptColumns(config: ChangeConfig): (row: Struct) => string[] {
  const isUnavailable = unavailableValueTest(config['unavailable.value.placeholder'])
  return (row) => {
    const names: string[] = []
    for (const name in row) if (isUnavailable(row[name])) names.push(name)
    return names
  }
}

/** The schema of a change's new row, less the columns that a partial one leaves out. */
export function sentSchema({ isPartial, after, rowSchema: schema }: RowChange): StructSchema | null {
  if (!isPartial || !schema || !after) return schema
  const fields = schema.fields.filter(({ name }) => Object.hasOwn(after, name))
  return fields.length === schema.fields.length ? schema : { ...schema, fields }
}

/** A key for a row of a table that has none, which is the same in every replay. */
export function keylessKey({ origin, offset }: Pick<SinkRecord, 'origin' | 'offset'>, indexInRecord = 0): string {
  return `${origin.topic}+${origin.partition}+${offset}${indexInRecord === 0 ? '' : `+${indexInRecord}`}`
}

/**
 * The encoded key of a change: the sink's own key for the row, behind the change's position and time.
 * @param isKeyless Whether that is a {@link keylessKey}. The applier then stops at a row that the source may have sent before.
 */
export function changeKey(change: RowChange, record: SinkRecord, key: string, isKeyless = false): string {
  const { position, source } = change
  const { timestamp } = record
  const time = typeof source.ts_ms === 'bigint' || typeof source.ts_ms === 'number' ? source.ts_ms : (timestamp ?? 0)
  const milliseconds = Math.floor(Number(time))
  const isTime = milliseconds > 0 && Number.isSafeInteger(milliseconds)
  const marks = isKeyless ? `(${marksText(change, record)})` : ''
  return `${position === null ? '' : Number(position)} ${isTime ? milliseconds : 0}${marks} ${key}`
}

/** The sink's own key for the row, from the encoded key of any record. */
export function keyOfRow({ table }: ChangeStep, encodedKey: string): string {
  return table === null ? encodedKey : encodedKey.slice(encodedKey.indexOf(' ', encodedKey.indexOf(' ') + 1) + 1)
}

/** What a step may have besides its action. */
export type StepDetails = Pick<ChangeStep, 'kept' | 'isPartial' | 'formerKey' | 'routerField' | 'columns'>

const usualDetails = perSchema((schema: StructSchema): StepDetails => ({ columns: columnsText(schema) }))

/** Gives a target for each step of one table, as the same object each time, which then travels once for many records. */
export function stepTargets<Target extends object>(
  place: string,
  table: SourceTable | null,
  targetOf: (step: ChangeStep) => Target,
): (action: ChangeStep['action'], details?: StepDetails) => Target {
  const known = perText((_, step: ChangeStep) => targetOf(step))
  const usual = new WeakMap<StepDetails, Partial<Record<ChangeStep['action'], Target>>>()
  return (action, details) => {
    const remembered = details && usual.get(details)?.[action]
    if (remembered) return remembered
    const step = { place, table, action, ...details }
    if (details?.formerKey !== undefined) return targetOf(step)
    const target = known(details ? action + JSON.stringify(details) : action, step)
    if (details && !('kept' in details)) usual.set(details, { ...usual.get(details), [action]: target })
    return target
  }
}

/** Most changes have only their columns, and get the same object for those. */
export function stepDetails(
  { isPartial, after, rowSchema, source }: RowChange,
  record: SinkRecord,
  kept: readonly string[] = [],
  formerKey?: string,
): StepDetails | undefined {
  const field = routerField(record)
  // Other formats than Debezium's have fields that vary from row to row.
  const usual = after && rowSchema && !isPartial && source.format === undefined ? usualDetails(rowSchema) : undefined
  if (kept.length === 0 && !isPartial && formerKey === undefined && field === undefined) return usual
  const own = { kept: kept.length > 0 ? kept : undefined, isPartial: isPartial || undefined }
  return { ...own, formerKey, routerField: field, ...usual }
}
