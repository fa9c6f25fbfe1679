import { FatalError, RetriableError } from '../../../sdk/index.ts'

export interface ServerError {
  readonly type?: string
  readonly reason?: string
  readonly caused_by?: ServerError
}

/** A refusal, of a whole request or of one item in it. */
export interface Refusal {
  readonly status: number
  readonly error: ServerError
}

/** The user is known, and lacks a privilege. */
export class DeniedError extends FatalError {}

export function isDenied({ status, error }: Refusal): boolean {
  return status === 403 && error.type !== 'cluster_block_exception'
}

export type Verdict = 'busy' | 'outage' | 'conflict' | 'bad-request' | 'fatal'

/** Nothing is wrong with the document, although some of these come with a 400 or a 429. */
const OUTAGES = new Set(['index_closed_exception', 'cluster_block_exception', 'index_not_found_exception'])

/** The index or the cluster is at fault, in a way that only a person can mend. */
const MISCONFIGURED =
  /no write index|only write ops with an op_type of create|maximum (\w+ )?shards open|pipeline with id .* does not exist|requires? _?routing|routing is required/i

export function judge({ status, error }: Refusal): Verdict {
  if (OUTAGES.has(error.type ?? '')) return 'outage'
  if (status === 429) return 'busy'
  if (status >= 500 || status === 408) return 'outage'
  if (status === 409) return 'conflict'
  if (status !== 400 && status !== 413) return 'fatal'
  // A parser's reason quotes the document, which may say anything.
  return !error.type?.endsWith('parsing_exception') && MISCONFIGURED.test(error.reason ?? '') ? 'fatal' : 'bad-request'
}

export function describeRefusal({ status, error }: Refusal): string {
  const causes: string[] = []
  for (let cause: ServerError | undefined = error; cause && causes.length < 3; cause = cause.caused_by) {
    causes.push([cause.type, cause.reason?.slice(0, 500)].filter(Boolean).join(': '))
  }
  return `${status} ${causes.join('; ')}`.trim()
}

export function readRefusal(status: number, body: string): Refusal {
  try {
    const { error, message } = JSON.parse(body) as { error?: ServerError | string | null; message?: string }
    return { status, error: error && typeof error === 'object' ? error : { reason: error ?? message ?? '' } }
  } catch {
    return { status, error: {} }
  }
}

/** The error for a refusal that no record is to blame for. */
export function errorFor(refusal: Refusal, what: string): Error {
  const message = `The search server refused ${what}: ${describeRefusal(refusal)}`
  const verdict = judge(refusal)
  if (verdict !== 'fatal' && verdict !== 'bad-request') return new RetriableError(message)
  const hint =
    refusal.status === 401 || refusal.status === 403
      ? "Check the connector's credentials, and their privileges."
      : 'Check connection.url, and how the index is set up.'
  return new (isDenied(refusal) ? DeniedError : FatalError)(message, { hint })
}
