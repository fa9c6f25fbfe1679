import type { ComponentChildren, VNode } from 'preact'
import type { Level } from '../../../runtime/health/contract.ts'
import { duration } from '../../../runtime/health/wording.ts'
import type { Cells } from '../../../runtime/preview/readable-record.ts'
import { linkTo } from '../route.ts'

interface Titled {
  readonly title: string
  readonly children?: ComponentChildren
}

export function Card({ title, actions, children }: Titled & { readonly actions?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions && <div class="actions">{actions}</div>}
      </header>
      {children}
    </section>
  )
}

export function Crumb(): VNode {
  return (
    <a class="crumb" href={linkTo()}>
      <span aria-hidden="true">← </span>All connectors
    </a>
  )
}

export function Empty({ title, children }: Titled): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  )
}

export function Problem({
  text,
  retry,
}: {
  readonly text: string | undefined
  readonly retry?: () => void
}): VNode | null {
  return text ? (
    <div class="notice down" role="alert">
      <p>{text}</p>
      {retry && <button onClick={retry}>Try again</button>}
    </div>
  ) : null
}

export const LEVEL_NAMES: Readonly<Record<Level, string>> = { ok: 'OK', warning: 'Warning', down: 'Down' }

export function Badge({ level, children }: { readonly level?: Level; readonly children?: ComponentChildren }): VNode {
  return <span class={`badge ${level ?? ''}`}>{children ?? (level && LEVEL_NAMES[level])}</span>
}

export const fullTime = (at: string | number): string =>
  new Date(at).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long' })

export function Ago({ at }: { readonly at: string | number }): VNode {
  const date = new Date(at)
  const seconds = Math.round((Date.now() - date.getTime()) / 1000)
  return (
    <time dateTime={date.toISOString()} title={fullTime(at)}>
      {seconds < 2 ? 'just now' : `${duration(seconds)} ago`}
    </time>
  )
}

export function Listing({ title, text }: { readonly title: string; readonly text: string }): VNode {
  return (
    <figure aria-label={title}>
      <figcaption>{title}</figcaption>
      <pre tabIndex={0}>{text}</pre>
    </figure>
  )
}

/** A row of a table, with each value under its column's name. */
export function Row({ title, cells }: { readonly title: string; readonly cells: Cells }): VNode | null {
  if (cells === null) return null
  if (typeof cells === 'string') return <Listing title={title} text={cells} />
  return (
    <figure aria-label={title}>
      <figcaption>{title}</figcaption>
      <dl class="cells">
        {cells.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value ?? <i class="note">NULL</i>}</dd>
          </div>
        ))}
      </dl>
    </figure>
  )
}
