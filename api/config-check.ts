// The answer of `POST /check`. The console imports this too.
import type { Finding } from '../runtime/checks/finding.ts'

/** A key that the config may have. */
export interface Declared {
  readonly key: string
  readonly type: string
  readonly required: boolean
  readonly default_value: string | null
  readonly importance: string
  readonly documentation: string
  readonly group: string
  readonly choices: readonly string[]
  /** Whether it stands for every key that starts with it. */
  readonly is_prefix: boolean
}

export interface ConfigCheck {
  /** Whether a worker would take the config. It takes many that cannot work. */
  readonly accepted: boolean
  readonly findings: readonly Finding[]
  readonly settings: readonly Declared[]
}
