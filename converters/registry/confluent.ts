import { BadRecordError, FatalError, type ConverterRole, type Header } from '../../sdk/index.ts'
import { jsonMembers, type HttpReply } from '../../sdk/index.ts'
import type { FormatName, RegisteredSchema } from './format.ts'
import { headerBytes, type Frame, type Registry, type SchemaId } from './framed-converter.ts'
import { isOwnNotFound } from './http.ts'
import { fetchReferences } from './references.ts'
import type { Servers } from './servers.ts'

const ID_FRAME_LENGTH = 5
const GUID_FRAME_LENGTH = 17
/** Subject, version and schema not found. A plain 404 says only that the URL leads to no registry. */
const NOT_FOUND = new Set<unknown>([40401, 40402, 40403])
/** What starts a subject outside the default context. */
const CONTEXT = /^:\.[^:]*:/

interface Reference {
  readonly name: string
  readonly subject: string
  readonly version: number
}

interface Rule {
  readonly kind?: string
  readonly mode?: string
  readonly type?: string
  readonly disabled?: boolean
}

interface SchemaReply {
  readonly schema: string
  readonly subject?: string | null
  readonly schemaType?: string | null
  readonly references?: readonly Reference[] | null
  readonly ruleSet?: Partial<Record<'domainRules' | 'encodingRules', readonly Rule[] | null>> | null
}

function readReply(reply: HttpReply): SchemaReply | null | undefined {
  const members = jsonMembers(reply)
  if (reply.status === 200 && typeof members['schema'] === 'string') return members as unknown as SchemaReply
  return reply.status === 404 && NOT_FOUND.has(members['error_code']) ? null : undefined
}

function readId(bytes: Buffer, start: number, end: number, place: string): Frame {
  if (bytes[start] === 0 && end - start >= ID_FRAME_LENGTH) {
    return { id: bytes.readInt32BE(start + 1), bodyStart: ID_FRAME_LENGTH, afterHeaderId: undefined }
  }
  if (bytes[start] === 1 && end - start >= GUID_FRAME_LENGTH) {
    const digits = bytes.toString('hex', start + 1, start + GUID_FRAME_LENGTH)
    const guid = digits.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')
    return { id: guid, bodyStart: GUID_FRAME_LENGTH, afterHeaderId: undefined }
  }
  throw new BadRecordError(
    `Unknown magic byte: ${place} does not start with a schema id. Was it written with a schema registry?`,
  )
}

/** A reference that names no context lies in that of the schema that makes it. */
function inContextOf(parent: string | null | undefined, references: SchemaReply['references']): Reference[] {
  const context = CONTEXT.exec(parent ?? '')?.[0] ?? ''
  return (references ?? []).map((one) => (CONTEXT.test(one.subject) ? one : { ...one, subject: context + one.subject }))
}

/** Without its rules such a record would be stored wrongly: still encrypted, for one. */
function refuseRules(id: SchemaId, { ruleSet }: SchemaReply): void {
  const rule = [...(ruleSet?.domainRules ?? []), ...(ruleSet?.encodingRules ?? [])].find(
    ({ kind, mode, disabled }) => kind === 'TRANSFORM' && mode?.endsWith('READ') && !disabled,
  )
  if (rule) throw new FatalError(`Schema ${id} has a ${rule.type ?? 'data'} rule for readers, which is not supported`)
}

/** Confluent's framing and API, which other registries offer too. */
export class ConfluentRegistry implements Registry {
  readonly #servers: Servers
  readonly #format: FormatName
  readonly #role: ConverterRole
  readonly #idHeader: string

  constructor(servers: Servers, format: FormatName, role: ConverterRole) {
    this.#servers = servers
    this.#format = format
    this.#role = role
    this.#idHeader = `__${role}_schema_id`
  }

  readFrame(bytes: Buffer, start: number, end: number, headers: readonly Header[]): Frame {
    const header = headerBytes(headers, this.#idHeader)
    if (!header) return readId(bytes, start, end, 'the record')
    const { id, bodyStart } = readId(header, 0, header.length, this.#idHeader)
    return { id, bodyStart: 0, afterHeaderId: header.subarray(bodyStart) }
  }

  async fetch(id: SchemaId, topic: string): Promise<RegisteredSchema | null> {
    const reply = typeof id === 'string' ? await this.#get(`/schemas/guids/${id}`) : await this.#byId(id, topic)
    if (!reply) return null
    // Confluent leaves the type out for Avro, and some registries always do.
    if (reply.schemaType && reply.schemaType !== this.#format) {
      throw new BadRecordError(`Schema ${id} is ${reply.schemaType}, but the converter reads ${this.#format}`)
    }
    refuseRules(id, reply)
    const references = await fetchReferences(
      inContextOf(reply.subject, reply.references),
      async ({ subject, version }) => {
        const wanted = version === -1 ? 'latest' : encodeURIComponent(version)
        const linked = await this.#get(`/subjects/${encodeURIComponent(subject)}/versions/${wanted}?deleted=true`)
        return linked && { text: linked.schema, references: inContextOf(subject, linked.references) }
      },
    )
    return { text: reply.schema, references }
  }

  /** The topic's subject picks the context. Under other ways of naming subjects there is none, so ask again without. */
  async #byId(id: number, topic: string): Promise<SchemaReply | null> {
    const inSubject = await this.#servers.ask({
      path: `/schemas/ids/${id}?subject=${encodeURIComponent(`${topic}-${this.#role}`)}`,
      read: (reply) => (isOwnNotFound(reply) || reply.status === 403 ? null : readReply(reply)),
    })
    return inSubject ?? this.#get(`/schemas/ids/${id}`)
  }

  #get(path: string): Promise<SchemaReply | null> {
    return this.#servers.ask({ path, read: readReply })
  }
}
