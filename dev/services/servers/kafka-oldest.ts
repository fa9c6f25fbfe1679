import { join } from 'node:path'
import { java, quickStart, writeProperties } from '../java.ts'
import { jars } from '../maven.ts'
import { accepts, freePort, loopback } from '../ports.ts'
import { defineServer } from '../server.ts'
import type { KafkaAddress } from './kafka.ts'

const install = (): Promise<string> =>
  jars('kafka-oldest', ['org.apache.kafka:kafka_2.13:2.8.0', 'org.slf4j:slf4j-simple:1.7.30'])

/** The oldest release that the docs claim, with the ZooKeeper that it needs. The broker is the second daemon. */
export default defineServer({
  async start(site): Promise<KafkaAddress> {
    const program = await java()
    const flags = [
      ...quickStart,
      '-Xmx384m',
      '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
      '-cp',
      join(await install(), '*'),
    ]
    const [port, zooKeeperPort] = [await freePort(), await freePort()]
    const zooKeeper = await writeProperties(join(site.directory, 'zookeeper.properties'), {
      dataDir: join(site.directory, 'zookeeper'),
      clientPortAddress: loopback,
      clientPort: zooKeeperPort,
      'admin.enableServer': false,
      'jmx.log4j.disable': true,
    })
    await site.launch({
      name: 'zookeeper',
      program,
      args: [...flags, 'org.apache.zookeeper.server.quorum.QuorumPeerMain', zooKeeper],
      ready: () => accepts(zooKeeperPort),
    })
    const broker = await writeProperties(join(site.directory, 'server.properties'), {
      'broker.id': 1,
      'zookeeper.connect': `${loopback}:${zooKeeperPort}`,
      'zookeeper.connection.timeout.ms': 120_000,
      listeners: `PLAINTEXT://${loopback}:${port}`,
      'log.dirs': join(site.directory, 'data'),
      'log.cleaner.dedupe.buffer.size': 8 << 20,
      'log.index.size.max.bytes': 1 << 20,
      'offsets.topic.replication.factor': 1,
      'offsets.topic.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
    })
    await site.launch({ name: 'kafka', program, args: [...flags, 'kafka.Kafka', broker], ready: () => accepts(port) })
    return { bootstrap: `${loopback}:${port}`, host: loopback, port }
  },
})
