import { FatalError, parseJson, stringifyJson } from '../../../sdk/index.ts'
import type { Columns, RowStore, RowWrite, StoredRow, Struct } from '../../../sdk/index.ts'
import { readAction, sourceOf, withMembers, withVersion } from '../actions.ts'
import type { Options } from '../options.ts'
import { textOf, type DocumentItem } from '../target.ts'
import { indexesBehind, requireUntouched } from './index-facts.ts'
import type { Indexes } from './indexes.ts'
import type { LaneFlow } from './lane-flow.ts'
import type { Lanes } from './lanes.ts'
import type { RecordWrite } from './records.ts'
import { deleteMatching, getDocuments, hasDocuments, type Hit } from './stored.ts'
import { findCopies, removeStrays, type LastWrite } from './strays.ts'

type Wanted = Pick<RowWrite<DocumentItem>, 'record' | 'key'>

function columnsIn(source: Struct): Columns {
  return new Map(Object.entries(source).map(([name, value]) => [name, stringifyJson(value)]))
}

/** The indexes, for the length of one batch. */
export class DocumentStore implements RowStore<DocumentItem> {
  readonly versions: 'enforced' | 'ignored'
  readonly #options: Options
  readonly #indexes: Indexes
  readonly #lanes: Lanes
  readonly #flow: LaneFlow<RecordWrite>
  /** They are held until more come, since the last ones of a batch are spread over fewer requests. */
  #inHand: RecordWrite[] = []
  /** The documents that may have a copy elsewhere, by the name of their index and then by id. */
  readonly #mayStray = new Map<string, Map<string, LastWrite>>()
  /** The names with a document whose former routing is unknown. */
  readonly #unrouted = new Set<string>()

  constructor(options: Options, indexes: Indexes, lanes: Lanes, flow: LaneFlow<RecordWrite>) {
    this.versions = options.versionSource !== 'none' && options.method === 'index' ? 'enforced' : 'ignored'
    this.#options = options
    this.#indexes = indexes
    this.#lanes = lanes
    this.#flow = flow
  }

  async write(writes: readonly RowWrite<DocumentItem>[]): Promise<void> {
    await this.#flow.add(this.#inHand.splice(0))
    let place: string | undefined
    let isAlias = false
    for (const write of writes) {
      const { record, key } = write
      const { step, isUnrouted = false } = record.target
      if (step.place !== place) isAlias = this.#indexes.factsOf((place = step.place))?.isAlias ?? false
      const data = this.#dataOf(write)
      const isDelete = step.action === 'delete' || step.action === 'leave'
      if (isAlias || isUnrouted || (this.#unrouted.size > 0 && this.#mayStray.get(place)?.has(key))) {
        // What is about to be written under this id must outlive the delete.
        if (this.#unrouted.has(place) && this.#mayStray.get(place)?.get(key)?.isDelete) await this.flush()
        this.#noteStray(write, textOf(data), isDelete)
      }
      if (!isUnrouted || !isDelete) this.#inHand.push({ record, key, data })
    }
  }

  async flush(): Promise<void> {
    await this.#flow.drain(this.#inHand.splice(0))
    for (const [name, written] of this.#mayStray) {
      const indexes = await this.#indexesOf(name)
      if (indexes.length > 1 || this.#unrouted.has(name)) await removeStrays(this.#lanes, name, indexes, written)
    }
    this.#mayStray.clear()
    this.#unrouted.clear()
  }

  async read(rows: readonly Wanted[]): Promise<(StoredRow | undefined)[]> {
    const found = new Map<Wanted, Pick<Hit, 'version' | 'source'> | undefined>()
    for (const name of new Set(rows.map(({ record }) => record.target.step.place))) {
      const own = rows.filter(({ record }) => record.target.step.place === name)
      const isScattered = this.#options.routing !== null || (await this.#indexesOf(name)).length > 1
      const ids = own.map(({ key }) => key)
      if (isScattered) {
        const copies = await findCopies(this.#lanes.api, name, ids, true)
        const newest = (id: string): Hit | undefined =>
          copies.get(id)?.reduce((one, other) => (other.version > one.version ? other : one))
        for (const row of own) found.set(row, newest(row.key))
      } else {
        const documents = await getDocuments(
          this.#lanes.api,
          ids.map((id) => ({ index: name, id })),
        )
        own.forEach((row, at) => found.set(row, documents[at]))
      }
    }
    return rows.map((row) => {
      const document = found.get(row)
      return (
        document && {
          version: this.versions === 'enforced' ? document.version : null,
          columns: columnsIn(document.source),
        }
      )
    })
  }

  columnsOf({ data }: DocumentItem): Columns {
    return columnsIn(parseJson(sourceOf(readAction(textOf(data)))) as Struct)
  }

  hasRows({ target }: DocumentItem): Promise<boolean> {
    return hasDocuments(this.#lanes.api, target.step.place)
  }

  truncate({ target }: DocumentItem, version: bigint): Promise<void> {
    return deleteMatching(
      this.#lanes,
      target.step.place,
      { match_all: {} },
      this.versions === 'enforced' ? version : null,
    )
  }

  #dataOf(write: RowWrite<DocumentItem>): string | Uint8Array {
    const { record, isUsual, inherited } = write
    const version = isUsual && record.target.step.table ? null : write.version
    const data = version === null ? record.data : withVersion(textOf(record.data), version)
    if (!inherited?.size) return data
    const { place } = record.target.step
    const facts = this.#indexes.factsOf(place)
    if (facts) requireUntouched(facts, place, inherited.keys())
    return withMembers(readAction(textOf(data)), inherited)
  }

  #noteStray({ record: { target }, key }: Wanted, data: string, isDelete: boolean): void {
    const { place, table } = target.step
    const { address, verb, version } = readAction(data)
    if (verb === 'update' && !table && (this.#indexes.factsOf(place)?.indexes.length ?? 0) > 1) {
      throw new FatalError(
        `The alias ${place} has several indexes, and an upsert finds a document only in the newest`,
        {
          hint: 'Set write.method=index, or name one index.',
        },
      )
    }
    const written = this.#mayStray.get(place) ?? new Map<string, LastWrite>()
    this.#mayStray.set(place, written.set(key, { isDelete, routing: address.routing, version }))
    if (target.isUnrouted) this.#unrouted.add(place)
  }

  /** An alias may roll over at any time. */
  async #indexesOf(name: string): Promise<readonly string[]> {
    const facts = this.#indexes.factsOf(name)
    if (facts?.isAlias) facts.indexes = await indexesBehind(this.#lanes.api, name)
    return facts?.indexes ?? [name]
  }
}
