import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { count, counted, UNKNOWN } from '../../../runtime/health/wording.ts'
import {
  pathOf,
  placeOf,
  replayInPages,
  type ConnectorOverview,
  type LetterPage,
  type LetterSummary,
  type ReplayChoice,
  type ReplayResult,
} from '../../overview.ts'
import { useAction, useLoaded } from '../hooks.ts'
import { Ago, Badge, Card, Empty, Problem } from '../parts/basics.tsx'
import { Question } from '../parts/dialog.tsx'
import { Table, type Column } from '../parts/table.tsx'
import { call } from '../rest.ts'
import { linkTo } from '../route.ts'
import { useSession } from '../session.ts'
import { LetterDialog, ownReason } from './letter.tsx'

const PAGE_SIZE = 50
const MAX_NAMED = 20

const idsOf = (results: readonly ReplayResult[], wanted: ReplayResult['outcome']): string[] =>
  results.flatMap(({ outcome, ids }) => (outcome === wanted ? ids : []))

function Outcome({ results, onForce }: { results: readonly ReplayResult[]; onForce: () => void }): VNode {
  const left = results.filter(({ reason }) => reason !== undefined)
  const [risky, total] = [idsOf(results, 'needs-force').length, results.flatMap(({ ids }) => ids).length]
  return (
    <div class={left.length === 0 ? 'notice ok' : 'notice warning'} role="status" aria-label="Outcome">
      <strong>
        {total === 0
          ? 'They had all been replayed'
          : `Replayed ${count(idsOf(results, 'replayed').length)} of ${count(total)}`}
      </strong>
      {left.slice(0, MAX_NAMED).map(({ ids: [first, ...others], outcome, reason }) => (
        <p key={first}>
          <code>{first}</code> {others.length > 0 && `and ${others.length} more `}
          {outcome === 'failed' ? 'failed' : 'needs force'}: {reason}
        </p>
      ))}
      {left.length > MAX_NAMED && <p>And {left.length - MAX_NAMED} more.</p>}
      {risky > 0 && <button onClick={onForce}>Force {risky}…</button>}
    </div>
  )
}

function Why(letter: LetterSummary): VNode {
  const { transaction, culprit } = letter
  return (
    <>
      <div class="clamped">
        {culprit ? `Went with its transaction, which failed at ${placeOf(culprit)}` : ownReason(letter)}
      </div>
      {transaction && (
        <div class="note">
          Row {transaction.index + 1} of {transaction.size} in transaction {transaction.id}
          {!culprit && transaction.size > 1 && <b>, and the one at fault</b>}
        </div>
      )}
    </>
  )
}

const COLUMNS: readonly Column<LetterSummary>[] = [
  { label: 'Reason', kind: 'wide', cell: (letter) => <Why {...letter} /> },
  { label: 'From', cell: ({ origin }) => <span class="note">{placeOf(origin)}</span> },
  { label: 'Time', kind: 'number', cell: ({ timestamp }) => (timestamp === null ? UNKNOWN : <Ago at={timestamp} />) },
  {
    label: 'State',
    kind: 'number',
    cell: ({ replayed_at: at }) =>
      at === null ? <Badge level="warning">Rejected</Badge> : <Badge level="ok">Replayed</Badge>,
  },
]

