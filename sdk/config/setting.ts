/** Connect's names for the types, as its REST API shows them. */
type SettingType = 'STRING' | 'INT' | 'LONG' | 'DOUBLE' | 'BOOLEAN' | 'LIST' | 'PASSWORD' | 'CLASS'

interface SettingOptions<Parsed, Default> {
  readonly doc: string
  /** Without one the key is required. `null` makes it optional. */
  readonly default?: Default
  readonly importance?: 'HIGH' | 'MEDIUM' | 'LOW'
  /** Other keys that mean the same. */
  readonly aliases?: readonly string[]
  /** Says what is wrong with a value that the user gave, by returning a message or by throwing. */
  readonly check?: (value: Parsed) => string | undefined
}

/** One key of a config. It feeds the types, the validation, the REST definitions and the reference page. */
export interface Setting<Parsed = unknown> {
  readonly type: SettingType
  readonly doc: string
  readonly importance: 'HIGH' | 'MEDIUM' | 'LOW'
  readonly aliases: readonly string[]
  /** `undefined` if the key is required. */
  readonly defaultValue: Parsed | undefined
  readonly choices?: readonly string[]
  /** Whether the key is a prefix that stands for a whole family of keys. */
  readonly isPrefix?: true
  /** Whether the key is declared only for the configs of a replaced plugin. Forms do not offer it. */
  readonly isForeign?: true
  /** Reads trimmed text. Throws an error whose message says what is wrong. */
  readonly read: (text: string) => Parsed
}

type Builder<Parsed, Extra = unknown> = <Default extends Parsed | null = Parsed>(
  options: SettingOptions<Parsed, Default> & Extra,
) => Setting<Parsed | Extract<NoInfer<Default>, null>>

function setting<Parsed, Default>(
  type: SettingType,
  options: SettingOptions<Parsed, Default>,
  parse: (text: string) => Parsed,
): Setting<Parsed | Extract<Default, null>> {
  return {
    type,
    doc: options.doc,
    importance: options.importance ?? (options.default === undefined ? 'HIGH' : 'MEDIUM'),
    aliases: options.aliases ?? [],
    defaultValue: options.default as Parsed | undefined,
    read: (text) => {
      const value = parse(text)
      const problem = options.check?.(value)
      if (problem !== undefined) throw new Error(problem)
      return value
    },
  }
}

interface Range {
  readonly min?: number
  readonly max?: number
}

function within(value: number, { min = -Infinity, max = Infinity }: Range): number {
  if (value < min) throw new Error(`Value must be at least ${min}`)
  if (value > max) throw new Error(`Value must be no more than ${max}`)
  return value
}

function wholeNumber(text: string, type: 'INT' | 'LONG'): number {
  const bits = type === 'INT' ? 32 : 64
  const fits = /^[+-]?\d{1,30}$/.test(text) && BigInt.asIntN(bits, BigInt(text)) === BigInt(text)
  if (!fits) throw new Error(`Not a number of type ${type}`)
  return Math.max(Number.MIN_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, Number(text)))
}

export const string: Builder<string> = (options) => setting('STRING', options, (text) => text)

/** Text that never shows in logs, errors or validation answers. */
export const secret: Builder<string> = (options) => setting('PASSWORD', options, (text) => text)

export const int: Builder<number, Range> = (options) =>
  setting('INT', options, (text) => within(wholeNumber(text, 'INT'), options))

/** For sizes and durations. Java's "no limit", 2^63 - 1, reads as the largest safe integer. */
export const long: Builder<number, Range> = (options) =>
  setting('LONG', options, (text) => within(wholeNumber(text, 'LONG'), options))

export const double: Builder<number, Range> = (options) =>
  setting('DOUBLE', options, (text) => {
    if (!/^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text)) throw new Error('Not a number of type DOUBLE')
    return within(Number(text), options)
  })

export const boolean: Builder<boolean> = (options) =>
  setting('BOOLEAN', options, (text) => {
    if (!/^(true|false)$/i.test(text)) throw new Error('Expected value to be either true or false')
    return text.toLowerCase() === 'true'
  })

/** Comma-separated items. Spaces around them, and empty ones, are dropped. */
export const list: Builder<readonly string[]> = (options) =>
  setting('LIST', options, (text): readonly string[] =>
    text
      .split(',')
      .map((item) => item.trim())
      .filter((item) => item !== ''),
  )

/** One of a few words, in any letter case. The config holds it as it is spelled here. */
export function oneOf<const Choice extends string, Default extends NoInfer<Choice> | null = Choice>(
  choices: readonly Choice[],
  options: SettingOptions<NoInfer<Choice>, Default>,
): Setting<NoInfer<Choice | Extract<Default, null>>> {
  const parse = (text: string): Choice => {
    const choice = choices.find((candidate) => candidate.toLowerCase() === text.toLowerCase())
    if (choice === undefined) throw new Error(`String must be one of: ${choices.join(', ')}`)
    return choice
  }
  return { ...setting('STRING', options, parse), choices }
}

/** Declared under a key that ends in a dot, it gathers every key with that prefix, less the prefix. */
export function prefixed(options: { readonly doc: string; readonly secret?: boolean }): Setting<RawConfig> {
  const refuse = (): RawConfig => {
    throw new Error('This is a prefix, so a name must follow it')
  }
  return {
    ...setting(options.secret ? 'PASSWORD' : 'STRING', { doc: options.doc, default: {} }, refuse),
    isPrefix: true,
  }
}

/** A config as users write it: flat keys, text values. */
export type RawConfig = Readonly<Record<string, string>>
