import { BadRecordError, FatalError, RetriableError } from 'penstock/sdk'
import { bodyOf, idempotencyKey, type Delivery } from './deliveries.ts'

export interface Endpoint {
  readonly url: string
  readonly authorization: string | null
  readonly timeoutMs: number
}

/** Sorts a refusal into the three kinds of fault. */
function faultFor({ status, headers }: Response): Error {
  const message = `The webhook answered ${status}`
  if (status === 400 || status === 413 || status === 422) return new BadRecordError(message)
  if (status === 408 || status === 429 || status >= 500) {
    const seconds = Number(headers.get('retry-after'))
    return new RetriableError(message, seconds > 0 ? { afterMs: seconds * 1000 } : {})
  }
  return new FatalError(message, { hint: 'Check webhook.url and webhook.authorization.' })
}

/** Resolves once the receiver has taken the delivery. */
export async function post(endpoint: Endpoint, delivery: Delivery, signal: AbortSignal): Promise<void> {
  const body = bodyOf(delivery)
  const timeout = new AbortController()
  const timer = setTimeout(() => timeout.abort(new Error('The request timed out')), endpoint.timeoutMs)
  let response: Response
  try {
    response = await fetch(endpoint.url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        'idempotency-key': idempotencyKey(delivery),
        ...(endpoint.authorization !== null && { authorization: endpoint.authorization }),
      },
      body,
      // Following a redirect could turn the POST into a GET, whose success would lose the records.
      redirect: 'manual',
      signal: AbortSignal.any([signal, timeout.signal]),
    })
    await response.arrayBuffer()
  } catch (error) {
    throw new RetriableError('The webhook did not answer', { cause: error })
  } finally {
    clearTimeout(timer)
  }
  if (!response.ok) throw faultFor(response)
}
