import { extname } from 'node:path'
import { Worker } from 'node:worker_threads'
import { toFault } from '../../sdk/index.ts'

const PROBE_THREAD = new URL(`./probe-thread${extname(import.meta.filename)}`, import.meta.url)
const PROBE_MEMORY_MB = 512
/** Node's exit code for a top-level await that nothing is left to settle. */
const UNSETTLED_AWAIT = 13

/**
 * Imports a module in a thread that is then thrown away, where spinning, exiting or eating memory harms nothing.
 * Gives what went wrong, or `null` if the module is safe to import in the main thread.
 */
export async function probe(moduleUrl: string, timeoutMs: number): Promise<string | null> {
  const thread = new Worker(PROBE_THREAD, {
    workerData: moduleUrl,
    resourceLimits: { maxOldGenerationSizeMb: PROBE_MEMORY_MB },
  })
  let timer: NodeJS.Timeout | undefined
  const problem = await new Promise<string | null>((resolve) => {
    timer = setTimeout(resolve, timeoutMs, `It did not finish loading within ${timeoutMs} ms`)
    thread.on('message', resolve)
    thread.on('error', (error) => resolve(toFault(error).trace))
    thread.on('exit', (code) => {
      resolve(code === UNSETTLED_AWAIT ? 'It awaits a promise that never settles' : `It called process.exit(${code})`)
    })
  })
  clearTimeout(timer)
  // Not awaited: a thread that is stuck in a system call ends only when the call does.
  thread.unref()
  void thread.terminate()
  return problem
}
