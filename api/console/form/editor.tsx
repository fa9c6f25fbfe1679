import type { VNode } from 'preact'
import { useMemo, useState } from 'preact/hooks'
import type { Finding } from '../../../runtime/checks/finding.ts'
import { counted } from '../../../runtime/health/wording.ts'
import type { ConfigCheck } from '../../config-check.ts'
import { pathOf } from '../../overview.ts'
import { useAction, useIsShown, useLoaded } from '../hooks.ts'
import { Card, Empty, Problem } from '../parts/basics.tsx'
import { Question } from '../parts/dialog.tsx'
import { Table } from '../parts/table.tsx'
import { call, type Config } from '../rest.ts'
import { linkTo } from '../route.ts'
import { useSession } from '../session.ts'
import { ConfigForm, focusField } from './config-form.tsx'
import { forgetEdits, useEdits } from './edits.ts'
import { Findings } from './field.tsx'
import { Preview } from './preview.tsx'

const TYPING_PAUSE_MS = 300
const CONNECTING_PAUSE_MS = 700
const CLASS = 'connector.class'
/** While one of these is being typed nothing connects, or a password would go to half an address. */
const LOGIN_KEY = /url|host|quorum|servers|user|passw|secret|token|jaas/i

interface Props {
  /** The connector to edit. Without it, a new one is made. */
  readonly existing?: string
}

const check = (config: Config, connects: boolean, signal: AbortSignal | null = null): Promise<ConfigCheck> =>
  call('POST', `/check?masked=true&connect=${connects}`, config, { signal })

const errorsIn = (findings: readonly Finding[] = []): Finding[] => findings.filter(({ level }) => level === 'error')

