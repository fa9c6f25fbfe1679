import { FatalError, messageOf } from '../faults.ts'
import { redactUrl } from './redact-url.ts'
import type { RawConfig, Setting } from './setting.ts'

export interface ConfigProblem {
  readonly key: string
  readonly message: string
}

/** A config that cannot be used, with everything that is wrong with it. */
export class ConfigError extends FatalError {
  override readonly name: string = 'ConfigError'
  readonly problems: readonly ConfigProblem[]

  constructor(problems: readonly ConfigProblem[]) {
    super(problems.map((problem) => problem.message).join('\n'), { hint: 'Correct the configuration.' })
    this.problems = problems
  }
}

export type Settings = Readonly<Record<string, Setting>>

type Parsed<S extends Settings> = { readonly [Key in keyof S]: S[Key] extends Setting<infer Type> ? Type : never }

export interface ConfigDefinition<Config = unknown> {
  readonly settings: Settings
  /** Reads the declared keys and ignores the rest. Throws a {@link ConfigError} that lists every wrong key. */
  parse(raw: RawConfig): Config
}

/** What a definition parses to, or a group of settings that is part of one. */
export type ConfigOf<Declared> =
  Declared extends ConfigDefinition<infer Config> ? Config : Declared extends Settings ? Parsed<Declared> : never

/** The keys that start with `prefix`, less the prefix. */
export function keysUnder(raw: RawConfig, prefix: string): RawConfig {
  return Object.fromEntries(
    Object.entries(raw)
      .filter(([key]) => key.startsWith(prefix) && key.length > prefix.length)
      .map(([key, value]) => [key.slice(prefix.length), value]),
  )
}

function readSetting(key: string, setting: Setting, raw: RawConfig, problems: ConfigProblem[]): unknown {
  if (setting.isPrefix) return keysUnder(raw, key)
  const givenKey = [key, ...setting.aliases].find((candidate) => Object.hasOwn(raw, candidate))
  const text = givenKey === undefined ? undefined : raw[givenKey]?.trim()
  if (text === undefined || (text === '' && setting.defaultValue === null)) {
    if (setting.defaultValue === undefined) {
      problems.push({ key, message: `Missing required configuration "${key}" which has no default value.` })
    }
    return setting.defaultValue
  }
  try {
    return setting.read(text)
  } catch (error) {
    const shown = setting.type === 'PASSWORD' ? '[hidden]' : redactUrl(text)
    problems.push({ key, message: `Invalid value ${shown} for configuration ${givenKey ?? key}: ${messageOf(error)}` })
    return undefined
  }
}

/**
 * Declares a plugin's settings.
 *
 * @param check Rules that span keys. It is asked once every key is valid by itself.
 */
export function defineConfig<S extends Settings>(
  settings: S,
  check?: (config: Parsed<S>, raw: RawConfig) => readonly ConfigProblem[],
): ConfigDefinition<Parsed<S>> & { readonly settings: S } {
  return {
    settings,
    parse(raw) {
      const problems: ConfigProblem[] = []
      const entries = Object.entries(settings).map(([key, setting]) => [key, readSetting(key, setting, raw, problems)])
      const config = Object.fromEntries(entries) as Parsed<S>
      if (problems.length === 0 && check) problems.push(...check(config, raw))
      if (problems.length > 0) throw new ConfigError(problems)
      return config
    },
  }
}
