import { count } from '../../api/overview.ts'
import { FatalError } from '../../sdk/index.ts'
import { printable } from '../terminal.ts'
import { compareRows, missingColumns, type Difference, type Side } from '../verify/compare.ts'
import { Database } from '../verify/database.ts'
import { fullName, pairTables } from '../verify/pairing.ts'

const EXIT_DIFFERENT = 2
const MAX_ROW_CHARACTERS = 200

export interface VerifyOptions {
  readonly source: string
  readonly copy: string
  readonly limit: string
}

const print = (line: string): void => console.log(printable(line))

function describe({ row, kind, columns }: Difference): string {
  const shown = row.length > MAX_ROW_CHARACTERS ? `${row.slice(0, MAX_ROW_CHARACTERS)}…` : row
  return `${kind.padEnd(7)} ${shown}${kind === 'changed' ? ` in ${columns.join(', ')}` : ''}`
}

/** Prints the verdict on one table, and says whether it is equal. */
async function verifyTable(source: Side, copy: Side, limit: number): Promise<boolean> {
  const counts = { missing: 0, extra: 0, changed: 0 }
  const named: string[] = []
  const rows = await compareRows(source, copy, (difference) => {
    counts[difference.kind]++
    if (named.length < limit) named.push(describe(difference))
  })
  const flaws = [
    ...Object.entries(counts).flatMap(([kind, amount]) => (amount > 0 ? `${count(amount)} ${kind}` : [])),
    ...missingColumns(source.table, copy.table).map(({ name }) => `no column ${name} in the copy`),
  ]
  print(`${fullName(source.table)}: ${count(rows)} ${rows === 1 ? 'row' : 'rows'}, ${flaws.join(', ') || 'equal'}`)
  for (const line of named) print(`  ${line}`)
  return flaws.length === 0
}

export async function verify(wanted: readonly string[], options: VerifyOptions): Promise<void> {
  if (!/^\d{1,6}$/.test(options.limit)) throw new FatalError('--limit must be a whole number from 0 to 999999')
  const [source, copy] = await Promise.all([
    Database.open(options.source, 'source'),
    Database.open(options.copy, 'copy'),
  ])
  try {
    const pairs = pairTables(wanted, ...(await Promise.all([source.tables(), copy.tables()])))
    if (pairs.length === 0) throw new FatalError('The source has no tables.')
    let equal = 0
    for (const { source: original, copy: copied } of pairs) {
      if (!copied) {
        print(`${fullName(original)}: no such table in the copy`)
        continue
      }
      const sides = [
        { database: source, table: original },
        { database: copy, table: copied },
      ] as const
      if (await verifyTable(...sides, Number(options.limit))) equal++
    }
    if (equal === pairs.length) {
      console.log('\nThe copy equals the source.')
      return
    }
    console.log(`\nTables that differ: ${pairs.length - equal} of ${pairs.length}`)
    process.exitCode = EXIT_DIFFERENT
  } finally {
    await Promise.all([source.close(), copy.close()])
  }
}
