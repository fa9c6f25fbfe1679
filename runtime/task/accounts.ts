import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Arrival, Unit } from '../transactions/contract.ts'

/** The ways in which a record can end. Their names are those of `/progress` and `/metrics`. */
export const OUTCOMES = ['applied', 'repeats', 'filtered', 'control_records', 'dead_lettered', 'skipped'] as const
export type Outcome = (typeof OUTCOMES)[number]

export type TopicAccount = { readonly topic: string } & Record<Outcome | 'read' | 'held', number>

/** The main thread must not be away for longer than this many records take. */
const RECORDS_PER_TURN = 50_000

/** Every record that a task has read ends in exactly one count, or is still held (G8). */
export class Accounts {
  readonly #byTopic = new Map<string, TopicAccount>()

  get topics(): TopicAccount[] {
    return [...this.#byTopic.values()].map((account) => ({ ...account }))
  }

  read(topic: string, count: number): void {
    if (count === 0) return
    const account = this.#of(topic)
    account.read += count
    account.held += count
  }

  settle(topic: string, outcome: Outcome, count: number): void {
    const account = this.#of(topic)
    account[outcome] += count
    account.held -= count
  }

  /** @param outcomeOf For a record of units that are durable. */
  async settleUnits(units: readonly Unit[], outcomeOf: (record: Arrival, unit: Unit) => Outcome): Promise<void> {
    let account: TopicAccount | undefined
    let seen = 0
    for (const unit of units) {
      for (const piece of unit.pieces()) {
        for (const record of piece) {
          if (account?.topic !== record.origin.topic) account = this.#of(record.origin.topic)
          account[outcomeOf(record, unit)]++
          account.held--
        }
        if ((seen += piece.length) < RECORDS_PER_TURN) continue
        seen = 0
        await nextTurn()
      }
    }
  }

  /** What was held has been let go, and counts as read once it is read again. */
  dropHeld(): void {
    for (const account of this.#byTopic.values()) {
      account.read -= account.held
      account.held = 0
    }
  }

  #of(topic: string): TopicAccount {
    let account = this.#byTopic.get(topic)
    if (!account) {
      const outcomes = Object.fromEntries(OUTCOMES.map((outcome) => [outcome, 0])) as Record<Outcome, number>
      this.#byTopic.set(topic, (account = { topic, read: 0, ...outcomes, held: 0 }))
    }
    return account
  }
}
