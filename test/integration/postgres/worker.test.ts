// What only a whole worker shows: where secrets end up, and a restore that no record follows.
import { join } from 'node:path'
import t from 'tap'
import { run } from '../../../dev/services/run.ts'
import { postgresPrograms } from '../../../dev/services/servers/postgres.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'

const [RESOLVED, TYPED] = ['Zq7sEcr3tXw9', 'Rm8pAss5Jd6']
const SECRETS = new RegExp(`${RESOLVED}|${TYPED}`, 'i')
const kafka = await connectKafka(t)
const worker = await startWorker(t, {
  env: { TOKEN: RESOLVED },
  properties: { 'config.providers': 'env', 'config.providers.env.class': 'EnvVarConfigProvider' },
})

async function connector(t, columns: string, config: Record<string, string> = {}) {
  const [db, topic, name] = [await freshDatabase(t), await kafka.topic(), uniqueName()]
  await db.query(`CREATE TABLE t (id int PRIMARY KEY, ${columns})`)
  const send = (...ids: number[]) =>
    kafka.produce(
      topic,
      ids.map((id) => ({ value: JSON.stringify({ id }) })),
    )
  await send(1)
  await worker.create(name, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    topics: topic,
    'table.name.format': 't',
    'value.converter': 'JsonConverter',
    'value.converter.schemas.enable': 'false',
    ...config,
  })
  t.teardown(() => worker.remove(name))
  return { db, name, send }
}

const inserting = (value: string) => ({
  transforms: 'add',
  'transforms.add.type': 'InsertField$Value',
  'transforms.add.static.field': 'token',
  'transforms.add.static.value': value,
  'connection.password': TYPED,
})

t.jobs = 5
for (const [kind, value] of Object.entries({ resolved: '${env:TOKEN}', typed: TYPED })) {
  t.test(`a ${kind} secret reaches no dead letter`, async (t) => {
    const letters = await kafka.topic()
    const { name } = await connector(t, 'token inet', {
      ...inserting(value),
      'errors.tolerance': 'all',
      'errors.deadletterqueue.topic.name': letters,
      'errors.deadletterqueue.context.headers.enable': 'true',
    })
    const letter = await until(async () => (await kafka.read(letters))[0], 'a dead letter')
    for (const text of [
      Object.values(letter.headers).join(),
      JSON.stringify(await worker.call('GET', `/connectors/${name}/dead-letters`)),
    ]) {
      t.match(text, 'for type inet: ')
      t.notMatch(text, SECRETS)
    }
  })

  t.test(`a ${kind} secret reaches no trace and no log, in any letter case`, async (t) => {
    const { name } = await connector(t, 'token uuid', inserting(value))
    const [{ trace }] = await worker.untilTasks(name, 'FAILED')
    t.match(trace, 'for type uuid: "[hidden]"')
    t.notMatch(trace + worker.log(), SECRETS)
  })
}

t.test('a target that is restored while the stream is quiet gets its later rows again', async (t) => {
  const { db, name, send } = await connector(t, 'v text', { 'insert.mode': 'insert' })
  const holds = (count: number) =>
    worker.untilApplied(name, async () => (await db.value('SELECT count(*)::int FROM t')) === count)
  const [programs, dump] = [db.programs ?? (await postgresPrograms()), join(t.testdir(), 'dump')]
  await holds(1)
  await run(join(programs, 'pg_dump'), ['-Fc', '-f', dump, db.url])
  await send(2, 3)
  await holds(3)
  await run(join(programs, 'pg_restore'), ['--clean', '-d', db.url, dump])
  await t.resolves(holds(3))
})
