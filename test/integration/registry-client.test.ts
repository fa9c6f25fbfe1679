import { execFileSync } from 'node:child_process'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { toFault } from '../../sdk/index.ts'
import { freePort } from '../support/services.ts'
import { until } from '../support/wait.ts'
import { createConverter } from '../unit/converters/create.ts'
import { framed, startRegistryStub } from './registry-stub.ts'

const confluent = (url, config = {}, role?) =>
  createConverter('avro.AvroConverter', { 'schema.registry.url': url, ...config }, role)

/** The value, or else the kind of fault as the runtime would see it. */
const outcome = (convert, ...input) =>
  Promise.resolve()
    .then(() => convert(...input))
    .then(
      ({ value }) => value,
      (error) => toFault(error, 'bad-record').kind,
    )

t.test('asks once for a schema, and from then on does not wait', async (t) => {
  const registry = await startRegistryStub(t)
  const record = framed(registry.register('"int"'), [14])
  const convert = await confluent(`${registry.url}/`)
  t.strictSame(registry.requests, [], 'creating it asks nothing')
  const [first] = await Promise.all([convert(record, 'a b'), convert(record, 'a b')])
  t.strictSame(convert(record, 'a b'), { schema: { type: 'int32', optional: false }, value: 7 })
  t.strictSame(
    registry.requests.map(({ url }) => url),
    ['/schemas/ids/1?subject=a%20b-value'],
  )
  t.equal((await convert(record, 'other')).schema, first.schema)
  t.strictSame(convert(null), { schema: null, value: null })
})

t.test("a topic's subject picks among contexts, and is not needed", async (t) => {
  const registry = await startRegistryStub(t)
  const record = framed(registry.register('"int"'), [14])
  registry.intercept = ({ url }) => {
    if (url.endsWith('=longs-value')) return { body: { schema: '"long"' } }
    return url.includes('?') ? { status: 404, body: { error_code: 40403 } } : undefined
  }
  const convert = await confluent(registry.url)
  t.strictSame([await outcome(convert, record, 'ints'), await outcome(convert, record, 'longs')], [7, 7n])
})

t.test('ids and GUIDs, in the record and in headers', async (t) => {
  const registry = await startRegistryStub(t)
  const id = framed(registry.register('"int"'))
  registry.routes.set('/schemas/guids/00112233-4455-6677-8899-aabbccddeeff', { schema: '"long"' })
  const guid = Buffer.from('0100112233445566778899aabbccddeeff', 'hex')
  const convert = await confluent(registry.url, {}, 'key')
  const withHeader = (key, bytes) => outcome(convert, Buffer.of(14), 'topic', [{ key, bytes }])
  t.equal(await outcome(convert, Buffer.concat([guid, Buffer.of(14)])), 7n)
  t.equal(await withHeader('__key_schema_id', id), 7)
  t.equal(await withHeader('__key_schema_id', guid), 7n)
  t.equal(await withHeader('__value_schema_id', id), 'bad-record')
  t.equal(await withHeader('__key_schema_id', guid.subarray(0, 9)), 'bad-record')
  for (const text of ['', '\0\0', '{"a":1}']) t.throws(() => convert(text), /Unknown magic byte/)
})

t.test("no failure of the registry is the record's fault, and none is remembered", async (t) => {
  const registry = await startRegistryStub(t)
  const record = framed(registry.register('"int"'), [14])
  for (const [reply, kind] of [
    [{ status: 503 }, 'retriable'],
    [{ status: 500, body: { error_code: 50001 } }, 'retriable'],
    [{ status: 429 }, 'retriable'],
    [{ status: 302 }, 'retriable'],
    [{ status: 404, body: 'default backend' }, 'retriable'],
    [{ status: 404, body: { error_code: 404 } }, 'retriable'],
    [{ body: '<html>Down for maintenance' }, 'retriable'],
    ['cut', 'retriable'],
    [{ status: 401 }, 'fatal'],
    [{ status: 403 }, 'fatal'],
    [{ body: { schema: '"int"', references: 5 } }, 'fatal'],
    [{ body: ' '.repeat(17 * 2 ** 20) }, 'fatal'],
    [{ body: { schema: '"int"', references: [{ name: 'a', subject: 'gone', version: 1 }] } }, 'fatal'],
    [{ body: { schema: '"int"', ruleSet: { domainRules: [{ kind: 'TRANSFORM', mode: 'WRITEREAD' }] } } }, 'fatal'],
  ]) {
    const convert = await confluent(registry.url)
    registry.intercept = ({ url }) => (url.startsWith('/schemas') ? reply : undefined)
    t.equal(await outcome(convert, record), kind, JSON.stringify(reply).slice(0, 80))
    registry.intercept = () => undefined
    t.equal(await outcome(convert, record), 7)
  }
  registry.intercept = () => 'hang'
  const impatient = await confluent(registry.url, { 'http.read.timeout.ms': '50' })
  await t.rejects(impatient(record), { name: 'RetriableError', message: /no answer within 50 ms/ })
})

