import { isDeepStrictEqual } from 'node:util'
import { faultKind, messageOf, type RawConfig } from '../../sdk/index.ts'
import { KafkaRefusal } from '../kafka/index.ts'
import type { PartitionOffset } from '../task/contract.ts'
import type { Entry, Journal } from './backend.ts'
import {
  configEntries,
  type ConfigState,
  type RestartScope,
  type StoredConnector,
  type TargetState,
} from './config-topic.ts'
import type { WorkerContext } from './context.ts'
import { Interruption, Refusal } from './refusal.ts'
import type { ConnectorStatus, StatusBoard } from './status-board.ts'
import { parseTaskKey } from './task-key.ts'
import { requireValid } from './validation.ts'
import { underSignals } from './waiting.ts'
import type { WorkerGroup } from './worker-group.ts'

/** Java names its task class in each task config. Keeping that lets it take its connectors back as they are. */
const TASK_CLASS = 'task.class'
/** Beyond a task's grace, for the rebalance that reports it stopped. */
const STOP_MARGIN_MS = 2000
const MAX_TASK_CONFIG_BYTES = 16 * 1024 * 1024

const tooLarge = (): Refusal =>
  new Refusal('invalid', 'The config, with a copy for each of its tasks, is too large for the config topic')

export interface Call {
  readonly signal: AbortSignal
  /** An earlier attempt at this same request was cut off, and may have taken effect. */
  readonly isRepeat: boolean
}

interface Parts {
  readonly context: WorkerContext
  readonly configs: ConfigState
  readonly group: WorkerGroup
  readonly journal: Journal
  readonly board: StatusBoard
}

export function existing(configs: ConfigState, name: string): StoredConnector {
  const stored = configs.get(name)
  if (stored === undefined) throw new Refusal('missing', `Connector ${name} not found`)
  return stored
}

/**
 * The changes that only the leader makes. Those to one connector take turns, each decided on the config topic as it is
 * then and written as one batch. On any other worker they throw an `Interruption`.
 */
export class Leader {
  readonly #parts: Parts
  readonly #turns = new Map<string, Promise<unknown>>()

  constructor(parts: Parts) {
    this.#parts = parts
  }

