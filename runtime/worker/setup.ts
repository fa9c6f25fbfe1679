import { ConfigError, FatalError, type ConfigProblem, type RawConfig } from '../../sdk/index.ts'
import { resourceConfig } from '../config/environment.ts'
import { clientPropertyProblems } from '../kafka/index.ts'
import { withJavaOptions, withLoginFiles } from './java-options.ts'
import { readCredentials, type Credential } from './credentials.ts'
import { NO_PROPERTIES, readProperties, withVariables, type Properties } from './properties.ts'
import { ConfigProviders, type ProviderFinder } from './providers.ts'
import { Secrets } from './secrets.ts'
import { readSettings, type WorkerSettings } from './settings.ts'

/** Everything that a worker's properties say, checked. */
export interface WorkerSetup {
  readonly settings: WorkerSettings
  /** Every property, with placeholders resolved, and with `bootstrap.servers` and `group.id` always present. */
  readonly properties: RawConfig
  readonly credentials: readonly Credential[]
  readonly providers: ConfigProviders
  readonly secrets: Secrets
}

/**
 * The listener when `listeners` is not set. Container images still set the keys that it replaced. Configs hold passwords,
 * so other machines are let in only if the API is guarded, or the user has said how they reach it.
 */
function impliedListener(properties: RawConfig, isGuarded: boolean): RawConfig {
  const isReachedByOthers = isGuarded || Boolean(properties['rest.advertised.host.name'])
  const host = properties['rest.host.name'] ?? (isReachedByOthers ? '' : '127.0.0.1')
  return { listeners: `http://${host}:${properties['rest.port'] ?? '8083'}` }
}

async function check(given: Properties, providers: ConfigProviders, secrets: Secrets) {
  const resolved = await withLoginFiles(await providers.resolve(given.values))
  const problems: ConfigProblem[] = []
  const attempt = <Result>(read: () => Result): Result | undefined => {
    try {
      return read()
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error
      problems.push(...error.problems)
      return undefined
    }
  }
  const credentials = attempt(() => readCredentials(resolved))
  const settings = attempt(() => readSettings(impliedListener(resolved, Boolean(credentials?.length)), resolved))
  attempt(() => resourceConfig.parse(resolved))
  const { 'bootstrap.servers': servers, 'group.id': groupId } = settings ?? readSettings()
  const properties = { 'bootstrap.servers': servers, 'group.id': groupId, ...resolved }
  for (const { key, message } of clientPropertyProblems(properties))
    problems.push({ key, message: `${key}: ${message}` })
  if (settings && settings['heartbeat.interval.ms'] >= settings['session.timeout.ms']) {
    problems.push({ key: 'heartbeat.interval.ms', message: 'heartbeat.interval.ms must be below session.timeout.ms' })
  }
  if (!settings || !credentials || problems.length > 0) throw new ConfigError(problems)
  return { settings, properties, credentials, providers, secrets }
}

/** Reads the properties file, if there is one, and the `CONNECT_*` variables. Each wrong key is reported with its line. */
export async function loadSetup(
  file: string | undefined,
  variables: NodeJS.ProcessEnv,
  findProvider: ProviderFinder = () => Promise.resolve(undefined),
): Promise<WorkerSetup> {
  const written = file === undefined ? NO_PROPERTIES : await readProperties(file)
  const given = withVariables(withJavaOptions(written, variables), variables)
  const secrets = new Secrets()
  try {
    return await check(given, new ConfigProviders(given.values, variables, secrets, findProvider), secrets)
  } catch (error) {
    if (!(error instanceof ConfigError)) throw error
    const lines = error.problems.map(({ key, message }) =>
      [given.origins.get(key), secrets.hide(message)].filter(Boolean).join(': '),
    )
    throw new FatalError(lines.join('\n'))
  }
}
