import { Refusal } from '../runtime/cluster/refusal.ts'
import { ConfigError, faultKind } from '../sdk/index.ts'

/** An answer that has to do with HTTP alone. */
export class HttpError extends Error {
  override readonly name: string = 'HttpError'
  readonly statusCode: number

  constructor(statusCode: number, message: string) {
    super(message)
    this.statusCode = statusCode
  }
}

const REFUSALS: Readonly<Record<Refusal['reason'], number>> = {
  invalid: 400,
  forbidden: 403,
  missing: 404,
  exists: 409,
}

export function statusOf(error: unknown): number {
  if (error instanceof Refusal) return REFUSALS[error.reason]
  if (error instanceof ConfigError || faultKind(error) === 'bad-record') return 400
  const { statusCode, code } = (error ?? {}) as { statusCode?: unknown; code?: unknown }
  const isOursOrFastifys = error instanceof HttpError || String(code).startsWith('FST_')
  return isOursOrFastifys && typeof statusCode === 'number' ? statusCode : 500
}
