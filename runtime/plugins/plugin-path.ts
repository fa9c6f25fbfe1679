import { basename } from 'node:path'
import { toFault, type Logger } from '../../sdk/index.ts'
import { contained } from '../task/containment.ts'
import { admit, flawIn } from './admission.ts'
import { discover, type PluginModule } from './discover.ts'
import { probe } from './probe.ts'
import { importDefinitions, type Plugin, type PluginRegistry } from './registry.ts'
import { prepareThread } from './resolve-sdk.ts'

const MODULES_AT_ONCE = 4

function reportFailure(log: Logger, path: string, reason: string): void {
  log.error({ path, reason }, 'A plugin failed to load')
}

/** The modules on the path, each once, however many ways lead to it. */
async function findModules(pluginPath: readonly string[], log: Logger): Promise<PluginModule[]> {
  const modules = new Map<string, PluginModule>()
  for (const location of pluginPath) {
    const findings = await discover(location)
    const java = findings.filter((finding) => finding.is === 'java').map(({ path }) => basename(path))
    if (java.length > 0) log.info({ path: location, java }, 'Ignored Java plugins, which cannot run here')
    if (findings.length === 0) log.warn({ path: location }, 'An entry of plugin.path holds no plugins')
    for (const finding of findings) {
      if (finding.is === 'broken') reportFailure(log, finding.path, finding.reason)
      if (finding.is === 'module' && !modules.has(finding.moduleUrl)) modules.set(finding.moduleUrl, finding)
    }
  }
  return [...modules.values()]
}

/** Gives the module's plugins, or the reason why there are none. */
async function loadModule({ moduleUrl, version }: PluginModule, timeoutMs: number): Promise<Plugin[] | string> {
  const problem = await probe(moduleUrl, timeoutMs)
  if (problem !== null) return problem
  await prepareThread()
  let timer: NodeJS.Timeout | undefined
  const overdue = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(reject, timeoutMs, new Error(`It did not finish loading within ${timeoutMs} ms`))
  })
  try {
    const definitions = await Promise.race([importDefinitions(moduleUrl), overdue])
    return (
      definitions.map(flawIn).find((flaw) => flaw !== undefined) ??
      definitions.map((definition) => ({
        definition,
        moduleUrl,
        version: definition.version ?? version ?? 'unknown',
        builtIn: false,
      }))
    )
  } catch (error) {
    return toFault(error).trace
  } finally {
    clearTimeout(timer)
  }
}

/** Adds the plugins on the path in its order, so that every worker settles a clash of names the same way. */
export async function addPluginPath(
  builtIn: PluginRegistry,
  pluginPath: readonly string[],
  log: Logger,
  timeoutMs: number,
): Promise<PluginRegistry> {
  const modules = await findModules(pluginPath, log)
  const loaded = new Map<PluginModule, Plugin[]>()
  const queue = modules.values()
  const loadRest = async (): Promise<void> => {
    for (const module of queue) {
      const onStray = (error: unknown): void =>
        log.error({ path: module.path, reason: toFault(error).trace }, "A plugin's module left an error unhandled")
      const outcome = await contained(onStray, () => loadModule(module, timeoutMs))
      if (typeof outcome === 'string') reportFailure(log, module.path, outcome)
      else loaded.set(module, outcome)
    }
  }
  await Promise.all(Array.from({ length: MODULES_AT_ONCE }, loadRest))
  return modules
    .flatMap((module) => loaded.get(module) ?? [])
    .reduce((registry, plugin) => admit(registry, plugin, log), builtIn)
}
