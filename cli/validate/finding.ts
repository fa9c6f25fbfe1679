/** One line of the report. Any error makes the command fail. */
export interface Finding {
  readonly level: 'error' | 'warning' | 'ok'
  /** The key that it concerns, if there is one. */
  readonly key?: string
  readonly message: string
}
