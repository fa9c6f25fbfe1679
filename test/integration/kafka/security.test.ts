import { createPrivateKey } from 'node:crypto'
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { inspect } from 'node:util'
import kafkajs from 'kafkajs'
import t, { type Test } from 'tap'
import type { SecuredKafkaAddress } from '../../../dev/services/servers/kafka-secured.ts'
import { createKafkaClient, type ClientProperties } from '../../../runtime/kafka/index.ts'
import { readTlsOptions } from '../../../sdk/index.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { anyServer, freePort } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { connect, newTopic, numbers, readAll, signal, silent, texts, valuesOf } from './support.ts'
import { watchConsumer, watchFetcher, write } from './support.ts'

const secured = await anyServer<SecuredKafkaAddress>(t, 'kafka-secured')
const { ports, storePassword, keyPassword, passwords } = secured
const store = (name: string) => join(secured.stores, name)
const at = (port: number, protocol: string) => ({
  'bootstrap.servers': `127.0.0.1:${port}`,
  'security.protocol': protocol,
})
const trust = { 'ssl.truststore.location': store('trust.jks') }
const keystore = (name: string) => ({ 'ssl.keystore.location': store(name), 'ssl.keystore.password': storePassword })
const login = (mechanism: string, options: string) => ({
  'sasl.mechanism': mechanism,
  'sasl.jaas.config': `some.LoginModule required ${options};`,
})
const asAdmin = `username="admin" password="${passwords.admin}"`
const clusterId = await connect(t, { 'bootstrap.servers': secured.bootstrap }).clusterId(signal)

async function accepted(t: Test, properties: ClientProperties, name: string) {
  t.equal(await connect(t, properties).clusterId(signal), clusterId, name)
}

/** Every password here ends in "-secret". */
async function refused(t: Test, properties: ClientProperties, expected: object) {
  const error = await connect(t, properties)
    .clusterId(signal)
    .catch((fault) => fault)
  t.match(error, { name: 'FatalError', ...expected }, error.message)
  t.notMatch(inspect(error, { depth: 9 }), /-secret/)
}

t.test('TLS', async (t) => {
  const tls = at(ports.tls, 'ssl')
  const ca = readFileSync(store('ca.pem'), 'utf8')
  const withPassword = { 'ssl.truststore.password': storePassword }
  await accepted(t, { ...tls, ...trust }, 'JKS, with no password')
  await accepted(t, { ...tls, ...trust, ...withPassword, 'ssl.enabled.protocols': 'TLSv1.2' }, 'JKS')
  await accepted(t, { ...tls, 'ssl.truststore.location': store('trust.p12'), ...withPassword }, 'PKCS12')
  await accepted(t, { ...tls, 'ssl.truststore.certificates': ca.replace(/\s+/g, ' ') }, 'PEM on one line')
  writeFileSync(store('saved.pem'), `\ufeff${ca.replace(/\r?\n/g, ' \r\n')}`)
  await accepted(t, { ...tls, 'ssl.truststore.location': store('saved.pem') }, 'PEM with a BOM and CRLF')

  await refused(t, tls, { message: /TLS with Kafka .* certificate/, hint: /ssl.truststore/ })
  for (const name of ['trust.jks', 'trust.p12']) {
    const wrong = { 'ssl.truststore.location': store(name), 'ssl.truststore.password': 'wrong-secret' }
    await refused(t, { ...tls, ...wrong }, { message: /ssl.truststore.location .* password is wrong/ })
  }
  await refused(t, { ...tls, 'ssl.truststore.location': store('none.jks') }, { message: /no such file/ })
  await refused(t, { ...tls, 'ssl.truststore.location': store('server.properties') }, { message: /format is unknown/ })
  await refused(t, at(ports.tls, 'PLAINTEXT'), { message: /expects TLS/ })

  const byOtherName = { ...tls, ...trust, 'bootstrap.servers': `localhost:${ports.tls}` }
  await refused(t, byOtherName, { hint: /ssl.endpoint.identification.algorithm/ })
  const anyName = { 'ssl.endpoint.identification.algorithm': '' }
  await accepted(t, { ...byOtherName, ...anyName }, 'another name, with the check off')
  await refused(t, { ...tls, ...anyName }, { hint: /ssl.truststore/ })
})

