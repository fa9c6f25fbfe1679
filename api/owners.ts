import type { StoredConnector } from '../runtime/cluster/config-topic.ts'
import type { Peer, Plan } from '../runtime/cluster/plan.ts'
import { taskKey } from '../runtime/cluster/task-key.ts'

/** The workers that have a connector's tasks. */
export function ownersOf(plan: Plan, { name, taskConfigs }: StoredConnector): Peer[] {
  return taskConfigs.flatMap((_, task) => plan.ownerOf(taskKey(name, task)) ?? [])
}
