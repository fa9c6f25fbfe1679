import { BadRecordError } from '../../sdk/index.ts'
import type { PlanAnswer } from './job.ts'

/** Shapes come from records, so there may be no end to them. A forgotten one is simply asked for again. */
export const MAX_PLANS = 20_000

// One object for every miss, as taking a stack for each record of a new table would be slow.
const UNPLANNED = new Error('The sink has not been asked about this shape yet. Let this error through.')

/** A thread's copy of the sink's plans. */
export class PlanCache {
  readonly #answers = new Map<string, PlanAnswer>()
  /** Where misses are noted. Whatever was encoded beside one cannot be trusted, as the encoder may have caught it. */
  missing = new Set<string>()
  /** How many misses there have been since the last that named a new shape. */
  repeatedMisses = 0

  learn(answers: ReadonlyMap<string, PlanAnswer>): void {
    if (this.#answers.size > MAX_PLANS) this.#answers.clear()
    for (const [shape, answer] of answers) this.#answers.set(shape, answer)
  }

  readonly lookUp = (shape: unknown): unknown => {
    const text = JSON.stringify(shape)
    const answer = this.#answers.get(text)
    if (!answer) {
      this.repeatedMisses = this.missing.has(text) ? this.repeatedMisses + 1 : 0
      this.missing.add(text)
      throw UNPLANNED
    }
    if ('refusal' in answer) throw new BadRecordError(answer.refusal.message)
    return answer.plan
  }
}
