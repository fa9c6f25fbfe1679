// The configs of the two JDBC sinks, and the outbox.
import t from 'tap'
import definitions from '../../../connectors/postgres/index.ts'
import { Decimal, type Struct, type Value } from '../../../sdk/index.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { MANY, debezium, decimal, int32, int64, plain, range, schema, sourceTable, struct, text } from './records.ts'
import { rig } from './rig.ts'

const db = await freshDatabase(t)

const DEBEZIUM = { 'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector' }
const CONFLUENT = { 'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector' }
const required = (type: string) => schema(type, undefined, { optional: false })
const header = (key: string, value: Value) => ({ key, schema: null, value })

const people = sourceTable('People', {
  id: required('int32'),
  Name: text,
  seen: debezium('int64', 'time.MicroTimestamp'),
})

t.test("Debezium's defaults: blind inserts, no deletes, underscores and lower case", async (t) => {
  const { task, rows, columns } = await rig(t, db, '', { config: { ...DEBEZIUM, 'schema.evolution': 'basic' } })
  await task.write(
    people.create({ id: 1, Name: 'a' }),
    people.update({ id: 1, Name: 'b' }),
    people.delete({ id: 1 }),
    people.truncate(),
  )
  t.same(await columns('shop_public_people'), ['id integer!', 'name text', 'seen timestamp without time zone'])
  t.same(await rows('SELECT id, name FROM shop_public_people ORDER BY name'), ['1|a', '1|b'])
})

t.test("Debezium's key modes, field lists, quoting and time zone", async (t) => {
  const config = {
    ...DEBEZIUM,
    'schema.evolution': 'basic',
    'insert.mode': 'upsert',
    'primary.key.mode': 'record_key',
    'field.exclude.list': 'shop.public.People:seen',
  }
  const { newTask, rows, columns } = await rig(t, db, 'CREATE TABLE zoned (id int PRIMARY KEY, seen timestamptz)', {
    config,
  })
  const write = async (changes: Record<string, string>, ...records: ReturnType<typeof people.create>[]) => {
    const task = newTask(changes)
    await task.open()
    await task.writeAll(records)
  }
  const ann = { ...people.create({ id: 1, Name: 'Ann', seen: 0n }), headers: [header('tenant', 7)] }
  const routed = {
    ...ann,
    key: { id: 1, __dbz__physicalTableIdentifier: 'x' },
    keySchema: struct({ id: int32, __dbz__physicalTableIdentifier: text }),
  }
  await write({ 'table.name.format': '${source.table}', 'quote.identifiers': 'true' }, routed, routed)
  t.same(await columns('"People"'), ['id integer!', 'Name text'])
  await write({ 'collection.name.format': 'by_kafka', 'primary.key.mode': 'kafka' }, ann, ann)
  t.same(await rows('SELECT __connect_topic, __connect_partition, __connect_offset FROM by_kafka ORDER BY 3'), [
    'shop.public.People|0|0',
    'shop.public.People|0|1',
  ])
  await write({ 'collection.name.format': 'by_header', 'primary.key.mode': 'record_header' }, ann, ann)
  t.same(await rows('SELECT * FROM by_header'), ['7|1|Ann'])
  await write(
    { 'collection.name.format': 'by_value', 'primary.key.mode': 'record_value', 'primary.key.fields': 'Name' },
    ann,
    people.create({ id: 2, Name: 'Ann' }),
  )
  t.same(await rows('SELECT name, id FROM by_value'), ['Ann|2'])
  await write({ 'collection.name.format': 'zoned', 'field.exclude.list': 'Name', 'use.time.zone': 'Europe/Oslo' }, ann)
  t.same(await rows('SELECT seen FROM zoned'), ['1969-12-31 23:00:00+00'])
})

