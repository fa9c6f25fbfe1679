import { keyOfRow, type Encoded } from '../../sdk/index.ts'
import { readAction } from './actions.ts'
import { textOf, type Target } from './target.ts'

/** A document is shown as its text, in which numbers keep every digit. */
export function describe(encoded: Encoded): unknown {
  const [target, data] = [encoded.target as Target, textOf(encoded.data)]
  if (target.kind === 'invalid') return { action: 'drop', reason: data }
  const step = target.kind === 'document' ? target.step : undefined
  if (step?.action === 'truncate' || step?.action === 'start') return { action: step.action, index: step.place }
  if (target.kind === 'table') {
    const { index, isDropped, columns, removedColumns } = target
    return isDropped ? { action: 'drop', index } : { action: 'map', index, columns, removedColumns }
  }
  const { verb, address, rest } = readAction(data)
  const action = target.kind === 'row' ? target.step : verb
  return { action, ...address, document: rest[0], ...(step && { kept: step.kept }) }
}

/** Fabric's rows go by their instance, since most have no key. */
export function rowOf({ target, key }: Encoded): { table: string; key: string | null } | undefined {
  const known = target as Target
  if (known.kind === 'invalid') return undefined
  if (known.kind !== 'document') return { table: known.index, key: known.kind === 'row' ? key : null }
  return { table: known.step.place, key: known.step.action === 'truncate' ? null : keyOfRow(known.step, key) }
}
