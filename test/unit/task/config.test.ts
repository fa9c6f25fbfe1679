import fc from 'fast-check'
import t from 'tap'
import { inspectConnector, parseConnector } from '../../../runtime/config/connector.ts'
import { PluginRegistry } from '../../../runtime/plugins/registry.ts'
import { resumePoints } from '../../../runtime/task/offsets/resume-point.ts'
import { boolean, Decimal, defineConfig, int, list, long, oneOf, secret, string } from '../../../sdk/index.ts'

const modules = ['converters/index.ts', 'transforms/index.ts', 'test/support/probe-sink.ts']
const plugins = await PluginRegistry.load(modules.map((path) => new URL(`../../../${path}`, import.meta.url).href))
const sound = { name: 'c', 'connector.class': 'PlainProbe', probe: '0', topics: 'a' }
const parse = (changes, properties = {}) => parseConnector({ ...sound, ...changes }, { plugins, properties })
const wrongKeys = async (config, properties = {}) =>
  (await inspectConnector(config, { plugins, properties })).problems.map(({ key }) => key).sort()

t.test('settings read as people write them', async (t) => {
  const config = defineConfig({
    on: boolean({ doc: '' }),
    mode: oneOf(['upsert', 'insert'], { doc: '', aliases: ['oldMode'] }),
    names: list({ doc: '' }),
    size: long({ doc: '' }),
    optional: string({ doc: '', default: null }),
  })
  t.strictSame(
    config.parse({ on: ' TRUE ', oldMode: 'Upsert\r', names: ' a , b,', size: '9223372036854775807', optional: '' }),
    {
      on: true,
      mode: 'upsert',
      names: ['a', 'b'],
      size: Number.MAX_SAFE_INTEGER,
      optional: null,
    },
  )
  for (const text of ['12abc', '1.5', '', '2147483648', '0x10']) {
    t.throws(() => defineConfig({ n: int({ doc: '' }) }).parse({ n: text }), /Not a number of type INT/)
  }
})

t.test('a refused value never shows a password', async (t) => {
  const refuse = { doc: '', check: () => 'no' }
  const config = defineConfig({ password: secret(refuse), url: string(refuse) })
  for (const url of [
    'postgres://app:hunter2@db/x',
    'postgres://app:hun/ter2@hunter2@db',
    'jdbc:x://db?a=b&password=hunter2',
  ]) {
    t.notMatch(t.throws(() => config.parse({ password: 'hunter2', url })).message, /hunter2|ter2/)
  }
})

t.test('every wrong key is reported at once', async (t) => {
  const config = {
    name: 'c',
    'connector.class': 'PlainProbe',
    'tasks.max': '0',
    'topics.regex': '(',
    'value.converter': 'Nothing',
    'errors.tolerance': 'some',
    transforms: 'a,b',
    'transforms.a.type': 'RegexRouter',
    'transforms.a.regex': '.*',
    'transforms.b.type': 'Filter',
    'transforms.b.predicate': 'missing',
    'consumer.override.isolation.level': 'dirty',
  }
  t.same(await wrongKeys(config), [
    'consumer.override.isolation.level',
    'errors.tolerance',
    'probe',
    'tasks.max',
    'topics.regex',
    'transforms.a.replacement',
    'transforms.b.predicate',
    'value.converter',
  ])
})

t.test('rules that span keys', async (t) => {
  t.same(await wrongKeys({ ...sound, 'topics.regex': 'a' }), ['topics', 'topics.regex'])
  t.same(await wrongKeys({ ...sound, 'errors.deadletterqueue.topic.name': 'a' }), ['topics'])
  t.same(await wrongKeys(sound, { 'group.id': 'connect-c' }), ['name'])
  await t.rejects(
    parse({ 'admin.override.security.protocol': 'TLS' }),
    /admin\.override\.security\.protocol: It must be/,
  )
  const override = { ...sound, 'consumer.override.client.id': 'x' }
  t.same(await wrongKeys(override), [])
  t.same(await wrongKeys(override, { 'connector.client.config.override.policy': 'None' }), [
    'consumer.override.client.id',
  ])
})

