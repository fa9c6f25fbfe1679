// Reads documents back.
import { RetriableError, type Struct } from '../../../sdk/index.ts'
import { deleteLine, type Address } from '../actions.ts'
import { isNotFound, type Api } from '../http/api.ts'
import { describeRefusal, errorFor, isDenied, type ServerError } from '../http/faults.ts'
import { pathOf } from '../names.ts'
import type { Lanes } from './lanes.ts'

export interface Hit {
  readonly address: Address & { readonly id: string }
  readonly version: bigint
  readonly source: Struct
}

interface RawHit {
  readonly _index: string
  readonly _id: string
  readonly _version: bigint
  readonly _routing?: string
  readonly _source?: Struct
  readonly error?: ServerError
}

interface Shards {
  readonly _shards: { readonly total: bigint; readonly successful: bigint; readonly failed: bigint }
}

interface Page extends Shards {
  readonly _scroll_id?: string
  readonly timed_out: boolean
  readonly hits: { readonly hits: readonly RawHit[] }
}

const PAGE_SIZE = 1000
const SCROLL_LIFE = '5m'

/** The documents as they are this moment, refreshed or not. `undefined` stands for one that does not exist. */
export async function getDocuments(
  api: Api,
  addresses: readonly Address[],
): Promise<(Omit<Hit, 'address'> | undefined)[]> {
  if (addresses.length === 0) return []
  const docs = addresses.map(({ index, id, routing }) => ({ _index: index, _id: id, ...(routing && { routing }) }))
  const answer = await api.call<{ docs: readonly RawHit[] }>('POST', '/_mget', { docs })
  return answer.docs.map(({ _index, _source, _version, error }) => {
    if (!error || error.type === 'index_not_found_exception') return _source && { version: _version, source: _source }
    if (error.type === 'security_exception') throw errorFor({ status: 403, error }, `a read of ${_index}`)
    throw new RetriableError(`Cannot read a document of ${_index}: ${describeRefusal({ status: 200, error })}`)
  })
}

export async function getSources(api: Api, addresses: readonly Address[]): Promise<(Struct | undefined)[]> {
  return (await getDocuments(api, addresses)).map((document) => document?.source)
}

/** An index that the user may not search is taken to have some. */
export async function hasDocuments(api: Api, index: string): Promise<boolean> {
  await api.attempt('POST', pathOf(index, '_refresh'), undefined, ({ status }) => status < 429)
  const { answer } = await api.attempt<{ count: bigint }>('GET', pathOf(index, '_count'), undefined, isDenied)
  return answer?.count !== 0n
}

/**
 * Walks all that matches among everything written so far, a page at a time. A missing index holds nothing.
 *
 * @param source `true` for whole documents, else the fields to read.
 */
export async function* scan(
  api: Api,
  index: string,
  query: object,
  source: boolean | readonly string[],
): AsyncGenerator<Hit[]> {
  const { answer: refreshed } = await api.attempt<Shards>('POST', pathOf(index, '_refresh'), undefined, isNotFound)
  if (!refreshed) return
  if (refreshed._shards.failed > 0n) throw new RetriableError(`Some shards of ${index} cannot be refreshed`)

  const search = { query, size: PAGE_SIZE, sort: ['_doc'], version: true, _source: source }
  let page = await api.call<Page>('POST', pathOf(index, `_search?scroll=${SCROLL_LIFE}`), search)
  try {
    while (true) {
      if (page.timed_out || page._shards.successful < page._shards.total) {
        throw new RetriableError(`Some shards of ${index} cannot be searched`)
      }
      yield page.hits.hits.map(({ _index, _id, _routing, _version, _source = {} }) => ({
        address: { index: _index, id: _id, routing: _routing },
        version: _version,
        source: _source,
      }))
      if (page.hits.hits.length < PAGE_SIZE) return
      const next = { scroll: SCROLL_LIFE, scroll_id: page._scroll_id }
      const { answer } = await api.attempt<Page>('POST', '/_search/scroll', next, isNotFound)
      if (!answer) throw new RetriableError(`The search server lost its place in a walk through ${index}`)
      page = answer
    }
  } finally {
    // The server lets it go by itself in the end.
    await api.call('DELETE', '/_search/scroll', { scroll_id: page._scroll_id ?? '' }).catch(() => undefined)
  }
}

/**
 * Deletes each document at the version that it has. Delete-by-query would leave a tombstone one version higher, and
 * after a replay that would shut out the rows that followed the truncate.
 *
 * @param highest Documents with a higher version stay.
 */
export async function deleteMatching(
  lanes: Lanes,
  index: string,
  query: object,
  highest: bigint | null = null,
): Promise<void> {
  for await (const hits of scan(lanes.api, index, query, false)) {
    const older = hits.filter(({ version }) => highest === null || version <= highest)
    await lanes.maintain(
      older.map(({ address, version }) => ({ key: address.id, data: deleteLine(address, [version, 'external_gte']) })),
    )
  }
}
