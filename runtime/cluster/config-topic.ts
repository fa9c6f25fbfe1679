// Connect's config topic: how its records are written, and the state that they add up to.
import type { RawConfig } from '../../sdk/index.ts'
import type { Entry } from './backend.ts'
import { parseTaskKey, taskKey } from './task-key.ts'

export type TargetState = 'STARTED' | 'PAUSED' | 'STOPPED'

export interface StoredConnector {
  readonly name: string
  /** As the user wrote it, placeholders and all. */
  readonly config: RawConfig
  /** Changes with every write of the config, even of an equal one. */
  readonly revision: number
  readonly target: TargetState
  readonly taskConfigs: readonly RawConfig[]
}

export interface RestartScope {
  readonly includeTasks: boolean
  readonly onlyFailed: boolean
}

/** A record that asks for something to be done once, by the workers that are running when it is written. */
export type Command =
  | ({ readonly is: 'restart'; readonly connector: string } & RestartScope)
  | { readonly is: 'set-level'; readonly logger: string; readonly level: string }

export const configEntries = {
  connector: (name: string, config: RawConfig): Entry => ({ key: `connector-${name}`, value: { properties: config } }),
  /** Workers from before STOPPED existed read only `state`. */
  target: (name: string, target: TargetState): Entry => ({
    key: `target-state-${name}`,
    value: { state: target === 'STOPPED' ? 'PAUSED' : target, 'state.v2': target },
  }),
  tasks: (name: string, configs: readonly RawConfig[]): Entry[] => [
    ...configs.map((properties, task) => ({ key: `task-${taskKey(name, task)}`, value: { properties } })),
    { key: `commit-${name}`, value: { tasks: configs.length } },
  ],
  /** Task records stay: Java takes a tombstone for one as an error, and ignores them once the connector is gone. */
  removal: (name: string): Entry[] => [
    { key: `connector-${name}`, value: null },
    { key: `target-state-${name}`, value: null },
  ],
  restart: (name: string, { includeTasks, onlyFailed }: RestartScope): Entry => ({
    key: `restart-connector-${name}`,
    value: { 'include-tasks': includeTasks, 'only-failed': onlyFailed },
  }),
  level: (logger: string, level: string): Entry => ({ key: `logger-cluster-${logger}`, value: { level } }),
}

const KEY = /^(connector|task|commit|target-state|restart-connector|logger-cluster)-(.*)$/s
const TARGETS: readonly TargetState[] = ['STARTED', 'PAUSED', 'STOPPED']
const MAX_TASKS = 100_000

function propertiesOf(value: Entry['value']): RawConfig | undefined {
  const properties = value?.properties
  if (typeof properties !== 'object' || properties === null) return undefined
  return Object.fromEntries(Object.entries(properties).filter(([, text]) => typeof text === 'string'))
}

/** Compaction reorders what is left of a connector's records, so each kind is kept apart until it is asked for. */
export class ConfigState {
  /** One past the last record applied. */
  offset = 0
  /** Of every connector that it has heard of, the deleted ones too. */
  readonly names = new Set<string>()
  readonly #configs = new Map<string, { config: RawConfig; revision: number }>()
  readonly #targets = new Map<string, TargetState>()
  readonly #stagedTasks = new Map<string, Map<number, RawConfig>>()
  readonly #tasks = new Map<string, readonly RawConfig[]>()

  get(name: string): StoredConnector | undefined {
    const stored = this.#configs.get(name)
    const target = this.#targets.get(name) ?? 'STARTED'
    return stored && { name, ...stored, target, taskConfigs: target === 'STOPPED' ? [] : (this.#tasks.get(name) ?? []) }
  }

  all(): StoredConnector[] {
    return [...this.#configs.keys()].flatMap((name) => this.get(name) ?? [])
  }

  /** Ignores records of other kinds, and malformed ones. */
  apply({ key, value }: Entry, offset: number): Command | undefined {
    this.offset = offset + 1
    const [, kind, name = ''] = KEY.exec(key) ?? []
    if (kind === 'connector') this.#applyConnector(name, value, offset)
    else if (kind === 'target-state') this.#applyTarget(name, value)
    else if (value === null) return undefined
    else if (kind === 'task') this.#stageTask(name, value)
    else if (kind === 'commit') this.#commitTasks(name, value.tasks)
    else if (kind === 'logger-cluster') return { is: 'set-level', logger: name, level: String(value.level) }
    else if (kind === 'restart-connector') {
      const scope = { includeTasks: value['include-tasks'] === true, onlyFailed: value['only-failed'] === true }
      return { is: 'restart', connector: name, ...scope }
    }
    return undefined
  }

  #applyConnector(name: string, value: Entry['value'], revision: number): void {
    const config = propertiesOf(value)
    this.names.add(name)
    if (config) this.#configs.set(name, { config, revision })
    if (value === null) for (const map of [this.#configs, this.#tasks, this.#stagedTasks]) map.delete(name)
  }

  #applyTarget(name: string, value: Entry['value']): void {
    const target = TARGETS.find((state) => state === (value?.['state.v2'] ?? value?.state))
    if (target) this.#targets.set(name, target)
    if (value === null) this.#targets.delete(name)
  }

  #stageTask(key: string, value: Entry['value']): void {
    const { connector, task } = parseTaskKey(key)
    const config = propertiesOf(value)
    const staged = this.#stagedTasks.get(connector) ?? new Map<number, RawConfig>()
    if (config) this.#stagedTasks.set(connector, staged.set(task, config))
  }

  #commitTasks(name: string, count: unknown): void {
    if (typeof count !== 'number' || !Number.isInteger(count) || count < 0 || count > MAX_TASKS) return
    const staged = this.#stagedTasks.get(name)
    this.#tasks.set(
      name,
      Array.from({ length: count }, (_, task) => staged?.get(task) ?? {}),
    )
  }
}
