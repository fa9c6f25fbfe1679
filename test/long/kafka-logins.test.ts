import { generateKeyPairSync } from 'node:crypto'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { pathToFileURL } from 'node:url'
import { decodeProtectedHeader, jwtVerify, UnsecuredJWT } from 'jose'
import t from 'tap'
import { quickStart } from '../../dev/services/java.ts'
import { run } from '../../dev/services/run.ts'
import type { KafkaAddress } from '../../dev/services/servers/kafka.ts'
import { type KdcAddress, kerberosTool } from '../../dev/services/servers/kdc.ts'
import { openLedger } from '../integration/cluster/ledger.ts'
import { connect, newTopic, signal } from '../integration/kafka/support.ts'
import { connectKafka } from '../support/kafka.ts'
import { freePort, privateServer } from '../support/services.ts'
import { startWorker } from '../support/worker.ts'

const kdc = await privateServer<KdcAddress>(t, 'kdc', { principals: ['kafka/127.0.0.1', 'admin', 'nobody', 'late'] })
const { realm, config, keytabs } = kdc.address
process.env.KRB5_CONFIG = config
const KRB5 = 'com.sun.security.auth.module.Krb5LoginModule required'
const withKeytab = (name: string, keytab = keytabs[name]) =>
  `${KRB5} useKeyTab=true storeKey=true keyTab="${keytab}" principal="${name}@${realm}"`
