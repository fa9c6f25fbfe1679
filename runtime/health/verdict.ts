import { LEVELS, REASON_CODES, type Health, type Level } from './contract.ts'
import type { Facts, Symptom } from './facts.ts'
import { kafkaUnreachable, taskSymptoms } from './task-symptoms.ts'
import { topicSymptoms } from './topic-symptoms.ts'

/** A symptom that nobody has looked at for this long may have ended and come back. */
const FORGET_AFTER_MS = 120_000

const rank = ({ level, code }: Symptom): number =>
  REASON_CODES.indexOf(code) - LEVELS.indexOf(level) * REASON_CODES.length

function blindSpots({ unavailable }: Facts): Symptom[] {
  const cure = 'The health may be worse than it looks. If this lasts, check that worker, or Kafka.'
  return unavailable.map((cause) => ({ code: 'unknown', level: 'warning', cause, cure }))
}

/** Everything that is wrong with a connector, worst first. Pure. */
export function symptomsOf(facts: Facts, now: number): Symptom[] {
  const { survey, kafkaTrouble } = facts
  const all = [
    ...taskSymptoms(facts, now),
    ...(kafkaTrouble === null ? [] : [kafkaUnreachable(kafkaTrouble)]),
    ...(survey ? topicSymptoms(survey) : []),
  ]
  // Without Kafka, or without the connector's plugin, much is unknown for that one cause.
  const isExplained = facts.status.connector.state === 'FAILED' || all.some(({ code }) => code === 'kafka-unreachable')
  if (!isExplained) all.push(...blindSpots(facts))
  const isSame = (one: Symptom, other: Symptom): boolean =>
    one.code === other.code && (one.code === 'kafka-unreachable' || one.cause === other.cause)
  return all
    .sort((one, other) => rank(one) - rank(other))
    .filter((symptom, index) => all.findIndex((other) => isSame(symptom, other)) === index)
}

export const levelOf = (worstFirst: readonly Symptom[]): Level => worstFirst[0]?.level ?? 'ok'

/** Gives verdicts, and remembers when each symptom with no time of its own was first seen. */
export class Verdicts {
  readonly #seen = new Map<string, { readonly at: number; readonly since: ReadonlyMap<string, number> }>()

  judge(connector: string, facts: Facts, now: number): Health {
    // The map is in the order of use, so the stale entries come first.
    for (const [name, { at }] of this.#seen) {
      if (now - at <= FORGET_AFTER_MS) break
      this.#seen.delete(name)
    }
    const symptoms = symptomsOf(facts, now)
    const before = this.#seen.get(connector)?.since
    const since = new Map(symptoms.map(({ code, at }) => [code, before?.get(code) ?? at ?? now]))
    this.#seen.delete(connector)
    this.#seen.set(connector, { at: now, since })
    const reasons = symptoms.map(({ at, ...reason }) => ({
      ...reason,
      since: new Date(at ?? since.get(reason.code) ?? now).toISOString(),
    }))
    return { level: levelOf(symptoms), reasons }
  }
}
