import type { Transaction } from '../database/transaction.ts'
import type { Step, Walk } from '../write/steps.ts'
import type { Recorder } from './recorder.ts'

async function* skipping(walk: Walk, count: number): AsyncGenerator<readonly Step[]> {
  let passed = 0
  for await (const steps of walk()) {
    if (passed + steps.length > count) yield steps.slice(Math.max(0, count - passed))
    passed += steps.length
  }
}

/**
 * Has the steps of a walk applied stretch by stretch, with the versions of each behind it. Those come second, so that it is
 * the copy that refuses a bad value, and so that they can be read from it.
 *
 * @param apply Its first walk is the stretch. A further one begins at the same step, and must end by itself.
 * @param mayCut Whether a stretch may end inside a source transaction.
 */
export async function applyInStretches(
  walk: Walk,
  apply: (stretch: Walk) => Promise<void>,
  { recorder, transaction, mayCut }: { recorder: Recorder; transaction: Transaction; mayCut: boolean },
): Promise<void> {
  const chunks = walk()[Symbol.asyncIterator]()
  let [steps, place, taken]: [readonly Step[], number, number] = [[], 0, 0]

  async function hasMore(): Promise<boolean> {
    while (place === steps.length) {
      const next = await chunks.next()
      if (next.done) return false
      ;[steps, place] = [next.value, 0]
      await recorder.prepare(steps.map(({ record }) => record))
    }
    return true
  }

  async function* stretch(): AsyncGenerator<readonly Step[]> {
    while (await hasMore()) {
      const start = place
      place = await recorder.take(steps, start, mayCut)
      taken += place - start
      yield steps.slice(start, place)
      if (place < steps.length) return
    }
  }

  try {
    while (await hasMore()) {
      const start = taken
      let walks = 0
      await apply(() => (walks++ === 0 ? stretch() : skipping(walk, start)))
      recorder.send()
      if (place < steps.length) await transaction.sendAhead()
    }
  } finally {
    await chunks.return?.()
  }
}
