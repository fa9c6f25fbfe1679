import type { Row, SinkDriver } from './driver.ts'
import { partitionOf, PARTITIONS, type Unit } from './records.ts'

function show(row: Row): string {
  return JSON.stringify({ id: row.id, text: row.text })
}

function rowsToKeep(driver: SinkDriver, written: readonly Row[]): Row[] {
  const tombstones = driver.tombstones ?? (driver.keeps === 'every-record' ? 'keep' : 'delete')
  let kept: Row[] = []
  for (const row of written) {
    const effect = row.text === null ? tombstones : 'keep'
    if (effect === 'ignore') continue
    if (effect === 'delete' || driver.keeps === 'latest-by-key') kept = kept.filter(({ id }) => id !== row.id)
    if (effect === 'keep') kept.push(row)
  }
  return kept
}

function contentFault(expected: readonly Row[], found: readonly Row[]): string | undefined {
  const [wanted, held] = [new Set(expected.map(show)), new Set(found.map(show))]
  const missing = expected.find((row) => !held.has(show(row)))
  const surplus = found.filter((row) => !wanted.has(show(row)))
  if (missing) {
    const instead = surplus.find((row) => row.id === missing.id)
    return instead ? `holds ${show(instead)} in place of ${show(missing)}` : `lacks ${show(missing)}`
  }
  return surplus[0] && `holds ${show(surplus[0])}, which should not be there`
}

function repeatFault(found: readonly Row[]): string | undefined {
  const repeated = found.map(show).find((row, index, all) => all.indexOf(row) !== index)
  return repeated && `holds ${repeated} more than once`
}

/** Compares the first showing of each row, since a replay may show it again. */
function orderFault(expected: readonly Row[], found: readonly Row[]): string | undefined {
  const wanted = expected.map(show)
  const held = [...new Set(found.map(show))]
  const index = held.findIndex((row, at) => row !== wanted[at])
  return index < 0 ? undefined : `holds ${String(held[index])} ahead of ${String(wanted[index])}`
}

/** Says how a target differs from one to which exactly these units were written, or `undefined` if it does not. */
export function differenceFrom(driver: SinkDriver, units: readonly Unit[], found: readonly Row[]): string | undefined {
  const expected = rowsToKeep(
    driver,
    units.flatMap((unit) => unit.changes.map((change) => change.row)),
  )
  const mayRepeat = driver.guarantee === 'at-least-once' && driver.keeps === 'every-record'
  const fault = contentFault(expected, found) ?? (mayRepeat ? undefined : repeatFault(found))
  if (fault !== undefined || driver.keeps === 'latest-by-key') return fault
  if (units.some((unit) => unit.transaction)) return orderFault(expected, found)
  return PARTITIONS.map((partition) => {
    const isInPartition = (row: Row): boolean => partitionOf(row) === partition
    return orderFault(expected.filter(isInPartition), found.filter(isInPartition))
  }).find((disorder) => disorder !== undefined)
}