  async create(name: string, config: RawConfig, target: TargetState, call: Call): Promise<StoredConnector> {
    await requireValid(config, this.#parts.context)
    return this.#inTurn(name, call.signal, async (signal) => {
      const old = this.#parts.configs.get(name)
      if (old && call.isRepeat && isDeepStrictEqual(old.config, config)) return old
      if (old) throw new Refusal('exists', `Connector ${name} already exists`)
      return this.#store(name, config, target, signal)
    })
  }

  async put(name: string, config: RawConfig, call: Call): Promise<{ stored: StoredConnector; isNew: boolean }> {
    await requireValid(config, this.#parts.context)
    return this.#inTurn(name, call.signal, async (signal) => {
      const old = this.#parts.configs.get(name)
      return { stored: await this.#store(name, config, old?.target ?? 'STARTED', signal), isNew: old === undefined }
    })
  }

  /** @param changesTo Gets the config as it is in this call's turn. A `null` removes its key. */
  patch(
    name: string,
    changesTo: (old: RawConfig) => Readonly<Record<string, string | null>>,
    call: Call,
  ): Promise<StoredConnector> {
    return this.#inTurn(name, call.signal, async (signal) => {
      const old = existing(this.#parts.configs, name)
      const merged = Object.entries({ ...old.config, ...changesTo(old.config), name })
      const config = Object.fromEntries(merged.filter(([, value]) => (value as string | null) !== null))
      await requireValid(config, this.#parts.context)
      return this.#store(name, config, old.target, signal)
    })
  }

  async remove(name: string, call: Call): Promise<void> {
    await this.#inTurn(name, call.signal, async (signal) => {
      if (call.isRepeat && this.#parts.configs.get(name) === undefined) return
      existing(this.#parts.configs, name)
      await this.#write(configEntries.removal(name), signal)
      this.#parts.board.tidy()
      await this.#allowTasksToStop(name, signal)
    })
  }

  async setTarget(name: string, target: TargetState, call: Call): Promise<void> {
    await this.#inTurn(name, call.signal, async (signal) => {
      const old = existing(this.#parts.configs, name)
      const entry = configEntries.target(name, target)
      if (target === 'STOPPED') {
        await this.#write([...configEntries.tasks(name, []), entry], signal)
        await this.#allowTasksToStop(name, signal)
      } else if (target === 'STARTED' && this.#parts.board.sinkOf(old)) {
        await this.#write([entry, ...configEntries.tasks(name, await this.#taskConfigs(old.config, old))], signal)
      } else await this.#write([entry], signal)
    })
  }

  /** Resolves to the status from before the restart. */
  restart(name: string, scope: RestartScope, call: Call): Promise<ConnectorStatus> {
    return this.#inTurn(name, call.signal, async (signal) => {
      const status = this.#parts.board.statusOf(existing(this.#parts.configs, name))
      await this.#write([configEntries.restart(name, scope)], signal)
      return status
    })
  }

  /** Changes the given offsets, or with `null` resets them all. A sink's own checkpoint moves with them. */
  async moveOffsets(name: string, offsets: readonly PartitionOffset[] | null, call: Call): Promise<void> {
    const { configs, context } = this.#parts
    await this.#inTurn(name, call.signal, async (signal) => {
      const stored = existing(configs, name)
      if (stored.target !== 'STOPPED') {
        const how = `This can be done for the specified connector by issuing a 'PUT' request to the '/connectors/${name}/stop' endpoint`
        throw new Refusal(
          'invalid',
          `Connectors must be in the STOPPED state before their offsets can be modified. ${how}`,
        )
      }
      await this.#tasksStopped(name, signal)
      const config = await context.providers.resolve(stored.config)
      await (offsets ? context.host.alterOffsets(name, config, offsets) : context.host.resetOffsets(name, config))
    })
  }

  /** Finishes what an earlier leader left half done. Java writes a connector first, and its tasks some time later. */
  async repairTasks(term: AbortSignal): Promise<void> {
    const { board, configs } = this.#parts
    const repairFor = async (name: string): Promise<Entry[]> => {
      const stored = configs.get(name)
      if (stored?.target !== 'STARTED' || !board.sinkOf(stored)) return []
      const taskConfigs = await this.#taskConfigs(stored.config, stored)
      return taskConfigs.length === stored.taskConfigs.length ? [] : configEntries.tasks(name, taskConfigs)
    }
    for (const { name } of configs.all()) {
      if ((await repairFor(name)).length > 0) await this.#insist(name, term, () => repairFor(name))
    }
  }

  /** Writes all that this worker knows to the config topic again, after Kafka has lost some of it. */
  async restoreConfigs(term: AbortSignal): Promise<void> {
    const { configs } = this.#parts
    const entriesOf = (name: string): Entry[] => {
      const stored = configs.get(name)
      if (!stored) return configEntries.removal(name)
      const { target, config, taskConfigs } = stored
      const tasks = configEntries.tasks(name, taskConfigs)
      return [configEntries.target(name, target), configEntries.connector(name, config), ...tasks]
    }
    for (const name of [...configs.names]) await this.#insist(name, term, () => entriesOf(name))
  }

  /** Tries until the entries are written, or the term is over. They are worked out anew in each turn. */
  async #insist(name: string, term: AbortSignal, entries: () => Entry[] | Promise<Entry[]>): Promise<void> {
    while (!term.aborted) {
      try {
        await this.#inTurn(name, term, async (signal) => this.#write(await entries(), signal))
        return
      } catch (error) {
        if (!(error instanceof Interruption)) throw error
      }
    }
  }

  async #store(name: string, config: RawConfig, target: TargetState, signal: AbortSignal): Promise<StoredConnector> {
    const { configs } = this.#parts
    const old = configs.get(name)
    // As in Connect, a paused connector keeps the tasks it has until it is resumed.
    const taskConfigs = target === 'STARTED' ? await this.#taskConfigs(config, old) : undefined
    const entries = [
      ...(old ? [] : [configEntries.target(name, target)]),
      configEntries.connector(name, config),
      ...(old && !taskConfigs ? [] : configEntries.tasks(name, taskConfigs ?? [])),
    ]
    await this.#write(entries, signal)
    return existing(configs, name)
  }

  async #taskConfigs(config: RawConfig, old: StoredConnector | undefined): Promise<RawConfig[]> {
    const given = { count: config['tasks.max'] ?? '1' }
    const count = Number((await this.#parts.context.providers.resolve(given).catch(() => given)).count)
    const taskClass = old?.config['connector.class'] === config['connector.class'] && old?.taskConfigs[0]?.[TASK_CLASS]
    const taskConfig = taskClass ? { ...config, [TASK_CLASS]: taskClass } : config
    if (JSON.stringify(taskConfig).length * count > MAX_TASK_CONFIG_BYTES) throw tooLarge()
    return Array.from({ length: Number.isInteger(count) && count > 0 ? count : 1 }, () => taskConfig)
  }

  async #tasksStopped(name: string, signal: AbortSignal): Promise<void> {
    await this.#parts.group.until((plan) => plan.occupied.every((key) => parseTaskKey(key).connector !== name), signal)
  }

  /** Whoever stops or deletes a connector may go on to change its target, so the answer waits for the last write. */
  async #allowTasksToStop(name: string, signal: AbortSignal): Promise<void> {
    const graceMs = this.#parts.context.settings['task.shutdown.graceful.timeout.ms']
    const signals = [signal, AbortSignal.timeout(graceMs + STOP_MARGIN_MS)]
    await underSignals(signals, (soon) => this.#tasksStopped(name, soon)).catch(() => undefined)
  }

  #inTurn<Result>(name: string, signal: AbortSignal, act: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    const { group, journal } = this.#parts
    const turn = (this.#turns.get(name) ?? Promise.resolve()).then(async () => {
      await group.confirmLead(signal)
      return underSignals([signal, group.term], async (inTerm) => {
        await journal.catchUp(inTerm)
        return act(inTerm)
      })
    })
    const over = turn.catch(() => undefined)
    this.#turns.set(name, over)
    void over.then(() => this.#turns.get(name) === over && this.#turns.delete(name))
    return turn
  }

  async #write(entries: readonly Entry[], signal: AbortSignal): Promise<void> {
    const { journal } = this.#parts
    if (entries.length === 0) return
    try {
      await journal.append(entries, signal)
      await journal.catchUp(signal)
    } catch (error) {
      if (faultKind(error) === 'retriable') throw new Interruption(messageOf(error), true)
      throw error instanceof KafkaRefusal && error.code === 'MESSAGE_TOO_LARGE' ? tooLarge() : error
    }
  }
}
