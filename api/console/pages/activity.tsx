import type { VNode } from 'preact'
import { duration, UNKNOWN } from '../../../runtime/health/wording.ts'
import type { ConnectorOverview, Progress } from '../../overview.ts'
import type { Sample } from '../live.ts'
import { Card, Empty } from '../parts/basics.tsx'
import { Charts } from '../parts/charts.tsx'
import { figure, Table, type Column } from '../parts/table.tsx'

const exactly = (amount: number | null | undefined): string => String(amount ?? UNKNOWN)

const TASK_COLUMNS: readonly Column<Progress['tasks'][number]>[] = [
  { label: 'Task', kind: 'lead', cell: ({ id }) => `Task ${id}` },
  { label: 'State', cell: ({ state }) => state.charAt(0) + state.slice(1).toLowerCase() },
  { label: 'Worker', cell: (task) => task.worker_id },
  figure('Records/s', (task) => task.per_second?.records),
  figure('Open transactions', (task) => task.open_transactions),
  figure('Waiting', (task) => task.waiting?.seconds, duration),
]

const PARTITION_COLUMNS: readonly Column<Progress['partitions'][number]>[] = [
  { label: 'Topic', kind: 'lead', cell: ({ topic }) => topic, compare: (a, b) => a.topic.localeCompare(b.topic) },
  figure('Partition', ({ partition }) => partition),
  figure('Task', ({ task }) => task),
  figure('Offset', ({ offset }) => offset, exactly),
  figure('End', (partition) => partition.end_offset, exactly),
  figure('Lag', (partition) => partition.lag_records),
  figure('Delay', (partition) => partition.lag_seconds, duration),
]

function Partitions({ partitions, lag }: Progress): VNode {
  if (lag === null) return <Empty title="The partitions cannot be read">The reason is at the top of this page.</Empty>
  if (partitions.length === 0) return <Empty title="No partitions">Check the topics in the config.</Empty>
  // Rows that swapped places at every poll could not be read, so only a long list starts with the worst.
  const items = partitions.length > 20 ? partitions.toSorted((a, b) => b.lag_records - a.lag_records) : partitions
  return <Table columns={PARTITION_COLUMNS} items={items} keyOf={({ topic, partition }) => `${topic}:${partition}`} />
}

export function Activity({
  connector,
  history,
}: {
  readonly connector: ConnectorOverview
  readonly history: readonly Sample[]
}): VNode {
  const { status, progress } = connector
  const last = progress.last_transaction
  const age = last?.age_seconds === null ? '' : `, committed ${duration(last?.age_seconds)} ago`
  return (
    <>
      <Charts history={history} connectors={[connector]} />
      <Card title="Tasks" actions={last && <span class="note">{`Last transaction ${last.id}${age}`}</span>}>
        {progress.tasks.length === 0 ? (
          <Empty title="No tasks">A stopped connector has none. Resume it to start them.</Empty>
        ) : (
          <Table columns={TASK_COLUMNS} items={progress.tasks} keyOf={({ id }) => id} />
        )}
        {status.tasks
          .filter(({ trace }) => trace !== undefined)
          .map(({ id, trace }) => (
            <details key={id}>
              <summary>Trace of task {id}</summary>
              <pre tabIndex={0}>{trace}</pre>
            </details>
          ))}
      </Card>
      <Card title="Partitions">
        <Partitions {...progress} />
      </Card>
    </>
  )
}
