import { ConfigError, type RawConfig } from '../../sdk/index.ts'
import type { Environment } from '../config/environment.ts'
import { Inspection } from '../config/inspection.ts'
import { inspectStages } from '../config/stages.ts'
import type { PluginUse } from '../pipeline/plugin-use.ts'
import type { StagesSpec } from '../pipeline/stages.ts'
import { withSinkDefaults } from '../plugins/registry.ts'

/** Java's JsonConverter alters a value that does not fit its type, where ours refuses it unless it is lenient. */
function asInJava(use: PluginUse, { plugins }: Environment): PluginUse {
  const settings = plugins.find('converter', use.name)?.definition.config.settings ?? {}
  return use.builtIn && 'lenient' in settings ? { ...use, config: { lenient: 'true', ...use.config } } : use
}

/**
 * Reads only the converter, transform and predicate keys. They take the defaults of the sink, if the config names one
 * that the worker has, and otherwise Java's. Throws a `ConfigError` that lists every wrong key.
 */
export async function previewStages(config: RawConfig, environment: Environment): Promise<StagesSpec> {
  const [sink] = environment.plugins.sinksFor(config)
  const inspection = new Inspection(config)
  const raw = withSinkDefaults(sink, config)
  const stages = await inspectStages(raw, environment, inspection, !sink || (sink.definition.standsInForJava ?? false))
  if (!stages) throw new ConfigError(inspection.problems)
  if (sink) return stages
  return {
    ...stages,
    key: asInJava(stages.key, environment),
    value: asInJava(stages.value, environment),
    header: asInJava(stages.header, environment),
  }
}
