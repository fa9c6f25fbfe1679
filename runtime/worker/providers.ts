import {
  ConfigError,
  keysUnder,
  messageOf,
  type ConfigProblem,
  type ConfigProvider,
  type ConfigProviderContext,
  type ConfigProviderDefinition,
  type RawConfig,
} from '../../sdk/index.ts'
import { readProperties } from './properties.ts'
import type { Secrets } from './secrets.ts'
import { readTextFile } from './text-file.ts'

const PLACEHOLDER = /\$\{([^{}:]*):(?:([^{}:]*):)?([^{}]*)\}/g

/** Looks among the built-in plugins, and then in `pluginPath`. */
export type ProviderFinder = (
  className: string,
  pluginPath: readonly string[],
) => Promise<ConfigProviderDefinition | undefined>

const itemsOf = (text = ''): string[] =>
  text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean)

/**
 * Fills `${provider:[path:]key}` placeholders from the providers that `config.providers` lists. Each is made when a
 * placeholder first needs it, since a worker's file often lists Java classes that no config uses.
 */
export class ConfigProviders {
  readonly #properties: RawConfig
  readonly #context: ConfigProviderContext
  readonly #secrets: Secrets
  readonly #find: ProviderFinder
  readonly #names: readonly string[]
  readonly #made = new Map<string, Promise<ConfigProvider>>()

  constructor(workerProperties: RawConfig, variables: NodeJS.ProcessEnv, secrets: Secrets, find: ProviderFinder) {
    this.#properties = workerProperties
    this.#context = {
      variables,
      readText: readTextFile,
      readProperties: async (path) => (await readProperties(path)).values,
    }
    this.#secrets = secrets
    this.#find = find
    this.#names = itemsOf(workerProperties['config.providers'])
  }

  /** Reads the sources afresh. Throws a `ConfigError` that lists every key whose source cannot be read. */
  async resolve(config: RawConfig): Promise<RawConfig> {
    const { resolved, problems } = await this.resolveEach(config)
    if (problems.length > 0) throw new ConfigError(problems)
    return resolved
  }

  /** The same, but a key whose source cannot be read keeps its text, and is listed. */
  async resolveEach(config: RawConfig): Promise<{ resolved: RawConfig; problems: ConfigProblem[] }> {
    const problems: ConfigProblem[] = []
    const resolved = new Map(Object.entries(config))
    for (const [key, text] of this.#names.length === 0 ? [] : resolved) {
      try {
        resolved.set(key, await this.#fill(text))
      } catch (error) {
        problems.push({ key, message: `The placeholder in ${key} cannot be resolved: ${messageOf(error)}` })
      }
    }
    return { resolved: Object.fromEntries(resolved), problems }
  }

  #provider(name: string): Promise<ConfigProvider> {
    const made =
      this.#made.get(name) ??
      this.#make(name).catch((error: unknown) => {
        this.#made.delete(name)
        throw new Error(`The config provider "${name}" cannot be used: ${messageOf(error)}`)
      })
    this.#made.set(name, made)
    return made
  }

  async #make(name: string): Promise<ConfigProvider> {
    const prefix = `config.providers.${name}.`
    const className = this.#properties[`${prefix}class`]
    if (!className) throw new Error(`${prefix}class is not set`)
    const definition = await this.#find(className, itemsOf(this.#properties['plugin.path']))
    if (!definition) throw new Error(`${className} is not built in, and is no plugin in plugin.path`)
    return definition.create(definition.config.parse(keysUnder(this.#properties, `${prefix}param.`)), this.#context)
  }

  async #fill(text: string): Promise<string> {
    const found = new Map<string, string | undefined>()
    for (const [placeholder, provider = '', path = '', key = ''] of text.matchAll(PLACEHOLDER)) {
      if (found.has(placeholder) || !this.#names.includes(provider)) continue
      const value = await (await this.#provider(provider))(path, key)
      if (value !== undefined) this.#secrets.add(value)
      found.set(placeholder, value)
    }
    return text.replace(PLACEHOLDER, (placeholder) => found.get(placeholder) ?? placeholder)
  }
}
