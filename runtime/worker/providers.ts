import { realpath } from 'node:fs/promises'
import { basename, isAbsolute, join, relative, resolve, sep } from 'node:path'
import { ConfigError, keysUnder, messageOf, type ConfigProblem, type RawConfig } from '../../sdk/index.ts'
import { readProperties } from './properties.ts'
import type { Secrets } from './secrets.ts'
import { readTextFile } from './text-file.ts'

/** Looks up one placeholder. `undefined` leaves it as it is written, which is what Connect does. */
type Provider = (path: string, key: string) => Promise<string | undefined>

const PLACEHOLDER = /\$\{([^{}:]*):(?:([^{}:]*):)?([^{}]*)\}/g

function isInside(path: string, folder: string): boolean {
  const way = relative(folder, path)
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way)
}

/** Whether `allowed.paths` lets a file be read. Links are followed first, so that none leads out. */
async function isAllowed(path: string, parameters: RawConfig): Promise<boolean> {
  const allowed = (parameters['allowed.paths'] ?? '').split(',').filter((folder) => folder.trim() !== '')
  if (allowed.length === 0) return true
  const follow = (given: string): Promise<string> => realpath(given.trim()).catch(() => resolve(given.trim()))
  const [target, folders] = await Promise.all([follow(path), Promise.all(allowed.map(follow))])
  return folders.some((folder) => isInside(target, folder))
}

const PROVIDERS: Readonly<Record<string, (parameters: RawConfig, variables: NodeJS.ProcessEnv) => Provider>> = {
  FileConfigProvider: (parameters) => async (path, key) => {
    if (path === '' || !(await isAllowed(path, parameters))) return undefined
    const { values } = await readProperties(path)
    return Object.hasOwn(values, key) ? values[key] : undefined
  },
  DirectoryConfigProvider: (parameters) => async (path, key) => {
    const file = join(path, key)
    if (path === '' || basename(file) !== key || !(await isAllowed(file, parameters))) return undefined
    const exists = await realpath(file).then(Boolean, () => false)
    return exists ? (await readTextFile(file)).replace(/\r?\n$/, '') : undefined
  },
  EnvVarConfigProvider: (parameters, variables) => {
    const allowed = new RegExp(`^(?:${parameters['allowlist.pattern'] ?? '.*'})$`)
    return (_path, key) =>
      Promise.resolve(allowed.test(key) && Object.hasOwn(variables, key) ? variables[key] : undefined)
  },
}

/** Fills `${provider:[path:]key}` placeholders from the providers that `config.providers` lists. */
export class ConfigProviders {
  readonly #providers = new Map<string, Provider>()
  readonly #secrets: Secrets

  /** Throws a `ConfigError` for a provider that is listed and cannot be made. */
  constructor(workerProperties: RawConfig, variables: NodeJS.ProcessEnv, secrets: Secrets) {
    this.#secrets = secrets
    const problems: ConfigProblem[] = []
    const names = (workerProperties['config.providers'] ?? '').split(',').map((name) => name.trim())
    for (const name of names.filter(Boolean)) {
      const key = `config.providers.${name}.class`
      const simpleName = workerProperties[key]?.replace('org.apache.kafka.common.config.provider.', '') ?? ''
      try {
        const create = Object.hasOwn(PROVIDERS, simpleName) ? PROVIDERS[simpleName] : undefined
        if (create === undefined) throw new Error(`its class must be one of ${Object.keys(PROVIDERS).join(', ')}`)
        this.#providers.set(name, create(keysUnder(workerProperties, `config.providers.${name}.param.`), variables))
      } catch (error) {
        problems.push({ key, message: `The config provider "${name}" cannot be used: ${messageOf(error)}` })
      }
    }
    if (problems.length > 0) throw new ConfigError(problems)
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
    for (const [key, text] of this.#providers.size === 0 ? [] : resolved) {
      try {
        resolved.set(key, await this.#fill(text))
      } catch (error) {
        problems.push({ key, message: `The placeholder in ${key} cannot be resolved: ${messageOf(error)}` })
      }
    }
    return { resolved: Object.fromEntries(resolved), problems }
  }

  async #fill(text: string): Promise<string> {
    const found = new Map<string, string | undefined>()
    for (const [placeholder, provider = '', path = '', key = ''] of text.matchAll(PLACEHOLDER)) {
      if (found.has(placeholder)) continue
      const value = await this.#providers.get(provider)?.(path, key)
      if (value !== undefined) this.#secrets.add(value)
      found.set(placeholder, value)
    }
    return text.replace(PLACEHOLDER, (placeholder) => found.get(placeholder) ?? placeholder)
  }
}
