// What verify and cutover have in common.
import { count } from '../../runtime/health/wording.ts'
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import type { Difference, Pace } from '../../connectors/postgres/verify/comparison.ts'
import { mirroredTables } from '../../connectors/postgres/verify/live.ts'
import type { Upstream } from '../../connectors/postgres/verify/marks.ts'
import { readWanted, type Pairing } from '../../connectors/postgres/verify/pairing.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { listTables, type Table } from '../../connectors/postgres/verify/tables.ts'
import type { Verdict } from '../../connectors/postgres/verify/verdict.ts'
import { FatalError } from '../../sdk/index.ts'
import { progress } from './progress.ts'

export const EXIT_DIFFERENT = 2
const MAX_ROW_CHARACTERS = 200

export const fullSpeed: Pace = {
  pagesAtOnce: 8192,
  afterPages({ session, table }, _, share) {
    if (session.side === 'source') progress.show(`Reading ${fullName(table)}: ${Math.floor(100 * share)}%`)
  },
}

function describe({ row, kind, columns }: Difference): string {
  const shown = row.length > MAX_ROW_CHARACTERS ? `${row.slice(0, MAX_ROW_CHARACTERS)}…` : row
  return `${kind.padEnd(7)} ${shown}${kind === 'changed' ? ` in ${columns.join(', ')}` : ''}`
}

export function printVerdict({ source, copy, rows, counts, named, flaws }: Verdict, prefix: string = ''): void {
  const counted = Object.entries(counts).flatMap(([kind, amount]) => (amount > 0 ? `${count(amount)} ${kind}` : []))
  const size = copy ? `${count(rows)} ${rows === 1 ? 'row' : 'rows'}, ` : ''
  progress.print(`${prefix}${fullName(source)}: ${size}${[...counted, ...flaws].join(', ') || 'equal'}`)
  for (const difference of named) progress.print(`  ${describe(difference)}`)
}

/** The tables that are named, or else all: of the mirror if there is one, and otherwise of the source. */
export async function chooseTables(
  source: Session,
  wanted: readonly string[],
  usual: Pairing,
  upstream?: Upstream,
): Promise<{ tables: Table[]; pairing: Pairing }> {
  const all = await listTables(source)
  const known = upstream ? await mirroredTables(upstream, source) : all
  const { tables, pairing } = readWanted(wanted, all, usual)
  const stranger = tables.find((table) => !known.some(({ oid }) => oid === table.oid))
  if (stranger) {
    throw new FatalError(`The table ${fullName(stranger)} is not mirrored.`, { hint: 'Add it with penstock setup.' })
  }
  if (known.length === 0) throw new FatalError('The source has no tables.')
  return { tables: wanted.length > 0 ? tables : known.filter(({ isPartition }) => !isPartition), pairing }
}
