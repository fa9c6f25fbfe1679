import { randomBytes } from 'node:crypto'
import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import type { Daemon } from '../daemon.ts'
import { quickStart, type Properties } from '../java.ts'
import { accepts, freePort, loopback } from '../ports.ts'
import { defineServer, type Site } from '../server.ts'
import { until } from '../wait.ts'
import kafka, { kafkaClassPath } from './kafka.ts'

/** Node N is `ports[N - 1]`, and the server's `daemons[N - 1]`. Topics have three replicas by default, and need two. */
export interface KafkaTrioAddress {
  bootstrap: string
  ports: number[]
}

export interface KafkaNode {
  id: number
  port: number
  controllerPort: number
}

export interface KafkaTrioOptions {
  /** A broker's settings, to lay over ours. */
  properties?: (node: KafkaNode) => Properties
}

export default defineServer({
  install: kafkaClassPath,
  async start(site, { properties }: KafkaTrioOptions = {}): Promise<KafkaTrioAddress> {
    const nodes: KafkaNode[] = []
    for (const id of [1, 2, 3]) nodes.push({ id, port: await freePort(), controllerPort: await freePort() })
    const clusterId = randomBytes(16).toString('base64url')
    const daemons: Daemon[] = []
    for (const { id, port, controllerPort } of nodes) {
      const directory = join(site.directory, `node-${id}`)
      await mkdir(directory)
      // A broker's port opens only once two controllers are up, so a launch waits for the controller's.
      const launch: Site['launch'] = async (spec) => {
        const daemon = await site.launch({ ...spec, name: `kafka-${id}`, ready: () => accepts(controllerPort) })
        daemons.push(daemon)
        return daemon
      }
      await kafka.start(
        { directory, launch },
        {
          formatArgs: [`--cluster-id=${clusterId}`],
          jvmFlags: [...quickStart, '-Xmx384m'],
          properties: {
            'node.id': id,
            'controller.quorum.voters': nodes.map((node) => `${node.id}@${loopback}:${node.controllerPort}`).join(),
            listeners: `PLAINTEXT://${loopback}:${port},CONTROLLER://${loopback}:${controllerPort}`,
            'initial.broker.registration.timeout.ms': 300_000,
            'default.replication.factor': 3,
            'min.insync.replicas': 2,
            'offsets.topic.replication.factor': 3,
            'offsets.topic.num.partitions': 3,
            'transaction.state.log.replication.factor': 3,
            ...properties?.({ id, port, controllerPort }),
          },
        },
      )
    }
    const ports = nodes.map(({ port }) => port)
    for (const port of ports) {
      await until(() => accepts(port), { what: () => daemons.map((daemon) => daemon.log().slice(-2000)) })
    }
    return { bootstrap: ports.map((port) => `${loopback}:${port}`).join(), ports }
  },
})
