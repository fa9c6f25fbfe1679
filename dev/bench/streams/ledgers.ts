import { batches } from '../postgres-course.ts'
import { streamPrefix, type Stream, type WireRecord } from '../stream.ts'
import { accountRow, bankTables, openingBalance } from './bank.ts'
import { DebeziumWriter, type Change } from './debezium.ts'
import { seededRandom } from './random.ts'

/** The four ways in which a source can be large. */
export interface LedgerShape {
  changes: number
  tables: number
  partitionsPerTable: number
  changesPerTransaction: number
}

const openingRows = 100_000
const firstCommitMs = Date.UTC(2026, 0, 1)

/** Every ledger has the columns of the bank's accounts. Ids are dealt out among them in turn. */
function ledgerOf(id: number, { tables }: LedgerShape): string {
  return `ledger_${id % tables}`
}

export function ledgerNames(shape: LedgerShape): string[] {
  return Array.from({ length: shape.tables }, (_, index) => ledgerOf(index, shape))
}

/** The rows that the ledgers hold before the first change. */
export function* openingLedgers(shape: LedgerShape): Generator<Change> {
  for (let id = 1; id <= openingRows; id++) {
    yield { table: ledgerOf(id, shape), op: 'c', row: accountRow(id, openingBalance) }
  }
}

/** The same changes whatever the number of tables: as in the bank, two updates to one insert. The last is an insert. */
export function* ledgerChanges(shape: LedgerShape): Generator<Change> {
  const random = seededRandom(3)
  let lastId = openingRows
  for (let left = shape.changes - 1; left >= 0; left--) {
    const op = left % 3 === 0 ? 'c' : 'u'
    const id = op === 'c' ? ++lastId : random(openingRows) + 1
    yield { table: ledgerOf(id, shape), op, row: accountRow(id, random(1_000_000)) }
  }
}

function cachedPrefix({ changes, tables, partitionsPerTable, changesPerTransaction }: LedgerShape): string {
  return streamPrefix(`ledgers_${tables}_${partitionsPerTable}_${changesPerTransaction}`, changes)
}

/** Debezium's JSON with schemas, with a topic for each table. */
export function ledgerStream(shape: LedgerShape, prefix = cachedPrefix(shape)): Stream {
  const { changes, partitionsPerTable, changesPerTransaction } = shape
  const names = ledgerNames(shape)
  const tableTopics = Object.fromEntries(names.map((name) => [`${prefix}.public.${name}`, partitionsPerTable]))
  return {
    prefix,
    changes,
    topics: { ...tableTopics, [`${prefix}.transaction`]: 1 },
    *records(): Generator<WireRecord> {
      const columns = Object.fromEntries(names.map((name) => [name, bankTables.accounts ?? []]))
      const writer = new DebeziumWriter(prefix, 'separate', columns)
      let commitMs = firstCommitMs
      for (const batch of batches(ledgerChanges(shape), changesPerTransaction))
        yield* writer.transaction(batch, commitMs++)
    },
  }
}
