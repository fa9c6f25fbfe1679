// The lines of a bulk request.
import { perText, readableText, stringifyJson } from '../../sdk/index.ts'

export interface Address {
  readonly index: string
  /** `null` lets the server make one. */
  readonly id: string | null
  readonly routing?: string | undefined
}

/** `external` needs a greater number than the document has. `external_gte` takes the same one again. */
export type Version = readonly [number: bigint, type: 'external' | 'external_gte'] | null

/** Makes the first lines of one kind of action. A line that is joined from few pieces is much quicker to copy. */
function actionLines(verb: string): (address: Address, ending?: string) => string {
  const openingFor = perText((index) => JSON.stringify({ [verb]: { _index: index } }).slice(0, -2))
  return ({ index, id, routing }, ending = '}}\n') => {
    const idMember = id === null ? '' : `,"_id":${stringifyJson(id)}`
    const routingMember = routing === undefined ? '' : `,"routing":${stringifyJson(routing)}`
    return openingFor(index) + idMember + routingMember + ending
  }
}

const indexAction = actionLines('index')
const createAction = actionLines('create')
const updateAction = actionLines('update')
const deleteAction = actionLines('delete')

const VERSION_TYPES = { external: ',"version_type":"external"}}\n', external_gte: ',"version_type":"external_gte"}}\n' }

function versionEnding(version: Version): string | undefined {
  return version === null ? undefined : `,"version":${readableText(version[0], null)}${VERSION_TYPES[version[1]]}`
}

export function indexLines(address: Address, version: Version, source: string): string {
  return `${indexAction(address, versionEnding(version))}${source}\n`
}

export function createLines(address: Address, source: string): string {
  return `${createAction(address)}${source}\n`
}

export function upsertLines(address: Address, source: string): string {
  return `${updateAction(address, ',"retry_on_conflict":5}}\n')}{"doc":${source},"doc_as_upsert":true}\n`
}

export function deleteLine(address: Address, version: Version): string {
  return deleteAction(address, versionEnding(version))
}

export interface Action {
  readonly verb: string
  readonly address: Address
  /** The first line, with its line break. */
  readonly line: string
  /** The lines that follow it. */
  readonly rest: readonly string[]
}

export function readAction(lines: string): Action {
  const [line = '', ...rest] = lines.trimEnd().split('\n')
  type Members = { _index: string; _id?: string; routing?: string }
  const [verb, members] = Object.entries(JSON.parse(line) as Record<string, Members>)[0] as [string, Members]
  const address = { index: members._index, id: members._id ?? null, routing: members.routing }
  return { verb, address, line: `${line}\n`, rest }
}
