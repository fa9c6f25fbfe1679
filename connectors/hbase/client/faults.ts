import { BadRecordError, FatalError, RetriableError } from '../../../sdk/index.ts'

/** A table or family is not there. Resending does not help, but a reopened sink looks at the table afresh. */
export class MissingSchemaError extends RetriableError {}

/** Something that we set out to create is there already. */
export class AlreadyExistsError extends RetriableError {}

/** The user is known, and lacks a right. */
export class DeniedError extends FatalError {}

/** What a Java exception says. */
export interface RemoteException {
  readonly className: string
  readonly trace: string
  readonly doNotRetry?: boolean
}

const MAX_MESSAGE_LENGTH = 500

const REFUSED_CELL =
  /Cell.{0,80}exceeds limit of|with size \d+ exceeds limit|KeyValue size too large|Timestamp for KV out of range|ConstraintException/
const MISSING = /^(TableNotFound|NoSuchColumnFamily|NamespaceNotFound)Exception$/
const DENIED = /^(BadAuth|FatalConnection)Exception$/
/** These pass, though some of them are marked as not worth retrying. */
const PASSING =
  /Region|Stopped|NotRunning|PleaseHold|TableNotEnabled|FailedSanityCheck|UnknownScanner|Throttling|ResultTooLarge/

export const ACCESS_HINT = 'Check what this user may do in HBase. Kerberos is not supported.'

/** The start of a Java stack trace, without its frames. */
export function headlineOf(trace: string): string {
  return (trace.split(/\r?\n\s+at /, 1)[0] ?? '').replace(/\s+/g, ' ').trim().slice(0, MAX_MESSAGE_LENGTH)
}

/** Whether the trace blames what was written, rather than the cluster. */
export function refusesCell(trace: string): boolean {
  return REFUSED_CELL.test(trace)
}

export function classify({ className, trace, doNotRetry = false }: RemoteException): Error {
  const name = className.replace(/.*[.$]/, '')
  const headline = headlineOf(trace)
  const message = `HBase answered: ${headline.includes(name) ? headline : `${name}: ${headline}`}`
  if (MISSING.test(name)) return new MissingSchemaError(message)
  if (/^(NamespaceExist|TableExists|InvalidFamilyOperation)Exception$/.test(name)) {
    return new AlreadyExistsError(message)
  }
  if (name === 'AccessDeniedException') return new DeniedError(message, { hint: ACCESS_HINT })
  if (DENIED.test(name)) return new FatalError(message, { hint: ACCESS_HINT })
  if (refusesCell(trace)) return new BadRecordError(message)
  const isPermanent = !PASSING.test(name) && (doNotRetry || name === 'DoNotRetryIOException')
  return isPermanent ? new FatalError(message) : new RetriableError(message)
}
