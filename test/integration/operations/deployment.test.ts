import { readFileSync } from 'node:fs'
import { Deployment } from 'kubernetes-models/apps/v1/Deployment'
import { PodDisruptionBudget } from 'kubernetes-models/policy/v1/PodDisruptionBudget'
import { Service } from 'kubernetes-models/v1/Service'
import t, { type Test } from 'tap'
import { parse, parseAllDocuments } from 'yaml'
import { ConnectApi } from '../../../dev/services/connect-api.ts'
import { run } from '../../../dev/services/run.ts'
import { scratch } from '../../../dev/services/scratch.ts'
import { tool } from '../../../dev/services/tools.ts'
import { dockerFile, instruction, variablesIn } from '../../support/dockerfile.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freePort, privateServer, sharedKafka } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'
import { penstock } from '../cluster/command.ts'
import { shortNotes } from './notes.ts'

const read = (name: string) => readFileSync(dockerFile(name), 'utf8')
const folder = scratch('deployment')
t.teardown(() => folder.remove())

/** Runs the image's command with its variables and a container's. Only the addresses and the group are this test's. */
async function container(t: Test, variables: Record<string, string>) {
  const port = await freePort()
  const env = {
    ...variablesIn(instruction('ENV')),
    ...variables,
    CONNECT_BOOTSTRAP_SERVERS: sharedKafka().bootstrap,
    CONNECT_GROUP_ID: uniqueName('container'),
    CONNECT_REST_HOST_NAME: '127.0.0.1',
    CONNECT_REST_PORT: String(port),
    CONNECT_REST_ADVERTISED_HOST_NAME: '127.0.0.1',
    CONNECT_SPILL_DIR: folder.path,
  }
  const isHealthy = (more = {}) =>
    run(process.execPath, [dockerFile('healthcheck.mjs')], { env: { ...process.env, ...env, ...more } }).then(
      () => true,
      () => false,
    )
  const worker = penstock(t, JSON.parse(instruction('CMD')), env)
  await until(isHealthy, { intervalMs: 500, what: async () => worker.output })
  return { ...worker, port, isHealthy, api: new ConnectApi(`http://127.0.0.1:${port}`) }
}

t.test('the compose file is valid, and its worker starts, takes the sink, and stops cleanly', async (t) => {
  const compose = await tool({ program: 'docker-compose', conda: ['docker-compose'], apt: ['docker-compose'] })
  const profiles = ['elasticsearch', 'opensearch', 'mqtt', 'hbase'].flatMap((name) => ['--profile', name])
  const { services } = parse(await run(compose, ['-f', dockerFile('compose.yaml'), ...profiles, 'config']))
  t.hasProps(services, ['kafka', 'source', 'target', 'debezium', 'worker-1', 'worker-2', 'mqtt', 'hbase'])
  t.match(JSON.stringify(services['worker-2'].volumes), instruction('VOLUME'))

  const { api, port, child, ended, isHealthy } = await container(t, services['worker-1'].environment)
  const sink = { name: 'shop', ...JSON.parse(read('example/sink.json')) }
  t.has(await api.call('PUT', '/connector-plugins/PostgresSink/config/validate', sink), { error_count: 0 })
  t.ok(await isHealthy({ CONNECT_LISTENERS: `HTTP://:${port}`, CONNECT_REST_PORT: '' }), 'the check reads listeners')
  child.kill('SIGTERM')
  t.equal((await ended).code, 0)
  t.notOk(await isHealthy())
})

