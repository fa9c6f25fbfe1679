import t from 'tap'
import { checkStreams } from '../unit/wire/slots.ts'
import { STREAMS } from '../unit/wire/streams.ts'

const SEEDS = 1500

for (const [format, make] of Object.entries(STREAMS)) {
  await t.test(`damaged ${format} gives the right value or a bad record`, async (t) => {
    const { read, refused } = await checkStreams(make, SEEDS, 0.8, 1000)
    t.ok(read > 5 * SEEDS && refused > 5 * SEEDS, `${read} were read, and ${refused} refused`)
  })
}
