import type { VNode } from 'preact'
import { placeOf, type Bytes, type Letter, type LetterSummary } from '../../overview.ts'
import { useLoaded } from '../hooks.ts'
import { Empty, fullTime, Listing, Problem, Row } from '../parts/basics.tsx'
import { Dialog } from '../parts/dialog.tsx'
import { call } from '../rest.ts'

const textOf = (bytes: Bytes): string =>
  typeof bytes === 'string' ? bytes : bytes === null ? '(null)' : `(base64) ${bytes.base64}`

/** Without the words that point to the record at fault, which the pages say in their own way. */
export function ownReason({ reason, culprit }: LetterSummary): string {
  if (reason === null) return 'The reason is unknown, as the letter has no context headers.'
  return culprit ? reason.slice(reason.indexOf(': ') + 2) : reason
}

function Blame({ letter, onOpen }: { letter: Letter; onOpen: (id: string) => void }): VNode | null {
  const { transaction, culprit, culprit_id: id } = letter
  if (!transaction) return null
  return (
    <p>
      This is row {transaction.index + 1} of {transaction.size} in transaction {transaction.id}
      {!culprit && ', and the one at fault.'}
      {culprit && `. The row at fault is ${placeOf(culprit)}. `}
      {id !== null && (
        <button class="link" onClick={() => onOpen(id)}>
          Open {id}
        </button>
      )}
    </p>
  )
}

function Content({ letter, onOpen }: { letter: Letter; onOpen: (id: string) => void }): VNode {
  const { readable, origin, timestamp, headers, trace } = letter
  const facts = Object.entries({
    Table: readable?.table,
    Change: readable?.operation,
    Time: timestamp === null ? null : fullTime(timestamp),
    From: origin && placeOf(origin),
  }).filter((fact): fact is [string, string] => typeof fact[1] === 'string')
  return (
    <div class="stack">
      <div class="notice warning">
        <strong>{ownReason(letter)}</strong>
        <Blame {...{ letter, onOpen }} />
      </div>
      <Row title="Record" cells={facts} />
      {readable && (
        <>
          <Row title="Key" cells={readable.key} />
          <Row title="Row" cells={readable.row} />
          <Row title="Row before the change" cells={readable.before} />
        </>
      )}
      <details open={!readable}>
        <summary>As Kafka holds it</summary>
        <Listing title="Raw key" text={textOf(letter.key)} />
        <Listing title="Raw value" text={textOf(letter.value)} />
        {headers.length > 0 && (
          <Listing title="Headers" text={headers.map(([name, value]) => `${name}: ${textOf(value)}`).join('\n')} />
        )}
      </details>
      {trace && (
        <details>
          <summary>Stack trace, from the stage {letter.stage}</summary>
          <pre tabIndex={0}>{trace}</pre>
        </details>
      )}
    </div>
  )
}

interface Props {
  readonly path: string
  readonly id: string
  /** Shows another letter, or none. */
  readonly onOpen: (id: string | undefined) => void
}

export function LetterDialog({ path, id, onOpen }: Props): VNode {
  const { value: letter, error } = useLoaded(() => call<Letter>('GET', `${path}/${id}`), [id])
  return (
    <Dialog title={`Dead letter ${id}`} onClose={() => onOpen(undefined)}>
      <Problem text={error} />
      {letter?.id === id ? <Content {...{ letter, onOpen }} /> : error === undefined && <Empty title="Loading…" />}
    </Dialog>
  )
}
