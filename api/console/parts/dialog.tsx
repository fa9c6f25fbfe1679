import type { ComponentChildren, VNode } from 'preact'
import { useId, useLayoutEffect, useRef } from 'preact/hooks'
import { useAction, useIsShown } from '../hooks.ts'
import { messageOf } from '../rest.ts'
import { useSession } from '../session.ts'
import { Problem } from './basics.tsx'

interface Props {
  readonly title: string
  readonly onClose: () => void
  readonly children: ComponentChildren
}

export function Dialog({ title, onClose, children }: Props): VNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()]
  useLayoutEffect(() => {
    const element = dialog.current
    element?.showModal()
    // Closing, unlike removal, gives the focus back to where it was.
    return () => element?.close()
  }, [])
  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby={id}>
      <div class="heading">
        <h2 id={id}>{title}</h2>
        <button class="quiet" aria-label="Close" onClick={onClose}>
          ✕
        </button>
      </div>
      {children}
    </dialog>
  )
}

interface QuestionProps extends Props {
  /** The button that goes ahead. */
  readonly verb: string
  readonly losesData?: boolean
  readonly act: () => Promise<unknown>
}

/** Says what a step will do, and asks first. If the step fails, it stays open and says why. */
export function Question({ verb, losesData = false, act, children, ...dialog }: QuestionProps): VNode {
  const { run, isBusy, error, dismiss } = useAction()
  const [{ announce }, isShown] = [useSession(), useIsShown()]
  const submit = (event: Event): void => {
    event.preventDefault()
    run(async () => {
      await act().catch((failure: unknown) => {
        if (!isShown()) announce(`${verb} failed: ${messageOf(failure)}`)
        throw failure
      })
      if (isShown()) dialog.onClose()
    })
  }
  return (
    <Dialog {...dialog}>
      <form class="stack" onSubmit={submit} onInput={dismiss}>
        {children}
        <Problem text={error} />
        <div class="actions end">
          <button type="button" onClick={dialog.onClose}>
            {isBusy ? 'Close' : 'Cancel'}
          </button>
          <button class={losesData ? 'danger' : 'primary'} aria-busy={isBusy}>
            {verb}
          </button>
        </div>
      </form>
    </Dialog>
  )
}
