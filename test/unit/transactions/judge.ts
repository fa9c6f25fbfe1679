import { isDeepStrictEqual } from 'node:util'
import { MAX_RECENT_ROWS } from '../../../runtime/transactions/high-water/identities.ts'
import type { Hazard, ModelSource, Written } from '../../support/model-source.ts'
import type { Driver } from './driver.ts'

export interface Promises {
  /** The topics that the connector reads in the end. */
  topics: readonly string[]
  /** Whether its config changes, so that only each row's own order is promised. */
  isOperated?: boolean
}

/** How many runs ended in each way that is not a complete copy. */
export const stops = new Map<string, number>()

/**
 * Holds what a sink applied against what reached Kafka. It knows what the source did and when each record was written,
 * and nothing of how the sequencer works. Each method says what is wrong, if anything is.
 */
export class Judge {
  readonly #source: ModelSource
  readonly #driver: Driver
  readonly #promises: Promises

  constructor(source: ModelSource, driver: Driver, promises: Promises) {
    this.#source = source
    this.#driver = driver
    this.#promises = promises
  }

  /** The source is idle and all is written, so only a history that a later row must decide may be waited on. */
  ofWait(reason: string | undefined) {
    if (reason === undefined) return undefined
    const isUndecided = /to count anew/.test(reason) && this.#has(reason, 'old-numbers')
    return isUndecided || this.#has(reason, 'lost-row') ? undefined : `it waits for ${reason}`
  }

  ofStop({ message, stack }: Error) {
    const cause = this.#causeOf(message)
    if (!cause) return `it stops: ${/^(Transaction|The) /.test(message) ? message : stack}`
    stops.set(cause, (stops.get(cause) ?? 0) + 1)
    return this.#ofApplied(false)
  }

  ofEnd() {
    const driver = this.#driver
    const { waitingFor, sequencer, livePieces, accounts } = driver
    if (waitingFor !== undefined) return `it waits for ever for ${waitingFor}`
    const flaw = this.#ofApplied(true)
    if (flaw) return flaw
    if (sequencer.heldBytes() > 0 || livePieces > 0) return 'records stay held'
    const { read, withNoChange, applied, repeats, control_records, skipped } = accounts
    const counted = { control_records, repeats, skipped }
    const truth = { control_records: withNoChange, repeats: read - withNoChange - applied, skipped: 0 }
    return isDeepStrictEqual(counted, truth) ? undefined : `it counts ${JSON.stringify([counted, truth])}`
  }

  /** A stop is right only where the model knows that the records allow no more. */
  #causeOf(message: string) {
    if (/can never be whole/.test(message) && this.#has(message, 'lost-row')) return 'the source lost a row'
    if (/among equal rows/.test(message) && this.#has(message, 'equal-rows')) return 'a restart among equal rows'
    const changes = this.#changesNamedIn(message)
    if (/after a later one|after later transactions/.test(message) && changes.some((it) => this.#isLate(it))) {
      return 'the producer was later than the wait'
    }
    const last = Math.max(...changes.map((change) => parseInt(change)))
    const plain = this.#driver.applied.flatMap(({ isPlain, records }) => (isPlain ? records : []))
    const isUnordered = plain.some(({ change }) => parseInt(change ?? '0') > last) && this.#source.hasTruncates
    if (/after a later one|after later transactions/.test(message) && isUnordered) {
      return 'a truncate, while there was no transaction topic to give it its place'
    }
    const wasPlain = plain.some(({ change }) => changes.includes(change!))
    const wasResent = this.#source.wasResent(changes[0] ?? '')
    if (/can never be whole/.test(message) && wasPlain && wasResent && this.#source.transactionTopic === 'bank.all') {
      return 'a resend of part of a transaction that was applied with no transaction topic'
    }
    const written = [...this.#driver.producedAt.keys()]
    const beganAt = written.findIndex(({ value }) => value?.status === 'BEGIN' && message.includes(`${value.id} `))
    const wasAhead = plain.some((row) => changes.includes(row.change!) && written.indexOf(row) < beganAt)
    if (/can never be whole/.test(message) && wasAhead) {
      return 'a start in mid-stream, after rows were applied whose BEGIN was not yet in Kafka'
    }
    const isResent = (change: string) => this.#copiesOf(change).length > 1 || this.#isLate(change)
    const isUncounted = this.#promises.isOperated || this.#driver.now >= this.#driver.waitMs
    if (/may be new or may be a repeat/.test(message) && isUncounted && changes.some(isResent)) {
      return 'a resend of more rows than are remembered, which had been applied with no END'
    }
    const since = this.#driver.applied.slice(this.#driver.applied.findIndex(({ isPlain }) => isPlain))
    const isBehindMany =
      since.flatMap(({ records }) => records).length >= MAX_RECENT_ROWS &&
      plain.some(({ change }) => parseInt(change ?? '0') >= last)
    if (/may be new or may be a repeat: rows of \S*keyless/i.test(message) && isBehindMany) {
      return 'a row with no key, behind more rows than are remembered that were applied with no transaction topic'
    }
    return undefined
  }

  #has(text: string, hazard: Hazard) {
    return this.#source.hazards.get(/ransaction (\S+?)[,:]? /.exec(text)?.[1] ?? '')?.has(hazard) === true
  }

  #changesNamedIn(message: string) {
    const id = /ransaction (\S+?),? /.exec(message)?.[1]
    const [, topic, partition, offset] = /truncate at (\S+):(\d+):(\d+)/.exec(message) ?? []
    if (topic) return [this.#driver.recordAt({ topic, partition: Number(partition) }, Number(offset)).change!]
    return this.#source.truth.find((it) => it.id === id)?.changes ?? []
  }

  #copiesOf(change: string) {
    return [...this.#driver.producedAt].filter(([record]) => record.change === change)
  }

  /**
   * Whether the change first reached Kafka longer than the wait after something that the source sent later. An event has
   * no END to count it, so where no number is missing for it either, any delay is too long.
   */
  #isLate(change: string) {
    const { producedAt, waitMs } = this.#driver
    const twins = this.#source.truth.flatMap(({ changes }) => changes).filter((it) => it === change).length
    const [first, arrivedAt] = this.#copiesOf(change).at(twins > 1 ? -1 : 0) ?? []
    const numberOf = (record: Written) => this.#source.numbers.get(record) ?? 0
    const isCounted = !/ddl|truncate/.test(change) || this.#source.isAnnounced(change)
    for (const [record, at] of producedAt) {
      if (record === first) break
      if (first && numberOf(record) > numberOf(first) && (!isCounted || arrivedAt! - at >= waitMs)) return true
    }
    return false
  }

  /** Whether it is a truncate that first reached Kafka behind a later one of its table, which leaves it nothing to do. */
  #isOverridden(change: string) {
    const [number, kind, table] = change.split('.')
    const [first] = this.#copiesOf(change)[0] ?? []
    for (const record of kind === 'truncate' ? this.#driver.producedAt.keys() : []) {
      if (record === first) break
      const isLater = record.change?.endsWith(`.truncate.${table}`) && parseInt(record.change) > Number(number)
      if (isLater) return true
    }
    return false
  }

