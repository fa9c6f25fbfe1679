/** One thing that a check has found. An error means that the config will not work as it is written. */
export interface Finding {
  readonly level: 'error' | 'warning' | 'ok'
  /** The key that it concerns, if there is one. */
  readonly key?: string
  readonly message: string
}
