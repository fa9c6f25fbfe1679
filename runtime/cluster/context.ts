import type { Environment } from '../config/environment.ts'
import type { TaskHost } from '../task/host.ts'
import type { WorkerIdentity } from '../worker/listeners.ts'
import type { Logging } from '../worker/logging.ts'
import type { WorkerSetup } from '../worker/setup.ts'

/** What the parts of one worker share. */
export interface WorkerContext extends WorkerSetup {
  readonly identity: WorkerIdentity
  readonly environment: Environment
  readonly logging: Logging
  readonly host: Pick<TaskHost, 'pool' | 'start' | 'readOffsets' | 'alterOffsets' | 'resetOffsets' | 'metrics'>
}
