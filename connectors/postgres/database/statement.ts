export type Row = readonly (string | null)[]

export interface Result {
  /** The rows that were written or returned. */
  readonly count: number
  readonly rows: readonly Row[]
}

/** What Postgres says about an error. */
export interface ServerError extends Error {
  /** The SQLSTATE. */
  readonly code: string
  readonly severity: string
  readonly detail?: string | undefined
  readonly where?: string | undefined
  /** Set if the error lies in the statement's own text. */
  readonly position?: string | undefined
  readonly table?: string | undefined
}

export interface Statement {
  readonly sql: string
  readonly values?: Row
  /** The data of a `COPY … FROM STDIN`. */
  readonly copy?: string
  /** Whether the same SQL will come again, so that it pays to keep it prepared. */
  readonly isReused?: boolean
  /** Sees the result once the round trip is over. What it throws fails the round trip. */
  readonly check?: (result: Result) => void
  /** Gives an error to throw in the place of one that this statement may well meet. */
  readonly explain?: (error: ServerError) => Error | undefined
}

/** Postgres refused a statement, and ran none after it. */
export class StatementError extends Error {
  override readonly name = 'StatementError'
  readonly server: ServerError
  /** The statement's place in its round trip. */
  readonly index: number

  constructor(server: ServerError, index: number) {
    super(server.message)
    this.server = server
    this.index = index
  }
}

export function isServerError(error: unknown): error is ServerError {
  return error instanceof Error && 'severity' in error && 'code' in error && typeof error.code === 'string'
}

export function hasState(error: unknown, ...states: string[]): error is StatementError {
  return error instanceof StatementError && states.includes(error.server.code)
}

export function command(sql: string): Statement {
  return { sql, isReused: true }
}
