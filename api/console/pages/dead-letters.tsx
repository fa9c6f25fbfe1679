import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import {
  pathOf,
  placeOf,
  replayInPages,
  type ConnectorOverview,
  type LetterPage,
  type ReplayChoice,
  type ReplayResult,
} from '../../overview.ts'
import { useAction, useLoaded } from '../hooks.ts'
import { Badge, Card, Empty, Problem, Table } from '../parts/basics.tsx'
import { LetterDialog } from '../parts/letter-dialog.tsx'
import { call } from '../rest.ts'
import { linkTo } from '../route.ts'

const PAGE_SIZE = 50
const MAX_NAMED = 20

type Replay = (choice: ReplayChoice) => void

function Outcome({
  results,
  replay,
  isBusy,
}: {
  results: readonly ReplayResult[]
  replay: Replay
  isBusy: boolean
}): VNode {
  const idsOf = (wanted: string): string[] => results.flatMap(({ outcome, ids }) => (outcome === wanted ? ids : []))
  const left = results.filter(({ reason }) => reason !== undefined)
  const risky = idsOf('needs-force')
  const force = (): void => {
    const question = `Write ${risky.length} dead letter(s) even if that puts old rows over newer ones?`
    if (confirm(question)) replay({ ids: risky, force: true })
  }
  return (
    <div class={left.length === 0 ? 'notice good' : 'notice warn'} role="status">
      <strong>
        Replayed {idsOf('replayed').length} of {results.flatMap(({ ids }) => ids).length}
      </strong>
      {left.slice(0, MAX_NAMED).map(({ ids: [first, ...others], outcome, reason }) => (
        <p key={first}>
          <code>{first}</code> {others.length > 0 && `and ${others.length} more `}
          {outcome === 'failed' ? 'failed' : 'needs force'}: {reason}
        </p>
      ))}
      {left.length > MAX_NAMED && <p>And {left.length - MAX_NAMED} more.</p>}
      {risky.length > 0 && (
        <button class="danger" disabled={isBusy} onClick={force}>
          Force {risky.length}…
        </button>
      )}
    </div>
  )
}

function Letters({ path }: { path: string }): VNode {
  const [starts, setStarts] = useState(['0-0'])
  const [chosen, setChosen] = useState<readonly string[]>([])
  const [opened, setOpened] = useState<string>()
  const [results, setResults] = useState<readonly ReplayResult[]>()
  const { run, isBusy, error } = useAction()
  const { value: page, error: unread } = useLoaded(
    () => call<LetterPage>('GET', `${path}?limit=${PAGE_SIZE}&from=${starts.at(-1) ?? ''}`),
    [starts, results],
  )
  const replay: Replay = (choice) =>
    run(async () => {
      let soFar: readonly ReplayResult[] = []
      for await (const more of replayInPages(choice, (body) => call('POST', `${path}/replay`, body))) {
        setResults((soFar = [...soFar, ...more]))
      }
      setChosen([])
    })
  const toggle = (id: string): void =>
    setChosen(chosen.includes(id) ? chosen.filter((other) => other !== id) : [...chosen, id])
  if (!page) return unread === undefined ? <Empty title="Loading…" /> : <Problem text={unread} />

  const { topic, dead_letters: letters, next } = page
  const actions = (
    <>
      <button onClick={() => setStarts([...starts])}>Refresh</button>
      <button disabled={isBusy || chosen.length === 0} onClick={() => replay({ ids: chosen })}>
        Replay selected
      </button>
      <button class="primary" disabled={isBusy || letters.length === 0} onClick={() => replay({ all: true })}>
        {isBusy ? 'Replaying…' : 'Replay all'}
      </button>
    </>
  )
  return (
    <>
      <Problem text={error ?? unread} />
      {results && <Outcome {...{ results, replay, isBusy }} />}
      <Card title={`In ${topic}`} actions={actions}>
        {letters.length === 0 ? (
          <Empty title="No dead letters">Records that cannot be converted or stored will show up here.</Empty>
        ) : (
          <Table columns={['Letter', 'State', 'Reason', 'From', 'Transaction']}>
            {letters.map(({ id, origin, reason, transaction, replayed_at: replayedAt }) => (
              <tr key={id}>
                <td class="choice">
                  <input
                    type="checkbox"
                    aria-label={`Select ${id}`}
                    disabled={replayedAt !== null}
                    checked={chosen.includes(id)}
                    onChange={() => toggle(id)}
                  />
                  <button class="link" onClick={() => setOpened(id)}>
                    {id}
                  </button>
                </td>
                <td title={replayedAt ?? ''}>
                  <Badge state={replayedAt === null ? 'rejected' : 'replayed'} />
                </td>
                <td>{reason ?? 'Unknown without context headers'}</td>
                <td class="note">{placeOf(origin)}</td>
                <td class="note">
                  {transaction && `${transaction.id}, ${transaction.index + 1} of ${transaction.size}`}
                </td>
              </tr>
            ))}
          </Table>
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
      {opened !== undefined && (
        <LetterDialog key={opened} path={path} id={opened} onClose={() => setOpened(undefined)} />
      )}
    </>
  )
}

export function DeadLetters({ connector: { name, config } }: { readonly connector: ConnectorOverview }): VNode {
  if (config['errors.deadletterqueue.topic.name']) return <Letters path={`${pathOf(name)}/dead-letters`} />
  return (
    <Empty title="This connector keeps no dead letters">
      To keep and replay them, set <code>errors.tolerance=all</code>, <code>errors.deadletterqueue.topic.name</code> and{' '}
      <code>errors.deadletterqueue.context.headers.enable=true</code> in its{' '}
      <a href={linkTo('connectors', name, 'config')}>config</a>.
    </Empty>
  )
}
