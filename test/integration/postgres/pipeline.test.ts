// The sink under the runtime, where Kafka has a part in the outcome.
import { readFile } from 'node:fs/promises'
import t, { type Test } from 'tap'
import { runConnector } from '../../support/connector.ts'
import { connectKafka } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { startProxy } from '../../support/proxy.ts'
import { until } from '../../support/wait.ts'
import { range } from './records.ts'

const kafka = await connectKafka(t)

async function setUp(t: Test, ddl: string, partitions = 1) {
  const [db, topic] = [await freshDatabase(t), await kafka.topic(partitions)]
  await db.query(ddl)
  const config = {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    topics: topic,
    'table.name.format': 'notes',
    'key.converter': 'StringConverter',
    'value.converter': 'JsonConverter',
    'value.converter.schemas.enable': 'false',
  }
  const produce = (rows: object[], to = topic) =>
    kafka.produce(
      to,
      rows.map((row, index) => ({ value: JSON.stringify(row), partition: index % partitions })),
    )
  const ids = () => db.value<number[] | null>('SELECT array_agg(id ORDER BY id) FROM notes')
  return { db, topic, config, produce, ids }
}

async function withDeadLetters() {
  const deadLetters = await kafka.topic()
  const errors = {
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': deadLetters,
    'errors.deadletterqueue.context.headers.enable': 'true',
  }
  return { errors, read: () => kafka.read(deadLetters) }
}

t.test('a row that Postgres refuses is dead-lettered alone, but not during an outage', async (t) => {
  const { db, config, produce, ids } = await setUp(
    t,
    `CREATE TABLE notes (id int PRIMARY KEY, body varchar(5));
    CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'No space left' USING ERRCODE = 'disk_full'; END $$;
    CREATE TRIGGER no_room BEFORE INSERT ON notes EXECUTE FUNCTION no_room()`,
  )
  const deadLetters = await withDeadLetters()
  const rows = range(5).map((id) => ({ id, body: id === 3 ? 'too long' : 'fine' }))
  await produce(rows)
  const connector = await runConnector(t, { ...config, ...deadLetters.errors })
  await connector.untilTrace(/No space left/)
  t.same([await deadLetters.read(), await ids()], [[], null])
  t.notOk(Object.values(await connector.offsets()).some((offset) => offset > 0))

  await db.query('DROP TRIGGER no_room ON notes')
  await connector.untilCommitted(5)
  t.same(await ids(), [1, 2, 4, 5])
  const letters = await deadLetters.read()
  t.same(
    letters.map(({ value }) => String(value)),
    [JSON.stringify(rows[2])],
  )
  t.match(String(letters[0].headers['__connect.errors.exception.message']), /too long for type character varying\(5\)/)
})

t.test('blind inserts land once through a failed task and a lost COMMIT', async (t) => {
  const { db, topic, config, produce, ids } = await setUp(t, 'CREATE TABLE notes (id int NOT NULL)')
  const [proxy, other] = [await startProxy(t, { port: db.port }), await kafka.topic()]
  await produce(range(3).map((id) => ({ id })))
  await produce([{ id: null }], other)
  const connector = await runConnector(t, {
    ...config,
    'connection.url': db.urlVia(proxy.port),
    'insert.mode': 'insert',
    topics: `${topic},${other}`,
  })
  t.match(await connector.failure(), new RegExp(`${other}[^]*not-null`))
  await connector.restart({ 'errors.tolerance': 'all' })
  await connector.untilCommitted(4)
  const lost = proxy.dropReplyTo('COMMIT\0')
  await produce([{ id: 4 }])
  await lost
  await connector.untilCommitted(5)
  t.same(await ids(), [1, 2, 3, 4])
})

t.test('a reset doubles no row of a table with no key, and hides none of a topic that is made anew', async (t) => {
  const { topic, config, produce, ids } = await setUp(t, 'CREATE TABLE notes (id int)')
  const source = { connector: 'postgresql', name: 'shop', db: 'shop', schema: 'public', table: 'notes' }
  const insert = (...numbers: number[]) =>
    produce(numbers.map((id) => ({ op: 'c', before: null, after: { id }, source })))
  await insert(1, 2)
  const connector = await runConnector(t, config)
  const afterReset = async (records: number, meanwhile: () => Promise<unknown>) => {
    await connector.stop()
    await connector.resetOffsets()
    await meanwhile()
    connector.start()
    await connector.untilCommitted(records)
    return ids()
  }
  await connector.untilCommitted(2)
  t.same(await afterReset(3, () => insert(3)), [1, 2, 3])
  const remake = async () => {
    await kafka.admin.deleteTopics({ topics: [topic] })
    await until(async () => !(await kafka.admin.listTopics()).includes(topic))
    await kafka.createTopics({ [topic]: 1 })
    await insert(4)
  }
  t.same(await afterReset(1, remake), [1, 2, 3, 4])
})

