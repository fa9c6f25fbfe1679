import { isDeepStrictEqual } from 'node:util'
import type { TopicPartition } from '../../../sdk/index.ts'
import { DATABASES, ModelSource, seededRandom } from '../../support/model-source.ts'
import type { Database, ModelLayout, Written } from '../../support/model-source.ts'
import { randomChanges, resumptionsOf, TABLES } from '../../support/model-workload.ts'
import { Driver } from './driver.ts'

const LAYOUTS = ['separate', 'mixed', 'keyed', 'scattered'] as const

const changesOf = ({ applied }: Driver) => applied.flatMap(({ records }) => records.map(({ change }) => change))

/** Runs a source that crashes against a sink that does. Says what went wrong, if anything did. */
export function simulate(database: Database, layout: ModelLayout, seed: number) {
  const random = seededRandom(seed)
  const isKeyed = layout === 'keyed' || layout === 'scattered'
  const hasRunIds = random.chance(0.75)
  const has = {
    keyChanges: hasRunIds || layout === 'mixed' || database !== 'postgres',
    messages: database === 'postgres' && random.chance(0.3),
    solos: ['mysql-gtid', 'mysql-binlog', 'mariadb'].includes(database) && !isKeyed,
  }
  const firstPosition = database === 'postgres' && random.chance(0.3) ? 2n ** 60n : 1000n
  const source = new ModelSource({ database, layout, tables: TABLES, partitions: 3, hasRunIds, firstPosition, seed })
  const { config, partitions } = source.subscription
  const leftOut = layout === 'separate' && random.chance(0.3) ? 'b' : undefined
  if (leftOut) delete partitions[source.topicOf(leftOut)]
  if (layout === 'separate') Object.assign(partitions, { bank: 1, 'bank.message': 1 })
  // The producer's lag and the source's outages are taken to be shorter than the wait.
  const driver = new Driver({ partitions, config: { ...config, 'transaction.order.wait.ms': '1000000' }, seed })

  for (let count = 0; count < 30; count++) {
    if (has.solos && random.chance(0.1)) source.alone(random.pick(['ddl', 'truncate'] as const), 'a')
    else source.commit(randomChanges(random, database, has), { sharesScn: !isKeyed && random.chance(0.3) })
  }
  // Without positions to chain them, these rest on the producer writing an event before the END that follows it.
  const mayLag = !(has.solos && database === 'mysql-binlog')
  const isLive = random.chance(0.6)
  let crashes = random.below(5)
  // A release of Debezium that sends no run ids resumes in one way only.
  const resumptions = hasRunIds || layout === 'mixed' ? resumptionsOf(database) : [random.pick(resumptionsOf(database))]
  while (!source.isDrained) {
    source.send(1 + random.below(30))
    const isPrompt = !mayLag && source.hasSoloInFlight
    driver.produce(source.flush(() => !isPrompt && random.chance(0.08)))
    if (isLive) driver.churn(random.below(15), { restarts: 0.02, msPerStep: 100 })
    const [resumption, behindBy] = [random.pick(resumptions), random.pick([0, 0, 2, 7, 40])]
    if (crashes > 0 && random.chance(0.25) && !source.wouldLose(resumption, behindBy)) {
      source.crash(resumption, behindBy)
      crashes--
    }
  }
  driver.churn(random.below(400), { restarts: 0.02 })
  const countTransactions = () => driver.applied.filter(({ id }) => id !== null).length
  if (random.chance(0.5)) {
    driver.settle({ onlyNeeded: true })
    const { waitingFor } = driver
    const count = countTransactions()
    driver.settle()
    if (count < countTransactions()) return `with full buffers it is stuck: ${waitingFor}`
  }
  driver.settle()

  const expected = source.truth
    .map(({ id, changes }) => ({ id, changes: changes.filter((name) => !name.endsWith(`.${leftOut}`)) }))
    .filter(({ changes }) => changes.length > 0)
  const applied = driver.applied
    .map(({ id, records }) => ({ id, changes: records.map(({ change }) => change) }))
    // A schema change may be sent again, as nothing tells it from another that the same statement made.
    .filter(
      ({ changes: [name] }, index, all) =>
        !name?.includes('ddl') || all.findIndex((it) => it.changes[0] === name) === index,
    )
  const at = expected.findIndex((unit, index) => !isDeepStrictEqual(unit, applied[index]))
  if (at >= 0)
    return `expected ${JSON.stringify(expected[at])}, got ${JSON.stringify(applied[at]) ?? driver.waitingFor}`
  if (applied.length > expected.length) return `applied ${JSON.stringify(applied[expected.length])} as well`
  if (driver.sequencer.heldBytes() > 0 || driver.livePieces > 0) return `records stay held: ${driver.waitingFor}`
  return undefined
}

