import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { LEVELS, type Level } from '../../../runtime/health/contract.ts'
import { count, counted, duration } from '../../../runtime/health/wording.ts'
import {
  byTrouble,
  workerTroubles,
  type ConnectorOverview,
  type Overview,
  type Progress,
  type Worker,
} from '../../overview.ts'
import type { Sample } from '../live.ts'
import { Ago, Badge, Card, Empty, LEVEL_NAMES } from '../parts/basics.tsx'
import { Charts, sum } from '../parts/charts.tsx'
import { figure, Table, type Column } from '../parts/table.tsx'
import { linkTo } from '../route.ts'

type Connectors = readonly ConnectorOverview[]

const MAX_HEADLINES = 3

export const sinkName = (sink: string): string => sink.slice(sink.lastIndexOf('.') + 1)

const at = (level: Level, connectors: Connectors): Connectors =>
  connectors.filter(({ progress }) => progress.health.level === level)

function headline(connectors: Connectors, hasWorkerTrouble: boolean): string {
  const [down, warned] = [at('down', connectors).length, at('warning', connectors).length]
  const parts = [
    ...(down > 0 ? [`${counted(down, 'connector')} ${down === 1 ? 'is' : 'are'} down`] : []),
    ...(warned > 0
      ? [`${down > 0 ? warned : counted(warned, 'connector')} need${warned === 1 ? 's' : ''} a look`]
      : []),
  ]
  if (parts.length > 0) return parts.join(', and ')
  if (hasWorkerTrouble) return 'The workers need a look'
  return connectors.length === 1 ? 'The connector is healthy' : `All ${count(connectors.length)} connectors are healthy`
}

/** What is wrong, each cause once, with a link to where it is dealt with. */
function Summary({ overview, connectors }: { overview: Overview; connectors: Connectors }): VNode | null {
  const troubles = workerTroubles(overview)
  const byCause = new Map<string, string[]>(troubles.map((trouble) => [trouble, []]))
  for (const { name, progress } of connectors) {
    const [worst] = progress.health.reasons
    const isTold = worst?.code === 'kafka-unreachable' && overview.kafka_trouble !== null
    const cause = isTold ? troubles[0] : worst?.cause
    if (cause !== undefined) byCause.set(cause, [...(byCause.get(cause) ?? []), name])
  }
  if (connectors.length === 0 && troubles.length === 0) return null
  const worst = overview.kafka_trouble === null ? (connectors[0]?.progress.health.level ?? 'ok') : 'down'
  const shown = [...byCause].slice(0, troubles.length + MAX_HEADLINES)
  return (
    <section class={`summary ${worst === 'ok' && troubles.length > 0 ? 'warning' : worst}`} aria-label="Health">
      <h2 aria-live="polite">{headline(connectors, troubles.length > 0)}</h2>
      {shown.map(([cause, [name, ...others]]) => (
        <p key={name ?? cause} class="clamped">
          {name !== undefined && (
            <>
              <a href={linkTo('connectors', name)}>{name}</a>
              {others.length > 0 && ` and ${others.length} more`}:{' '}
            </>
          )}
          {cause}
        </p>
      ))}
      {byCause.size > shown.length && <p class="note">The list below has the rest.</p>}
    </section>
  )
}

const CONNECTOR_COLUMNS: readonly Column<ConnectorOverview>[] = [
  {
    label: 'Name',
    kind: 'lead',
    compare: (one, other) => one.name.localeCompare(other.name, 'en', { numeric: true }),
    cell: ({ name, sink }) => (
      <>
        <a href={linkTo('connectors', name)}>{name}</a>
        <div class="note">{sinkName(sink)}</div>
      </>
    ),
  },
  {
    label: 'Health',
    kind: 'wide',
    compare: byTrouble,
    cell: ({ progress: { health } }) => (
      <div class="state">
        <Badge level={health.level} />
        <span class="clamped">
          {health.reasons[0]?.cause}
          {health.reasons.length > 1 && <span class="note"> and {health.reasons.length - 1} more</span>}
        </span>
      </div>
    ),
  },
  figure('Tasks', ({ status }) => status.tasks.length),
  figure('Records/s', ({ progress }) => progress.per_second.records),
  figure('Lag', ({ progress }) => progress.lag?.records),
  figure('Delay', ({ progress }) => progress.lag?.seconds, duration),
]

