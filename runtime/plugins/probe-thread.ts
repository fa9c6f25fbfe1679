// The thread in which a plugin module is imported first. It posts `null`, or the trace of what went wrong.
import { parentPort, workerData } from 'node:worker_threads'
import { toFault } from '../../sdk/index.ts'
import { importDefinitions } from './registry.ts'
import { prepareThread } from './resolve-sdk.ts'

await prepareThread()
try {
  await importDefinitions(workerData as string)
  // A promise that the module left rejected ends the thread before the next turn.
  setImmediate(() => parentPort?.postMessage(null))
} catch (error) {
  parentPort?.postMessage(toFault(error).trace)
}
