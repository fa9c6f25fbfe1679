import type { Logger } from '../../sdk/index.ts'
import { PluginRegistry, type Plugin, type PluginDefinition } from './registry.ts'

function namesOf(definition: PluginDefinition): string[] {
  return [definition.name, ...(definition.aliases ?? [])]
}

/** What a definition written in plain JavaScript may get wrong, and would break the lists of all plugins with. */
export function flawIn(definition: PluginDefinition): string | undefined {
  const { name, aliases = [], version = '', config, ...rest } = definition as unknown as Record<string, unknown>
  const { settings } = config as { settings?: Record<string, { read?: unknown } | null> }
  const method = definition.kind === 'sink' ? 'open' : 'create'
  if (name === '') return 'A definition has an empty name'
  if (typeof rest[method] !== 'function') return `${definition.name} has no ${method}()`
  if (typeof version !== 'string') return `The version of ${definition.name} must be a string`
  if (!Array.isArray(aliases) || aliases.some((alias) => typeof alias !== 'string')) {
    return `The aliases of ${definition.name} must be a list of strings`
  }
  if (!settings || Object.values(settings).some((setting) => typeof setting?.read !== 'function')) {
    return `The config of ${definition.name} must come from defineConfig, with settings such as string({ doc })`
  }
  return undefined
}

/** Adds a plugin, unless an earlier one has its name. Whoever came first keeps a name, so built-in plugins always do. */
export function admit(registry: PluginRegistry, plugin: Plugin, log: Logger): PluginRegistry {
  const { kind, name } = plugin.definition
  const names = namesOf(plugin.definition)
  const fields = { plugin: name, kind, version: plugin.version, module: plugin.moduleUrl }
  const describe = (other: Plugin): string => (other.builtIn ? `built-in ${other.definition.name}` : other.moduleUrl)

  const holder = registry.ofKind(kind).find(({ definition }) => namesOf(definition).some((one) => names.includes(one)))
  if (holder) {
    log.error({ ...fields, takenBy: describe(holder) }, 'Ignored a plugin, as another has its name')
    return registry
  }
  const extended = new PluginRegistry([...registry.all(), plugin])
  for (const shortName of names.map((one) => one.slice(one.lastIndexOf('.') + 1))) {
    const former = registry.find(kind, shortName)
    if (former && extended.find(kind, shortName) !== former) {
      log.warn({ ...fields, shortName, other: describe(former) }, 'Two plugins share a short name: use full names')
    }
  }
  log.info(fields, 'Loaded a plugin')
  return extended
}
