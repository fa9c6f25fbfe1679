import type { Verdict } from '../cluster/validation.ts'
import { slipFor } from '../config/nearest.ts'
import type { PluginKind, PluginRegistry } from '../plugins/registry.ts'
import type { RawConfig } from '../../sdk/index.ts'
import type { Finding } from './finding.ts'

const PLUGIN_KEYS: readonly (readonly [RegExp, PluginKind])[] = [
  [/^connector\.class$/, 'sink'],
  [/^(key|value|header)\.converter$/, 'converter'],
  [/^transforms\..+\.type$/, 'transform'],
  [/^predicates\..+\.type$/, 'predicate'],
]

/** A worker ignores an unknown key. One that looks like a slip is an error here, as a setting is being lost. */
export function unknownKeyFindings({ unknownKeys, sink }: Verdict): Finding[] {
  return unknownKeys.flatMap(({ key, nearest: meant }): Finding[] => {
    const unknown = `Unknown key ${JSON.stringify(key)}`
    if (meant?.isSlip) return [{ level: 'error', key, message: `${unknown}. Did you mean "${meant.name}"?` }]
    const message = `${unknown}. A worker will ignore it.${meant ? ` The nearest known key is "${meant.name}".` : ''}`
    // With no sink, nothing says which keys are its own.
    return sink ? [{ level: 'warning', key, message }] : []
  })
}

/** Connect's trap: a converter's settings count only if the connector also names the converter. */
export function ignoredConverterFindings(raw: RawConfig): Finding[] {
  return Object.keys(raw).flatMap((key): Finding[] => {
    const converterKey = /^(?:key|value|header)\.converter(?=\.)/.exec(key)?.[0]
    if (converterKey === undefined || raw[converterKey]?.trim()) return []
    if (converterKey !== 'header.converter' && raw['input.data.format']?.trim()) return []
    return [
      {
        level: 'warning',
        key,
        message: `${JSON.stringify(key)} has no effect unless "${converterKey}" is set too.\nWithout that, the worker's converter is used, with the worker's settings.`,
      },
    ]
  })
}

export function pluginKindAt(key: string): PluginKind | undefined {
  return PLUGIN_KEYS.find(([pattern]) => pattern.test(key))?.[1]
}

/** For a key that names a plugin that is not there: the plugin that was probably meant. */
export function meantPlugin(key: string, raw: RawConfig, plugins: PluginRegistry): string | undefined {
  const kind = pluginKindAt(key)
  const given = raw[key]?.trim()
  if (kind === undefined || given === undefined || plugins.named(kind, given).length > 0) return undefined
  const names = plugins.ofKind(kind).flatMap(({ definition }) => [definition.name, ...(definition.aliases ?? [])])
  const shortNames = names.map((name) => name.slice(name.lastIndexOf('.') + 1))
  return slipFor(given, [...names, ...shortNames])
}
