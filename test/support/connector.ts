import type { Test } from 'tap'
import { PluginRegistry } from '../../runtime/plugins/registry.ts'
import type { PartitionOffset, Task, TaskStatus } from '../../runtime/task/contract.ts'
import { TaskHost } from '../../runtime/task/host.ts'
import { uniqueName } from './kafka.ts'
import { sharedKafka } from './services.ts'
import { Hopeless, until, type WaitOptions } from './wait.ts'

const inCheckout = (path: string) => new URL(`../../${path}`, import.meta.url).href

export interface ConnectorOptions {
  /** Modules to load besides the converters and transforms, from the root of the checkout. */
  plugins?: string[]
  /** The worker's properties. */
  worker?: Record<string, string>
}

/** A connector's tasks in this process, on real threads and the shared Kafka, with no REST API or worker group. */
class TestConnector {
  config: Record<string, string>
  tasks: Task[] = []
  /** Every status of every task, in order. */
  readonly history: TaskStatus[] = []
  readonly logged: string[] = []
  readonly host: TaskHost
  #statuses: TaskStatus[] = []
  readonly #log

  constructor(host: TaskHost, config: Record<string, string>) {
    const write = (...parts: unknown[]) => void this.logged.push(JSON.stringify(parts))
    this.#log = { debug() {}, info: write, warn: write, error: write }
    this.config = { name: uniqueName('connector'), ...config }
    this.host = host
  }

  get name() {
    return this.config.name!
  }

  get groupId() {
    return `connect-${this.name}`
  }

  /** The first task's status. */
  get status() {
    return this.#statuses[0]
  }

  /** A counter, summed over the tasks since they last started. */
  counter(event: string) {
    return this.tasks.reduce((sum, task) => sum + (task.progress().counters[event] ?? 0), 0)
  }

  start(changes: Record<string, string> = {}) {
    this.config = { ...this.config, ...changes }
    this.#statuses = []
    this.tasks = Array.from({ length: Number(this.config['tasks.max'] ?? 1) }, (_, taskId) =>
      this.host.start({
        connector: this.name,
        taskId,
        config: this.config,
        startPaused: false,
        log: this.#log,
        onStatus: (status) => this.history.push((this.#statuses[taskId] = status)),
        onTopic() {},
      }),
    )
  }

  /** With 0 nothing is finished or committed, as in a crash. */
  async stop(graceMs = 5000) {
    await Promise.all(this.tasks.map((task) => task.stop(graceMs)))
  }

  async restart(changes: Record<string, string> = {}) {
    await this.stop()
    this.start(changes)
  }

  /** Waits for a condition, and gives up as soon as a task fails. */
  until<T>(condition: () => T | Promise<T>, options: WaitOptions = {}) {
    const what = async () => [String(options.what ?? condition), this.#statuses, this.logged.slice(-5)]
    return until(
      async () => {
        const failed = this.#statuses.find((status) => status?.state === 'FAILED')
        if (failed) throw new Hopeless(failed.trace)
        return condition()
      },
      { ...options, what },
    )
  }

  /** Waits until a task has failed, and gives its trace. */
  failure() {
    const what = async () => ['a failed task', this.#statuses]
    return until(() => this.#statuses.find((status) => status?.state === 'FAILED')?.trace, { what }) as Promise<string>
  }

  /** Waits until the first task is RUNNING with a trace that matches. */
  untilTrace(pattern: RegExp) {
    return this.until(() => pattern.test(this.status?.trace ?? ''), { what: `a trace like ${pattern}` })
  }

  /** The committed offsets, by `topic:partition`. */
  async offsets() {
    const offsets = await this.host.readOffsets(this.name, this.config)
    return Object.fromEntries(offsets.map(({ topic, partition, offset }) => [`${topic}:${partition}`, Number(offset)]))
  }

  /** Waits until the committed offsets add up to `count`. */
  untilCommitted(count: number) {
    const total = async () => Object.values(await this.offsets()).reduce((sum, offset) => sum + offset, 0)
    return this.until(async () => (await total()) === count, { what: `${count} committed records`, intervalMs: 200 })
  }

  alterOffsets(offsets: PartitionOffset[]) {
    return this.host.alterOffsets(this.name, this.config, offsets)
  }

  resetOffsets() {
    return this.host.resetOffsets(this.name, this.config)
  }
}

const hosts = new Map<string, Promise<TaskHost>>()
const ignore = () => undefined

/** A file's connectors share a host, as those of a worker do, since a new thread costs more than most tests. */
function hostFor({ plugins = ['connectors/postgres/index.ts'], worker }: ConnectorOptions): Promise<TaskHost> {
  const modules = ['converters/index.ts', 'transforms/index.ts', ...plugins].map(inCheckout)
  const properties = {
    'bootstrap.servers': sharedKafka().bootstrap,
    'pipeline.threads': '1',
    // Threads compile the sources when they start, which takes long on a busy machine.
    'pipeline.timeout.ms': '120000',
    ...worker,
  }
  const key = JSON.stringify([modules, properties])
  const log = { debug: ignore, info: ignore, warn: ignore, error: ignore }
  const host =
    hosts.get(key) ?? PluginRegistry.load(modules).then((plugins) => new TaskHost({ plugins, properties }, log))
  hosts.set(key, host)
  return host
}

/** Starts a connector, by default with the Postgres sinks loaded, and stops it when the test ends. */
export async function runConnector(t: Test, config: Record<string, string>, options: ConnectorOptions = {}) {
  const connector = new TestConnector(await hostFor(options), config)
  t.teardown(() => connector.stop(1000))
  connector.start()
  return connector
}