t.test("the manifests fit Kubernetes' schemas, and the image has the Node that the package is tested on", async (t) => {
  const documents = parseAllDocuments(read('kubernetes.yaml')).map((document) => document.toJS())
  const models = { Deployment, Service, PodDisruptionBudget }
  t.same(
    documents.map(({ kind }) => kind),
    Object.keys(models),
  )
  for (const document of documents) {
    const model = Object.assign(new models[document.kind](), document)
    t.doesNotThrow(() => model.validate(), document.kind)
  }
  const [deployment, , budget] = documents
  t.throws(() => new Deployment({ spec: { ...deployment.spec, replicas: 'two' } }).validate(), /replicas/)
  const { metadata, spec } = deployment.spec.template
  t.same(budget.spec.selector.matchLabels, metadata.labels)
  const spillBytes = spec.containers[0].env.find(({ name }) => name === 'CONNECT_SPILL_MAX_BYTES').value
  t.ok(Number(spillBytes) < Number(spec.volumes[0].emptyDir.sizeLimit.replace('Gi', '')) * 2 ** 30)

  const { engines } = JSON.parse(read('../package.json'))
  t.equal(instruction('ARG'), `NODE_IMAGE=node:${/\d+/.exec(engines.node)}-slim`)
})

t.test("the Kubernetes manifest's worker asks for its password, but not of the probe", async (t) => {
  const [deployment, service] = parseAllDocuments(read('kubernetes.yaml')).map((document) => document.toJS())
  const { metadata, spec } = deployment.spec.template
  const [{ env, readinessProbe, volumeMounts, ports }] = spec.containers
  t.same([service.spec.selector, deployment.spec.selector.matchLabels], [metadata.labels, metadata.labels])
  t.equal(volumeMounts[0].mountPath, variablesIn(instruction('ENV')).CONNECT_SPILL_DIR)
  t.equal(ports[0].containerPort, Number(instruction('EXPOSE')))

  const { api } = await container(t, Object.fromEntries(env.map(({ name, value = 'sesame' }) => [name, value])))
  t.equal((await api.request('GET', readinessProbe.httpGet.path)).status, 200)
  t.equal((await api.request('GET', '/connectors')).status, 401)
  const headers = { authorization: `Basic ${btoa('admin:sesame')}` }
  t.equal((await fetch(`${api.url}/connectors`, { headers })).status, 200)
})

t.test('Prometheus runs the dashboard and the alerts, over metrics that a worker has', async (t) => {
  const [worker, notes, name] = [await startWorker(t), await shortNotes(t), uniqueName('watched')]
  const options = { targets: [`127.0.0.1:${worker.port}`], ruleFiles: [dockerFile('monitoring/alerts.yaml')] }
  const prometheus = new ConnectApi((await privateServer(t, 'prometheus', options)).address.url)
  const ask = async (path: string) => (await prometheus.call('GET', `/api/v1/${path}`)).data
  await notes.send([1, 'one'])
  await worker.create(name, { ...notes.config, 'errors.tolerance': 'none' })
  await worker.untilApplied(name, notes.rows)

  const { panels, templating } = JSON.parse(read('monitoring/grafana-dashboard.json'))
  const queries = panels.flatMap(({ targets }) => targets.map(({ expr }) => expr))
  for (const query of queries) {
    const filled = encodeURIComponent(query.replaceAll('$__rate_interval', '5m').replaceAll('$connector', name))
    await until(async () => (await ask(`query?query=${filled}`)).result.length > 0, `a series for ${query}`)
  }
  const alertFor = (name: string, reason: string) =>
    until(async () =>
      (await ask('alerts')).alerts.find(({ labels }) => labels.alertname === name && labels.reason === reason),
    )
  await notes.send([2, 'too long'])
  t.match((await alertFor('PenstockConnectorDown', 'failed')).annotations.summary, `${name} is down`)

  const [{ rules }] = (await ask('rules')).groups
  const expressions = [...queries, ...rules.map(({ query }) => query), templating.list[1].query]
  const named = new Set(expressions.join().match(/\b(penstock|process)_\w+/g))
  const scraped = await ask('label/__name__/values')
  t.ok(named.size > 20, `${named.size} metrics are named`)
  t.same(
    [...named].filter((metric) => !scraped.includes(metric)),
    [],
  )

  await worker.call('PUT', `/connectors/${name}/stop`)
  t.match((await alertFor('PenstockConnectorWarning', 'stopped')).labels, { connector: name })
})
