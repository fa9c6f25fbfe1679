import {
  actionOf,
  BadRecordError,
  keptColumns,
  perText,
  sentSchema,
  sourceTable,
  stepDetails,
  unavailableValueTest,
  WHOLE_DOCUMENT,
} from '../../sdk/index.ts'
import type { RowChange, SchemaAndValue, SinkRecord, StepDetails } from '../../sdk/index.ts'
import { binaryOf, CellType, NO_BYTES, type Binary, type Cell } from './client/cells.ts'
import type { HBaseConfig } from './config.ts'
import type { Destination, Target } from './destinations.ts'
import { fieldsOf, javaBytes, textBytes, type NamedValue } from './fields.ts'
import { checkedFamily } from './names.ts'

export interface RowCells {
  readonly target: Target
  readonly cells: readonly Cell[]
}

/** In a delete of a family, it stands for the whole row. No real family has this name. */
export const EVERY_FAMILY = ''

/** For a plain record that has lost whatever field it lacks. */
const WHOLE: StepDetails = { isPartial: false }

/** Makes a cell for each field of a record. They have no version yet: the sink gives them one as it writes. */
export function columnCells(
  config: HBaseConfig,
): (record: SinkRecord, change: RowChange | null, row: Binary, to: Destination, formerRow?: Binary) => RowCells {
  const keptIn = keptColumns(config)
  const isUnavailable = unavailableValueTest(config['unavailable.value.placeholder'])
  const toBytes = config['column.encoding'] === 'binary' ? javaBytes : textBytes
  const nestsFamilies = config['column.nesting'] === 'family'
  const binaryName = perText(binaryOf)

  function emptied(row: Binary, family: Binary): Cell {
    return { row, family, qualifier: '', version: 0, type: CellType.deleteFamily, value: NO_BYTES }
  }

  function cellOf(row: Binary, family: Binary, qualifier: Binary, { value, schema }: SchemaAndValue): Cell {
    if (value === null) return { row, family, qualifier, version: 0, type: CellType.deleteColumn, value: NO_BYTES }
    return { row, family, qualifier, version: 0, type: CellType.put, value: toBytes(value, schema) }
  }

  function spread(
    fields: readonly NamedValue[],
    row: Binary,
    to: Destination,
  ): { families: Set<string>; cells: Cell[] } {
    const cells: Cell[] = []
    const families = new Set<string>()
    for (const field of fields) {
      if (isUnavailable(field.value)) continue
      const name = binaryName(field.name)
      if (!nestsFamilies || !(field.schema ? field.schema.type === 'struct' : fieldsOf(field))) {
        for (const family of to.target.families) families.add(family)
        cells.push(cellOf(row, to.target.family, name, field))
        continue
      }
      families.add(checkedFamily(field.name))
      if (field.value === null) cells.push(emptied(row, name))
      for (const inner of fieldsOf(field) ?? []) cells.push(cellOf(row, name, binaryName(inner.name), inner))
    }
    return { families, cells }
  }

  return (record, change, row, to, formerRow) => {
    const [source, action] = change
      ? [sourceTable(change), actionOf(change)]
      : ([null, record.value === null ? 'delete' : 'put'] as const)
    const details = change
      ? stepDetails(change, record, change.after ? keptIn(change.after) : [], formerRow)
      : record.valueSchema?.parameters?.[WHOLE_DOCUMENT]
        ? WHOLE
        : undefined
    if (action === 'delete' || action === 'leave' || action === 'truncate') {
      // A change may be ahead of its row's earlier ones, and the table must be there to hide those.
      const target = to.targetWith(change ? to.target.families : [], source, action, details)
      return { target, cells: action === 'truncate' ? [] : [emptied(row, EVERY_FAMILY)] }
    }
    const content = change
      ? { value: change.after, schema: sentSchema(change) }
      : { value: record.value, schema: record.valueSchema }
    const fields = fieldsOf(content)
    if (!fields && change) throw new BadRecordError('The change has no row in "after"')
    if (!fields) return { target: to.target, cells: [cellOf(row, to.target.family, to.qualifier(record), content)] }
    if (fields.length === 0) throw new BadRecordError('The value has no fields, and HBase has no empty rows')
    const { families, cells } = spread(fields, row, to)
    return {
      target: to.targetWith(
        details?.kept ? new Set([...families, ...to.target.families]) : families,
        source,
        action,
        details,
      ),
      cells,
    }
  }
}
