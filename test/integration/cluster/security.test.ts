import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { Agent, request } from 'undici'
import { run } from '../../../dev/services/run.ts'
import { workerProperties } from '../../../dev/services/worker-properties.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freePort, sharedKafka } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { asVariables, penstock } from './command.ts'

const config = {
  'connector.class': 'PostgresSink',
  'connection.url': 'postgres://app:in-the-url@localhost/none',
  topics: 'a',
}
const stopped = (name: string, more = {}) => ({ name, config: { ...config, ...more }, initial_state: 'STOPPED' })

async function ask(method: string, url: string, headers: Record<string, string>, body?: object, dispatcher?: Agent) {
  const json = body && { 'content-type': 'application/json' }
  const response = await request(url, {
    method,
    headers: { ...headers, ...json },
    body: body && JSON.stringify(body),
    dispatcher,
  })
  return { status: response.statusCode, headers: response.headers, text: await response.body.text() }
}

t.test('two workers with mutual TLS and credentials', async (t) => {
  const [key, cert, store] = ['key.pem', 'cert.pem', 'store.pem'].map(
    (
      (folder) => (file) =>
        join(folder, file)
    )(t.testdir()),
  )
  const subject = ['-subj', '/CN=localhost', '-addext', 'subjectAltName=IP:127.0.0.1']
  await run('openssl', [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-days',
    '2',
    ...subject,
    '-keyout',
    key,
    '-out',
    cert,
  ])
  const pem = { key: readFileSync(key), cert: readFileSync(cert) }
  writeFileSync(store, Buffer.concat([pem.key, pem.cert]))
  const [client, stranger] = [
    new Agent({ connect: { ca: pem.cert, ...pem } }),
    new Agent({ connect: { ca: pem.cert } }),
  ]
  t.teardown(() => Promise.all([client.destroy(), stranger.destroy()]))

  const groupId = uniqueName('secure')
  async function start() {
    const port = await freePort()
    const url = `https://127.0.0.1:${port}`
    const { output } = penstock(
      t,
      ['worker'],
      asVariables({
        ...workerProperties(sharedKafka().bootstrap, groupId, port),
        listeners: url,
        'listeners.https.ssl.keystore.location': store,
        'listeners.https.ssl.truststore.location': cert,
        'listeners.https.ssl.client.auth': 'required',
        'rest.auth.admin.user.ada': 'pass:wörd',
        'rest.auth.admin.token.deploy': 'deploy-token',
        'rest.auth.readonly.token.dashboard': 'reading-token',
      }),
    )
    await until(async () => (await ask('GET', `${url}/health`, {}, undefined, client)).status === 200, {
      what: () => output,
    })
    return url
  }
  await start()
  const follower = await start()
  const as = (authorization: string) => (method: string, path: string, body?: object) =>
    ask(method, follower + path, authorization ? { authorization } : {}, body, client)
  const basic = (text: string) => `Basic ${Buffer.from(text).toString('base64')}`
  const [ada, deploy, reader] = [basic('ada:pass:wörd'), 'bearer deploy-token', 'Bearer reading-token'].map(as)

  await t.rejects(ask('GET', `${follower}/health`, {}, undefined, stranger), 'no client certificate')
  const secrets = { 'connection.password': 'in-a-key', 'some.api.key': 'in-an-unknown-key' }
  t.equal((await ada('POST', '/connectors', stopped('a', secrets))).status, 201, 'forwarded with a password')
  t.equal((await deploy('PUT', '/connectors/a/pause')).status, 202, 'forwarded with a token')
  for (const wrong of ['', basic('ada:pass'), basic('deploy-token'), 'Bearer ada:pass:wörd', 'Bearer']) {
    t.match(await as(wrong)('GET', '/connectors'), { status: 401, headers: { 'www-authenticate': /^Basic / } })
  }

  const { paths } = JSON.parse((await reader('GET', '/openapi.json')).text) as { paths: Record<string, object> }
  for (const [template, operations] of Object.entries({ ...paths, '/openapi.json': { get: {} } })) {
    for (const method of template === '/health' ? [] : Object.keys(operations).map((name) => name.toUpperCase())) {
      const path = template.replace(/\{\w+\}/g, 'a')
      const claim = { 'x-penstock-forwarded': 'first' }
      t.equal(
        (await ask(method, follower + path, claim, undefined, client)).status,
        401,
        `${method} ${template} needs credentials`,
      )
      if (method !== 'GET')
        t.equal((await reader(method, path)).status, 403, `${method} ${template} is not for a reader`)
    }
  }

  t.match((await ada('GET', '/connectors/a/config')).text, /in-the-url.*in-a-key/)
  for (const path of ['/connectors/a', '/connectors/a/config', '/connectors?expand=info']) {
    const { text } = await reader('GET', path)
    t.match(text, 'postgres://app:[hidden]@localhost/none')
    t.notMatch(text, /in-the-url|in-a-key|in-an-unknown-key/)
  }
})

t.test('web pages', async (t) => {
  const adminPort = await freePort()
  const worker = await startWorker(t, {
    properties: {
      'access.control.allow.origin': 'https://console.example',
      'access.control.allow.methods': 'GET,PUT',
      'admin.listeners': `http://127.0.0.1:${adminPort}`,
    },
  })
  await worker.call('POST', '/connectors', stopped('a'))
  const from = async (headers: Record<string, string>, method = 'PUT', path = '/connectors/a/stop') =>
    ask(method, worker.url + path, headers)

  t.match(await from({ origin: 'https://other.example' }, 'POST', '/connectors/a/restart'), { status: 403 })
  t.match(await from({ origin: 'null' }), { status: 403 })
  t.match(await from({ 'sec-fetch-site': 'cross-site' }), { status: 403 })
  t.match(await from({ origin: 'http://rebound.example', host: 'rebound.example' }), { status: 403 })
  t.notOk((await from({ origin: 'https://other.example' }, 'OPTIONS')).headers['access-control-allow-origin'])
  t.match(await from({ origin: worker.url }), { status: 204 }, "the worker's own page")
  const listed = { origin: 'https://console.example' }
  t.match(await from(listed), { status: 204, headers: { 'access-control-allow-origin': listed.origin } })
  t.match(await from(listed, 'DELETE', '/connectors/a'), { status: 403 }, 'a method that is not listed')

  const statuses = [worker.port, adminPort].flatMap((port) =>
    ['/connectors', '/admin/loggers'].map(
      async (path) => (await ask('GET', `http://127.0.0.1:${port}${path}`, {})).status,
    ),
  )
  t.strictSame(await Promise.all(statuses), [200, 404, 404, 200], '/admin has a listener of its own')
  t.notMatch(worker.log(), 'without authentication')
})

t.test('listening beyond loopback without authentication logs a warning', async (t) => {
  const properties = { ...workerProperties(sharedKafka().bootstrap, uniqueName('open'), 0), listeners: 'http://:0' }
  const { output } = penstock(t, ['worker'], asVariables(properties))
  await t.resolves(until(() => /"warn".*without authentication/.test(output.stdout), { what: () => output }))
})
