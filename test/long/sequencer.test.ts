import t from 'tap'
import { failuresOf, seedsUpTo, simulate, startInMidStream } from '../unit/transactions/scenarios.ts'

const seeds = seedsUpTo(1000)

const waitsForRest = /got the rest of transaction/

/** Each is one of the limits in docs/guides/transaction-layouts.md. */
const LIMITS = {
  // New numbers are given up for the old.
  'postgres separate SEED=647': waitsForRest,
  'postgres separate SEED=750': waitsForRest,
  'postgres separate SEED=764': /got .*"12.1.keyless","12.1.keyless"/,
  'postgres keyed SEED=946': waitsForRest,
  'postgres scattered SEED=338': waitsForRest,
  'mysql-gtid separate SEED=682': waitsForRest,
  'mariadb separate SEED=682': waitsForRest,
  // The producer is late with a schema change that comes before the first transaction.
  'mysql-gtid separate SEED=316': /expected .*"1.ddl.a"/,
  'mariadb separate SEED=316': /expected .*"1.ddl.a"/,
}

await t.test('through crashes of both ends, only the stated limits keep a transaction from being right', async (t) => {
  const failures = failuresOf(simulate, seeds)
  t.strictSame(Object.keys(failures).sort(), Object.keys(LIMITS).sort())
  t.match(failures, LIMITS)
})

await t.test('nothing is lost by a start in mid-stream', async (t) => {
  t.strictSame(failuresOf(startInMidStream, seeds), {})
})
