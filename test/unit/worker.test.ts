import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import t, { type Test } from 'tap'
import { growthPercent } from '../../cli/heap-tuning.ts'
import { readConnectorFile } from '../../runtime/worker/connector-file.ts'
import { parseDocument } from '../../runtime/worker/documents.ts'
import { identityOf, parseListeners } from '../../runtime/worker/listeners.ts'
import { Logging } from '../../runtime/worker/logging.ts'
import { readProperties, withVariables } from '../../runtime/worker/properties.ts'
import { findProvider } from '../../cli/worker-file.ts'
import { ConfigProviders } from '../../runtime/worker/providers.ts'
import { Secrets } from '../../runtime/worker/secrets.ts'
import { loadSetup } from '../../runtime/worker/setup.ts'

const fileWith = (t: Test, content: string | Buffer, name = 'worker.properties') =>
  join(t.testdir({ [name]: content }), name)

const utf16 = (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le')
const waysToSave: Record<string, (text: string) => string | Buffer> = {
  clean: (text) => text,
  'a BOM': (text) => `\uFEFF${text}`,
  CRLF: (text) => text.replaceAll('\n', '\r\n'),
  CR: (text) => text.replaceAll('\n', '\r'),
  'stray spaces': (text) => text.replace(/^.*$/gm, (line) => `  ${line} \t`),
}

for (const [way, save] of Object.entries(waysToSave)) {
  t.test(`files saved with ${way}`, async (t) => {
    const folder = t.testdir({
      'a.properties': save('group.id=größe\n# note\n\ntopics = a,\\\n    b\npath:C:\\\\users\n'),
      'a.json': save('{\n"name": "größe",\n"config": {\n"ratio": 1.50\n}\n}\n'),
    })
    const { values, origins } = await readProperties(join(folder, 'a.properties'))
    t.strictSame(values, { 'group.id': 'größe', topics: 'a,b', path: 'C:\\users' })
    t.match(origins.get('path'), /a\.properties, line 6$/)
    const connector = await readConnectorFile(join(folder, 'a.json'))
    t.strictSame(connector.config, { ratio: '1.50', name: 'größe' })
    t.match(connector.locate({ key: 'ratio', message: 'wrong' }), /a\.json, line 4: wrong$/)
  })
}

t.test('a file that is not UTF-8 is refused, and not guessed at', async (t) => {
  const text = 'password=größe'
  const ascii = Buffer.from('group.id=a', 'utf16le')
  for (const bytes of [utf16(text), utf16(text).swap16(), ascii, Buffer.from(text, 'latin1')]) {
    await t.rejects(readProperties(fileWith(t, bytes)), /worker\.properties: it is not UTF-8 text\. Save it as UTF-8$/)
  }
})

t.test('a wrong file is reported with its line', async (t) => {
  await t.rejects(readProperties(fileWith(t, 'a=1\nb=C:\\users\n')), /line 2: \\u must be followed/)
  await t.rejects(readProperties(fileWith(t, '\n{"a": 1}\n')), /line 2: expected key=value/)
  await t.rejects(readProperties('nonesuch.properties'), /Cannot read nonesuch\.properties/)
  const broken = fileWith(t, '{\n"name": "größe",\n"password": hunter2\n}', 'a.json')
  await t.rejects(readConnectorFile(broken), /a\.json: Invalid JSON at line 3: expected a value$/)
  t.throws(() => parseDocument('['.repeat(500_000)), /nesting is deeper/)
})

t.test('a file of over 4 MB is refused', async (t) => {
  const comment = (bytes: number) => fileWith(t, '#'.repeat(bytes))
  await t.resolves(readProperties(comment(4 << 20)))
  await t.rejects(readProperties(comment((4 << 20) + 1)), /larger than 4 MB/)
})

t.test('a connector file may be a bare config, or properties', async (t) => {
  const expected = { name: 'a', config: { name: 'a', topics: 'b' }, target: 'STARTED' }
  t.match(await readConnectorFile(fileWith(t, '{"name": "a", "topics": "b"}', 'a.json')), expected)
  t.match(await readConnectorFile(fileWith(t, 'name=a\ntopics=b', 'a.properties')), expected)
})

t.test('numbers in JSON keep their text', async (t) => {
  t.strictSame(parseDocument('{"a\\"1": [-1e+3, "2 \\\\", 9007199254740993, true]}'), {
    'a"1': ['-1e+3', '2 \\', '9007199254740993', true],
  })
})

t.test('settings', async (t) => {
  const listeners = async (file: string | undefined, variables = {}) =>
    (await loadSetup(file, variables)).settings.listeners
  t.match((await loadSetup(undefined, {})).properties, {
    'bootstrap.servers': 'localhost:9092',
    'group.id': 'penstock',
  })
  t.equal(await listeners(undefined), 'http://127.0.0.1:8083')
  t.equal(await listeners(fileWith(t, '')), 'http://127.0.0.1:8083')
  t.equal(await listeners(fileWith(t, 'rest.advertised.host.name=')), 'http://127.0.0.1:8083')
  t.equal(await listeners(fileWith(t, 'rest.auth.admin.user.ada=secret')), 'http://:8083')
  t.equal(
    await listeners(undefined, { CONNECT_REST_PORT: '9000', CONNECT_REST_ADVERTISED_HOST_NAME: 'a' }),
    'http://:9000',
  )
  t.equal(await listeners(undefined, { CONNECT_REST_PORT: 'tcp://10.0.0.1:8083' }), 'http://127.0.0.1:8083')

  const file = fileWith(
    t,
    'group.id=a\ntopic.tracking.enable=FALSE\nplugin.path=x, y,\nlog.level=warn\nrest.advertised.port=',
  )
  t.match((await loadSetup(file, { CONNECT_GROUP_ID: 'b ' })).settings, {
    'group.id': 'b',
    'topic.tracking.enable': false,
    'plugin.path': { length: 2, 1: /^y$/ },
    'log.level': 'WARN',
    'session.timeout.ms': 6000,
    'rest.advertised.port': null,
  })
  t.strictSame(withVariables({ values: {}, origins: new Map() }, { CONNECT_A_B__C___D: '1', OTHER: '2' }).values, {
    'a.b_c-d': '1',
  })

  const wrong = fileWith(
    t,
    'session.timeout.ms=12abc\n\ntopic.tracking.enable=no\npipeline.threads=0\nrest.auth.root.user.a=b',
  )
  const error = await loadSetup(wrong, { CONNECT_LISTENERS: '8083' }).catch((error) => error)
  for (const line of [
    /line 1: Invalid value 12abc/,
    /line 3: Invalid value no/,
    /line 4: .*threads/,
    /line 5: rest\.auth/,
    /^CONNECT_LISTENERS: /m,
  ]) {
    t.match(error.message, line)
  }
  await t.rejects(
    loadSetup(fileWith(t, 'security.protocol=SASL_SSL'), {}),
    /^sasl\.kerberos\.service\.name: .*sasl\.mechanism/,
  )
  const guarded =
    'rest.extension.classes=org.apache.kafka.connect.rest.basic.auth.extension.BasicAuthSecurityRestExtension'
  await t.rejects(loadSetup(fileWith(t, guarded), {}), /line 1: .*Java security extension/)
  await t.rejects(loadSetup(fileWith(t, 'rest.auth.admin.user.a=${env:UNSET}'), {}), /no config provider resolved/)
})

t.test('the advertised address', async (t) => {
  const none = { protocol: null, host: null, port: null }
  const both = parseListeners('HTTPS://[::1]:8443, http://a:8083')
  t.strictSame(identityOf(both, none), { id: 'a:8083', url: 'http://a:8083' })
  t.equal(identityOf(both, { ...none, protocol: 'https' }).url, 'https://[::1]:8443')
  t.equal(identityOf(parseListeners('http://:1'), { ...none, host: 'b', port: 2 }).id, 'b:2')
})

t.test('config providers', async (t) => {
  const folder = t.testdir({
    open: { 'db.properties': 'password = from-a-file\n', token: 'from-a-folder\n' },
    'open-not': { 'db.properties': 'password=out-of-bounds' },
  })
  const [open, closed] = [join(folder, 'open'), join(folder, 'open-not')]
  symlinkSync(join(closed, 'db.properties'), join(open, 'link'))
  const secrets = new Secrets()
  const properties = {
    'config.providers': 'file, dir,env',
    'config.providers.file.class': 'org.apache.kafka.common.config.provider.FileConfigProvider',
    'config.providers.file.param.allowed.paths': open,
    'config.providers.dir.class': 'DirectoryConfigProvider',
    'config.providers.dir.param.allowed.paths': open,
    'config.providers.env.class': 'EnvVarConfigProvider',
    'config.providers.env.param.allowlist.pattern': 'DB_.*',
  }
  const providers = new ConfigProviders(
    properties,
    { DB_USER: '$& ${env:DB_USER}', MY_DB_KEY: 'no' },
    secrets,
    findProvider,
  )
  const resolve = async (text: string) => (await providers.resolve({ key: text })).key

  t.equal(
    await resolve(`a \${file:${open}/db.properties:password} b \${dir:${open}:token}`),
    'a from-a-file b from-a-folder',
  )
  t.equal(await resolve('${env:DB_USER}'), '$& ${env:DB_USER}', 'a value is text, and is not resolved again')
  for (const left of [
    `file:${closed}/db.properties:password`,
    `file:${open}/../open-not/db.properties:password`,
    `file:${open}/link:password`,
    `file:${open}/db.properties:constructor`,
    `dir:${open}:../open-not/db.properties`,
    `dir:${open}:link`,
    `dir:${open}:absent`,
    'env:MY_DB_KEY',
    'nowhere:key',
    'topic',
  ]) {
    t.equal(await resolve(`\${${left}}`), `\${${left}}`, `${left.replace(folder, '')} is left as it is`)
  }
  await t.rejects(resolve(`\${file:${open}/absent:password}`), /placeholder in key cannot be resolved: Cannot read/)
  t.equal(secrets.hide('Wrong: from-a-file!'), 'Wrong: [hidden]!')
})

t.test('logging', async (t) => {
  const lines: Record<string, unknown>[] = []
  const secrets = new Secrets()
  for (const secret of ['p@ss "word"', 'bank', '1', 'a whole file '.repeat(50_000)]) secrets.add(secret)
  const logging = new Logging('INFO', secrets, { write: (line) => void lines.push(JSON.parse(line)) })
  const [task, other] = [logging.logger('a.task', { connector: 'c' }), logging.logger('ab')]

  task.info(
    { error: new Error('no p@ss "word"'), deep: [{ url: 'p%40ss%20%22word%22' }], at: 5n },
    '%d: bank, banker, 1',
  )
  t.match(lines.pop(), {
    level: 'info',
    logger: 'a.task',
    connector: 'c',
    error: /^Error: no \[hidden\]\n/,
    deep: [{ url: /^\[hidden\]$/ }],
    msg: '%d: [hidden], banker, 1',
  })
  t.strictSame(logging.setLevel('a', 'DEBUG'), ['a', 'a.task'])
  for (const log of [task, other, logging.logger('a.later')]) log.debug('x')
  t.strictSame(
    lines.splice(0).map(({ logger }) => logger),
    ['a.task', 'a.later'],
  )
  logging.setLevel('root', 'OFF')
  task.error('x')
  t.strictSame(lines, [])
})

t.test('a large heap may double between full collections, and a small one may reach 96 MB', async (t) => {
  const percents = [8, 32, 48, 500, Infinity].map((megabytes) => growthPercent(megabytes * 2 ** 20))
  t.same(percents, [300, 200, 100, 100, 100])
})
