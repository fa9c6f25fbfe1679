import type { VNode } from 'preact'
import { conditionOf, count, duration, type ConnectorOverview } from '../../overview.ts'
import type { Live, Worker } from '../live.ts'
import { Badge, Card, Empty, Figures, Numbers, Table } from '../parts/basics.tsx'
import { Charts } from '../parts/charts.tsx'
import { linkTo } from '../route.ts'

type Connectors = readonly ConnectorOverview[]

const sum = (amounts: readonly number[]): number => amounts.reduce((total, amount) => total + amount, 0)

function ConnectorRow({ connector }: { connector: ConnectorOverview }): VNode {
  const { name, config, status, progress } = connector
  const { state, reason } = conditionOf(connector)
  const [rate, lag] = [progress?.per_second.records, progress?.lag]
  return (
    <tr>
      <td>
        <a href={linkTo('connectors', name)}>{name}</a>
      </td>
      <td class="note">{config['connector.class']?.split('.').at(-1)}</td>
      <td>
        <div class="state">
          <Badge state={state} />
          <span class="note" title={reason}>
            {reason}
          </span>
        </div>
      </td>
      <Numbers values={[status.tasks.length, count(rate), count(lag?.records), duration(lag?.seconds)]} />
    </tr>
  )
}

function WorkerRow({ worker, connectors }: { worker: Worker; connectors: Connectors }): VNode {
  const tasks = connectors
    .flatMap(({ progress }) => progress?.tasks ?? [])
    .filter((task) => task.worker_id === worker.worker_id)
  const rate = sum(tasks.map((task) => task.per_second?.records ?? 0))
  const buffered = sum(tasks.map((task) => task.buffered_bytes))
  return (
    <tr>
      <td>{worker.worker_id}</td>
      <td class="note">{worker.leader ? 'Leader' : 'Follower'}</td>
      <Numbers values={[tasks.length, count(rate), `${count(buffered / 2 ** 20)} MiB`]} />
    </tr>
  )
}

function Totals({ connectors }: { connectors: Connectors }): VNode {
  const troubled = connectors.filter((one) => ['FAILED', 'WAITING'].includes(conditionOf(one).state)).length
  const rates = connectors.flatMap(({ progress }) => progress?.per_second ?? [])
  const lags = connectors.flatMap(({ progress }) => progress?.lag ?? [])
  const oldest = lags.length === 0 ? null : Math.max(...lags.map(({ seconds }) => seconds))
  const behind = lags.length === 0 ? null : sum(lags.map(({ records }) => records))
  return (
    <Figures
      items={[
        ['Connectors', count(connectors.length), `${troubled || 'none'} waiting or failed`],
        ['Throughput', count(sum(rates.map(({ records }) => records))), 'records a second'],
        ['Lag', count(behind), 'records not yet written'],
        ['Delay', duration(oldest), 'age of the oldest of them'],
      ]}
    />
  )
}

export function ClusterPage({ connectors, workers, history }: Live & { readonly connectors: Connectors }): VNode {
  return (
    <>
      <div class="heading">
        <h1>Cluster</h1>
        <a class="button primary" href={linkTo('new')}>
          New connector
        </a>
      </div>
      {connectors.length > 0 && <Totals connectors={connectors} />}
      {connectors.length > 0 && <Charts history={history} />}
      <Card title="Connectors">
        {connectors.length === 0 ? (
          <Empty title="No connectors yet">
            <a href={linkTo('new')}>Create one here</a>, or post a Kafka Connect config to <code>/connectors</code>.
          </Empty>
        ) : (
          <Table columns={['Name', 'Sink', 'State']} numbers={['Tasks', 'Records/s', 'Lag', 'Delay']}>
            {connectors.map((connector) => (
              <ConnectorRow key={connector.name} connector={connector} />
            ))}
          </Table>
        )}
      </Card>
      <Card title="Workers">
        <Table columns={['Address', 'Role']} numbers={['Tasks', 'Records/s', 'Buffered']}>
          {workers.map((worker) => (
            <WorkerRow key={worker.worker_id} {...{ worker, connectors }} />
          ))}
        </Table>
      </Card>
    </>
  )
}
