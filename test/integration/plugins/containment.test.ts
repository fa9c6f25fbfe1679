import t from 'tap'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { schemaless, startPluginWorker } from './plugin-worker.ts'

const kafka = await connectKafka(t)
const { worker, record } = await startPluginWorker(t, {
  // A thread's start counts too, and takes far longer from the sources.
  'pipeline.timeout.ms': process.env.PENSTOCK_BUILT ? 15_000 : 45_000,
  'pipeline.thread.memory.mb': 128,
})
const pid = worker.daemon.pid

const [poisoned, healthy] = [await kafka.topic(), await kafka.topic()]
await kafka.produce(poisoned, [{ value: '{}' }])
const bystander = await record({ ...schemaless, topics: healthy, transforms: 'a', 'transforms.a.type': 'Label' })

const inSink = (fault, during = 'write') => ({ 'connector.class': 'FaultySink', fault, during })
const inEncoder = (fault) => ({ 'connector.class': 'FaultyEncoderSink', fault })
const inTransform = (fault) => ({
  ...inSink(fault, 'nothing'),
  transforms: 'faulty',
  'transforms.faulty.type': 'FaultyTransform',
  'transforms.faulty.fault': fault,
})
const inConverter = (fault) => ({
  ...inSink(fault, 'nothing'),
  'value.converter': 'FaultyConverter',
  'value.converter.fault': fault,
})
const impatient = { 'consumer.override.max.poll.interval.ms': 3000 }

async function create(config) {
  const name = uniqueName('faulty')
  await worker.create(name, { ...schemaless, topics: poisoned, ...config })
  return name
}

async function bystanderGoesOn(t) {
  const count = bystander.records().length + 1
  await kafka.produce(healthy, [{ value: `{"n":${count}}` }])
  t.equal((await bystander.untilRecords(count)).at(-1).value.n, count, 'another connector goes on')
  t.equal(worker.daemon.pid, pid, 'in the same worker')
}

async function eachFailsItsTask(t, cases) {
  const failsItsTask = async ([what, config, trace]) => {
    const [task] = await worker.untilTasks(await create(config), 'FAILED')
    t.match(task.trace, trace, what)
  }
  await Promise.all(cases.map(failsItsTask))
  await bystanderGoesOn(t)
}

t.test('an error from a timer that a module started is logged', async (t) => {
  await worker.untilApplied(bystander.name, () => /left an error unhandled/.test(worker.log()))
  t.match(worker.log(), /late\.mjs.*thrown after loading/)
  await bystanderGoesOn(t)
})

t.test('a sink fails its own task', (t) =>
  eachFailsItsTask(t, [
    ['open throws', inSink('throws', 'open'), /TypeError: thrown by the plugin\n.*faulty\.mjs/],
    ['write throws', inSink('throws'), /TypeError: thrown by the plugin\n.*faulty\.mjs/],
    ['write throws what is no error', inSink('throws-nothing'), /undefined/],
    ['a stray rejection', inSink('rejects-stray'), /stray rejection of the plugin\n.*faulty\.mjs/],
    ['a timer throws', inSink('throws-later'), /thrown by a timer of the plugin\n.*faulty\.mjs/],
    ["a socket's error has no listener", inSink('ignores-socket-error', 'open'), /ENOENT no-such\.socket/],
    ['open never answers', { ...inSink('never-answers', 'open'), ...impatient }, /max\.poll\.interval\.ms/],
    ['write never answers', { ...inSink('never-answers'), ...impatient }, /max\.poll\.interval\.ms/],
  ]),
)

t.test('so does a plugin that throws in a thread', (t) =>
  eachFailsItsTask(t, [
    ['a transform throws', inTransform('throws'), /thrown by the plugin\n.*faulty\.mjs/],
    ['a converter throws', inConverter('throws'), /thrown by the plugin\n.*faulty\.mjs/],
    ['an encoder throws', inEncoder('throws'), /thrown by the plugin\n.*faulty\.mjs/],
    ['a stray rejection', inTransform('rejects-stray'), /stray rejection of the plugin\n.*faulty\.mjs/],
    ['a timer throws', inTransform('throws-later'), /thrown by a timer of the plugin\n.*faulty\.mjs/],
  ]),
)

t.test('or that ends its thread', (t) =>
  eachFailsItsTask(t, [
    ['a transform exits', inTransform('exits'), /A thread failed in FaultyTransform/],
    ['an encoder runs out of memory', inEncoder('hoards'), /ran out of memory in FaultyEncoderSink/],
  ]),
)

t.test('or that holds its thread', (t) =>
  eachFailsItsTask(t, [
    ['a transform spins', inTransform('spins'), /spins or never answers/],
    ['a converter never answers', inConverter('never-answers'), /spins or never answers/],
  ]),
)

t.test('a sink that misbehaves in close() can still be deleted', async (t) => {
  const deleteAfterStart = async (fault) => {
    const name = await create(inSink(fault, 'close'))
    await worker.untilApplied(name, async () => (await kafka.lag(`connect-${name}`, [poisoned])) === 0)
    await worker.remove(name)
    t.equal((await worker.request('GET', `/connectors/${name}`)).status, 404, fault)
  }
  await Promise.all(['throws', 'rejects-stray', 'throws-later', 'never-answers'].map(deleteAfterStart))
  await bystanderGoesOn(t)
  t.equal(await worker.stop(), 0, 'and the worker still stops cleanly')
})
