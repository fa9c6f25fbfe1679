import t from 'tap'
import { bankStream, bankSchema } from '../../../dev/bench/streams/bank.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { startProxy } from '../../support/proxy.ts'
import { startWorker } from '../../support/worker.ts'
import { until } from '../../support/wait.ts'

const kafka = await connectKafka(t)
const groupId = uniqueName('cluster')
const first = await startWorker(t, { groupId })
const workers = [first, await startWorker(t, { groupId })]

const deadLetters = (name: string) => ({
  'errors.tolerance': 'all',
  'errors.deadletterqueue.topic.name': `${name}-dead`,
  'errors.deadletterqueue.context.headers.enable': 'true',
})

async function connect(t, config) {
  const name = uniqueName('ops')
  await first.create(name, { 'connector.class': 'PostgresSink', ...deadLetters(name), ...config })
  t.teardown(() => first.remove(name))
  const path = `/connectors/${name}`
  return {
    name,
    path,
    progress: (worker = first) => worker.call('GET', `${path}/progress`),
    letters: async (query = '') => first.call('GET', `${path}/dead-letters${query}`),
    replay: async (body, worker = first) => (await worker.call('POST', `${path}/dead-letters/replay`, body)).results,
    caughtUp: () =>
      first.untilApplied(name, async () => (await kafka.lag(`connect-${name}`, config.topics.split(','))) === 0),
  }
}

/** Plain JSON into `notes`, whose text takes five characters. */
async function notes(t, url = (db) => db.url) {
  const [db, topic] = [await freshDatabase(t), await kafka.topic(2)]
  await db.query('CREATE TABLE notes (id int PRIMARY KEY, text varchar(5))')
  const connector = await connect(t, {
    'connection.url': await url(db),
    topics: topic,
    'tasks.max': '2',
    'key.converter': 'StringConverter',
    'value.converter': 'JsonConverter',
    'value.converter.schemas.enable': 'false',
    transforms: 'route',
    'transforms.route.type': 'RegexRouter',
    'transforms.route.regex': '.*',
    'transforms.route.replacement': 'notes',
  })
  const readers = async () => new Set((await connector.progress()).partitions.map(({ task }) => task))
  await until(async () => [...(await readers())].sort().join() === '0,1', 'each task to read its partition')
  const send = (...rows) =>
    kafka.produce(
      topic,
      rows.map(([id, text, timestamp]) => ({ value: JSON.stringify({ id, text }), partition: id % 2, timestamp })),
    )
  const rows = async () => (await db.query('SELECT id || text AS row FROM notes ORDER BY id')).map(({ row }) => row)
  return { ...connector, db, topic, send, rows }
}

const metric = async (name: string, connector: string) => {
  const pages = await Promise.all(workers.map(async ({ url }) => (await fetch(`${url}/metrics`)).text()))
  const values = [...pages.join().matchAll(new RegExp(`^penstock_${name}\\{connector="${connector}"\\} (\\S+)`, 'gm'))]
  return values.length === 0 ? undefined : values.reduce((sum, [, value]) => sum + Number(value), 0)
}

t.test('any worker tells how far behind a connector is, and what its tasks wait for', async (t) => {
  let proxy
  const { name, send, caughtUp, progress } = await notes(t, async (db) =>
    db.urlVia((proxy = await startProxy(t, db)).port),
  )
  await send([1, 'a'], [2, 'b'])
  await caughtUp()
  await proxy.refuse()
  const anHourAgo = Date.now() - 3_600_000
  await send([3, 'c', anHourAgo], [4, 'd'], [5, 'e'])
  for (const worker of workers) {
    const stalled = await until(async () => {
      const seen = await progress(worker)
      return seen.lag?.records === 3 && seen.tasks.filter((task) => task.waiting).length === 2 && seen
    })
    t.ok(stalled.lag.seconds >= 3600 && stalled.lag.seconds < 4200, `${stalled.lag.seconds} s behind`)
    t.same(
      stalled.partitions.map(({ offset, end_offset }) => [offset, end_offset]),
      [
        [1, 2],
        [1, 3],
      ],
    )
    t.match(stalled.tasks[0].waiting, { reason: /Postgres/, since: /^\d{4}-/ })
    t.equal(new Set(stalled.tasks.map((task) => task.worker_id)).size, 2)
  }
  await until(async () => (await metric('lag_records', name)) === 3)
  t.ok((await metric('retries_total', name)) > 0 && (await metric('waiting_seconds', name)) > 0)

  await proxy.restore()
  await until(async () => (await progress()).lag?.records === 0)
  t.same([await metric('records_written_total', name), await metric('failed_tasks', name)], [5, 0])
  await first.call('PUT', `/connectors/${name}/stop`)
  await until(async () => (await metric('records_written_total', name)) === undefined, 'its series to go')
  t.has(await progress(), { lag: { records: 0 }, tasks: [] })
})

