import { AssertionError, fail } from 'node:assert'
import { setTimeout as sleep } from 'node:timers/promises'
import { FatalError, faultKind, messageOf, type Checkpoint, type RawConfig, type TopicPartition } from '../index.ts'
import type { TestBatch } from './batch.ts'
import { checkpointAt, positionsIn } from './checkpoints.ts'
import type { Row, SinkDriver, TestTarget } from './driver.ts'
import { HandleLedger } from './handles.ts'
import { differenceFrom } from './judge.ts'
import type { Network } from './network.ts'
import { Owner } from './owner.ts'
import { changeFor, FIRST_TIMESTAMP, PARTITIONS, type Unit } from './records.ts'
import { DEFAULT_TIMEOUT_MS } from './waiting.ts'

const BACKOFF_MS = 20
const DEAD_LETTER_MS = 50
const UNITS_PER_BATCH = 50

/** What `batch.reject` throws when the connector tolerates no errors. */
export class NotTolerated extends FatalError {}

/** One check's topic and target, and a small task between them that recovers the way the worker's does. */
export class Trial {
  readonly driver: SinkDriver
  readonly target: TestTarget
  readonly network: Network
  readonly topic: string
  readonly partitions: readonly TopicPartition[]
  readonly timeoutMs: number
  readonly handles = new HandleLedger()
  /** How many units count as written: the consumer group's offsets. */
  position = 0
  /** How many calls have ended in a `RetriableError`. */
  setbacks = 0
  toleratesErrors = true
  readonly #units: Unit[] = []
  readonly #deadLetters = new Set<Unit>()
  readonly #owners: Owner<Unit>[] = []
  #current: Owner<Unit> | undefined
  #nextOffset = 0
  #hasEnded = false

  constructor(driver: SinkDriver, target: TestTarget, network: Network, topic: string) {
    this.driver = driver
    this.target = target
    this.network = network
    this.topic = topic
    this.partitions = PARTITIONS.map((partition) => ({ topic, partition }))
    this.timeoutMs = driver.timeoutMs ?? DEFAULT_TIMEOUT_MS
  }

  get rawConfig(): RawConfig {
    return { ...this.driver.sink.connectorDefaults, name: this.#connector, topics: this.topic, ...this.target.config }
  }

  get #connector(): string {
    return this.topic.replaceAll('_', '-')
  }

  /** How many units the topic holds. */
  get end(): number {
    return this.#units.length
  }

  /** Rows that differ from all others. Their ids go round `keys`, or are new if that is not given. */
  rows(count: number, keys?: number): Row[] {
    return Array.from({ length: count }, (_, index) => {
      const offset = this.#nextOffset + index
      return { id: keys === undefined ? 1000 + offset : 1 + (offset % keys), text: `record ${offset}` }
    })
  }

