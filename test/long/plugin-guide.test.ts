// Follows the guide word for word against the packed tarball, in a folder outside the checkout.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { json } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { applyScenario, loadScenario, stageScenario } from '../support/fixtures.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freePort } from '../support/services.ts'
import { Hopeless, until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'
import { committedTransactions, schemaless, temporaryFolder, xid } from '../integration/plugins/plugin-worker.ts'

const checkout = fileURLToPath(new URL('../..', import.meta.url))
const guide = readFileSync(join(checkout, 'docs/guides/writing-a-plugin.md'), 'utf8')
const blocks = (text, language) =>
  [...text.matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, 'gms'))].map((match) => match[1])

const kafka = await connectKafka(t)
const home = temporaryFolder(t)
const bin = join(home, 'global/bin')
const env = {
  // Neither this test's runner nor the npm that started it may show through.
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(NODE_OPTIONS|_?TAP|npm_(lifecycle|package|config_local))/.test(name),
    ),
  ),
  PATH: [bin, ...process.env.PATH.split(':').filter((folder) => !folder.includes('node_modules'))].join(':'),
  npm_config_prefix: join(home, 'global'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
}

function shell(script, cwd, more = {}) {
  return new Promise<string>((resolve, reject) => {
    execFile('bash', ['-euo', 'pipefail', '-c', script], { cwd, env: { ...env, ...more } }, (error, stdout, stderr) =>
      error ? reject(new Error(`${script}\nfailed:\n${stdout}\n${stderr}`)) : resolve(stdout),
    )
  })
}

/** Packs a copy of the sources, since packing rebuilds dist/, which other tests are running from. */
async function pack() {
  const copy = join(home, 'sources')
  const { include } = JSON.parse(readFileSync(join(checkout, 'tsconfig.build.json'), 'utf8'))
  for (const path of [...include, 'dev', 'package.json', 'tsconfig.json', 'tsconfig.build.json']) {
    cpSync(join(checkout, path), join(copy, path), { recursive: true })
  }
  symlinkSync(join(checkout, 'node_modules'), join(copy, 'node_modules'))
  await shell('npm pack --pack-destination ..', copy)
}

/** Kafka's own tool is not among the test servers. This sends the lines of its input, as that does. */
function provideConsoleProducer() {
  mkdirSync(bin, { recursive: true })
  const script = `#!/usr/bin/env node
    const { Kafka } = require(${JSON.stringify(join(checkout, 'node_modules/kafkajs'))})
    const options = { 'bootstrap-server': { type: 'string' }, topic: { type: 'string' } }
    const { values } = require('node:util').parseArgs({ options })
    const messages = require('node:fs').readFileSync(0, 'utf8').trimEnd().split('\\n').map((value) => ({ value }))
    const producer = new Kafka({ brokers: [values['bootstrap-server']], connectionTimeout: 30000 }).producer()
    producer.connect().then(() => producer.send({ topic: values.topic, messages })).then(() => producer.disconnect())`
  writeFileSync(join(bin, 'kafka-console-producer.sh'), script, { mode: 0o755 })
}

await pack()
provideConsoleProducer()
const sinkPackage = join(home, 'order-log')

/** Spares each further package its own `npm install`. */
function borrowDependencies(folder) {
  symlinkSync(join(sinkPackage, 'node_modules'), join(folder, 'node_modules'))
}

