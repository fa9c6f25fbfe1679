import type { CheckId } from '../driver.ts'
import type { Trial } from '../trial.ts'

export interface Check {
  readonly id: CheckId
  /** The promise, as it reads after "the sink". */
  readonly promise: string
  run(trial: Trial): Promise<void>
}
