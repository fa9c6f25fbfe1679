// What an index's own set-up does to the documents that are written to it.
import { FatalError, stringifyJson, type Value } from '../../../sdk/index.ts'
import { isNotFound, type Api } from '../http/api.ts'
import { isDenied, type Refusal } from '../http/faults.ts'
import { pathOf } from '../names.ts'

export interface IndexFacts {
  readonly isAlias: boolean
  /** The indexes behind the name, the one that takes the writes first. */
  indexes: readonly string[]
  /** The text of each ingest pipeline that its documents pass through, by name. Empty if we may not see it. */
  readonly pipelines: ReadonlyMap<string, string>
}

interface Description {
  readonly aliases?: Record<string, { readonly is_write_index?: boolean }>
  readonly settings?: { readonly index: { readonly default_pipeline?: string; readonly final_pipeline?: string } }
}

const WANTED = ['aliases', ...['uuid', 'default_pipeline', 'final_pipeline'].map((name) => `settings.index.${name}`)]
const MOVES_DOCUMENTS =
  /"(date_index_name|reroute)":|"(target_)?field":"_(index|id|routing)"|ctx\._(index|id|routing)\s*=[^=]/
const isUnseen = (refusal: Refusal): boolean => isNotFound(refusal) || isDenied(refusal) || refusal.status === 405

async function describeIndexes(api: Api, name: string): Promise<[string, Description][]> {
  const path = `${pathOf(name)}?filter_path=${WANTED.map((part) => `*.${part}`).join()}`
  const { answer = {} } = await api.attempt<Record<string, Description>>('GET', path, undefined, isUnseen)
  const takesWrites = ([, { aliases }]: [string, Description]): number =>
    Number(aliases?.[name]?.is_write_index === true)
  return Object.entries(answer).sort(
    (one, other) => takesWrites(other) - takesWrites(one) || other[0].localeCompare(one[0]),
  )
}

export async function indexesBehind(api: Api, name: string): Promise<string[]> {
  return (await describeIndexes(api, name)).map(([index]) => index)
}

/** @param pipeline The connector's own, which takes the place of the index's default. */
export async function readFacts(api: Api, name: string, pipeline: string | null): Promise<IndexFacts> {
  const described = await describeIndexes(api, name)
  const { default_pipeline: byDefault, final_pipeline: final } = described[0]?.[1].settings?.index ?? {}
  const pipelines = new Map<string, string>()
  const names = new Set([pipeline ?? byDefault, final])
  for (const id of names) {
    if (id === undefined || id === '_none') continue
    const { answer } = await api.attempt<Value>('GET', `/_ingest/pipeline${pathOf(id)}`, undefined, isUnseen)
    const text = answer === undefined ? '' : stringifyJson(answer)
    pipelines.set(id, text)
    for (const [, inner] of text.matchAll(/"pipeline":\{[^{}]*?"name":"([^"{]+)"/g)) names.add(inner)
  }
  const indexes = described.map(([index]) => index)
  return { isAlias: indexes.some((index) => index !== name), indexes, pipelines }
}

/** Later changes look for a document where it was sent. */
export function requireUnmoved({ pipelines }: IndexFacts, index: string): void {
  const [name] = [...pipelines].find(([, text]) => MOVES_DOCUMENTS.test(text)) ?? []
  if (name === undefined) return
  throw new FatalError(
    `The ingest pipeline ${name} of ${index} moves documents, so updates and deletes would not find them`,
    {
      hint: 'Choose the index, id and routing with index.name, id.fields and routing.field, and not in the pipeline.',
    },
  )
}

/** A stored value has been through the pipelines, and would go through them again. */
export function requireUntouched({ pipelines }: IndexFacts, index: string, columns: Iterable<string>): void {
  for (const column of columns) {
    const names = new RegExp(`(?<!\\w)${column.replace(/\W/g, '.')}(?!\\w)`)
    const [name] = [...pipelines].find(([, text]) => text === '' || names.test(text)) ?? []
    if (name === undefined) continue
    throw new FatalError(
      `The source did not send ${column} again, and the ingest pipeline ${name} may have changed the value in ${index}`,
      {
        hint: "Set REPLICA IDENTITY FULL on the source's table, so that every change has the whole row.",
      },
    )
  }
}
