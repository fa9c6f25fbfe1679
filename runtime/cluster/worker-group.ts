import { setMaxListeners } from 'node:events'
import { hostname } from 'node:os'
import { FatalError, faultKind, type Logger } from '../../sdk/index.ts'
import { FencedError, KafkaRefusal, type Generation, type Membership } from '../kafka/index.ts'
import type { WorkerIdentity } from '../worker/listeners.ts'
import type { WorkerSettings } from '../worker/settings.ts'
import type { Backend } from './backend.ts'
import { drawUpPlan, encodeGreeting, Plan, PROTOCOL_NAME, type Peer } from './plan.ts'
import { Interruption } from './refusal.ts'
import { throughOutages, Watch } from './waiting.ts'

/** Java workers that were killed stay in their group for a session, which is this long by default. */
const JAVA_SESSION_MS = 10_000
const REJOIN_MS = 1000
/** How long a request of the worker that had this address before can be on its way. */
const PREDECESSOR_MS = 30_000

export interface GroupListener {
  /** The tasks that this worker holds. */
  readonly held: () => Iterable<string>
  /** Asked of the leader: every task that should run, by the config topic as it is now. */
  readonly wanted: (signal: AbortSignal) => Promise<{ tasks: readonly string[]; configOffset: number }>
  readonly onPlan: (plan: Plan) => void
  /** This worker's tasks may be given to others from now on. */
  readonly onLost: (reason: string) => void
  readonly onFailed: (error: Error) => void
}

/** This worker's place among the others. Tasks keep running through a rebalance; only a new plan stops any. */
export class WorkerGroup {
  /** The latest plan; `null` while this worker is not in the group. */
  plan: Plan | null = null
  /** What keeps this worker from Kafka, if anything does. */
  trouble: string | null = null
  /** How many rebalances this worker has been through, and when the last one ended. */
  readonly rebalances = { count: 0, lastAt: 0 }
  readonly #identity: WorkerIdentity
  readonly #settings: WorkerSettings
  readonly #listener: GroupListener
  readonly #log: Logger
  readonly #watch = new Watch()
  #membership: Membership | undefined
  #isRebalancing = true
  #lastGeneration = -1
  #contestsUntil = Date.now() + PREDECESSOR_MS
  #term = new AbortController()
  #javaDeadline: number | undefined
  #rejoinTimer: NodeJS.Timeout | undefined

  constructor(identity: WorkerIdentity, settings: WorkerSettings, listener: GroupListener, log: Logger) {
    this.#identity = identity
    this.#settings = settings
    this.#listener = listener
    this.#log = log
  }

  /** The plan, unless a rebalance is under way. */
  get settledPlan(): Plan | null {
    return this.#isRebalancing ? null : this.plan
  }

  /** Whether the group may have given this worker's tasks away. */
  get hasLapsed(): boolean {
    return this.#membership?.hasLapsed ?? true
  }

  /** Fires when the present leader is known to lead no longer. */
  get term(): AbortSignal {
    return this.#term.signal
  }

  join(backend: Backend): void {
    const listener = this.#listener
    this.#membership = backend.joinGroup({
      groupId: this.#settings['group.id'],
      // A worker that is started again at the same address takes its own place at once, with no timeout to wait for.
      instanceId: `${hostname()}-${this.#identity.id}`.replace(/[^\w.-]/g, '_'),
      protocolType: 'connect',
      protocolName: PROTOCOL_NAME,
      sessionTimeoutMs: this.#settings['session.timeout.ms'],
      heartbeatIntervalMs: this.#settings['heartbeat.interval.ms'],
      rebalanceTimeoutMs: this.#settings['rebalance.timeout.ms'],
      metadata: () => {
        const tasks = [...new Set([...listener.held(), ...(this.plan?.own.tasks ?? [])])]
        return encodeGreeting({ worker: this.#identity, tasks, generation: this.#lastGeneration })
      },
      assign: async (members, _round, signal) => {
        const { tasks, configOffset } = await listener.wanted(signal)
        return drawUpPlan(members, tasks, configOffset)
      },
      onAssigned: (generation) => this.#adopt(generation),
      onRevoke: () => {
        this.#isRebalancing = true
        return Promise.resolve()
      },
      onLost: (reason) => {
        this.#log.warn({ reason }, 'Lost touch with the worker group; its tasks are stopped until it is back')
        this.#forgetPlan()
        listener.onLost(reason)
      },
      onWaiting: (reason) => (this.trouble = reason),
      onFailed: (error) => this.#failed(error, backend),
    })
  }

