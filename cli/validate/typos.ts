import { distance } from 'fastest-levenshtein'
import type { Verdict } from '../../runtime/cluster/validation.ts'
import type { PluginKind, PluginRegistry } from '../../runtime/plugins/registry.ts'
import type { RawConfig } from '../../sdk/index.ts'
import type { Finding } from './finding.ts'

const MOST_EDITS = 2

const PLUGIN_KEYS: readonly (readonly [RegExp, PluginKind])[] = [
  [/^connector\.class$/, 'sink'],
  [/^(key|value|header)\.converter$/, 'converter'],
  [/^transforms\..+\.type$/, 'transform'],
  [/^predicates\..+\.type$/, 'predicate'],
]

/** Neither letter case nor the choice of separator counts as an edit. */
function plain(word: string): string {
  return word.toLowerCase().replace(/[\s._-]/g, '')
}

/** The candidate that `given` is most likely a slip for, if any is near enough. */
export function nearest(given: string, candidates: readonly string[]): string | undefined {
  const word = plain(given)
  const allowed = word.length < 5 ? 1 : MOST_EDITS
  return candidates
    .filter((candidate) => Math.abs(plain(candidate).length - word.length) <= allowed)
    .map((candidate) => ({ candidate, edits: distance(word, plain(candidate)) }))
    .filter(({ edits }) => edits <= allowed)
    .sort((a, b) => a.edits - b.edits)[0]?.candidate
}

/** The declared keys that are not set. A prefix stands for the key that `given` would be under it. */
function unsetKeys(given: string, raw: RawConfig, { keys }: Verdict): string[] {
  return keys
    .flatMap(({ key, setting }) => {
      if (!setting?.isPrefix) return setting ? [key, ...setting.aliases] : []
      const rest = given.split('.').slice(key.split('.').length - 1)
      return rest.length === 0 ? [] : [key + rest.join('.')]
    })
    .filter((key) => !Object.hasOwn(raw, key))
}

/** A worker passes over an unknown key. One that looks like a slip is an error here, as a setting is being lost. */
export function unknownKeyFindings(raw: RawConfig, verdict: Verdict): Finding[] {
  return verdict.unknownKeys.flatMap((key): Finding[] => {
    const meant = nearest(key, unsetKeys(key, raw, verdict))
    const unknown = `Unknown key ${JSON.stringify(key)}`
    if (meant !== undefined) return [{ level: 'error', key, message: `${unknown}. Did you mean "${meant}"?` }]
    // With no sink, nothing says which keys are its own.
    return verdict.sink ? [{ level: 'warning', key, message: `${unknown}. A worker will pass it over.` }] : []
  })
}

/** Connect's trap: a converter's settings count only if the connector also names the converter. */
export function ignoredConverterFindings(raw: RawConfig): Finding[] {
  return Object.keys(raw).flatMap((key): Finding[] => {
    const converterKey = /^(?:key|value|header)\.converter(?=\.)/.exec(key)?.[0]
    if (converterKey === undefined || raw[converterKey]?.trim()) return []
    return [
      { level: 'warning', key, message: `${JSON.stringify(key)} has no effect unless "${converterKey}" is set too.` },
    ]
  })
}

/** For a key that names a plugin that is not there: the plugin that was probably meant. */
export function meantPlugin(key: string, raw: RawConfig, plugins: PluginRegistry): string | undefined {
  const kind = PLUGIN_KEYS.find(([pattern]) => pattern.test(key))?.[1]
  const given = raw[key]?.trim()
  if (kind === undefined || given === undefined || plugins.find(kind, given)) return undefined
  const names = plugins.ofKind(kind).flatMap(({ definition }) => [definition.name, ...(definition.aliases ?? [])])
  const shortNames = names.map((name) => name.slice(name.lastIndexOf('.') + 1))
  return nearest(given, [...names, ...shortNames.filter((name) => plugins.find(kind, name))])
}
