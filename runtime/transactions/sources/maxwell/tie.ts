// Kafka's timestamps cannot order the records that several partitions have of one millisecond, and neither can the xid,
// which is given when a transaction begins. The binlog's positions can. Without them, the changes of one row are
// ordered by their values, since each must find what the one before it left.
import { FatalError } from '../../../../sdk/index.ts'
import type { Arrival } from '../../contract.ts'
import { LAST, type Mark } from './marking.ts'

interface Entry {
  readonly record: Arrival<Mark>
}

/** What a record does to one row. `from` and `to` are digests of its values, or 0 where it does not exist. */
interface Step {
  readonly record: Arrival<Mark>
  readonly from: number
  readonly to: number
}

function stepsOf(record: Arrival<Mark>): [row: number, step: Step][] {
  const { oldRow, oldValues, newRow, newValues } = record.mark
  const steps: [number, Step][] =
    oldRow === newRow
      ? [[oldRow, { record, from: oldValues, to: newValues }]]
      : [
          [oldRow, { record, from: oldValues, to: 0 }],
          [newRow, { record, from: 0, to: newValues }],
        ]
  return steps.filter(([row]) => row !== 0)
}

/** 0 unless the records themselves say which is first. */
function statedOrder(one: Mark, other: Mark): number {
  return one.position - other.position || (one.xid === other.xid ? one.index - other.index : 0) || 0
}

function byStatedOrder(steps: readonly Step[]): Step[] | undefined {
  const sorted = steps.toSorted((one, other) => statedOrder(one.record.mark, other.record.mark))
  const marks = sorted.map(({ record }) => record.mark)
  return marks.slice(1).every((mark, at) => statedOrder(marks[at] as Mark, mark) < 0) ? sorted : undefined
}

/** Every chain from one start that uses all the steps has the same end, so only the start has to be certain. */
function byValues(steps: readonly Step[]): Step[] | undefined {
  const left = [...steps]
  const heads = (): Step[] => [...new Map(left.toReversed().map((step) => [step.record.origin, step])).values()]
  const surplus = new Map<number, number>()
  for (const { from, to } of steps) {
    surplus.set(from, (surplus.get(from) ?? 0) + 1).set(to, (surplus.get(to) ?? 0) - 1)
  }
  const possible = [...new Set(heads().map(({ from }) => from))]
  // If the row ends as it began, its values do not tell which of them it began with.
  let values = possible.length === 1 ? possible[0] : possible.find((start) => surplus.get(start) === 1)
  const chain: Step[] = []
  while (left.length > 0) {
    const next = heads().find(({ from }) => from === values)
    if (!next) return undefined
    chain.push(...left.splice(left.indexOf(next), 1))
    values = next.to
  }
  return chain
}

function unknownOrder(records: readonly Arrival<Mark>[]): FatalError {
  const xids = [...new Set(records.map(({ mark }) => mark.xid))].join(', ')
  return new FatalError(
    `Maxwell sent changes of one row to different partitions within a millisecond, and nothing shows their order. They are in transactions ${xids}`,
    {
      hint: `To apply them in any order, add ${xids} to transaction.force, and bootstrap their tables again. Maxwell's output_binlog_position=true with output_xoffset=true prevents this stop, and so does producer_partition_by=database.`,
    },
  )
}

/** For each record, those that changed one of its rows just before it, where partitions share that row. */
function predecessorsOf(records: readonly Arrival<Mark>[]): Map<Arrival<Mark>, Arrival<Mark>[]> {
  const rows = new Map<number, Step[]>()
  for (const [row, step] of records.flatMap(stepsOf)) {
    if (!rows.get(row)?.push(step)) rows.set(row, [step])
  }
  const predecessors = new Map<Arrival<Mark>, Arrival<Mark>[]>()
  for (const steps of rows.values()) {
    const [first] = steps as [Step]
    if (steps.every(({ record }) => record.origin === first.record.origin)) continue
    if (steps.every(({ from, to }) => from === first.from && to === first.to)) continue
    const chain = (byStatedOrder(steps) ?? byValues(steps))?.map(({ record }) => record)
    if (!chain) throw unknownOrder(steps.map(({ record }) => record))
    chain.slice(1).forEach((record, at) => {
      predecessors.set(record, [...(predecessors.get(record) ?? []), chain[at] as Arrival<Mark>])
    })
  }
  return predecessors
}

/**
 * Merges one millisecond's records so that each row's changes are in commit order, or throws if that is unknown.
 *
 * @param queues Each partition's records, which keep their order.
 * @param isOpen Whether a transaction lacks a row, given those that were yielded so far.
 */
export function* mergeTie<Item extends Entry>(
  queues: readonly (readonly Item[])[],
  forced: ReadonlySet<number>,
  isOpen: (xid: number) => boolean,
): Generator<Item> {
  const records = queues.flat().map(({ record }) => record)
  const predecessors = predecessorsOf(records.filter(({ mark }) => !forced.has(mark.xid)))
  const unmerged = new Set(records)
  const stacks = queues.map((queue) => queue.toReversed())
  // Where nothing else decides, the open transaction goes on, and one that starts comes before the middle of another.
  const rank = ({ xid, index }: Mark): number => (isOpen(xid) ? 0 : index <= 0 || index === LAST ? 1 : 2)
  const compare = ({ record: { mark: one } }: Item, { record: { mark: other } }: Item): number =>
    statedOrder(one, other) || rank(one) - rank(other) || one.xid - other.xid
  const isReady = ({ record }: Item): boolean => !predecessors.get(record)?.some((earlier) => unmerged.has(earlier))
  while (unmerged.size > 0) {
    const fronts = stacks.flatMap((stack) => stack.slice(-1))
    const [next] = fronts.filter(isReady).sort(compare)
    if (!next) throw unknownOrder(fronts.map(({ record }) => record))
    stacks.find((stack) => stack.at(-1) === next)?.pop()
    unmerged.delete(next.record)
    yield next
  }
}
