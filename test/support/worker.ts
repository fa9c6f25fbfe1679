import { fileURLToPath } from 'node:url'
import type { Test } from 'tap'
import { builtEntry, WorkerProcess, type WorkerOptions } from '../../dev/services/penstock.ts'
import { freePort, sharedKafka } from './services.ts'
import { Hopeless, until, type WaitOptions } from './wait.ts'

const inCheckout = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

/** The V8 flags that `npm test` has given this file. */
const v8Flags = process.execArgv.slice(0, Math.max(0, process.execArgv.indexOf('--import')))

/** The `penstock` command: the build if `npm test` has just made it, else the sources, since dist/ may be stale. */
export const penstockCommand: [string, ...string[]] = process.env.PENSTOCK_BUILT
  ? [process.execPath, ...v8Flags, builtEntry]
  : [process.execPath, '--import', inCheckout('dev/typescript.mjs'), inCheckout('cli/main.ts')]

export class TestWorker extends WorkerProcess {
  /** All that it has written to stdout and stderr, across restarts. */
  log() {
    return this.daemon.log()
  }

  freeze() {
    this.daemon.signal('SIGSTOP')
  }

  thaw() {
    this.daemon.signal('SIGCONT')
  }

  /** SIGKILL, then a new process with the same properties. */
  async restart() {
    await this.kill()
    await this.start()
  }

  /** Like `until`, but gives up as soon as this worker ends or the connector fails, and then says why. */
  untilApplied<T>(connector: string, condition: () => T | Promise<T>, options: WaitOptions = {}) {
    const what = async () => [String(options.what ?? condition), await this.status(connector).catch(String)]
    return until(
      async () => {
        const failure = this.daemon.pid ? await this.failure(connector) : 'The worker has ended'
        if (failure) throw new Hopeless(failure)
        return condition()
      },
      { ...options, what },
    )
  }

  /** Waits until the connector has at least `count` tasks, all in this state, and returns them. */
  untilTasks(connector: string, state = 'RUNNING', count = 1) {
    const reached = async () => {
      const { tasks } = await this.status(connector)
      return tasks.length >= count && tasks.every((task) => task.state === state) && tasks
    }
    if (state !== 'FAILED') return this.untilApplied(connector, reached, { what: `tasks that are ${state}` })
    return until(reached, { what: async () => ['failed tasks', await this.status(connector).catch(String)] })
  }
}

/**
 * Starts a worker with a group, internal topics and a port of its own, on the shared Kafka unless told otherwise.
 * It is killed when the test ends, and the end of its log is shown if the test failed.
 */
export async function startWorker(t: Test, options: Partial<WorkerOptions> = {}): Promise<TestWorker> {
  const worker = new TestWorker({
    ...options,
    command: options.command ?? penstockCommand,
    bootstrap: options.bootstrap ?? sharedKafka().bootstrap,
    port: options.port ?? (await freePort()),
  })
  t.teardown(async () => {
    if (!t.passing()) console.error(`The worker at ${worker.url} logged:\n${worker.log().slice(-8000)}`)
    await worker.close()
  })
  await worker.start()
  return worker
}
