// Rows with no key that the source sends again, through the topic tree's encoder and a ChangeApplier.
import t from 'tap'
import { seededRandom } from '../../dev/bench/streams/random.ts'
import { topicTreeConfig } from '../../connectors/topic-tree/config.ts'
import { createEncoder } from '../../connectors/topic-tree/encoder.ts'
import { ChangeApplier, MemoryNotebook } from '../../sdk/index.ts'
import { testRecord } from '../../sdk/testing/records.ts'
import { loadScenario } from '../support/fixtures.ts'

const RUN = '__debezium.context.runId'
const SNAPSHOT = /^A snapshot would double .*keyless\.repeats=keep/
const RESENT = /sent inserts .* again.*Set transaction\.topic/
const configOf = (settings = {}) => topicTreeConfig.parse({ 'mqtt.url': 'mqtt://localhost', ...settings })
const encode = createEncoder(configOf())

function item(origin, offset, value, run) {
  const headers = run ? [{ key: RUN, schema: null, value: run }] : []
  const record = testRecord({ ...origin, origin, offset: BigInt(offset), key: null, value, headers })
  return { ...encode(record, {})[0], origin, offset: record.offset }
}

/** A topic of three partitions. */
function topic() {
  const origins = [0, 1, 2].map((partition) => ({ topic: 'log', partition }))
  const ends = [0, 0, 0]
  let sentAt = 5000
  const event = (op, partition, { run = 'a', time = 1000, transaction, ...source }) => {
    const value = { op, after: { n: 1 }, source: { db: 'shop', table: 'log', ts_ms: time, ...source }, transaction }
    return item(origins[partition], ends[partition]++, { ...value, ts_ms: sentAt++ }, run)
  }
  const markOf = (at, count) => (at === count - 1 ? 'last' : at === 0 ? 'first' : 'true')
  return {
    insert: (partition, source) => event('c', partition, source),
    truncate: (partition, source) => event('t', partition, source),
    snapshot: (partitions, source) =>
      partitions.map((partition, at) => event('r', partition, { snapshot: markOf(at, partitions.length), ...source })),
  }
}

function target() {
  const [rows, notebook] = [new Map(), new MemoryNotebook()]
  const store = {
    versions: 'stored',
    flush: async () => {},
    columnsOf: () => new Map(),
    read: async (wanted) => wanted.map(({ key }) => rows.get(key)),
    write: async (writes) => writes.forEach(({ key, version }) => rows.set(key, { version, columns: new Map() })),
    truncate: async (_, highest) => rows.forEach(({ version }, key) => version <= highest && rows.delete(key)),
  }
  /** Gives a function that writes a batch, and tells how many rows there are, or why the task stopped. */
  function task(settings = {}, transactionFormat = null) {
    const context = { transactionFormat, rawConfig: { 'tasks.max': '3' }, count() {} }
    const applier = new ChangeApplier({ config: configOf(settings), context, notebook, placeHint: '' })
    return async (records) => {
      try {
        await applier.apply([records], store)
        await applier.commit(store)
        return rows.size
      } catch (error) {
        if (error.name !== 'FatalError') throw error
        return `${error.message} ${error.hint}`
      }
    }
  }
  return { rows, task }
}

/** A task for each partition, which restart and replay at random. */
async function shuffled(seed, log) {
  const [random, { rows, task }] = [seededRandom(seed), target()]
  const origins = [...new Set(log.map(({ origin }) => origin))]
  const lanes = origins.map((one) => ({ all: log.filter(({ origin }) => origin === one), at: 0, write: task() }))
  for (let open = lanes; open.length > 0; open = lanes.filter(({ all, at }) => at < all.length)) {
    const lane = open[random(open.length)]
    if (random(6) === 0) Object.assign(lane, { write: task(), at: Math.max(0, lane.at - random(4)) })
    const result = await lane.write(lane.all.slice(lane.at, (lane.at += 1 + random(Math.ceil(log.length / 10) + 2))))
    if (typeof result === 'string') return result
  }
  return rows.size
}

const at = (lsn, lastCommit, txId, time, run = 'a') => ({
  lsn,
  sequence: `["${lastCommit}","${lsn}"]`,
  txId,
  time,
  run,
})
const numbered = (order) => ({ ...at(110, 100, 7, 1000, null), transaction: { id: '7:110', total_order: order } })

