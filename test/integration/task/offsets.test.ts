import t from 'tap'
import { LagMeter } from '../../../runtime/operations/lag.ts'
import { replay } from '../../../runtime/operations/replay.ts'
import { RetriableError } from '../../../sdk/index.ts'
import { SCHEMALESS } from '../../support/hand-made.ts'
import { connectKafka } from '../../support/kafka.ts'
import { runProbe } from '../../support/probe-sink.ts'
import { until } from '../../support/wait.ts'
import { connect, signal } from '../kafka/support.ts'

const kafka = await connectKafka(t)
const produce = (topic: string, values: string) =>
  kafka.produce(
    topic,
    [...values].map((value) => ({ value })),
  )

async function stoppedAfter(t, sink: string, values: string) {
  const topic = await kafka.topic()
  await produce(topic, values)
  const { connector, probe } = await runProbe(t, sink, { topics: topic })
  await connector.untilCommitted(values.length)
  await connector.stop()
  return { topic, connector, probe }
}

const commitAsJava = (groupId: string, topic: string, offset: string) =>
  kafka.admin.setOffsets({ groupId, topic, partitions: [{ partition: 0, offset }] })

for (const sink of ['PlainProbe', 'ExactProbe']) {
  t.test(`${sink}: offsets can be set, forgotten and reset`, async (t) => {
    const { topic, connector, probe } = await stoppedAfter(t, sink, 'abc')
    const replayed = async (change) => {
      await change
      probe.records.length = 0
      connector.start()
      await connector.until(() => probe.values.at(-1) === 'c')
      await connector.stop()
      return probe.values.join('')
    }
    t.equal(await replayed(connector.alterOffsets([{ topic, partition: 0, offset: 2n }])), 'c')
    t.equal(await replayed(connector.alterOffsets([{ topic, partition: 0, offset: null }])), 'abc')
    await connector.resetOffsets()
    t.same(await connector.offsets(), {})
    t.equal(await replayed(undefined), 'abc')
    await t.rejects(connector.alterOffsets([{ topic, partition: 7, offset: 0n }]), /no partition 7/)
  })
}

t.test('offsets that Java committed in between win over the checkpoint, once', async (t) => {
  const { topic, connector, probe } = await stoppedAfter(t, 'ExactProbe', 'ab')
  await produce(topic, 'cde')
  await commitAsJava(connector.groupId, topic, '4')
  probe.afterWrite = async (batch) => {
    if (batch.records.length > 0) void connector.stop(0)
  }
  connector.start()
  await until(() => probe.values.length === 3)
  await connector.stop()
  probe.afterWrite = async () => {}
  connector.start()
  await connector.untilCommitted(5)
  t.equal(probe.values.join(''), 'abe', 'a crash before our first commit does not bring Java’s offset back')
})

t.test('a target restored from a backup is filled again from its own checkpoint', async (t) => {
  const { topic, connector, probe } = await stoppedAfter(t, 'ExactProbe', 'ab')
  const backup = probe.checkpoint
  await produce(topic, 'cd')
  connector.start()
  await connector.untilCommitted(4)
  await connector.stop()
  probe.checkpoint = backup
  probe.records.length = 2
  connector.start()
  await connector.until(() => probe.values.length === 4)
  t.equal(probe.values.join(''), 'abcd')
})

t.test('a target that has lost its checkpoint stops the task until the offsets are set', async (t) => {
  const { topic, connector, probe } = await stoppedAfter(t, 'ExactProbe', 'ab')
  probe.checkpoint = []
  await produce(topic, 'c')
  connector.start()
  t.match(await connector.failure(), /Reset its offsets[^]*has no checkpoint/)
  await connector.alterOffsets([{ topic, partition: 0, offset: 2n }])
  await connector.restart()
  await connector.untilCommitted(3)
  t.equal(probe.values.join(''), 'abc')
})

t.test('a recreated topic stops the task, even when it has grown past the stored offset', async (t) => {
  const { topic, connector, probe } = await stoppedAfter(t, 'ExactProbe', 'ab')
  await kafka.admin.deleteTopics({ topics: [topic] })
  await until(async () => !(await kafka.admin.listTopics()).includes(topic))
  await kafka.createTopics({ [topic]: 1 })
  await produce(topic, 'wxyz')
  connector.start()
  t.match(await connector.failure(), /deleted and recreated/)
  await connector.resetOffsets()
  await connector.restart()
  await connector.untilCommitted(4)
  t.equal(probe.values.join(''), 'abwxyz')
})

t.test('records lost to retention stop the task', async (t) => {
  const { topic, connector, probe } = await stoppedAfter(t, 'ExactProbe', 'ab')
  await produce(topic, 'cde')
  await kafka.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '4' }] })
  connector.start()
  t.match(await connector.failure(), /offset 2: that offset is out of range/)
  t.equal(probe.values.join(''), 'ab')
})

/** A topic that has had one record, which is gone. */
async function trimmedTopic() {
  const topic = await kafka.topic()
  await produce(topic, 'a')
  await kafka.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '1' }] })
  return topic
}

const LATE_START = /auto.offset.reset=earliest[^]*deleted the records before offset 1 of topic/

