import t from 'tap'
import { failureOf, failuresOf, seedsUpTo, simulate, snapshotThenStream, startInMidStream } from './scenarios.ts'

// SEED=n repeats one case of each setup, and SEEDS=n runs more of them.
const { SEED, SEEDS = '40' } = process.env

const PROPERTIES = [
  ['whole, in order and exactly once through crashes', simulate, 1],
  ['nothing is lost by a start in mid-stream', startInMidStream, 1 / 2],
  ['a snapshot is a barrier', snapshotThenStream, 1 / 8],
] as const

for (const [name, scenario, share] of PROPERTIES) {
  await t.test(name, async (t) => {
    t.strictSame(failuresOf(scenario, SEED ? [Number(SEED)] : seedsUpTo(share * Number(SEEDS))), {})
  })
}

const RARE_CASES = [
  ['a second BEGIN is unread in another partition', simulate, 'postgres', 'scattered', 849],
  ['so is one on MariaDB', simulate, 'mariadb', 'scattered', 782],
  ['a COPY is continued, then numbered anew', simulate, 'postgres', 'mixed', 1092],
  ['a COPY is continued in another partition, then numbered anew', simulate, 'postgres', 'scattered', 933],
  ['a COPY is numbered anew three times', simulate, 'postgres', 'keyed', 517],
  ['new numbers are given up for the old', simulate, 'mariadb', 'mixed', 400],
  ['new numbers are given up after one row', simulate, 'mysql-gtid', 'mixed', 1516],
  ['new numbers are given up, and END counts from a later BEGIN', simulate, 'mariadb', 'mixed', 700],
  ['new numbers whose BEGIN was lost are given up', simulate, 'mysql-binlog', 'separate', 511],
  ['they are given up, and the next run is replaced too', simulate, 'mysql-gtid', 'scattered', 2091],
  ['an END whose rows were lost is sent again, behind later ones', simulate, 'oracle', 'scattered', 37],
  ["an END's rows wait behind those of an earlier one", simulate, 'oracle', 'scattered', 528],
  ["a row has the millisecond of the END before it, in that END's partition", startInMidStream, 'oracle', 'keyed', 408],
  ['the same, in any partition', startInMidStream, 'oracle', 'scattered', 88],
] as const

await t.test('cases that few seeds reach', async (t) => {
  for (const [name, scenario, database, layout, seed] of RARE_CASES) {
    t.equal(failureOf(scenario, database, layout, seed), undefined, name)
  }
  t.match(
    failureOf(simulate, 'mysql-gtid', 'separate', 1673),
    /truncate .* arrived after/,
    'a late truncate is no resend',
  )
})