t.test('a sink in five minutes', async (t) => {
  // Tests share one Kafka and one machine, so the addresses and Kafka's names are this test's own.
  const [port, topic, group] = [await freePort(), await kafka.topic(), uniqueName('guide')]
  const local = (text) =>
    text
      .replaceAll('localhost:9092', kafka.bootstrap)
      .replaceAll('localhost:8083', `127.0.0.1:${port}`)
      .replaceAll('--topic orders', `--topic ${topic}`)
      .replaceAll('"topics": "orders"', `"topics": "${topic}", "consumer.override.group.id": "${topic}"`)
  const workerEnv = {
    CONNECT_BOOTSTRAP_SERVERS: kafka.bootstrap,
    CONNECT_LISTENERS: `http://127.0.0.1:${port}`,
    CONNECT_GROUP_ID: group,
    CONNECT_CONFIG_STORAGE_TOPIC: `${group}-configs`,
    CONNECT_STATUS_STORAGE_TOPIC: `${group}-status`,
  }
  const section = guide.split(/^## /m).find((text) => text.startsWith('A sink in five minutes'))
  const [install, scaffold, validate, runWorker, post, look, ...unused] = blocks(section, 'sh').map(local)
  t.same(unused, [], 'every command is run')

  t.notMatch(await shell(`exec 2>&1; ${install}`, home), /npm warn/, 'it installs with no warning')
  t.match(await shell(scaffold, home), /pass 11\n. fail 0\n/, 'the new package builds, and passes the kit')
  const connectorFile = join(sinkPackage, 'connector.json')
  writeFileSync(connectorFile, local(readFileSync(connectorFile, 'utf8')))
  t.match(await shell(validate, sinkPackage, workerEnv), /OrderLogSink opened its target/)

  const worker = spawn('bash', ['-c', runWorker.trim()], { cwd: sinkPackage, env: { ...env, ...workerEnv } })
  const exited = once(worker, 'exit')
  t.teardown(() => (worker.kill('SIGKILL'), exited))
  let log = ''
  for (const stream of [worker.stdout, worker.stderr]) stream.on('data', (text) => (log += text))
  await until(async () => {
    if (worker.exitCode !== null) throw new Hopeless(log)
    return (await fetch(`http://127.0.0.1:${port}/health`)).ok
  })
  await shell(post, sinkPackage)
  const arrived = await until(() => shell(look, sinkPackage), { what: () => log })
  t.equal(arrived, blocks(section, 'text')[0], 'the record arrives as the guide shows it')
})

t.test('a new transform and the examples build and pass their tests', async (t) => {
  await shell('penstock new transform LowerEmail', home)
  for (const example of ['webhook-sink', 'file-sink']) {
    const isSource = (path) => !/(node_modules|dist)$/.test(path)
    cpSync(join(checkout, 'examples', example), join(home, example), { recursive: true, filter: isSource })
  }
  for (const [folder, count] of Object.entries({ LowerEmail: 2, 'webhook-sink': 11, 'file-sink': 14 })) {
    borrowDependencies(join(home, folder))
    t.match(await shell('npm test', join(home, folder)), new RegExp(`pass ${count}\n. fail 0\n`), folder)
  }
})

t.test("packed and installed, they load beside the guide's snippets", async (t) => {
  const plugins = join(home, 'plugins')
  await shell(`npm pack ./LowerEmail && npm install --prefix plugins ./lower-email-0.1.0.tgz`, home)
  t.notOk(existsSync(join(plugins, 'node_modules/penstock')), 'a plugin brings no second Penstock along')
  const snippets = blocks(guide, 'js').filter((code) => code.includes('export default'))
  snippets.forEach((code, index) => writeFileSync(join(plugins, `snippet-${index}.mjs`), code))

  const worker = await startWorker(t, {
    command: [join(bin, 'penstock')],
    properties: { 'plugin.path': [plugins, join(home, 'file-sink'), join(home, 'webhook-sink')].join(',') },
  })
  const listed = await worker.call('GET', '/connector-plugins?connectorsOnly=false')
  t.has(Object.fromEntries(listed.map((plugin) => [plugin.class, plugin.version])), {
    LowerEmail: '0.1.0',
    FileSink: '1.0.0',
    WebhookSink: '1.0.0',
    PrintSink: 'unknown',
    PrefixTopic: 'unknown',
    HasKey: 'unknown',
  })

  t.match(await worker.call('GET', '/console/main.js'), 'No connectors yet', 'the console is in the package')

  await t.test('the main job', (t) => applyScenario(t, worker, loadScenario('bank-separate'), 'backlog'))
  await t.test('WebhookSink posts one request for each transaction', (t) => postsTransactions(t, worker))
  await t.test('FileSink is exactly once through a kill', (t) => outlivesKill(t, worker))
})

async function postsTransactions(t, worker) {
  const requests = []
  let refusals = 0
  const receiver = createServer(async (request, response) => {
    const body = await json(request)
    if (refusals++ < 2) response.statusCode = 503
    else requests.push({ ...body, authorization: request.headers.authorization })
    response.end()
  })
  await once(receiver.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => receiver.close().closeAllConnections())

  const [name, scenario] = [uniqueName('webhook'), loadScenario('bank-schemaless')]
  const staged = await stageScenario(kafka, scenario)
  await staged.produce()
  await worker.create(name, {
    'connector.class': 'WebhookSink',
    'webhook.url': `http://127.0.0.1:${receiver.address().port}/`,
    'webhook.authorization': 'Bearer token',
    ...schemaless,
    ...staged.subscription,
  })
  const committed = committedTransactions(scenario)
  const posted = () => requests.filter(({ transaction }) => transaction !== null)
  await worker.untilApplied(name, () => posted().length >= committed.length)
  await worker.remove(name)
  t.same(
    posted().map(({ transaction, records }) => [xid(transaction), records.length]),
    committed,
  )
  t.equal(requests[0].authorization, 'Bearer token')
}

async function outlivesKill(t, worker) {
  const [name, topic, directory] = [uniqueName('files'), await kafka.topic(), temporaryFolder(t)]
  const emails = Array.from({ length: 60 }, (_, index) => `Desk${index}@Example.com`)
  const produce = (some) =>
    kafka.produce(
      topic,
      some.map((email) => ({ value: JSON.stringify({ email }) })),
    )
  const written = () =>
    readdirSync(directory)
      .filter((file) => file.endsWith('.jsonl'))
      .sort()
      .flatMap((file) => readFileSync(join(directory, file), 'utf8').split('\n').slice(1, -1))
      .map((line) => JSON.parse(line).value.email)
  const transform = { transforms: 'a', 'transforms.a.type': 'LowerEmail', 'transforms.a.field': 'email' }
  await worker.create(name, { 'connector.class': 'FileSink', topics: topic, directory, ...schemaless, ...transform })

  await produce(emails.slice(0, 20))
  await worker.untilApplied(name, () => written().length >= 20)
  // Offsets reach Kafka some time after a write, so a kill straight after one leaves them behind the files.
  await produce(emails.slice(20, 40))
  await until(() => written().length > 20, { intervalMs: 1 })
  await worker.restart()
  await produce(emails.slice(40))
  await worker.untilApplied(name, () => written().includes(emails.at(-1).toLowerCase()))
  t.same(
    written(),
    emails.map((email) => email.toLowerCase()),
  )
}