const histories = {
  'a first snapshot, a transaction that was open during it, a COPY, and a restart': [
    13,
    ({ snapshot, insert }) => [
      ...snapshot([0, 1, 0, 1, 1], { lsn: 100 }),
      insert(2, at(90, 100, 7, 990)),
      ...[0, 0, 1, 2].map((partition) => insert(partition, at(150, 120, 8, 1010))),
      insert(0, at(130, 160, 9, 1009)),
      insert(0, at(125, 170, 10, 1011, 'b')),
      insert(1, at(180, 170, 10, 1011, 'b')),
    ],
  ],
  'a source that is replaced': [
    2,
    ({ insert }) => [insert(0, at(900, 800, 7, 1000)), insert(0, at(20, 10, 3, 2000, 'b'))],
  ],
  "Oracle's long transaction over a restart": [
    3,
    ({ insert }) => [
      insert(0, { scn: '20', commit_scn: '21', time: 1020 }),
      insert(0, { scn: '10', commit_scn: '31', time: 1010, run: 'b' }),
      insert(0, { scn: '30', commit_scn: '31', time: 1030, run: 'b' }),
    ],
  ],
  'a second snapshot in other partitions': [
    SNAPSHOT,
    ({ snapshot }) => [...snapshot([0, 0], { lsn: 100 }), ...snapshot([1, 2], { lsn: 200 })],
  ],
  'a second snapshot of an idle source': [
    SNAPSHOT,
    ({ snapshot }) => [...snapshot([0, 1, 1], { lsn: 100 }), ...snapshot([2, 1, 0], { lsn: 100 })],
  ],
  'a snapshot that is begun again': [
    SNAPSHOT,
    ({ snapshot }) => [snapshot([0, 0], { lsn: 100 })[0], ...snapshot([1], { lsn: 100, run: 'b' })],
  ],
  'a snapshot after an insert': [SNAPSHOT, (log) => [log.insert(0, { lsn: 900 }), ...log.snapshot([0], { lsn: 100 })]],
  "a snapshot after another partition's insert": [
    SNAPSHOT,
    ({ snapshot, insert }) => [insert(0, { lsn: 90 }), ...snapshot([1, 2], { lsn: 100 })],
  ],
  'an insert that is sent again to another partition': [
    RESENT,
    ({ insert }) => [insert(0, at(110, 100, 7, 1000)), insert(1, at(110, 100, 7, 1000, 'b'))],
  ],
  'inserts that are sent again with no header': [
    RESENT,
    ({ insert }) => [0, 1, 0].map((step) => insert(0, at(110 + step * 20, 100 + step * 20, 7 + step, 1000, null))),
  ],
  'a numbered insert that is sent again with no header': [
    RESENT,
    ({ insert }) => [1, 2, 2].map((order) => insert(0, numbered(order))),
  ],
}

for (const [name, [outcome, make]] of Object.entries(histories)) {
  const isHealthy = typeof outcome === 'number'
  t.test(`${name}: ${isHealthy ? 'each row is there once' : 'the task stops'}`, async (t) => {
    const results = new Set([await target().task()(make(topic()))])
    for (let seed = 1; seed <= 40; seed++) results.add(await shuffled(seed, make(topic())))
    if (isHealthy) t.same([...results], [outcome])
    else for (const result of results) t.match(result, outcome)
  })
}

t.test('the stop writes nothing and lasts, and keyless.repeats=keep lets one snapshot through', async (t) => {
  const [{ snapshot, insert }, { rows, task }] = [topic(), target()]
  const first = [...snapshot([0, 1], { lsn: 100 }), insert(2, { lsn: 110 })]
  const second = snapshot([0, 1, 0], { lsn: 200 })
  t.equal(await task()(first), 3)
  for (const format of [null, 'debezium']) t.match(await task({}, format)(second), SNAPSHOT)
  t.equal(rows.size, 3)
  rows.clear()
  t.equal(await task({ 'keyless.repeats': 'keep' })(second), 3)
  t.equal(await task()([...second, insert(2, { lsn: 210 })]), 4)
  t.match(await task()(snapshot([2], { lsn: 300 })), SNAPSHOT)
})

t.test('a snapshot may follow a truncate', async (t) => {
  const { snapshot, truncate } = topic()
  const log = [...snapshot([0, 0], { lsn: 100 }), truncate(0, { lsn: 150 }), ...snapshot([0], { lsn: 200 })]
  t.equal(await target().task()(log), 1)
})

t.test('with transaction.topic, what is let through is new', async (t) => {
  const { insert } = topic()
  const log = ['a', 'b'].map((run) => insert(0, at(110, 100, 7, 1000, run)))
  t.equal(await target().task({}, 'debezium')(log), 2)
})

/** The new rows of one table of a recorded stream, as if it had no key. */
function recorded(name, table) {
  const origins = new Map()
  return loadScenario(name).records.flatMap(({ topic, partition, offset, value, headers }) => {
    const event = JSON.parse(value ?? '{}').payload
    if (!['c', 'r'].includes(event?.op) || event.source.table !== table) return []
    if (!origins.has(partition)) origins.set(partition, { topic, partition })
    return [{ origin: origins.get(partition), offset, event, run: new Map(headers).get(RUN) }]
  })
}

const logOf = (rows, hasHeader) =>
  rows.map(({ origin, offset, event, run }) => item(origin, offset, event, hasHeader && run))

t.test("Debezium's first snapshot passes", async (t) => {
  for (const name of ['bank-separate', 'bank-mixed']) {
    const rows = recorded(name, 'accounts')
    t.ok(rows.filter(({ event }) => event.op === 'r').length > 2)
    t.equal(await shuffled(1, logOf(rows, true)), rows.length)
  }
})

for (const name of ['crash-small-separate-371', 'crash-copy-mixed-371', 'mysql-crash-separate-371']) {
  t.test(`${name}: Debezium's first run passes, and what it sends again stops the task`, async (t) => {
    const inserts = recorded(name, 'audit_log')
    const firstRun = inserts.filter(({ run }) => run === inserts[0].run)
    for (const hasHeader of [true, false]) {
      t.equal(await shuffled(1, logOf(firstRun, hasHeader)), firstRun.length)
      t.match(await shuffled(1, logOf(inserts, hasHeader)), RESENT)
    }
  })
}
