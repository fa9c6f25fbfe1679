import type { Logger, RawConfig } from '../../sdk/index.ts'
import { parseConnector, type Connector } from '../config/connector.ts'
import { readResources, type Environment, type Resources } from '../config/environment.ts'
import { createKafkaClient } from '../kafka/index.ts'
import { WorkerMetrics, type ConnectorReadings } from '../metrics/worker-metrics.ts'
import type { StrayFault } from '../pipeline/job.ts'
import { ThreadPool } from '../pipeline/pool.ts'
import { BufferBudget } from './consume/buffer-budget.ts'
import type { PartitionOffset, Task, TaskSpec } from './contract.ts'
import { OffsetsEditor } from './offsets/offsets-editor.ts'
import { SinkTask } from './sink-task.ts'
import { SpillSpace } from './consume/spill-space.ts'
import type { SharedResources } from './task-scope.ts'

const READ_TIMEOUT_MS = 30_000

/** Runs a worker's tasks, on the threads, buffers and spill folder that they share. */
export class TaskHost {
  readonly pool: ThreadPool
  readonly #shared: SharedResources
  readonly #resources: Resources
  readonly #log: Logger

  /** Throws a `ConfigError` if the worker's keys for those resources are wrong. */
  constructor(environment: Environment, log: Logger) {
    const resources = (this.#resources = readResources(environment.properties))
    const strayListeners: SharedResources['strayListeners'] = new Map()
    this.pool = new ThreadPool({
      threads: resources['pipeline.threads'],
      timeoutMs: resources['pipeline.timeout.ms'],
      threadMemoryMb: resources['pipeline.thread.memory.mb'],
      onMessage: (message) => {
        const { pipelineId, fault } = (message ?? {}) as Partial<StrayFault>
        if (pipelineId !== undefined && fault) strayListeners.get(pipelineId)?.(fault)
      },
    })
    const spillSpace = new SpillSpace(resources['spill.dir'], resources['spill.max.bytes'])
    spillSpace.wipe()
    const budget = new BufferBudget(resources['buffer.memory.bytes'])
    this.#shared = { environment, pool: this.pool, budget, spillSpace, strayListeners, metrics: new WorkerMetrics() }
    this.#log = log
  }

  start(spec: TaskSpec): Task {
    return new SinkTask(this.#shared, spec)
  }

  /** What the connector's consumer group holds, which follows a sink's own checkpoint within a second. */
  async readOffsets(name: string, config: RawConfig): Promise<(PartitionOffset & { readonly offset: bigint })[]> {
    const { clients, groupId } = await this.#parse(name, config)
    const client = createKafkaClient(clients.offsets, this.#log)
    try {
      const commits = await client.committedOffsets(groupId, AbortSignal.timeout(READ_TIMEOUT_MS))
      return commits.map(({ topic, partition, offset }) => ({ topic, partition, offset }))
    } finally {
      client.close()
    }
  }

  /** The connector must be stopped. */
  alterOffsets(name: string, config: RawConfig, offsets: readonly PartitionOffset[]): Promise<void> {
    return this.#edit(name, config, (editor) => editor.alter(offsets))
  }

  /** The connector must be stopped. */
  resetOffsets(name: string, config: RawConfig): Promise<void> {
    return this.#edit(name, config, (editor) => editor.reset())
  }

  /** In Prometheus's text format. */
  metrics(connectors: ReadonlyMap<string, ConnectorReadings>): Promise<string> {
    return this.#shared.metrics.render(connectors, {
      buffer_limit_bytes: this.#resources['buffer.memory.bytes'],
      spilled_bytes: this.#shared.spillSpace.usedBytes,
      spill_limit_bytes: this.#resources['spill.max.bytes'],
      threads: this.pool.threads,
      threadBusySeconds: this.pool.busySeconds,
    })
  }

  /** Stop the tasks first. */
  close(): Promise<void> {
    this.#shared.metrics.close()
    return this.pool.close()
  }

  #parse(name: string, config: RawConfig): Promise<Connector> {
    return parseConnector({ ...config, name }, this.#shared.environment)
  }

  async #edit(name: string, config: RawConfig, change: (editor: OffsetsEditor) => Promise<void>): Promise<void> {
    const editor = new OffsetsEditor(await this.#parse(name, config), this.#shared.environment.plugins, this.#log)
    try {
      await change(editor)
    } finally {
      await editor.close()
    }
  }
}