const saslPort = await freePort()
const broker = await privateServer<KafkaAddress>(t, 'kafka', {
  jvmFlags: [...quickStart, `-Djava.security.krb5.conf=${config}`],
  properties: ({ port, controllerPort }) => ({
    listeners: `PLAINTEXT://127.0.0.1:${port},SASL://127.0.0.1:${saslPort},CONTROLLER://127.0.0.1:${controllerPort}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,SASL:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT',
    'sasl.enabled.mechanisms': 'GSSAPI,OAUTHBEARER',
    'sasl.kerberos.service.name': 'kafka',
    'listener.name.sasl.gssapi.sasl.jaas.config': `${withKeytab('kafka/127.0.0.1')} isInitiator=false;`,
    'listener.name.sasl.oauthbearer.sasl.jaas.config':
      'org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
    'authorizer.class.name': 'org.apache.kafka.metadata.authorizer.StandardAuthorizer',
    'super.users': 'User:ANONYMOUS;User:admin',
  }),
})
const sasl = { 'bootstrap.servers': `127.0.0.1:${saslPort}`, 'security.protocol': 'SASL_PLAINTEXT' }
const saved = (name: string, content: string | Buffer) => {
  writeFileSync(join(kdc.directory, name), content)
  return join(kdc.directory, name)
}

t.test('Kerberos', async (t) => {
  const as = (entry: string, more = {}) =>
    connect(t, { ...sasl, 'sasl.kerberos.service.name': 'kafka', 'sasl.jaas.config': `${entry};`, ...more })
  const [admin, nobody] = await Promise.allSettled([
    newTopic(as(withKeytab('admin'))),
    newTopic(as(withKeytab('nobody'))),
  ])
  t.match([admin, nobody], [{ status: 'fulfilled' }, { reason: { code: 'TOPIC_AUTHORIZATION_FAILED' } }], 'two at once')

  const cache = `FILE:${join(kdc.directory, 'tickets')}`
  await run(await kerberosTool('kinit'), ['-c', cache, '-k', '-t', keytabs.admin, 'admin'])
  t.ok(await newTopic(as(`${KRB5} useTicketCache=true ticketCache="${cache}"`)), 'a ticket cache')

  const refused = { name: 'FatalError', message: /Kerberos gives no ticket/, hint: /keytab/ }
  await t.rejects(as(withKeytab('admin', keytabs.nobody)).clusterId(signal), refused, "another's keytab")
  await t.rejects(as(withKeytab('admin', 'none.keytab')).clusterId(signal), { ...refused, message: /none.keytab/ })
  const misnamed = as(withKeytab('admin'), { 'sasl.kerberos.service.name': 'other' })
  await t.rejects(misnamed.clusterId(signal), { ...refused, message: /other\/127.0.0.1.*not found/ })

  await kdc.stop()
  const hasty = as(withKeytab('late'), { 'default.api.timeout.ms': '1' })
  await t.rejects(
    hasty.clusterId(signal),
    { name: 'RetriableError', message: /KDC/ },
    'a KDC that is away is an outage',
  )
  await kdc.start()
  t.ok(await hasty.clusterId(signal))
})

t.test("a worker logs in by the JAAS file and the krb5.conf that Java's options name", async (t) => {
  const jaas = saved(
    'jaas.conf',
    `\ufeffClient { ${withKeytab('nobody')}; };\r\nKafkaClient{\r\n ${withKeytab('admin')} serviceName=kafka;};\r\n`,
  )
  const ledger = await openLedger(t, 1, await connectKafka(t, broker.address.bootstrap))
  const worker = await startWorker(t, {
    bootstrap: sasl['bootstrap.servers'],
    properties: { 'security.protocol': 'SASL_PLAINTEXT', 'consumer.security.protocol': 'SASL_PLAINTEXT' },
    env: {
      KRB5_CONFIG: saved('empty.conf', '[libdefaults]\ndns_lookup_kdc = false\ndns_canonicalize_hostname = false\n'),
      KAFKA_OPTS: `-Xmx1g -Djava.security.auth.login.config=${jaas} -Djava.security.krb5.conf=${config}`,
    },
  })
  await worker.create('a', ledger.config)
  await ledger.send(3)
  await ledger.isExact(t, 'and so does its task')
})

t.test("OAuth's grants", async (t) => {
  const token = new UnsecuredJWT({ sub: 'admin' }).setIssuedAt('-1 minute').setExpirationTime('1 hour').encode()
  let asked: Record<string, string>
  const endpoint = createServer(async (request, reply) => {
    const { authorization } = request.headers
    asked = { ...Object.fromEntries(new URLSearchParams(await text(request))), ...(authorization && { authorization }) }
    reply.end(JSON.stringify({ access_token: token }))
  })
  const port = await freePort()
  await once(endpoint.listen(port, '127.0.0.1'), 'listening')
  t.teardown(() => endpoint.close())
  const logIn = (keys: Record<string, string>) => {
    const given = Object.entries({ 'token.endpoint.url': `http://127.0.0.1:${port}/`, ...keys })
    const prefixed = Object.fromEntries(given.map(([key, value]) => [`sasl.oauthbearer.${key}`, value]))
    return newTopic(connect(t, { ...sasl, 'sasl.mechanism': 'OAUTHBEARER', ...prefixed }))
  }
  const bearer = { 'jwt.retriever.class': 'org.apache.kafka.common.security.oauthbearer.JwtBearerJwtRetriever' }
  const pem = { type: 'pkcs8', format: 'pem' } as const

  const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 })
  const locked = saved('rsa.pem', rsa.privateKey.export({ ...pem, cipher: 'aes128', passphrase: 'key-secret' }))
  const signed = {
    ...bearer,
    scope: 'a b',
    'assertion.private.key.file': locked,
    'assertion.private.key.passphrase': 'key-secret',
    'assertion.claim.sub': 'app',
    'assertion.claim.aud': 'overridden',
    'assertion.claim.exp.seconds': '100',
    'assertion.template.file': saved(
      'template.json',
      '\ufeff{"header":{"kid":"k1"},"payload":{"aud":"idp","exp":1}}\r\n',
    ),
  }
  await logIn(signed)
  const { assertion, ...rest } = asked
  t.strictSame(rest, { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', scope: 'a b' })
  const { payload } = await jwtVerify(assertion, rsa.publicKey)
  t.strictSame(payload, { sub: 'app', aud: 'idp', iat: payload.iat, exp: payload.iat + 100, nbf: payload.iat - 60 })
  t.strictSame(decodeProtectedHeader(assertion), { kid: 'k1', alg: 'RS256', typ: 'JWT' })
  await t.rejects(
    logIn({ ...signed, 'assertion.private.key.passphrase': 'wrong' }),
    /rsa.pem does not hold a private key/,
  )
  await t.rejects(logIn({ ...signed, 'assertion.algorithm': 'ES256' }), /cannot sign with ES256/)

  const ec = generateKeyPairSync('ec', { namedCurve: 'P-256' })
  await logIn({
    'client.credentials.client.id': 'app',
    'client.credentials.client.secret': 'unused',
    'assertion.private.key.file': saved(
      'ec.pem',
      `\ufeff${ec.privateKey.export(pem).toString().replaceAll('\n', '\r\n')}`,
    ),
    'assertion.algorithm': 'es256',
    'assertion.claim.iss': 'app',
    'assertion.claim.jti.include': 'TRUE',
  })
  const { client_assertion: ownProof, ...others } = asked
  const assertionType = 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer'
  t.strictSame(others, { grant_type: 'client_credentials', client_assertion_type: assertionType, client_id: 'app' })
  t.match((await jwtVerify(ownProof, ec.publicKey)).payload, { iss: 'app', jti: String })

  const ready = saved('assertion.jwt', `${assertion}\r\n`)
  await logIn({ 'assertion.file': ready })
  t.equal(asked.client_assertion, assertion)
  await logIn({ ...bearer, 'assertion.file': ready })
  t.equal(asked.assertion, assertion)

  t.ok(await logIn({ 'token.endpoint.url': pathToFileURL(saved('a token', `${token}\n`)).href }), 'a token in a file')
  await t.rejects(logIn({ 'token.endpoint.url': pathToFileURL(config).href }), /does not hold a JWT/)
})
