// convict's formats for Connect's types. Its own would take `12abc` for 12, and `no` for true.
import convict from 'convict'

/** An entry of the worker's convict schema. */
export interface WorkerSetting<Value = unknown> {
  readonly format: string
  readonly doc: string
  readonly default: Value
  /** Whether the key is optional, in which case an empty value unsets it. */
  readonly nullable: boolean
  /** Other keys that mean the same. */
  readonly aliases?: readonly string[]
  readonly choices?: readonly string[]
}

interface Options<Parsed, Default> {
  readonly doc: string
  readonly default: Default
  readonly aliases?: readonly string[]
  readonly min?: number
  readonly max?: number
  /** Says what is wrong with a value, by returning a message or by throwing. */
  readonly check?: (value: Parsed) => string | undefined
}

type Rules = Options<unknown, unknown>
type Declare<Parsed> = <Default extends Parsed | null>(
  options: Options<Parsed, Default>,
) => WorkerSetting<Parsed | Extract<Default, null>>

/** @param coerce Gives text that it cannot read back as it is, for `problem` to find. */
function defineFormat<Parsed>(
  name: string,
  coerce: (text: string) => Parsed | string,
  problem: (value: Parsed | string, rules: Rules) => string | undefined = () => undefined,
): Declare<Parsed> {
  const format = `connect:${name}`
  const validate = (value: Parsed | string, rules: unknown): void => {
    const message = problem(value, rules as Rules) ?? (rules as Rules).check?.(value)
    if (message !== undefined) throw new Error(message)
  }
  convict.addFormat({ name: format, coerce, validate })
  return (options) => ({ ...options, format, nullable: options.default === null, default: options.default as never })
}

export const text = defineFormat<string>('string', (given) => given)

export const list = defineFormat<readonly string[]>('list', (given) => given.split(/\s*,\s*/).filter(Boolean))

export const boolean = defineFormat<boolean>(
  'boolean',
  (given) => (/^(true|false)$/i.test(given) ? given.toLowerCase() === 'true' : given),
  (value) => (typeof value === 'string' ? 'Expected value to be either true or false' : undefined),
)

export const int = defineFormat<number>(
  'int',
  (given) => (/^[+-]?\d+$/.test(given) ? Number(given) : given),
  (value, { min = -(2 ** 31), max = 2 ** 31 - 1 }) => {
    if (typeof value === 'string') return 'Not a number of type INT'
    if (value < min) return `Value must be at least ${min}`
    return value > max ? `Value must be no more than ${max}` : undefined
  },
)

/** One of a few words, in any letter case. The settings hold it as it is spelled here. */
export function oneOf<const Choice extends string, Default extends NoInfer<Choice> | null>(
  choices: readonly Choice[],
  options: Options<Choice, Default>,
): WorkerSetting<Choice | Extract<Default, null>> {
  const declare = defineFormat<Choice>(
    choices.join('|'),
    (given) => choices.find((choice) => choice.toLowerCase() === given.toLowerCase()) ?? given,
    (value) => (choices.includes(value as Choice) ? undefined : `String must be one of: ${choices.join(', ')}`),
  )
  return { ...declare(options), choices }
}
