import { partitionKey } from '../../../runtime/task/partition-key.ts'
import type { ModelLayout } from '../../support/model-source.ts'
import { makeTrouble, WORKER_IDS } from './faults.ts'
import { Feed } from './feed.ts'
import { CONNECTOR, DEAD_LETTERS, Site, type Poison } from './site.ts'
import { World } from './world.ts'

const LAYOUTS: (ModelLayout | null)[] = [null, null, null, 'separate', 'separate', 'mixed', 'keyed', 'scattered']
/** How long the cluster has, after the last fault, to finish its work. */
const RECOVERY_MS = 300_000
/** As long as any request is on its way. */
const CALM_MS = 12_000
const LIMIT_MS = 1_800_000

/** What is still wrong with a cluster that should have come to rest, if anything is. */
function unfinished(site: Site, topics: readonly string[]) {
  const { judge, kafka, workers, statuses } = site
  if (judge.missing) return `${judge.missing} has not arrived`
  for (const topic of topics) {
    for (const [partition, { length }] of (kafka.topics.get(topic) ?? []).entries()) {
      const committed =
        kafka.group(`connect-${CONNECTOR}`).offsets.get(partitionKey({ topic, partition }))?.offset ?? 0n
      if (committed !== BigInt(length)) return `${topic}:${partition} is committed at ${committed} of ${length}`
    }
  }
  for (const [task, status] of statuses.entries()) {
    const owners = workers.filter(({ running }) => running.has(`${CONNECTOR}-${task}`)).map(({ id }) => id)
    if (owners.length !== 1 || status?.state !== 'RUNNING' || status.worker_id !== owners[0]) {
      return `task ${task} runs on [${owners}], and its status is ${JSON.stringify(status)}`
    }
  }
  const loads = workers.map(({ running }) => running.size)
  const isEven = Math.max(...loads) - Math.min(...loads) <= 1
  return isEven && loads.reduce((a, b) => a + b) === site.taskCount ? undefined : `the workers run [${loads}] tasks`
}

async function play(site: Site, feed: Feed, readsOnce: boolean) {
  const { world, judge, books } = site
  for (const id of WORKER_IDS.slice(world.random.below(3))) site.startWorker(id)
  let phase = 'feeding'
  const operating = (async () => {
    for (; phase !== 'done'; await world.sleep(2000)) {
      books.audit()
      if (site.statuses.some((status) => status?.state === 'FAILED')) site.restartTasks({ onlyFailed: true })
    }
  })()
  await Promise.all([feed.run().then(() => (phase = 'fed')), makeTrouble(site, () => phase !== 'feeding')])

  const topics = [...feed.config.topics.split(','), feed.config['transaction.topic']]
  const deadline = world.now + RECOVERY_MS
  await world.sleep(CALM_MS)
  while (unfinished(site, topics) && judge.breaches.length === 0 && world.now < deadline) await world.sleep(1000)
  const problem = unfinished(site, topics)
  if (problem) judge.breach('Progress', `${problem}; the statuses are ${JSON.stringify(site.statuses)}`)
  else books.conclude(topics, readsOnce)
  phase = 'done'
  await operating
  await Promise.all(site.workers.map((worker) => worker.stop()))
}

/**
 * One run: a source that crashes, up to three workers, a target, and faults in all of them, decided by the seed alone.
 * Gives the promises that were broken, the first first, and the log of what happened.
 */
export async function simulate(seed: number) {
  const world = new World(seed)
  const { random } = world
  const promises = { isExactlyOnce: random.chance(0.6), toleratesErrors: random.chance(0.75) }
  const site = new Site(world, promises)
  const { judge } = site
  const layout = random.pick(LAYOUTS)
  const poisons: Poison[] = ['unencodable', 'rejected', 'refused']
  if (!layout && promises.toleratesErrors) poisons.push('unreadable')
  const feed = new Feed(site, layout, poisons)
  const json = { converter: 'JsonConverter', 'converter.schemas.enable': 'false' }
  const converters = Object.entries(json).flatMap(([key, value]) =>
    [`key.${key}`, `value.${key}`].map((it) => [it, value]),
  )
  site.configure(1 + random.below(4), {
    ...feed.config,
    ...Object.fromEntries(converters),
    'connector.class': 'ModelSink',
    'stores.checkpoint': String(promises.isExactlyOnce),
    'row.bytes': random.pick(['1', '1', '1', '60000']),
    'errors.tolerance': promises.toleratesErrors ? 'all' : 'none',
    'errors.deadletterqueue.topic.name': DEAD_LETTERS,
    'errors.deadletterqueue.context.headers.enable': 'true',
    'consumer.override.session.timeout.ms': random.pick(['3000', '6000']),
    'consumer.override.heartbeat.interval.ms': '1000',
  })
  world.tell(`The connector is ${JSON.stringify(promises)}`)

  let hasEnded = false
  world.after(
    0,
    undefined,
    () => void play(site, feed, promises.isExactlyOnce && !layout).then(() => (hasEnded = true)),
  )
  const hasComeToRest = await world.run(LIMIT_MS)
  judge.conclude(site.target.state)
  if (!hasEnded) judge.breach('Task states', 'A worker never stopped')
  if (!hasComeToRest) judge.breach('Task states', 'A timer outlives its worker')
  if (site.processes.some(({ openSinks }) => openSinks > 0)) judge.breach('Task states', 'A sink was left open')
  return { breaches: judge.breaches, story: world.story }
}
