import {
  int,
  list,
  prefixed,
  secret,
  string,
  type ConfigOf,
  type ConfigProblem,
  type RawConfig,
} from '../../sdk/index.ts'
import { parseAddress } from './client/address.ts'
import { pairsOf } from './names.ts'

export const DEFAULT_MASTER_PORT = 16_000

function checkAddresses(addresses: readonly string[]): undefined {
  for (const address of addresses) parseAddress(address, DEFAULT_MASTER_PORT)
}

function urlProblem(text: string): string | undefined {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (!url || !/^https?:$/.test(url.protocol)) return 'Expected an http:// or https:// URL'
  return url.username || url.password ? 'Give the user in hbase.rest.username and hbase.rest.password' : undefined
}

export const connectionSettings = {
  'hbase.zookeeper.quorum': list({
    doc: "The hosts of the cluster's ZooKeeper, each with an optional port.",
    default: [],
    importance: 'HIGH',
    check: checkAddresses,
  }),
  'hbase.zookeeper.property.clientPort': int({ doc: 'Their port.', default: 2181, min: 1, max: 65_535 }),
  'zookeeper.znode.parent': string({
    doc: "HBase's node in ZooKeeper.",
    default: '/hbase',
    check: (path) => (path.startsWith('/') ? undefined : 'Expected a path that starts with /'),
  }),
  'hbase.client.bootstrap.servers': list({
    doc: 'In place of ZooKeeper: `host:port` of masters, or from HBase 2.5 of region servers.',
    default: [],
    importance: 'HIGH',
    check: checkAddresses,
  }),
  'hbase.address.rewrites': list({
    doc: '`host:port=host:port` pairs, for servers that cannot be reached at the address that they advertise.',
    default: [],
    importance: 'LOW',
    check: (items) =>
      void pairsOf(items)
        .flat()
        .map((address) => parseAddress(address)),
  }),
  'hbase.user': string({ doc: "The user, under HBase's simple authentication.", default: 'penstock' }),
  'hbase.rpc.timeout': int({ doc: 'How long one call may take, in milliseconds.', default: 60_000, min: 1 }),
  'hbase.client.operation.timeout': int({
    doc: 'For how many milliseconds the failed part of a write is resent, before the whole write is tried again.',
    default: 120_000,
    min: 0,
  }),
  'hbase.client.keyvalue.maxsize': int({
    doc: 'The largest cell in bytes, with its row and column. A larger one is a bad record. 0 leaves it to the server.',
    default: 10 * 1024 * 1024,
    min: 0,
  }),
  'hbase.rest.url': string({
    doc: "In place of HBase's own protocol: the URL of its REST gateway.",
    default: null,
    check: urlProblem,
  }),
  'hbase.rest.username': string({ doc: 'The user, for Basic authentication at the gateway.', default: null }),
  'hbase.rest.password': secret({ doc: "That user's password.", default: null }),
  'hbase.rest.ssl.': prefixed({ doc: "Kafka's `ssl.*` keys, such as `truststore.location`.", secret: true }),
}

export type ConnectionConfig = ConfigOf<typeof connectionSettings>

export function connectionProblems(config: ConnectionConfig, raw: RawConfig): ConfigProblem[] {
  const problems: ConfigProblem[] = []
  const ways = [config['hbase.zookeeper.quorum'], config['hbase.client.bootstrap.servers'], config['hbase.rest.url']]
  if (ways.filter((way) => way !== null && way.length > 0).length !== 1) {
    const message = 'Set exactly one of hbase.zookeeper.quorum, hbase.client.bootstrap.servers and hbase.rest.url.'
    problems.push({ key: 'hbase.zookeeper.quorum', message })
  }
  if (config['hbase.rest.password'] !== null && config['hbase.rest.username'] === null) {
    problems.push({ key: 'hbase.rest.username', message: 'hbase.rest.password needs hbase.rest.username.' })
  }
  for (const [key, value] of Object.entries(raw)) {
    const asksForKerberos =
      key === 'hbase.security.authentication'
        ? value.trim().toLowerCase() === 'kerberos'
        : /^hbase\..*(keytab\.file|principal)$/.test(key) && value.trim() !== ''
    if (asksForKerberos) problems.push({ key, message: `${key} asks for Kerberos, which is not supported.` })
  }
  return problems
}
