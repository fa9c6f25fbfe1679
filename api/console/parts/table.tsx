import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import { count } from '../../../runtime/health/wording.ts'

export interface Column<Item> {
  readonly label: string
  readonly cell: (item: Item) => ComponentChildren
  /** A `number` is aligned to the right. On a phone a `lead` needs no label, and a `wide` one has a line to itself. */
  readonly kind?: 'number' | 'lead' | 'wide'
  /** Lets the user sort by the column. */
  readonly compare?: (one: Item, other: Item) => number
}

/** A column of figures, which sorts with the largest first. */
export function figure<Item>(
  label: string,
  read: (item: Item) => number | null | undefined,
  format: (amount: number | null | undefined) => ComponentChildren = count,
): Column<Item> {
  const compare = (one: Item, other: Item): number => (read(other) ?? -1) - (read(one) ?? -1)
  return { label, kind: 'number', cell: (item) => format(read(item)), compare }
}

interface Props<Item> {
  readonly columns: readonly Column<Item>[]
  readonly items: readonly Item[]
  readonly keyOf: (item: Item) => string | number
}

const SHOWN_AT_FIRST = 100

/** On a narrow screen each row becomes a card, so that nothing scrolls sideways. */
export function Table<Item>({ columns, items, keyOf }: Props<Item>): VNode {
  const [order, setOrder] = useState<{ label: string; isReversed: boolean }>()
  const [limit, setLimit] = useState(SHOWN_AT_FIRST)
  const compare = columns.find(({ label }) => label === order?.label)?.compare
  const sorted = compare ? items.toSorted((a, b) => (order?.isReversed ? compare(b, a) : compare(a, b))) : items

  const heading = ({ label, kind, compare: sorts }: Column<Item>): VNode => {
    const isSorted = order?.label === label
    const direction = order?.isReversed === (kind === 'number') ? 'ascending' : 'descending'
    const sort = (): void => setOrder({ label, isReversed: isSorted && !order.isReversed })
    return (
      <th key={label} scope="col" class={kind} aria-sort={isSorted ? direction : undefined}>
        {sorts && items.length > 1 ? <button onClick={sort}>{label}</button> : label}
      </th>
    )
  }
  return (
    <>
      <table>
        <thead>
          <tr>{columns.map(heading)}</tr>
        </thead>
        <tbody>
          {sorted.slice(0, limit).map((item) => (
            <tr key={keyOf(item)}>
              {columns.map(({ label, kind, cell }) => (
                <td key={label} class={kind} data-label={label}>
                  {cell(item)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {items.length > limit && (
        <footer>
          <button onClick={() => setLimit(Infinity)}>Show all {count(items.length)}</button>
        </footer>
      )}
    </>
  )
}
