// Rows with no key that the source sends again, through the topic tree's encoder and a ChangeApplier.
import t from 'tap'
import { seededRandom } from '../../dev/bench/streams/random.ts'
import { topicTreeConfig } from '../../connectors/topic-tree/config.ts'
import { createEncoder } from '../../connectors/topic-tree/encoder.ts'
import { InsertDigests } from '../../sdk/changes/apply/keyless-digests.ts'
import { ChangeApplier, keyOfRow, MemoryNotebook } from '../../sdk/index.ts'
import { testRecord } from '../../sdk/testing/records.ts'
import { loadScenario } from '../support/fixtures.ts'

const RUN = '__debezium.context.runId'
const SNAPSHOT = /^A snapshot would double .*keyless\.repeats=keep/
const RESENT = /sent inserts .* again.*Set transaction\.topic/
const configOf = (settings = {}) => topicTreeConfig.parse({ 'mqtt.url': 'mqtt://localhost', ...settings })
const encode = createEncoder(configOf())
const encodeMaxwell = createEncoder(configOf({ 'change.format': 'maxwell' }))

function item(origin, offset, value, run, timestamp = 0) {
  const headers = run ? [{ key: RUN, schema: null, value: run }] : []
  const record = testRecord({ ...origin, origin, offset: BigInt(offset), key: null, value, headers, timestamp })
  const [encoded] = [(/^bootstrap/.test(value.type) ? encodeMaxwell : encode)(record, {})].flat()
  return { ...encoded, origin, offset: record.offset }
}

/** A topic of three partitions. */
function topic() {
  const origins = [0, 1, 2].map((partition) => ({ topic: 'log', partition }))
  const ends = [0, 0, 0]
  let sentAt = 5000
  const send = (partition, value, run?) => item(origins[partition], ends[partition]++, value, run, sentAt++)
  const event = (op, partition, { run = 'a', time = 1000, transaction, n = 1, ts_us, ...source }) => {
    const value = { op, after: { n }, source: { db: 'shop', table: 'log', ts_ms: time, ...source }, transaction }
    return send(partition, { ...value, ts_ms: sentAt, ts_us }, run)
  }
  const markOf = (at, count) => (at === count - 1 ? 'last' : at === 0 ? 'first' : 'true')
  const table = { database: 'shop', table: 'log' }
  return {
    insert: (partition, source) => event('c', partition, source),
    truncate: (partition, source) => event('t', partition, source),
    snapshot: (partitions, source) =>
      partitions.map((partition, at) => event('r', partition, { snapshot: markOf(at, partitions.length), ...source })),
    bootstrap: (first, partitions) => [
      send(first, { ...table, type: 'bootstrap-start', ts: 5, data: {} }),
      ...partitions.map((partition) => send(partition, { ...table, type: 'bootstrap-insert', ts: 5, data: { n: 1 } })),
    ],
    canal: (type, n, es = 1000) => send(0, { ...table, type, es, ts: sentAt, data: [{ n }] }),
    pause: (ms = 2000) => ((sentAt += ms), []),
  }
}

