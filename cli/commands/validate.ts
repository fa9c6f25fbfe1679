import { validate as inspect, type Verdict } from '../../runtime/cluster/validation.ts'
import { parseConnector } from '../../runtime/config/connector.ts'
import { loadPlugins } from '../../runtime/plugins/load.ts'
import type { PluginRegistry } from '../../runtime/plugins/registry.ts'
import { inFile, readFields } from '../../runtime/worker/connector-file.ts'
import { asNewConnector } from '../../runtime/worker/documents.ts'
import { Logging } from '../../runtime/worker/logging.ts'
import { loadSetup } from '../../runtime/worker/setup.ts'
import { FatalError, type RawConfig } from '../../sdk/index.ts'
import { builtinModuleUrls } from '../builtins.ts'
import { containStrayErrors } from '../stray-errors.ts'
import type { Finding } from '../validate/finding.ts'
import { tryConnecting } from '../validate/try-connecting.ts'
import { ignoredConverterFindings, meantPlugin, unknownKeyFindings } from '../validate/typos.ts'

export interface ValidateOptions {
  readonly worker?: string
  readonly pluginPath?: string
  readonly connect?: boolean
}

/** A bare config may have no name, as in the body of `PUT /connectors/{name}/config`. */
function configOf(fields: Readonly<Record<string, unknown>>): RawConfig {
  const { name = 'unnamed', ...config } = fields
  return asNewConnector('config' in fields ? fields : { name, config }).config
}

function configFindings(config: RawConfig, verdict: Verdict, plugins: PluginRegistry): Finding[] {
  const problems = verdict.problems.map(({ key, message }): Finding => {
    const meant = meantPlugin(key, config, plugins)
    return { level: 'error', key, message: meant === undefined ? message : `${message}\nDid you mean "${meant}"?` }
  })
  const all = [...problems, ...unknownKeyFindings(verdict), ...ignoredConverterFindings(config)]
  return all.filter(({ message }, index) => all.findIndex((other) => other.message === message) === index)
}

/** Prints what a worker would say of a connector's file, and more. Throws if there is any error. */
export async function validate(path: string, options: ValidateOptions): Promise<void> {
  const pathVariable = options.pluginPath === undefined ? {} : { CONNECT_PLUGIN_PATH: options.pluginPath }
  const { settings, properties, providers, secrets } = await loadSetup(options.worker, {
    ...process.env,
    ...pathVariable,
  })
  const { fields, locate } = await readFields(path)
  const config = inFile(path, () => configOf(fields))
  const log = new Logging('WARN', secrets, process.stderr).logger('penstock.validate')
  containStrayErrors(log)
  const plugins = await loadPlugins(builtinModuleUrls, settings['plugin.path'], log)
  const environment = { plugins, properties }

  const verdict = await inspect(config, { providers, secrets, environment })
  const findings = configFindings(config, verdict, plugins)
  if (!('name' in fields)) {
    findings.push({ level: 'warning', key: 'name', message: 'There is no "name", which `penstock run` would need.' })
  }
  if (options.connect && verdict.problems.length === 0) {
    const connector = await parseConnector(await providers.resolve(config), environment)
    findings.push(...(await tryConnecting(connector, plugins, log)))
  }

  for (const { level, key, message } of findings) {
    const text = key === undefined ? message : locate({ key, message })
    console.log(`${level}: ${secrets.hide(text).replaceAll('\n', '\n  ')}`)
  }
  const errors = findings.filter(({ level }) => level === 'error').length
  if (errors > 0) throw new FatalError(`${path} has ${errors} ${errors === 1 ? 'error' : 'errors'}`)
  console.log(`${path} is valid`)
}
