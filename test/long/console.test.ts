// The console on a cluster in trouble: many connectors, a worker that is killed, and a Kafka that stops.
import t from 'tap'
import type { KafkaAddress } from '../../dev/services/servers/kafka.ts'
import { penstock } from '../integration/cluster/command.ts'
import { openConsole } from '../integration/operations/console-page.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { privateServer } from '../support/services.ts'
import { startWorker } from '../support/worker.ts'

const broker = await privateServer<KafkaAddress>(t, 'kafka')
const [{ bootstrap }, groupId] = [broker.address, uniqueName('cluster')]
const [kafka, db] = [await connectKafka(t, bootstrap), await freshDatabase(t)]
const [first, second] = [await startWorker(t, { bootstrap, groupId }), await startWorker(t, { bootstrap, groupId })]
const [quiet, broken] = [await kafka.topic(), await kafka.topic()]
await kafka.produce(broken, [{ value: 'not JSON' }])
for (let index = 1; index <= 40; index++) {
  const topics = index === 33 ? broken : quiet
  await first.create(`sink-${index}`, { 'connector.class': 'PostgresSink', 'connection.url': db.url, topics })
}
const { page, region, button, field, visit, looksRight, faults } = await openConsole(t, first.url)
page.setDefaultTimeout(180_000)
const names = () => region('Connectors').getByRole('link').allInnerTexts()
const headline = (text: string) => region('Health').getByRole('heading', { name: text, exact: true }).waitFor()

t.test('among 40 connectors the failed one comes first, and the list is filtered and sorted', async (t) => {
  await visit()
  await headline('1 connector is down')
  t.strictSame((await names()).slice(0, 4), ['sink-33', 'sink-1', 'sink-2', 'sink-3'])
  await looksRight(t, 'forty')
  await button('Down 1').click()
  t.strictSame(await names(), ['sink-33'])
  await button('All 40').click()
  await field('Search').fill('SINK-4')
  t.strictSame(await names(), ['sink-4', 'sink-40'])
  await button('Name').click()
  await button('Name').click()
  t.strictSame(await names(), ['sink-40', 'sink-4'])
  await field('Search').fill('nothing')
  await page.getByText('No connector matches').waitFor()
  await field('Search').fill('')
})

t.test('a killed worker is reported until it is back', async (t) => {
  await second.kill()
  await region('Workers')
    .getByRole('row', { name: new RegExp(`:${second.port} .*Lost`) })
    .waitFor()
  await headline('1 connector is down')
  t.match(await region('Health').innerText(), `:${second.port} has left the cluster`)
  t.match(
    (await penstock(t, ['top'], { PENSTOCK_URL: first.url }).ended).stdout,
    `:${second.port} has left the cluster`,
  )
  await looksRight(t, 'lost-worker')
  await second.start()
  await region('Workers').getByText('Lost').waitFor({ state: 'detached' })
  await headline('1 connector is down')
})

t.test('without Kafka every connector is down, and says why', async (t) => {
  await broker.kill()
  const killedAt = Date.now()
  await headline('40 connectors are down')
  t.comment(`It showed after ${Date.now() - killedAt} ms`)
  t.match(await region('Health').innerText(), /Kafka .*cannot be reached/)
  t.match(await (await fetch(`${first.url}/metrics`)).text(), /^penstock_health_reason\{.*kafka-unreachable"\} 2/m)
  await looksRight(t, 'no-kafka')
  await broker.start()
  await headline('1 connector is down')
  t.same(faults, [])
})
