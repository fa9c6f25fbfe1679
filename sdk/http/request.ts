import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
import type { RequestOptions } from 'node:https'
import { FatalError, messageOf, RetriableError } from '../faults.ts'

/** Node's options, those of TLS among them, and the limits. Without an `agent` a request has a connection of its own. */
export interface HttpRequest extends RequestOptions {
  readonly body?: string | Uint8Array | undefined
  /** How long the server may stay silent. */
  readonly timeoutMs: number
  /** 16 MB unless given. */
  readonly maxReplyBytes?: number
  /** What errors call the server. By default its URL, without the credentials and the query. */
  readonly serverName?: string
}

export interface HttpReply {
  readonly status: number
  readonly headers: IncomingHttpHeaders
  readonly body: Buffer
}

/**
 * Gives whatever the server answers, and follows no redirect. With no answer it throws a `RetriableError`, whose `cause`
 * is Node's error, and with too long a one a `FatalError`. Credentials in the URL are not sent.
 */
export async function httpRequest(url: URL, request: HttpRequest): Promise<HttpReply> {
  const { body, timeoutMs, maxReplyBytes = 16 * 2 ** 20, serverName = url.origin + url.pathname, ...options } = request
  const client = url.protocol === 'https:' ? await import('node:https') : await import('node:http')
  let silence: Error | undefined
  try {
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      const sent = client.request(url, { agent: false, auth: null, timeout: timeoutMs, ...options }, resolve)
      sent.on('timeout', () => sent.destroy((silence = new Error(`no answer within ${timeoutMs} ms`))))
      sent.on('error', reject).end(body)
    })
    const chunks: Buffer[] = []
    let length = 0
    for await (const chunk of reply as AsyncIterable<Buffer>) {
      length += chunk.length
      if (length > maxReplyBytes) throw new FatalError(`Over ${maxReplyBytes} bytes came from ${serverName}`)
      chunks.push(chunk)
    }
    return { status: reply.statusCode ?? 0, headers: reply.headers, body: Buffer.concat(chunks) }
  } catch (error) {
    if (error instanceof FatalError) throw error
    throw new RetriableError(`Cannot reach ${serverName}: ${messageOf(silence ?? error)}`, { cause: error })
  }
}

/** The members of a reply that is a JSON object, and none for any other. */
export function jsonMembers({ body }: HttpReply): Readonly<Record<string, unknown>> {
  try {
    return { ...(JSON.parse(body.toString()) as object) }
  } catch {
    return {}
  }
}
