import type { VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'
import type { Config } from '../rest.ts'
import { Card } from './basics.tsx'
import { Field, type CheckedKey } from './field.tsx'

const OTHER = 'Other keys'
const FIRST_GROUPS = ['Common', 'Sink', 'Transactions']
/** Shown though their importance is not high: without them, transforms and dead letters cannot be found. */
const ENTRY_POINTS = /^(topics|transforms|(key|value)\.converter|errors\.tolerance|errors\.dead.*\.(name|enable))$/

interface Props {
  readonly keys: readonly CheckedKey[]
  readonly config: Config
  /** Keys that are not the form's to change. */
  readonly fixed: readonly string[]
  readonly onChange: (key: string, text: string) => void
}

/** The keys that the worker declares for this config, by group, and then any others that it has. */
export function ConfigForm({ keys, config, fixed, onChange }: Props): VNode {
  const [showsAll, setShowsAll] = useState(false)
  const [added, setAdded] = useState<readonly string[]>([])
  const [newKey, setNewKey] = useState('')
  // A field stays once it has been shown, so that it cannot vanish under the cursor.
  const shown = useRef(new Set<string>()).current
  for (const name of [...Object.keys(config), ...added]) shown.add(name)
  for (const { definition, value } of keys) {
    const matters = definition?.importance === 'HIGH' || definition?.required === true || value.errors.length > 0
    if (matters || ENTRY_POINTS.test(value.name)) shown.add(value.name)
  }
  const undeclared = [...new Set([...added, ...Object.keys(config)])]
    .filter((name) => !keys.some(({ value }) => value.name === name))
    .map((name) => ({ definition: null, value: { name, recommended_values: [], errors: [] } }))
  const visible = [...keys, ...undeclared].filter(
    ({ value: { name } }) => !fixed.includes(name) && (showsAll || shown.has(name)),
  )
  const groupOf = ({ definition }: CheckedKey): string => definition?.group ?? OTHER
  const present = visible.map(groupOf)
  const groups = [...new Set([...FIRST_GROUPS.filter((group) => present.includes(group)), ...present])]
  const add = (event: Event): void => {
    event.preventDefault()
    if (newKey.trim() !== '') setAdded([...added, newKey.trim()])
    setNewKey('')
  }

  return (
    <>
      {groups.map((group) => (
        <Card key={group} title={group}>
          {visible
            .filter((key) => groupOf(key) === group)
            .map(({ definition, value }) => (
              <Field
                key={value.name}
                {...{ definition, value }}
                given={Object.hasOwn(config, value.name) ? config[value.name] : undefined}
                onChange={(text) => onChange(value.name, text)}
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
            value={newKey}
            onInput={(event) => setNewKey(event.currentTarget.value)}
          />
          <button>Add</button>
        </div>
      </form>
    </>
  )
}
