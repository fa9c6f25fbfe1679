// An id is unique only within one shard. A document's earlier copy lies elsewhere if its alias has rolled over since,
// or if it had another routing, and then only a search finds it.
import { deleteLine, type Address } from '../actions.ts'
import type { Api } from '../http/api.ts'
import type { Lanes } from './lanes.ts'
import { scan, type Hit } from './stored.ts'

const IDS_PER_SEARCH = 10_000

/** The last write of a document. */
export interface LastWrite {
  readonly isDelete: boolean
  readonly routing: Address['routing']
  /** `null` if it has none. */
  readonly version: bigint | null
}

/** Every copy of these documents, by id. */
export async function findCopies(
  api: Api,
  name: string,
  ids: readonly string[],
  source: boolean,
): Promise<Map<string, Hit[]>> {
  const copies = new Map<string, Hit[]>()
  for (let at = 0; at < ids.length; at += IDS_PER_SEARCH) {
    for await (const hits of scan(api, name, { ids: { values: ids.slice(at, at + IDS_PER_SEARCH) } }, source)) {
      for (const hit of hits) copies.set(hit.address.id, [...(copies.get(hit.address.id) ?? []), hit])
    }
  }
  return copies
}

/** Leaves one copy of each document that was written, and none of one that was deleted. @param indexes Newest first. */
export async function removeStrays(
  lanes: Lanes,
  name: string,
  indexes: readonly string[],
  written: ReadonlyMap<string, LastWrite>,
): Promise<void> {
  const strays = [...(await findCopies(lanes.api, name, [...written.keys()], false))].flatMap(([id, copies]) => {
    const { isDelete, routing, version } = written.get(id) as LastWrite
    const newestFirst = copies.toSorted(
      (one, other) =>
        (version === null ? 0 : Number(other.version - one.version)) ||
        indexes.indexOf(one.address.index) - indexes.indexOf(other.address.index) ||
        Number(other.address.routing === routing) - Number(one.address.routing === routing),
    )
    const keepsOne = !isDelete || (version !== null && (newestFirst[0]?.version ?? 0n) > version)
    return newestFirst.slice(Number(keepsOne))
  })
  await lanes.maintain(
    strays.map(({ address, version }) => ({ key: address.id, data: deleteLine(address, [version, 'external_gte']) })),
  )
}
