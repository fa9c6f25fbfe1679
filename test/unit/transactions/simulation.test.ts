import t from 'tap'
import { failuresOf, PROPERTIES, seedsUpTo } from './scenarios.ts'

// SEED=n repeats one run of each property, and SEEDS=n makes more of them.
const { SEED, SEEDS = '240' } = process.env

for (const [name, scenario, share] of PROPERTIES) {
  await t.test(name, async (t) => {
    t.strictSame(failuresOf(scenario, SEED ? [Number(SEED)] : seedsUpTo(share * Number(SEEDS))), {})
  })
}
