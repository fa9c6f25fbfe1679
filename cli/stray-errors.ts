import { blameStrayError } from '../runtime/task/containment.ts'
import type { Logger } from '../sdk/index.ts'

/** What a plugin leaves unhandled fails its own task. Of the rest, only an exception leaves the state in doubt. */
export function containStrayErrors(log: Logger): void {
  process.on('unhandledRejection', (error) => {
    if (!blameStrayError(error)) log.error({ error }, 'A promise was rejected and nothing handled it')
  })
  process.on('uncaughtException', (error) => {
    if (blameStrayError(error)) return
    log.error({ error }, 'Stopping at once, on an exception that nothing caught')
    process.exit(1)
  })
}