function ConnectorList({ connectors }: { connectors: Connectors }): VNode {
  const [search, setSearch] = useState('')
  const [level, setLevel] = useState<Level>()
  const words = search.toLowerCase().split(/\s+/)
  const shown = (level ? at(level, connectors) : connectors).filter(({ name, sink, progress }) => {
    const text = [name, sink, ...progress.health.reasons.map(({ cause }) => cause)].join(' ').toLowerCase()
    return words.every((word) => text.includes(word))
  })
  const filters = (
    <>
      <div class="segments" role="group" aria-label="Filter by health">
        {[undefined, ...LEVELS.toReversed()].map((choice) => (
          <button key={choice} aria-pressed={choice === level} onClick={() => setLevel(choice)}>
            {choice ? LEVEL_NAMES[choice] : 'All'}{' '}
            <span class="note">{(choice ? at(choice, connectors) : connectors).length}</span>
          </button>
        ))}
      </div>
      <input
        type="search"
        aria-label="Search"
        placeholder="Search"
        value={search}
        onInput={(event) => setSearch(event.currentTarget.value)}
      />
    </>
  )
  return (
    <Card title="Connectors" actions={filters}>
      {shown.length === 0 ? (
        <Empty title="No connector matches">Choose All, or search for another name, sink or cause.</Empty>
      ) : (
        <Table columns={CONNECTOR_COLUMNS} items={shown} keyOf={({ name }) => name} />
      )}
    </Card>
  )
}

function WorkerState({ leader, silent, lost_at: lostAt }: Worker): VNode {
  if (lostAt === null)
    return silent ? <Badge level="warning">Not answering</Badge> : <>{leader ? 'Leader' : 'Follower'}</>
  return (
    <div class="state">
      <Badge level="down">Lost</Badge>
      <Ago at={lostAt} />
    </div>
  )
}

function Workers({ workers, connectors }: Overview): VNode {
  const tasks = connectors.flatMap(({ progress }) => progress.tasks).filter(({ state }) => state !== 'UNASSIGNED')
  const total = (read: (task: Progress['tasks'][number]) => number) => (worker: Worker) =>
    worker.silent ? null : sum(tasks.filter((task) => task.worker_id === worker.worker_id).map(read))
  const columns: Column<Worker>[] = [
    { label: 'Address', kind: 'lead', cell: (worker) => worker.worker_id },
    { label: 'State', kind: 'wide', cell: (worker) => <WorkerState {...worker} /> },
    figure(
      'Tasks',
      total(() => 1),
    ),
    figure(
      'Records/s',
      total((task) => task.per_second?.records ?? 0),
    ),
    figure(
      'Buffered MiB',
      total((task) => task.buffered_bytes / 2 ** 20),
    ),
  ]
  return (
    <Card title="Workers">
      <Table columns={columns} items={workers} keyOf={(worker) => worker.worker_id} />
    </Card>
  )
}

export function ClusterPage({
  overview,
  history,
}: {
  readonly overview: Overview
  readonly history: readonly Sample[]
}): VNode {
  const connectors = overview.connectors.toSorted(byTrouble)
  const isAdmin = overview.role === 'admin'
  const hasJoined = overview.workers.length > 0
  return (
    <>
      <div class="heading">
        <h1>Overview</h1>
        {isAdmin && (
          <a class="button primary" href={linkTo('new')}>
            New connector
          </a>
        )}
      </div>
      <Summary {...{ overview, connectors }} />
      {connectors.length > 0 && <Charts {...{ history, connectors }} />}
      {connectors.length > 0 && <ConnectorList connectors={connectors} />}
      {connectors.length === 0 && hasJoined && (
        <Empty title="No connectors yet">
          {isAdmin ? <a href={linkTo('new')}>Make one here</a> : 'An admin can make one here'}, or post a Kafka Connect
          config to <code>/connectors</code>.
        </Empty>
      )}
      {hasJoined ? (
        <Workers {...overview} />
      ) : (
        <Empty title="This worker has not joined its cluster">
          Check <code>bootstrap.servers</code> and the worker's log. The connectors will show once it has.
        </Empty>
      )}
    </>
  )
}
