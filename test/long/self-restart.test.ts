import t from 'tap'
import { shortNotes } from '../integration/operations/notes.ts'
import { uniqueName } from '../support/kafka.ts'
import { startProxy } from '../support/proxy.ts'
import { until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'

t.test('a task that used up max.retries restarts by itself, and one that met a bad record does not', async (t) => {
  const [worker, outage, bad] = [await startWorker(t), await shortNotes(t), await shortNotes(t)]
  const [retrying, refusing] = [uniqueName('retrying'), uniqueName('refusing')]
  const proxy = await startProxy(t, outage.db)

  await bad.send([1, 'too long'])
  await worker.create(refusing, { ...bad.config, 'errors.tolerance': 'none' })
  await worker.untilTasks(refusing, 'FAILED')
  await bad.db.query('ALTER TABLE notes ALTER text TYPE text')

  await outage.send([1, 'one'])
  const budget = { 'max.retries': 2, 'retry.backoff.ms': 50 }
  await worker.create(retrying, { ...outage.config, ...budget, 'connection.url': outage.db.urlVia(proxy.port) })
  await worker.untilApplied(retrying, outage.rows)
  await proxy.refuse()
  await outage.send([2, 'two'])
  const [{ trace }] = await worker.untilTasks(retrying, 'FAILED')
  t.match(trace, /^Bring the target back.*Gave up after 2 retries/s)

  await proxy.restore()
  await until(async () => (await outage.rows()) === '1 one, 2 two', { what: 'the restart', timeoutMs: 180_000 })
  await until(async () => (await worker.failure(retrying)) === undefined, 'the status to follow')
  t.match(await worker.failure(refusing), 'too long', 'the task that failed earlier still waits for a person')
  t.equal(await bad.rows(), null)
})