/** Starts each partition at a random offset. Whatever lies beyond must be applied once, in commit order. */
export function startInMidStream(database: Database, layout: ModelLayout, seed: number) {
  const random = seededRandom(seed)
  const source = new ModelSource({ database, layout, tables: TABLES, partitions: 2, seed })
  for (let count = 0; count < 15; count++)
    source.commit(randomChanges(random, database, { keyChanges: false, messages: false }))
  const records = source.drain()
  const remaining = new Set<string | undefined>()
  const startAt = ({ topic, partition }: TopicPartition) => {
    const own = records.filter((it) => it.topic === topic && it.partition === partition)
    const offset = random.chance(0.2) ? 0 : random.below(own.length + 1)
    for (const { change } of own.slice(offset)) remaining.add(change)
    return offset
  }
  const driver = new Driver({ ...source.subscription, startAt, seed })
    .produce(records)
    .churn(random.below(100))
    .settle()
  source.commit([{ table: 'a', key: 0 }])
  const later = source.drain()
  for (const { change } of later) remaining.add(change)
  driver.produce(later).settle()

  const expected = source.truth.flatMap(({ changes }) => changes.filter((name) => remaining.has(name))).join()
  const applied = changesOf(driver).join()
  return applied === expected ? undefined : `expected ${expected}, got ${applied}, waiting for ${driver.waitingFor}`
}

/** A snapshot whose producer lags, then streaming. Parents come first, and no transaction before the last row. */
export function snapshotThenStream(database: Database, layout: ModelLayout, seed: number) {
  const random = seededRandom(seed)
  const source = new ModelSource({ database, layout, partitions: 2, seed })
  const { config, partitions } = source.subscription
  const needsParents = ({ change }: Written) => change?.endsWith('.b') === true
  const driver = new Driver({
    partitions,
    config: { ...config, 'transaction.order.wait.ms': '1000000' },
    needsParents,
    seed,
  })
  const flags = (key: number) => (key === 0 ? 'first' : key === 39 ? 'last' : 'true')
  const rows = Array.from({ length: 40 }, (_, key) => source.snapshotRow(key < 20 ? 'b' : 'a', key, flags(key)))
  for (let count = random.below(4); count > 0; count--) source.commit([{ table: 'a', key: count }])
  const records = [...rows, ...source.drain()]
  const slow = random.pick(rows)
  const isSlow = ({ topic, partition }: Written) => topic === slow.topic && partition === slow.partition
  driver.produce(records.filter((it) => !isSlow(it))).churn(random.below(80), { restarts: 0.05 })
  driver.produce(records.filter(isSlow)).churn(random.below(80), { restarts: 0.05 }).settle()

  const applied = changesOf(driver)
  const sorted = [applied.slice(0, 20).sort(), applied.slice(20, 40).sort(), applied.slice(40)]
  const names = rows.map(({ change }) => change)
  const expected = [names.slice(20).sort(), names.slice(0, 20).sort(), source.truth.flatMap(({ changes }) => changes)]
  const isRight = isDeepStrictEqual(sorted, expected) && driver.applied[20].records.length === 20
  return isRight ? undefined : `got ${applied.join()}, waiting for ${driver.waitingFor}`
}

type Scenario = (database: Database, layout: ModelLayout, seed: number) => string | undefined

/** What went wrong, if anything did, be it an error. */
export function failureOf(scenario: Scenario, database: Database, layout: ModelLayout, seed: number) {
  try {
    return scenario(database, layout, seed)
  } catch (error) {
    return String(error)
  }
}

/** Runs each seed on every database and layout, and gives what went wrong by the case's name. */
export function failuresOf(scenario: Scenario, seeds: readonly number[]) {
  const failures: Record<string, string> = {}
  for (const database of DATABASES) {
    for (const layout of LAYOUTS) {
      for (const seed of seeds) {
        const failure = failureOf(scenario, database, layout, seed)
        if (failure) failures[`${database} ${layout} SEED=${seed}`] = failure
      }
    }
  }
  return failures
}

export const seedsUpTo = (last: number) => Array.from({ length: Math.ceil(last) }, (_, index) => index + 1)
