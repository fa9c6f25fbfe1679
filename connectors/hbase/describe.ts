import { isUtf8 } from 'node:buffer'
import { keyOfRow, type Encoded } from '../../sdk/index.ts'
import { asBuffer, binaryOf, bytesOf, CellType, coordinatesOf, decodeCells, type Cell } from './client/cells.ts'
import { EVERY_FAMILY } from './column-cells.ts'
import type { Target } from './destinations.ts'

/** Text as it is, and other bytes as the HBase shell shows them. */
function printable(bytes: Uint8Array): string {
  if (isUtf8(bytes) && !bytes.includes(0)) return asBuffer(bytes).toString()
  const escape = (byte: string): string => `\\x${bytesOf(byte).toString('hex').toUpperCase()}`
  return binaryOf(bytes).replace(/[^ -[\]-~]/g, escape)
}

function describeCell({ family, qualifier, version, type, value }: Cell): object {
  if (type === CellType.deleteFamily)
    return { delete: family === EVERY_FAMILY ? 'row' : printable(bytesOf(`${family}:*`)) }
  const column = printable(bytesOf(`${family}:${qualifier}`))
  return type === CellType.put
    ? { column, ...(version > 0 && { version }), value: printable(value) }
    : { delete: column }
}

/** Each version of a message is a place of its own. Fields have no version yet, and take their whole row. */
export function placeOf({ target, key, data }: Encoded): { table: string; key: string | null } {
  const { table, step } = target as Target
  if (step.action === 'truncate') return { table, key: null }
  const [cell] = decodeCells(data as Uint8Array)
  return { table, key: cell?.version ? coordinatesOf(data as Uint8Array) : keyOfRow(step, key) }
}

export function describe({ target, key, data }: Encoded): unknown {
  const cells = decodeCells(data as Uint8Array).map(describeCell)
  const { table, step } = target as Target
  if (step.action === 'truncate') return { table, delete: 'every row' }
  return { table, row: printable(bytesOf(keyOfRow(step, key))), cells }
}
