import t from 'tap'
import { HistoryModel, MODEL_TABLES, TABLE_NAMES, type Commit } from '../support/history-model.ts'
import { connectKafka, uniqueName, type RawRecord } from '../support/kafka.ts'
import { seededRandom } from '../support/model-source.ts'
import { freshDatabase } from '../support/postgres.ts'
import { startWorker } from '../support/worker.ts'

const seed = Number(process.env.SEED ?? 26)
const ROUNDS = Number(process.env.ROUNDS ?? 3)

/** A commit as Debezium writes it with no schemas, each record with its topic. */
function recordsOf(prefix: string, { id, committedAt: ts_ms, events }: Commit, run: number) {
  const lsnOf = (xid: number) => xid * 1000
  const [first, end] = [lsnOf(Number(id)), lsnOf(Number(id)) + 999]
  const counts = new Map<string, number>()
  let lsn = first
  const rows = events.map(({ table, op, before, after, header }, index) => {
    if (header !== '__debezium.oldkey') lsn++
    counts.set(table, (counts.get(table) ?? 0) + 1)
    const sequence = JSON.stringify([id === '1000' ? null : String(first - 1), String(lsn)])
    const origin = { version: '3.7.1.Final', connector: 'postgresql', name: prefix, db: 'shop', schema: 'public' }
    const source = { ...origin, table, ts_ms, sequence, txId: Number(id), lsn }
    const transaction = { id: `${id}:${lsn}`, total_order: index + 1, data_collection_order: counts.get(table) }
    const key = (after ?? before)?.id
    return {
      topic: `${prefix}.public.${table}`,
      partition: (key ?? 0) % 2,
      key: key === undefined ? null : JSON.stringify({ id: key }),
      value: JSON.stringify({ op, before, after, source, transaction }),
      headers: { '__debezium.context.runId': `run-${run}`, ...(header && { [header]: '{}' }) },
    }
  })
  const data_collections = [...counts].map(([table, n]) => ({ data_collection: `public.${table}`, event_count: n }))
  const marker = (value: object) => ({ topic: `${prefix}.transaction`, value: JSON.stringify({ ...value, ts_ms }) })
  return [
    marker({ status: 'BEGIN', id: `${id}:${first}`, event_count: null, data_collections: null }),
    ...rows,
    marker({ status: 'END', id: `${id}:${end}`, event_count: events.length, data_collections }),
  ] as (RawRecord & { topic: string })[]
}

t.test(`the history shows every commit's state, through SIGKILLs, resends and rewinds (SEED=${seed})`, async (t) => {
  const [kafka, db, worker] = await Promise.all([connectKafka(t), freshDatabase(t), startWorker(t)])
  const [name, model, random] = [uniqueName('past'), new HistoryModel(seed), seededRandom(seed)]
  const topics = Object.fromEntries(TABLE_NAMES.map((table) => [`${name}.public.${table}`, 2]))
  await kafka.createTopics({ ...topics, [`${name}.transaction`]: 1 })
  const allTopics = [...Object.keys(topics), `${name}.transaction`]
  await db.query(MODEL_TABLES)
  let run = 0
  const send = async (commits: Commit[]) => {
    const records = commits.flatMap((commit) => recordsOf(name, commit, run))
    for (const topic of allTopics) {
      await kafka.produce(
        topic,
        records.filter((record) => record.topic === topic),
      )
    }
  }
  const commit = (count: number) => send(Array.from({ length: count }, () => model.commit()))
  const recorded = () => db.value<number>('SELECT count(*)::int FROM penstock_checkpoints_commits').catch(() => 0)
  const reach = (count: number) =>
    worker.untilApplied(name, async () => (await recorded()) >= count, { intervalMs: 5, what: `${count} commits` })

  await worker.create(name, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    topics: Object.keys(topics).join(),
    'transaction.topic': `${name}.transaction`,
    'transaction.order.wait.ms': '200',
    'key.converter.schemas.enable': 'false',
    'value.converter.schemas.enable': 'false',
    'key.converter': 'JsonConverter',
    'value.converter': 'JsonConverter',
    'history.tables': '*',
  })
  for (let round = 0; round < ROUNDS; round++) {
    const before = model.commits.length
    let isKilled = false
    const load = (async () => {
      while (!isKilled && model.commits.length < before + 300) await commit(1 + random.below(15))
    })()
    await reach(before + 1 + random.below(60))
    await worker.kill()
    isKilled = true
    await load
    run++
    await send(model.commits.slice(-1 - random.below(5)))
    await worker.start()
  }
  await reach(model.commits.length)

  const rewind = async (move: () => Promise<unknown>) => {
    await worker.call('PUT', `/connectors/${name}/stop`)
    await worker.untilApplied(name, async () => (await worker.status(name)).tasks.length === 0)
    await move()
    await commit(20)
    await worker.call('PUT', `/connectors/${name}/resume`)
    await reach(model.commits.length)
  }
  // In mid-stream, a change that leaves out a value may find its row gone from the copy, which fails the task.
  model.leavesOutValues = false
  const last = Array.from({ length: 40 }, () => model.commit())
  await send(last.slice(0, 10))
  const ends = await Promise.all(
    allTopics.map(async (topic) => (await kafka.admin.fetchTopicOffsets(topic)).map((end) => ({ ...end, topic }))),
  )
  await send(last.slice(10))
  await reach(model.commits.length)
  const offsets = ends.flat().map(({ topic, partition, high }) => ({
    partition: { kafka_topic: topic, kafka_partition: partition },
    // The markers start earlier than the rows, as they may after a rewind to a time.
    offset: { kafka_offset: Number(high) - (topic.includes('.public.') ? 0 : 2 * random.below(5) + 1) },
  }))
  await rewind(() => worker.call('PATCH', `/connectors/${name}/offsets`, { offsets }))
  await rewind(() => worker.call('DELETE', `/connectors/${name}/offsets`))

  const query = async (sql: string) => (await db.query(sql)).map((row) => Object.values(row)[0] as string)
  await model.judge(t, query, `${model.commits.length} commits`)
})