t.test('mutual TLS', async (t) => {
  const mutual = { ...at(ports.mutual, 'SSL'), ...trust }
  await accepted(t, { ...mutual, ...keystore('client.p12') }, 'PKCS12')
  await accepted(t, { ...mutual, ...keystore('client-legacy.p12') }, "PKCS12 with Java 8's ciphers")
  await accepted(t, { ...mutual, ...keystore('broker.p12') }, 'PKCS12 with an RSA key')
  await accepted(t, { ...mutual, ...keystore('client.jks'), 'ssl.key.password': keyPassword }, 'JKS')
  const { key, cert } = (await readTlsOptions(keystore('client.p12'))) as { key: string; cert: string }
  await accepted(t, { ...mutual, 'ssl.keystore.key': key, 'ssl.keystore.certificate.chain': cert }, 'PEM')
  const encrypted = createPrivateKey(key).export({
    type: 'pkcs8',
    format: 'pem',
    cipher: 'aes128',
    passphrase: keyPassword,
  })
  writeFileSync(store('client.pem'), cert + encrypted)
  await accepted(t, { ...mutual, ...keystore('client.pem'), 'ssl.key.password': keyPassword }, 'encrypted PEM')

  for (const name of ['client.jks', 'client.pem']) {
    await refused(t, { ...mutual, ...keystore(name) }, { message: /ssl.key.password does not open its key/ })
  }
  await refused(t, { ...mutual, ...keystore('trust.jks') }, { message: /holds no private key/ })
  await refused(t, mutual, { hint: /client certificate/ })
})

t.test('PLAIN and SCRAM', async (t) => {
  const saslTls = { ...at(ports.saslTls, 'SASL_SSL'), ...trust }
  for (const mechanism of ['plain', 'SCRAM-SHA-256', 'SCRAM-SHA-512']) {
    await accepted(t, { ...saslTls, ...login(mechanism, asAdmin) }, mechanism)
    const wrong = login(mechanism, 'username="admin" password="wrong-secret"')
    await refused(t, { ...saslTls, ...wrong }, { message: /refused the login/, hint: /sasl.jaas.config/ })
  }
  await refused(t, { ...saslTls, ...login('AWS_MSK_IAM', '') }, { message: /refused the login.*mechanism/ })
  const noLogin = connect(t, { ...at(ports.sasl, 'PLAINTEXT'), 'default.api.timeout.ms': '1' })
  await t.rejects(noLogin.clusterId(signal), { name: 'RetriableError', message: /check that security.protocol/ })

  const client = connect(t, { ...saslTls, ...login('SCRAM-SHA-512', asAdmin) })
  const topic = await newTopic(client)
  const values = numbers(2000).map((number) => number.padEnd(3000, number))
  await write(client, topic, values)
  const { fetcher, chunks, reached } = watchFetcher(client)
  fetcher.add({ topic, partition: 0 }, 0n)
  await until(() => reached(2000))
  t.ok(`${await valuesOf(chunks)}` === `${values}`, 'replies of megabytes come whole through TLS')
})

t.test('OAUTHBEARER', async (t) => {
  const requests: string[] = []
  let fault: 'outage' | 'expired' | undefined
  const endpoint = createServer(await readTlsOptions(keystore('broker.p12')), async (request, reply) => {
    requests.push(await text(request))
    const known = request.headers.authorization === `Basic ${btoa('app:app-secret')}`
    const now = Math.floor(Date.now() / 1000)
    const claims = { sub: 'admin', iat: now - 100, exp: now + (fault === 'expired' ? -50 : 3600) }
    const jwt = [{ alg: 'none' }, claims].map((part) => `${Buffer.from(JSON.stringify(part)).toString('base64url')}.`)
    reply.statusCode = fault === 'outage' ? 503 : known ? 200 : 401
    const refusal = { error: 'invalid_client', error_description: 'wrong-secret' }
    reply.end(JSON.stringify(known ? { access_token: jwt.join(''), expires_in: 3600 } : refusal))
  })
  const port = await freePort()
  await once(endpoint.listen(port, '127.0.0.1'), 'listening')
  t.teardown(() => endpoint.close())
  const oauth = (secret: string) => ({
    ...at(ports.sasl, 'SASL_PLAINTEXT'),
    ...login(
      'OAUTHBEARER',
      `clientId=app clientSecret='${secret}' scope="a b" extension_pool="p" ssl.truststore.location="${store('ca.pem')}"`,
    ),
    'sasl.oauthbearer.token.endpoint.url': `https://127.0.0.1:${port}/token?key=query-secret`,
  })

  await refused(t, oauth('wrong-secret'), { message: /token endpoint .* 401 \(invalid_client\)/ })
  fault = 'expired'
  await refused(t, oauth('app-secret'), { message: /refused the login.*invalid_token/ })
  fault = 'outage'
  const hasty = connect(t, { ...oauth('app-secret'), 'default.api.timeout.ms': '1' })
  await t.rejects(hasty.clusterId(signal), { name: 'RetriableError', message: /answered 503/ })
  fault = undefined

  const ended: object[] = []
  const clients = [oauth('app-secret'), { ...at(ports.sasl, 'SASL_PLAINTEXT'), ...login('PLAIN', asAdmin) }].map(
    (config) =>
      createKafkaClient(
        { ...config, 'default.api.timeout.ms': '90000' },
        { ...silent, debug: (why) => ended.push(why) },
      ),
  )
  t.teardown(() => clients.map((client) => client.close()))
  requests.length = 0
  const topic = await newTopic(clients[0])
  const readers = clients.map((client) => watchFetcher(client))
  for (const { fetcher } of readers) fetcher.add({ topic, partition: 0 }, 0n)
  await until(() => readers.every(({ idle }) => idle.get(0) > 4), 'longer than a login lasts')
  t.same(ended, [], 'a connection logs in again before the broker ends it')
  t.same(requests, ['grant_type=client_credentials&scope=a+b'], 'one token serves every login')
})

