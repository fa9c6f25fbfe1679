import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import type { Reason } from '../../../runtime/health/contract.ts'
import { pathOf, type ConnectorOverview } from '../../overview.ts'
import { Editor } from '../form/editor.tsx'
import { useAction } from '../hooks.ts'
import type { Sample } from '../live.ts'
import { Badge, Crumb, Problem } from '../parts/basics.tsx'
import { ReasonNotice } from '../parts/reasons.tsx'
import { call } from '../rest.ts'
import { linkTo } from '../route.ts'
import { useSession } from '../session.ts'
import { Activity } from './activity.tsx'
import { sinkName } from './cluster.tsx'
import { DeadLetters } from './dead-letters.tsx'
import { STEPS, useDone, type Step } from './steps.tsx'
import { Tables } from './tables.tsx'

const TABS = new Map([
  ['', 'Activity'],
  ['tables', 'Tables'],
  ['dead-letters', 'Dead letters'],
  ['config', 'Config'],
])

/** The tab on which a reason is dealt with. */
const TAB_FOR: Partial<Record<Reason['code'], string>> = {
  'records-lost': 'dead-letters',
  'topic-missing': 'config',
  outage: 'config',
  'catching-up': 'tables',
  'table-differs': 'tables',
  'table-unverified': 'tables',
}

const COMMANDS = {
  Pause: ['PUT', '/pause', 'Paused'],
  Resume: ['PUT', '/resume', 'Resumed'],
  Restart: ['POST', '/restart?includeTasks=true', 'Restarted'],
} as const

interface Props {
  readonly connector: ConnectorOverview
  readonly tab: string
  readonly history: readonly Sample[]
}

export function ConnectorPage({ connector, tab: asked, history }: Props): VNode {
  const { name, sink, status, progress } = connector
  const { level, reasons } = progress.health
  const tab = TABS.has(asked) ? asked : ''
  const { isAdmin } = useSession()
  const done = useDone()
  const { run, isBusy, error } = useAction()
  const [pressed, setPressed] = useState<string>()
  const [step, setStep] = useState<Step>()
  const { state } = status.connector

  const command = (label: keyof typeof COMMANDS): VNode => {
    const [method, path, past] = COMMANDS[label]
    const press = (): void => {
      setPressed(label)
      run(() => call(method, pathOf(name) + path).then(() => done(`${past} ${name}.`)))
    }
    return (
      <button aria-busy={isBusy && pressed === label} onClick={press}>
        {label}
      </button>
    )
  }
  const ask = (next: Step, label: string = next): VNode => <button onClick={() => setStep(next)}>{label}…</button>
  const remedies = ({ code, skip }: Reason): VNode => {
    const where = TAB_FOR[code]
    return (
      <div class="actions">
        {where && <a href={linkTo('connectors', name, where)}>Go to {TABS.get(where)?.toLowerCase()}</a>}
        {isAdmin && skip !== undefined && ask('Skip', `Skip ${skip}`)}
      </div>
    )
  }
  const Asked = step && STEPS[step]

  return (
    <>
      <Crumb />
      <div class="heading">
        <div class="title">
          <h1>{name}</h1>
          <Badge level={level} />
          <span class="note">{sinkName(sink)}</span>
        </div>
        {isAdmin && (
          <div class="actions" role="group" aria-label="Actions">
            {command(state === 'PAUSED' || state === 'STOPPED' ? 'Resume' : 'Pause')}
            {state !== 'STOPPED' && command('Restart')}
            {state !== 'STOPPED' && ask('Stop')}
            {ask('Rewind')}
            {ask('Skip')}
            {ask('Delete')}
          </div>
        )}
      </div>
      <Problem text={error} />
      <nav class="tabs" aria-label="Connector">
        {[...TABS].map(([path, label]) => (
          <a key={path} href={linkTo('connectors', name, path)} aria-current={path === tab ? 'page' : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {tab === '' && reasons.length > 0 && (
        <section class="stack" aria-label="Health">
          {reasons.map((reason) => (
            <ReasonNotice reason={reason}>{remedies(reason)}</ReasonNotice>
          ))}
        </section>
      )}
      {tab === '' && <Activity {...{ connector, history }} />}
      {tab === 'tables' && <Tables progress={progress} restart={isAdmin && command('Restart')} />}
      {tab === 'dead-letters' && <DeadLetters connector={connector} />}
      {tab === 'config' && <Editor existing={name} />}
      {Asked && <Asked connector={connector} onClose={() => setStep(undefined)} />}
    </>
  )
}