t.test('dead letters are listed, inspected and replayed, and never silently over a newer row', async (t) => {
  const { path, db, topic, send, rows, caughtUp, letters, replay } = await notes(t)
  await send([1, 'first long'], [3, 'outdated'], [1, 'second long'], [3, 'newer'])
  await caughtUp()
  await send([2, 'other task'])
  await caughtUp()

  const page = await letters('?limit=3')
  t.match(page, {
    next: '0-3',
    dead_letters: [{ id: '0-0', origin: { topic, partition: 1, offset: 0 }, reason: /too long/ }],
  })
  t.same(
    (await letters('?from=0-3')).dead_letters.map(({ id }) => id),
    ['0-3'],
  )
  t.has(await first.call('GET', `${path}/dead-letters/0-1`), {
    value: '{"id":3,"text":"outdated"}',
    stage: 'TASK_PUT',
    headers: [],
  })
  t.equal((await first.request('GET', `${path}/dead-letters/0-9`)).status, 404)
  t.equal((await first.request('POST', `${path}/dead-letters/replay`, {})).status, 400)

  t.match(await replay({ ids: ['0-3', '0-77'] }), [
    { outcome: 'failed', reason: /too long/ },
    { ids: ['0-77'], outcome: 'failed' },
  ])
  await db.query('ALTER TABLE notes ALTER text TYPE text')
  const outcomes = (results) => Object.fromEntries(results.map(({ ids, outcome }) => [ids.join(), outcome]))
  const results = await replay({ all: true }, workers[1])
  t.same(outcomes(results), { '0-0': 'replayed', '0-1': 'needs-force', '0-2': 'replayed', '0-3': 'replayed' })
  t.match(results.find(({ reason }) => reason).reason, /offset 3 has changed the same row/)
  t.same(await rows(), ['1second long', '2other task', '3newer'])

  t.same(outcomes(await replay({ ids: ['0-0', '0-1'], force: true })), { '0-0': 'already-replayed', '0-1': 'replayed' })
  t.ok((await letters()).dead_letters.every((letter) => letter.replayed_at))
  await send([4, 'after'])
  await caughtUp()
  t.same(await rows(), ['1second long', '2other task', '3outdated', '4after'])
})

/** The headers of a dead letter of one of a transaction's records. */
const letterHeaders = (connector, topic, format, size = 1) => ({
  '__connect.errors.topic': topic,
  '__connect.errors.partition': '1',
  '__connect.errors.offset': '0',
  '__connect.errors.connector.name': connector,
  '__penstock.errors.format': format,
  '__penstock.errors.transaction.id': '571',
  '__penstock.errors.transaction.index': '0',
  '__penstock.errors.transaction.size': String(size),
})

t.test('a dead letter or a note of a later format is refused, and the task goes on', async (t) => {
  const { name, path, db, topic, send, rows, caughtUp, letters, replay } = await notes(t)
  const [dead, noted] = [`${name}-dead`, `${name}-dead.replayed`]
  const refused = async (message) => {
    for (const [method, route, body] of [
      ['GET', ''],
      ['POST', '/replay', { all: true }],
      ['POST', '/replay', { ids: ['0-1'], force: true }],
    ]) {
      t.match(await first.request(method, `${path}/dead-letters${route}`, body), { status: 500, body: { message } })
    }
  }
  await send([1, 'first long'], [3, 'second long'])
  await caughtUp()
  await db.query('ALTER TABLE notes ALTER text TYPE text')
  t.match(await replay({ ids: ['0-0'] }), [{ outcome: 'replayed' }])
  const [{ key }] = await kafka.read(noted)

  await kafka.produce(dead, [{ value: '{}', headers: letterHeaders('another', topic, '2') }])
  await kafka.produce(noted, [{ key: String(key).replace(name, 'another'), value: '{"penstock":2}' }])
  t.equal((await letters()).dead_letters.length, 2, "another connector's do not count")

  await kafka.produce(dead, [{ value: '{}', headers: letterHeaders(name, topic, '2') }])
  await refused(/dead letter 0-3 in \S+-dead is in format 2.* Run the release/)
  await kafka.produce(noted, [{ key, value: '{"penstock":3}' }])
  await refused(/note on dead letter 0-0 in \S+-dead.replayed is in format 3.* Run the release/)

  await send([5, 'after'])
  await caughtUp()
  t.same(await rows(), ['1first long', '5after'])
})

t.test("a record that was another connector's dead letter does not take on its transaction", async (t) => {
  const { db, topic, rows, caughtUp, letters, replay } = await notes(t)
  await kafka.produce(topic, [{ value: '{"id":2,"text":"too long"}', headers: letterHeaders('another', 'a', '1', 3) }])
  await caughtUp()
  t.has((await letters()).dead_letters, [{ origin: { topic, partition: 0 }, transaction: null }])
  await db.query('ALTER TABLE notes ALTER text TYPE text')
  t.match(await replay({ all: true }), [{ outcome: 'replayed' }])
  t.same(await rows(), ['2too long'])
})

