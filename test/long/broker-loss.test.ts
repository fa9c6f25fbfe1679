import t from 'tap'
import type { KafkaTrioAddress } from '../../dev/services/servers/kafka-trio.ts'
import { Cluster } from '../../runtime/kafka/network/cluster.ts'
import { findCoordinator } from '../../runtime/kafka/protocol/group-calls.ts'
import { createSecurity } from '../../runtime/kafka/security/index.ts'
import { clientSettings } from '../../runtime/kafka/settings.ts'
import { privateServer } from '../support/services.ts'
import { until } from '../support/wait.ts'
import {
  connect,
  newTopic,
  numbers,
  signal,
  silent,
  valuesOf,
  watchConsumer,
  watchFetcher,
  write,
} from '../integration/kafka/support.ts'

t.test('three brokers lose the one that coordinates the group and leads a partition', async (t) => {
  const trio = await privateServer<KafkaTrioAddress>(t, 'kafka-trio')
  const properties = { 'bootstrap.servers': trio.address.bootstrap }
  const client = connect(t, properties)
  await until(async () => (await client.brokerCount(signal)) === 3)
  const topic = await until(() => newTopic(client, 3))
  const partitions = [0, 1, 2].map((partition) => ({ topic, partition }))

  const consumer = watchConsumer(client, { groupId: topic, subscription: [topic], sessionTimeoutMs: 120_000 })
  const reading = watchFetcher(client)
  for (const partition of partitions) reading.fetcher.add(partition, 0n)
  await until(() => consumer.held()?.length === 3)

  let rounds = 0
  let writing = true
  const written = (async () => {
    while (writing) {
      await Promise.all(partitions.map(({ partition }) => write(client, topic, [String(rounds)], partition)))
      rounds++
    }
  })()
  await until(() => rounds > 20)

  const inspector = new Cluster(clientSettings(properties), createSecurity(properties), silent)
  t.teardown(() => inspector.close())
  const { nodeId } = (await inspector.askAny(findCoordinator(topic), signal)).coordinator
  const leaders = (await inspector.view([topic], signal)).topic(topic).leaders.map((leader) => leader.nodeId)
  t.ok(leaders.includes(nodeId))
  await trio.daemons[nodeId - 1].kill()
  const roundsAtKill = rounds
  await until(() => rounds > roundsAtKill + 20, 'writes to work again')
  writing = false
  await written

  const ends = await client.listOffsets(partitions, { at: 'latest', isolation: 'read_committed' }, signal)
  for (const { partition, offset } of ends) {
    await until(() => reading.reached(Number(offset), partition))
    const values = await valuesOf(reading.chunksOf(partition))
    t.equal(values.length, Number(offset), 'each offset is delivered once')
    const withoutResends = values.filter((value, index) => value !== values[index - 1])
    t.same(withoutResends, numbers(rounds), 'every acknowledged record is there, in order')
  }
  t.same([reading.lost, reading.failures], [[], []])
  // A leader that is found again within a second is not reported at all.
  t.equal(reading.waits.at(-1) ?? null, null, 'no wait is left standing')

  const offsets = ends.map((end) => ({ ...end, metadata: '' }))
  t.equal(await consumer.group.commit(offsets, signal), true)
  t.strictSame(await client.committedOffsets(topic, signal), offsets)
  t.same(consumer.events, ['assigned'], 'neither move cost a rebalance')
})
