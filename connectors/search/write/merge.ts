// The update API cannot take a version, so a replayed update would land on top of a newer document. A write that
// lacks some fields therefore reads them, and is then a whole, versioned document like any other.
import { getField, parseJson, setField, stringifyJson, type Struct } from '../../../sdk/index.ts'
import { readAction, type Address } from '../actions.ts'
import type { Api } from '../http/api.ts'
import { textOf } from '../target.ts'
import type { Write } from './bulk.ts'
import { getSources } from './stored.ts'

export interface MergingWrite extends Write {
  /** Set if it takes the fields that it lacks from the stored document. */
  readonly merge?: {
    /** The id that the document had until now, if it had another. */
    readonly formerId?: string
  }
}

function nameOf({ index, id }: Address): string {
  return `${index}/${id ?? ''}`
}

function merged(source: string, stored: Struct | undefined): string {
  if (!stored) return source
  const own = parseJson(source) as Struct
  const taken: Struct = {}
  for (const name of Object.keys(stored)) {
    const value = getField(stored, name)
    if (value !== undefined && !Object.hasOwn(own, name)) setField(taken, name, value)
  }
  const members = [source, stringifyJson(taken)].map((object) => object.slice(1, -1)).filter(Boolean)
  return `{${members.join(',')}}`
}

/** Completes the writes that ask for it, each from its document as the writes before it leave it. */
export async function completeWrites<W extends MergingWrite>(api: Api, writes: readonly W[]): Promise<readonly W[]> {
  const keys = new Set(writes.filter((write) => write.merge).map((write) => write.key))
  if (keys.size === 0) return writes

  const steps = writes.map((write) => {
    const action = keys.has(write.key) ? readAction(textOf(write.data)) : undefined
    // The document's own id comes first: if it is there, the move was made before a replay.
    const ids = action && write.merge ? [action.address.id, write.merge.formerId ?? action.address.id] : []
    return { write, action, bases: ids.map((id) => ({ ...action?.address, id }) as Address) }
  })
  const wanted = [...new Map(steps.flatMap(({ bases }) => bases.map((base) => [nameOf(base), base]))).values()]
  const sources = await getSources(api, wanted)
  const documents = new Map<string, Struct | string | undefined>(wanted.map((base, at) => [nameOf(base), sources[at]]))

  return steps.map(({ write, action, bases }) => {
    if (!action) return write
    let [source] = action.rest
    if (write.merge && source !== undefined) {
      const stored = bases.map((base) => documents.get(nameOf(base))).find((document) => document !== undefined)
      source = merged(source, typeof stored === 'string' ? (parseJson(stored) as Struct) : stored)
    }
    documents.set(nameOf(action.address), source)
    return write.merge ? { ...write, data: `${action.line}${source ?? ''}\n` } : write
  })
}
