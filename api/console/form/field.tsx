import type { VNode } from 'preact'
import { useId } from 'preact/hooks'
import type { Finding } from '../../../runtime/checks/finding.ts'
import type { Declared } from '../../config-check.ts'

interface Props {
  readonly name: string
  readonly declared: Declared | undefined
  readonly value: string
  readonly findings: readonly Finding[]
  /** `null` removes the key. */
  readonly onChange: (text: string | null) => void
}

export function Prose({ text }: { readonly text: string }): VNode {
  return <>{text.split('`').map((part, index) => (index % 2 === 0 ? part : <code>{part}</code>))}</>
}

export function Findings({ findings }: Pick<Props, 'findings'>): VNode {
  return (
    <>
      {findings.map(({ level, message }) => (
        <p key={message} class={`finding ${level === 'error' ? 'down' : level}`}>
          {message}
        </p>
      ))}
    </>
  )
}

/** Whether the user has named the key. Such a key may be there with an empty value, where any other is then unset. */
export const isUserNamed = (declared: Declared | undefined): boolean => declared?.is_prefix ?? true

export function Field({ name, declared, value, findings, onChange }: Props): VNode {
  const id = useId()
  const choices = declared?.type === 'BOOLEAN' ? ['true', 'false'] : (declared?.choices ?? [])
  const isSecret = declared?.type === 'PASSWORD'
  const common = {
    id,
    name,
    value,
    placeholder: declared?.default_value ?? '',
    spellcheck: false,
    autocapitalize: 'off' as const,
    'aria-invalid': findings.some(({ level }) => level === 'error'),
    'aria-describedby': `${id}-help`,
    onInput: ({ currentTarget: { value: text } }: { currentTarget: { value: string } }) =>
      onChange(text === '' && !isUserNamed(declared) ? null : text),
  }
  /** An `input` would join the lines. With them in its value, the field becomes a `textarea`. */
  const keepLines = (event: ClipboardEvent): void => {
    const text = event.clipboardData?.getData('text') ?? ''
    if (!/[\r\n]/.test(text.trim())) return
    event.preventDefault()
    const { selectionStart, selectionEnd } = event.target as HTMLInputElement
    onChange(value.slice(0, selectionStart ?? 0) + text + value.slice(selectionEnd ?? 0))
    setTimeout(() => document.getElementById(id)?.focus())
  }
  const control = (): VNode => {
    if (/[\r\n]/.test(value) || (!isSecret && choices.length === 0)) {
      return <textarea {...common} class={isSecret ? 'secret' : ''} rows={value.split('\n').length} />
    }
    if (isSecret) return <input {...common} type="password" autocomplete="new-password" onPaste={keepLines} />
    // Choices are offered and not imposed, since any value may be a config provider's placeholder.
    return <input {...common} type="text" autocomplete="off" list={`${id}-choices`} onPaste={keepLines} />
  }
  return (
    <div class="field">
      <div>
        <label for={id}>{name}</label>
        {declared?.required && <span class="note"> required</span>}
        {isUserNamed(declared) && (
          <button class="link" aria-label={`Remove ${name}`} onClick={() => onChange(null)}>
            Remove
          </button>
        )}
      </div>
      <div>
        {control()}
        <datalist id={`${id}-choices`}>
          {choices.map((choice) => (
            <option key={choice} value={choice} />
          ))}
        </datalist>
        <div id={`${id}-help`}>
          <Findings findings={findings} />
          {value.includes('[hidden]') && (
            <p class="note">Leave [hidden] as it is to keep the secret, or type another in its place.</p>
          )}
          <p class="note">
            <Prose text={declared?.documentation ?? ''} />
          </p>
        </div>
      </div>
    </div>
  )
}
