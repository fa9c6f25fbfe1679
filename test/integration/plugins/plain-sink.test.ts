import { readFileSync, rmSync, writeFileSync } from 'node:fs'
import t from 'tap'
import { loadScenario, stageScenario } from '../../support/fixtures.ts'
import { connectKafka } from '../../support/kafka.ts'
import { until } from '../../support/wait.ts'
import { committedTransactions, schemaless, startPluginWorker, xid } from './plugin-worker.ts'

const kafka = await connectKafka(t)
const { worker, record } = await startPluginWorker(t)
const json = (values) => values.map((value) => ({ value: JSON.stringify(value) }))

t.test('plugins are listed with their versions and settings, and a broken one is logged', async (t) => {
  const plugins = await worker.call('GET', '/connector-plugins?connectorsOnly=false')
  const listed = (name) => plugins.find((plugin) => plugin.class === name)
  t.same(listed('RecorderSink'), { class: 'RecorderSink', type: 'sink', version: 'unknown' })
  t.same(listed('Label'), { class: 'Label', type: 'transformation', version: '4.5.6' })
  t.match([listed('AmountConverter'), listed('IsNegative')], [{ type: 'converter' }, { type: 'predicate' }])
  t.match(await worker.call('GET', '/connector-plugins/Label/config'), [
    { name: 'label', type: 'STRING', default_value: 'seen', documentation: 'What to add.' },
  ])
  t.match(worker.log(), /broken\.mjs.*broken on purpose/)
})

t.test('a converter, a predicate and a transform run in the threads', async (t) => {
  const topic = await kafka.topic()
  await kafka.produce(topic, [{ value: '12.5' }, { value: '-3.25' }])
  const recorder = await record({
    ...schemaless,
    topics: topic,
    'value.converter': 'AmountConverter',
    predicates: 'negative',
    'predicates.negative.type': 'IsNegative',
    transforms: 'label',
    'transforms.label.type': 'Label',
    'transforms.label.label': 'debit',
    'transforms.label.predicate': 'negative',
  })
  t.strictSame(
    (await recorder.untilRecords(2)).map(({ value }) => value),
    [{ amount: 12.5 }, { amount: -3.25, label: 'debit', isMainThread: false }],
  )
})

t.test('a transform that adds a field which the schema lacks stops the task, and the field is named', async (t) => {
  const topic = await kafka.topic()
  await kafka.produce(topic, json([{ schema: { type: 'struct', fields: [] }, payload: {} }]))
  const withSchemas = { 'value.converter': 'JsonConverter', 'value.converter.schemas.enable': 'true' }
  const { name } = await record({
    ...withSchemas,
    topics: topic,
    transforms: 'label',
    'transforms.label.type': 'Label',
  })
  const trace = await until(async () => (await worker.call('GET', `/connectors/${name}/status`)).tasks[0]?.trace)
  t.match(trace, /Label has added the field value\.label, which valueSchema lacks/)
})

t.test('the simplest sink gets retries and dead letters', async (t) => {
  const [topic, deadLetters] = [await kafka.topic(), await kafka.topic()]
  const recorder = await record({
    ...schemaless,
    topics: topic,
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': deadLetters,
  })
  writeFileSync(`${recorder.file}.down`, '')
  await kafka.produce(topic, json([{ n: 1 }, { bad: 'named' }, { n: 2 }, { n: 3 }, { bad: 'unnamed' }, { n: 4 }]))
  await worker.untilApplied(recorder.name, () => readFileSync(`${recorder.file}.refused`).length >= 2)
  t.same(await kafka.read(deadLetters), [], 'an outage makes no dead letter')

  rmSync(`${recorder.file}.down`)
  t.same(
    (await recorder.untilRecords(4)).map(({ value }) => value.n),
    [1, 2, 3, 4],
  )
  await until(async () => (await kafka.lag(`connect-${recorder.name}`, [topic])) === 0)
  t.same((await kafka.read(deadLetters)).map(({ value }) => JSON.parse(value).bad).sort(), ['named', 'unnamed'])
})

t.test('and whole transactions in commit order, with no markers among the records', async (t) => {
  const scenario = loadScenario('bank-schemaless')
  const values = scenario.records.map(({ value }) => JSON.parse(value))
  const changeCount = values.filter((value) => value?.op).length

  const staged = await stageScenario(kafka, scenario)
  const recorder = await record({ ...schemaless, ...staged.subscription })
  await staged.play(20)
  const records = await recorder.untilRecords(changeCount)

  t.equal(records.filter(({ value }) => value?.op).length, records.length, 'every record is a change')
  t.equal(records.length, changeCount)
  const batches = recorder.batches()
  t.same(
    batches.flatMap(({ transactions }) => transactions.map(({ id, places }) => [xid(id), places.length])),
    committedTransactions(scenario),
  )
  t.same(
    batches.map(({ transactions }) => transactions.flatMap(({ id, places }) => places.map((place) => [id, place]))),
    batches.map(({ records }) => records.filter((one) => one.transaction).map((one) => [one.transaction, one.place])),
    'batch.transactions and record.transaction agree',
  )
})

t.test('it gets metrics', async (t) => {
  const topic = await kafka.topic()
  await kafka.produce(topic, [{ value: '{}' }, { value: '{}' }])
  const { name } = await record({ ...schemaless, topics: topic })
  const written = async () => {
    const lines = (await (await fetch(`${worker.url}/metrics`)).text()).split('\n')
    return lines.includes(`penstock_records_written_total{connector="${name}"} 2`)
  }
  await t.resolves(worker.untilApplied(name, written), 'both records are counted')
})
