import { BadRecordError, getField, RetriableError, stringifyJson } from '../../../sdk/index.ts'
import type { ColumnDefinition, SinkContext, Struct } from '../../../sdk/index.ts'
import { indexLines } from '../actions.ts'
import { isNotFound, type Api } from '../http/api.ts'
import { describeRefusal, judge, type Refusal } from '../http/faults.ts'
import { pathOf } from '../names.ts'
import { existsAlready, getMappings, lackingProperties, type Mapping } from '../write/indexes.ts'
import { deleteMatching } from '../write/stored.ts'
import type { Lanes } from '../write/lanes.ts'
import { scan } from '../write/stored.ts'
import { noteRemoval } from './removals.ts'
import { withoutFields } from './row.ts'
import { isBefore, queryBefore, type Stamp } from './stamp.ts'
import { ANALYSIS, BASE_MAPPING, idleTags, mappingFor } from './tags.ts'

/** What we keep under `_meta.penstock` in an index's mapping, where every task can see it. */
interface Notes {
  readonly version?: bigint
  readonly hasAnalysis?: boolean
  /** The latest schema message. */
  readonly definedAt?: Stamp
  /** Set while stored documents still lack a subfield. */
  readonly isStale?: boolean
}

/** Another task's documents may map a column between our look at the mapping and our change to it. */
const MAPPING_ATTEMPTS = 3

const isBadRequest = (refusal: Refusal): boolean => judge(refusal) === 'bad-request'

function notesOf(mapping: Mapping | undefined): Notes {
  return (mapping?._meta?.penstock ?? {}) as Notes
}

function metaWith(mapping: Mapping | undefined, notes: Notes): object {
  return { ...mapping?._meta, penstock: { version: 1n, ...notesOf(mapping), ...notes } }
}

/** Keeps an index for each of Fabric's tables. Each step can be repeated, by any task, and after a crash. */
export class Tables {
  readonly #context: SinkContext

  constructor(context: SinkContext) {
    this.#context = context
  }

  /** Gives the index's mapping, after creating it if need be. */
  async ensure(api: Api, index: string): Promise<Mapping> {
    const [mapping] = (await getMappings(api, index)) ?? (await this.#create(api, index))
    if (!mapping) throw new RetriableError(`${index} was removed while it was being set up`)
    const properties = lackingProperties(BASE_MAPPING.properties, mapping.properties)
    if (Object.keys(properties).length > 0) await api.call('PUT', pathOf(index, '_mapping'), { properties })
    return mapping
  }

  async define(lanes: Lanes, index: string, columns: readonly ColumnDefinition[], stamp: Stamp): Promise<void> {
    const { api } = lanes
    for (let attempt = 1; ; attempt++) {
      const mapping = await this.ensure(api, index)
      const { hasAnalysis = false, definedAt = stamp, isStale = false } = notesOf(mapping)
      const existing = (name: string): ReturnType<typeof mappingFor> =>
        Object.hasOwn(mapping.properties ?? {}, name) ? mapping.properties?.[name] : undefined
      const changes = columns.flatMap((column) => {
        const field = mappingFor(column, existing(column.name), hasAnalysis)
        return field ? [[column.name, field] as const] : []
      })
      const notes = {
        definedAt: isBefore(definedAt, stamp) ? stamp : definedAt,
        isStale: isStale || changes.some(([name]) => existing(name)),
      }
      const body = { properties: Object.fromEntries(changes), _meta: metaWith(mapping, notes) }
      const { refusal } = await api.attempt('PUT', pathOf(index, '_mapping'), body, isBadRequest)
      if (refusal && attempt < MAPPING_ATTEMPTS) continue
      if (refusal)
        throw new BadRecordError(`The search server rejected the mapping of ${index}: ${describeRefusal(refusal)}`)

      for (const column of columns) this.#noteIdleTags(index, column, hasAnalysis)
      if (!notes.isStale) return
      await this.#rewrite(lanes, index, { match_all: {} }, (source) => source)
      const _meta = metaWith(await this.ensure(api, index), { isStale: false })
      await api.call('PUT', pathOf(index, '_mapping'), { _meta })
      return
    }
  }

  /** A mapping cannot lose a field, so the documents do. */
  async removeColumns(lanes: Lanes, index: string, columns: readonly string[], at: Stamp): Promise<void> {
    for (const column of columns) await noteRemoval(lanes.api, index, { column, at })
    await this.#rewrite(lanes, index, queryBefore(at), (source) =>
      columns.some((name) => getField(source, name) !== undefined) ? withoutFields(source, columns) : undefined,
    )
  }

