// What a cluster leaves in Kafka, Postgres and MQTT, as plain data, and the way to put it back.
import mqtt from 'mqtt'
import type { Test } from 'tap'
import { createKafkaClient, type KafkaClient } from '../../../runtime/kafka/index.ts'
import { partitionsOf } from '../../../runtime/task/subscribed-partitions.ts'
import { retained } from '../../support/mqtt.ts'
import type { TestDatabase } from '../../support/postgres.ts'
import { sharedKafka } from '../../support/services.ts'
import { until } from '../../support/wait.ts'

const { signal } = new AbortController()
const isolation = 'read_committed'
const textOf = (bytes: Buffer | null) => bytes?.toString() ?? null
const bytesOf = (text: string | null) => (text === null ? null : Buffer.from(text))

/** Unlike kafkajs it shows topic ids, and keeps headers in order. */
export function connectClient(t: Test) {
  const log = { debug() {}, info() {}, warn() {}, error() {} }
  const patience = { 'request.timeout.ms': '60000', 'default.api.timeout.ms': '60000' }
  const client = createKafkaClient({ 'bootstrap.servers': sharedKafka().bootstrap, ...patience }, log)
  t.teardown(() => client.close())
  return client
}

export async function topicIds(client: KafkaClient, name: string) {
  const topics = (await client.topics('all', signal)).filter((topic) => topic.name.startsWith(name))
  return Object.fromEntries(topics.map((topic) => [topic.name.slice(name.length), topic.id!]))
}

export async function saveTopic(client: KafkaClient, topic: string) {
  const partitions = (await client.topics([topic], signal)).flatMap(partitionsOf)
  const records = []
  for (const { partition, offset: to } of await client.listOffsets(partitions, { at: 'latest', isolation }, signal)) {
    for await (const { timestamp, key, value, ...rest } of client.read(
      { topic, partition, from: 0n, to, isolation },
      signal,
    )) {
      const headers = rest.headers.map((header) => [header.key, textOf(header.value)])
      records.push({ partition, timestamp, key: textOf(key), value: textOf(value), headers })
    }
  }
  return records
}

export async function restoreTopic(client: KafkaClient, topic: string, records) {
  const outgoing = records.map(({ key, value, headers, ...rest }) => ({
    ...rest,
    topic,
    key: bytesOf(key),
    value: bytesOf(value),
    headers: headers.map(([name, text]) => ({ key: name, value: bytesOf(text) })),
  }))
  await client.produce(outgoing, signal)
}

export async function saveCommits(client: KafkaClient, groupId: string) {
  return (await client.committedOffsets(groupId, signal)).map((commit) => ({
    ...commit,
    offset: Number(commit.offset),
  }))
}

export function restoreCommits(client: KafkaClient, groupId: string, commits) {
  const offsets = commits.map((commit) => ({ ...commit, offset: BigInt(commit.offset) }))
  return client.commitOffsets(groupId, offsets, signal)
}

export async function saveTables(db: TestDatabase) {
  const tables = await db.query(`
    SELECT relname AS name,
      ARRAY(SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), CASE WHEN attnotnull THEN 'NOT NULL' END,
              'DEFAULT ' || pg_get_expr(adbin, adrelid))
            FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = pg_class.oid AND attnum > 0 ORDER BY attnum)
      || ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = pg_class.oid AND contype IN ('p', 'f'))
      AS definition
    FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace ORDER BY oid`)
  for (const table of tables) table.rows = await db.value(`SELECT coalesce(json_agg(t), '[]') FROM ${table.name} t`)
  return tables
}

export async function restoreTables(db: TestDatabase, tables) {
  for (const { name, definition, rows } of tables) {
    await db.query(`CREATE TABLE ${name} (${definition.join()})`)
    await db.query(`INSERT INTO ${name} SELECT * FROM json_populate_recordset(NULL::${name}, $1)`, [
      JSON.stringify(rows),
    ])
  }
}

export async function saveRetained(url: string, topic: string) {
  const client = await mqtt.connectAsync(url, { protocolVersion: 5 })
  let message
  client.on('message', (_topic, payload, { properties }) => (message = { topic, payload: String(payload), properties }))
  await client.subscribeAsync(topic)
  await until(() => message, `a retained message at ${topic}`)
  await client.endAsync()
  return message
}

export async function saveAllRetained(url: string, filter: string) {
  return Promise.all(Object.keys(await retained(url, filter)).map((topic) => saveRetained(url, topic)))
}

export async function restoreRetained(url: string, { topic, payload, properties }) {
  const client = await mqtt.connectAsync(url, { protocolVersion: 5 })
  await client.publishAsync(topic, payload, { qos: 1, retain: true, properties })
  await client.endAsync()
}
