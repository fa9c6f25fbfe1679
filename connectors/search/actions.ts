// The lines of a bulk request.

export interface Address {
  readonly index: string
  /** `null` lets the server make one. */
  readonly id: string | null
  readonly routing?: string | undefined
}

/** `external` needs a greater number than the document has. `external_gte` takes the same one again. */
export type Version = readonly [number: bigint, type: 'external' | 'external_gte'] | null

function actionLine(verb: string, { index, id, routing }: Address, more: string): string {
  const idMember = id === null ? '' : `,"_id":${JSON.stringify(id)}`
  const routingMember = routing === undefined ? '' : `,"routing":${JSON.stringify(routing)}`
  return `{"${verb}":{"_index":${JSON.stringify(index)}${idMember}${routingMember}${more}}}\n`
}

function versionMembers(version: Version): string {
  return version === null ? '' : `,"version":${version[0]},"version_type":"${version[1]}"`
}

export function indexLines(address: Address, version: Version, source: string): string {
  return `${actionLine('index', address, versionMembers(version))}${source}\n`
}

export function createLines(address: Address, source: string): string {
  return `${actionLine('create', address, '')}${source}\n`
}

export function upsertLines(address: Address, source: string): string {
  return `${actionLine('update', address, ',"retry_on_conflict":5')}{"doc":${source},"doc_as_upsert":true}\n`
}

export function deleteLine(address: Address, version: Version): string {
  return actionLine('delete', address, versionMembers(version))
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
