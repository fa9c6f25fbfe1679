import t from 'tap'
import { FetchSizes } from '../../../runtime/task/fetch-sizes.ts'

const BATCH_BYTES = 20_000_000
const partitions = (count: number) => Array.from({ length: count }, (_, partition) => ({ topic: 't', partition }))

t.test('one fetch of every partition comes to one write, however much the threads shrink it', async (t) => {
  for (const shrinkage of [1, 8]) {
    const origins = partitions(500)
    const sizes = new FetchSizes(origins.length)
    for (let round = 0; round < 3; round++) {
      for (const origin of origins) sizes.note(origin, 10_000 * shrinkage, 10_000, BATCH_BYTES)
    }
    const fetched = origins.reduce((sum, origin) => sum + sizes.of(origin, BATCH_BYTES), 0)
    t.equal(fetched / shrinkage, BATCH_BYTES)
  }
})

t.test('a busy partition among many gets large fetches, until another takes its place', async (t) => {
  const [first, second] = partitions(2)
  const sizes = new FetchSizes(500)
  const bring = (origin) => {
    for (let run = 0; run < 1000; run++) sizes.note(origin, 1_000_000, 1_000_000, BATCH_BYTES)
    return [first, second].map((each) => Math.round(sizes.of(each, BATCH_BYTES) / 10_000) * 10_000)
  }
  t.strictSame(bring(first), [BATCH_BYTES, 40_000])
  t.strictSame(bring(second), [40_000, BATCH_BYTES])
})

t.test('a few partitions are not held back, even at the start', async (t) => {
  t.ok(new FetchSizes(9).of(partitions(1)[0], BATCH_BYTES) > 4 * 1024 * 1024)
})
