import { keysUnder, type RawConfig } from '../../sdk/index.ts'
import { clientPropertyProblems, forbiddenFiles } from '../kafka/index.ts'
import type { Inspection } from './inspection.ts'

type ClientRole = 'consumer' | 'producer' | 'admin'

/** `offsets` is for the offsets routes: the admin's properties, unless the consumer reads from other brokers. */
export type ClientConfigs = Readonly<Record<ClientRole | 'offsets', RawConfig>>

const POLICY_KEY = 'connector.client.config.override.policy'
const PRINCIPAL_KEYS = ['security.protocol', 'sasl.mechanism', 'sasl.jaas.config']
const TOKEN_ENDPOINT_KEY = 'sasl.oauthbearer.token.endpoint.url'

const isLoginKey = (key: string): boolean => key.startsWith('sasl.') && key !== 'sasl.mechanism'
const isSecurityKey = (key: string): boolean => /^(security|ssl|sasl)\./.test(key)

function overridePolicy(worker: RawConfig): { name: string; allows: (key: string) => boolean } {
  const given = worker[POLICY_KEY]?.trim() ?? 'All'
  const name = given.slice(given.lastIndexOf('.') + 1).replace('ConnectorClientConfigOverridePolicy', '')
  const allowlist = (worker['connector.client.config.override.allowlist'] ?? '').split(',').map((key) => key.trim())
  switch (name.toLowerCase()) {
    case 'all':
      return { name, allows: () => true }
    case 'principal':
      return { name, allows: (key) => PRINCIPAL_KEYS.includes(key) }
    case 'allowlist':
      return { name, allows: (key) => allowlist.includes(key) }
    default:
      // `None`, and any policy class of the user's own, whose rules we cannot know.
      return { name, allows: () => false }
  }
}

/**
 * The worker's own security settings reach a consumer or producer only if it has none of its own and talks to the same
 * brokers. In Connect such a client could not connect at all. No login of the worker's, prefixed or not, goes to brokers
 * or a token endpoint that the connector has chosen.
 */
function clientConfig(role: ClientRole, worker: RawConfig, overrides: RawConfig): RawConfig {
  const prefixed = keysUnder(worker, `${role}.`)
  const own = { ...prefixed, ...overrides }
  const brokers = worker['bootstrap.servers'] ?? 'localhost:9092'
  const sameBrokers = (own['bootstrap.servers'] ?? brokers) === brokers
  const inherits = sameBrokers && (role === 'admin' || !Object.keys(own).some(isSecurityKey))
  const inherited = Object.entries(worker).filter(([key]) => inherits && isSecurityKey(key))
  const base: RawConfig = { 'bootstrap.servers': brokers, ...Object.fromEntries(inherited), ...prefixed }
  const goesElsewhere = ['bootstrap.servers', TOKEN_ENDPOINT_KEY].some(
    (key) => key in overrides && overrides[key] !== base[key],
  )
  const lent = Object.entries(base).filter(([key]) => !(goesElsewhere && isLoginKey(key)))
  return { ...Object.fromEntries(lent), ...overrides }
}

/** Works out the properties of a connector's Kafka clients, and refuses overrides that are forbidden or wrong. */
export function inspectClients(raw: RawConfig, worker: RawConfig, inspection: Inspection): ClientConfigs {
  const policy = overridePolicy(worker)
  const inspect = (role: ClientRole): RawConfig => {
    const prefix = `${role}.override.`
    const overrides = keysUnder(raw, prefix)
    for (const key of Object.keys(overrides).filter((candidate) => !policy.allows(candidate))) {
      inspection.refuse(prefix + key, `The '${policy.name}' policy does not allow '${key}' to be overridden.`)
    }
    for (const { key, list } of forbiddenFiles(overrides, worker)) {
      inspection.refuse(prefix + key, `${prefix}${key} names a file that the worker's ${list} does not list.`)
    }
    const config = clientConfig(role, worker, overrides)
    if (Object.keys(overrides).length > 0) {
      for (const { key, message } of clientPropertyProblems(config)) {
        inspection.refuse(prefix + key, `${prefix}${key}: ${message}`)
      }
    }
    return config
  }
  const [consumer, producer, admin] = [inspect('consumer'), inspect('producer'), inspect('admin')]
  const offsets = admin['bootstrap.servers'] === consumer['bootstrap.servers'] ? admin : consumer
  return { consumer, producer, admin, offsets }
}
