import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { placeOf, type LetterSummary } from '../../overview.ts'
import { indented, parseExactly } from '../exact-json.ts'
import { useAction } from '../hooks.ts'
import { call, type Config } from '../rest.ts'
import { Card, Empty, Listing, Problem } from './basics.tsx'

const SAMPLE_SIZE = 4

interface Shown {
  readonly topic: string
  readonly key: string | null
  readonly value: string | null
  readonly headers: readonly (readonly [string, string | null])[]
}

interface Result {
  readonly source?: LetterSummary['origin']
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

async function preview(config: Config, records: object[] | undefined): Promise<Result[]> {
  const request = { config, before: true, ...(records ? { records } : { limit: SAMPLE_SIZE }) }
  return (await call<{ results: Result[] }>('POST', '/preview', request, { parse: parseExactly })).results
}

export function Preview({ config }: { readonly config: Config }): VNode {
  const [value, setValue] = useState('')
  const [results, setResults] = useState<Result[]>()
  const { run, isBusy, error } = useAction()
  const show = (records?: object[]): void => {
    setResults(undefined)
    run(() => preview(config, records).then(setResults))
  }
  const topic = config.topics?.split(',')[0]?.trim()
  const actions = (
    <>
      <button disabled={isBusy || value === ''} onClick={() => show([{ topic, value }])}>
        Preview this value
      </button>
      <button disabled={isBusy} onClick={() => show()}>
        Sample the topics
      </button>
    </>
  )
  return (
    <Card title="Preview" actions={actions}>
      <div class="padded">
        <textarea
          aria-label="A record's value"
          placeholder="Paste a record's value, or sample the topics. Nothing is written."
          value={value}
          onInput={(event) => setValue(event.currentTarget.value)}
        />
        <Problem text={error} />
        {results?.length === 0 && <Empty title="The topics have no records yet" />}
        {results?.map(({ source, before, record, dropped, writes, message }, index) => (
          <article key={index}>
            {source && <h3>{placeOf(source)}</h3>}
            <div class="pair">
              {before && <Listing title="Before the transforms" text={textOf(before)} />}
              {record && <Listing title="After the transforms" text={textOf(record)} />}
              {dropped && <Listing title="After the transforms" text="Dropped" />}
              {writes && <Listing title="What the sink writes" text={indented(writes)} />}
            </div>
            <Problem text={message} />
          </article>
        ))}
      </div>
    </Card>
  )
}
