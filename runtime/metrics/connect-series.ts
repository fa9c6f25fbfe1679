// Kafka Connect's JMX metrics, under the names that Strimzi's rules for the Prometheus exporter give them.
import type { RawConfig } from '../../sdk/index.ts'
import type { Cluster } from '../cluster/cluster.ts'
import { parseTaskKey } from '../cluster/task-key.ts'
import type { TaskProgress } from '../task/contract.ts'
import { Counter, Gauge, Registry } from './prom-client.ts'

type Labels = Readonly<Record<string, string | number>>

type Add = (name: string, help: string, value: number, labels?: Labels) => void

type TaskSeries = readonly [name: string, help: string, read: (task: TaskProgress, config: RawConfig) => number]

const count = (event: string) => (task: TaskProgress) => task.counters[event] ?? 0

const badRecordsIf = (key: string, value: string) => (task: TaskProgress, config: RawConfig) =>
  config[key]?.trim().toLowerCase() === value ? count('bad_records')(task) : 0

const TASK_SERIES: readonly TaskSeries[] = [
  ['sink_task_partition_count', 'Partitions that the task reads.', (task) => task.partitions.length],
  ['sink_task_sink_record_read_total', 'Records read from Kafka.', count('records_read')],
  ['sink_task_sink_record_read_rate', 'Records read a second.', (task) => task.recent.readPerSecond],
  ['sink_task_sink_record_send_total', 'Records written by the sink.', count('records_written')],
  ['sink_task_sink_record_send_rate', 'Records written a second.', (task) => task.perSecond.records],
  [
    'sink_task_put_batch_avg_time_ms',
    'Time that the sink took over a batch.',
    (task) => task.recent.batchSeconds * 1000,
  ],
  ['connector_task_batch_size_avg', 'Records in a batch.', (task) => task.recent.batchRecords],
  ['task_error_total_record_errors', 'Bad records.', count('bad_records')],
  ['task_error_total_record_failures', 'Bad records, each of which fails once.', count('bad_records')],
  ['task_error_total_records_skipped', 'Bad records that were skipped.', badRecordsIf('errors.tolerance', 'all')],
  ['task_error_total_errors_logged', 'Bad records that were logged.', badRecordsIf('errors.log.enable', 'true')],
  ['task_error_total_retries', 'Attempts repeated after an outage.', count('retries')],
  ['task_error_deadletterqueue_produce_requests', 'Dead letters written.', count('dead_letters')],
]

const TASK_STATES = ['running', 'paused', 'failed', 'unassigned', 'restarting', 'destroyed']

/** In Prometheus's text format. As in Connect, each worker tells of its own share, so sums over a cluster are right. */
export function connectSeries(cluster: Cluster): Promise<string> {
  const registry = new Registry()
  const setters = new Map<string, (labels: Labels, value: number) => void>()
  const create = (name: string, help: string, labelNames: string[]): ((labels: Labels, value: number) => void) => {
    const description = { name: `kafka_connect_${name}`, help, labelNames, registers: [registry] }
    const metric = name.endsWith('_total') ? new Counter(description) : new Gauge(description)
    return (labels, value) => (metric instanceof Gauge ? metric.set(labels, value) : metric.inc(labels, value))
  }
  const add: Add = (name, help, value, labels = {}) => {
    const set = setters.get(name) ?? create(name, help, Object.keys(labels))
    setters.set(name, set)
    if (Number.isFinite(value)) set(labels, value)
  }
  addWorker(cluster, add)
  addConnectors(cluster, add)
  addTasks(cluster, add)
  return registry.metrics()
}

function addWorker({ tasks, group }: Cluster, add: Add): void {
  const { plan, rebalances } = group
  add('worker_task_count', 'Tasks on this worker.', tasks.slots.size)
  add('coordinator_assigned_tasks', 'Tasks given to this worker.', plan?.own.tasks.length ?? 0)
  for (const [outcome, value] of Object.entries(tasks.startups)) {
    add(`worker_task_startup_${outcome}_total`, `Starts of tasks: ${outcome}.`, value)
  }
  add('worker_rebalance_completed_rebalances_total', 'Rebalances of the worker group.', rebalances.count)
  add('worker_rebalance_rebalancing', 'Whether one is under way.', Number(group.settledPlan === null))
  if (plan === null) return
  add('worker_rebalance_epoch', "The group's generation.", plan.generation)
  add('worker_rebalance_time_since_last_rebalance_ms', 'Time since the last one.', Date.now() - rebalances.lastAt)
  add('worker_rebalance_leader_name', "The group's leader.", 1, { leader_name: plan.leader.id })
}

/** A connector has nothing of its own to run, and counts as the leader's. */
function addConnectors({ configs, board, group }: Cluster, add: Add): void {
  const own = group.plan?.leader.isSelf ? configs.all() : []
  add('worker_connector_count', 'Connectors on this worker.', own.length)
  add('coordinator_assigned_connectors', 'Connectors given to this worker.', own.length)
  for (const stored of own) {
    const { state, version } = board.statusOf(stored).connector
    const facts = {
      status: state.toLowerCase(),
      connector_class: stored.config['connector.class'] ?? '',
      connector_type: board.sinkOf(stored) ? 'sink' : 'unknown',
      connector_version: version ?? '',
    }
    for (const [fact, value] of Object.entries(facts)) {
      add(`connector_${fact}`, `A connector's ${fact.replace('connector_', '')}.`, 1, {
        connector: stored.name,
        [fact]: value,
      })
    }
  }
}

function addTasks({ tasks, configs }: Cluster, add: Add): void {
  const states = new Map<string, string[]>()
  for (const [key, slot] of tasks.slots) {
    const { connector, task } = parseTaskKey(key)
    const status = (slot.status?.state ?? 'UNASSIGNED').toLowerCase()
    states.set(connector, [...(states.get(connector) ?? []), status])
    add('connector_task_status', "A task's state.", 1, { connector, task, status })
    const progress = slot.task?.progress()
    const config = configs.get(connector)?.config ?? {}
    if (progress)
      for (const [name, help, read] of TASK_SERIES) add(name, help, read(progress, config), { connector, task })
  }
  for (const [connector, all] of states) {
    add('worker_connector_total_task_count', "A connector's tasks on this worker.", all.length, { connector })
    for (const state of TASK_STATES) {
      const inState = all.filter((one) => one === state).length
      add(`worker_connector_${state}_task_count`, `Those of them that are ${state}.`, inState, { connector })
    }
  }
}
