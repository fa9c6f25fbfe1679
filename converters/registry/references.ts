import { FatalError } from '../../sdk/index.ts'

const MAX_REFERENCES = 1000

export interface Linked<Reference> {
  readonly text: string
  readonly references: readonly Reference[]
}

/** Fetches all that a schema refers to, each once, even where references go round in a circle. */
export async function fetchReferences<Reference extends { readonly name: string }>(
  direct: readonly Reference[],
  fetch: (reference: Reference) => Promise<Linked<Reference> | null>,
): Promise<Map<string, string>> {
  const texts = new Map<string, string>()
  const wanted = [...direct]
  for (const reference of wanted) {
    if (texts.has(reference.name)) continue
    if (texts.size === MAX_REFERENCES) throw new FatalError(`A schema refers to over ${MAX_REFERENCES} others`)
    const linked = await fetch(reference)
    if (!linked) {
      throw new FatalError(`A schema refers to ${reference.name}, which the registry does not have`, {
        hint: 'Restore the missing schema in the registry.',
      })
    }
    texts.set(reference.name, linked.text)
    for (const next of linked.references) wanted.push(next)
  }
  return texts
}
