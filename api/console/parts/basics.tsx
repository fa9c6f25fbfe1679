import type { ComponentChildren, VNode } from 'preact'

interface Titled {
  readonly title: string
  readonly children?: ComponentChildren
}

export function Card({ title, actions, children }: Titled & { readonly actions?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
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

export function Problem({ text }: { readonly text: string | undefined }): VNode | null {
  return text ? (
    <p class="notice bad" role="alert">
      {text}
    </p>
  ) : null
}

const TONES = new Map([
  ['running', 'good'],
  ['replayed', 'good'],
  ['waiting', 'warn'],
  ['failed', 'bad'],
])

export function Badge({ state }: { readonly state: string }): VNode {
  const word = state.toLowerCase()
  return <span class={`badge ${TONES.get(word) ?? ''}`}>{word.charAt(0).toUpperCase() + word.slice(1)}</span>
}

export function Figures({ items }: { readonly items: readonly (readonly [string, string, string])[] }): VNode {
  return (
    <dl class="figures">
      {items.map(([label, value, note]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
          <dd class="note">{note}</dd>
        </div>
      ))}
    </dl>
  )
}

interface TableProps {
  readonly columns: readonly string[]
  /** The columns that follow, aligned to the right. */
  readonly numbers?: readonly string[]
  readonly children: ComponentChildren
}

export function Table({ columns, numbers = [], children }: TableProps): VNode {
  return (
    <div class="scrolls">
      <table>
        <thead>
          <tr>
            {[...columns, ...numbers].map((name, index) => (
              <th key={name} scope="col" class={index < columns.length ? '' : 'number'}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  )
}

export function Numbers({ values }: { readonly values: readonly (string | number)[] }): VNode {
  return (
    <>
      {values.map((value, index) => (
        <td key={index} class="number">
          {value}
        </td>
      ))}
    </>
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
