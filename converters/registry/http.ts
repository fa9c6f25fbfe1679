import { FatalError, jsonMembers, readTlsOptions, RetriableError } from '../../sdk/index.ts'
import type { HttpReply, HttpRequest, RawConfig } from '../../sdk/index.ts'

/** What every request of a converter has. It has no agent: lookups are rare, and a converter is never told to close. */
export type Transport = HttpRequest

/** @param ssl Java's `ssl.*` properties, less that prefix. */
export async function openTransport(ssl: RawConfig, timeoutMs: number): Promise<Transport> {
  const keys = Object.entries(ssl).map(([key, value]) => [`ssl.${key}`, value] as const)
  const stores = keys.length === 0 ? {} : await readTlsOptions(Object.fromEntries(keys))
  const checksHost = ssl['endpoint.identification.algorithm']?.trim() !== ''
  return { timeoutMs, ...stores, ...(!checksHost && { checkServerIdentity: () => undefined }) }
}

/** Whether a 404 comes from a registry, and not from a proxy that has lost the registry behind it. */
export function isOwnNotFound(reply: HttpReply): boolean {
  return reply.status === 404 && 'error_code' in jsonMembers(reply)
}

/** What a reply that is no success means. Neither kind of fault is the record's. */
export function refusal(url: URL, reply: HttpReply): RetriableError | FatalError {
  const message = `${url.origin}${url.pathname} answered with status ${reply.status}`
  if (reply.status === 401 || reply.status === 403) {
    return new FatalError(message, { hint: "Check the converter's schema registry credentials, and their rights." })
  }
  // A load balancer with no server behind it may say anything, 404 included.
  const advice = reply.status < 500 && reply.status !== 429 ? '. If this lasts, check the URL' : ''
  return new RetriableError(message + advice)
}
