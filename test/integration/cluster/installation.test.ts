// A worker in the place of one of Strimzi's: its file, its providers and its dashboards.
import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:https'
import { join } from 'node:path'
import kafkajs from 'kafkajs'
import t from 'tap'
import { run } from '../../../dev/services/run.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freePort } from '../../support/services.ts'
import { startWorker } from '../../support/worker.ts'
import { connect, readAll } from '../kafka/support.ts'
import { shortNotes } from '../operations/notes.ts'
import { temporaryFolder } from '../plugins/plugin-worker.ts'

const notes = await shortNotes(t)
const [folder, plugins] = [temporaryFolder(t), temporaryFolder(t)]
const [key, cert, token] = ['key.pem', 'ca.crt', 'token'].map((name) => join(folder, name))
const subject = ['-subj', '/CN=api', '-addext', 'subjectAltName=IP:127.0.0.1']
await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-keyout', key, '-out', cert])
writeFileSync(token, 'pod-token\n')
writeFileSync(
  join(plugins, 'reverse.mjs'),
  `import { defineConfig, defineConfigProvider, string } from 'penstock/sdk'
  export default defineConfigProvider({
    name: 'com.example.Reverse',
    config: defineConfig({ suffix: string({ doc: 'Follows each value.' }) }),
    create: ({ suffix }) => (path, key) => [...key].reverse().join('') + suffix,
  })`,
)

const resources = {
  'kafka/secrets/target': { data: { url: btoa(notes.db.url) } },
  'shop/configmaps/topics': { data: { 'b.topic': 'unused-topic', 'a.topic': notes.topic, atopic: 'not a topic' } },
}
const api = createServer({ key: readFileSync(key), cert: readFileSync(cert) }, ({ url, headers }, reply) => {
  const found = resources[url.replace('/api/v1/namespaces/', '')]
  const isAllowed = headers.authorization === 'Bearer pod-token' && !url.includes('/kube-system/')
  reply.writeHead(isAllowed ? (found ? 200 : 404) : 403).end(JSON.stringify((isAllowed && found) || { kind: 'Status' }))
})
const apiPort = await freePort()
await once(api.listen(apiPort, '127.0.0.1'), 'listening')
t.teardown(() => api.close())

const groupPrefix = uniqueName('group')
const worker = await startWorker(t, {
  env: {
    KUBERNETES_MASTER: '',
    KUBERNETES_SERVICE_HOST: '127.0.0.1',
    KUBERNETES_SERVICE_PORT: String(apiPort),
    KUBERNETES_NAMESPACE: 'kafka',
    KUBERNETES_CERTS_CA_FILE: cert,
    KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN: token,
  },
  properties: {
    'plugin.path': plugins,
    'group.id': '${own:nwo}',
    'org.apache.kafka.sasl.oauthbearer.allowed.files': cert,
    'config.providers': 'secrets,maps,vault,own',
    'config.providers.secrets.class': 'io.strimzi.kafka.KubernetesSecretConfigProvider',
    'config.providers.maps.class': 'io.strimzi.kafka.KubernetesConfigMapConfigProvider',
    'config.providers.maps.param.separator': ',',
    'config.providers.vault.class': 'com.example.VaultConfigProvider',
    'config.providers.own.class': 'Reverse',
    'config.providers.own.param.suffix': groupPrefix,
  },
})
const config = { ...notes.config, 'connection.url': '${secrets:target:url}', topics: '${maps:shop/topics:*.topic}' }
const validate = (changes: object) =>
  worker.call('PUT', '/connector-plugins/PostgresSink/config/validate', { ...config, name: 'a', ...changes })
const errorsOf = async (changes: object) =>
  (await validate(changes)).configs.flatMap(({ value }) => value.errors).join('\n')

t.test("a plugin fills the worker's own properties, and Kubernetes a connector's", async (t) => {
  t.match((await notes.kafka.admin.describeGroups([`own${groupPrefix}`])).groups, [{ state: 'Stable' }])
  await notes.send([1, 'one'])
  await worker.create('a', config)
  t.equal(await worker.untilApplied('a', notes.rows), '1 one')
  t.notMatch(worker.log(), notes.db.url)
})

