import { register } from 'node:module'
import type { Test } from 'tap'

register('./stand-ins/hooks.mjs', import.meta.url)
export const { simulate } = await import('./simulate.ts')

const MAX_FAILURES = 3

/** Simulates each seed from `first` to `last`. SEED=n runs that one in their place, and prints what happened in it. */
export async function checkSeeds(t: Test, first: number, last: number) {
  const { SEED } = process.env
  const [from, to] = SEED ? [Number(SEED), Number(SEED)] : [first, last]
  const failures: string[] = []
  for (let seed = from; seed <= to && failures.length < MAX_FAILURES; seed++) {
    const { breaches, story } = await simulate(seed)
    if (SEED) console.error([...story, ...breaches].join('\n'))
    if (breaches[0]) failures.push(`${breaches[0]}. Repeat it with: SEED=${seed} npm test -- test/unit/simulation`)
  }
  t.same(failures, [], `seeds ${from} to ${to} keep every promise`)
}