for (const sink of ['PlainProbe', 'ExactProbe']) {
  t.test(`${sink}: change events whose beginning is gone stop a new copy, and plain records do not`, async (t) => {
    const [plain, changes] = [await trimmedTopic(), await trimmedTopic()]
    await produce(plain, '7')
    const { connector, probe } = await runProbe(t, sink, { topics: `${plain},${changes}`, ...SCHEMALESS })
    await connector.until(async () => (await connector.offsets())[`${plain}:0`] === 2)
    await kafka.produce(changes, [{ value: '{"op":"u","source":{"table":"t"},"after":{"id":1}}' }])
    t.match(await connector.failure(), LATE_START)
    await connector.restart()
    t.match(await connector.failure(), LATE_START, 'a restart does not get past it')
    t.same(probe.values, [7n])
    await connector.restart({ 'consumer.override.auto.offset.reset': 'earliest' })
    await connector.untilCommitted(4)
  })
}

t.test('with transaction.topic it stops even if no record is left, and the consent is kept', async (t) => {
  const config = { topics: await trimmedTopic(), 'transaction.topic': await trimmedTopic() }
  const { connector, probe } = await runProbe(t, 'ExactProbe', config)
  t.match(await connector.failure(), LATE_START)
  await connector.restart({ 'consumer.override.auto.offset.reset': 'earliest' })
  await connector.untilCommitted(2)
  await connector.stop()
  delete connector.config['consumer.override.auto.offset.reset']
  await produce(config.topics, 'b')
  connector.start()
  await connector.until(() => probe.values.length === 1)
})

t.test('a replay that reached the target unnoted is not written again, even after later writes', async (t) => {
  const topic = await kafka.topic()
  await kafka.produce(topic, [{ value: 'throw' }])
  const { connector, probe } = await runProbe(t, 'ExactProbe', {
    topics: topic,
    transforms: 'bad',
    'transforms.bad.type': 'Misbehave',
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': await kafka.topic(),
    'errors.deadletterqueue.context.headers.enable': 'true',
  })
  const replayed = () =>
    until(async () =>
      [await connector.tasks[0].lendSink((loan) => replay(loan, { ids: ['0-0'], force: true })).catch(String)].find(
        Boolean,
      ),
    )
  await connector.untilCommitted(1)
  await connector.restart({ transforms: '' })
  probe.afterWrite = ({ records }) => {
    if (records[0]?.value === 'throw') throw new RetriableError('The reply was lost')
  }
  t.match(await replayed(), /The reply was lost/)
  probe.afterWrite = () => {}
  await produce(topic, 'a')
  await connector.untilCommitted(2)
  await connector.stop()
  await connector.alterOffsets([{ topic, partition: 0, offset: 2n }])
  connector.start()
  t.same(await replayed(), [{ ids: ['0-0'], outcome: 'already-replayed' }])
  t.same(probe.values, ['throw', 'a'])
})

t.test('where "latest" was is stored, so a restart skips nothing', async (t) => {
  const topic = await kafka.topic()
  await produce(topic, 'ab')
  const config = { topics: topic, 'consumer.override.auto.offset.reset': 'latest' }
  const { connector, probe } = await runProbe(t, 'PlainProbe', config)
  await connector.untilCommitted(2)
  await connector.stop(0)
  await produce(topic, 'c')
  connector.start()
  await connector.untilCommitted(3)
  t.same(probe.values, ['c'])
})

for (const [reset, values] of [
  ['earliest', 'abef'],
  ['LATEST', 'abf'],
]) {
  t.test(`with auto.offset.reset=${reset}, a task goes on past retention and says so`, async (t) => {
    const { topic, connector, probe } = await stoppedAfter(t, 'ExactProbe', 'ab')
    await produce(topic, 'cde')
    await kafka.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '4' }] })
    connector.start({ 'consumer.override.auto.offset.reset': reset })
    await connector.untilCommitted(5)
    await produce(topic, 'f')
    await connector.untilCommitted(6)
    t.equal(probe.values.join(''), values)
    await connector.untilTrace(/offset 2: that offset is out of range.*as auto.offset.reset asks/)
  })
}

t.test('by_duration starts that far back', async (t) => {
  const topic = await kafka.topic()
  const minutesAgo = [200, 100, 80, 1]
  await kafka.produce(
    topic,
    minutesAgo.map((minutes) => ({ value: String(minutes), timestamp: Date.now() - minutes * 60_000 })),
  )
  const config = { topics: topic, 'consumer.override.auto.offset.reset': 'by_duration:PT1H30M' }
  const { connector, probe } = await runProbe(t, 'PlainProbe', config)
  await connector.untilCommitted(4)
  t.same(probe.values, ['80', '1'])
  await connector.restart({ 'consumer.override.auto.offset.reset': 'by_duration:1h' })
  t.match(await connector.failure(), /a duration such as by_duration:PT1H/)
})

t.test('an open Kafka transaction shows in the trace and in the lag', async (t) => {
  const topic = await kafka.topic()
  await produce(topic, 'a')
  const producer = kafka.client.producer({ transactionalId: topic, transactionTimeout: 600_000 })
  t.teardown(() => producer.disconnect())
  await producer.connect()
  const open = await producer.transaction()
  await open.send({ topic, messages: [{ value: 'b' }] })
  await produce(topic, 'c')
  const { connector, probe } = await runProbe(t, 'PlainProbe', { topics: topic })
  await connector.untilTrace(new RegExp(`an open Kafka transaction holds up partition ${topic}-0 at offset 1`))
  await connector.untilCommitted(1)
  const view = {
    client: connect(t),
    connector: { groupId: connector.groupId, subscription: [topic] },
  }
  t.match(await new LagMeter().measure(async () => view, signal), [{ records: 2, seconds: Number }])
  await open.commit()
  await connector.until(() => probe.values.length === 3 && connector.status.trace === undefined)
})
