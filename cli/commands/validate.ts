import { checkConfig } from '../../runtime/checks/check-config.ts'
import type { Finding } from '../../runtime/checks/finding.ts'
import { loadPlugins } from '../../runtime/plugins/load.ts'
import { inFile, readFields } from '../../runtime/worker/connector-file.ts'
import { asNewConnector } from '../../runtime/worker/documents.ts'
import { Logging } from '../../runtime/worker/logging.ts'
import { FatalError, type RawConfig } from '../../sdk/index.ts'
import { builtinModuleUrls } from '../builtins.ts'
import { containStrayErrors } from '../stray-errors.ts'
import { readWorkerFile } from '../worker-file.ts'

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

/** Prints what a worker would say of a connector's file, and more. Throws if there is any error. */
export async function validate(path: string, options: ValidateOptions): Promise<void> {
  const pathVariable = options.pluginPath === undefined ? {} : { CONNECT_PLUGIN_PATH: options.pluginPath }
  const { settings, properties, providers, secrets } = await readWorkerFile(options.worker, {
    ...process.env,
    ...pathVariable,
  })
  const { fields, locate } = await readFields(path)
  const config = inFile(path, () => configOf(fields))
  const log = new Logging('WARN', secrets, process.stderr).logger('penstock.validate')
  containStrayErrors(log)
  const plugins = await loadPlugins(builtinModuleUrls, settings['plugin.path'], log)
  const environment = { plugins, properties }

  const connects = options.connect ?? false
  const { written, tried } = await checkConfig(config, { providers, secrets, environment }, { connects, log })
  const findings: Finding[] = [...written]
  if (!('name' in fields)) {
    findings.push({ level: 'warning', key: 'name', message: 'There is no "name", which `penstock run` would need.' })
  }
  // No line of the file need be at fault for what Kafka or the target says.
  findings.push(...tried.map(({ level, message }) => ({ level, message })))

  for (const { level, key, message } of findings) {
    const text = key === undefined ? message : locate({ key, message })
    console.log(`${level}: ${secrets.hide(text).replaceAll('\n', '\n  ')}`)
  }
  const errors = findings.filter(({ level }) => level === 'error').length
  if (errors > 0) throw new FatalError(`${path} has ${errors} ${errors === 1 ? 'error' : 'errors'}`)
  console.log(`${path} is valid`)
}
