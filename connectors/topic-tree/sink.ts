import { ChangeApplier, faultKind, RetriableError, TOPIC_PUBLISHER } from '../../sdk/index.ts'
import type { Batch, Checkpoint, Sink, SinkContext, TopicPartition, TopicPublisher } from '../../sdk/index.ts'
import { Broker } from './broker.ts'
import type { TopicTreeConfig } from './config.ts'
import { connect } from './connect.ts'
import type { Change, Step } from './encoder.ts'
import type { Mapping } from './mapping.ts'
import { isPublishedPage, ObjectMapping } from './object-mapping.ts'
import { Outlet } from './outlet.ts'
import { escapeLevel } from './paths.ts'
import { RetainedReader } from './retained.ts'
import { RowMapping } from './row-mapping.ts'
import { BrokerState } from './state.ts'
import { TreeStore } from './tree-store.ts'

/** The broker idles while a chunk's messages are made, and they all stay in memory until it has answered. */
const CHUNK_RECORDS = 2000

/** Outlives a reopened sink, so that an outage does not repeat the warning. */
const warnedAbout = new Set<string>()

export class TopicTreeSink implements Sink<Change> {
  readonly #config: TopicTreeConfig
  readonly #context: SinkContext
  readonly #state: BrokerState
  readonly #applier: ChangeApplier<Change>
  readonly #descriptions = new Map<string, string>()
  #outlet: Outlet
  #mapping: Mapping

  private constructor(config: TopicTreeConfig, context: SinkContext, outlet: Outlet) {
    this.#config = config
    this.#context = context
    this.#outlet = outlet
    this.#state = new BrokerState(() => this.#outlet, `${config['state.topic']}/${escapeLevel(context.connector)}`)
    const placeHint = 'Add ${schema} or ${source} to topic.pattern, so that each table has a path of its own.'
    this.#applier = new ChangeApplier({ config, context, notebook: this.#state, placeHint })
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

  claim(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<Checkpoint> {
    this.#applier.expect(partitions)
    return this.#connected(signal, () => this.#state.checkpoint())
  }

  async write(batch: Batch<Change>, signal: AbortSignal): Promise<void> {
    try {
      await this.#connected(signal, () => this.#publish(batch))
    } catch (error) {
      // A smaller batch may follow, and it must start from what the broker holds.
      this.#mapping = this.#createMapping()
      this.#applier.forget()
      this.#descriptions.clear()
      throw error
    }
  }

  check(signal: AbortSignal): Promise<void> {
    return this.#connected(signal, () => this.#state.verify())
  }

  async close(): Promise<void> {
    this.#outlet.broker.close()
    await this.#outlet.publisher?.close?.()
  }

  async #connected<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    const abort = (): void => this.#outlet.broker.close()
    signal.throwIfAborted()
    signal.addEventListener('abort', abort)
    try {
      await this.#reconnectAfterRefusal()
      return await work()
    } finally {
      signal.removeEventListener('abort', abort)
    }
  }

  async #reconnectAfterRefusal(): Promise<void> {
    const { failure } = this.#outlet.broker
    if (!failure) return
    if (faultKind(failure) !== 'bad-record') throw new RetriableError(failure.message, { afterMs: 0 })
    this.#outlet = await openOutlet(this.#config, this.#context, this.#outlet.publisher)
    this.#mapping = this.#createMapping()
  }

  async #publish(batch: Batch<Change>): Promise<void> {
    const store = new TreeStore(this.#outlet, this.#mapping, batch, this.#descriptions)
    await this.#applier.apply(this.#keyedChanges(batch), store)
    await this.#mapping.endBatch()
    await this.#applier.commit(store)
    if (batch.isReset) await this.#state.remove(isPublishedPage)
    await this.#state.storeCheckpoint(batch.checkpoint)
  }

  async *#keyedChanges(batch: Batch<Change>): AsyncGenerator<readonly Change[]> {
    for await (const chunk of batch.chunks(CHUNK_RECORDS)) yield chunk.filter(({ target }) => this.#hasKey(target))
  }

  #hasKey({ name, operation, step }: Step): boolean {
    if (operation !== 'ignored') return true
    const { connector, log } = this.#context
    this.#context.count('keyless_rows_ignored')
    if (!warnedAbout.has(`${connector}/${step.place}`)) log.warn(name, 'Ignoring a table with no primary key')
    warnedAbout.add(`${connector}/${step.place}`)
    return false
  }

  #createMapping(): Mapping {
    const mapping = this.#config['topic.mapping']
    if (mapping !== 'OBJECT') return new RowMapping(this.#outlet, mapping === 'RAW')
    const statePrefix = `_state/${escapeLevel(this.#context.connector)}/`
    return new ObjectMapping(this.#outlet, this.#state, this.#config['object.max.bytes'], statePrefix)
  }
}

async function openOutlet(
  config: TopicTreeConfig,
  context: SinkContext,
  publisher: TopicPublisher | undefined,
): Promise<Outlet> {
  const broker = new Broker(await connect(config, context), () => context.checkOwnership())
  return new Outlet(
    broker,
    new RetainedReader(broker, config['mqtt.read.wait.ms'], config['mqtt.read.batch.size']),
    publisher,
  )
}
