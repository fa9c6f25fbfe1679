import t from 'tap'
import { checkSeeds } from '../unit/simulation/seeds.ts'

await t.test('a cluster keeps G1 to G5 and G8 through faults', (t) => checkSeeds(t, 1, 1000))
