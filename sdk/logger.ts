type Log = ((message: string) => void) & ((fields: object, message: string) => void)

/** The worker's log. Users' text goes into `fields`; secrets go nowhere. */
export interface Logger {
  readonly debug: Log
  readonly info: Log
  readonly warn: Log
  readonly error: Log
}
