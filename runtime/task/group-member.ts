import { createHash } from 'node:crypto'
import type { Connector } from '../config/connector.ts'
import { createKafkaClient, type ConsumerAssignment, type ConsumerGroupOptions } from '../kafka/index.ts'
import { formatOf } from '../transactions/index.ts'
import type { TaskSpec } from './contract.ts'
import { DeadLetters } from './dead-letters/dead-letters.ts'
import { RetrySchedule } from './deliver/retry-schedule.ts'
import type { TaskMonitor } from './task-monitor.ts'
import type { SharedResources, TaskScope } from './task-scope.ts'
import { Assignment } from './assignment.ts'

const REBALANCE_TIMEOUT_MS = 60_000
/** Long enough that a large transaction is seldom written twice, and short of what the group waits. */
const REVOKE_GRACE_MS = 20_000
const LEAVE_MS = 1500

export interface MemberOptions {
  readonly connector: Connector
  readonly spec: TaskSpec
  readonly monitor: TaskMonitor
  readonly isPaused: boolean
  readonly onTopic: (topic: string) => void
  /** The member can do no more, and must be stopped. */
  readonly onFailed: (error: unknown) => void
}

function needsOneWriter({ transactions, sink, sinkConfig }: Connector): boolean {
  // One source's commit order is one sequence.
  const format = formatOf(transactions)
  return format === 'debezium' || format === 'maxwell' || (sink.definition.singleWriter?.(sinkConfig) ?? false)
}

/** A task as a member of its consumer group: it serves each assignment that it gets. */
export class GroupMember {
  assignment: Assignment | undefined
  readonly #scope: TaskScope
  readonly #retries: RetrySchedule
  readonly #onFailed: (error: unknown) => void
  #isPaused: boolean
  #isStopping = false

  constructor(shared: SharedResources, { connector, spec, monitor, isPaused, onTopic, onFailed }: MemberOptions) {
    const { taskId, log } = spec
    this.#isPaused = isPaused
    this.#onFailed = onFailed
    const policy = connector.sink.definition.retryPolicy?.(connector.sinkConfig) ?? {}
    this.#retries = new RetrySchedule(policy, connector.errors['errors.retry.delay.max.ms'])
    const groupOptions = this.#groupOptions(connector, taskId, monitor)

    const clientId = `connector-consumer-${connector.name}-${taskId}`
    const client = createKafkaClient(connector.clients.consumer, log, clientId)
    const deadLetterTopic = connector.errors['errors.deadletterqueue.topic.name']
    const hide = (text: string): string => shared.environment.secrets?.hide(text) ?? text
    const deadLetters =
      deadLetterTopic === null ? null : new DeadLetters(deadLetterTopic, connector, taskId, client, log, hide)
    const group = client.joinConsumerGroup(groupOptions)
    const abortIfLapsed = (): void => {
      if (group.hasLapsed || spec.hasLapsed?.()) void this.assignment?.end(0)
    }
    this.#scope = { ...shared, connector, taskId, log, monitor, client, group, deadLetters, onTopic, abortIfLapsed }
  }

  setPaused(isPaused: boolean): void {
    this.#isPaused = isPaused
    this.assignment?.setPaused(isPaused)
  }

  /** Never rejects. */
  async stop(graceMs: number): Promise<void> {
    const { group, client, deadLetters } = this.#scope
    this.#isStopping = true
    await this.assignment?.end(graceMs)
    await group.leave(AbortSignal.timeout(LEAVE_MS))
    deadLetters?.close()
    client.close()
  }

  #groupOptions(connector: Connector, taskId: number, monitor: TaskMonitor): ConsumerGroupOptions {
    // Connectors may share a group, and their names may hold what an instance id may not.
    const connectorId = createHash('sha256').update(connector.name).digest('hex').slice(0, 12)
    return {
      groupId: connector.groupId,
      instanceId: `penstock-${connectorId}-${taskId}`,
      sessionTimeoutMs: connector.consumer['session.timeout.ms'],
      heartbeatIntervalMs: connector.consumer['heartbeat.interval.ms'],
      rebalanceTimeoutMs: REBALANCE_TIMEOUT_MS,
      subscription: connector.subscription,
      spread: needsOneWriter(connector) ? 'all-to-one' : 'balanced',
      onAssigned: (assigned) => this.#begin(assigned),
      onRevoke: async () => this.assignment?.end(REVOKE_GRACE_MS),
      onLost: async (reason) => {
        this.#scope.log.warn({ reason }, 'The task lost its partitions')
        await this.assignment?.end(0)
      },
      onFailed: this.#onFailed,
      onWaiting: (reason) => monitor.wait('group', reason),
    }
  }

  #begin(assigned: ConsumerAssignment): void {
    if (this.#isStopping) return
    const { monitor, log } = this.#scope
    monitor.count('rebalances')
    log.info({ partitions: assigned.partitions.length }, 'The task has its partitions')
    monitor.wait('topics', assigned.topics.length === 0 ? "none of the connector's topics exists yet" : null)
    this.assignment = undefined
    if (assigned.partitions.length === 0) {
      monitor.wait('outage', null)
      return
    }
    this.assignment = new Assignment(this.#scope, assigned, this.#retries, this.#isPaused)
    this.assignment.ended.catch(this.#onFailed)
  }
}
