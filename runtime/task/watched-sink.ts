import { Readable } from 'node:stream'
import {
  FatalError,
  messageOf,
  type Batch,
  type Checkpoint,
  type ConnectorContext,
  type Logger,
  type Provenance,
  type Sink,
  type SinkContext,
  type TopicPartition,
} from '../../sdk/index.ts'
import type { Connector } from '../config/connector.ts'
import type { PluginRegistry } from '../plugins/registry.ts'
import { formatOf } from '../transactions/index.ts'
import { contained } from './containment.ts'
import { sinkErrors, UnansweredError } from './faults.ts'

/** What an operator has done to the offsets. */
export type StoreCause = Pick<Batch<unknown>, 'isReset' | 'offsetChanges'>

const TICK_MS = 500
/** A call that takes longer than this shows in the task's status. */
const SLOW_MS = 3000
const CLOSE_MS = 2000

export interface WatchOptions {
  readonly connector: Connector
  readonly plugins: PluginRegistry
  readonly taskId: number
  readonly topics?: readonly string[]
  readonly partitionCounts?: ReadonlyMap<string, number>
  readonly growth?: SinkContext['growth']
  readonly log: Logger
  readonly signal: AbortSignal
  readonly count: (event: string, by: number) => void
  readonly onWaiting: (reason: string | null) => void
  readonly onVerified?: SinkContext['verified']
  /** The sink threw, or rejected a promise, outside any call. */
  readonly onStray: (error: FatalError) => void
  /** Fires the signal if the partitions may be another's by now. */
  readonly abortIfLapsed?: () => void
}

interface Call {
  readonly name: string
  readonly giveUp: (error: unknown) => void
  ageMs: number
}

export function connectorContext({ name, raw, transactions }: Connector): ConnectorContext {
  return { connector: name, transactionFormat: formatOf(transactions), rawConfig: raw }
}

/** A sink whose every call ends: with its answer, when the signal fires, or after too long a silence (G7). */
export class WatchedSink {
  /** Known once it is open. */
  storesCheckpoint = false
  readonly #options: WatchOptions
  readonly #calls = new Set<Call>()
  #sink: Sink<Provenance, unknown, unknown> | undefined
  #isClosed = false
  #ticker: NodeJS.Timeout | undefined
  /** Counted in ticks, so that time for which the whole process was frozen is not held against the sink. */
  #silentMs = 0
  #statedWait: string | undefined

  constructor(options: WatchOptions) {
    this.#options = options
    options.signal.addEventListener('abort', () => this.#giveUp(() => options.signal.reason), { once: true })
  }

  open(): Promise<void> {
    const { sink, sinkConfig } = this.#options.connector
    return this.#call('open', async () => {
      const opened = await sink.definition.open(sinkConfig, this.#context())
      if (typeof (opened as Partial<Sink> | undefined)?.write !== 'function') {
        throw new FatalError(`open() of ${sink.definition.name} must return an object with write() and close()`)
      }
      this.#sink = opened
      this.storesCheckpoint = opened.claim !== undefined
      if (this.#isClosed) await this.close()
    })
  }

  plan(shape: unknown): Promise<unknown> {
    return this.#call('plan', () => {
      if (!this.#sink?.plan) throw new FatalError('The encoder asked for a plan, but the sink has no plan()')
      return this.#sink.plan(shape, this.#options.signal)
    })
  }

  /** Gives `null` for a sink that stores no checkpoint. */
  async claim(partitions: readonly TopicPartition[]): Promise<Checkpoint | null> {
    if (!this.storesCheckpoint) return null
    const stored = await this.#call('claim', () => this.#sink?.claim?.(partitions, this.#options.signal))
    if (Array.isArray(stored ?? [])) return stored ?? []
    throw new FatalError('claim() must return the checkpoint that write() stored, or nothing')
  }

  write(batch: Batch<Provenance>): Promise<void> {
    this.#options.abortIfLapsed?.()
    return this.#call('write', () => this.#sink?.write(batch, this.#options.signal))
  }

  /** Moves the sink's checkpoint, by a batch with no records. */
  async store(checkpoint: Checkpoint, cause: StoreCause = {}): Promise<void> {
    const reject = (): Promise<void> => Promise.reject(new Error('An empty batch has no record to reject'))
    await this.write({ records: [], transactions: [], checkpoint, ...cause, chunks: () => Readable.from([]), reject })
  }

