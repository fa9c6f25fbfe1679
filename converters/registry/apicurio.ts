import { BadRecordError, FatalError, headerText, type ConverterRole, type Header } from '../../sdk/index.ts'
import { jsonMembers, type HttpReply } from '../../sdk/index.ts'
import type { RegisteredSchema } from './format.ts'
import { headerBytes, type Frame, type Registry, type SchemaId } from './framed-converter.ts'
import { isOwnNotFound } from './http.ts'
import { fetchReferences, type Linked } from './references.ts'
import type { Servers } from './servers.ts'

export const ID_KINDS = ['globalId', 'contentId'] as const

export interface ApicurioFraming {
  readonly apiVersion: 2 | 3
  /** What an id in the body is, and how many bytes it has. */
  readonly idKind: (typeof ID_KINDS)[number]
  readonly idLength: 4 | 8
  readonly readsHeaders: boolean
}

interface Reference {
  readonly name: string
  readonly groupId?: string | null
  readonly artifactId: string
  readonly version: string
}

function isJson(text: string): boolean {
  return /^\s*["[{]/.test(text)
}

function readContent(reply: HttpReply): string | null | undefined {
  const text = reply.body.toString()
  if (reply.status === 200) return isJson(text) ? text : undefined
  const { name, detail } = jsonMembers(reply)
  const isOwnWord = /(Artifact|Content|Version)NotFoundException/.test(JSON.stringify([name, detail]))
  return reply.status === 404 && isOwnWord ? null : undefined
}

function readReferences(reply: HttpReply): Reference[] | null | undefined {
  // Registries before 2.2 have no references, and no such route.
  if (isOwnNotFound(reply)) return null
  return reply.status === 200 && /^\s*\[/.test(reply.body.toString())
    ? (Object.values(jsonMembers(reply)) as Reference[])
    : undefined
}

function idAt(bytes: Buffer, start: number, length: number): number | bigint {
  return length === 4 ? bytes.readInt32BE(start) : bytes.readBigInt64BE(start)
}

/** Apicurio's own framing and API. An id is the path of its schema under `/ids`. */
export class ApicurioRegistry implements Registry {
  readonly #servers: Servers
  readonly #framing: ApicurioFraming
  readonly #idHeaders: readonly { kind: string; key: string }[]
  readonly #encodingHeader: string

  constructor(servers: Servers, framing: ApicurioFraming, role: ConverterRole) {
    this.#servers = servers
    this.#framing = framing
    this.#idHeaders = framing.readsHeaders ? ID_KINDS.map((kind) => ({ kind, key: `apicurio.${role}.${kind}` })) : []
    this.#encodingHeader = `apicurio.${role}.encoding`
  }

  readFrame(bytes: Buffer, start: number, end: number, headers: readonly Header[]): Frame {
    if (headerText(headers, this.#encodingHeader) === 'JSON') {
      throw new FatalError("The record is in Avro's JSON encoding, and only the binary one is supported")
    }
    for (const { kind, key } of this.#idHeaders) {
      const header = headerBytes(headers, key)
      if (!header) continue
      if (header.length !== 4 && header.length !== 8) throw new BadRecordError(`The header ${key} is not a schema id`)
      return { id: `${kind}s/${idAt(header, 0, header.length)}`, bodyStart: 0, afterHeaderId: undefined }
    }
    const { idKind, idLength } = this.#framing
    if (bytes[start] !== 0 || end - start <= idLength) {
      throw new BadRecordError('Unknown magic byte: the record has no schema id, at its start or in a header')
    }
    return { id: `${idKind}s/${idAt(bytes, start + 1, idLength)}`, bodyStart: 1 + idLength, afterHeaderId: undefined }
  }

  async fetch(id: SchemaId): Promise<RegisteredSchema | null> {
    const linked = await this.#get(`/ids/${id}`, '')
    if (!linked) return null
    const references = await fetchReferences(linked.references, ({ groupId, artifactId, version }) => {
      const path = ['groups', groupId ?? 'default', 'artifacts', artifactId, 'versions', version]
      return this.#get(`/${path.map(encodeURIComponent).join('/')}`, this.#framing.apiVersion === 3 ? '/content' : '')
    })
    return { text: linked.text, references }
  }

  async #get(path: string, contentSuffix: string): Promise<Linked<Reference> | null> {
    const text = await this.#servers.ask({ path: path + contentSuffix, read: readContent })
    if (text === null) return null
    return { text, references: (await this.#servers.ask({ path: `${path}/references`, read: readReferences })) ?? [] }
  }
}
