import { messageOf, type ConfigDefinition, type ConfigProblem, type RawConfig, type Setting } from '../../sdk/index.ts'
import { nearest, type Nearest } from './nearest.ts'

/** One key of a connector's config, as Connect's validate route shows it. */
export interface InspectedKey {
  readonly key: string
  /** `null` for a key that nothing declares, and that is listed only for its errors. */
  readonly setting: Setting | null
  readonly group: string
  /** What the user gave, unmasked. */
  readonly value: string | undefined
  readonly errors: string[]
}

/** A key that nothing declares, and the declared key that is most like it. */
export interface UnknownKey {
  readonly key: string
  readonly nearest: Nearest | undefined
}

function problemsIn(error: unknown): readonly ConfigProblem[] | undefined {
  return error instanceof Error ? (error as { problems?: readonly ConfigProblem[] }).problems : undefined
}

/** Gathers the declared keys and the problems of one config, so that every wrong key is reported at once. */
export class Inspection {
  readonly #raw: RawConfig
  readonly #keys = new Map<string, InspectedKey>()

  constructor(raw: RawConfig) {
    this.#raw = raw
  }

  get keys(): InspectedKey[] {
    return [...this.#keys.values()]
  }

  get problems(): ConfigProblem[] {
    return this.keys.flatMap(({ key, errors }) => errors.map((message) => ({ key, message })))
  }

  /** The keys that the user gave and nothing declares. */
  get unknownKeys(): UnknownKey[] {
    const covers = ({ key, setting }: InspectedKey, given: string): boolean =>
      setting?.isPrefix ? given.startsWith(key) : given === key || (setting?.aliases.includes(given) ?? false)
    const { keys } = this
    return Object.keys(this.#raw)
      .filter((given) => !keys.some((inspected) => covers(inspected, given)))
      .map((key) => ({ key, nearest: nearest(key, this.#unsetKeys(key)) }))
  }

  refuse(key: string, message: string): void {
    this.#entry(key, null, 'Common').errors.push(message)
  }

  /** Records whatever a plugin threw about its keys under `prefix`. An error that names no key goes to `ownKey`. */
  refuseFor(error: unknown, prefix: string, ownKey: string): void {
    const problems = problemsIn(error)
    if (!problems) this.refuse(ownKey, `Invalid configuration for ${ownKey}: ${messageOf(error)}`)
    for (const { key, message } of problems ?? []) {
      this.refuse(prefix + key, prefix === '' ? message : `${message} (at ${prefix}${key})`)
    }
  }

  /** Parses `raw`, whose keys stand under `prefix` in the user's config. Gives `undefined` if any is wrong. */
  read<Config>(
    definition: ConfigDefinition<Config>,
    raw: RawConfig,
    { group, prefix = '', ownKey = 'connector.class' }: { group: string; prefix?: string; ownKey?: string },
  ): Config | undefined {
    for (const [key, setting] of Object.entries(definition.settings)) {
      if (setting.isForeign && !Object.keys(raw).some((given) => given.startsWith(key))) continue
      const aliases = setting.aliases.map((alias) => prefix + alias)
      this.#entry(prefix + key, { ...setting, aliases }, group)
    }
    try {
      return definition.parse(raw)
    } catch (error) {
      this.refuseFor(error, prefix, ownKey)
      return undefined
    }
  }

  /** The declared keys that are not set. A prefix stands for the key that `given` would be under it. */
  #unsetKeys(given: string): string[] {
    return this.keys
      .flatMap(({ key, setting }) => {
        if (!setting?.isPrefix) return setting ? [key, ...setting.aliases] : []
        const rest = given.split('.').slice(key.split('.').length - 1)
        return rest.length === 0 ? [] : [key + rest.join('.')]
      })
      .filter((key) => !Object.hasOwn(this.#raw, key))
  }

  #entry(key: string, setting: Setting | null, group: string): InspectedKey {
    const value = Object.hasOwn(this.#raw, key) ? this.#raw[key] : undefined
    const entry = this.#keys.get(key) ?? { key, setting, group, value, errors: [] }
    this.#keys.set(key, entry)
    return entry
  }
}
