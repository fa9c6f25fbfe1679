import kafkajs from 'kafkajs'
import t from 'tap'
import { Decimal, RetriableError } from '../../../sdk/index.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { Probe, runProbe } from '../../support/probe-sink.ts'

const kafka = await connectKafka(t)
const numbered = (count: number, from = 0) => Array.from({ length: count }, (_, index) => `v${from + index}`)
const produce = (topic: string, values: (string | null)[], partition = 0) =>
  kafka.produce(
    topic,
    values.map((value) => ({ value, partition })),
  )
const misbehave = { transforms: 'm', 'transforms.m.type': 'Misbehave' }

t.test('a sink with no encoder gets whole, lossless records', async (t) => {
  const topic = await kafka.topic()
  const value = '{"big":9007199254740993,"price":98765432109876543.21,"__proto__":[1.5,null,"ü"]}'
  await kafka.produce(topic, [{ key: 'k', value, timestamp: 1234, headers: { ref: '7::42' } }, { value: null }])
  const { connector, probe } = await runProbe(t, 'PlainProbe', {
    topics: topic,
    'value.converter': 'JsonConverter',
    'value.converter.schemas.enable': 'false',
    transforms: 'route',
    'transforms.route.type': 'RegexRouter',
    'transforms.route.regex': '.*',
    'transforms.route.replacement': 'renamed',
  })
  await connector.untilCommitted(2)
  const [first, second] = probe.records
  t.has(first, { topic: 'renamed', origin: { topic, partition: 0 }, offset: 0n, timestamp: 1234, key: 'k' })
  t.strictSame(Object.entries(first.value), [
    ['big', 9007199254740993n],
    ['price', Decimal.parse('98765432109876543.21')],
    ['__proto__', [1.5, null, 'ü']],
  ])
  t.same([first.keySchema.type, first.headers[0].bytes.toString(), first.transaction], ['string', '7::42', null])
  t.equal(second.value, null)
  t.same(await connector.offsets(), { [`${topic}:0`]: 2 }, 'offsets stay under the topic that was read')
})

t.test('G2: chunks that finish out of order reach the sink in offset order', async (t) => {
  const topic = await kafka.topic(2)
  const values = ['slow', ...numbered(3000).map((value) => value.padEnd(1500))]
  await Promise.all([produce(topic, values, 0), produce(topic, values, 1)])
  const config = { topics: topic, ...misbehave }
  const { connector, probe } = await runProbe(t, 'EncodingProbe', config, new Probe(), { 'pipeline.threads': '3' })
  await connector.untilCommitted(2 * values.length)
  for (const partition of [0, 1]) {
    const keys = probe.records.filter(({ origin }) => origin.partition === partition).map(({ key }) => key)
    t.equal(keys.join(), values.map((_, offset) => `${topic}/${offset}`).join())
  }
  t.same(probe.shapes, [{ topic }], 'the sink is asked once for a shape')
  t.equal(new Set(probe.records.map(({ target }) => target)).size, 1, 'equal targets are one object')
})

t.test('G6: a backlog stays in Kafka while the sink is slow, however well it is compressed', async (t) => {
  const topic = await kafka.topic()
  const messages = numbered(500).map((value) => ({ value: value.padEnd(1000) }))
  for (let batch = 0; batch < 120; batch++) {
    await kafka.producer.send({ topic, messages, compression: kafkajs.CompressionTypes.GZIP })
  }
  const probe = new Probe()
  let openGate
  const gate = new Promise((resolve) => (openGate = resolve))
  probe.beforeWrite = () => gate
  const { connector } = await runProbe(t, 'EncodingProbe', { topics: topic }, probe, {
    'buffer.memory.bytes': '2000000',
  })
  await connector.untilTrace(/Waiting since .*EncodingProbe to answer write/)
  t.ok(connector.counter('records_read') < 20_000, `read ${connector.counter('records_read')} of 60,000`)
  t.same(await connector.offsets(), {}, 'G1: nothing is committed while the write is unanswered')
  openGate()
  await connector.untilCommitted(60_000)
  t.ok(probe.records.length === 60_000 && probe.records.every(({ offset }, index) => offset === BigInt(index)))
  await connector.until(() => connector.status.trace === undefined)
})

t.test('dropped records move the offsets, and are no reason to call a plain sink', async (t) => {
  const topic = await kafka.topic()
  await produce(topic, ['drop', 'drop'])
  const { connector, probe } = await runProbe(t, 'PlainProbe', { topics: topic, ...misbehave })
  await connector.untilCommitted(2)
  t.same(probe.batches, [])
})

t.test('a topic that matches later is picked up, and a paused task goes on where it was', async (t) => {
  const prefix = uniqueName()
  const { connector, probe } = await runProbe(t, 'ExactProbe', { 'topics.regex': `${prefix}\\..*` })
  await connector.untilTrace(/none of the connector's topics exists/)
  await kafka.createTopics({ [`${prefix}.a`]: 1 })
  await produce(`${prefix}.a`, ['a1'])
  await connector.untilCommitted(1)
  await connector.until(() => connector.status.trace === undefined)

  connector.tasks[0].pause()
  const rebalances = connector.counter('rebalances')
  await produce(`${prefix}.a`, ['a2'])
  await kafka.createTopics({ [`${prefix}.b`]: 1 })
  await produce(`${prefix}.b`, ['b1'])
  await connector.until(() => connector.counter('rebalances') > rebalances)
  t.same([connector.status.state, probe.values], ['PAUSED', ['a1']])
  connector.tasks[0].resume()
  await connector.untilCommitted(3)
  t.same(probe.values.toSorted(), ['a1', 'a2', 'b1'])
})

t.test('G3: a write whose reply is lost is not repeated', async (t) => {
  const topic = await kafka.topic(3)
  const probe = new Probe()
  let writes = 0
  probe.afterWrite = async () => {
    if (++writes % 2 === 1) throw new RetriableError('the reply was lost')
  }
  const { connector } = await runProbe(t, 'ExactProbe', { topics: topic, 'tasks.max': '2' }, probe)
  for (let round = 0; round < 6; round++) {
    await produce(topic, numbered(5, round * 5), round % 3)
    await connector.untilCommitted(round * 5 + 5)
  }
  t.same(probe.values, numbered(30))
  await connector.stop()
  t.equal(probe.closed, probe.opened, 'every sink that was opened is closed')
})

t.test('a transform that spins fails its own task, and another connector goes on meanwhile', async (t) => {
  const [bad, good] = [await kafka.topic(), await kafka.topic()]
  const { connector, probe } = await runProbe(t, 'PlainProbe', { topics: bad, ...misbehave }, new Probe(), {
    'pipeline.timeout.ms': '15000',
  })
  await produce(bad, ['first'])
  await connector.untilCommitted(1)
  await produce(bad, ['spin'])
  await connector.until(() => connector.tasks[0].progress().bufferedBytes > 0)

  const [spinning] = connector.tasks
  t.teardown(() => spinning.stop(0))
  const statuses = connector.history
  connector.start({ name: uniqueName(), topics: good })
  await produce(good, ['second'])
  t.match(await connector.failure(), /pipeline\.timeout\.ms[^]*spins or never answers/)
  t.same(probe.values, ['first', 'second'])
  t.equal(statuses.filter(({ state }) => state === 'FAILED').length, 1)
})
