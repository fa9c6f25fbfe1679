import { createHash } from 'node:crypto'
import type { Connector } from '../config/connector.ts'
import { createKafkaClient } from '../kafka/index.ts'
import { formatOf } from '../transactions/index.ts'
import type { TaskSpec } from './contract.ts'
import { DeadLetters } from './dead-letters/dead-letters.ts'
import type { TaskEvent } from './step.ts'
import type { TaskMonitor } from './task-monitor.ts'
import type { SharedResources, TaskScope } from './task-scope.ts'

const REBALANCE_TIMEOUT_MS = 60_000
const LEAVE_MS = 1500

function needsOneWriter({ transactions, sink, sinkConfig }: Connector): boolean {
  // One source's commit order is one sequence.
  const format = formatOf(transactions)
  return format === 'debezium' || format === 'maxwell' || (sink.definition.singleWriter?.(sinkConfig) ?? false)
}

/**
 * Opens a task's clients, and joins its consumer group.
 *
 * @param send Resolves when the session in hand has ended, which the group must wait for before it joins again.
 */
export function joinGroup(
  shared: SharedResources,
  { taskId, log, hasLapsed }: TaskSpec,
  connector: Connector,
  monitor: TaskMonitor,
  send: (event: TaskEvent) => Promise<void>,
): TaskScope {
  if (connector.unknownKeys.length > 0 && taskId === 0) {
    log.warn({ keys: connector.unknownKeys }, 'Ignoring keys that mean nothing here')
  }
  const spread = needsOneWriter(connector) ? 'all-to-one' : 'balanced'
  const client = createKafkaClient(connector.clients.consumer, log, `connector-consumer-${connector.name}-${taskId}`)
  const topic = connector.errors['errors.deadletterqueue.topic.name']
  const hide = (text: string): string => shared.environment.secrets?.hide(text) ?? text
  const deadLetters = topic === null ? null : new DeadLetters(topic, connector, taskId, client, log, hide)
  // Connectors may share a group, and their names may hold what an instance id may not.
  const connectorId = createHash('sha256').update(connector.name).digest('hex').slice(0, 12)
  const group = client.joinConsumerGroup({
    groupId: connector.groupId,
    instanceId: `penstock-${connectorId}-${taskId}`,
    sessionTimeoutMs: connector.consumer['session.timeout.ms'],
    heartbeatIntervalMs: connector.consumer['heartbeat.interval.ms'],
    rebalanceTimeoutMs: REBALANCE_TIMEOUT_MS,
    subscription: connector.subscription,
    spread,
    onAssigned: (assignment) => {
      monitor.noteAssigned(assignment)
      void send({ is: 'assigned', assignment })
    },
    onRevoke: () => send({ is: 'revoked' }),
    onLost: (reason) => {
      log.warn({ reason }, 'The task lost its partitions')
      return send({ is: 'lost' })
    },
    onFailed: (error) => void send({ is: 'failed', error }),
    onWaiting: (reason) => monitor.wait('group', reason),
  })
  const abortIfLapsed = (): void => {
    if (group.hasLapsed || hasLapsed?.()) void send({ is: 'lost' })
  }
  return { ...shared, connector, taskId, log, monitor, client, group, deadLetters, abortIfLapsed }
}

/** Never rejects. */
export async function leaveGroup({ group, deadLetters, client }: TaskScope): Promise<void> {
  await group.leave(AbortSignal.timeout(LEAVE_MS))
  deadLetters?.close()
  client.close()
}
