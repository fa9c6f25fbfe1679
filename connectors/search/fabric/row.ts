import { parseJson, stringifyJson, type Struct, type Value } from '../../../sdk/index.ts'
import { indexLines, readAction, type Address } from '../actions.ts'
import type { FabricRowTarget, Item } from '../target.ts'
import { INSTANCE_FIELD, STAMP_FIELD, type Stamp } from './stamp.ts'

export type RowItem = Item<FabricRowTarget> & { readonly data: string }

/**
 * A record's `data` is the two bulk lines that would index the row, whatever the step. A third line follows for
 * `merge`, with the id that the row had, and for `replace`, with the values that it had.
 */
export interface Row {
  readonly address: Address & { readonly id: string }
  readonly source: Struct
  readonly former: Value | undefined
}

export function readRow({ data }: RowItem): Row {
  const { address, rest } = readAction(data)
  const [source, former] = rest.map((line) => parseJson(line))
  return { address: address as Row['address'], source: source as Struct, former }
}

export function withRow(item: RowItem, { address, source, former }: Row): RowItem {
  const lines = indexLines(address, [item.offset, 'external'], stringifyJson(source))
  return { ...item, data: former === undefined ? lines : `${lines}${stringifyJson(former)}\n` }
}

export function stampOf(source: Struct): Stamp {
  return source[STAMP_FIELD] as Stamp
}

export function withoutFields(source: Struct, names: readonly string[]): Struct {
  return Object.fromEntries(Object.entries(source).filter(([name]) => !names.includes(name)))
}

export function columnsOf(source: Struct): Struct {
  return withoutFields(source, [INSTANCE_FIELD, STAMP_FIELD])
}
