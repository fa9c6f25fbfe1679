import { BadRecordError, FatalError, faultKind, indexedConverter, messageOf } from '../../sdk/index.ts'
import type { Converter, Header } from '../../sdk/index.ts'
import { BoundedCache } from '../bounded-cache.ts'
import type { Compile, Decode, RegisteredSchema } from './format.ts'

/** Whatever names a schema in one registry. */
export type SchemaId = number | string

/** What stands before a record's body, or in its headers. */
export interface Frame {
  readonly id: SchemaId
  /** Counted from the start of the record. */
  readonly bodyStart: number
  readonly afterHeaderId: Buffer | undefined
}

/** One make of registry: how its serializers frame a record, and how it is asked for a schema. */
export interface Registry {
  readFrame(bytes: Buffer, start: number, end: number, headers: readonly Header[]): Frame
  /** Gives `null` only on the registry's own word that it has no such schema. */
  fetch(id: SchemaId, topic: string): Promise<RegisteredSchema | null>
}

const CACHED_SCHEMAS = 2000
/** Spares the registry a request for each of a flood of bad records. */
const REFUSAL_MS = 1000

/** The last header of that name as Kafka holds it, unless it is null. */
export function headerBytes(headers: readonly Header[], key: string): Buffer | undefined {
  let bytes: Uint8Array | null | undefined
  for (const header of headers) if (header.key === key) bytes = header.bytes
  return bytes ? Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length) : undefined
}

interface Known {
  /** The same id may name different schemas in a registry's different contexts, and the topic decides which. */
  readonly byTopic: Map<string, Decode>
  readonly byText: Map<string, Decode>
}

class Decoders {
  readonly #registry: Registry
  readonly #compile: Compile
  readonly #known = new BoundedCache<SchemaId, Known>(CACHED_SCHEMAS)
  readonly #lookups = new Map<string, Promise<Decode>>()

  constructor(registry: Registry, compile: Compile) {
    this.#registry = registry
    this.#compile = compile
  }

  get(id: SchemaId, topic: string): Decode | Promise<Decode> {
    return this.#known.get(id)?.byTopic.get(topic) ?? this.#lookUpOnce(id, topic)
  }

  #lookUpOnce(id: SchemaId, topic: string): Promise<Decode> {
    const key = `${id} ${topic}`
    let lookup = this.#lookups.get(key)
    if (!lookup) {
      lookup = this.#lookUp(id, topic)
      this.#lookups.set(key, lookup)
      const forget = (): boolean => this.#lookups.delete(key)
      lookup.then(forget, (error: unknown) =>
        error instanceof BadRecordError ? setTimeout(forget, REFUSAL_MS).unref() : forget(),
      )
    }
    return lookup
  }

  async #lookUp(id: SchemaId, topic: string): Promise<Decode> {
    const registered = await this.#registry.fetch(id, topic).catch((error: unknown) => {
      // Left as it is, an error of no kind would count against the record.
      if (faultKind(error)) throw error
      throw new FatalError(`The registry's answer for schema ${id} is malformed: ${messageOf(error)}`, { cause: error })
    })
    if (!registered) throw new BadRecordError(`The schema registry has no schema ${id}`)
    const known: Known = this.#known.get(id) ?? { byTopic: new Map(), byText: new Map() }
    const text = JSON.stringify([registered.text, ...registered.references])
    const decode = known.byText.get(text) ?? this.#compiled(id, registered)
    known.byText.set(text, decode)
    known.byTopic.set(topic, decode)
    this.#known.set(id, known, text.length * known.byText.size)
    return decode
  }

  #compiled(id: SchemaId, registered: RegisteredSchema): Decode {
    try {
      return this.#compile(registered)
    } catch (error) {
      throw new BadRecordError(`Schema ${id} cannot be used. ${messageOf(error)}`, { cause: error })
    }
  }
}

/** A converter of records that name their schema in a registry. It waits only for a schema that is new to it. */
export function framedConverter(registry: Registry, compile: Compile): Converter {
  const decoders = new Decoders(registry, compile)
  return indexedConverter((bytes, start, end, topic, headers) => {
    const { id, bodyStart, afterHeaderId } = registry.readFrame(bytes, start, end, headers)
    const decode = decoders.get(id, topic)
    return typeof decode === 'function' ? decode(bytes, start + bodyStart, end, afterHeaderId) : decode
  })
}