t.test('the ACLs that the guide lists are enough, and a missing one is named', async (t) => {
  const { AclOperationTypes: Operation, AclResourceTypes: Resource, AclPermissionTypes, ResourcePatternTypes } = kafkajs
  const { admin } = await connectKafka(t, secured.bootstrap)
  const owner = connect(t, { 'bootstrap.servers': secured.bootstrap })
  const limited = login('PLAIN', `username=limited password="${passwords.limited}"`)
  const client = connect(t, { ...at(ports.saslTls, 'SASL_SSL'), ...trust, ...limited })
  const allow = (resourceType: number, resourceName: string, ...operations: number[]) => {
    const rule = { principal: 'User:limited', host: '*', permissionType: AclPermissionTypes.ALLOW }
    const resource = { resourceType, resourceName, resourcePatternType: ResourcePatternTypes.LITERAL }
    return admin.createAcls({ acl: operations.map((operation) => ({ ...rule, ...resource, operation })) })
  }
  const [data, internal, groupId] = [await newTopic(owner), uniqueName('internal'), uniqueName('group')]
  const partition = { topic: data, partition: 0 }

  await t.rejects(client.topics([data], signal), { code: 'TOPIC_AUTHORIZATION_FAILED', message: data })
  const reading = watchFetcher(client)
  reading.fetcher.add(partition, 0n)
  t.match(await until(() => reading.failures[0]), { code: 'TOPIC_AUTHORIZATION_FAILED', hint: /Grant/ })
  const outsider = watchConsumer(client, { groupId, subscription: () => true })
  t.match(await until(() => outsider.failure), { code: 'GROUP_AUTHORIZATION_FAILED', message: groupId })

  await allow(Resource.TOPIC, data, Operation.READ)
  await allow(Resource.GROUP, groupId, Operation.READ, Operation.DELETE)
  await allow(Resource.TOPIC, internal, Operation.READ, Operation.WRITE, Operation.DESCRIBE_CONFIGS, Operation.CREATE)
  await until(() => newTopic(client, 1, {}, internal))
  t.equal((await client.topicConfig(internal, signal)).get('cleanup.policy'), 'delete')
  await write(client, internal, ['x'])
  t.same(texts(await readAll(client, internal)), ['x'])
  t.equal(await client.createTopic({ name: data, partitions: 1, replicationFactor: 1 }, signal), false)
  await t.rejects(write(client, data, ['x']), { code: 'TOPIC_AUTHORIZATION_FAILED' })

  const consumer = watchConsumer(client, { groupId, instanceId: 'task-0', subscription: (name) => name !== internal })
  t.same(await until(consumer.held), [`${data}-0`])
  t.equal(await consumer.group.commit([{ ...partition, offset: 0n, metadata: '' }], signal), true)
  await consumer.group.leave(signal)
  t.equal((await client.committedOffsets(groupId, signal)).length, 1)
  await client.deleteOffsets(groupId, [partition], signal)
  await client.deleteGroup(groupId, signal)
})