  /** Removes the index, or if it holds anything newer than the drop, only what is older. */
  async drop(lanes: Lanes, index: string, at: Stamp): Promise<void> {
    const { api } = lanes
    const setBlock = (isBlocked: boolean): Promise<unknown> =>
      isBlocked
        ? api.attempt('PUT', pathOf(index, '_block/write'), undefined, isNotFound)
        : api.attempt('PUT', pathOf(index, '_settings'), { 'index.blocks.write': null }, isNotFound)
    await noteRemoval(api, index, { column: null, at })
    if (await this.#isAllBefore(api, index, at)) {
      // Other tasks must not get a newer row in between the look and the removal.
      await setBlock(true)
      if (await this.#isAllBefore(api, index, at)) {
        // An alias is refused, and is emptied instead.
        const { refusal } = await api.attempt(
          'DELETE',
          pathOf(index),
          undefined,
          (r) => isNotFound(r) || isBadRequest(r),
        )
        if (!refusal) return
      }
    }
    // The block may also be from an attempt that crashed.
    await setBlock(false)
    this.#context.waitingFor(`the rows of a dropped table to be deleted from ${index}`)
    await deleteMatching(lanes, index, queryBefore(at))
  }

  async #isAllBefore(api: Api, index: string, at: Stamp): Promise<boolean> {
    const { definedAt } = notesOf((await getMappings(api, index))?.[0])
    if (definedAt && !isBefore(definedAt, at)) return false
    for await (const hits of scan(api, index, { bool: { must_not: queryBefore(at) } }, false)) return hits.length === 0
    return true
  }

  /** A server without the `analysis-common` module refuses the analysers, and gets the index without them. */
  async #create(api: Api, index: string): Promise<Mapping[]> {
    const body = (hasAnalysis: boolean): object => ({
      ...(hasAnalysis && { settings: { analysis: ANALYSIS } }),
      mappings: { ...BASE_MAPPING, _meta: metaWith(undefined, { hasAnalysis }) },
    })
    const { refusal } = await api.attempt('PUT', pathOf(index), body(true), isBadRequest)
    if (refusal && !existsAlready(refusal)) await api.attempt('PUT', pathOf(index), body(false), existsAlready)
    return (await getMappings(api, index)) ?? []
  }

  /** Each document keeps its version, so a newer write is never undone. */
  async #rewrite(
    lanes: Lanes,
    index: string,
    query: object,
    change: (source: Struct) => Struct | undefined,
  ): Promise<void> {
    this.#context.waitingFor(`the documents of ${index} to be rewritten for its new schema`)
    for await (const hits of scan(lanes.api, index, query, true)) {
      const writes = hits.flatMap(({ address, version, source }) => {
        const changed = change(source)
        return changed
          ? [{ key: address.id, data: indexLines(address, [version, 'external_gte'], stringifyJson(changed)) }]
          : []
      })
      await lanes.maintain(writes)
    }
  }

  #noteIdleTags(index: string, column: ColumnDefinition, hasAnalysis: boolean): void {
    for (const tag of idleTags(column, hasAnalysis)) {
      this.#context.count('unknown_tags')
      this.#context.log.warn(`The tag ${tag} on the column ${column.name} of ${index} is ignored`)
    }
  }
}
