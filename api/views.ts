import type { FastifyRequest } from 'fastify'
import type { StoredConnector } from '../runtime/cluster/config-topic.ts'
import { existing } from '../runtime/cluster/leader.ts'
import type { ConnectorStatus } from '../runtime/cluster/status-board.ts'
import type { Status } from '../runtime/cluster/status-store.ts'
import type { RawConfig } from '../sdk/index.ts'
import type { ApiContext } from './context.ts'
import { configMasker } from './masking.ts'
import { queryFlag } from './requests.ts'
import { unmask } from './unmasking.ts'

export function stateView({ state, trace, workerId, version }: Status): object {
  return { state, worker_id: workerId, ...(trace !== undefined && { trace }), version }
}

/** Connectors in the shapes that Connect's clients expect. */
export class Views {
  readonly #cluster: ApiContext['cluster']
  readonly #mask: (config: RawConfig) => RawConfig

  constructor({ cluster, worker }: ApiContext) {
    this.#cluster = cluster
    this.#mask = configMasker(worker.environment.plugins)
  }

  /** Refuses a name that no connector has. */
  find(name: string): StoredConnector {
    return existing(this.#cluster.configs, name)
  }

  config(config: RawConfig, request: FastifyRequest): RawConfig {
    return request.role === 'admin' && !queryFlag(request, 'masked') ? config : this.#mask(config)
  }

  /** With `masked=true`, a caller may send back masks in place of the secrets that the connector already has. */
  unmasked<Text extends string | null>(
    given: Readonly<Record<string, Text>>,
    name: string | undefined,
    request: FastifyRequest,
  ): Readonly<Record<string, Text | string>> {
    if (!queryFlag(request, 'masked')) return given
    const stored = this.#cluster.configs.get(name ?? '')?.config ?? {}
    const masked = this.#mask(stored)
    const own = (config: RawConfig, key: string): string => (Object.hasOwn(config, key) ? (config[key] ?? '') : '')
    return Object.fromEntries(
      Object.entries(given).map(([key, value]) => [
        key,
        value && unmask(key, value, own(stored, key), own(masked, key)),
      ]),
    )
  }

  info(stored: StoredConnector, request: FastifyRequest): object {
    const { name, config, taskConfigs } = stored
    const tasks = taskConfigs.map((_, task) => ({ connector: name, task }))
    return { name, config: this.config(config, request), tasks, type: this.#typeOf(stored) }
  }

  status(stored: StoredConnector, status: ConnectorStatus = this.#cluster.board.statusOf(stored)): object {
    const tasks = status.tasks.map((task) => ({ id: task.id, ...stateView(task) }))
    return { name: stored.name, connector: stateView(status.connector), tasks, type: this.#typeOf(stored) }
  }

  #typeOf(stored: StoredConnector): string {
    return this.#cluster.board.sinkOf(stored) ? 'sink' : 'unknown'
  }
}
