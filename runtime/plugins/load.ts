import type { Logger } from '../../sdk/index.ts'
import { PluginRegistry } from './registry.ts'

const LOAD_TIMEOUT_MS = 30_000

/**
 * The built-in plugins, and those that `plugin.path` leads to. A user's plugin that cannot be loaded is logged and
 * left out; only a built-in one makes this fail.
 *
 * @param timeoutMs How long one module may take to load.
 */
export async function loadPlugins(
  builtinModuleUrls: readonly string[],
  pluginPath: readonly string[],
  log: Logger,
  timeoutMs = LOAD_TIMEOUT_MS,
): Promise<PluginRegistry> {
  const builtIn = await PluginRegistry.load(builtinModuleUrls)
  if (pluginPath.length === 0) return builtIn
  const { addPluginPath } = await import('./plugin-path.ts')
  return addPluginPath(builtIn, pluginPath, log, timeoutMs)
}