t.test("Confluent's names, types, keys and nulls", async (t) => {
  const config = {
    ...CONFLUENT,
    'auto.create': 'true',
    'auto.evolve': 'true',
    'insert.mode': 'upsert',
    'pk.mode': 'record_key',
    'pk.fields': 'Id',
    'delete.enabled': 'true',
  }
  const { task, rows, columns, schema: home } = await rig(t, db, '', { config, transactionFormat: null })
  const valueSchema = struct({
    tier: schema('string', undefined, { defaultValue: 'basic' }),
    seen: debezium('int64', 'time.MicroTimestamp'),
    total: decimal(9, 2),
  })
  const user = (
    topic: string,
    key: bigint,
    value: Struct | null = { tier: null, seen: 5n, total: Decimal.parse('1.50') },
  ) => plain(topic, value, { key, keySchema: int64, valueSchema: value && valueSchema })
  await task.write(
    user(`${home}.Users`, 1n),
    user(`${home}.Users`, 2n),
    user(`${home}.Users`, 2n, null),
    user('eu.shop.sales.orders', 3n),
    user('eu.shop.sales.refunds', 4n),
  )
  t.same(await columns('"Users"'), ['Id bigint!', 'tier text', 'seen bigint', 'total numeric(9,2)'])
  t.same(await rows('SELECT * FROM "Users"'), ['1|basic|5|1.50'])
  t.same(await rows('SELECT o."Id", r."Id" FROM "eu.shop.sales.orders" o, "eu.shop.sales.refunds" r'), ['3|4'])
  await t.rejects(task.write(user(`eu.${home}.t`, 1n), user(`us.${home}.t`, 1n)), {
    name: 'FatalError',
    message: /Both/,
  })
})

t.test("Confluent's db.timezone moves instants and times, but not dates", async (t) => {
  const config = {
    ...CONFLUENT,
    'db.timezone': 'America/Denver',
    'timestamp.fields.list': 'raw',
    'fields.whitelist': 'day,at,zoned,clock,raw',
  }
  const { task, rows } = await rig(
    t,
    db,
    'CREATE TABLE visits (day date, at timestamp, zoned timestamptz, clock time, raw timestamptz)',
    { config },
  )
  const [day, at, clock] = [
    ['int32', 'Date'],
    ['int64', 'Timestamp'],
    ['int32', 'Time'],
  ].map(([type, name]) => schema(type, `org.apache.kafka.connect.data.${name}`))
  const noon = BigInt(Date.UTC(2031, 4, 10, 12))
  await task.write(
    plain(
      'visits',
      { day: 22_409, at: noon, zoned: noon, clock: 0, raw: 1n, left: 1 },
      { valueSchema: struct({ day, at, zoned: at, clock, raw: int64, left: int32 }) },
    ),
  )
  t.same(await rows('SELECT * FROM visits'), [
    '2031-05-10|2031-05-10 06:00:00|2031-05-10 12:00:00+00|17:00:00|1970-01-01 00:00:00.000001+00',
  ])
})

t.test('insert.mode=update ignores missing rows, and insert refuses present ones', async (t) => {
  const config = { ...CONFLUENT, 'insert.mode': 'update', 'pk.mode': 'record_value', 'pk.fields': 'id' }
  const { task, newTask, rows } = await rig(
    t,
    db,
    'CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)',
    { config },
  )
  await task.writeAll(range(MANY).map((id) => plain('t', { id, n: 1 })))
  const inserting = newTask({ 'insert.mode': 'insert', 'trim.sensitive.log': 'true' }, { tolerant: true })
  await inserting.open()
  await inserting.write(plain('t', { id: 2, n: 1 }), plain('t', { id: 2, n: 2 }))
  t.same(await rows('SELECT * FROM t ORDER BY id'), ['1|1', '2|1'])
  t.match(inserting.rejected, [{ offset: 1, message: /a row of .*"t": duplicate key .* "t_pkey" \(SQLSTATE 23505\)$/ }])
})

t.test('describe shows what would be written', async (t) => {
  const { task, schema } = await rig(t, db, '')
  const [encoded] = await task.encode(people.create({ id: 1, Name: 'a\tb' }))
  t.same(definitions[0].describe!(encoded), {
    operation: 'write',
    table: `"${schema}"."People"`,
    key: ['id'],
    row: { id: '1', Name: 'a\tb', seen: null },
  })
})

