import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ConnectApi } from './connect-api.ts'
import { Daemon } from './daemon.ts'
import { writeProperties, type Properties } from './java.ts'
import { answers, loopback } from './ports.ts'
import { scratch } from './scratch.ts'
import { workerProperties } from './worker-properties.ts'

export interface WorkerOptions {
  bootstrap: string
  port: number
  /** Workers with the same id form a cluster. A new one unless given. */
  groupId?: string
  /** Laid over the usual properties. */
  properties?: Properties
  env?: NodeJS.ProcessEnv
  /** What stands for `penstock` on the command line. The build in dist/ unless given. */
  command?: readonly [string, ...string[]]
}

export const builtEntry = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url))

/** A Penstock worker as a real process, and its REST API. It keeps its port and its properties across restarts. */
export class WorkerProcess extends ConnectApi {
  readonly groupId: string
  readonly port: number
  readonly daemon: Daemon
  readonly #folder = scratch('worker')
  readonly #propertiesFile = join(this.#folder.path, 'worker.properties')
  readonly #properties: Properties

  constructor({ bootstrap, port, groupId = `workers-${randomUUID()}`, properties, env, command }: WorkerOptions) {
    super(`http://${loopback}:${port}`)
    const [program, ...args] = command ?? [process.execPath, builtEntry]
    this.groupId = groupId
    this.port = port
    this.#properties = { ...workerProperties(bootstrap, groupId, port), ...properties }
    this.daemon = new Daemon({
      name: 'penstock',
      program,
      args: [...args, 'worker', this.#propertiesFile],
      cwd: this.#folder.path,
      env: { ...process.env, ...env },
      logFile: join(this.#folder.path, 'worker.log'),
      ready: () => answers(`${this.url}/health`),
    })
  }

  /** Resolves once `/health` says that it is up. */
  async start(): Promise<void> {
    await writeProperties(this.#propertiesFile, this.#properties)
    await this.daemon.start()
  }

  /** Sends SIGTERM and returns the exit code. */
  async stop(): Promise<number | null> {
    await this.daemon.stop()
    return this.daemon.exitCode
  }

  /** Sends SIGKILL and waits until it is gone. */
  kill(): Promise<void> {
    return this.daemon.kill()
  }

  /** Ends it for good and removes its files. */
  async close(): Promise<void> {
    await this.kill()
    await this.#folder.remove()
  }
}
