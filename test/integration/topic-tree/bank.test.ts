import { spawn } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { runConnector } from '../../support/connector.ts'
import { loadScenario, mergedByTimestamp, stageScenario } from '../../support/fixtures.ts'
import { connectKafka } from '../../support/kafka.ts'
import { listen, retained } from '../../support/mqtt.ts'
import { privateServer } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'

const example = (path: string) => fileURLToPath(new URL(`../../../examples/topic-tree/${path}`, import.meta.url))
const kafka = await connectKafka(t)
const mosquitto = await privateServer(t, 'mosquitto', { persists: true })
const { url } = mosquitto.address

async function tableIn(root: string, mapping: string, table: string) {
  const values = Object.values(await retained(url, `${root}/${table}${mapping === 'OBJECT' ? '' : '/+'}`)).map((text) =>
    JSON.parse(text),
  )
  if (mapping === 'OBJECT') return Object.values(values[0] ?? {})
  return mapping === 'ROW' ? values : values.map((event) => (event.payload ?? event).after)
}

/** Instants are spelled differently by Postgres, so they are compared by their microseconds. */
const comparable = (value) => {
  const [, second, fraction = ''] = /^(\d{4}-\d\d-\d\d[ T][\d:]{8})(?:\.(\d+))?(?:Z|\+00)$/.exec(value) ?? []
  return second ? `${second.replace('T', ' ')}.${fraction.padEnd(6, '0')}` : value === null ? null : String(value)
}

t.test("every mapping ends in the source's state, through a worker kill and a broker restart", async (t) => {
  const worker = await startWorker(t, { properties: { 'plugin.path': example('plugins') } })
  const runs = []
  for (const name of ['bank-separate', 'bank-mixed', 'bank-schemaless']) {
    const staged = await stageScenario(kafka, loadScenario(name))
    const converters = ['key', 'value'].flatMap((part) => [
      [`${part}.converter`, 'JsonConverter'],
      [`${part}.converter.schemas.enable`, String(name !== 'bank-schemaless')],
    ])
    const config = {
      'connector.class': 'TopicTreeSink',
      'mqtt.url': url,
      ...staged.subscription,
      ...Object.fromEntries(converters),
    }
    for (const mapping of ['OBJECT', 'ROW', 'RAW']) {
      const root = `${staged.prefix}-${mapping}`
      const publisher = name === 'bank-mixed' &&
        mapping !== 'RAW' && { publisher: 'ColumnPublisher', 'publisher.columns': 'balance' }
      await worker.create(root, {
        ...config,
        ...publisher,
        'topic.mapping': mapping,
        'topic.pattern': `${root}/\${table}`,
      })
      runs.push({ staged, mapping, root })
    }
  }
  const scenarios = [...new Set(runs.map(({ staged }) => staged))]
  const produceQuarter = async (quarter: number) => {
    for (const staged of scenarios) {
      const records = mergedByTimestamp(staged.scenario.records)
      const size = Math.ceil(records.length / 4)
      await staged.produce(records.slice(quarter * size, (quarter + 1) * size))
    }
  }
  await produceQuarter(0)
  for (const { root, mapping } of runs)
    await worker.untilApplied(root, async () => (await tableIn(root, mapping, 'accounts')).length > 0)
  await produceQuarter(1)
  await worker.restart()
  await produceQuarter(2)
  await mosquitto.stop()
  await produceQuarter(3)
  const [first] = runs
  await worker.untilApplied(first.root, async () =>
    /MQTT broker/.test((await worker.status(first.root)).tasks[0]?.trace),
  )
  await mosquitto.start()

  for (const { staged, mapping, root } of runs) {
    await worker.untilApplied(root, async () => (await kafka.lag(`connect-${root}`, staged.subscribedTopics)) === 0)
    for (const [table, { columns, rows }] of Object.entries(staged.scenario.expected)) {
      const actual = (await tableIn(root, mapping, table)).map((row) =>
        columns.map((column) => comparable(row[column])),
      )
      t.same(
        actual.sort(),
        rows.map((row) => row.map(comparable)).sort(),
        `${staged.scenario.name} ${mapping} ${table}`,
      )
    }
  }

  const { root, staged } = runs.find((run) => run.mapping === 'ROW' && run.staged.scenario.name === 'bank-mixed')
  const { columns, rows } = staged.scenario.expected.accounts
  const balances = rows.map((row) => [`${root}/accounts/${row[0]}/balance`, row[columns.indexOf('balance')]])
  t.same(await retained(url, `${root}/accounts/+/balance`), Object.fromEntries(balances), 'the example publisher works')

  const viewer = spawn(process.execPath, [example('live-table.mjs'), url, `${root}/accounts`])
  t.teardown(() => viewer.kill())
  let shown = ''
  viewer.stdout.on('data', (text) => (shown += text))
  await t.resolves(
    until(() => shown.includes(`: ${rows.length} rows`) && shown.includes('balance')),
    'and so does the viewer',
  )
})

t.test("G4: a table's object shows only whole transactions, also while they are replayed over it", async (t) => {
  const staged = await stageScenario(kafka, loadScenario('bank-mixed'))
  const path = `${staged.prefix}/accounts`
  const heard = await listen(t, url, path)
  const connector = await runConnector(
    t,
    {
      'connector.class': 'TopicTreeSink',
      'mqtt.url': url,
      'topic.pattern': `${staged.prefix}/\${table}`,
      ...staged.subscription,
    },
    // Small buffers make small batches, and so many states.
    { plugins: ['connectors/topic-tree/index.ts'], worker: { 'buffer.memory.bytes': '1048576' } },
  )
  const records = staged.scenario.records.filter(({ topic }) => topic.endsWith('.all'))
  await connector.until(() => connector.tasks[0].progress().partitions.length > 0)
  await staged.play(40)
  await connector.untilCommitted(records.length)
  const final = heard.at(-1)

  await connector.stop()
  const { offset } = records.filter(({ value }) => value?.includes('"BEGIN"'))[5]
  await connector.alterOffsets([{ topic: `${staged.prefix}.all`, partition: 0, offset: BigInt(offset) }])
  connector.start()
  await connector.untilCommitted(records.length)

  const totals = heard.map(([, text]) => Object.values(JSON.parse(text)).reduce((sum, row) => sum + row.balance, 0))
  const afterSnapshot = totals.slice(totals.indexOf(20_000))
  t.ok(afterSnapshot.length > 1, `${afterSnapshot.length} states`)
  t.same([...new Set(afterSnapshot)], [20_000])
  t.same(JSON.parse(heard.at(-1)[1]), JSON.parse(final[1]))
})
