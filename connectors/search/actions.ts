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

const VERSION = /,"version":(\d+)(?=,"version_type":"\w+"\}\}$)/
const [UPSERT_START, UPSERT_END] = ['{"doc":', ',"doc_as_upsert":true}']

function versionEnding(version: Version): string | undefined {
  return version === null ? undefined : `,"version":${readableText(version[0], null)}${VERSION_TYPES[version[1]]}`
}

/** What stands before and after a document. */
export type Around = readonly [before: string, after: string]

export const aroundIndexed = (address: Address, version: Version): Around => [
  indexAction(address, versionEnding(version)),
  '\n',
]

export const aroundCreated = (address: Address): Around => [createAction(address), '\n']

export function aroundUpserted(address: Address): Around {
  return [updateAction(address, ',"retry_on_conflict":5}}\n') + UPSERT_START, `${UPSERT_END}\n`]
}

const linesOf = ([before, after]: Around, source: string): string => before + source + after

export function indexLines(address: Address, version: Version, source: string): string {
  return linesOf(aroundIndexed(address, version), source)
}

export function createLines(address: Address, source: string): string {
  return linesOf(aroundCreated(address), source)
}

export function upsertLines(address: Address, source: string): string {
  return linesOf(aroundUpserted(address), source)
}

export function deleteLine(address: Address, version: Version): string {
  return deleteAction(address, versionEnding(version))
}

export interface Action {
  readonly verb: string
  readonly address: Address
  readonly version: bigint | null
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
  const version = VERSION.exec(line)?.[1]
  return { verb, address, version: version === undefined ? null : BigInt(version), line: `${line}\n`, rest }
}

/** Changes the version of an action that has one. */
export function withVersion(lines: string, version: bigint): string {
  const end = lines.indexOf('\n')
  return lines.slice(0, end).replace(VERSION, `,"version":${version}`) + lines.slice(end)
}

/** The JSON of an action's document. */
export function sourceOf({ verb, rest: [body = '{}'] }: Action): string {
  return verb === 'update' ? body.slice(UPSERT_START.length, -UPSERT_END.length) : body
}

/** The lines of an action whose document has these members too, each as its JSON. */
export function withMembers(action: Action, members: ReadonlyMap<string, string>): string {
  const added = [...members].map(([name, json]) => `${stringifyJson(name)}:${json}`)
  const source = `{${[sourceOf(action).slice(1, -1), ...added].filter(Boolean).join(',')}}`
  return `${action.line}${action.verb === 'update' ? UPSERT_START + source + UPSERT_END : source}\n`
}
