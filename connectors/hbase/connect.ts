import { readTlsOptions, type SinkContext } from '../../sdk/index.ts'
import { addressOf, parseAddress, type Address } from './client/address.ts'
import type { Store } from './client/store.ts'
import { DEFAULT_MASTER_PORT, type ConnectionConfig } from './connection-config.ts'
import { pairsOf } from './names.ts'

function normalized(address: string, defaultPort?: number): Address {
  return addressOf(parseAddress(address, defaultPort))
}

async function gatewayStore(url: string, config: ConnectionConfig, context: SinkContext): Promise<Store> {
  const { GatewayStore } = await import('./client/gateway.ts')
  const user = config['hbase.rest.username']
  const ssl = Object.entries(config['hbase.rest.ssl.']).map(([key, value]) => [`ssl.${key}`, value] as const)
  return new GatewayStore({
    url,
    credentials: user === null ? null : { user, password: config['hbase.rest.password'] ?? '' },
    tls: await readTlsOptions(Object.fromEntries(ssl)),
    timeoutMs: config['hbase.rpc.timeout'],
    checkOwnership: () => context.checkOwnership(),
  })
}

async function nativeStore(config: ConnectionConfig, context: SinkContext): Promise<Store> {
  const { NativeStore } = await import('./client/native.ts')
  const quorum = config['hbase.zookeeper.quorum']
  const rewrites = pairsOf(config['hbase.address.rewrites'])
  return new NativeStore({
    seeds: [
      ...quorum.map((host) => normalized(host, config['hbase.zookeeper.property.clientPort'])),
      ...config['hbase.client.bootstrap.servers'].map((host) => normalized(host, DEFAULT_MASTER_PORT)),
    ],
    znodeParent: quorum.length > 0 ? config['zookeeper.znode.parent'].replace(/\/+$/, '') : null,
    rewrites: new Map(rewrites.map(([from, to]) => [normalized(from), normalized(to)])),
    user: config['hbase.user'],
    rpcTimeoutMs: config['hbase.rpc.timeout'],
    operationTimeoutMs: config['hbase.client.operation.timeout'],
    checkOwnership: () => context.checkOwnership(),
    onRetry(reason) {
      context.count('hbase_retries')
      context.waitingFor(`HBase. ${reason}`)
    },
  })
}

/** Runs `work`, and closes the store if the signal aborts meanwhile, which ends the work. */
export async function closingOnAbort(store: Store, signal: AbortSignal, work: () => Promise<void>): Promise<void> {
  const close = (): void => store.close()
  signal.throwIfAborted()
  signal.addEventListener('abort', close)
  try {
    await work()
  } finally {
    signal.removeEventListener('abort', close)
  }
}

/** A store that has reached its cluster. */
export async function connect(config: ConnectionConfig, context: SinkContext): Promise<Store> {
  const url = config['hbase.rest.url']
  const store = await (url === null ? nativeStore(config, context) : gatewayStore(url, config, context))
  try {
    await closingOnAbort(store, context.signal, () => store.ping())
    return store
  } catch (error) {
    store.close()
    throw error
  }
}
