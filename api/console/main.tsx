import { render, type VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import { useLive, type Live } from './live.ts'
import { ClusterPage } from './pages/cluster.tsx'
import { ConnectorPage } from './pages/connector.tsx'
import { Editor } from './pages/editor.tsx'
import { Empty, Problem } from './parts/basics.tsx'
import { linkTo, useRoute } from './route.ts'

function Page({ route, live, refresh }: { route: string[]; live: Live; refresh: () => void }): VNode | null {
  const [section, name, tab = ''] = route
  if (!live.connectors) return live.error === undefined ? <Empty title="Loading…" /> : null
  if (section === 'new') {
    return (
      <>
        <h1>New connector</h1>
        <Editor onSaved={refresh} />
      </>
    )
  }
  if (section !== 'connectors' || name === undefined) return <ClusterPage {...live} connectors={live.connectors} />
  const connector = live.connectors.find((candidate) => candidate.name === name)
  if (connector) return <ConnectorPage key={name} {...{ connector, tab, refresh }} history={live.history} />
  return (
    <Empty title={`There is no connector ${name}`}>
      <a href={linkTo()}>See all connectors</a>
    </Empty>
  )
}

function App(): VNode {
  const route = useRoute()
  const [live, refresh] = useLive()
  const main = useRef<HTMLElement>(null)
  const [section, name] = route
  useEffect(() => {
    document.title = name === undefined ? 'Penstock' : `${name} · Penstock`
    // The link that led here is gone, and the keyboard would have to start again from the top.
    main.current?.focus({ preventScroll: true })
    scrollTo(0, 0)
  }, [section, name])

  return (
    <>
      <header class="bar">
        <a class="brand" href={linkTo()}>
          <img src="console/icon.svg" alt="" width={26} height={26} />
          Penstock
        </a>
        <span class={live.error === undefined ? 'pulse' : 'pulse lost'}>
          {live.error === undefined ? 'Live' : 'Disconnected'}
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        <Problem text={live.error && `${live.error} What you see may be out of date. Trying again…`} />
        <Page {...{ route, live, refresh }} />
      </main>
    </>
  )
}

render(<App />, document.getElementById('app') ?? document.body)
