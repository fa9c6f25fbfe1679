// The notes of the search, HBase and topic-tree sinks, with their rows and offsets, between the halves of a key change.
import type { Test } from 'tap'
import { stringifyJson } from '../../../sdk/index.ts'
import { TestSource } from '../../../sdk/testing/changes/source.ts'
import { runConnector } from '../../support/connector.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { TARGETS } from './note-targets.ts'
import * as snapshot from './snapshot.ts'

const BODY = 'x'.repeat(2100)

function inputFor(name: string) {
  const source = new TestSource(name)
  const [orders, audit] = [source.table(), source.table({ table: 'audit' }, false)]
  const sentBy = (statements: () => void) => {
    statements()
    return source.log.splice(0).map(({ changes: [{ record }] }) => ({
      topic: record.topic,
      key: record.key && stringifyJson(record.key),
      value: record.value && stringifyJson(record.value),
      headers: Object.fromEntries(record.headers.map(({ key, value }) => [key, value])),
    }))
  }
  const before = sentBy(() => {
    audit.rows.push({ id: 1, title: 'logged', body: null, code: 1 })
    audit.snapshot()
    orders.insert(9)
    orders.truncate()
    orders.insert(8, { body: 'old' })
    orders.insert(1, { body: BODY })
    orders.update(1, { id: 2 })
  })
  const after = [...before.splice(-1), ...sentBy(() => orders.update(8, { body: 'new' }))]
  const secondSnapshot = sentBy(() => audit.snapshot())
  const otherSource = sentBy(() => source.table({ server: 'west' }).insert(5))
  return { before, after, secondSnapshot, otherSource }
}

async function setUp(t: Test, sink: string) {
  const [kafka, client, name] = [await connectKafka(t), snapshot.connectClient(t), uniqueName('notes')]
  const topics = ['east.public.orders', 'east.public.audit', 'west.public.orders'].map((topic) => `${topic}_${name}`)
  await kafka.createTopics(Object.fromEntries(topics.map((topic) => [topic, 1])))
  const ids = (await client.topics(topics, new AbortController().signal)).map(({ name, id }) => [name, id])
  const target = await TARGETS[sink](t, name)
  const converters = {
    'key.converter': 'JsonConverter',
    'key.converter.schemas.enable': 'false',
    'value.converter': 'JsonConverter',
    'value.converter.schemas.enable': 'false',
  }
  const config = { ...target.config, ...converters, name, topics: topics.join() }
  return {
    client,
    target,
    names: [name, ...topics.map((topic) => new Map(ids).get(topic))],
    start: () => runConnector(t, config, { plugins: [`connectors/${sink}/index.ts`] }),
    async produce(records) {
      for (const { topic, ...record } of records) await kafka.produce(topic, [record])
    },
  }
}

export async function record(t: Test) {
  const samples = {}
  for (const sink of Object.keys(TARGETS)) {
    const { client, target, names, start, produce } = await setUp(t, sink)
    const input = inputFor(names[0])
    await produce(input.before)
    const connector = await start()
    await connector.untilCommitted(input.before.length)
    await connector.stop()
    const commits = await snapshot.saveCommits(client, connector.groupId)
    samples[sink] = { names, input, commits, stored: await target.save() }
  }
  return samples
}

async function openOne(t: Test, sink: string, recorded) {
  const { client, target, names, start, produce } = await setUp(t, sink)
  // The name and the topics' ids cannot be the recorded ones. Nothing else of the sample is changed.
  const rename = (text: string, old: string, at: number) => text.replaceAll(old, names[at])
  const { input, commits, stored } = JSON.parse(recorded.names.reduce(rename, JSON.stringify(recorded)))
  await produce([...input.before, ...input.after])
  await snapshot.restoreCommits(client, `connect-${names[0]}`, commits)
  await target.restore(stored)

  const connector = await start()
  await connector.untilCommitted(input.before.length + input.after.length)
  t.equal(connector.counter('records_read'), input.after.length, 'it goes on where it was')
  const bodies = Object.fromEntries((await target.orders()).map(({ id, body }) => [id, body]))
  t.same(bodies, { 2: BODY, 8: 'new' }, 'a moved row has the value that the notes held, and versions go on rising')
  await produce(input.otherSource)
  t.match(await connector.failure(), /Both .* of the source east and .* of the source west/, 'the place has its owner')
  await produce(input.secondSnapshot)
  await connector.restart({ topics: input.secondSnapshot[0].topic })
  t.match(await connector.failure(), /snapshot would double/, 'the first snapshot is remembered')
}

export async function open(t: Test, samples) {
  t.jobs = 3
  await Promise.all(Object.entries(samples).map(([sink, sample]) => t.test(sink, (t) => openOne(t, sink, sample))))
}
