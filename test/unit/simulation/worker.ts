import { Piscina } from 'piscina'
import { Cluster } from '../../../runtime/cluster/cluster.ts'
import { taskKey } from '../../../runtime/cluster/task-key.ts'
import { createKafkaClient } from '../../../runtime/kafka/index.ts'
import { PluginRegistry } from '../../../runtime/plugins/registry.ts'
import type { TaskSpec } from '../../../runtime/task/contract.ts'
import { TaskHost } from '../../../runtime/task/host.ts'
import { Logging } from '../../../runtime/worker/logging.ts'
import { loadSetup } from '../../../runtime/worker/setup.ts'
import type { Book } from './books.ts'
import type { Caller, Server } from './network.ts'
import type { Site } from './site.ts'
import { modelBackend } from './stand-ins/backend.ts'

const moduleUrls = ['../../../converters/index.ts', './sink.ts'].map((path) => new URL(path, import.meta.url).href)
const plugins = await PluginRegistry.load(moduleUrls)
const setup = await loadSetup(undefined, {
  CONNECT_SESSION_TIMEOUT_MS: '4000',
  CONNECT_HEARTBEAT_INTERVAL_MS: '1000',
  CONNECT_PIPELINE_THREADS: '3',
  CONNECT_BUFFER_MEMORY_BYTES: String(1024 * 1024),
})
const threadModules = new Map<string, Promise<{ default: (input: unknown) => Promise<never> }>>()

/** One process of the product, from its place in the cluster down to its converters. It has no REST API. */
export class SimulatedWorker implements Caller {
  overdue: Caller['overdue']
  readonly cutFrom = new Set<Server>()
  readonly site: Site
  readonly id: string
  /** The tasks that have been started and not told to stop. */
  readonly running = new Set<string>()
  /** By task id, that of its latest start. */
  readonly books = new Map<number, Book>()
  openSinks = 0
  isAlive = true
  readonly #started: Promise<() => Promise<void>>
  #stopped: Promise<void> | undefined

  constructor(site: Site, id: string) {
    this.site = site
    this.id = id
    this.#started = new Promise((resolve) => site.world.after(0, this, () => resolve(this.#start())))
  }

  /** SIGTERM */
  stop() {
    return (this.#stopped ??= this.#started.then(
      (shutDown) => new Promise((resolve) => this.site.world.after(0, this, () => resolve(shutDown()))),
    ))
  }

  /** SIGKILL. It winds down where nobody can hear it, which gives its spill files back. */
  kill() {
    this.isAlive = false
    this.cutFrom.add(this.site.kafka).add(this.site.target)
    this.site.world.thaw(this)
    void this.stop()
  }

  #start() {
    const write = (line: string) => this.isAlive && this.site.world.tell(`${this.id} ${line.trimEnd()}`)
    const logging = new Logging('INFO', setup.secrets, { write })
    const environment = { plugins, properties: setup.properties }
    const host = new TaskHost(environment, logging.logger('task'))
    const start = host.start.bind(host)
    host.start = (spec) => this.#watched(spec, start)
    host.pool.run = (moduleUrl, input) => this.#inThread(moduleUrl, input)
    const client = createKafkaClient(setup.properties, logging.logger('kafka'))
    const closed = new AbortController()
    const context = { ...setup, identity: { id: this.id, url: `http://${this.id}` }, environment, logging, host }
    const cluster = new Cluster(context, modelBackend(this, client, closed.signal))
    cluster.start()
    void cluster.failure.then((error) => this.isAlive && this.site.onWorkerFailed(this, error))
    return async () => {
      await cluster.stop()
      closed.abort()
      client.close()
      await host.close()
      this.isAlive = false
    }
  }

  #watched(spec: TaskSpec, start: TaskHost['start']) {
    const key = taskKey(spec.connector, spec.taskId)
    if (this.isAlive) this.site.onTaskStart(this, key)
    this.running.add(key)
    const task = start({
      ...spec,
      onStatus: (status) => {
        if (this.isAlive && status.state === 'FAILED') this.site.onTaskFailed(key, status.trace!)
        spec.onStatus(status)
      },
    })
    this.books.set(spec.taskId, this.site.books.open(`${key} on ${this.id}`, task))
    const stop = task.stop.bind(task)
    task.stop = (graceMs) => {
      this.running.delete(key)
      return stop(graceMs)
    }
    return task
  }

  /** A job takes a random time, so that jobs overtake each other. */
  #inThread(moduleUrl: string, input: unknown) {
    const { world } = this.site
    return new Promise<never>((resolve, reject) => {
      world.after(world.random.below(world.random.chance(0.3) ? 400 : 20), this, async () => {
        if (!threadModules.has(moduleUrl)) threadModules.set(moduleUrl, import(moduleUrl))
        const { default: runJob } = await threadModules.get(moduleUrl)!
        await runJob(input).then((reply) => resolve(reply[Piscina.valueSymbol]), reject)
      })
    })
  }
}
