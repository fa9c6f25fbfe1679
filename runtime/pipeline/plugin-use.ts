import { FatalError, type RawConfig } from '../../sdk/index.ts'
import { importDefinitions, type DefinitionByKind, type PluginKind } from '../plugins/registry.ts'

/** A plugin and its config, as plain data from which any thread can create it. */
export interface PluginUse {
  readonly moduleUrl: string
  readonly builtIn: boolean
  readonly name: string
  readonly config: RawConfig
}

/** Imports the plugin into this thread, and parses its config. */
export async function loadUse<Kind extends PluginKind>(
  kind: Kind,
  use: PluginUse,
): Promise<{ definition: DefinitionByKind[Kind]; config: unknown }> {
  if (!use.builtIn) await (await import('../plugins/resolve-sdk.ts')).prepareThread()
  const definitions = await importDefinitions(use.moduleUrl)
  const definition = definitions.find((candidate) => candidate.kind === kind && candidate.name === use.name)
  if (!definition) {
    throw new FatalError(`${use.moduleUrl} no longer holds ${use.name}`, { hint: 'Restart the worker.' })
  }
  return { definition: definition as DefinitionByKind[Kind], config: definition.config.parse(use.config) }
}