  #ofApplied(isComplete: boolean) {
    const { applied, producedAt } = this.#driver
    const inKafka = new Map([...producedAt.keys()].map((record) => [record.change, record]))
    const isRead = (change: string) => this.#promises.topics.includes(inKafka.get(change)?.topic ?? '')
    const truth = this.#source.truth
      .map(({ changes }) => changes.filter(isRead))
      .filter((changes) => changes.length > 0)
    const units = applied.map(({ records, isPlain }) => ({ isPlain, records: records.filter(({ change }) => change) }))
    const records = units.flatMap((unit) => unit.records)
    const twice = records.find((record, index) => records.indexOf(record) < index)
    if (twice) return `a record of ${twice.change} is applied twice`

    const wanted = tally(truth.flat())
    const counts = tally(records.map(({ change }) => change!))
    // With no transaction topic, nothing promises to tell what the source sends twice.
    const plain = new Set(units.flatMap((unit) => (unit.isPlain ? unit.records.map(({ change }) => change) : [])))
    for (const [change, count] of counts) {
      if (count > (wanted.get(change) ?? 0) && !plain.has(change)) return `${change} is applied ${count} times`
    }
    const lost = [...wanted].find(([change, count]) => (counts.get(change) ?? 0) < count && !this.#isOverridden(change))
    if (lost && isComplete) return `${lost[0]} is lost`

    const rank = new Map(truth.flat().map((change, index) => [change, index]))
    const last = new Map<string, Written>()
    for (const record of records.filter(({ key }) => key !== null)) {
      const row = [record.value.source.db, record.key.id, record.change!.split('.')[2]].join()
      const earlier = last.get(row)?.change
      const isPromised = earlier && !plain.has(earlier) && !plain.has(record.change)
      if (isPromised && rank.get(earlier)! > rank.get(record.change!)!) return `${record.change} follows ${earlier}`
      last.set(row, record)
    }
    if (this.#promises.isOperated) return undefined
    // Each database has a commit order of its own.
    const inDepot = new Set(this.#source.truth.flatMap(({ db, changes }) => (db === 'depot' ? changes : [])))
    const got = applied.map((unit) => unit.records.map(({ change }) => change!))
    const ofDatabase = (all: string[][], isDepot: boolean) => all.filter(([change]) => inDepot.has(change) === isDepot)
    const [one, other] = [false, true].map((it) =>
      this.#ofOrder(ofDatabase(truth, it), ofDatabase(got, it), isComplete),
    )
    return one ?? other
  }

  /** Whole and in commit order, but for what was not in Kafka when something later went. */
  #ofOrder(truth: string[][], got: string[][], isComplete: boolean) {
    if (isDeepStrictEqual(got, isComplete ? truth : truth.slice(0, got.length))) return undefined
    const late = new Set(truth.flat().filter((change) => this.#isLate(change)))
    // A row may be applied out of turn only if the status says so. An event has no transaction to be torn from.
    const hasTold = this.#driver.notices.some(({ event }) => event === 'rows_applied_late')
    const isInTurn = (change: string) =>
      !late.has(change) || !(hasTold || /ddl|truncate/.test(change) || !got.flat().includes(change))
    const inTime = (units: string[][]) => units.map((unit) => unit.filter(isInTurn)).filter((unit) => unit.length > 0)
    const [expected, actual] = [inTime(truth), inTime(got)]
    const at = actual.findIndex((unit, index) => !isDeepStrictEqual(unit, expected[index]))
    return at < 0 ? undefined : `expected ${String(expected[at])}, got ${String(actual[at])}`
  }
}

function tally(changes: readonly string[]) {
  const counts = new Map<string, number>()
  for (const change of changes) counts.set(change, (counts.get(change) ?? 0) + 1)
  return counts
}