t.test('converters come whole from the connector or whole from the worker, and keep nulls', async (t) => {
  const worker = { 'value.converter': 'JsonConverter', 'value.converter.schemas.enable': 'false' }
  const keepsNulls = { 'replace.null.with.default': 'false' }
  const inherited = await parse({ 'value.converter.schemas.enable': 'true' }, worker)
  t.same(inherited.stages.value.config, { ...keepsNulls, 'schemas.enable': 'false' })
  t.same((await parse({ 'value.converter': 'JsonConverter' }, worker)).stages.value.config, keepsNulls)
})

t.test("the worker's credentials never go to brokers that a connector names", async (t) => {
  const worker = { 'bootstrap.servers': 'ours:9092', 'security.protocol': 'SSL' }
  t.equal((await parse({}, worker)).clients.consumer['security.protocol'], 'SSL')
  const { clients } = await parse({ 'consumer.override.bootstrap.servers': 'theirs:9092' }, worker)
  t.same([clients.consumer, clients.offsets], Array(2).fill({ 'bootstrap.servers': 'theirs:9092' }))
})

t.test("nor does a prefixed login, and none goes to a connector's token endpoint", async (t) => {
  const endpoint = 'sasl.oauthbearer.token.endpoint.url'
  const jaas = (secret: string) => `OAuthBearerLoginModule required clientId="a" clientSecret="${secret}";`
  const login = {
    'security.protocol': 'SASL_SSL',
    'sasl.mechanism': 'OAUTHBEARER',
    'sasl.jaas.config': jaas('of-the-worker'),
    [endpoint]: 'https://ours/token',
  }
  const under = (prefix: string, keys: object) =>
    Object.fromEntries(Object.entries(keys).map(([key, value]) => [prefix + key, value]))
  const worker = { 'bootstrap.servers': 'ours:9092', ...login, ...under('consumer.', login) }
  const elsewhere = { 'bootstrap.servers': 'theirs:9092', [endpoint]: 'https://theirs/token' }
  for (const key of [
    'consumer.override.bootstrap.servers',
    `consumer.override.${endpoint}`,
    `admin.override.${endpoint}`,
  ]) {
    await t.rejects(parse({ [key]: elsewhere[key.split('override.')[1]] }, worker), /OAUTHBEARER needs|sasl\.jaas/, key)
  }
  const own = { ...elsewhere, 'sasl.jaas.config': jaas('its-own') }
  t.same((await parse(under('consumer.override.', own), worker)).clients.consumer, { ...login, ...own })
  const same = { 'consumer.override.bootstrap.servers': 'ours:9092' }
  t.has((await parse(same, worker)).clients.consumer, login)
})

t.test('stored offsets of format 1 open, and a later format is refused', async (t) => {
  const at = { topic: 'a', partition: 0 }
  const state = '{"penstock":1,"offset":"9007199254740993","topicId":"id","memory":{"w":1}}'
  const copy = { ...at, offset: 5n, metadata: '{"penstock":1,"copy":true}' }
  const own = { ...at, offset: 5n, metadata: '{"penstock":1,"topicId":"id","memory":{"w":2}}' }
  t.has(resumePoints([at], [copy], [{ ...at, state }]), {
    positions: [{ offset: 9007199254740993n, topicId: 'id', memory: { w: 1 } }],
    areAdopted: false,
  })
  t.has(resumePoints([at], [own], null).positions, [{ offset: 5n, topicId: 'id', memory: { w: 2 } }])
  t.throws(() => resumePoints([at], [], [{ ...at, state: '{"penstock":2}' }]), /format 2/)
  t.throws(() => resumePoints([at], [], [{ ...at, state: 'garbage' }]), /cannot be read/)
})

t.test('a decimal survives its wire form and its text', async (t) => {
  const property = fc.property(fc.bigInt(), fc.nat(50), (unscaled, scale) => {
    const decimal = new Decimal(unscaled, scale)
    const copies = [Decimal.fromBytes(decimal.toBytes(), scale), Decimal.parse(decimal.toString())]
    return copies.every((copy) => copy.unscaled === unscaled && copy.scale === scale)
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 7 }))
  t.same(
    [-128n, 128n, 0n].map((unscaled) => new Decimal(unscaled, 0).toBytes().toString('hex')),
    ['80', '0080', '00'],
  )
})