const BANK = `CREATE TABLE accounts (id int PRIMARY KEY, balance numeric CHECK (balance >= 0)); INSERT INTO accounts VALUES (1, 100), (2, 0);
  CREATE TABLE journal (event text, memo text, whole jsonb)`
const OUTBOX = {
  'outbox.sql.Moved': `UPDATE accounts SET balance = balance + :amount WHERE id = :to.id; -- the credit; then the debit
    UPDATE accounts SET balance = balance - :amount WHERE id = :from;
    INSERT INTO journal VALUES (:__id, coalesce(:memo?, 'none: ;'), :__payload::jsonb)`,
  'outbox.sql.Viewed': '',
}
const event = (id: string, type: string, payload: Value) =>
  plain('outbox.event.bank', payload, { headers: [header('id', id), header('eventType', type)] })
const moved = (id: string, amount: string) => event(id, 'Moved', `{"from": 1, "to": {"id": 2}, "amount": ${amount}}`)

t.test('an outbox event is applied whole, and once however often it comes', async (t) => {
  const { task, rows } = await rig(t, db, BANK, { config: OUTBOX, tolerant: true, transactionFormat: null })
  await task.write(
    moved('a', '0.10000000000000000001'),
    moved('a', '0.10000000000000000001'),
    moved('b', '500'),
    event('c', 'Viewed', '{}'),
  )
  await task.open()
  await task.write(
    moved('a', '1'),
    event('d', 'Moved', { from: 1n, to: { id: 2n }, amount: 1n, memo: "'; DROP TABLE accounts" }),
  )
  t.same(await rows('SELECT balance FROM accounts ORDER BY id'), ['98.89999999999999999999', '1.10000000000000000001'])
  t.same(await rows(`SELECT event, memo, whole->'to' FROM journal ORDER BY 1`), [
    'a|none: ;|{"id": 2}',
    `d|'; DROP TABLE accounts|{"id": 2}`,
  ])
  t.match(task.rejected, [{ offset: 2, message: /accounts_balance_check/ }])
  t.equal(task.counters.repeated_events, 2)
  await task.write(moved('b', '1'))
  t.same(await rows('SELECT count(*) FROM journal'), ['3'], 'a rejected event may be sent again')
})

t.test('outbox events that cannot be applied say why', async (t) => {
  const { task } = await rig(t, db, BANK, {
    config: { ...OUTBOX, 'outbox.sql.Typo': 'UPDATE acounts SET id = 1' },
    tolerant: true,
  })
  await t.rejects(task.write(event('a', 'Unknown', '{}')), { name: 'BadRecordError', message: /outbox.sql.Unknown/ })
  await t.rejects(task.write(event('a', 'Moved', '{"amount": 1}')), { name: 'BadRecordError', message: /has no to.id/ })
  await t.rejects(task.write({ ...moved('a', '1'), headers: [header('eventType', 'Moved')] }), { message: /no id/ })
  await t.rejects(task.write(event('a', 'Typo', '{}')), { name: 'FatalError', message: /acounts/ })
})

t.test('a column that is widened by hand takes the next event', async (t) => {
  const { task, rows, sql } = await rig(t, db, 'CREATE TABLE t (n int)', {
    config: { 'outbox.sql.N': 'INSERT INTO t VALUES (:n)' },
  })
  await task.write(event('a', 'N', { n: 1n }))
  await sql('ALTER TABLE t ALTER n TYPE bigint')
  await task.write(event('b', 'N', { n: 2n ** 40n }))
  t.same(await rows('SELECT max(n) FROM t'), ['1099511627776'])
})

t.test('the type may be a field, and old ids are forgotten', async (t) => {
  const config = {
    'outbox.type.field': 'type',
    'outbox.id.retention.ms': '0',
    'outbox.sql.Noted': 'INSERT INTO journal (memo) VALUES (:payload.memo)',
  }
  const { task, rows } = await rig(t, db, BANK, { config })
  for (const id of ['a', 'b']) await task.write(event(id, 'ignored', { type: 'Noted', payload: '{"memo": "hello"}' }))
  t.same(await rows('SELECT memo FROM journal'), ['hello', 'hello'])
  t.same(await rows('SELECT id FROM penstock_checkpoints_events'), ['b'])
})
