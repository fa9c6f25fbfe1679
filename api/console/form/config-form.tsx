import type { VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import type { Finding } from '../../../runtime/checks/finding.ts'
import type { Declared } from '../../config-check.ts'
import { Card } from '../parts/basics.tsx'
import type { Config } from '../rest.ts'
import { Field, isUserNamed, Prose } from './field.tsx'

const OTHER = 'Other keys'
const FIRST_GROUPS = ['Common', 'Sink', 'Transactions']
/** Shown though their importance is not high: without them, transforms and dead letters cannot be found. */
const ENTRY_POINTS = /^(topics|transforms|(key|value)\.converter|errors\.tolerance|errors\.dead.*\.(name|enable))$/

interface Props {
  readonly settings: readonly Declared[]
  readonly findings: readonly Finding[]
  readonly config: Config
  /** Keys that are not the form's to change. */
  readonly fixed: readonly string[]
  readonly onChange: (key: string, text: string | null) => void
}

export const focusField = (key: string): void =>
  document.querySelector<HTMLElement>(`.field [name="${CSS.escape(key)}"]`)?.focus()

/** The keys that the worker declares for this config, by group, and then any others that it has. */
export function ConfigForm({ settings, findings, config, fixed, onChange }: Props): VNode {
  const [showsAll, setShowsAll] = useState(false)
  const [added, setAdded] = useState<{ key: string }>()
  const [newKey, setNewKey] = useState('')
  // A field stays once it has been shown, so that it cannot vanish under the cursor.
  const shown = useRef(new Set<string>()).current
  const [prefixes, plain] = [settings.filter((one) => one.is_prefix), settings.filter((one) => !one.is_prefix)]
  for (const key of [...Object.keys(config), ...(added ? [added.key] : [])]) shown.add(key)
  for (const { key, importance, required } of plain)
    if (importance === 'HIGH' || required || ENTRY_POINTS.test(key)) shown.add(key)
  useEffect(() => added && focusField(added.key), [added])

  const declarationOf = (name: string): Declared | undefined =>
    plain.find(({ key }) => key === name) ?? prefixes.find(({ key }) => name.startsWith(key))
  const found = findings.flatMap(({ key }) => key ?? [])
  const declared = plain.map(({ key }) => key).filter((key) => showsAll || shown.has(key) || found.includes(key))
  const fields = [...new Set([...declared, ...Object.keys(config), ...found])]
    .filter((key) => !fixed.includes(key))
    .map((name) => ({ name, declared: declarationOf(name) }))
  const groupOf = (field: (typeof fields)[number]): string => field.declared?.group ?? OTHER
  const present = fields.map(groupOf)
  const groups = [...new Set([...FIRST_GROUPS.filter((group) => present.includes(group)), ...present])]
  const add = (event: Event): void => {
    event.preventDefault()
    const key = newKey.trim()
    if (isUserNamed(declarationOf(key)) && !Object.hasOwn(config, key)) onChange(key, '')
    setAdded({ key })
    setNewKey('')
  }

  return (
    <>
      {groups.map((group) => (
        <Card key={group} title={group}>
          {fields
            .filter((field) => groupOf(field) === group)
            .map((field) => (
              <Field
                key={field.name}
                {...field}
                value={(Object.hasOwn(config, field.name) && config[field.name]) || ''}
                findings={findings.filter(({ key }) => key === field.name)}
                onChange={(text) => onChange(field.name, text)}
              />
            ))}
        </Card>
      ))}
      <form class="heading" onSubmit={add}>
        <label class="choice">
          <input type="checkbox" checked={showsAll} onChange={() => setShowsAll(!showsAll)} />
          Show every setting
        </label>
        <div class="actions">
          <input
            aria-label="Another key"
            placeholder="Another key"
            list="keys"
            value={newKey}
            onInput={(event) => setNewKey(event.currentTarget.value)}
          />
          <datalist id="keys">
            {settings.map(({ key }) => (
              <option key={key} value={key} />
            ))}
          </datalist>
          <button disabled={newKey.trim() === ''}>Add</button>
        </div>
      </form>
      {prefixes
        .filter(({ key }) => newKey.trim().startsWith(key))
        .map(({ key, documentation }) => (
          <p key={key} class="note">
            <code>{key}…</code> <Prose text={documentation} />
          </p>
        ))}
    </>
  )
}