function Draft({ existing, stored, sinks }: Props & { stored: Config; sinks: readonly string[] }): VNode {
  const { announce, refresh } = useSession()
  const [edits, edit] = useEdits(existing)
  const config = useMemo(
    () => Object.fromEntries(Object.entries({ ...stored, ...edits }).filter(([, value]) => value !== null)) as Config,
    [stored, edits],
  )
  const [isTypingLogin, setTypingLogin] = useState(false)
  const [attempt, setAttempt] = useState<{ config: Config; result: ConfigCheck }>()
  const [isAsking, setAsking] = useState(false)
  const [refusal, setRefusal] = useState<string>()
  const [round, setRound] = useState(0)
  const { run, isBusy, error, dismiss } = useAction()
  const isShown = useIsShown()

  const read = useLoaded(
    async (signal) => (config[CLASS] ? check(config, false, signal) : undefined),
    [config, round],
    TYPING_PAUSE_MS,
  )
  const mayConnect = read.isCurrent && read.value?.accepted === true && !isTypingLogin
  const tried = useLoaded(
    async (signal) => (mayConnect ? check(config, true, signal) : undefined),
    [config, mayConnect, round],
    CONNECTING_PAUSE_MS,
  )
  const whole =
    (tried.isCurrent && !tried.error ? tried.value : undefined) ??
    (attempt?.config === config ? attempt.result : undefined)
  const all = (whole ?? read.value)?.findings ?? []
  // A field that is still empty is not scolded before the first attempt to save.
  const isEarly = ({ key }: Finding): boolean =>
    attempt === undefined && key !== undefined && !(key in config) && !(key in edits)
  const errors = errorsIn(all)

  function change(key: string, text: string | null): void {
    dismiss()
    setTypingLogin(LOGIN_KEY.test(key))
    edit((before) =>
      Object.fromEntries(
        Object.entries({ ...before, [key]: text }).filter(([name, value]) => value !== (stored[name] ?? null)),
      ),
    )
  }
  async function store(): Promise<void> {
    // Only what was changed here is sent, so that a key that someone else has set meanwhile stays.
    const { name } = await (existing === undefined
      ? call<{ name: string }>('POST', '/connectors?masked=true', {
          name: config.name?.trim(),
          config: { ...config, name: config.name?.trim() },
        })
      : call<{ name: string }>('PATCH', `${pathOf(existing)}/config?masked=true`, edits))
    forgetEdits(existing)
    announce(`${existing === undefined ? 'Created' : 'Saved'} ${name}.`)
    await refresh()
    if (isShown()) location.hash = linkTo('connectors', name)
  }
  async function save(): Promise<void> {
    const result = whole ?? (await check(config, true))
    setAttempt({ config, result })
    const [first] = errorsIn(result.findings)
    if (!first) return store()
    if (result.accepted) setAsking(true)
    else focusField(first.key ?? '')
  }

  function verdict(): VNode {
    const trouble = error ?? read.error ?? tried.error
    if (trouble !== undefined) return <span class="finding down">{trouble}</span>
    if (!read.isCurrent && !whole) return <span class="note">Checking…</span>
    if (errors.length > 0) {
      const keys = [...new Set(errors.flatMap(({ key }) => key ?? []))]
      return (
        <span class={errors.every(isEarly) ? 'note' : 'finding down'}>
          {errors.every(isEarly) ? 'Still to fill in:' : `${counted(errors.length, 'problem')} to fix:`}
          {keys.map((key) => (
            <button key={key} class="link" onClick={() => focusField(key)}>
              {key}
            </button>
          ))}
        </span>
      )
    }
    if (!whole)
      return (
        <span class="note">
          {isTypingLogin ? 'Leave the field to try the connection.' : 'Trying Kafka and the target…'}
        </span>
      )
    if (refusal !== undefined)
      return <span class="finding warning clamped">No record of the preview could be written: {refusal}</span>
    const warnings = all.filter(({ level }) => level === 'warning').length
    const text = 'The topics are there and the target answers'
    return warnings === 0 ? (
      <span class="finding ok">{text}.</span>
    ) : (
      <span class="finding warning">{`${text}, but see ${counted(warnings, 'warning')}.`}</span>
    )
  }

  const verb = existing === undefined ? 'Create' : 'Save'
  const fixed = existing === undefined ? [CLASS] : [CLASS, 'name']
  const isEdited = Object.keys(edits).length > 0
  const checkAgain = (): void => {
    dismiss()
    setAttempt(undefined)
    setRound(round + 1)
  }
  return (
    <div class="stack" onFocusOut={() => setTypingLogin(false)}>
      <label class="sink">
        Sink
        <select value={config[CLASS] ?? ''} onChange={(event) => change(CLASS, event.currentTarget.value || null)}>
          {[...new Set([stored[CLASS] ?? '', ...sinks])].map((sink) => (
            <option key={sink} value={sink}>
              {sink || 'Choose…'}
            </option>
          ))}
        </select>
      </label>
      {!config[CLASS] && <Empty title="Choose a sink">Its settings will show here, and be checked as you type.</Empty>}
      {!read.value && <Problem text={read.error} retry={checkAgain} />}
      {read.value && (
        <>
          <Findings findings={all.filter(({ key }) => key === undefined || fixed.includes(key))} />
          <ConfigForm
            settings={read.value.settings}
            findings={all.filter((one) => !isEarly(one))}
            {...{ config, fixed }}
            onChange={change}
          />
          <Preview config={config} works={whole !== undefined && errors.length === 0} onRefusal={setRefusal} />
          <div class="saving">
            <div role="status" aria-label="Check">
              {verdict()}
            </div>
            <div class="actions">
              <button onClick={checkAgain}>Check again</button>
              {existing !== undefined && isEdited && <button onClick={() => edit(() => ({}))}>Discard changes</button>}
              <button class="primary" aria-busy={isBusy} disabled={!isEdited} onClick={() => run(save)}>
                {verb}
              </button>
            </div>
          </div>
        </>
      )}
      {isAsking && (
        <Question
          title={`${verb} it although it will not work as written?`}
          verb={`${verb} anyway`}
          act={store}
          onClose={() => setAsking(false)}
        >
          <Findings findings={errors} />
          <p>
            A connector waits for a topic or a target that is not there yet, and ignores a key that it does not know.
          </p>
        </Question>
      )}
    </div>
  )
}

function ReadOnly({ config }: { config: Config }): VNode {
  return (
    <Card title="Config" actions={<span class="note">Secrets are hidden. Only an admin can change it.</span>}>
      <Table
        columns={[
          { label: 'Key', kind: 'lead', cell: ([key]) => <code>{key}</code> },
          { label: 'Value', kind: 'wide', cell: ([, value]) => <code class="lines">{value}</code> },
        ]}
        items={Object.entries(config).sort()}
        keyOf={([key]) => key}
      />
    </Card>
  )
}

export function Editor({ existing }: Props): VNode {
  const { isAdmin } = useSession()
  const [round, setRound] = useState(0)
  const { value, error } = useLoaded(
    () =>
      Promise.all([
        existing === undefined ? {} : call<Config>('GET', `${pathOf(existing)}/config?masked=true`),
        call<{ class: string }[]>('GET', '/connector-plugins'),
      ]),
    [round],
  )
  if (!value)
    return error === undefined ? <Empty title="Loading…" /> : <Problem text={error} retry={() => setRound(round + 1)} />
  const [stored, plugins] = value
  if (!isAdmin) return <ReadOnly config={stored} />
  return (
    <Draft
      {...(existing !== undefined && { existing })}
      stored={stored}
      sinks={plugins.map((plugin) => plugin.class)}
    />
  )
}
