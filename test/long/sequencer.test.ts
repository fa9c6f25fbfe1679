import t from 'tap'
import { stops } from '../unit/transactions/judge.ts'
import { failuresOf, PROPERTIES, seedsUpTo } from '../unit/transactions/scenarios.ts'

const SEEDS = 20_000

for (const [name, scenario, share] of PROPERTIES) {
  await t.test(name, async (t) => {
    stops.clear()
    t.strictSame(failuresOf(scenario, seedsUpTo(share * SEEDS)), {})
    for (const [cause, count] of stops) t.comment(`${count} of ${share * SEEDS} runs stopped for ${cause}`)
  })
}