t.test('a dead letter is replayed into a table that a rewind has left alone', async (t) => {
  const [db, topic] = [await freshDatabase(t), await kafka.topic()]
  await db.query('CREATE TABLE log (n int CONSTRAINT small CHECK (n < 2))')
  const source = { connector: 'postgresql', db: 'shop', schema: 'public', table: 'log' }
  const inserts = [1, 2].map((n) => ({ value: JSON.stringify({ op: 'c', before: null, after: { n }, source }) }))
  await kafka.produce(topic, inserts)
  const json = { 'value.converter': 'JsonConverter', 'value.converter.schemas.enable': 'false' }
  const { path, caughtUp, replay } = await connect(t, { 'connection.url': db.url, topics: topic, ...json })
  await caughtUp()
  await first.call('PUT', `${path}/stop`)
  await first.call('DELETE', `${path}/offsets`)
  await db.query('ALTER TABLE log DROP CONSTRAINT small')
  await first.call('PUT', `${path}/resume`)
  await caughtUp()
  t.match(await replay({ all: true, force: true }), [{ outcome: 'replayed' }])
  t.same(await db.value('SELECT array_agg(n ORDER BY n) FROM log'), [1, 2])
})

t.test('a stopped connector rewinds to a point in time', async (t) => {
  const { path, db, send, rows, caughtUp } = await notes(t)
  const noon = Date.UTC(2026, 0, 1, 12)
  await send([1, 'a', noon - 1], [2, 'b', noon], [3, 'c', noon + 1])
  await caughtUp()
  const rewind = (timestamp) => first.request('POST', `${path}/rewind`, { timestamp })
  t.equal((await rewind(noon)).status, 400, 'not while it runs')
  await first.call('PUT', `${path}/stop`)
  for (const vague of ['2026-01-01T12:00', '2026-02-30T12:00Z', 'noon', noon / 1000, 20260101])
    t.equal((await rewind(vague)).status, 400)
  t.same(
    (await rewind('2026-01-01T13:00:00+01:00')).body.offsets.map(({ offset }) => offset),
    [0, 1],
  )
  await db.query('DELETE FROM notes')
  await first.call('PUT', `${path}/resume`)
  await caughtUp()
  t.same(await rows(), ['2b', '3c'])
})

/** Three transfers in one mixed topic, less the records that `keep` refuses. */
async function transfers(t, keep = (_, index) => index >= 0) {
  const [db, topic] = [await freshDatabase(t), await kafka.topic()]
  const records = [...bankStream(3 / 150_000, 'mixed').records()].slice(0, 15).filter(keep)
  await kafka.produce(
    topic,
    records.map(({ key, value, headers }) => ({ key, value, headers: Object.fromEntries(headers) })),
  )
  await db.query(bankSchema(false))
  const start = () => connect(t, { 'connection.url': db.url, topics: topic, 'transaction.topic': topic })
  return {
    db,
    start,
    applied: async () => (await db.query('SELECT id::int FROM transfers ORDER BY 1')).map(({ id }) => id),
  }
}

t.test('a dead transaction replays whole', async (t) => {
  const { db, start, applied } = await transfers(t)
  await db.query('ALTER TABLE transfers ADD CONSTRAINT early CHECK (id < 3)')
  const { caughtUp, letters, replay, progress } = await start()
  await caughtUp()
  const balances = () => db.value('SELECT string_agg(balance::text, $1 ORDER BY id) FROM accounts', [' '])
  const before = await balances()
  t.same(
    (await letters()).dead_letters.map(({ transaction }) => [transaction.index, transaction.size]),
    [
      [0, 3],
      [1, 3],
      [2, 3],
    ],
  )
  t.match((await progress()).last_transaction, { id: /\d/, age_seconds: Number })

  t.match(await replay({ ids: ['0-0'] }), [{ ids: ['0-0', '0-1', '0-2'], outcome: 'failed' }])
  t.equal(await balances(), before, 'nothing of it is written while a part is refused')
  await db.query('ALTER TABLE transfers DROP CONSTRAINT early')
  t.match(await replay({ ids: ['0-1'] }), [{ ids: ['0-0', '0-1', '0-2'], outcome: 'replayed' }])
  t.same(await applied(), [1, 2, 3])
  t.not(await balances(), before)
})

t.test('an operator skips a transaction that will never be whole, and that is recorded', async (t) => {
  const { start, applied } = await transfers(t, (_, index) => index !== 7)
  const { name, path, caughtUp } = await start()
  const trace = () => first.status(name).then(({ tasks }) => tasks[0]?.trace ?? '')
  const [, transaction] = await until(
    async () => /transaction (\d+)/i.exec(await trace()),
    'the transaction to be named',
  )
  t.same(await applied(), [1])
  t.same(await first.call('POST', `${path}/skip`, { transaction }), { skipped: [transaction] })
  await until(async () => /skip/i.test(await trace()) && (await first.failure(name)) === undefined, 'the skip to show')
  await caughtUp()
  t.same(await applied(), [1, 3])
  t.equal((await first.call('GET', `${path}/config`))['transaction.skip'], transaction)
})
