import type { IncomingMessage } from 'node:http'
import type { RequestOptions } from 'node:https'
import { FatalError, messageOf, RetriableError } from '../../sdk/index.ts'

const MAX_REPLY_BYTES = 16 * 2 ** 20

export interface Transport {
  readonly tls: RequestOptions
  readonly timeoutMs: number
}

export interface Reply {
  readonly status: number
  readonly text: string
}

/** A URL as errors may show it. */
export function shown(url: URL): string {
  return url.origin + url.pathname
}

/** One request, on a connection of its own: lookups are rare, and a converter is never told to close. */
export async function exchange(
  url: URL,
  headers: Readonly<Record<string, string>>,
  transport: Transport,
  form?: URLSearchParams,
): Promise<Reply> {
  const { request } = url.protocol === 'https:' ? await import('node:https') : await import('node:http')
  const signal = AbortSignal.timeout(transport.timeoutMs)
  const options = { ...transport.tls, method: form ? 'POST' : 'GET', headers, agent: false, auth: null, signal }
  try {
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      request(url, options, resolve).on('error', reject).end(form?.toString())
    })
    const chunks: Buffer[] = []
    let length = 0
    for await (const chunk of response as AsyncIterable<Buffer>) {
      length += chunk.length
      if (length > MAX_REPLY_BYTES) throw new FatalError(`${shown(url)} answered with over ${MAX_REPLY_BYTES} bytes`)
      chunks.push(chunk)
    }
    return { status: response.statusCode ?? 0, text: Buffer.concat(chunks).toString() }
  } catch (error) {
    if (error instanceof FatalError) throw error
    const reason = signal.aborted ? `no answer within ${transport.timeoutMs} ms` : messageOf(error)
    throw new RetriableError(`Cannot reach ${shown(url)}: ${reason}`, { cause: error })
  }
}

/** The members of a reply that is a JSON object, and none for any other. */
export function membersOf(reply: Reply): Readonly<Record<string, unknown>> {
  try {
    return { ...(JSON.parse(reply.text) as object) }
  } catch {
    return {}
  }
}

/** Whether a 404 comes from a registry, and not from a proxy that has lost the registry behind it. */
export function isOwnNotFound(reply: Reply): boolean {
  return reply.status === 404 && 'error_code' in membersOf(reply)
}

/** What a reply that is no success means. Neither kind of fault is the record's. */
export function refusal(url: URL, reply: Reply): RetriableError | FatalError {
  const message = `${shown(url)} answered with status ${reply.status}`
  if (reply.status === 401 || reply.status === 403) {
    return new FatalError(message, { hint: "Check the converter's schema registry credentials, and their rights." })
  }
  // A load balancer with no server behind it may say anything, 404 included.
  const advice = reply.status < 500 && reply.status !== 429 ? '. If this lasts, check the URL' : ''
  return new RetriableError(message + advice)
}