function Letters({ connector: { name, progress } }: { connector: ConnectorOverview }): VNode {
  const path = `${pathOf(name)}/dead-letters`
  const { isAdmin } = useSession()
  const [starts, setStarts] = useState(['0-0'])
  const [chosen, setChosen] = useState<readonly string[]>([])
  const [opened, setOpened] = useState<string>()
  const [isForcing, setForcing] = useState(false)
  const [results, setResults] = useState<readonly ReplayResult[]>()
  const { run, isBusy, error } = useAction()
  const sent = progress.tasks.map(({ counters }) => counters.dead_letters).join()
  const list = (query: string) => (signal: AbortSignal) =>
    call<LetterPage>('GET', `${path}?${query}`, undefined, { signal })
  // A stream of letters changes `sent` at every poll, which must not cut off a slow answer each time.
  const [round, setRound] = useState(sent)
  const loaded = useLoaded(list(`limit=${PAGE_SIZE}&from=${starts.at(-1) ?? ''}`), [starts, results, round])
  const replayable = useLoaded(list('limit=1&replayable=true'), [starts, results, round])
  if (round !== sent && loaded.isCurrent && replayable.isCurrent) setRound(sent)
  const reload = (): void => setStarts([...starts])

  async function replay(choice: ReplayChoice): Promise<void> {
    let soFar: readonly ReplayResult[] = []
    for await (const more of replayInPages(choice, (body) => call('POST', `${path}/replay`, body))) {
      setResults((soFar = [...soFar, ...more]))
    }
    setChosen([])
  }
  if (!loaded.value)
    return loaded.error === undefined ? <Empty title="Loading…" /> : <Problem text={loaded.error} retry={reload} />

  const { topic, dead_letters: letters, next } = loaded.value
  const toggle = (id: string): void =>
    setChosen(chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id])
  const idCell = ({ id, origin, replayed_at: replayedAt }: LetterSummary): VNode => (
    <span class="choice">
      <input
        type="checkbox"
        aria-label={`Select ${id}`}
        disabled={replayedAt !== null || origin === null}
        checked={chosen.includes(id)}
        onChange={() => toggle(id)}
      />
      <button class="link" onClick={() => setOpened(id)}>
        {id}
      </button>
    </span>
  )
  const actions = (
    <>
      <button aria-busy={!loaded.isCurrent} onClick={reload}>
        Refresh
      </button>
      {isAdmin && (
        <>
          <button
            aria-busy={isBusy && chosen.length > 0}
            disabled={chosen.length === 0}
            onClick={() => run(() => replay({ ids: chosen }))}
          >
            Replay selected
          </button>
          <button
            class="primary"
            aria-busy={isBusy}
            disabled={!replayable.value?.dead_letters.length}
            onClick={() => run(() => replay({ all: true }))}
          >
            Replay all
          </button>
        </>
      )}
    </>
  )
  const risky = idsOf(results ?? [], 'needs-force')
  return (
    <>
      <Problem text={error ?? loaded.error} />
      {results && <Outcome results={results} onForce={() => setForcing(true)} />}
      <Card title={`In ${topic}`} actions={actions}>
        {letters.length === 0 ? (
          <Empty title="No dead letters">
            Records that cannot be converted or stored will show here, to be replayed.
          </Empty>
        ) : (
          <Table
            columns={[{ label: 'Letter', kind: 'lead', cell: isAdmin ? idCell : ({ id }) => id }, ...COLUMNS]}
            items={letters}
            keyOf={({ id }) => id}
          />
        )}
        {(next !== null || starts.length > 1) && (
          <footer class="actions">
            <button disabled={starts.length === 1} onClick={() => setStarts(starts.slice(0, -1))}>
              Older
            </button>
            <button
              disabled={next === null || starts.includes(next)}
              onClick={() => setStarts([...starts, next ?? ''])}
            >
              Newer
            </button>
          </footer>
        )}
      </Card>
      {opened !== undefined && <LetterDialog path={path} id={opened} onOpen={setOpened} />}
      {isForcing && (
        <Question
          title={`Force ${counted(risky.length, 'dead letter')}?`}
          verb="Force"
          losesData
          act={() => replay({ ids: risky, force: true })}
          onClose={() => setForcing(false)}
        >
          <p>
            Later records may have changed the same rows. <strong>Those newer values will be overwritten</strong> with
            the letters' older ones. It is often better to send the rows again from the source.
          </p>
        </Question>
      )}
    </>
  )
}

export function DeadLetters({ connector }: { readonly connector: ConnectorOverview }): VNode {
  if (connector.keeps_dead_letters) return <Letters connector={connector} />
  return (
    <Empty title="This connector keeps no dead letters">
      To keep and replay them, set <code>errors.tolerance=all</code>, <code>errors.deadletterqueue.topic.name</code> and{' '}
      <code>errors.deadletterqueue.context.headers.enable=true</code> in its{' '}
      <a href={linkTo('connectors', connector.name, 'config')}>config</a>.
    </Empty>
  )
}
