import { readFile, truncate } from 'node:fs/promises'
import { join } from 'node:path'
import t from 'tap'
import type { KafkaAddress } from '../../dev/services/servers/kafka.ts'
import { batchSize } from '../../runtime/kafka/records/layout.ts'
import { connectKafka } from '../support/kafka.ts'
import { Probe, runProbe } from '../support/probe-sink.ts'
import { privateServer } from '../support/services.ts'

t.test('a broker that comes back without the end of a log', async (t) => {
  const broker = await privateServer<KafkaAddress>(t, 'kafka')
  const worker = { 'bootstrap.servers': broker.address.bootstrap }
  const kafka = await connectKafka(t, broker.address.bootstrap)
  const [topic, intact] = [await kafka.topic(), await kafka.topic()]
  const write = async (values: string) => {
    const records = [...values].map((value) => ({ value }))
    for (const to of [topic, intact]) await kafka.produce(to, records)
  }
  await write('abc')
  await write('def')
  const run = async (sink: string, config = {}) => {
    const running = await runProbe(t, sink, { topics: topic, ...config }, new Probe(), worker)
    await running.connector.untilCommitted(6)
    return running
  }
  const live = await run('ExactProbe', { 'consumer.override.session.timeout.ms': '600000' })
  const fromCheckpoint = await run('ExactProbe')
  const fromCommit = await run('PlainProbe')
  const resetting = await run('ExactProbe', { 'consumer.override.auto.offset.reset': 'earliest' })
  const unharmed = await run('ExactProbe', { topics: intact })
  for (const { connector } of [fromCheckpoint, fromCommit, resetting]) await connector.stop()
  live.connector.tasks[0].pause()

  await broker.kill()
  const segment = join(broker.directory, 'data', `${topic}-0`, '00000000000000000000.log')
  await truncate(segment, batchSize(await readFile(segment), 0))
  await broker.start()
  await write('uvwxyz')

  live.connector.tasks[0].resume()
  for (const { connector } of [fromCheckpoint, fromCommit, resetting]) connector.start()
  for (const [name, { connector, probe }] of Object.entries({ live, fromCheckpoint, fromCommit })) {
    t.match(await connector.failure(), /that partition to 3 [^]*was truncated.*offsets 3 to 5/, name)
    t.equal(probe.values.join(''), 'abcdef')
    await connector.restart()
    t.match(await connector.failure(), /was truncated/, 'a restart does not hide it')
    await connector.alterOffsets([{ topic, partition: 0, offset: 3n }])
    await connector.restart()
    await connector.untilCommitted(9)
    t.equal(probe.values.join(''), 'abcdefuvwxyz', 'the cure that the trace names works')
  }

  await resetting.connector.untilCommitted(9)
  t.equal(resetting.probe.values.join(''), 'abcdefuvwxyz', 'with auto.offset.reset set, it reads on from the cut')
  await resetting.connector.untilTrace(/was truncated.*as auto.offset.reset asks/)

  await unharmed.connector.untilCommitted(12)
  t.equal(unharmed.probe.values.join(''), 'abcdefuvwxyz', 'a new leader epoch alone is no loss')
})
