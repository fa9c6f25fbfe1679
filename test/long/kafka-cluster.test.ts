import { setTimeout as sleep } from 'node:timers/promises'
import kafkajs from 'kafkajs'
import t from 'tap'
import type { KafkaAddress } from '../../dev/services/servers/kafka.ts'
import type { KafkaTrioAddress } from '../../dev/services/servers/kafka-trio.ts'
import { API_KEYS } from '../../runtime/kafka/protocol/kafkajs.ts'
import { LiveBank } from '../crash/live-bank.ts'
import { startRelay } from '../integration/kafka/relay.ts'
import { connect, numbers, signal, valuesOf, watchFetcher, write } from '../integration/kafka/support.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { freePort, privateServer } from '../support/services.ts'
import { until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'

t.test('three brokers', async (t) => {
  const relays = []
  for (const id of [1, 2, 3]) relays[id] = { listens: await freePort(), brokerPort: await freePort() }
  const trio = await privateServer<KafkaTrioAddress>(t, 'kafka-trio', {
    properties: ({ id, port, controllerPort }) => ({
      listeners: `PLAINTEXT://127.0.0.1:${port},RELAYED://127.0.0.1:${relays[id].brokerPort},CONTROLLER://127.0.0.1:${controllerPort}`,
      'advertised.listeners': `PLAINTEXT://127.0.0.1:${port},RELAYED://127.0.0.1:${relays[id].listens}`,
      'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT',
      'broker.rack': `rack-${id}`,
      'replica.selector.class': 'org.apache.kafka.common.replica.RackAwareReplicaSelector',
      'auto.leader.rebalance.enable': false,
      'unclean.leader.election.interval.ms': 1000,
    }),
  })
  const { bootstrap, ports } = trio.address
  const direct = connect(t, { 'bootstrap.servers': bootstrap })
  await until(async () => (await direct.brokerCount(signal)) === 3)
  const kafka = await connectKafka(t, `127.0.0.1:${ports[2]}`)
  const { admin } = kafka
  const viaRelay = { 'bootstrap.servers': `127.0.0.1:${relays[1].listens}` }
  const partitionsOf = async (topics: string[]) =>
    (await admin.fetchTopicMetadata({ topics })).topics.flatMap(({ name, partitions }) =>
      partitions.map((one) => ({ ...one, topic: name })),
    )

  /** Moves every partition, and waits until all of the replicas are in sync. */
  async function reassign(topics: string[], replicas: number[]) {
    const all = await partitionsOf(topics)
    const partitionsIn = (topic) =>
      all.filter((one) => one.topic === topic).map(({ partitionId }) => ({ partition: partitionId, replicas }))
    await admin.alterPartitionReassignments({
      topics: topics.map((topic) => ({ topic, partitionAssignment: partitionsIn(topic) })),
    })
    const isDone = (one) =>
      `${one.replicas}` === `${replicas}` && one.isr.length === replicas.length && replicas.includes(one.leader)
    await until(async () => (await partitionsOf(topics)).every(isDone), { intervalMs: 500 })
  }

  async function topicOn(replicas: number[]) {
    const topic = uniqueName('placed')
    const configEntries = [{ name: 'min.insync.replicas', value: '1' }]
    await admin.createTopics({
      topics: [{ topic, replicaAssignment: [{ partition: 0, replicas }], configEntries }],
      waitForLeaders: false,
    })
    await write(direct, topic, numbers(2))
    return topic
  }

  await t.test('client.rack reads from the replica there, and from the leader when that is gone', async (t) => {
    const servedBy = new Map<string, number>()
    for (const id of [1, 2, 3]) {
      await startRelay(t, relays[id].listens, relays[id].brokerPort, {
        onReply: ({ body }) => ['near', 'far'].forEach((word) => body.includes(word) && servedBy.set(word, id)),
      })
    }
    const topic = await topicOn([1, 2])
    await write(direct, topic, ['near'])
    // A leader names only a follower that it knows to have the offset.
    const { fetcher, chunks, reached, failures } = watchFetcher(connect(t, { ...viaRelay, 'client.rack': 'rack-2' }))
    fetcher.add({ topic, partition: 0 }, 0n)
    await until(() => reached(3))
    await reassign([topic], [1, 3])
    await write(direct, topic, ['far'])
    await until(() => reached(4))
    t.same([await valuesOf(chunks), failures], [['0', '1', 'near', 'far'], []])
    t.same(Object.fromEntries(servedBy), { near: 2, far: 1 })
  })

  await t.test('a leader that never learns of its successor, and goes on answering, is left', async (t) => {
    const lastReplies = new Map<number, Buffer>()
    let isCutOff = false
    await startRelay(t, relays[1].listens, relays[1].brokerPort, {
      onReply: ({ apiKey, body }) => void (isCutOff || lastReplies.set(apiKey, Buffer.from(body))),
      onRequest: ({ apiKey }) =>
        isCutOff && apiKey !== API_KEYS.ApiVersions ? sleep(100, lastReplies.get(apiKey)) : undefined,
    })
    for (const id of [2, 3]) await startRelay(t, relays[id].listens, relays[id].brokerPort, {})
    const topic = await topicOn([1, 2])
    const { fetcher, chunks, reached, idle } = watchFetcher(connect(t, viaRelay))
    fetcher.add({ topic, partition: 0 }, 0n)
    await until(() => reached(2) && idle.has(0))
    isCutOff = true
    const idleBefore = idle.get(0)
    await until(() => idle.get(0) > idleBefore + 2)
    await reassign([topic], [2, 3])
    await write(direct, topic, ['2'])
    await until(() => reached(3))
    t.same(await valuesOf(chunks), numbers(3))
  })

  await t.test('the bank', async (t) => {
    const bank = await LiveBank.open(kafka, await freshDatabase(t))
    const topics = (await admin.listTopics()).filter((topic) => topic.startsWith(bank.name))
    const worker = await startWorker(t, { bootstrap })
    const { pid } = worker.daemon
    await worker.create(bank.name, bank.config())
    const flows = async () => {
      const before = await bank.applied()
      await worker.untilApplied(bank.name, async () => (await bank.applied()) > before)
    }
    await bank.underLoad(t, async () => {
      await flows()
      for (const daemon of trio.daemons) {
        await daemon.stop()
        await flows()
        await daemon.start()
        await until(
          async () => (await partitionsOf(undefined)).every(({ isr, replicas }) => isr.length === replicas.length),
          { intervalMs: 500 },
        )
      }
      const configEntries = [
        { name: 'min.insync.replicas', value: '1' },
        { name: 'unclean.leader.election.enable', value: 'true' },
      ]
      const resources = topics.map((name) => ({ type: kafkajs.ConfigResourceTypes.TOPIC, name, configEntries }))
      await admin.alterConfigs({ validateOnly: false, resources })
      for (const replicas of [[1], [1, 2]]) await reassign(topics, replicas).then(flows)
    })
    await bank.verify(t, worker)

    const partitions = (await partitionsOf(topics)).map(({ topic, partitionId }) => ({ topic, partition: partitionId }))
    const ends = () => direct.listOffsets(partitions, { at: 'latest', isolation: 'read_uncommitted' }, signal)
    await trio.daemons[1].stop()
    const kept = await ends()
    await bank.send(20)
    await bank.caughtUp(worker)
    const [applied, read] = [await bank.applied(), await ends()]
    await trio.daemons[0].kill()
    await trio.daemons[1].start()
    const [{ trace }] = await worker.untilTasks(bank.name, 'FAILED')
    const lost = partitions.map(
      ({ topic, partition }, n) =>
        new RegExp(
          `lost records of topic ${topic}, partition ${partition}: .* offsets ${kept[n].offset} to ${read[n].offset - 1n},`,
        ),
    )
    t.ok(
      lost.some((pattern) => pattern.test(trace)),
      `after an unclean election: ${trace.split('\n')[1]}`,
    )
    t.same([await bank.applied(), worker.daemon.pid], [applied, pid])
  })
  await trio.close()
})

t.test('the bank, through the oldest Kafka and a restart of it', async (t) => {
  const server = await privateServer<KafkaAddress>(t, 'kafka-oldest')
  const { bootstrap } = server.address
  await until(() => connect(t, { 'bootstrap.servers': bootstrap }).brokerCount(signal))
  const bank = await LiveBank.open(await connectKafka(t, bootstrap), await freshDatabase(t))
  const worker = await startWorker(t, { bootstrap })
  await worker.create(bank.name, bank.config())
  await bank.send(200)
  await bank.caughtUp(worker)
  await server.daemons[1].stop()
  await server.daemons[1].start()
  await bank.send(100)
  await worker.restart()
  await bank.send(100)
  await bank.verify(t, worker)
  await until(async () => (await worker.call('GET', `/connectors/${bank.name}/progress`)).lag?.records === 0)
})
