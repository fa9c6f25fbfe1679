// What the servers here cannot do by themselves: TLS, authentication, and a 429 or a delay on demand.
import { execFileSync } from 'node:child_process'
import { createHash, createHmac } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import type { Test } from 'tap'
import type { TestKafka } from '../../support/kafka.ts'
import { startFront, type SeenRequest, type TestSearch } from '../../support/search.ts'
import { freePort } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { CONFLUENT, keyed } from './documents.ts'

const isBulk = ({ url }: SeenRequest) => url.includes('/_bulk')
const busy = { type: 'rejected_execution_exception', reason: 'the queue is full' }
const denied = { status: 401, body: '{"error":{"type":"security_exception"}}' }

function hasAwsSignature({ method, url, headers, body }: SeenRequest) {
  const sha = (data: string | Buffer) => createHash('sha256').update(data).digest('hex')
  const hmac = (key: Buffer, text: string) => createHmac('sha256', key).update(text).digest()
  const [, scope = '', names = '', signature] =
    /Credential=AKID\/(\S+\/eu-west-1\/es\/aws4_request), SignedHeaders=(\S+), Signature=(\w+)/.exec(
      headers.authorization ?? '',
    ) ?? []
  const { pathname, searchParams } = new URL(url, 'http://front')
  const query = [...searchParams]
    .sort()
    .map((pair) => pair.map((text) => encodeURIComponent(text).replaceAll('*', '%2A')).join('='))
  const signed = names.split(';').map((name) => `${name}:${headers[name]}\n`)
  const request = [method, pathname, query.join('&'), signed.join(''), names, sha(body)].join('\n')
  const key = scope.split('/').reduce(hmac, Buffer.from('AWS4secret'))
  return (
    hmac(key, ['AWS4-HMAC-SHA256', headers['x-amz-date'], scope, sha(request)].join('\n')).toString('hex') === signature
  )
}

export function connections(t: Test, server: TestSearch, kafka: TestKafka) {
  t.test('TLS with a client certificate, and each way to log in', async (t) => {
    const folder = t.testdir()
    const [key, cert] = [join(folder, 'key.pem'), join(folder, 'cert.pem')]
    const request =
      'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=front -addext subjectAltName=IP:127.0.0.1'
    execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'pipe' })
    const pem = { key: readFileSync(key, 'utf8'), cert: readFileSync(cert, 'utf8') }
    let admits: (request: SeenRequest) => boolean = () => false
    const tls = { ...pem, ca: pem.cert, requestCert: true }
    const url = await startFront(t, server.address, (request, pass) => (admits(request) ? pass() : denied), tls)

    const topic = await kafka.topic()
    const connector = await server.connector(t, { topics: topic, 'connection.url': url })
    t.match(await connector.failure(), /TLS to https:.* failed: self.signed/)
    const trusting = {
      ...connector.config,
      'connection.ssl.truststore.location': cert,
      'connection.ssl.keystore.key': pem.key,
      'connection.ssl.keystore.certificate.chain': pem.cert,
    }
    const restart = (login: Record<string, string>) => {
      connector.config = trusting
      return connector.restart(login)
    }
    await restart({ 'connection.username': 'ann', 'connection.password': 'hunter2' })
    t.match(await connector.failure(), /401 security_exception/)
    t.notMatch(await connector.failure(), /hunter2/)

    const header = (value: string) => (request: SeenRequest) => request.headers.authorization === value
    const logins = [
      [{ 'connection.username': 'ann', 'connection.password': 'pä:ss' }, header('Basic YW5uOnDDpDpzcw==')],
      [{ 'connection.api.key': 'id:key' }, header('ApiKey aWQ6a2V5')],
      [
        {
          'aws.region': 'eu-west-1',
          'aws.access_key_id': 'AKID',
          'aws.secret_access_key': 'secret',
          'connection.compression': 'true',
        },
        hasAwsSignature,
      ],
    ] as const
    for (const [at, [login, check]] of logins.entries()) {
      await connector.stop()
      admits = check
      await restart(login)
      await kafka.produce(topic, [keyed(`k${at}`, { at })])
      await connector.untilCommitted(at + 1)
    }
    t.equal((await server.hits(topic)).length, 3)
  })

  t.test('a 429, for the request or for an item, is retried in order, past a node that is down', async (t) => {
    let bulks = 0
    const url = await startFront(t, server.address, async (request, pass) => {
      if (!isBulk(request) || ++bulks > 2) return pass()
      if (bulks === 2) return { status: 429, body: JSON.stringify({ error: busy }) }
      const answer = JSON.parse((await pass(Buffer.from(String(request.body).split('\n').slice(2).join('\n')))).body)
      return {
        status: 200,
        body: JSON.stringify({ errors: true, items: [{ update: { status: 429, error: busy } }, ...answer.items] }),
      }
    })
    const topic = await kafka.topic()
    await kafka.produce(topic, [
      keyed('k1', { step: 1, first: true }),
      keyed('k2', { step: 1 }),
      keyed('k1', { step: 2 }),
    ])
    const nodes = `127.0.0.1:${await freePort()},${url}`
    const connector = await server.connector(t, {
      topics: topic,
      'connection.url': nodes,
      'write.method': 'upsert',
      'max.retries': '0',
    })
    await connector.untilCommitted(3)
    t.strictSame(await server.byId(topic), { k1: { step: 2, first: true }, k2: { step: 1 } })
    t.equal(connector.counter('bulks_throttled'), 2)
  })

  t.test("other documents pass a delayed request, and its own document's next write does not", async (t) => {
    let passed = 0
    const proxy = await startFront(t, server.address, async (request, pass) => {
      if (String(request.body).includes('"step":1')) await until(() => passed >= 3, 'other requests in flight')
      const reply = await pass()
      if (isBulk(request)) passed++
      return reply
    })
    const topic = await kafka.topic()
    const others = Array.from({ length: 12 }, (_, at) => keyed(`other${at}`, { at }))
    await kafka.produce(topic, [keyed('k1', { step: 1 }), keyed('k1', { step: 2 }), ...others])
    const connector = await server.connector(t, {
      'connector.class': CONFLUENT,
      topics: topic,
      'write.method': 'UPSERT',
      'batch.size': '1',
      'proxy.host': '127.0.0.1',
      'proxy.port': new URL(proxy).port,
    })
    await connector.untilCommitted(14)
    t.equal(passed, 14)
    t.strictSame((await server.byId(topic)).k1, { step: 2 })
  })
}
