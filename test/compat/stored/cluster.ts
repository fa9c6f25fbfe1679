// A whole cluster, stopped in mid-stream: its config and status topics, commits, checkpoints and the sequencers' memory
// in them, Postgres's other tables, dead letters and their replays, and a table's object and checkpoint in MQTT.
import type { Test } from 'tap'
import { TableObject } from '../../../connectors/topic-tree/table-object.ts'
import { actualTables, loadScenario, mergedByTimestamp, stageScenario } from '../../support/fixtures.ts'
import { connectKafka } from '../../support/kafka.ts'
import { retained } from '../../support/mqtt.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { fabric } from '../../support/search.ts'
import { privateServer } from '../../support/services.ts'
import { startWorker } from '../../support/worker.ts'
import * as snapshot from './snapshot.ts'

const OWN_TOPICS = ['-configs', '-status', '-depot', '-dead', '-dead.replayed', '-outbox']
const CONNECTORS = ['-bank', '-tree', '-depot', '-outbox']

/** Every topic, group and connector is named after `name`, which is new in each run. */
async function setUp(t: Test, scenarioName: string, playedRecords: number) {
  const [kafka, db, mosquitto] = await Promise.all([connectKafka(t), freshDatabase(t), privateServer(t, 'mosquitto')])
  const scenario = loadScenario(scenarioName)
  const staged = await stageScenario(kafka, scenario)
  const name = staged.prefix
  // Compaction, which the workers ask for, also keeps retention from old records. It leaves the active segment alone.
  const ownTopics = Object.fromEntries(OWN_TOPICS.map((suffix) => [name + suffix, 1]))
  const anyAge = { 'segment.ms': String(2 ** 52), 'message.timestamp.after.max.ms': String(2 ** 52) }
  await kafka.createTopics(ownTopics, { 'cleanup.policy': 'compact', ...anyAge })
  const stream = mergedByTimestamp(scenario.records)
  await staged.produce(stream.slice(0, playedRecords))
  const client = snapshot.connectClient(t)
  const names = { name, database: db.url, mqtt: mosquitto.address.url, ...(await snapshot.topicIds(client, name)) }
  return { kafka, client, db, scenario, staged, name, names, later: stream.slice(playedRecords) }
}

const event = (id: string) => ({ key: id, value: '{}', headers: { id, eventType: 'Paid' } })
const bin = (iid: string, PART: string) => fabric.row(iid, 'BIN', null, { PART })
const parts = async (db) => (await db.query('SELECT part FROM depot_bin ORDER BY 1')).map(({ part }) => part)
const payments = (db) => db.value('SELECT array_agg(id ORDER BY id) FROM payments')

export async function record(t: Test) {
  const input = { scenario: 'bank-schemaless', playedRecords: 169 }
  const { kafka, client, db, scenario, staged, name, names } = await setUp(t, input.scenario, input.playedRecords)
  await db.query(`${scenario.schema}; CREATE TABLE payments (id text);
    CREATE TABLE depot_bin (iid text, part text, CONSTRAINT sound CHECK (part NOT LIKE 'bent%'))`)
  const [firstHalf, secondHalf] = fabric.transaction('DEPOT', [bin('1', 'first half'), bin('1', 'second half')])
  const whole = [[bin('2', 'nut')], [bin('3', 'bent bolt')], [bin('4', 'pin'), bin('4', 'bent pin')]]
  await kafka.produce(`${name}-depot`, [firstHalf, ...whole.flatMap((bodies) => fabric.transaction('DEPOT', bodies))])
  await kafka.produce(`${name}-outbox`, [event('a')])

  const worker = await startWorker(t, { groupId: name })
  const postgres = { 'connector.class': 'PostgresSink', 'connection.url': db.url }
  const bank = {
    ...staged.subscription,
    'key.converter.schemas.enable': false,
    'value.converter.schemas.enable': false,
  }
  const json = { 'key.converter': 'JsonConverter', 'value.converter': 'JsonConverter' }
  const text = { 'key.converter': 'StringConverter', 'value.converter': 'StringConverter' }
  await worker.create(`${name}-bank`, { ...postgres, ...json, ...bank })
  const tree = { 'connector.class': 'TopicTreeSink', 'mqtt.url': names.mqtt, 'topic.pattern': '${table}' }
  await worker.create(`${name}-tree`, { ...tree, ...json, ...bank })
  await worker.create(`${name}-depot`, {
    ...postgres,
    topics: `${name}-depot`,
    'transaction.format': 'fabric',
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': `${name}-dead`,
    'errors.deadletterqueue.context.headers.enable': true,
  })
  const outbox = { 'outbox.sql.Paid': 'INSERT INTO payments VALUES (:__id)', 'outbox.id.retention.ms': -1 }
  await worker.create(`${name}-outbox`, { ...postgres, ...text, ...outbox, topics: `${name}-outbox` })

  for (const suffix of ['-bank', '-tree']) {
    const progress = () => worker.call('GET', `/connectors/${name}${suffix}/progress`)
    await worker.untilApplied(name + suffix, async () => (await progress()).last_transaction)
  }
  await worker.untilApplied(`${name}-outbox`, () => payments(db))
  await worker.call('PUT', `/connectors/${name}-outbox/pause`)
  const letters = `/connectors/${name}-depot/dead-letters`
  await worker.untilApplied(`${name}-depot`, async () => (await worker.call('GET', letters)).dead_letters.length === 3)
  await worker.untilApplied(`${name}-depot`, async () => (await parts(db)).includes('nut'))
  await db.query('ALTER TABLE depot_bin DROP CONSTRAINT sound')
  await worker.call('POST', `${letters}/replay`, { ids: ['0-0'], force: true })
  await worker.stop()

  const each = async (suffixes: string[], save) =>
    Object.fromEntries(await Promise.all(suffixes.map(async (suffix) => [suffix, await save(name + suffix)])))
  return {
    input: { ...input, secondHalf },
    names,
    topics: await each(OWN_TOPICS, (topic) => snapshot.saveTopic(client, topic)),
    commits: await each(CONNECTORS, (connector) => snapshot.saveCommits(client, `connect-${connector}`)),
    tables: await snapshot.saveTables(db),
    retained: await snapshot.saveRetained(names.mqtt, 'accounts'),
    allRetained: await snapshot.saveAllRetained(names.mqtt, '#'),
  }
}

