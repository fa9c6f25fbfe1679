import {
  FatalError,
  faultKind,
  RetriableError,
  TOPIC_PUBLISHER,
  type Batch,
  type Sink,
  type SinkContext,
  type TopicPublisher,
} from '../../sdk/index.ts'
import { Broker, type OnRefused } from './broker.ts'
import type { TopicTreeConfig } from './config.ts'
import { connect } from './connect.ts'
import type { Change, Step } from './encoder.ts'
import { KeptValues } from './kept-values.ts'
import type { Mapping } from './mapping.ts'
import { ObjectMapping } from './object-mapping.ts'
import { Outlet, RETAINED_JSON } from './outlet.ts'
import { escapeLevel, type TableName } from './paths.ts'
import { RetainedReader } from './retained.ts'
import { RawMapping, RowMapping } from './row-mapping.ts'

/** The broker idles while a chunk's messages are made, and they all stay in memory until it has answered. */
const CHUNK_RECORDS = 2000

/** Outlives a reopened sink, so that an outage does not repeat the warning. */
const warnedAbout = new Set<string>()

export class TopicTreeSink implements Sink<Change> {
  readonly #config: TopicTreeConfig
  readonly #context: SinkContext
  readonly #tableAt = new Map<string, TableName>()
  readonly #descriptions = new Map<string, string>()
  #outlet: Outlet
  #mapping: Mapping

  private constructor(config: TopicTreeConfig, context: SinkContext, outlet: Outlet) {
    this.#config = config
    this.#context = context
    this.#outlet = outlet
    this.#mapping = this.#createMapping()
  }

  static async open(config: TopicTreeConfig, context: SinkContext): Promise<TopicTreeSink> {
    const publisher =
      config.publisher === null
        ? undefined
        : ((await context.extension(TOPIC_PUBLISHER, config.publisher, config['publisher.'])) as TopicPublisher)
    try {
      return new TopicTreeSink(config, context, await openOutlet(config, context, publisher))
    } catch (error) {
      await publisher?.close?.()
      throw error
    }
  }

  async write(batch: Batch<Change>, signal: AbortSignal): Promise<void> {
    const abort = (): void => this.#outlet.broker.close()
    signal.throwIfAborted()
    signal.addEventListener('abort', abort)
    try {
      await this.#reconnectAfterRefusal()
      await this.#publish(batch)
    } catch (error) {
      // A smaller batch may follow, and it must start from what the broker holds.
      this.#mapping = this.#createMapping()
      this.#descriptions.clear()
      throw error
    } finally {
      signal.removeEventListener('abort', abort)
    }
  }

  async close(): Promise<void> {
    this.#outlet.broker.close()
    await this.#outlet.publisher?.close?.()
  }

  async #reconnectAfterRefusal(): Promise<void> {
    const { failure } = this.#outlet.broker
    if (!failure) return
    if (faultKind(failure) !== 'bad-record') throw new RetriableError(failure.message, { afterMs: 0 })
    this.#outlet = await openOutlet(this.#config, this.#context, this.#outlet.publisher)
    this.#mapping = this.#createMapping()
  }

  async #publish(batch: Batch<Change>): Promise<void> {
    const refusals = new Map<Change, Error>()
    const settle = async (): Promise<void> => {
      // G1: nothing counts as written before the broker has acknowledged it.
      await this.#outlet.broker.settled()
      const rejections = Array.from(refusals, ([change, error]) => batch.reject(change, error))
      refusals.clear()
      await Promise.all(rejections)
    }
    for await (const chunk of batch.chunks(CHUNK_RECORDS)) {
      for (const change of chunk) {
        const onRefused = (error: Error): void => void refusals.set(change, error)
        if (!this.#admits(change.target)) continue
        const { description, path } = change.target
        if (description !== undefined && description !== this.#descriptions.get(path)) {
          await this.#publishSchema(change.target, description, onRefused)
        }
        const applying = this.#mapping.apply(change, onRefused)
        if (applying) await applying
      }
      await settle()
    }
    await this.#mapping.endBatch()
    await settle()
  }

  #admits({ name, path, operation }: Step): boolean {
    const { connector, log } = this.#context
    if (operation === 'keyless') {
      this.#context.count('keyless_rows_ignored')
      if (!warnedAbout.has(`${connector}/${path}`)) log.warn(name, 'Ignoring a table with no primary key')
      warnedAbout.add(`${connector}/${path}`)
      return false
    }
    const other = this.#tableAt.get(path)
    if (!other) this.#tableAt.set(path, name)
    else if (other.schema !== name.schema && other.table === name.table && other.database === name.database) {
      const message = `The table ${name.table} is in the schemas ${other.schema ?? ''} and ${name.schema ?? ''}`
      throw new FatalError(`${message}, and both would go to ${path}`, { hint: 'Add ${schema} to topic.pattern.' })
    }
    return true
  }

  async #publishSchema({ name, path }: Step, value: string, onRefused: OnRefused): Promise<void> {
    this.#descriptions.set(path, value)
    const update = { name, path: `_schema/${path}`, key: null, value, properties: RETAINED_JSON }
    await this.#outlet.send({ ...update, operation: 'schema' }, onRefused)
  }

  #createMapping(): Mapping {
    const kept = new KeptValues((event) => this.#context.count(event))
    switch (this.#config['topic.mapping']) {
      case 'ROW':
        return new RowMapping(this.#outlet, kept)
      case 'RAW':
        return new RawMapping(this.#outlet)
      case 'OBJECT': {
        const statePrefix = `_state/${escapeLevel(this.#context.connector)}/`
        return new ObjectMapping(this.#outlet, kept, this.#config['object.max.bytes'], statePrefix)
      }
    }
  }
}

async function openOutlet(
  config: TopicTreeConfig,
  context: SinkContext,
  publisher: TopicPublisher | undefined,
): Promise<Outlet> {
  const broker = new Broker(await connect(config, context), () => context.checkOwnership())
  return new Outlet(broker, new RetainedReader(broker, config['mqtt.read.wait.ms']), publisher)
}
