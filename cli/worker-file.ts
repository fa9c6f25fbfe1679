import { loadPlugins } from '../runtime/plugins/load.ts'
import type { ProviderFinder } from '../runtime/worker/providers.ts'
import { loadSetup, type WorkerSetup } from '../runtime/worker/setup.ts'
import { builtinModuleUrls } from './builtins.ts'

const ignore = (): void => undefined
/** There is no log before the properties are read. Whatever is wrong in `plugin.path` is told when it is loaded again. */
const silent = { debug: ignore, info: ignore, warn: ignore, error: ignore }

/** Nobody can take a built-in plugin's name, so `plugin.path` is loaded only for others. */
export const findProvider: ProviderFinder = async (className, pluginPath) => {
  const among = async (path: readonly string[]): ReturnType<ProviderFinder> =>
    (await loadPlugins(builtinModuleUrls, path, silent)).find('config-provider', className)?.definition
  return (await among([])) ?? among(pluginPath)
}

/** Reads a worker's properties, whose placeholders may need any plugin. */
export function readWorkerFile(file: string | undefined, variables: NodeJS.ProcessEnv): Promise<WorkerSetup> {
  return loadSetup(file, variables, findProvider)
}
