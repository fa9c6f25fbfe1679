import type { VNode } from 'preact'
import { conditionOf, pathOf, type ConnectorOverview } from '../../overview.ts'
import { useAction } from '../hooks.ts'
import type { Sample } from '../live.ts'
import { Badge, Problem } from '../parts/basics.tsx'
import { call } from '../rest.ts'
import { Activity } from './activity.tsx'
import { DeadLetters } from './dead-letters.tsx'
import { Editor } from './editor.tsx'
import { linkTo } from '../route.ts'

const TABS = [
  ['', 'Activity'],
  ['dead-letters', 'Dead letters'],
  ['config', 'Config'],
] as const

interface Props {
  readonly connector: ConnectorOverview
  readonly tab: string
  readonly history: readonly Sample[]
  readonly refresh: () => void
}

export function ConnectorPage({ connector, tab, history, refresh }: Props): VNode {
  const { name, status } = connector
  const { run, error } = useAction()
  const command = (method: string, path: string) => () => run(() => call(method, pathOf(name) + path).then(refresh))
  const isHalted = ['PAUSED', 'STOPPED'].includes(status.connector.state)
  return (
    <>
      <a class="note" href={linkTo()}>
        ← Cluster
      </a>
      <div class="heading">
        <h1>{name}</h1>
        <Badge state={conditionOf(connector).state} />
        <div class="actions">
          <button onClick={command('PUT', isHalted ? '/resume' : '/pause')}>{isHalted ? 'Resume' : 'Pause'}</button>
          <button onClick={command('POST', '/restart?includeTasks=true')}>Restart</button>
        </div>
      </div>
      <Problem text={error} />
      <nav class="tabs" aria-label="Connector">
        {TABS.map(([path, label]) => (
          <a key={path} href={linkTo('connectors', name, path)} aria-current={path === tab ? 'page' : undefined}>
            {label}
          </a>
        ))}
      </nav>
      {tab === 'config' && <Editor existing={name} onSaved={refresh} />}
      {tab === 'dead-letters' && <DeadLetters connector={connector} />}
      {tab === '' && <Activity {...{ connector, history }} />}
    </>
  )
}
