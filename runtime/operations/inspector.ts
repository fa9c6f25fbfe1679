import { isDeepStrictEqual } from 'node:util'
import type { RawConfig } from '../../sdk/index.ts'
import type { StoredConnector } from '../cluster/config-topic.ts'
import type { WorkerContext } from '../cluster/context.ts'
import { parseConnector, type Connector } from '../config/connector.ts'
import { createKafkaClient, type KafkaClient } from '../kafka/index.ts'
import { LagMeter, type PartitionLag } from './lag.ts'

const FORGET_AFTER_MS = 120_000
/** A provider may ask a server, and consoles and scrapers look at every connector all the time. */
const RESOLVE_EVERY_MS = 30_000

/** A connector, and a way into Kafka with its own credentials. */
export interface ConnectorView {
  readonly connector: Connector
  readonly client: KafkaClient
}

interface Kept<Thing> {
  readonly thing: Thing
  readonly timer: NodeJS.Timeout
}

/**
 * Looks at connectors from the outside, through Kafka, so that it works as well for one that is stopped, failed or on
 * another worker. It keeps connections for as long as someone keeps asking.
 */
export class Inspector {
  readonly #worker: WorkerContext
  readonly #clients = new Map<string, Kept<KafkaClient>>()
  readonly #meters = new Map<string, Kept<LagMeter>>()
  /** By the stored config. Placeholders are resolved again from time to time, since their values may change. */
  readonly #parsed = new WeakMap<
    RawConfig,
    { readonly resolved: RawConfig; readonly connector: Connector; readonly at: number }
  >()

  constructor(worker: WorkerContext) {
    this.#worker = worker
  }

  async view({ name, config }: StoredConnector): Promise<ConnectorView> {
    const { providers, environment } = this.#worker
    const known = this.#parsed.get(config)
    const isFresh = known !== undefined && Date.now() - known.at < RESOLVE_EVERY_MS
    const resolved = isFresh ? known.resolved : { ...(await providers.resolve(config)), name }
    const isKnown = known !== undefined && isDeepStrictEqual(known.resolved, resolved)
    const connector = isKnown ? known.connector : await parseConnector(resolved, environment)
    if (!isFresh) this.#parsed.set(config, { resolved, connector, at: Date.now() })
    return { connector, client: this.#clientFor(connector.clients.consumer) }
  }

  async lag(stored: StoredConnector, signal: AbortSignal): Promise<readonly PartitionLag[]> {
    const meter = keep(this.#meters, stored.name, () => new LagMeter())
    return meter.measure(() => this.view(stored), signal)
  }

  close(): void {
    for (const { thing } of this.#clients.values()) thing.close()
  }

  #clientFor(properties: RawConfig): KafkaClient {
    const create = (): KafkaClient => createKafkaClient(properties, this.#worker.logging.logger('penstock.kafka'))
    return keep(this.#clients, JSON.stringify(properties), create, (client) => client.close())
  }
}

function keep<Thing>(
  things: Map<string, Kept<Thing>>,
  key: string,
  create: () => Thing,
  dispose?: (thing: Thing) => void,
): Thing {
  const kept: Kept<Thing> = things.get(key) ?? {
    thing: create(),
    timer: setTimeout(() => {
      things.delete(key)
      dispose?.(kept.thing)
    }, FORGET_AFTER_MS).unref(),
  }
  things.set(key, kept)
  kept.timer.refresh()
  return kept.thing
}
