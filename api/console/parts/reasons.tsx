import type { ComponentChildren, VNode } from 'preact'
import { useRef } from 'preact/hooks'
import type { Reason } from '../../../runtime/health/contract.ts'
import { useSession } from '../session.ts'
import { Ago, LEVEL_NAMES } from './basics.tsx'

const SQL_LINE = /^\s*(ALTER|CREATE|GRANT|DROP|TRUNCATE|UPDATE|DELETE|SELECT) /

export const asksForAlter = ({ cure }: Reason): boolean => /^\s*ALTER (TABLE|TYPE) /m.test(cure)

function Sql({ text }: { text: string }): VNode {
  const { announce } = useSession()
  const code = useRef<HTMLPreElement>(null)
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(text)
      announce('Copied.')
    } catch {
      // Browsers give the clipboard only to pages on HTTPS or localhost.
      if (code.current) getSelection()?.selectAllChildren(code.current)
      announce('Selected. Press Ctrl+C or ⌘C to copy it.')
    }
  }
  return (
    <div class="sql">
      <pre ref={code} tabIndex={0}>
        {text}
      </pre>
      <button onClick={() => void copy()}>Copy</button>
    </div>
  )
}

/** Statements that follow each other belong together, and are copied as one. */
function Cure({ text }: { text: string }): VNode {
  const blocks: { isSql: boolean; lines: string[] }[] = []
  for (const line of text.split('\n')) {
    const [isSql, last] = [SQL_LINE.test(line), blocks.at(-1)]
    if (last?.isSql === isSql) last.lines.push(line.trim())
    else blocks.push({ isSql, lines: [line.trim()] })
  }
  return <>{blocks.map(({ isSql, lines }) => (isSql ? <Sql text={lines.join('\n')} /> : <p>{lines.join('\n')}</p>))}</>
}

export function ReasonNotice({
  reason,
  children,
}: {
  readonly reason: Reason
  readonly children?: ComponentChildren
}): VNode {
  return (
    <article class={`notice ${reason.level}`}>
      <p class="note">
        <b>{LEVEL_NAMES[reason.level]}</b> · <Ago at={reason.since} />
      </p>
      <strong>{reason.cause}</strong>
      <Cure text={reason.cure} />
      {children}
    </article>
  )
}
