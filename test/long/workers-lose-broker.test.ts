import t from 'tap'
import type { KafkaTrioAddress } from '../../dev/services/servers/kafka-trio.ts'
import { connectKafka } from '../support/kafka.ts'
import { privateServer } from '../support/services.ts'
import { until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'
import { openLedger } from '../integration/cluster/ledger.ts'

t.test('three workers ride out the loss of the broker that leads their config topic', async (t) => {
  const trio = await privateServer<KafkaTrioAddress>(t, 'kafka-trio')
  const { bootstrap } = trio.address
  const brokers = bootstrap.split(',')
  const { admin } = await connectKafka(t, brokers[0])
  await until(async () => (await admin.describeCluster()).brokers.length === 3)

  const properties = { 'config.storage.replication.factor': '', 'status.storage.replication.factor': '' }
  const first = await startWorker(t, { bootstrap, properties })
  const join = () => startWorker(t, { bootstrap, properties, groupId: first.groupId })
  const workers = [first, ...(await Promise.all([join(), join()]))]
  const { topics } = await admin.fetchTopicMetadata({ topics: [`${first.groupId}-configs`] })
  const [{ leader, replicas }] = topics[0].partitions
  t.equal(replicas.length, 3, 'with no setting, the topic gets three replicas')

  const ledger = await openLedger(t, 3, await connectKafka(t, brokers[leader % 3]))
  await first.create('ledger', ledger.config)
  const stopStream = ledger.stream()
  await ledger.flows('at first')

  await trio.daemons[leader - 1].kill()
  const config = { ...ledger.config, 'tasks.max': 2 }
  t.equal((await workers[2].request('PUT', '/connectors/ledger/config', config)).status, 200, 'a write waits')
  await ledger.flows('on two brokers')
  for (const worker of workers) t.equal((await worker.untilTasks('ledger', 'RUNNING', 2)).length, 2)
  await stopStream()
  await ledger.isExact(t, 'every record was applied exactly once')
})
