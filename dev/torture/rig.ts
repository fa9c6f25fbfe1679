import { cp, rm, symlink } from 'node:fs/promises'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ConnectApi } from '../services/connect-api.ts'
import { createDatabase } from '../services/database.ts'
import { WorkerProcess } from '../services/penstock.ts'
import { freePort, loopback } from '../services/ports.ts'
import { step } from '../services/progress.ts'
import { openProxy, type TcpProxy } from '../services/proxy.ts'
import { releasedBuild } from '../services/release.ts'
import { scratch } from '../services/scratch.ts'
import { startServer, type Server } from '../services/server.ts'
import connect from '../services/servers/connect.ts'
import kafkaTrio, { type KafkaNode, type KafkaTrioAddress } from '../services/servers/kafka-trio.ts'
import postgres from '../services/servers/postgres.ts'
import { sourceConfig } from './configs.ts'
import { createSource } from './schema.ts'
import { startHBase } from './targets/hbase.ts'
import { startPostgres, type PostgresTarget } from './targets/postgres.ts'
import { startSearch } from './targets/search.ts'
import type { Copy, Target } from './targets/target.ts'
import { startTopicTree } from './targets/topic-tree.ts'

/** The targets that a run can do without. Postgres is always there. */
export const otherSinks = { search: startSearch, hbase: startHBase, 'topic-tree': startTopicTree }
export type OtherSink = keyof typeof otherSinks

export interface Worker {
  readonly name: string
  readonly process: WorkerProcess
  /** Its own way to each broker, so that it can be cut off alone. */
  readonly kafkaProxies: readonly TcpProxy[]
}

/** Every process of a run, joined end to end. */
export interface Rig {
  readonly sourceUrl: string
  readonly brokers: Server<KafkaTrioAddress>
  readonly debezium: { readonly server: Server; readonly api: ConnectApi }
  readonly workers: readonly Worker[]
  /** The one of them that is never ended, so that its memory has the whole run to creep. */
  readonly elder: Worker
  readonly postgres: PostgresTarget
  readonly targets: readonly Target[]
  readonly copies: readonly Copy[]
  /** Kills the workers, which run the last release, and starts those of this checkout. Unset if they are those. */
  readonly upgrade: (() => Promise<void>) | undefined
  close(): Promise<void>
}

/** For each broker, the port of a listener that one worker has to itself, and the proxy that it advertises. */
type Route = { port: number; proxy: TcpProxy }[]

const threeReplicas = {
  'config.storage.replication.factor': 3,
  'offset.storage.replication.factor': 3,
  'status.storage.replication.factor': 3,
}

export async function startRig(sinks: readonly OtherSink[], startsReleased: boolean): Promise<Rig> {
  const [current, build] = [await copyOfBuild(), join(scratch('installed').path, 'penstock')]
  await symlink(startsReleased ? await releasedBuild() : current, build)
  const routes = [await openRoute(), await openRoute(), await openRoute()]
  const [brokers, database] = await step('Starting three brokers and the source', () =>
    Promise.all([
      startServer('kafka-trio', kafkaTrio, { properties: (node) => listeners(node, routes) }),
      startServer('postgres', postgres),
    ]),
  )
  const sourceUrl = await createDatabase(database.address, 'source')
  const dump = await createSource(sourceUrl)

  const [java, copyServer, ...others] = await step('Starting Debezium and the targets', () =>
    Promise.all([startDebezium(brokers.address), startPostgres(dump), ...sinks.map((sink) => otherSinks[sink]())]),
  )
  const debezium = { server: java, api: new ConnectApi(java.address.url) }
  await debezium.api.create('debezium', {
    ...sourceConfig(database.address),
    'schema.include.list': 'public',
    'topic.creation.default.replication.factor': 3,
  })

  const workers = await step('Starting three workers', () =>
    Promise.all(routes.map((route, index) => startWorker(`worker ${index + 1}`, route, build))),
  )
  const elder = workers[0] as Worker
  const targets = [copyServer, ...others]
  const copies = targets.flatMap((target) => target.copies)
  for (const { connector, config } of copies) await elder.process.create(connector, { ...config, 'tasks.max': 2 })

  async function upgrade(): Promise<void> {
    await Promise.all(workers.map(({ process }) => process.kill()))
    await rm(build)
    await symlink(current, build)
    await Promise.all(workers.map(({ process }) => process.start()))
  }

  async function close(): Promise<void> {
    await Promise.all(workers.map(({ process }) => process.close()))
    await Promise.all([java, brokers, database, ...targets.map(({ server }) => server)].map((one) => one.close()))
    for (const { proxy } of [...routes.flat(), ...targets]) await proxy?.refuse()
  }
  const parts = { sourceUrl, brokers, debezium, workers, elder, postgres: copyServer, targets, copies }
  return { ...parts, upgrade: startsReleased ? upgrade : undefined, close }
}

/** Workers are started again and again, and must find the same code whatever is built meanwhile. */
async function copyOfBuild(): Promise<string> {
  const [root, { path }] = [fileURLToPath(new URL('../..', import.meta.url)), scratch('build')]
  for (const part of ['dist', 'package.json']) await cp(join(root, part), join(path, part), { recursive: true })
  await symlink(join(root, 'node_modules'), join(path, 'node_modules'))
  return path
}

async function openRoute(): Promise<Route> {
  const ports = [await freePort(), await freePort(), await freePort()]
  return Promise.all(ports.map(async (port) => ({ port, proxy: await openProxy(port) })))
}

function listeners({ id, port, controllerPort }: KafkaNode, routes: readonly Route[]): Record<string, string | number> {
  const all = [
    { name: 'PLAINTEXT', port, advertised: port },
    { name: 'CONTROLLER', port: controllerPort, advertised: controllerPort },
    ...routes
      .flatMap((route) => route.slice(id - 1, id))
      .map(({ port, proxy }, index) => ({ name: `WORKER${index + 1}`, port, advertised: proxy.port })),
  ]
  return {
    listeners: all.map(({ name, port }) => `${name}://${loopback}:${port}`).join(),
    'advertised.listeners': all.map(({ name, advertised }) => `${name}://${loopback}:${advertised}`).join(),
    'listener.security.protocol.map': all.map(({ name }) => `${name}:PLAINTEXT`).join(),
    'num.network.threads': 1,
  }
}

function startDebezium({ bootstrap }: KafkaTrioAddress): Promise<Server<{ url: string }>> {
  const properties = {
    ...threeReplicas,
    // After a kill it sends up to this much again.
    'offset.flush.interval.ms': 5000,
    'scheduled.rebalance.max.delay.ms': 0,
  }
  return startServer('connect', connect, { bootstrap, properties })
}

async function startWorker(name: string, route: Route, build: string): Promise<Worker> {
  const kafkaProxies = route.map(({ proxy }) => proxy)
  const worker = new WorkerProcess({
    bootstrap: kafkaProxies.map(({ address }) => address).join(),
    port: await freePort(),
    groupId: 'torture',
    properties: { ...threeReplicas, 'pipeline.threads': 2 },
    command: [process.execPath, join(build, 'dist/cli/main.js')],
  })
  await worker.start()
  return { name, process: worker, kafkaProxies }
}
