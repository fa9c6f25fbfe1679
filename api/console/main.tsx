import { render, type VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import type { Overview } from '../overview.ts'
import { Editor } from './form/editor.tsx'
import { useLive, type Sample } from './live.ts'
import { ClusterPage } from './pages/cluster.tsx'
import { ConnectorPage } from './pages/connector.tsx'
import { Crumb, Empty, Problem } from './parts/basics.tsx'
import { linkTo, useRoute } from './route.ts'
import { SessionContext } from './session.ts'

const ANNOUNCED_MS = 5000

function Page({
  route,
  overview,
  history,
}: {
  route: string[]
  overview: Overview
  history: readonly Sample[]
}): VNode {
  const [section, name, tab = ''] = route
  if (section === 'new') {
    return (
      <>
        <Crumb />
        <h1>New connector</h1>
        {overview.role === 'admin' ? (
          <Editor />
        ) : (
          <Empty title="You may only read">Sign in as an admin to make a connector.</Empty>
        )}
      </>
    )
  }
  if (section !== 'connectors' || name === undefined) return <ClusterPage {...{ overview, history }} />
  const connector = overview.connectors.find((candidate) => candidate.name === name)
  if (connector) return <ConnectorPage key={name} {...{ connector, tab, history }} />
  return (
    <>
      <h1>{name}</h1>
      <Empty title="There is no such connector">
        It may have been deleted. <a href={linkTo()}>See all connectors</a>.
      </Empty>
    </>
  )
}

function App(): VNode {
  const route = useRoute()
  const [{ overview, history, error }, refresh] = useLive()
  const [news, setNews] = useState<{ message: string }>()
  const main = useRef<HTMLElement>(null)
  const [section, name] = route
  const troubled = overview?.connectors.filter(({ progress }) => progress.health.level !== 'ok').length ?? 0
  useEffect(() => {
    document.title = `${troubled > 0 ? `(${troubled}) ` : ''}${name === undefined ? '' : `${name} · `}Penstock`
  }, [name, troubled])
  useEffect(() => {
    // The link that led here is gone, and the keyboard would have to start again from the top.
    main.current?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [section, name])
  useEffect(() => {
    const timer = setTimeout(() => setNews(undefined), ANNOUNCED_MS)
    return () => clearTimeout(timer)
  }, [news])
  const session = { isAdmin: overview?.role === 'admin', refresh, announce: (message: string) => setNews({ message }) }

  return (
    <SessionContext.Provider value={session}>
      <header class="bar">
        <a class="brand" href={linkTo()}>
          <img src="console/icon.svg" alt="" width={26} height={26} />
          Penstock
        </a>
        {overview?.role === 'readonly' && <span class="badge">Read-only</span>}
        <span class={error === undefined ? 'pulse' : 'pulse down'}>
          {error === undefined ? 'Live' : 'Disconnected'}
        </span>
      </header>
      <main ref={main} tabIndex={-1} class={error === undefined ? '' : 'stale'}>
        <Problem text={error && `${error} What you see is out of date. Check that the worker runs, or open another.`} />
        {overview ? <Page {...{ route, overview, history }} /> : error === undefined && <Empty title="Loading…" />}
        <div role="status" aria-label="Done" class="toast">
          {news?.message}
        </div>
      </main>
    </SessionContext.Provider>
  )
}

render(<App />, document.getElementById('app') ?? document.body)
