import {
  BadRecordError,
  perText,
  readChange,
  unavailableValueTest,
  type SchemaAndValue,
  type SinkRecord,
} from '../../sdk/index.ts'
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

/** Makes a cell for each field of a record. They have no version yet: the sink gives them one as it writes. */
export function columnCells(config: HBaseConfig): (record: SinkRecord, row: Binary, to: Destination) => RowCells {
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

  function spread(fields: readonly NamedValue[], row: Binary, to: Destination): RowCells {
    const cells: Cell[] = []
    const families = new Set<string>()
    for (const field of fields) {
      if (isUnavailable(field.value)) continue
      const name = binaryName(field.name)
      if (!nestsFamilies || !(field.schema ? field.schema.type === 'struct' : fieldsOf(field))) {
        for (const family of to.target.families) families.add(family)
        cells.push(cellOf(row, to.family, name, field))
        continue
      }
      families.add(checkedFamily(field.name))
      if (field.value === null) cells.push(emptied(row, name))
      for (const inner of fieldsOf(field) ?? []) cells.push(cellOf(row, name, binaryName(inner.name), inner))
    }
    return { target: to.targetWith(families), cells }
  }

  return (record, row, to) => {
    const change = readChange(record)
    if (record.value === null || change?.operation === 'delete') {
      return { target: to.targetWith([]), cells: [emptied(row, EVERY_FAMILY)] }
    }
    const content = change
      ? { value: change.after, schema: change.rowSchema }
      : { value: record.value, schema: record.valueSchema }
    const fields = fieldsOf(content)
    if (!fields && change) throw new BadRecordError('The change has no row in "after"')
    if (!fields) return { target: to.target, cells: [cellOf(row, to.family, to.qualifier(record), content)] }
    if (fields.length === 0) throw new BadRecordError('The value has no fields, and HBase has no empty rows')
    const lacking = change?.isKeyChange === true ? fields.find(({ value }) => isUnavailable(value)) : undefined
    if (lacking) throw new BadRecordError(`The row's key changed, and the source did not send ${lacking.name} again`)
    return spread(fields, row, to)
  }
}
