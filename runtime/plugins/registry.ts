import type {
  ConverterDefinition,
  ExtensionDefinition,
  PredicateDefinition,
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

const KINDS: readonly string[] = ['sink', 'transform', 'predicate', 'converter', 'extension'] satisfies PluginKind[]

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

  /** By its name, by an alias, or by a short name that only one plugin of the kind has. */
  find<Kind extends PluginKind>(kind: Kind, name: string): Plugin<Kind> | undefined {
    const candidates = this.ofKind(kind)
    const exact =
      candidates.find(({ definition }) => definition.name === name) ??
      candidates.find(({ definition }) => definition.aliases?.includes(name))
    if (exact) return exact
    const byShortName = candidates.filter((plugin) => shortNames(plugin).includes(name))
    return byShortName.length === 1 ? byShortName[0] : undefined
  }
}
