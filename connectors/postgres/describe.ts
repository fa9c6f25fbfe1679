import type { Encoded } from '../../sdk/index.ts'
import { valuesOf } from './copy-text.ts'
import { quoteTable } from './names.ts'
import type { Action, Target } from './target.ts'
import { denseRow } from './write/sparse.ts'

const OPERATIONS: Readonly<Record<Action, string>> = {
  create: 'write',
  read: 'write',
  update: 'write',
  put: 'write',
  delete: 'delete',
  leave: 'move from',
  arrive: 'move to',
  truncate: 'truncate',
  alter: 'alter',
}

/** An outbox event's statements may write anything. */
export function rowOf({ target, key }: Encoded): { table: string; key: string | null } | undefined {
  const known = target as Target
  return known.action === 'event' || known.action === 'instruction'
    ? undefined
    : { table: quoteTable(known.table), key: known.key.length > 0 && known.fabric !== 'purge' ? key : null }
}

/** Values are shown as the text that Postgres is given. */
export function describe(encoded: Encoded): unknown {
  const target = encoded.target as Target
  const data = encoded.data as string
  if (target.action === 'event') return { event: target.type, id: encoded.key, parameters: JSON.parse(data) as unknown }
  if (target.action === 'instruction') return { operation: `mirror ${target.kind}`, content: data }
  if (target.isSparse) return describe({ ...encoded, ...denseRow(target, data, () => true) })
  const values = target.action === 'alter' ? [] : valuesOf(data)
  return {
    operation: OPERATIONS[target.action],
    table: quoteTable(target.table),
    key: target.key,
    row: Object.fromEntries(target.columns.map(({ name }, index) => [name, values[index] ?? null])),
  }
}
