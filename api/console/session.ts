import { createContext } from 'preact'
import { useContext } from 'preact/hooks'
import type { Refresh } from './live.ts'

/** What every page may need. */
export interface Session {
  readonly isAdmin: boolean
  readonly refresh: Refresh
  /** Says for a moment that something has been done. */
  readonly announce: (message: string) => void
}

export const SessionContext = createContext<Session>({
  isAdmin: false,
  refresh: () => Promise.resolve(),
  announce: () => undefined,
})

export const useSession = (): Session => useContext(SessionContext)
