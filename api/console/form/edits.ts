import { useState } from 'preact/hooks'

/** The keys that the user has changed and not saved. `null` removes its key. */
export type Edits = Readonly<Record<string, string | null>>

/** By connector, where `undefined` is the new one. They may hold secrets, so they stay in the page's memory. */
const kept = new Map<string | undefined, Edits>()
const NONE: Edits = {}

addEventListener('beforeunload', (event) => {
  if (kept.size > 0) event.preventDefault()
})

export function forgetEdits(connector: string | undefined): void {
  kept.delete(connector)
}

/** Edits that are still there when the user comes back from another page. */
export function useEdits(connector: string | undefined): [Edits, (change: (before: Edits) => Edits) => void] {
  const [edits, setEdits] = useState(kept.get(connector) ?? NONE)
  const update = (change: (before: Edits) => Edits): void => {
    const after = change(kept.get(connector) ?? NONE)
    if (Object.keys(after).length === 0) kept.delete(connector)
    else kept.set(connector, after)
    setEdits(after)
  }
  return [edits, update]
}