t.test('max.retries counts failed connections too', async (t) => {
  const { db, config, produce, ids } = await setUp(t, 'CREATE TABLE notes (id int)')
  const proxy = await startProxy(t, { port: db.port })
  await proxy.refuse()
  await produce([{ id: 1 }])
  const confluent = {
    'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector',
    'connection.url': `jdbc:postgresql://${db.host}:${proxy.port}/${db.name}`,
    'connection.user': db.user,
  }
  const connector = await runConnector(t, { ...config, ...confluent, 'max.retries': '2', 'retry.backoff.ms': '10' })
  t.match(await connector.failure(), /Cannot connect to Postgres/)
  await connector.restart({ 'max.retries': '600', 'retry.backoff.ms': '200' })
  await connector.untilTrace(/Cannot connect to Postgres/)
  await proxy.restore()
  await connector.untilCommitted(1)
  t.same(await ids(), [1])
})

t.test('a lock that outlasts the poll interval shows in the status, and costs nothing', async (t) => {
  const { db, config, produce, ids } = await setUp(t, 'CREATE TABLE notes (id int)')
  const locker = await db.connect()
  await locker.query('BEGIN; LOCK notes')
  await produce([{ id: 1 }])
  const connector = await runConnector(t, { ...config, 'consumer.override.max.poll.interval.ms': '6000' })
  await connector.untilTrace(/a lock on notes/)
  const waiter = () =>
    db.query(
      `SELECT pid, now() - xact_start > '7s' AS outlasted FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`,
    )
  await connector.until(async () => (await waiter())[0]?.outlasted)
  await locker.query('COMMIT')
  await connector.untilCommitted(1)
  t.same(await ids(), [1])
})

t.test('several tasks create one table and fill it exactly once, through a crash', async (t) => {
  const { config, produce, ids } = await setUp(t, 'SELECT', 4)
  const connector = await runConnector(t, { ...config, 'tasks.max': '2' })
  await produce(range(2000).map((id) => ({ id })))
  await connector.untilCommitted(2000)
  const producing = produce(range(2000, 2001).map((id) => ({ id })))
  await connector.stop(0)
  await producing
  connector.start({ 'tasks.max': '3' })
  await connector.untilCommitted(4000)
  t.same((await ids())?.map(Number), range(4000))
})

t.test('a child that arrives first waits for its parent on another topic', async (t) => {
  const { db, config } = await setUp(
    t,
    'CREATE TABLE teams (id int PRIMARY KEY); CREATE TABLE players (id int PRIMARY KEY, team int REFERENCES teams)',
  )
  const prefix = config.topics
  const [teams, players, markers] = ['public.teams', 'public.players', 'transaction'].map((name) => `${prefix}.${name}`)
  await kafka.createTopics({ [teams]: 1, [players]: 1, [markers]: 1 })
  const change = (table: string, after: object, order: number) => ({
    value: JSON.stringify({
      op: 'c',
      before: null,
      after,
      source: {
        connector: 'postgresql',
        name: prefix,
        db: 'league',
        schema: 'public',
        table,
        txId: 7,
        lsn: 100 + order,
        sequence: `[null,"${100 + order}"]`,
        ts_ms: 1,
      },
      transaction: { id: `7:${100 + order}`, total_order: order, data_collection_order: 1 },
    }),
  })
  const counts = ['teams', 'players'].map((table) => ({ data_collection: `public.${table}`, event_count: 1 }))
  const marker = (status: string, lsn: number, more: object) => ({
    value: JSON.stringify({ status, id: `7:${lsn}`, ts_ms: 1, ...more }),
  })
  await kafka.produce(players, [change('players', { id: 1, team: 3 }, 2)])
  await kafka.produce(markers, [
    marker('BEGIN', 101, { event_count: null, data_collections: null }),
    marker('END', 200, { event_count: 2, data_collections: counts }),
  ])
  const connector = await runConnector(t, {
    ...config,
    'table.name.format': '${source.table}',
    topics: `${teams},${players}`,
    'transaction.topic': markers,
  })
  await connector.untilTrace(/teams/)
  t.same(await db.query('SELECT * FROM players'), [])
  await kafka.produce(teams, [change('teams', { id: 3 }, 1)])
  await connector.untilCommitted(4)
  t.same(await db.query('SELECT team, players.xmin = teams.xmin AS together FROM players, teams'), [
    { team: 3, together: true },
  ])
})

