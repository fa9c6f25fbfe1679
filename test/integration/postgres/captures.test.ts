// Streams recorded from Debezium, through Kafka and the whole runtime, into tables that exist and tables that do not.
import t, { type Test } from 'tap'
import { runConnector } from '../../support/connector.ts'
import {
  actualTables,
  guardInvariant,
  loadScenario,
  snapshotIsComplete,
  stageScenario,
} from '../../support/fixtures.ts'
import { connectKafka } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'

const kafka = await connectKafka(t)

const SCHEMALESS = { 'key.converter.schemas.enable': 'false', 'value.converter.schemas.enable': 'false' }
const JSON_CONVERTERS = { 'key.converter': 'JsonConverter', 'value.converter': 'JsonConverter' }

async function apply(t: Test, name: string, tables: 'existing' | 'created', config: Record<string, string> = {}) {
  const scenario = loadScenario(name)
  const [db, staged] = [await freshDatabase(t), await stageScenario(kafka, scenario)]
  if (tables === 'existing') await db.query(scenario.schema)
  const { invariant, invariantHolds = '' } = scenario.source
  const isGuarded = invariant !== undefined && tables === 'existing' && name !== 'incremental-snapshot'
  const from = invariantHolds.includes('snapshot') ? snapshotIsComplete(scenario) : undefined
  const guard = isGuarded ? await guardInvariant(db, invariant, from) : undefined
  await staged.produce()
  const connector = await runConnector(t, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    ...JSON_CONVERTERS,
    ...staged.subscription,
    ...config,
  })
  await connector.until(async () => (await kafka.lag(connector.groupId, staged.subscribedTopics)) === 0)
  if (guard) t.match(await guard.tally(), { checked: /^[1-9]/, torn: /^0$/ }, 'the invariant held after every commit')
  return { db, connector, expected: scenario.expected, actual: await actualTables(db, scenario) }
}

const EXISTING: [string, Record<string, string>?][] = [
  ['types'],
  ['toast'],
  ['table-shapes'],
  ['add-column'],
  ['incremental-snapshot'],
  ['logical-messages'],
  ['mysql-crash-separate-371'],
  ['bank-schemaless', SCHEMALESS],
  ['bank-keyed-by-transaction'],
  ['bank-partitioned-by-xid'],
]

for (const [name, config] of EXISTING) {
  t.test(`${name}, into its own tables`, async (t) => {
    const { actual, expected } = await apply(t, name, 'existing', config)
    t.strictSame(actual, expected)
  })
}

const CREATED: [string, Record<string, string>?][] = [
  ['toast'],
  ['table-shapes'],
  ['add-column'],
  ['bank-separate'],
  ['bank-keyed-by-transaction', { 'primary.key.fields': 'id' }],
]

for (const [name, config] of CREATED) {
  t.test(`${name}, into tables that the sink creates`, async (t) => {
    const { actual, expected } = await apply(t, name, 'created', config)
    t.strictSame(actual, expected)
  })
}

t.test('types, into tables that the sink creates', async (t) => {
  const { db, actual, expected } = await apply(t, 'types', 'created')
  // The records do not tell char(n) from text, json from jsonb, or bit(1) from boolean, nor a varbit's own length.
  t.strictSame({ ...actual, texts: null }, { ...expected, texts: null })
  const typesOf = async (table: string) =>
    db.value(
      `SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
       FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 1`,
      [table],
    )
  t.equal(
    await typesOf('numbers'),
    'smallint, integer, bigint, real, double precision, numeric(30,8), numeric, boolean',
  )
  t.equal(
    await typesOf('times'),
    'date, time without time zone, time(3) without time zone, time with time zone, timestamp without time zone, ' +
      'timestamp(3) without time zone, timestamp with time zone, interval',
  )
  t.equal(
    await typesOf('texts'),
    'text, text, text, json, json, uuid, bytea, boolean, bit(11), bit(20), text, text, text',
  )
  t.equal(
    await typesOf('lists'),
    'integer[], bigint[], text[], numeric(10,2)[], uuid[], date[], timestamp with time zone[], boolean[]',
  )
})

t.test('types-lossy fails the task, and lands as Debezium sent it only if the user asks for that', async (t) => {
  await t.rejects(apply(t, 'types-lossy', 'existing'), /Column "grid" .* several dimensions/)
  const { actual, expected } = await apply(t, 'types-lossy', 'existing', { 'inexact.value.handling': 'coerce' })
  const labels = (tables: typeof actual) => tables.oddities!.rows.map((row) => row.slice(0, 2))
  t.strictSame(labels(actual), labels(expected))
})

t.test("Debezium's JDBC config becomes transactional with one more key", async (t) => {
  const { actual, expected, connector } = await apply(t, 'bank-separate', 'existing', {
    'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
    'insert.mode': 'upsert',
    'primary.key.mode': 'record_key',
    'delete.enabled': 'true',
    'collection.name.format': '${source.table}',
    'batch.size': '2',
    'connection.pool.max_size': '8',
    'value.converter.replace.null.with.default': 'false',
  })
  t.strictSame(actual, expected)
  t.equal(connector.counter('batches_in_source_order'), 0, 'foreign keys did not force it off the set-wise path')
})

t.test("Confluent's JDBC config takes flattened change events", async (t) => {
  const { actual, expected } = await apply(t, 'bank-separate', 'existing', {
    'connector.class': 'io.confluent.connect.jdbc.JdbcSinkConnector',
    'insert.mode': 'upsert',
    'pk.mode': 'record_key',
    'delete.enabled': 'true',
    'replace.null.with.default': 'false',
    'value.converter.replace.null.with.default': 'false',
    transforms: 'flatten,route',
    'transforms.flatten.type': 'io.debezium.transforms.ExtractNewRecordState',
    'transforms.flatten.replace.null.with.default': 'false',
    'transforms.route.type': 'org.apache.kafka.connect.transforms.RegexRouter',
    'transforms.route.regex': '.*\\.(.*)',
    'transforms.route.replacement': '$1',
  })
  t.strictSame(actual, expected)
})
