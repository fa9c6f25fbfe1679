import { memoryBackend } from '../../runtime/cluster/memory-backend.ts'
import { validate } from '../../runtime/cluster/validation.ts'
import { readConnectorFile } from '../../runtime/worker/connector-file.ts'
import { readProperties } from '../../runtime/worker/properties.ts'
import { FatalError } from '../../sdk/index.ts'
import { serve } from '../serve.ts'
import { readWorkerFile } from '../worker-file.ts'

/** Connect's standalone mode takes the worker's properties as its first argument. */
async function isWorkerFile(path: string): Promise<boolean> {
  return /\.properties$/i.test(path) && !('connector.class' in (await readProperties(path)).values)
}

export async function run(paths: readonly string[], options: { readonly worker?: string }): Promise<void> {
  const [first = '', ...rest] = paths
  const leadsWithWorker = options.worker === undefined && rest.length > 0 && (await isWorkerFile(first))
  const setup = await readWorkerFile(leadsWithWorker ? first : options.worker, process.env)
  const connectors = await Promise.all((leadsWithWorker ? rest : paths).map(readConnectorFile))
  await serve(setup, {
    backend: () => memoryBackend,
    async check(worker) {
      const lines: string[] = []
      for (const [index, { name, config, locate }] of connectors.entries()) {
        lines.push(...(await validate(config, worker)).problems.map(locate))
        const isTaken = connectors.findIndex((other) => other.name === name) < index
        if (isTaken) lines.push(locate({ key: 'name', message: `An earlier file has a connector named ${name} too.` }))
      }
      if (lines.length > 0) throw new FatalError(lines.join('\n'))
    },
    async onStarted({ leader }) {
      const call = { signal: new AbortController().signal, isRepeat: false }
      for (const { name, config, target } of connectors) await leader.create(name, config, target, call)
    },
  })
}
