import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { pathOf } from '../../overview.ts'
import { useAction, useLoaded } from '../hooks.ts'
import { Empty, Problem } from '../parts/basics.tsx'
import { ConfigForm } from '../parts/config-form.tsx'
import type { CheckedKey } from '../parts/field.tsx'
import { Preview } from '../parts/preview.tsx'
import { call, type Config } from '../rest.ts'
import { linkTo } from '../route.ts'

const TYPING_PAUSE_MS = 300
const CLASS = 'connector.class'

interface Props {
  /** The connector to edit. Without it, a new one is made. */
  readonly existing?: string
  readonly onSaved: () => void
}

interface Validation {
  readonly error_count: number
  readonly configs: readonly CheckedKey[]
}

async function validate(config: Config): Promise<Validation | undefined> {
  const sink = config[CLASS]
  if (sink === undefined) return undefined
  return call('PUT', `/connector-plugins/${encodeURIComponent(sink)}/config/validate`, config)
}

/** Only what was changed here, so that a key that someone else has set meanwhile stays. */
function changes(before: Config, after: Config): Record<string, string | null> {
  const changed = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key])
  return Object.fromEntries(changed.map((key) => [key, after[key] ?? null]))
}

function Draft({ existing, onSaved, stored, sinks }: Props & { stored: Config; sinks: readonly string[] }): VNode {
  const [config, setConfig] = useState(stored)
  const { value: validation, error: unchecked } = useLoaded(() => validate(config), [config], TYPING_PAUSE_MS)
  const { run, isBusy, error } = useAction()
  const change = (key: string, text: string): void =>
    setConfig((before) =>
      Object.fromEntries(Object.entries({ ...before, [key]: text }).filter(([name]) => name !== key || text !== '')),
    )
  async function save(): Promise<void> {
    const { name } = await (existing === undefined
      ? call<{ name: string }>('POST', '/connectors', { name: config.name?.trim(), config })
      : call<{ name: string }>('PATCH', `${pathOf(existing)}/config`, changes(stored, config)))
    onSaved()
    location.hash = existing === undefined ? linkTo() : linkTo('connectors', name)
  }
  const problems = validation?.error_count ?? 0
  const fixed = existing === undefined ? [CLASS] : [CLASS, 'name']

  return (
    <>
      <label class="sink">
        Sink
        <select value={config[CLASS] ?? ''} onChange={(event) => change(CLASS, event.currentTarget.value)}>
          {[...new Set([stored[CLASS] ?? '', ...sinks])].map((sink) => (
            <option key={sink} value={sink}>
              {sink || 'Choose…'}
            </option>
          ))}
        </select>
      </label>
      <Problem text={unchecked} />
      {validation && (
        <>
          <ConfigForm keys={validation.configs} {...{ config, fixed }} onChange={change} />
          <Preview config={config} />
          <div class="saving">
            <span class={error !== undefined || problems > 0 ? 'error' : 'note'} role="status">
              {error ?? (problems === 0 ? 'The config is valid' : `Problems to fix: ${problems}`)}
            </span>
            <button class="primary" disabled={isBusy || problems > 0} onClick={() => run(save)}>
              {existing === undefined ? 'Create' : 'Save'}
            </button>
          </div>
        </>
      )}
    </>
  )
}

export function Editor(props: Props): VNode {
  const { existing } = props
  const { value, error } = useLoaded(
    () =>
      Promise.all([
        existing === undefined ? {} : call<Config>('GET', `${pathOf(existing)}/config`),
        call<{ class: string }[]>('GET', '/connector-plugins'),
      ]),
    [],
  )
  if (!value) return error === undefined ? <Empty title="Loading…" /> : <Problem text={error} />
  return <Draft {...props} stored={value[0]} sinks={value[1].map((plugin) => plugin.class)} />
}