  async check(): Promise<void> {
    if (this.#sink?.check) await this.#call('check', () => this.#sink?.check?.(this.#options.signal))
  }

  /** Notes that the sink is at work. */
  readonly signOfLife = (): void => {
    this.#silentMs = 0
  }

  /** Never rejects, and does not wait long. */
  async close(): Promise<void> {
    const sink = this.#sink as Partial<Sink> | undefined
    this.#sink = undefined
    this.#isClosed = true
    let timer: NodeJS.Timeout | undefined
    try {
      const late = new Promise((_, reject) => (timer = setTimeout(reject, CLOSE_MS, new Error('It did not answer'))))
      await Promise.race([this.#asPlugin(() => sink?.close?.()), late])
    } catch (error) {
      this.#options.log.warn({ reason: messageOf(error) }, 'The sink did not close cleanly')
    } finally {
      clearTimeout(timer)
    }
  }

  #context(): SinkContext {
    const { connector, plugins, taskId, topics, partitionCounts, log, signal, count, onWaiting, abortIfLapsed } =
      this.#options
    return {
      ...connectorContext(connector),
      taskId,
      ...(topics && { topics }),
      ...(partitionCounts && { partitionCounts }),
      ...(this.#options.growth && { growth: this.#options.growth }),
      log,
      signal,
      checkOwnership: () => {
        abortIfLapsed?.()
        signal.throwIfAborted()
      },
      count: (event, by = 1) => count(event, by),
      verified: (tables) => this.#options.onVerified?.(tables),
      waitingFor: (reason) => {
        if (this.#calls.size === 0) return
        this.#statedWait = reason
        onWaiting(reason)
      },
      extension: async (extensionPoint, name, config) => {
        const definition = plugins.find('extension', name)?.definition
        if (definition?.extends === extensionPoint) {
          return await contained(this.#onStray, () => definition.create(definition.config.parse(config)))
        }
        throw new FatalError(`No plugin named ${name} extends ${extensionPoint}`, { hint: 'Put it under plugin.path.' })
      },
    }
  }

  readonly #onStray = (error: unknown): void => {
    const { name } = this.#options.connector.sink.definition
    const hint = 'Fix the plugin: every promise needs an owner, and every callback must catch its errors.'
    this.#options.onStray(
      new FatalError(`${name} left an error unhandled: ${messageOf(error)}`, { cause: error, hint }),
    )
  }

  // Tracking the owner of every promise slows the whole thread, so it is done only for plugins that are not ours.
  #asPlugin<Result>(work: () => Result): Result {
    return this.#options.connector.sink.builtIn ? work() : contained(this.#onStray, work)
  }

  async #call<Result>(name: string, work: () => Result | Promise<Result>): Promise<Result> {
    this.#options.signal.throwIfAborted()
    let call: Call | undefined
    try {
      return await new Promise<Result>((resolve, giveUp) => {
        this.#calls.add((call = { name, giveUp, ageMs: 0 }))
        this.#ticker ??= setInterval(() => this.#tick(), TICK_MS)
        Promise.resolve(this.#asPlugin(work)).then(resolve, giveUp)
      })
    } catch (error) {
      if (error instanceof Error && error !== this.#options.signal.reason) sinkErrors.add(error)
      throw error
    } finally {
      this.#ended(call)
    }
  }

  #ended(call: Call | undefined): void {
    if (call) this.#calls.delete(call)
    if (this.#calls.size > 0) return
    clearInterval(this.#ticker)
    this.#ticker = this.#statedWait = undefined
    this.#silentMs = 0
    this.#options.onWaiting(null)
  }

  #tick(): void {
    const { connector, onWaiting } = this.#options
    const sinkName = connector.sink.definition.name
    for (const call of this.#calls) call.ageMs += TICK_MS
    // A sink that says what it waits for, such as a lock, may wait for as long as that takes.
    if (this.#statedWait !== undefined) return
    const [oldest] = this.#calls
    if (oldest && oldest.ageMs >= SLOW_MS) onWaiting(`${sinkName} to answer ${oldest.name}()`)
    const limitMs = connector.consumer['max.poll.interval.ms']
    if ((this.#silentMs += TICK_MS) < limitMs) return
    this.#giveUp(({ name }) => new UnansweredError(`${sinkName} timed out: no answer to ${name}() in ${limitMs} ms`))
  }

  #giveUp(errorFor: (call: Call) => unknown): void {
    for (const call of this.#calls) call.giveUp(errorFor(call))
  }
}
