import { join } from 'node:path'
import t from 'tap'
import { cached } from '../../dev/services/cache.ts'
import { run } from '../../dev/services/run.ts'
import { tool } from '../../dev/services/tools.ts'
import { openLedger } from '../integration/cluster/ledger.ts'
import { uniqueName } from '../support/kafka.ts'
import { startWorker } from '../support/worker.ts'

const client = 'kafka-connect-py==1.0.0'

async function pythonWithClient() {
  const python = await tool({
    program: 'python3',
    suits: (path) => run(path, ['-c', 'import ensurepip']).then(() => true),
    conda: ['python=3.12'],
    apt: ['python3-venv'],
  })
  const folder = await cached('kafka-connect-py', [client, python], async (venv) => {
    await run(python, ['-m', 'venv', venv])
    await run(join(venv, 'bin/python'), ['-m', 'pip', 'install', '--quiet', client])
  })
  return join(folder, 'bin/python')
}

t.test("kafka-connect-py drives a connector's whole life", async (t) => {
  const [python, ledger] = await Promise.all([pythonWithClient(), openLedger(t)])
  const worker = await startWorker(t, { properties: { 'rest.auth.admin.user.ada': 'secret' } })
  const name = uniqueName('python')
  await ledger.send(10)
  const script = join(import.meta.dirname, 'connect-rest-client.py')
  const output = await run(python, [script, worker.url, name, JSON.stringify(ledger.config)])
  const { version, plugins, ...seen } = JSON.parse(output.split('\n').find((line) => line.startsWith('{'))!)

  t.strictSame(version.split('.').slice(0, 2), ['4', '3'])
  t.ok(plugins.includes('PostgresSink'))
  t.strictSame(seen, {
    errors: 0,
    running: [name],
    config: { ...ledger.config, name, 'tasks.max': '2' },
    tasks: [0, 1].map((task) => ({ connector: name, task })),
    restart: 'RESTARTING',
    deleted: 404,
  })
  await ledger.isExact(t, 'the rows arrived')
})
