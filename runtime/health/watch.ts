import { messageOf } from '../../sdk/index.ts'
import type { Cluster } from '../cluster/cluster.ts'
import type { StoredConnector } from '../cluster/config-topic.ts'
import type { WorkerContext } from '../cluster/context.ts'
import type { Plan } from '../cluster/plan.ts'
import { taskKey } from '../cluster/task-key.ts'
import type { Inspector } from '../operations/inspector.ts'
import type { Health } from './contract.ts'
import type { Facts, Reading, Survey } from './facts.ts'
import { renderHealth } from './metrics.ts'
import { Roster } from './roster.ts'
import { symptomsOf, Verdicts } from './verdict.ts'

/** Health is asked for when things are wrong, so it makes do with what it can get in this time. */
export const PATIENCE_MS = 3000

/** The fields of a task's progress that can quote a secret. Names of topics and events must stay as they are. */
const PROSE = ['reason', 'message', 'hint', 'problem']
const NEVER = new AbortController().signal

/** Gathers what this worker can find out about connectors, for their verdicts. It asks Kafka only when it is asked. */
export class HealthWatch {
  readonly roster = new Roster()
  readonly #worker: WorkerContext
  readonly #cluster: Cluster
  readonly #inspector: Inspector
  readonly #verdicts = new Verdicts()

  constructor(worker: WorkerContext, cluster: Cluster, inspector: Inspector) {
    this.#worker = worker
    this.#cluster = cluster
    this.#inspector = inspector
    void this.#followPlans()
  }

  /** Of the connector's tasks on this worker. */
  readings(name: string): Reading[] {
    const hideInProse = (field: string, value: unknown): unknown =>
      typeof value === 'string' && PROSE.includes(field) ? this.#worker.secrets.hide(value) : value
    return this.#cluster.tasks
      .running()
      .filter(({ connector }) => connector === name)
      .map(({ task, handle }) => JSON.parse(JSON.stringify({ ...handle.progress(), id: task }, hideInProse)) as Reading)
  }

  /** @param parts From each worker that has tasks of the connector, their readings or why there are none. */
  async examine(
    stored: StoredConnector,
    parts: readonly (readonly Reading[] | Error)[],
  ): Promise<Facts & { readonly health: Health }> {
    const facts = this.#facts(stored, parts, await this.#survey(stored))
    return { ...facts, health: this.#verdicts.judge(stored.name, facts, Date.now()) }
  }

  /**
   * This worker's share of the verdicts: that of its own tasks, and Kafka's if it has task 0. The leader stands in for
   * a connector with no such task. A verdict is the worst of its reasons, so the highest of all shares is the whole.
   */
  async metrics(): Promise<string> {
    const { configs, group, tasks } = this.#cluster
    const shares = configs.all().map(async (stored) => {
      const first = taskKey(stored.name, 0)
      const isOwnerless = group.plan?.ownerOf(first) === undefined && (group.plan?.leader.isSelf ?? true)
      const speaksForIt = tasks.slots.has(first) || isOwnerless
      if (!speaksForIt && tasks.slotsOf(stored.name).length === 0) return []
      const survey = speaksForIt ? await this.#survey(stored) : undefined
      const facts = this.#facts(stored, [this.readings(stored.name)], survey)
      return [[stored.name, symptomsOf(facts, Date.now())] as const]
    })
    return renderHealth(new Map((await Promise.all(shares)).flat()))
  }

  /** What keeps this worker from Kafka, if anything does. */
  kafkaTrouble(): string | null {
    const { status, message } = this.#cluster.health()
    const { trouble } = this.#cluster.group
    if (status !== 'healthy') return message
    return trouble && this.#worker.secrets.hide(trouble)
  }

  #facts(stored: StoredConnector, parts: readonly (readonly Reading[] | Error)[], survey?: Survey | Error): Facts {
    return {
      status: this.#cluster.board.statusOf(stored),
      readings: parts.flatMap((part) => (part instanceof Error ? [] : part)),
      survey: survey instanceof Error ? undefined : survey,
      unavailable: [...parts, survey].flatMap((part) =>
        part instanceof Error ? this.#worker.secrets.hide(part.message) : [],
      ),
      kafkaTrouble: this.kafkaTrouble(),
    }
  }

  async #survey(stored: StoredConnector): Promise<Survey | Error> {
    try {
      const { connector } = await this.#inspector.view(stored)
      const { subscription, isDataTopic, transactions, errors } = connector
      const lags = await this.#inspector.lag(stored, AbortSignal.timeout(PATIENCE_MS))
      const found = new Set(lags.map(({ topic }) => topic))
      const isPattern = typeof subscription === 'function'
      const named = isPattern ? [transactions['transaction.topic'] ?? []].flat() : subscription
      return {
        lags,
        missingTopics: named.filter((topic) => !found.has(topic)),
        matchesNoTopic: isPattern && ![...found].some(isDataTopic),
        deadLetterTopic: errors['errors.deadletterqueue.topic.name'],
      }
    } catch (error) {
      return new Error(`The lag cannot be read from Kafka: ${messageOf(error)}`)
    }
  }

  async #followPlans(): Promise<never> {
    for (let last: Plan | undefined; ;) {
      last = await this.#cluster.group.until((plan) => plan !== last && plan, NEVER)
      this.roster.update(
        last.workers.map(({ id }) => id),
        Date.now(),
      )
    }
  }
}