export async function open(t: Test, recorded) {
  const { scenario: scenarioName, playedRecords } = recorded.input
  const { kafka, client, db, scenario, staged, name, names, later } = await setUp(t, scenarioName, playedRecords)
  // Names, addresses and topic ids cannot be the recorded ones. Nothing else of the sample is changed.
  const rename = (text: string, [what, old]) => text.replaceAll(old, names[what])
  const sample = JSON.parse(Object.entries(recorded.names).reduce(rename, JSON.stringify(recorded)))
  for (const suffix of OWN_TOPICS) await snapshot.restoreTopic(client, name + suffix, sample.topics[suffix])
  for (const suffix of CONNECTORS)
    await snapshot.restoreCommits(client, `connect-${name}${suffix}`, sample.commits[suffix])
  await snapshot.restoreTables(db, sample.tables)
  for (const message of sample.allRetained ?? [sample.retained]) await snapshot.restoreRetained(names.mqtt, message)
  const worker = await startWorker(t, { groupId: name })
  const caughtUp = (suffix: string, topics = [name + suffix]) =>
    worker.untilApplied(name + suffix, async () => (await kafka.lag(`connect-${name}${suffix}`, topics)) === 0)
  const get = (suffix: string, route: string) => worker.call('GET', `/connectors/${name}${suffix}/${route}`)

  await t.test('the config and status topics', async (t) => {
    t.same((await worker.call('GET', '/connectors')).sort(), CONNECTORS.map((suffix) => name + suffix).sort())
    await worker.untilTasks(`${name}-outbox`, 'PAUSED')
    t.same(await get('-outbox', 'topics'), { [`${name}-outbox`]: { topics: [`${name}-outbox`] } })
  })

  await t.test("a checkpoint in Postgres, and a sink's own commits, go on where they were", async (t) => {
    await staged.produce(later)
    for (const suffix of ['-bank', '-tree']) {
      await caughtUp(suffix, staged.subscribedTopics)
      const total = scenario.records.filter(({ topic }) => staged.subscribedTopics.includes(staged.topic(topic))).length
      const behind = sample.commits[suffix].reduce((sum, { offset }) => sum + offset, 0)
      t.equal((await get(suffix, 'progress')).tasks[0].counters.records_read, total - behind, suffix)
    }
    t.strictSame(await actualTables(db, scenario), scenario.expected)
    const accounts = JSON.parse((await retained(names.mqtt, 'accounts')).accounts)
    t.same(
      Object.values(accounts).sort((a, b) => a.id - b.id),
      await db.value('SELECT json_agg(a ORDER BY id) FROM accounts a'),
    )
  })

  await t.test("a table's object knows a replay by its progress", async (t) => {
    const { topic, payload, properties } = sample.retained
    const object = new TableObject(topic, { payload: Buffer.from(payload), properties } as never)
    const transaction = { id: 'the first', committedAt: 0 }
    const { partition } = scenario.records.find((it) => it.topic.endsWith('.accounts'))!
    object.noteApplied({ origin: { topic: `${name}.public.accounts`, partition }, offset: 0n, transaction })
    t.ok(object.isBehind)
  })

  await t.test("Fabric's held transaction, dead letters and the record of replays", async (t) => {
    await kafka.produce(`${name}-depot`, [sample.input.secondHalf])
    await caughtUp('-depot')
    t.same(await parts(db), ['bent bolt', 'first half', 'nut', 'second half'], 'nothing is applied twice')
    const reason = /violates check constraint/
    t.match((await get('-depot', 'dead-letters')).dead_letters, [
      { origin: { offset: 2 }, stage: 'TASK_PUT', reason, transaction: { index: 0, size: 1 }, replayed_at: /^20/ },
      { origin: { offset: 3 }, reason, transaction: { index: 0, size: 2 }, replayed_at: null },
      { origin: { offset: 4 }, reason, transaction: { index: 1, size: 2 }, replayed_at: null },
    ])
    await worker.call('POST', `/connectors/${name}-depot/dead-letters/replay`, { all: true, force: true })
    t.same(await parts(db), ['bent bolt', 'bent pin', 'first half', 'nut', 'pin', 'second half'])
  })

  await t.test("an outbox's applied ids", async (t) => {
    await worker.call('PUT', `/connectors/${name}-outbox/resume`)
    await kafka.produce(`${name}-outbox`, [event('a'), event('b')])
    await caughtUp('-outbox')
    t.same(await payments(db), ['a', 'b'])
  })
}
