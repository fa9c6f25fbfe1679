import type { Logger, RawConfig } from '../../sdk/index.ts'
import type { WorkerContext } from '../cluster/context.ts'
import { validate, type Verdict } from '../cluster/validation.ts'
import { parseConnector } from '../config/connector.ts'
import type { Finding } from './finding.ts'
import { tryConnecting } from './try-connecting.ts'
import { ignoredConverterFindings, meantPlugin, unknownKeyFindings } from './typos.ts'

export interface CheckedConfig {
  readonly verdict: Verdict
  /** What the text of the config shows: all that a worker would refuse, and slips that it would ignore. */
  readonly written: readonly Finding[]
  /** What Kafka and the target say. They are asked only about a config that a worker would take. */
  readonly tried: readonly Finding[]
}

/** The messages may quote secrets. */
export async function checkConfig(
  config: RawConfig,
  checker: Pick<WorkerContext, 'providers' | 'secrets' | 'environment'>,
  { connects, log }: { readonly connects: boolean; readonly log: Logger },
): Promise<CheckedConfig> {
  const { providers, environment } = checker
  const verdict = await validate(config, checker)
  const problems = verdict.problems.map(({ key, message }): Finding => {
    const meant = meantPlugin(key, config, environment.plugins)
    return { level: 'error', key, message: meant === undefined ? message : `${message}\nDid you mean "${meant}"?` }
  })
  const all = [...problems, ...unknownKeyFindings(verdict), ...ignoredConverterFindings(config)]
  const written = all.filter(({ message }, index) => all.findIndex((other) => other.message === message) === index)
  if (!connects || problems.length > 0) return { verdict, written, tried: [] }
  const connector = await parseConnector(await providers.resolve(config), environment)
  return { verdict, written, tried: await tryConnecting(connector, environment.plugins, log) }
}
