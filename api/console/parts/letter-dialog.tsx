import type { VNode } from 'preact'
import { useEffect, useRef } from 'preact/hooks'
import { placeOf, type LetterSummary } from '../../overview.ts'
import { useLoaded } from '../hooks.ts'
import { call } from '../rest.ts'
import { Listing, Problem } from './basics.tsx'

type Bytes = string | { readonly base64: string } | null

interface Letter extends LetterSummary {
  readonly key: Bytes
  readonly value: Bytes
  readonly headers: readonly (readonly [string, Bytes])[]
  readonly trace: string | null
}

const textOf = (bytes: Bytes): string =>
  typeof bytes === 'string' ? bytes : bytes === null ? '(null)' : `(base64) ${bytes.base64}`

interface Props {
  readonly path: string
  readonly id: string
  readonly onClose: () => void
}

export function LetterDialog({ path, id, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null)
  const { value: letter, error } = useLoaded(() => call<Letter>('GET', `${path}/${id}`), [])
  useEffect(() => dialog.current?.showModal(), [])
  const headers = letter?.headers.map(([name, value]) => `${name}: ${textOf(value)}`).join('\n')
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={`Dead letter ${id}`}>
      <div class="heading">
        <h2>Dead letter {id}</h2>
        <button onClick={() => dialog.current?.close()}>Close</button>
      </div>
      <Problem text={error} />
      {letter && (
        <>
          <p class="note">
            From {placeOf(letter.origin)}, at stage {letter.stage ?? 'unknown'}
          </p>
          {letter.reason && <Listing title="Reason" text={letter.reason} />}
          <Listing title="Key" text={textOf(letter.key)} />
          <Listing title="Value" text={textOf(letter.value)} />
          {headers && <Listing title="Headers" text={headers} />}
          {letter.trace && (
            <details>
              <summary>Stack trace</summary>
              <pre>{letter.trace}</pre>
            </details>
          )}
        </>
      )}
    </dialog>
  )
}
