import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { placeOf, type Place } from '../../overview.ts'
import { useLoaded } from '../hooks.ts'
import { Card, Empty, Listing, Problem, Row } from '../parts/basics.tsx'
import { call, type Config } from '../rest.ts'
import { indented, parseExactly } from './exact-json.ts'

const SAMPLE_SIZE = 3

interface Shown {
  readonly topic: string
  readonly key: string | null
  readonly value: string | null
  readonly headers: readonly (readonly [string, string | null])[]
}

interface Result {
  readonly source?: Place
  readonly before?: Shown
  readonly record?: Shown
  readonly dropped?: true
  readonly writes?: readonly unknown[]
  readonly message?: string
}

const payloadOf = (envelope: string | null): unknown =>
  envelope === null ? null : (parseExactly(envelope) as { payload: unknown }).payload

function textOf({ topic, key, value, headers }: Shown): string {
  const shownHeaders = headers.length > 0 ? headers.map(([name, text]) => [name, payloadOf(text)]) : undefined
  return indented({ topic, key: payloadOf(key), value: payloadOf(value), headers: shownHeaders })
}

/** A sink describes a write in its own words. One that names a table and a row is shown as that row. */
function Write({ write }: { write: unknown }): VNode {
  const { operation, table, row } = (write ?? {}) as { operation?: unknown; table?: unknown; row?: unknown }
  if (typeof table !== 'string' || typeof row !== 'object' || row === null) {
    return <Listing title="What the sink writes" text={indented(write)} />
  }
  const cells = Object.entries(row).map(
    ([name, value]: [string, unknown]) =>
      [name, value === null || typeof value === 'string' ? value : JSON.stringify(value)] as const,
  )
  return <Row title={`Row of ${table}${typeof operation === 'string' ? ` (${operation})` : ''}`} cells={cells} />
}

function Outcome({ source, before, record, dropped, writes, message }: Result): VNode {
  return (
    <article class="stack">
      {source && <h3>{placeOf(source)}</h3>}
      {writes?.map((write) => (
        <Write write={write} />
      ))}
      {(dropped ?? writes?.length === 0) && <p>Nothing is written for this record.</p>}
      <Problem text={message} />
      {before && (
        <details open={!writes && !dropped}>
          <summary>The record</summary>
          <div class="pair">
            <Listing title="Before the transforms" text={textOf(before)} />
            {record && <Listing title="After the transforms" text={textOf(record)} />}
          </div>
        </details>
      )}
    </article>
  )
}

interface Props {
  readonly config: Config
  readonly works: boolean
  /** Hears why no record of a sample could be written, and `undefined` when that no longer holds. */
  readonly onRefusal: (reason: string | undefined) => void
}

/** Samples the topics by itself whenever the config has been found to work. */
export function Preview({ config, works, onRefusal }: Props): VNode {
  const [value, setValue] = useState('')
  const [asked, setAsked] = useState<{ config: Config; records?: object[] }>()
  useEffect(() => setAsked(works ? { config } : undefined), [works, config])
  const {
    value: answer,
    error,
    isCurrent,
  } = useLoaded(
    async (signal) => {
      const request = { limit: SAMPLE_SIZE, before: true, ...asked }
      return (
        asked && call<{ results: Result[] }>('POST', '/preview?masked=true', request, { signal, parse: parseExactly })
      )
    },
    [asked],
  )
  const results = isCurrent && error === undefined ? answer?.results : undefined
  const isRefused = !asked?.records && results?.every(({ message }) => message !== undefined)
  const refusal = isRefused ? results?.[0]?.message : undefined
  useEffect(() => onRefusal(refusal), [refusal])
  const topic = config.topics?.split(',')[0]?.trim()
  const sample = (
    <button aria-busy={asked !== undefined && !isCurrent} onClick={() => setAsked({ config })}>
      Sample the topics
    </button>
  )
  return (
    <Card title="Preview" actions={sample}>
      <div class="padded stack">
        {!asked && (
          <p class="note">
            Once the config works, the latest records show here as they would be written. A preview writes nothing.
          </p>
        )}
        <Problem text={error} />
        {results?.length === 0 && (
          <Empty title="The topics have no records yet">
            Paste a value below to try the converter and the transforms.
          </Empty>
        )}
        {results?.map((result) => (
          <Outcome {...result} />
        ))}
        <div class="actions">
          <textarea
            aria-label="A record's value"
            placeholder="Or paste a record's value"
            rows={1}
            value={value}
            onInput={(event) => setValue(event.currentTarget.value)}
          />
          <button disabled={value === ''} onClick={() => setAsked({ config, records: [{ topic, value }] })}>
            Preview this value
          </button>
        </div>
      </div>
    </Card>
  )
}