t.test("a proxy's 404 in the middle of a lookup is an outage too", async (t) => {
  const registry = await startRegistryStub(t)
  const failing =
    (part) =>
    ({ url }) =>
      url.includes(part) ? { status: 404, body: 'default backend' } : undefined
  registry.intercept = failing('?subject=')
  const record = framed(registry.register('"int"'), [14])
  t.equal(await outcome(await confluent(registry.url), record), 'retriable', "not another context's schema")

  registry.intercept = failing('/references')
  registry.routes.set('/apis/registry/v3/ids/contentIds/5', { type: 'array', items: 'a.Suit' })
  const config = { 'apicurio.registry.url': `${registry.url}/apis/registry/v3` }
  const convert = await createConverter('converter.AvroConverter', config)
  t.equal(await outcome(convert, framed(5, [0])), 'retriable', 'not a schema with no references')
})

t.test('an id that the registry does not know, or of another format, is a bad record', async (t) => {
  const registry = await startRegistryStub(t)
  const convert = await confluent(registry.url)
  await t.rejects(convert(framed(1, [14])), { name: 'BadRecordError', message: /has no schema 1/ })
  registry.register('"int"')
  t.ok(await until(async () => (await outcome(convert, framed(1, [14]))) === 7), 'until it does')
  await t.rejects(
    convert(framed(registry.register('{}', { schemaType: 'JSON' }))),
    /is JSON, but the converter reads AVRO/,
  )
})

t.test('several URLs', async (t) => {
  const [lagging, current] = [await startRegistryStub(t), await startRegistryStub(t)]
  const down = `http://127.0.0.1:${await freePort()}`
  const record = framed(current.register('"int"'), [14])
  t.equal(await outcome(await confluent(`${down}, ${lagging.url},${current.url}`), record), 7)
  t.equal(
    await outcome(await confluent(`${lagging.url},${down}`), record),
    'retriable',
    'the one that is down may know',
  )
})

t.test('credentials', async (t) => {
  const registry = await startRegistryStub(t)
  const record = framed(registry.register('"int"'), [14])
  const sent = async (config, url = registry.url) => {
    await (
      await confluent(url, config)
    )(record)
    return registry.requests.at(-1).headers
  }
  const basic = `Basic ${btoa('ann:p@ss:1')}`
  const withPassword = registry.url.replace('//', '//ann:p%40ss:1@')
  t.equal((await sent({})).authorization, undefined)
  t.equal((await sent({}, withPassword)).authorization, basic)
  t.equal(
    (await sent({ 'basic.auth.credentials.source': 'user_info', 'basic.auth.user.info': 'ann:p@ss:1' })).authorization,
    basic,
  )
  t.equal((await sent({ 'schema.registry.basic.auth.user.info': 'ann:p@ss:1' })).authorization, basic)
  t.equal((await sent({ 'bearer.auth.token': 'abc' })).authorization, 'Bearer abc')

  registry.routes.set('/token', { access_token: 'issued', expires_in: 300 })
  const oauth = {
    'bearer.auth.credentials.source': 'OAUTHBEARER',
    'bearer.auth.issuer.endpoint.url': `${registry.url}/token`,
    'bearer.auth.client.id': 'ann',
    'bearer.auth.client.secret': 'p@ss:1',
    'bearer.auth.scope': 'a b',
    'bearer.auth.logical.cluster': 'lsrc-1',
  }
  t.match(await sent(oauth), { authorization: 'Bearer issued', 'target-sr-cluster': 'lsrc-1' })
  t.match(registry.requests.at(-2), {
    headers: { authorization: basic },
    body: 'grant_type=client_credentials&scope=a+b',
  })
  for (const [status, kind] of [
    [503, 'retriable'],
    [400, 'fatal'],
    [401, 'fatal'],
  ]) {
    registry.intercept = ({ url }) => (url === '/token' ? { status } : undefined)
    t.equal(await outcome(await confluent(registry.url, oauth), record), kind)
  }

  registry.intercept = () => ({ status: 401 })
  const fault = await (await confluent(withPassword))(record).catch(toFault)
  t.match(fault, { message: /status 401/, hint: /credentials/ })
  t.notMatch(JSON.stringify(fault), /p(@|%40)ss/)
})

