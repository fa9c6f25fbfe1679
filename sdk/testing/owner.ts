import { fail } from 'node:assert'
import { ConfigError, toFault } from '../index.ts'
import type { Checkpoint, Provenance, RawConfig, Sink, SinkContext, SinkDefinition, TopicPartition } from '../index.ts'
import { testBatch, type DeadLetter, type TestBatch } from './batch.ts'
import { Encoding } from './encoding.ts'
import type { HandleLedger } from './handles.ts'
import type { Sendable } from './records.ts'
import { within } from './waiting.ts'

export interface OwnerSetup<Unit> {
  readonly definition: SinkDefinition
  readonly connector: string
  readonly topics: readonly string[]
  readonly taskId?: number
  readonly rawConfig: RawConfig
  readonly isTransactional: boolean
  readonly timeoutMs: number
  readonly handles: HandleLedger
  readonly deadLetter: DeadLetter<Unit>
}

const ignore = (): void => undefined

/** One opened sink with its encoder, from `open` to `close`. Every call has a deadline. */
export class Owner<Unit extends Sendable> {
  readonly #setup: OwnerSetup<Unit>
  readonly #givenUp = new AbortController()
  readonly #encoding = new Encoding((shape) => this.#plan(shape))
  #sink: Sink<Provenance, unknown, unknown> | undefined

  constructor(setup: OwnerSetup<Unit>) {
    this.#setup = setup
  }

  async open(): Promise<void> {
    const { definition, connector, topics, taskId = 0, rawConfig, isTransactional } = this.#setup
    const config = definition.config.parse(rawConfig)
    const shared = { connector, rawConfig, transactionFormat: isTransactional ? ('debezium' as const) : null }
    const context: SinkContext = {
      ...shared,
      taskId,
      topics,
      log: { debug: ignore, info: ignore, warn: ignore, error: ignore },
      signal: this.#givenUp.signal,
      checkOwnership: () => this.#givenUp.signal.throwIfAborted(),
      count: ignore,
      waitingFor: ignore,
      extension: (key) => Promise.reject(new ConfigError([{ key, message: 'The acceptance kit loads no extensions' }])),
    }
    this.#sink = await this.#call('open()', () => definition.open(config, context))
    await this.#call('encoder()', () => this.#encoding.start(definition, config, shared))
  }

  /** `undefined` if the sink has no `claim`. */
  async claim(partitions: readonly TopicPartition[]): Promise<Checkpoint | undefined> {
    const sink = this.#opened()
    if (!sink.claim) return undefined
    return (await this.#call('claim()', () => sink.claim?.(partitions, this.#givenUp.signal))) ?? []
  }

  /** Encodes the units, last first as threads may, and dead-letters those that the encoder refuses. */
  async prepare(units: readonly Unit[], checkpoint: Checkpoint): Promise<TestBatch> {
    const encoded: [Unit, (readonly object[])[]][] = []
    for (const unit of units.toReversed()) {
      const items = await this.#encode(unit)
      if (items) encoded.unshift([unit, items])
    }
    return testBatch(new Map(encoded), checkpoint, this.#setup.deadLetter)
  }

  async write(test: TestBatch): Promise<void> {
    const sink = this.#opened()
    await this.#call('write()', () => sink.write(test.batch, this.#givenUp.signal))
    if (test.pendingRejections > 0) {
      fail('write() resolved before batch.reject() did, so a crash here would lose the record. Await reject().')
    }
    this.#encoding.takeBack(test.outputs)
  }

  get hasCheck(): boolean {
    return this.#opened().check !== undefined
  }

  async check(): Promise<void> {
    await this.#call('check()', () => this.#opened().check?.(this.#givenUp.signal))
  }

  /** Closes the sink, and only then aborts its signal: the end of a task that stops in good time. */
  async close(): Promise<void> {
    const sink = this.#sink
    this.#sink = undefined
    try {
      await this.#call('close()', () => sink?.close())
    } finally {
      this.#givenUp.abort()
    }
  }

  /** Aborts whatever is running, and closes the sink. */
  async giveUp(): Promise<void> {
    this.#setup.handles.attribute(() => this.#givenUp.abort())
    await this.close()
  }

  async #encode(unit: Unit): Promise<(readonly object[])[] | null> {
    const items: (readonly object[])[] = []
    for (const change of unit.changes) {
      const result = await this.#encoding.encode(change)
      if ('error' in result) {
        if (toFault(result.error, 'bad-record').kind !== 'bad-record') throw result.error
        await this.#setup.deadLetter(unit, result.error)
        return null
      }
      items.push(result.items)
    }
    return items
  }

  #plan(shape: unknown): Promise<unknown> {
    const sink = this.#opened()
    if (!sink.plan) fail('The encoder asked for a plan, but the sink has no plan()')
    return this.#call('plan()', () => sink.plan?.(shape, this.#givenUp.signal))
  }

  #opened(): Sink<Provenance, unknown, unknown> {
    return this.#sink ?? fail('open() gave no sink')
  }

  async #call<T>(what: string, call: () => T | Promise<T>): Promise<T> {
    return within(this.#setup.timeoutMs, what, this.#setup.handles.attribute(call))
  }
}
