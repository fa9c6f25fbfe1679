import { execFile } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { namesFor } from '../../../cli/scaffold/names.ts'
import { connectKafka } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { startProxy } from '../../support/proxy.ts'
import { penstockCommand } from '../../support/worker.ts'
import { pluginFolder, temporaryFolder } from './plugin-worker.ts'

const kafka = await connectKafka(t)
const folder = temporaryFolder(t)

function penstock(args, env = {}) {
  const [program, ...before] = penstockCommand
  const options = { cwd: folder, env: { ...process.env, CONNECT_BOOTSTRAP_SERVERS: kafka.bootstrap, ...env } }
  return new Promise<{ code: number; output: string }>((resolve) => {
    execFile(program, [...before, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, output: stdout + stderr }),
    )
  })
}

function validate(file, content, args = [], env = {}) {
  writeFileSync(join(folder, file), typeof content === 'string' ? content : JSON.stringify(content, null, 2))
  return penstock(['validate', file, ...args], env)
}

const postgres = { name: 'orders', 'connector.class': 'PostgresSink', topics: 'orders' }

t.test('validate reports every problem at once, with the key that a typo meant', async (t) => {
  const { code, output } = await validate('typos.json', {
    ...postgres,
    'conection.url': 'postgres://localhost/shop',
    'tasks.max': 'many',
    transaction_topic: 'shop.transaction',
    'consumer.overide.group.id': 'readers',
    'value.converter.schemas.enable': false,
    transforms: 'route,add',
    'transforms.route.type': 'RegexRoutr',
    'transforms.add.type': 'InsertField$Value',
    'transforms.add.topic.feild': 'topic',
    'owner.team': 'payments',
  })
  t.equal(code, 1)
  for (const line of [
    /^error: typos\.json: Missing required configuration "connection\.url"/m,
    /^error: typos\.json, line 5: Unknown key "conection\.url"\. Did you mean "connection\.url"\?$/m,
    /^error: typos\.json, line 6: Invalid value many/m,
    /^error: .*"transaction_topic"\. Did you mean "transaction\.topic"\?$/m,
    /^error: .*Did you mean "consumer\.override\.group\.id"\?$/m,
    /^error: .*Did you mean "transforms\.add\.topic\.field"\?$/m,
    /^error: .*RegexRoutr could not be found\.\n {2}Did you mean "RegexRouter"\?$/m,
    /^warning: .*"owner\.team"\. A worker will ignore it\.$/m,
    /^warning: .*has no effect unless "value\.converter" is set too\.$/m,
    /^typos\.json has 8 errors$/m,
  ]) {
    t.match(output, line)
  }
})

t.test("validate reads properties as people save them, and knows a user's plugins", async (t) => {
  const text = '\uFEFFname = mine \r\nconnector.class=FaultySink\r\ntopics=a, b\r\nfault=throws\r\nduring=open\r\n'
  const [unknown, known] = [
    await validate('mine.properties', text),
    await validate('mine.properties', text, ['--plugin-path', pluginFolder(t)]),
  ]
  t.match(unknown, { code: 1, output: /line 2: Failed to find any class/ })
  t.strictSame(known.code, 0, 'the sink is not opened')
  t.match(known.output, /^mine\.properties is valid$/m)
  t.match(known.output, /broken on purpose/, 'a plugin that fails to load is shown')
})

t.test('validate takes a bare config with no name, as PUT does', async (t) => {
  const config = { 'connector.class': 'PostgresSink', topics: 'orders', 'connection.url': 'postgres://localhost/shop' }
  t.match(await validate('bare.json', config), {
    code: 0,
    output: /^warning: bare\.json: There is no "name".*\nbare\.json is valid\n$/,
  })
  t.match(await validate('post.json', { config }), { code: 1, output: /needs a "name"/ }, 'a POST still needs one')
})

t.test('validate --connect tries the topics and the target', async (t) => {
  const [topic, db] = [await kafka.topic(), await freshDatabase(t)]
  const good = await validate('good.json', { ...postgres, topics: topic, 'connection.url': db.url }, ['--connect'])
  t.strictSame(good, {
    code: 0,
    output: `ok: Found in Kafka: ${topic}\nok: PostgresSink opened its target\ngood.json is valid\n`,
  })
  t.equal(await db.value("SELECT count(*)::int FROM pg_tables WHERE schemaname = 'public'"), 0, 'and changes nothing')

  const proxy = await startProxy(t, db)
  await proxy.refuse()
  const config = { ...postgres, topics: `${topic}s`, 'connection.url': '${env:DATABASE}' }
  const bad = await validate('bad.json', { name: 'orders', config }, ['--connect'], {
    CONNECT_CONFIG_PROVIDERS: 'env',
    CONNECT_CONFIG_PROVIDERS_ENV_CLASS: 'EnvVarConfigProvider',
    DATABASE: db.urlVia(proxy.port).replace('@', ':swordfish@'),
  })
  t.equal(bad.code, 1)
  t.match(bad.output, `error: Kafka has no topic "${topic}s". Did you mean "${topic}"?`)
  t.match(bad.output, /^error: PostgresSink: /m)
  t.notMatch(bad.output, 'swordfish')
})

t.test('new refuses what it cannot do, and touches nothing', async (t) => {
  mkdirSync(join(folder, 'taken'))
  writeFileSync(join(folder, 'taken/package.json'), 'mine')
  t.match(await penstock(['new', 'sink', 'taken']), { code: 1, output: /taken already exists, and is not empty/ })
  t.equal(readFileSync(join(folder, 'taken/package.json'), 'utf8'), 'mine')
  t.match(await penstock(['new', 'sink', "it's mine"]), { code: 1, output: /cannot name a package/ })
  t.notOk(existsSync(join(folder, "it's mine")))
  t.match(await penstock(['new', 'source', 'x']), { code: 1, output: /sink, transform/ })
})

t.test('new derives its names from any spelling', async (t) => {
  for (const name of ['order-log', 'OrderLog', 'order_log', 'plugins/order-log/']) {
    t.same(namesFor('sink', name), { package: 'order-log', plugin: 'OrderLogSink' })
  }
  t.same(namesFor('sink', 's3-sink'), { package: 's3-sink', plugin: 'S3Sink' })
  t.same(namesFor('transform', 'lower-email'), { package: 'lower-email', plugin: 'LowerEmail' })
  t.throws(() => namesFor('sink', 'plugins/Penstock'), /could not import penstock\/sdk/)
})
