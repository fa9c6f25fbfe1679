import type { Provenance } from './batch.ts'

/** What went wrong, as plain data that can cross a thread boundary. */
export type Fault = {
  readonly name: string
  readonly message: string
  /** The stack, followed by those of its causes. */
  readonly trace: string
} & (
  | { readonly kind: 'retriable'; readonly afterMs?: number }
  | { readonly kind: 'bad-record'; readonly hint?: string }
  | { readonly kind: 'fatal'; readonly hint?: string }
)

export type FaultKind = Fault['kind']

// A registered symbol, so that an error from another copy of the SDK is still recognised.
const KIND = Symbol.for('penstock.fault')

/** An outage. The runtime backs off and tries again; no record is skipped and no offset moves. */
export class RetriableError extends Error {
  override readonly name: string = 'RetriableError'
  readonly [KIND] = 'retriable'
  /** How long the target asked us to wait. */
  readonly afterMs: number | undefined

  constructor(message: string, options: ErrorOptions & { afterMs?: number } = {}) {
    super(message, options)
    this.afterMs = options.afterMs
  }
}

/** The record itself is at fault. `errors.tolerance` decides between skipping it and failing the task. */
export class BadRecordError extends Error {
  override readonly name: string = 'BadRecordError'
  readonly [KIND] = 'bad-record'
  /** For a record that is well formed: what the operator should do so that the target takes it. */
  readonly hint: string | undefined

  constructor(message?: string, options: ErrorOptions & { hint?: string | undefined } = {}) {
    super(message, options)
    this.hint = options.hint
  }
}

/** Only a person can help. The task fails, and its trace starts with the hint. */
export class FatalError extends Error {
  override readonly name: string = 'FatalError'
  readonly [KIND] = 'fatal'
  /** What the operator should do. */
  readonly hint: string | undefined
  /**
   * From the `write` of a sink that stores its checkpoint: the record at which it stops. What comes before that
   * record's transaction is then written as a batch of its own, and the task fails only if the sink still stops.
   */
  readonly at: Provenance | undefined

  constructor(message: string, options: ErrorOptions & { hint?: string; at?: Provenance } = {}) {
    super(message, options)
    this.hint = options.hint
    this.at = options.at
  }
}

/** The kind that an error declares, or `undefined` for one that is not from this SDK. */
export function faultKind(error: unknown): FaultKind | undefined {
  return error instanceof Error ? (error as { [KIND]?: FaultKind })[KIND] : undefined
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error)
  // Node reports a refused connection to a name with several addresses as an AggregateError with no message.
  if (error.message === '' && error instanceof AggregateError) return error.errors.map(messageOf).join('; ')
  return error.message
}

function traceOf(error: unknown, causesLeft = 5): string {
  if (!(error instanceof Error)) return String(error)
  const frames = (error.stack ?? '').split('\n').filter((line) => line.startsWith('    at '))
  const own = [`${error.name}: ${messageOf(error)}`, ...frames].join('\n')
  return error.cause === undefined || causesLeft === 0
    ? own
    : `${own}\nCaused by: ${traceOf(error.cause, causesLeft - 1)}`
}

/** Describes anything that was thrown. An error that declares no kind gets `otherwise`. */
export function toFault(error: unknown, otherwise: FaultKind = 'fatal'): Fault {
  const facts = {
    name: error instanceof Error ? error.name : 'Error',
    message: messageOf(error),
    trace: traceOf(error),
  }
  const declared = faultKind(error)
  const { afterMs, hint } = declared === undefined ? {} : (error as { afterMs?: number; hint?: string })
  switch (declared ?? otherwise) {
    case 'retriable':
      return { ...facts, kind: 'retriable', ...(afterMs !== undefined && { afterMs }) }
    case 'bad-record':
      return { ...facts, kind: 'bad-record', ...(hint !== undefined && { hint }) }
    case 'fatal':
      return { ...facts, kind: 'fatal', ...(hint !== undefined && { hint }) }
  }
}
