import { faultKind, httpRequest, type HttpReply } from '../../sdk/index.ts'
import type { Credentials } from './credentials.ts'
import { refusal, type Transport } from './http.ts'

/** Reads a comma-separated list of URLs. The error never quotes one, since it may hold a password. */
export function parseUrls(text: string): URL[] {
  const urls = text
    .split(',')
    .map((part) => part.trim())
    .filter((part) => part !== '')
  if (urls.length > 0 && urls.every((url) => /^https?:\/\//i.test(url) && URL.canParse(url))) {
    return urls.map((url) => new URL(url))
  }
  throw new Error('Expected one or more URLs that start with http:// or https://')
}

export function checkUrls(text: string): undefined {
  parseUrls(text)
}

export interface Query<Answer> {
  /** From the registry's base URL on, already escaped. */
  readonly path: string
  /** Gives `undefined` for a reply that is not this API's answer, and `null` for its word that there is no such thing. */
  readonly read: (reply: HttpReply) => Answer | null | undefined
}

/** The servers of one registry. */
export class Servers {
  #urls: readonly URL[]
  readonly #transport: Transport
  readonly #credentials: Credentials
  readonly #headers: Readonly<Record<string, string>>

  constructor(urls: readonly URL[], transport: Transport, credentials: Credentials, headers: Record<string, string>) {
    this.#urls = urls
    this.#transport = transport
    this.#credentials = credentials
    this.#headers = headers
  }

  /** Asks each server in turn. It gives `null` only if all say so, since a replica may lag behind one that is down. */
  async ask<Answer>(query: Query<Answer>): Promise<Answer | null> {
    const failures: unknown[] = []
    for (const base of this.#urls) {
      try {
        const answer = await this.#askOne(base, query)
        if (answer === null) continue
        this.#urls = [base, ...this.#urls.filter((url) => url !== base)]
        return answer
      } catch (error) {
        failures.push(error)
      }
    }
    if (failures.length === 0) return null
    throw failures.find((failure) => faultKind(failure) === 'retriable') ?? failures[0]
  }

  async #askOne<Answer>(base: URL, query: Query<Answer>): Promise<Answer | null> {
    const url = new URL(base.origin + base.pathname.replace(/\/+$/, '') + query.path)
    const authorization = await this.#credentials(base)
    const headers = { ...this.#headers, ...(authorization && { authorization }) }
    const reply = await httpRequest(url, { ...this.#transport, headers })
    const answer = query.read(reply)
    if (answer === undefined) throw refusal(url, reply)
    return answer
  }
}
