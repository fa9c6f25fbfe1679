import t from 'tap'
import type { KafkaAddress } from '../../dev/services/servers/kafka.ts'
import type { PostgresAddress } from '../../dev/services/servers/postgres.ts'
import { connectKafka } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { startProxy } from '../support/proxy.ts'
import { privateServer } from '../support/services.ts'
import { until } from '../support/wait.ts'
import { startWorker, type TestWorker } from '../support/worker.ts'
import { LiveBank } from './live-bank.ts'

/** Matches the first COMMIT statement that follows an account's row, and so not one of a checkpoint alone. */
function commitOfRows() {
  let sawRows = false
  return (request: Buffer) => {
    sawRows ||= request.includes('owner ')
    return sawRows && /(?<!ON )COMMIT\b/.test(request.toString('latin1'))
  }
}

const taskOf = async (worker: TestWorker, bank: LiveBank) => (await worker.status(bank.name)).tasks[0]

async function untilTrace(worker: TestWorker, bank: LiveBank, pattern: RegExp) {
  const saysSo = async () => {
    const task = await taskOf(worker, bank)
    return pattern.test(task.trace ?? '') && task
  }
  return worker.untilApplied(bank.name, saysSo, { what: `a trace that matches ${pattern}` })
}

const untilNoTrace = (worker: TestWorker, bank: LiveBank) =>
  worker.untilApplied(bank.name, async () => !(await taskOf(worker, bank)).trace, { what: 'the trace to clear' })

t.test('G3: a COMMIT that is lost, or whose reply is, loses and doubles nothing', async (t) => {
  const db = await freshDatabase(t)
  const bank = await LiveBank.open(await connectKafka(t), db)
  const proxy = await startProxy(t, db)
  const worker = await startWorker(t)
  await worker.create(bank.name, bank.config(db.urlVia(proxy.port)))

  for (const fault of ['dropReplyTo', 'dropRequest', 'dropReplyTo'] as const) {
    await bank.send(5)
    await bank.caughtUp(worker)
    const [before, connections] = [bank.sent, proxy.accepted]
    // Refusing from then on keeps the worker from repairing things before they have been looked at.
    let dropped = false
    void proxy[fault](commitOfRows()).then(() => proxy.refuse().then(() => (dropped = true)))
    await bank.send(1)
    await worker.untilApplied(bank.name, () => dropped, { what: 'a COMMIT' })
    if (fault === 'dropReplyTo') t.equal(await bank.applied(), bank.sent, 'Postgres committed, unknown to the worker')
    else t.equal(await bank.applied(), before, 'Postgres did not commit')

    await proxy.restore()
    await until(() => proxy.accepted > connections, 'the worker to connect again')
  }
  await bank.verify(t, worker)
})

t.test('G1, G7: while Postgres is away the task says so, and then goes on', async (t) => {
  const postgres = await privateServer<PostgresAddress>(t, 'postgres')
  const bank = await LiveBank.open(await connectKafka(t), await freshDatabase(t, postgres.address))
  const worker = await startWorker(t)
  await worker.create(bank.name, bank.config())

  for (const end of ['kill', 'stop'] as const) {
    await bank.send(20)
    await bank.caughtUp(worker)
    await Promise.all([bank.send(200), postgres[end]()])
    await bank.send(20)
    const task = await untilTrace(worker, bank, /ECONNREFUSED/)
    t.equal(task.state, 'RUNNING', `after ${end}, the task is still running and names the cause`)
    await postgres.start()
    await bank.caughtUp(worker)
    await untilNoTrace(worker, bank)
  }
  await bank.verify(t, worker)
})

t.test('G1, G7: while Kafka is away the task says so, and then goes on', async (t) => {
  const broker = await privateServer<KafkaAddress>(t, 'kafka')
  const { bootstrap } = broker.address
  const bank = await LiveBank.open(await connectKafka(t, bootstrap), await freshDatabase(t))
  const worker = await startWorker(t, { bootstrap })
  await worker.create(bank.name, bank.config())
  await bank.send(20)
  await bank.caughtUp(worker)

  await bank.send(500)
  await broker.kill()
  const task = await untilTrace(worker, bank, /Kafka/i)
  t.not(task.state, 'FAILED', 'the task has not failed, and names the cause')
  await broker.start()
  await bank.send(20)
  await bank.verify(t, worker)
  await untilNoTrace(worker, bank)
})

t.test('G1, G4: a row that cannot be stored fails the task, hides its transaction, and is not lost', async (t) => {
  const db = await freshDatabase(t)
  const bank = await LiveBank.open(await connectKafka(t), db)
  await bank.send(3)
  const refused = bank.sent + 1
  await db.query(`ALTER TABLE transfers ADD CONSTRAINT unlucky CHECK (id <> ${refused})`)
  await bank.send(3)
  const worker = await startWorker(t)
  await worker.create(bank.name, bank.config())

  const [{ trace }] = await worker.untilTasks(bank.name, 'FAILED')
  // Transfers go to partition id % 4, so the fourth is the first record of partition 0.
  t.equal(refused, 4)
  t.match(trace, `${bank.name}.public.transfers`)
  t.match(trace, /partition 0\b.*offset 0\b/s)
  t.match(trace, 'unlucky')
  t.ok((await bank.applied()) < refused, 'neither it nor anything after it is visible')

  await db.query('ALTER TABLE transfers DROP CONSTRAINT unlucky')
  await worker.call('POST', `/connectors/${bank.name}/tasks/0/restart`)
  await until(async () => (await taskOf(worker, bank)).state === 'RUNNING')
  await bank.verify(t, worker)
})
