import type {
  ConfigProviderDefinition,
  ConverterDefinition,
  ExtensionDefinition,
  PredicateDefinition,
  RawConfig,
  SinkDefinition,
  TransformDefinition,
} from '../../sdk/index.ts'
import { VERSION } from '../version.ts'

export interface DefinitionByKind {
  sink: SinkDefinition
  transform: TransformDefinition
  predicate: PredicateDefinition
  converter: ConverterDefinition
  extension: ExtensionDefinition
  'config-provider': ConfigProviderDefinition
}

export type PluginKind = keyof DefinitionByKind

export type PluginDefinition = DefinitionByKind[PluginKind]

export interface Plugin<Kind extends PluginKind = PluginKind> {
  readonly definition: DefinitionByKind[Kind]
  /** Where a pool thread imports it from. */
  readonly moduleUrl: string
  readonly version: string
  readonly builtIn: boolean
}

const KINDS: readonly string[] = [
  'sink',
  'transform',
  'predicate',
  'converter',
  'extension',
  'config-provider',
] satisfies PluginKind[]

function isDefinition(candidate: unknown): candidate is PluginDefinition {
  const { kind, name, config } = (candidate ?? {}) as { kind?: unknown; name?: unknown; config?: { parse?: unknown } }
  return typeof kind === 'string' && KINDS.includes(kind) && typeof name === 'string' && config?.parse !== undefined
}

/** The definitions that a module's default export holds. */
export async function importDefinitions(moduleUrl: string): Promise<PluginDefinition[]> {
  const module = (await import(moduleUrl)) as { default?: { default?: unknown } }
  // A module compiled to CommonJS keeps its default export one level further down.
  const definitions: unknown[] = [module.default?.default ?? module.default].flat()
  if (definitions.every(isDefinition)) return definitions
  throw new Error(
    'Its default export must be what defineSink, defineTransform, definePredicate or defineConverter returns, ' +
      'with a name and a config, or a list of those',
  )
}

/** `a.b.FileSinkConnector` also answers to `FileSinkConnector` and `FileSink`, as in Connect. */
function shortNames({ definition }: Plugin): string[] {
  return [definition.name, ...(definition.aliases ?? [])].flatMap((name) => {
    const lastPart = name.slice(name.lastIndexOf('.') + 1)
    return [lastPart, lastPart.replace(/(?<=.)(Connector|Converter|Transformation|Predicate)$/, '')]
  })
}

/** How many of a config's keys a plugin declares. One that it knows only by another spelling counts for less. */
function fit({ definition }: Plugin, config: RawConfig): number {
  const given = (key: string): boolean => Object.hasOwn(config, key)
  const settings = Object.entries(definition.config.settings)
  return settings.reduce((sum, [key, { aliases }]) => sum + (given(key) ? 2 : aliases.some(given) ? 1 : 0), 0)
}

/** A config with the keys that its sink supplies. */
export function withSinkDefaults(sink: Plugin<'sink'> | undefined, given: RawConfig): RawConfig {
  return { ...sink?.definition.connectorDefaults, ...sink?.definition.impliedKeys?.(given), ...given }
}

/** The plugins that a worker has, by the names that configs use. */
export class PluginRegistry {
  readonly #plugins: readonly Plugin[]

  constructor(plugins: readonly Plugin[]) {
    this.#plugins = plugins
  }

  /** Loads built-in modules. */
  static async load(moduleUrls: readonly string[]): Promise<PluginRegistry> {
    const modules = await Promise.all(
      moduleUrls.map(async (moduleUrl) =>
        (await importDefinitions(moduleUrl)).map((definition) => ({
          definition,
          moduleUrl,
          version: definition.version ?? VERSION,
          builtIn: true,
        })),
      ),
    )
    return new PluginRegistry(modules.flat())
  }

  all(): readonly Plugin[] {
    return this.#plugins
  }

  ofKind<Kind extends PluginKind>(kind: Kind): Plugin<Kind>[] {
    return this.#plugins.filter((plugin) => plugin.definition.kind === kind) as Plugin<Kind>[]
  }

  /** The plugin with this name or alias, or else all that have it as a short name. */
  named<Kind extends PluginKind>(kind: Kind, name: string): Plugin<Kind>[] {
    const candidates = this.ofKind(kind)
    const exact =
      candidates.find(({ definition }) => definition.name === name) ??
      candidates.find(({ definition }) => definition.aliases?.includes(name))
    return exact ? [exact] : candidates.filter((plugin) => shortNames(plugin).includes(name))
  }

  /** By its name, by an alias, or by a short name that only one plugin of the kind has. */
  find<Kind extends PluginKind>(kind: Kind, name: string): Plugin<Kind> | undefined {
    const [plugin, other] = this.named(kind, name)
    return other ? undefined : plugin
  }

  /**
   * The sink of a config. A short name such as `JdbcSinkConnector` was clear on a Java worker that had one such plugin,
   * so here the config's keys decide. There are several only if those fit them equally.
   */
  sinksFor(config: RawConfig): Plugin<'sink'>[] {
    const named = this.named('sink', config['connector.class']?.trim() ?? '')
    const best = Math.max(...named.map((sink) => fit(sink, config)))
    return named.filter((sink) => fit(sink, config) === best)
  }
}
