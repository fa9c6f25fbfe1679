import { isDeepStrictEqual } from 'node:util'
import type { TopicPartition } from '../../../sdk/index.ts'
import { DATABASES, ModelSource, seededRandom } from '../../support/model-source.ts'
import type { Database, ModelLayout, Written } from '../../support/model-source.ts'
import { randomChanges, resumptionsOf, TABLES } from '../../support/model-workload.ts'
import { Driver } from './driver.ts'
import { Judge, type Promises } from './judge.ts'

const LAYOUTS = ['separate', 'mixed', 'keyed', 'scattered'] as const

const changesOf = ({ applied }: Driver) => applied.flatMap(({ records }) => records.map(({ change }) => change))

const PARTITIONS = 3
const PATIENT = { 'transaction.order.wait.ms': '1000000' }

/** A source with thirty transactions to send, and a sink for it. Half of the sinks have the default wait. */
function setUp(database: Database, layout: ModelLayout, seed: number) {
  const random = seededRandom(seed)
  const isKeyed = layout === 'keyed' || layout === 'scattered'
  const hasRunIds = random.chance(0.75)
  const has = {
    keyChanges: true,
    equalRows: random.chance(0.5),
    messages: database === 'postgres' && random.chance(0.3),
    events: ['mysql-gtid', 'mysql-binlog', 'mariadb'].includes(database) && !isKeyed,
  }
  const firstPosition = database === 'postgres' && random.chance(0.3) ? 2n ** 60n : 1000n
  const model = { database, layout, tables: TABLES, partitions: PARTITIONS, hasRunIds, firstPosition, seed }
  const source = new ModelSource(model)
  const { config, partitions } = source.subscription
  const databases = database === 'sqlserver' && random.chance(0.5) ? ['shop', 'depot'] : ['shop']
  if (layout === 'separate') {
    for (const table of TABLES) partitions[source.topicOf(table, databases.at(-1))] = PARTITIONS
    Object.assign(partitions, { bank: 1, 'bank.message': 1 })
  }
  const isPatient = random.chance(0.5)
  const driver = new Driver({ partitions, config: { ...config, ...(isPatient && PATIENT) }, seed })
  const quietFrom = random.pick([0, 1, 10, 18, Infinity, Infinity])
  for (let count = 0; count < 30; count++) {
    // A stretch in which the one table that every sink reads has no rows.
    const isQuiet = count >= quietFrom && count < quietFrom + 12 && random.chance(0.9)
    const options = { sharesScn: !isKeyed && random.chance(0.3), db: random.pick(databases) }
    if (has.events && random.chance(0.1)) source.alone(random.pick(['ddl', 'truncate'] as const), 'a')
    else source.commit(randomChanges(random, database, has, isQuiet ? TABLES.slice(1) : TABLES), options)
  }

  const isLive = random.chance(0.6)
  let restarts = random.below(5)
  const topics = Object.keys(partitions).filter((topic) => !topic.endsWith('.transaction'))
  return {
    random,
    source,
    driver,
    topics,
    /** The source sends a little, with a producer that lags, and may crash or be stopped. */
    step() {
      source.send(1 + random.below(30))
      driver.produce(source.flush(() => random.chance(0.08)))
      if (isLive) driver.churn(random.below(15), { restarts: 0.02, msPerStep: isPatient ? 100 : 600 })
      if (restarts === 0 || !random.chance(0.25)) return
      restarts--
      const resumption = random.pick(resumptionsOf(database))
      if (random.chance(0.3)) driver.produce(source.stop(resumption))
      else source.crash(resumption, random.pick([0, 0, 2, 7, 40]))
    },
    /** Gives every partition a later row, which ends any wait that can end. */
    moveOn() {
      const everywhere = Array.from({ length: 3 * PARTITIONS }, (_, index) => index % PARTITIONS).flatMap((partition) =>
        TABLES.map((table) => ({ table, key: table === 'keyless' ? null : partition, partition })),
      )
      const message = has.messages ? [{ table: 'message', key: null, op: 'm' as const }] : []
      for (const db of databases) {
        for (let count = 0; count < PARTITIONS; count++) source.commit([...everywhere, ...message], { db })
      }
      driver.produce(source.drain())
    },
  }
}