t.test('a placeholder that cannot be filled is an error that says why', async (t) => {
  for (const [placeholder, why] of [
    ['vault:db:url', /"vault" cannot be used: com.example.VaultConfigProvider is not built in/],
    ['secrets:none:url', /secrets\/none in namespace kafka: the API answered 404/],
    ['secrets:kube-system/target:url', /403. Grant/],
    ['secrets:target:password', /has no key password/],
    ['secrets:../target:url', /NAMESPACE\/NAME/],
  ] as const) {
    t.match(await errorsOf({ 'connection.url': `\${${placeholder}}` }), why)
  }
})

t.test('a connector may send only those files to a broker that the worker allows', async (t) => {
  const oauth = 'consumer.override.sasl.oauthbearer.'
  t.match(await errorsOf({ [`${oauth}assertion.file`]: token }), /allowed.files does not list/)
  t.match(await errorsOf({ [`${oauth}token.endpoint.url`]: ` FILE://${token}` }), /allowed.urls does not list/)
  t.equal(await errorsOf({ [`${oauth}assertion.file`]: cert }), '')
})

t.test('a validation defines every key, and takes its own defaults back', async (t) => {
  const { configs } = await validate({ 'consumer.override.security.protocol': 'TLS', transforms: 'route,lost' })
  t.same(
    configs.filter(({ definition, value }) => definition?.name !== value.name),
    [],
  )
  t.ok(configs.some(({ value }) => value.name === 'consumer.override.security.protocol'))
  t.strictSame(configs.find(({ value }) => value.name === 'topics.regex').definition.default_value, '')
  t.equal(await errorsOf({ 'topics.regex': '' }), '')
})

t.test('a bad record that came compressed, and is larger than a topic takes, is dead-lettered', async (t) => {
  const value = `not JSON ${'text '.repeat(480_000)}`
  await notes.kafka.producer.send({
    topic: notes.topic,
    compression: kafkajs.CompressionTypes.GZIP,
    messages: [{ value }],
  })
  await notes.send([2, 'two'])
  await worker.untilApplied('a', async () => (await notes.rows()) === '1 one, 2 two')
  const letters = await readAll(connect(t), notes.config['errors.deadletterqueue.topic.name'])
  t.ok(letters.length === 1 && String(letters[0].value) === value)
})

t.test("/metrics has Connect's series", async (t) => {
  await worker.create('b', { ...config, 'errors.tolerance': 'none', 'errors.deadletterqueue.topic.name': '' })
  await worker.untilTasks('b', 'FAILED')
  await worker.call('PUT', '/connectors/b/pause')
  const lines = (await worker.call('GET', '/metrics')).split('\n')
  const task = '{connector="a",task="0"}'
  const expected = [
    'worker_connector_count 2',
    'worker_task_count 2',
    'worker_task_startup_attempts_total 2',
    'worker_rebalance_rebalancing 0',
    'worker_connector_running_task_count{connector="a"} 1',
    'worker_connector_failed_task_count{connector="a"} 0',
    'worker_connector_failed_task_count{connector="b"} 1',
    'connector_status{connector="a",status="running"} 1',
    'connector_status{connector="b",status="paused"} 1',
    'connector_connector_type{connector="a",connector_type="sink"} 1',
    'connector_task_status{connector="b",task="0",status="failed"} 1',
    `sink_task_partition_count${task} 1`,
    `sink_task_sink_record_read_total${task} 3`,
    `sink_task_sink_record_send_total${task} 2`,
    `task_error_total_record_errors${task} 1`,
    `task_error_total_records_skipped${task} 1`,
    `task_error_deadletterqueue_produce_requests${task} 1`,
    'task_error_total_records_skipped{connector="b",task="0"} 0',
  ]
  t.same(
    expected.filter((line) => !lines.includes(`kafka_connect_${line}`)),
    [],
  )
  await worker.call('DELETE', '/connectors/b')
  t.notMatch(await worker.call('GET', '/metrics'), /^kafka_connect.*connector="b"/m)
})