t.test('a config that cannot work is refused, key by key', async (t) => {
  const keys = (url, config?) => confluent(url, config).catch(({ problems }) => problems.map(({ key }) => key))
  const url = `http://127.0.0.1:${await freePort()}`
  t.strictSame(await keys('registry:8081', { 'use.latest.version': 'true' }), [
    'schema.registry.url',
    'use.latest.version',
  ])
  t.strictSame(await keys(url, { 'basic.auth.credentials.source': 'USER_INFO' }), ['basic.auth.user.info'])
  t.equal((await keys(url, { 'bearer.auth.credentials.source': 'OAUTHBEARER' })).length, 3)
  await t.rejects(
    confluent(url, { 'schema.registry.ssl.truststore.location': join(t.testdir(), 'none') }),
    /truststore/,
  )
})

t.test('TLS, with a certificate on each side', async (t) => {
  const folder = t.testdir()
  const identity = (name) => {
    const [key, cert] = [join(folder, `${name}.key`), join(folder, `${name}.pem`)]
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name}`.split(' ')
    const names = name === 'server' ? ['-addext', 'subjectAltName=IP:127.0.0.1'] : []
    execFileSync('openssl', [...request, ...names, '-keyout', key, '-out', cert], { stdio: 'ignore' })
    return { key: readFileSync(key, 'utf8'), cert: readFileSync(cert, 'utf8') }
  }
  const [server, client, misnamed] = ['server', 'client', 'misnamed'].map(identity)
  const read = async (served, ssl) => {
    const registry = await startRegistryStub(t, { ...served, ca: client.cert, requestCert: true })
    const config = Object.entries(ssl).map(([key, value]) => [`schema.registry.ssl.${key}`, value])
    return outcome(await confluent(registry.url, Object.fromEntries(config)), framed(registry.register('"int"'), [14]))
  }
  const keystore = { 'keystore.key': client.key, 'keystore.certificate.chain': client.cert }
  const truststore = { 'truststore.location': join(folder, 'server.pem') }
  t.equal(await read(server, { ...keystore, ...truststore }), 7)
  t.equal(await read(server, keystore), 'retriable', 'an untrusted server')
  t.equal(await read(server, truststore), 'retriable', 'no client certificate')
  const trusting = { ...keystore, 'truststore.certificates': misnamed.cert }
  t.equal(await read(misnamed, trusting), 'retriable', 'another name')
  t.equal(await read(misnamed, { ...trusting, 'endpoint.identification.algorithm': '' }), 7)
})

t.test("Apicurio's references and its v3 defaults", async (t) => {
  const registry = await startRegistryStub(t)
  const suit = { type: 'enum', name: 'a.Suit', symbols: ['A', 'B'] }
  for (const [version, path, content, frame] of [
    ['v2', 'globalIds', '', [0, 0, 0, 0, 0, 0, 0, 0, 5]],
    ['v3', 'contentIds', '/content', [0, 0, 0, 0, 5]],
  ]) {
    const api = `/apis/registry/${version}`
    registry.routes.set(`${api}/ids/${path}/5`, { type: 'array', items: 'a.Suit' })
    registry.routes.set(`${api}/ids/${path}/5/references`, [
      { groupId: null, artifactId: 'a/b', version: '1', name: 'a.Suit' },
    ])
    registry.routes.set(`${api}/groups/default/artifacts/a%2Fb/versions/1${content}`, suit)
    const config = {
      'apicurio.registry.url': registry.url + api,
      'apicurio.auth.username': 'ann',
      'apicurio.auth.password': 'pw',
    }
    const convert = await createConverter('converter.AvroConverter', config)
    t.strictSame(await outcome(convert, Buffer.of(...frame, 2, 2, 0)), ['B'], version)
    t.equal(registry.requests.at(-1).headers.authorization, `Basic ${btoa('ann:pw')}`)
  }
})
