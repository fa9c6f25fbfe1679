// The steps that change a connector and ask first.
import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { pathOf, type ConnectorOverview } from '../../overview.ts'
import { forgetEdits } from '../form/edits.ts'
import { fullTime } from '../parts/basics.tsx'
import { Question } from '../parts/dialog.tsx'
import { call, messageOf } from '../rest.ts'
import { linkTo } from '../route.ts'
import { useSession } from '../session.ts'

interface Props {
  readonly connector: ConnectorOverview
  readonly onClose: () => void
}

/** Gives what to do once a step has been taken: say so, and show its effect. */
export function useDone(): (message: string) => void {
  const { announce, refresh } = useSession()
  return (message) => {
    announce(message)
    void refresh()
  }
}

function Stop({ connector: { name }, onClose }: Props): VNode {
  const done = useDone()
  const act = (): Promise<void> => call('PUT', `${pathOf(name)}/stop`).then(() => done(`Stopped ${name}.`))
  return (
    <Question title={`Stop ${name}?`} verb="Stop" {...{ act, onClose }}>
      <p>Its tasks finish the write in hand and end. The config and the offsets stay, and Resume goes on from there.</p>
      <p>Nothing is lost, as long as you resume before Kafka's retention deletes the records that arrive meanwhile.</p>
    </Question>
  )
}

function Delete({ connector: { name }, onClose }: Props): VNode {
  const { announce, refresh } = useSession()
  async function act(): Promise<void> {
    await call('DELETE', pathOf(name))
    forgetEdits(name)
    announce(`Deleted ${name}.`)
    location.hash = linkTo()
    void refresh()
  }
  return (
    <Question title={`Delete ${name}?`} verb="Delete" losesData {...{ act, onClose }}>
      <p>
        Its tasks end, and <strong>its config is lost for good</strong>, with the secrets in it.
      </p>
      <p>
        The target, the dead letters and the offsets stay. A new connector of this name goes on where this one ends.
      </p>
    </Question>
  )
}

function Skip({ connector: { name, progress }, onClose }: Props): VNode {
  const done = useDone()
  const [transaction, setTransaction] = useState(progress.health.reasons.find(({ skip }) => skip)?.skip ?? '')
  async function act(): Promise<void> {
    await call('POST', `${pathOf(name)}/skip`, { transaction })
    done(`${name} now skips ${transaction.trim()}.`)
  }
  return (
    <Question title="Skip a transaction?" verb="Skip" losesData {...{ act, onClose }}>
      <p>
        <strong>None of its changes will reach the target,</strong> which then differs from the source until you send
        those rows again. The tasks restart and go on after it.
      </p>
      <label class="stack">
        The transaction's id, or a record as topic:partition:offset
        <input required value={transaction} onInput={(event) => setTransaction(event.currentTarget.value)} />
      </label>
    </Question>
  )
}

function Rewind({ connector: { name, status, progress }, onClose }: Props): VNode {
  const done = useDone()
  const [wasRunning] = useState(status.connector.state === 'RUNNING')
  const [isFromStart, setFromStart] = useState(false)
  const [time, setTime] = useState('')
  const timestamp = isFromStart ? 0 : new Date(time).getTime()
  const oldestUnread = Date.now() - (progress.lag?.seconds ?? Infinity) * 1000
  async function act(): Promise<void> {
    if (timestamp > Date.now()) throw new Error('That time has not come yet.')
    await call('PUT', `${pathOf(name)}/stop`)
    await call('POST', `${pathOf(name)}/rewind`, { timestamp: new Date(timestamp).toISOString() }).catch(
      (error: unknown) => {
        throw new Error(`${messageOf(error)}\nThe connector is stopped now. Try again, or cancel and resume it.`)
      },
    )
    if (wasRunning) await call('PUT', `${pathOf(name)}/resume`)
    done(`Rewound ${name} to ${isFromStart ? 'the oldest records' : fullTime(timestamp)}.`)
  }
  return (
    <Question title={`Rewind ${name}?`} verb="Rewind" losesData {...{ act, onClose }}>
      <p>
        The connector stops, moves to the first records from that time, and{' '}
        {wasRunning ? 'runs again' : 'stays stopped'}. Nothing in the target is undone:{' '}
        <strong>rows pass through their old values again, and plain inserts are made twice.</strong>
      </p>
      <label class="stack">
        Time, in {Intl.DateTimeFormat().resolvedOptions().timeZone}
        <input
          type="datetime-local"
          step={1}
          required
          disabled={isFromStart}
          value={time}
          onInput={(event) => setTime(event.currentTarget.value)}
        />
      </label>
      <label class="choice">
        <input type="checkbox" checked={isFromStart} onChange={() => setFromStart(!isFromStart)} />
        From the oldest records that Kafka has
      </label>
      {timestamp > oldestUnread && !isFromStart && (
        <p class="notice warning" role="alert">
          The connector may not have got that far. Any record before that time which it has not written will be lost.
        </p>
      )}
    </Question>
  )
}

export const STEPS = { Stop, Rewind, Skip, Delete }

export type Step = keyof typeof STEPS
