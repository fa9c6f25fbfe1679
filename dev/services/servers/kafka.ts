import { randomBytes } from 'node:crypto'
import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { java, quickStart, writeProperties, type Properties } from '../java.ts'
import { jars } from '../maven.ts'
import { accepts, freePort, loopback } from '../ports.ts'
import { run } from '../run.ts'
import { defineServer } from '../server.ts'

export interface KafkaAddress {
  /** `host:port`, as `bootstrap.servers` takes it. */
  bootstrap: string
  host: string
  port: number
}

export interface KafkaOptions {
  /** Broker settings to lay over ours. As a function it is told the ports, to add or advertise listeners. */
  properties?: Properties | ((ports: { port: number; controllerPort: number }) => Properties)
  /** More arguments for `kafka-storage format`, such as `--add-scram`. */
  formatArgs?: readonly string[]
  /** Replaces the JVM flags that favour a quick start. */
  jvmFlags?: readonly string[]
  /** Where its data lives on after it is closed, for the next broker that is given the same folder. */
  dataFolder?: string
}

const modules = ['kafka_2.13', 'kafka-tools', 'connect-runtime', 'connect-json', 'connect-transforms']

/** The class path of the broker, its tools and the Java Connect worker. */
export async function kafkaClassPath(): Promise<string> {
  const folder = await jars('kafka', [
    ...modules.map((module) => `org.apache.kafka:${module}:4.3.1`),
    'org.apache.logging.log4j:log4j-slf4j-impl:2.25.3',
    'org.apache.logging.log4j:log4j-core:2.25.3',
  ])
  return join(folder, '*')
}

export default defineServer({
  install: kafkaClassPath,
  async start(site, options: KafkaOptions = {}): Promise<KafkaAddress> {
    const { properties, formatArgs = [], jvmFlags = quickStart, dataFolder = join(site.directory, 'data') } = options
    const [program, classPath] = [await java(), await kafkaClassPath()]
    const [port, controllerPort] = [await freePort(), await freePort()]
    const file = await writeProperties(join(site.directory, 'server.properties'), {
      'process.roles': 'broker,controller',
      'node.id': 1,
      'controller.quorum.voters': `1@${loopback}:${controllerPort}`,
      listeners: `PLAINTEXT://${loopback}:${port},CONTROLLER://${loopback}:${controllerPort}`,
      'controller.listener.names': 'CONTROLLER',
      'log.dirs': dataFolder,
      'offsets.topic.replication.factor': 1,
      'offsets.topic.num.partitions': 1,
      'transaction.state.log.replication.factor': 1,
      'transaction.state.log.min.isr': 1,
      'transaction.state.log.num.partitions': 1,
      'group.initial.rebalance.delay.ms': 0,
      'group.min.session.timeout.ms': 1000,
      // Recorded streams are played with the timestamps they were recorded with, however far from now.
      'log.retention.ms': -1,
      'log.message.timestamp.after.max.ms': '9223372036854775807',
      'log.index.size.max.bytes': 1 << 20,
      ...(typeof properties === 'function' ? properties({ port, controllerPort }) : properties),
    })
    const format = ['kafka.tools.StorageTool', 'format', `--cluster-id=${clusterId()}`, '-c', file, ...formatArgs]
    if (!existsSync(join(dataFolder, 'meta.properties')))
      await run(program, [...quickStart, '-cp', classPath, ...format])
    await site.launch({
      name: 'kafka',
      program,
      args: ['-Xmx1g', ...jvmFlags, '-Dorg.apache.logging.log4j.level=WARN', '-cp', classPath, 'kafka.Kafka', file],
      ready: () => accepts(port),
    })
    return { bootstrap: `${loopback}:${port}`, host: loopback, port }
  },
})

function clusterId(): string {
  return randomBytes(16).toString('base64url')
}