t.test("the guide's outbox config applies a resent event once", async (t) => {
  const { db, topic } = await setUp(
    t,
    'CREATE TABLE accounts (id int, balance numeric(9,2)); INSERT INTO accounts VALUES (1, 20), (2, 0)',
  )
  const guide = await readFile(new URL('../../../docs/guides/postgres.md', import.meta.url), 'utf8')
  const config = JSON.parse(guide.split(/```(?:json)?/).find((block) => block.includes('"outbox.sql.Moved"'))!)
  const event = { key: '1', value: '{"from": 1, "to": 2, "amount": 12.50}', headers: { id: '1e5', eventType: 'Moved' } }
  await kafka.produce(topic, [event, event])
  const connector = await runConnector(t, { ...config, 'connection.url': db.url, topics: topic })
  await connector.untilCommitted(2)
  t.same(await db.query('SELECT balance FROM accounts ORDER BY id'), [{ balance: '7.50' }, { balance: '12.50' }])
})

t.test('a record that only the old definition of its table refuses is not dead-lettered', async (t) => {
  const { db, config, produce, ids } = await setUp(t, 'CREATE TABLE notes (id int PRIMARY KEY, seen timestamp)')
  const deadLetters = await withDeadLetters()
  const connector = await runConnector(t, { ...config, ...deadLetters.errors })
  await produce([{ id: 1, seen: null }])
  await connector.untilCommitted(1)
  await db.query('ALTER TABLE notes ALTER seen TYPE bigint USING NULL')
  await produce([
    { id: 2, seen: 1_700_000_000 },
    { id: null, seen: 1 },
  ])
  await connector.untilCommitted(3)
  t.same([await ids(), (await deadLetters.read()).length], [[1, 2], 1])
})

t.test('a target that is restored under a running connector is filled again from its checkpoint', async (t) => {
  const { db, config, produce, ids } = await setUp(t, 'CREATE TABLE notes (id int)')
  const connector = await runConnector(t, config)
  const send = async (id: number) => {
    await produce([{ id }])
    await connector.until(async () => (await ids())?.includes(id))
  }
  await send(1)
  await db.query('CREATE TABLE old_notes AS TABLE notes; CREATE TABLE old_checkpoints AS TABLE penstock_checkpoints')
  await send(2)
  await db.query(`TRUNCATE notes, penstock_checkpoints;
    INSERT INTO notes TABLE old_notes; INSERT INTO penstock_checkpoints TABLE old_checkpoints`)
  await send(3)
  t.same(await ids(), [1, 2, 3])

  await connector.untilCommitted(3)
  await db.query('TRUNCATE notes, penstock_checkpoints')
  await produce([{ id: 4 }])
  t.match(await connector.failure(), /no checkpoint/, 'a backup with no checkpoint stops it')
  t.same(await ids(), null)
})

t.test('two clusters that use one connector name', async (t) => {
  const { db, config, produce, ids } = await setUp(t, 'CREATE TABLE notes (id int)')
  const first = await runConnector(t, config)
  await produce([{ id: 1 }])
  await first.untilCommitted(1)
  const rival = { ...config, name: first.name, 'consumer.override.group.id': `${first.groupId}-rival` }
  const second = await runConnector(t, rival)
  const wasFenced = () => [...first.history, ...second.history].some(({ trace }) => /Fenced/.test(trace ?? ''))
  let sent = 1
  await first.until(async () => {
    await produce([{ id: ++sent }])
    return wasFenced()
  })
  await first.until(async () => (await ids())?.includes(sent))
  await Promise.all([first.stop(), second.stop()])
  t.same(await ids(), range(sent), 'apply each record of one Kafka once')

  await db.query(`UPDATE penstock_checkpoints SET state = (state::jsonb || '{"topicId": "another"}')::text`)
  second.start()
  t.match(await second.failure(), /another topic/, "stop at the checkpoint of another Kafka's topic")
})