function target() {
  const [rows, notebook] = [new Map(), new MemoryNotebook()]
  const store = {
    versions: 'stored',
    flush: async () => {},
    columnsOf: () => new Map(),
    hasRows: async () => rows.size > 0,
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
  'with no header, a COPY of equal rows, a pause inside it, and equal rows later on': [
    6,
    ({ insert, pause }) => [
      ...[0, 0, 1].map((partition) => insert(partition, at(110, 100, 7, 1000, null))),
      ...pause(),
      insert(1, { ...at(110, 100, 7, 1000, null), n: 2 }),
      ...[0, 2].map((partition) => insert(partition, at(150, 120, 8, 1010, null))),
    ],
  ],
  'the last insert, sent again with no header': [
    RESENT,
    ({ insert, pause }) => [insert(0, at(110, 100, 7, 1000, null)), ...pause(), insert(0, at(110, 100, 7, 1000, null))],
  ],
  'inserts that are sent again to another partition with no header': [
    RESENT,
    ({ insert, pause }) =>
      [
        [0, 1, 2],
        [1, 2, 3],
      ].flatMap((steps, partition) => [
        ...steps.map((step) => insert(partition, at(110 + step * 20, 100 + step * 20, 7 + step, 1000, null))),
        ...pause(),
      ]),
  ],
  'a message that the producer sends twice': [
    RESENT,
    ({ insert }) => [0, 0].map((partition) => insert(partition, { ...at(110, 100, 7, 1000), ts_us: 5_000_123 })),
  ],
  "Canal's snapshot with equal rows, and equal inserts": [
    6,
    ({ canal, pause }) => [
      ...[1, 1, 2].map((n) => canal('INIT', n)),
      ...[...pause(), canal('INIT', 3), canal('INSERT', 1, 9000), ...pause(), canal('INSERT', 1, 11_000)],
    ],
  ],
  "Canal's insert, sent again": [
    RESENT,
    ({ canal, pause }) => [canal('INSERT', 1), canal('INSERT', 2), ...pause(), canal('INSERT', 2)],
  ],
  "Canal's second snapshot": [
    SNAPSHOT,
    ({ canal, pause }) => [canal('INIT', 1), canal('INIT', 2), ...pause(), canal('INIT', 1)],
  ],
  "Canal's second snapshot, of some rows": [
    SNAPSHOT,
    ({ canal, pause }) => [canal('INIT', 1), canal('INIT', 2), ...pause(60_000), canal('INIT', 2)],
  ],
  "Maxwell's bootstrap": [3, ({ bootstrap }) => bootstrap(0, [0, 1, 1])],
  "Maxwell's bootstraps of an empty table": [0, ({ bootstrap }) => [...bootstrap(0, []), ...bootstrap(0, [])]],
  "Maxwell's second bootstrap": [SNAPSHOT, ({ bootstrap }) => [...bootstrap(0, [0, 0]), ...bootstrap(0, [0, 0])]],
  "Maxwell's second bootstrap, in other partitions": [
    SNAPSHOT,
    ({ bootstrap }) => [...bootstrap(0, [1]), ...bootstrap(2, [0])],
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

t.test('a snapshot stops at rows from before the notes, unless it is a replay of them', async (t) => {
  const { snapshot, insert } = topic()
  const [first, later, second] = [
    snapshot([0, 0], { lsn: 100 }),
    insert(1, { lsn: 210 }),
    snapshot([0, 0], { lsn: 200 }),
  ]
  const upgraded = () => {
    const made = target()
    for (const record of first)
      made.rows.set(keyOfRow(record.target.step, record.key), { version: null, columns: new Map() })
    return made.task
  }
  t.match(await upgraded()()(second), SNAPSHOT)
  t.equal(await upgraded()()(first), 2)
  const task = upgraded()
  t.equal(await task()([later]), 3, 'inserts go on')
  t.match(await task()(second), SNAPSHOT, 'and do not hide those rows')
})

t.test('with no header, a repeat is found in an earlier page of digests, also after a restart', async (t) => {
  const [{ insert, pause }, { task }] = [topic(), target()]
  const row = (partition, step) => insert(partition, at(10 + step, 9 + step, step, 1000, null))
  t.equal(await task()(Array.from({ length: 2100 }, (_, step) => row(0, 2 * step))), 2100)
  pause()
  t.equal(await task()([row(1, 1)]), 2101)
  t.match(await task()([row(2, 40)]), RESENT)
})

t.test('a partition that lags behind all the digests of another is not taken to be new', async (t) => {
  const digests = new InsertDigests('log', new MemoryNotebook())
  const logs = ['log:0', 'log:1'].map((partition) => ({ partition, pages: [] }))
  const row = (log, position) => ({
    log,
    offset: position,
    marks: { position, madeAt: 1, sentAt: 1, digest: position },
  })
  await digests.add(Array.from({ length: 64 * 2048 + 1 }, (_, step) => row(logs[0], 2 * step)))
  t.equal(await digests.judge([row(logs[1], 4001)], logs), 'unknown')
  t.equal(await digests.judge([row(logs[1], 5001)], logs), undefined)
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