  /** Appends loose records to the topic, and spoils the one at `badIndex`. */
  produce(rows: readonly Row[], badIndex = -1): void {
    rows.forEach((row, index) => this.#append(null, [row], index === badIndex ? 0 : -1))
  }

  produceTransaction(rows: readonly Row[], badIndex = -1): void {
    this.#append({ id: `tx-${this.end}`, committedAt: FIRST_TIMESTAMP + this.#nextOffset }, rows, badIndex)
  }

  /** Writes the rest of the topic, through any retriable faults. */
  async deliver(unitsPerBatch = UNITS_PER_BATCH): Promise<void> {
    const deadline = Date.now() + this.timeoutMs
    while (!this.#hasEnded) {
      try {
        const owner = await this.owner()
        while (this.position < this.end) await this.#write(owner, Math.min(this.end, this.position + unitsPerBatch))
        return
      } catch (error) {
        if (faultKind(error) !== 'retriable') throw error
        if (Date.now() > deadline) {
          throw new Error(`The sink did not recover within ${this.timeoutMs} ms: ${messageOf(error)}`, { cause: error })
        }
        await this.giveUp()
        this.setbacks++
        await sleep(BACKOFF_MS)
      }
    }
  }

  /** The current owner. A new one opens the sink and resumes where its claim says. */
  async owner(): Promise<Owner<Unit>> {
    if (this.#current) return this.#current
    const owner = (this.#current = this.newOwner())
    await owner.open()
    await this.#resume(await owner.claim(this.partitions))
    return owner
  }

  /** An owner that is not opened yet, and that {@link deliver} does not use. */
  newOwner(taskId = 0): Owner<Unit> {
    const { sink } = this.driver
    const owner = new Owner<Unit>({
      definition: sink,
      connector: this.#connector,
      taskId,
      topics: [this.topic],
      rawConfig: this.rawConfig,
      isTransactional: this.#units.some((unit) => unit.transaction),
      timeoutMs: this.timeoutMs,
      handles: this.handles,
      deadLetter: (unit, error) => this.#deadLetter(unit, error),
    })
    this.#owners.push(owner)
    return owner
  }

  /** The batch from the current position up to `end`. */
  prepare(owner: Owner<Unit>, end = this.end): Promise<TestBatch> {
    return owner.prepare(this.#living(this.position, end), checkpointAt(this.topic, end))
  }

  /** One partition's share of the rest of the topic. */
  prepareShare(owner: Owner<Unit>, partition: number): Promise<TestBatch> {
    const units = this.#living(this.position, this.end).filter(
      ({ changes }) => changes[0]?.record.partition === partition,
    )
    return owner.prepare(
      units,
      checkpointAt(this.topic, this.end).filter((entry) => entry.partition === partition),
    )
  }

  /** Forgets the current owner and leaves it open, like a worker that froze. */
  freeze(): void {
    this.#current = undefined
  }

  async giveUp(): Promise<void> {
    const owner = this.#current
    this.#current = undefined
    await owner?.giveUp()
  }

  /** Fails unless the target holds just what has been written so far. */
  async verify(when: string): Promise<void> {
    const difference = differenceFrom(this.driver, this.#living(0, this.position), await this.target.read())
    if (difference !== undefined) fail(`${when}, the target ${difference}`)
    if (this.#units.slice(0, this.position).some((unit) => unit.isBad && !this.#deadLetters.has(unit))) {
      fail(`${when}, the bad record was never rejected`)
    }
  }

  async close(): Promise<void> {
    this.#hasEnded = true
    await Promise.allSettled(this.#owners.map((owner) => owner.giveUp()))
    this.handles.stop()
  }

  #append(transaction: Unit['transaction'], rows: readonly Row[], badIndex: number): void {
    const changes = rows.map((row, index) =>
      changeFor(this.driver, this.partitions, this.#nextOffset++, row, index === badIndex),
    )
    this.#units.push({ transaction, changes, isBad: badIndex >= 0 })
  }

  #living(start: number, end: number): Unit[] {
    return this.#units.slice(start, end).filter((unit) => !this.#deadLetters.has(unit))
  }

  /** Writes up to `end`, in halves if the sink cannot tell which record is bad. */
  async #write(owner: Owner<Unit>, end: number): Promise<void> {
    const batch = await this.prepare(owner, end)
    try {
      await owner.write(batch)
      this.position = end
    } catch (error) {
      const [first, ...others] = this.#living(this.position, end)
      if (faultKind(error) !== 'bad-record' || !first) throw error
      if (others.length === 0) await this.#deadLetter(first, error)
      else await this.#write(owner, Math.floor((this.position + end) / 2))
      await this.#write(owner, end)
    }
  }

  async #deadLetter(unit: Unit, error: unknown): Promise<void> {
    if (!unit.isBad) {
      const message = `A good record was treated as bad, and would go to the dead letters: ${messageOf(error)}`
      throw Object.assign(new AssertionError({ message }), { cause: error })
    }
    await sleep(DEAD_LETTER_MS)
    if (!this.toleratesErrors) throw new NotTolerated('The connector tolerates no errors', { cause: error })
    this.#deadLetters.add(unit)
  }

  async #resume(claimed: Checkpoint | undefined): Promise<void> {
    const [stored = null, ...others] = positionsIn(this.topic, claimed ?? [])
    if (others.some((other) => other !== stored)) fail('claim() gave parts of different checkpoints')
    if (this.driver.guarantee !== 'exactly-once') {
      this.position = stored ?? this.position
      return
    }
    if (!claimed) fail('An exactly-once sink needs claim()')
    if ((stored ?? 0) < this.position) fail('claim() did not give the checkpoint of the last write that resolved')
    this.position = stored ?? 0
    await this.verify('Going by the checkpoint that claim() gave, which must be stored atomically with the data')
  }
}
