import type { VNode } from 'preact'
import { count, duration, UNKNOWN, type ConnectorOverview, type Progress, type State } from '../../overview.ts'
import type { Sample } from '../live.ts'
import { Badge, Card, Empty, Figures, Numbers, Problem, Table } from '../parts/basics.tsx'
import { Charts } from '../parts/charts.tsx'

const MAX_PARTITIONS = 100

/** A failure's trace starts with what to do and what happened. A running task's holds its waits and remarks. */
function Trace({ owner, state, trace }: State & { owner: string }): VNode | null {
  if (trace === undefined) return null
  const lines = trace.split('\n')
  const stackStart = lines.findIndex((line) => /^\s+at /.test(line))
  return (
    <div class={state === 'FAILED' ? 'notice bad' : 'notice warn'}>
      <strong>{state === 'FAILED' ? `${owner} has failed` : owner}</strong>
      <p>{(stackStart < 0 ? lines : lines.slice(0, stackStart)).join('\n')}</p>
      {stackStart >= 0 && (
        <details>
          <summary>Stack trace</summary>
          <pre>{lines.slice(stackStart).join('\n')}</pre>
        </details>
      )}
    </div>
  )
}

function Tasks({ status, progress }: ConnectorOverview): VNode {
  if (status.tasks.length === 0) return <Empty title="No tasks">A stopped connector has none.</Empty>
  return (
    <Table columns={['Task', 'State', 'Worker']} numbers={['Records/s', 'Open transactions', 'Waiting']}>
      {status.tasks.map(({ id, state, worker_id: worker }) => {
        const task = progress?.tasks.find((candidate) => candidate.id === id)
        const [rate, waiting] = [task?.per_second?.records, task?.waiting]
        return (
          <tr key={id}>
            <td>{id}</td>
            <td>
              <Badge state={state === 'RUNNING' && waiting ? 'WAITING' : state} />
            </td>
            <td>{worker}</td>
            <Numbers values={[count(rate), count(task?.open_transactions), duration(waiting?.seconds)]} />
          </tr>
        )
      })}
    </Table>
  )
}

function Partitions({ partitions }: Pick<Progress, 'partitions'>): VNode {
  if (partitions.length === 0) return <Empty title="No partitions">No topic of this connector can be seen.</Empty>
  const isCut = partitions.length > MAX_PARTITIONS
  const shown = isCut ? partitions.toSorted((a, b) => b.lag_records - a.lag_records) : partitions
  return (
    <>
      <Table columns={['Topic']} numbers={['Partition', 'Task', 'Offset', 'End', 'Lag', 'Delay']}>
        {shown.slice(0, MAX_PARTITIONS).map(({ topic, partition, task, offset, end_offset: end, ...lag }) => (
          <tr key={`${topic}:${partition}`}>
            <td>{topic}</td>
            <Numbers values={[partition, task ?? UNKNOWN, offset, end]} />
            <Numbers values={[count(lag.lag_records), duration(lag.lag_seconds)]} />
          </tr>
        ))}
      </Table>
      {isCut && <footer class="note">{`The ${MAX_PARTITIONS} that lag most, of ${partitions.length}.`}</footer>}
    </>
  )
}

export function Activity(props: { readonly connector: ConnectorOverview; readonly history: readonly Sample[] }): VNode {
  const { name, status, progress } = props.connector
  const last = progress?.last_transaction
  return (
    <>
      <Trace owner="The connector" {...status.connector} />
      {status.tasks.map((task) => (
        <Trace key={task.id} owner={`Task ${task.id}`} {...task} />
      ))}
      <Problem text={progress ? progress.unavailable.join('\n') : 'The progress cannot be read just now.'} />
      <Figures
        items={[
          ['Throughput', count(progress?.per_second.records), 'records a second'],
          ['Lag', count(progress?.lag?.records), 'records not yet written'],
          ['Delay', duration(progress?.lag?.seconds), 'age of the oldest of them'],
          ['Last transaction', last?.id ?? UNKNOWN, last ? `age ${duration(last.age_seconds)}` : 'none applied'],
        ]}
      />
      <Charts history={props.history} name={name} />
      <Card title="Tasks">
        <Tasks {...props.connector} />
      </Card>
      <Card title="Partitions">
        <Partitions partitions={progress?.partitions ?? []} />
      </Card>
    </>
  )
}
