import t from 'tap'
import { checkSeeds, simulate } from './seeds.ts'

await t.test('a cluster keeps G1 to G5 and G8 through faults', (t) => checkSeeds(t, 1, 20))

await t.test('a seed decides the whole run', async (t) => {
  const [first, other, again] = [await simulate(1), await simulate(2), await simulate(1)]
  t.same(again.story, first.story)
  t.notSame(other.story, first.story)
})
