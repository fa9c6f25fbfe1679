// Connectors as people write them: REST bodies, and the files of `penstock run`.
import { messageOf, parseJson, type RawConfig } from '../../sdk/index.ts'
import type { TargetState } from '../cluster/config-topic.ts'
import { Refusal } from '../cluster/refusal.ts'
import { lineAt } from './text-file.ts'

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g

export const invalid = (message: string): Refusal => new Refusal('invalid', message)

/** Reads JSON in which each number becomes the text that it was written as, so `1.50` and 64-bit offsets stay exact. */
export function parseDocument(source: string, firstLine = 1): unknown {
  const text = source.replace(/^\uFEFF/, '')
  if (text.trim() === '') throw invalid('Expected JSON, but found nothing')
  try {
    // Unlike JSON.parse, this limits nesting, always says where the fault is, and quotes none of the text.
    parseJson(text)
  } catch (error) {
    const located = messageOf(error).replace(/byte (\d+)/, (_, byte: string) => {
      const before = Buffer.from(text).subarray(0, Number(byte)).toString()
      return `line ${firstLine - 1 + lineAt(before, before.length)}`
    })
    throw invalid(located)
  }
  return JSON.parse(text.replace(STRING_OR_NUMBER, (token) => (token.startsWith('"') ? token : `"${token}"`)))
}

export function asObject(value: unknown, what: string): Readonly<Record<string, unknown>> {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    throw invalid(`${what} must be a JSON object`)
  return value as Record<string, unknown>
}

/** It may be given as text, which keeps a 64-bit offset exact. */
export function asWholeNumber(value: unknown, what: string, min: number, max: number | bigint): bigint {
  const text = typeof value === 'string' || typeof value === 'number' ? String(value).trim() : ''
  if (/^-?\d{1,19}$/.test(text) && BigInt(text) >= min && BigInt(text) <= max) return BigInt(text)
  throw invalid(`${what} must be a whole number from ${min} to ${max}`)
}

/** A config in which a value may be `null`. */
export function asPatch(value: unknown): Readonly<Record<string, string | null>> {
  const entries = Object.entries(asObject(value, 'The config')).map(([key, item]): [string, string | null] => {
    if (typeof item === 'boolean') return [key, String(item)]
    if (item === null || typeof item === 'string') return [key, item]
    throw invalid(`The value of "${key}" must be text, not a JSON array or object. Write a list as "a,b".`)
  })
  return Object.fromEntries(entries)
}

export function asConfig(value: unknown): RawConfig {
  const config = asPatch(value)
  const nulls = Object.keys(config).filter((key) => config[key] === null)
  if (nulls.length > 0) throw invalid(`Null value can not be supplied as the configuration value: ${nulls.join(', ')}`)
  return config as RawConfig
}

export function requireSameName(name: string, config: Readonly<Record<string, string | null>>): void {
  const own = config.name ?? name
  if (own !== name) {
    throw invalid(`Connector name configuration (${own}) doesn't match connector name in the URL (${name})`)
  }
}

export interface NewConnector {
  readonly name: string
  /** It holds the name too. */
  readonly config: RawConfig
  readonly target: TargetState
}

const TARGETS = new Map<string, TargetState>([
  ['RUNNING', 'STARTED'],
  ['PAUSED', 'PAUSED'],
  ['STOPPED', 'STOPPED'],
])

/** Reads `{name, config, initial_state}`. */
export function asNewConnector(value: unknown): NewConnector {
  const { name: givenName, config: givenConfig, initial_state: state, ...others } = asObject(value, 'The connector')
  const [unknown] = Object.keys(others)
  if (unknown !== undefined) throw invalid(`Unrecognized field "${unknown}". Expected name, config or initial_state.`)
  if (typeof givenName !== 'string') throw invalid('The connector needs a "name"')
  const name = givenName.trim()
  const config = asConfig(asObject(givenConfig, 'The connector\'s "config"'))
  requireSameName(name, config)
  const stateName = state ?? 'RUNNING'
  const target = typeof stateName === 'string' ? TARGETS.get(stateName.trim().toUpperCase()) : undefined
  if (target === undefined) throw invalid('"initial_state" must be RUNNING, PAUSED or STOPPED')
  return { name, config: { ...config, name }, target }
}