/** Lets the sink finish, and judges what it has done. Says what went wrong, if anything did. */
function conclude(rig: ReturnType<typeof setUp>, play: () => void, promises: Promises) {
  const { random, source, driver } = rig
  const judge = new Judge(source, driver, promises)
  try {
    play()
    driver.churn(random.below(400), { restarts: 0.02 })
    if (random.chance(0.5)) {
      const count = () => driver.applied.filter(({ id }) => id !== null).length
      const before = [driver.settle({ onlyNeeded: true }).waitingFor, count()] as const
      if (driver.settle() && before[1] < count()) return `with full buffers it is stuck: ${before[0]}`
    }
    const flaw = judge.ofWait(driver.settle().waitingFor)
    if (flaw) return flaw
    rig.moveOn()
    driver.settle()
  } catch (error) {
    return judge.ofStop(error as Error)
  }
  return judge.ofEnd()
}

/** Runs a source that crashes against a sink that does. */
function simulate(database: Database, layout: ModelLayout, seed: number) {
  const rig = setUp(database, layout, seed)
  const { random, source, driver, topics } = rig
  const isLeftOut = (topic: string) => /\.b$/i.test(topic)
  const read = layout === 'separate' && random.chance(0.3) ? topics.filter((topic) => !isLeftOut(topic)) : topics
  driver.subscribe(read)
  const play = () => {
    while (!source.isDrained) rig.step()
  }
  return conclude(rig, play, { topics: read })
}

/** The same, while an operator changes what the connector reads and waits for, and in the end puts it all back. */
function operate(database: Database, layout: ModelLayout, seed: number) {
  const rig = setUp(database, layout, seed)
  const { random, source, driver, topics } = rig
  const markers = source.transactionTopic
  const tables = (database === 'postgres' ? 'public.' : database === 'sqlserver' ? 'dbo.' : 'shop.').concat('%')
  let read = topics
  const acts = [
    () => (read = layout === 'separate' ? topics.filter((topic) => /\.a$/i.test(topic) || random.chance(0.5)) : topics),
    () => ({ 'transaction.topic': random.chance(0.4) ? undefined : markers }),
    () => {
      const listed = ['a', ...TABLES.filter(() => random.chance(0.5))].map((table) => tables.replace('%', table))
      return { 'transaction.tables': random.chance(0.3) ? undefined : listed.join() }
    },
  ].filter((_, index, all) => random.chance(0.6) || index === seed % all.length)
  const act = () => {
    const changes = random.pick(acts)()
    driver.subscribe(read, Array.isArray(changes) ? {} : changes)
  }
  const play = () => {
    if (random.chance(0.5)) act()
    while (!source.isDrained) {
      rig.step()
      if (random.chance(0.4)) driver.produce(source.catchUp()).settle()
      if (random.chance(0.4)) act()
    }
    driver.subscribe(topics, { 'transaction.topic': markers, 'transaction.tables': undefined })
  }
  return conclude(rig, play, { topics, isOperated: true })
}

/** Starts each partition at a random offset. Whatever lies beyond must be applied once, in commit order. */
function startInMidStream(database: Database, layout: ModelLayout, seed: number) {
  const random = seededRandom(seed)
  const source = new ModelSource({ database, layout, tables: TABLES, partitions: 2, seed })
  for (let count = 0; count < 15; count++) source.commit(randomChanges(random, database, {}))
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
function snapshotThenStream(database: Database, layout: ModelLayout, seed: number) {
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
function failureOf(scenario: Scenario, database: Database, layout: ModelLayout, seed: number) {
  try {
    return scenario(database, layout, seed)
  } catch (error) {
    return String(error)
  }
}

/** Gives what went wrong, by the case's name. Seeds go round the databases and layouts. */
export function failuresOf(scenario: Scenario, seeds: readonly number[]) {
  const failures: Record<string, string> = {}
  for (const seed of seeds) {
    const database = DATABASES[seed % DATABASES.length]
    const layout = LAYOUTS[Math.floor(seed / DATABASES.length) % LAYOUTS.length]
    const failure = failureOf(scenario, database, layout, seed)
    if (failure) failures[`${database} ${layout} SEED=${seed}`] = failure
  }
  return failures
}

export const seedsUpTo = (last: number) => Array.from({ length: Math.ceil(last) }, (_, index) => index + 1)

/** Each with its share of the seeds. */
export const PROPERTIES = [
  ['whole, in order and exactly once through restarts of both ends', simulate, 1],
  ["nothing is lost or doubled by an operator's changes to the config", operate, 1 / 4],
  ['nothing is lost by a start in mid-stream', startInMidStream, 1 / 4],
  ['a snapshot is a barrier', snapshotThenStream, 1 / 16],
] as const
