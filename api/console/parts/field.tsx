import type { VNode } from 'preact'
import { useId } from 'preact/hooks'

/** One key, as Connect's validate route gives it. */
export interface CheckedKey {
  readonly definition: {
    readonly type: string
    readonly required: boolean
    readonly default_value: string | null
    readonly importance: string
    readonly documentation: string
    readonly group: string
  } | null
  readonly value: {
    readonly name: string
    readonly recommended_values: readonly string[]
    readonly errors: readonly string[]
  }
}

interface Props extends CheckedKey {
  readonly given: string | undefined
  readonly onChange: (text: string) => void
}

export function Field({ definition, value: { name, errors, ...checked }, given = '', onChange }: Props): VNode {
  const id = useId()
  const choices = definition?.type === 'BOOLEAN' ? ['true', 'false'] : checked.recommended_values
  const common = {
    id,
    value: given,
    placeholder: definition?.default_value ?? '',
    spellcheck: false,
    'aria-invalid': errors.length > 0,
    'aria-describedby': `${id}-help`,
    onInput: (event: { currentTarget: { value: string } }) => onChange(event.currentTarget.value),
  }
  // Choices are offered and not imposed, since any value may be a config provider's placeholder.
  const control = (): VNode => {
    if (given.includes('\n')) return <textarea {...common} rows={4} />
    if (definition?.type === 'PASSWORD') return <input {...common} type="password" autocomplete="new-password" />
    return <input {...common} type="text" autocomplete="off" list={`${id}-choices`} />
  }
  return (
    <div class="field">
      <div>
        <label for={id}>{name}</label>
        {definition?.required && <span class="note"> required</span>}
      </div>
      <div>
        {control()}
        <datalist id={`${id}-choices`}>
          {choices.map((choice) => (
            <option key={choice} value={choice} />
          ))}
        </datalist>
        <div id={`${id}-help`}>
          {errors.map((error) => (
            <p key={error} class="error">
              {error}
            </p>
          ))}
          <p class="note">
            {definition?.documentation.split('`').map((part, index) => (index % 2 === 0 ? part : <code>{part}</code>))}
          </p>
        </div>
      </div>
    </div>
  )
}
