import { getField, isList, isStruct, parseJson, type Struct, type Value } from '../../sdk/index.ts'
import { textAt } from '../registry/annotations.ts'
import type { RegisteredSchema } from '../registry/format.ts'

/** The base of a document that names none. It is only ever compared, as are all URLs here: nothing is fetched. */
const DEFAULT_BASE = 'schema:/'

/** A schema, and the URL that the references in it are relative to. */
export interface Located {
  readonly node: Value
  readonly base: string
}

/** The keywords that decide a value's type, where the others only describe or restrict it. */
const SHAPING = ['type', 'properties', 'items', 'oneOf', 'anyOf', 'allOf', 'enum', '$ref']

/** A schema with its `$ref` followed and its `allOf` merged. */
export interface Flat {
  readonly keywords: Struct
  readonly properties: ReadonlyMap<string, Located>
  /** For each keyword, the base of the part that it comes from. */
  readonly bases: ReadonlyMap<string, string>
  /** The part that gives it its shape. It is the same however the schema was reached. */
  readonly source: Value
}

/** The value of a keyword that holds schemas. Their references are relative to the document that it was written in. */
export function locate({ keywords, bases }: Flat, keyword: string): Located {
  return { node: keywords[keyword] ?? null, base: bases.get(keyword) ?? DEFAULT_BASE }
}

function absolute(reference: string, base: string): string {
  // Nothing but a fragment can be relative to a URN.
  const usable = [base, DEFAULT_BASE].find((candidate) => URL.canParse(reference, candidate))
  return usable === undefined ? reference : new URL(reference, usable).href.replace(/#$/, '')
}

function follow(document: Value | undefined, pointer: string): Value | undefined {
  let node = document
  for (const step of pointer.split('/').slice(1)) {
    const name = step.replaceAll('~1', '/').replaceAll('~0', '~')
    node = isStruct(node) ? getField(node, name) : isList(node) ? node[Number(name)] : undefined
  }
  return node
}

/** A JSON schema and those that it refers to. */
export class Documents {
  readonly root: Located
  readonly #byUrl = new Map<string, Located>()

  constructor({ text, references }: RegisteredSchema) {
    this.root = this.#add(parseJson(text), DEFAULT_BASE)
    for (const [name, referred] of references) {
      this.#byUrl.set(name, this.#add(parseJson(referred), absolute(name, this.root.base)))
    }
  }

  resolve(reference: string, base: string): Located {
    const url = absolute(reference, base)
    const [address = '', fragment = ''] = url.split('#')
    const anchored = this.#byUrl.get(url)
    if (anchored) return anchored
    const document = this.#byUrl.get(address) ?? this.#byUrl.get(reference.replace(/#.*/, ''))
    const node = /^(\/|$)/.test(fragment) ? follow(document?.node, decodeURIComponent(fragment)) : undefined
    if (!document || node === undefined) throw new Error(`The reference ${reference} leads nowhere`)
    return { node, base: document.base }
  }

  #add(node: Value, url: string): Located {
    const located = { node, base: absolute(textAt(node, '$id') ?? url, url) }
    this.#byUrl.set(url, located)
    this.#index(node, url)
    return located
  }

  /** Notes every part that can be referred to by a name of its own. */
  #index(node: Value, outerBase: string): void {
    let base = outerBase
    if (isStruct(node)) {
      const [id, anchor] = [textAt(node, '$id'), textAt(node, '$anchor')]
      if (id !== undefined && !id.startsWith('#')) base = absolute(id, outerBase)
      if (id !== undefined) this.#byUrl.set(absolute(id, outerBase), { node, base })
      if (anchor !== undefined) this.#byUrl.set(absolute(`#${anchor}`, base), { node, base })
    }
    for (const child of isStruct(node) ? Object.values(node) : isList(node) ? node : []) this.#index(child, base)
  }

  flatten(located: Located): Flat {
    const parts = this.#parts(located, new Set())
    const properties = new Map<string, Located>()
    for (const { node, base } of parts) {
      const declared = isStruct(node['properties']) ? node['properties'] : {}
      for (const [name, property] of Object.entries(declared)) {
        // A later part that only narrows a property leaves its type as it was.
        const givesType = isStruct(property) && SHAPING.some((keyword) => keyword in property)
        if (givesType || !properties.has(name)) properties.set(name, { node: property, base })
      }
    }
    const required = parts.flatMap(({ node }) => (isList(node['required']) ? node['required'] : []))
    const keywords = { ...Object.fromEntries(parts.flatMap(({ node }) => Object.entries(node))), required }
    const bases = new Map(parts.flatMap(({ node, base }) => Object.keys(node).map((name) => [name, base] as const)))
    const shaping = parts.findLast(
      ({ node }) => 'required' in node || SHAPING.some((keyword) => keyword !== '$ref' && keyword in node),
    )
    return { keywords, properties, bases, source: (shaping ?? located).node }
  }

  #parts({ node, base }: Located, seen: Set<Value>): { node: Struct; base: string }[] {
    if (!isStruct(node) || seen.has(node)) return []
    seen.add(node)
    const { $ref: reference, allOf } = node
    const inherited = [
      ...(typeof reference === 'string' ? [this.resolve(reference, base)] : []),
      ...(isList(allOf) ? allOf.map((part) => ({ node: part, base })) : []),
    ]
    return [...inherited.flatMap((part) => this.#parts(part, seen)), { node, base }]
  }
}
