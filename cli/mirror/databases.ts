import { connectTo, Session, type Connect, type Side } from '../../connectors/postgres/verify/session.ts'
import { FatalError, messageOf } from '../../sdk/index.ts'

/** A command is ended by ending its process, which Postgres notices. */
export const NEVER: AbortSignal = new AbortController().signal

export function database(url: string, side: Side): Connect {
  try {
    return connectTo(url)
  } catch (error) {
    throw new FatalError(`--${side} must be a URL such as postgres://user@localhost/database. ${messageOf(error)}`)
  }
}

export function inDatabase<Answer>(
  url: string,
  side: Side,
  work: (session: Session) => Promise<Answer>,
): Promise<Answer> {
  return Session.use(database(url, side), side, NEVER, work)
}

export function wholeNumber(text: string, flag: string): number {
  if (/^\s*\d{1,6}\s*$/.test(text)) return Number(text)
  throw new FatalError(`${flag} must be a whole number from 0 to 999999`)
}