  rebalance(): void {
    this.#isRebalancing = true
    this.#membership?.rejoin()
  }

  /** Waits for a settled plan of which `read` makes something. */
  until<Value>(read: (plan: Plan) => Value | false | undefined, signal: AbortSignal): Promise<Value> {
    return this.#watch.until(() => this.settledPlan && read(this.settledPlan), signal)
  }

  leader(signal: AbortSignal): Promise<Peer> {
    return this.until((plan) => plan.leader, signal)
  }

  /** Resolves once Kafka itself says that this worker leads, which a worker that was frozen cannot know otherwise. */
  async confirmLead(signal: AbortSignal): Promise<void> {
    for (;;) {
      const plan = await this.until((settled) => settled, signal)
      if (!plan.leader.isSelf) throw new Interruption('This worker is no longer the leader')
      if (await throughOutages(async () => this.#membership?.confirm(signal), signal)) return
      await this.until((next) => next !== plan, signal)
    }
  }

  async leave(signal: AbortSignal): Promise<void> {
    clearTimeout(this.#rejoinTimer)
    this.#forgetPlan()
    await this.#membership?.leave(signal)
  }

  #adopt(generation: Generation): void {
    const plan = new Plan(generation)
    const old = this.plan
    if (old?.leader.id !== plan.leader.id) this.#endTerm()
    const members = (of: Plan | null): string[] | undefined => of?.workers.map(({ id }) => id)
    const isNews = String(members(old)) !== String(members(plan)) || old?.leader.id !== plan.leader.id
    const facts = { generation: plan.generation, leader: plan.leader.id, workers: members(plan) }
    this.#log[isNews ? 'info' : 'debug'](facts, 'Joined the worker group')
    this.plan = plan
    Object.assign(this.rebalances, { count: this.rebalances.count + 1, lastAt: Date.now() })
    this.trouble = null
    this.#isRebalancing = false
    this.#lastGeneration = plan.generation
    this.#javaDeadline = undefined
    this.#listener.onPlan(plan)
    this.#watch.notify()
  }

  #forgetPlan(): void {
    this.plan = null
    this.#endTerm()
  }

  #endTerm(): void {
    this.#term.abort(new Interruption('The leader has changed', true))
    this.#term = new AbortController()
    setMaxListeners(0, this.#term.signal)
  }

  #failed(error: Error, backend: Backend): void {
    const group = this.#settings['group.id']
    this.#forgetPlan()
    this.#listener.onLost(error.message)
    if (error instanceof FencedError && Date.now() < this.#contestsUntil) {
      // The last request of a killed worker at this address can arrive after ours. One that lives will answer in kind.
      this.#contestsUntil = 0
      this.#rejoinTimer = setTimeout(() => this.join(backend), REJOIN_MS)
    } else if (error instanceof FencedError) {
      const hint = 'Give each worker its own listeners, or its own rest.advertised.host.name and rest.advertised.port.'
      this.#listener.onFailed(new FatalError(`Another worker has joined "${group}" as ${this.#identity.id}.`, { hint }))
    } else if (this.#lastGeneration >= 0 && faultKind(error)) {
      // Its settings have worked, so it is Kafka that has changed, and may change back.
      if (this.trouble !== error.message) this.#log.error({ cause: error.message }, 'Kafka refuses this worker')
      this.trouble = error.message
      this.#rejoinTimer = setTimeout(() => this.join(backend), REJOIN_MS)
    } else if (error instanceof KafkaRefusal && error.code === 'INCONSISTENT_GROUP_PROTOCOL') {
      this.trouble = `The group "${group}" is in use by Java Kafka Connect workers, or by other clients that are not Penstock workers.`
      const hint = 'Stop every Java worker first, or give Penstock a group.id and storage topics of its own.'
      if (this.#javaDeadline === undefined) this.#log.warn(`${this.trouble} ${hint}`)
      this.#javaDeadline ??= Date.now() + Math.max(JAVA_SESSION_MS, this.#settings['session.timeout.ms']) + REJOIN_MS
      if (Date.now() < this.#javaDeadline) this.#rejoinTimer = setTimeout(() => this.join(backend), REJOIN_MS)
      else this.#listener.onFailed(new FatalError(this.trouble, { hint }))
    } else this.#listener.onFailed(error)
  }
}
