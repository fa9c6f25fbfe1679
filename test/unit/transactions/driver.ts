import {
  createMarking,
  createSequencer,
  hasHighWaterMarks,
  transactionConfig,
} from '../../../runtime/transactions/index.ts'
import type { Notice } from '../../../runtime/transactions/index.ts'
import type { Arrival, Position, ReadyBatch, Sequencer, SpillStore } from '../../../runtime/transactions/contract.ts'
import type { TopicPartition } from '../../../sdk/index.ts'
import { seededRandom } from '../../support/model-source.ts'
import type { Written } from '../../support/model-source.ts'
import { IndexedRecord } from '../../../sdk/index.ts'

const indexed = new IndexedRecord()

export interface Applied {
  id: string | null
  records: Written[]
  /** Whether the connector had no transaction topic then. */
  isPlain: boolean
}

export interface DriverOptions {
  /** Partitions for each topic that the task has. */
  partitions: Record<string, number>
  config: Record<string, string>
  /** Defaults to every assigned topic but a transaction topic that is named as such. */
  isDataTopic?: (topic: string) => boolean
  startAt?: (origin: TopicPartition) => number
  needsParents?: (record: Written) => boolean
  seed?: number
}

interface Partition {
  origin: TopicPartition
  log: Written[]
  /** The log as the threads give it, with and without a transaction topic. */
  arrivals: Arrival[][]
  next: number
  /** What the target has stored for it, while the task does not read it. */
  parked?: Position
}

const RECORD_BYTES = 100

const newAccounts = () => ({ read: 0, withNoChange: 0, applied: 0, repeats: 0, control_records: 0, skipped: 0 })

/** Stands in for Kafka, the task and a sink that stores its checkpoint with its data. Time passes only when it says so. */
export class Driver {
  applied: Applied[] = []
  notices: Notice[] = []
  stored: readonly Position[]
  sequencer: Sequencer
  now = 0
  livePieces = 0
  /** When each record was produced, in that order. */
  readonly producedAt = new Map<Written, number>()
  /** Since the last restart: what the sequencer says became of the records, and what they were. */
  accounts = newAccounts()
  readonly random
  readonly #options: DriverOptions
  readonly #partitions = new Map<string, Partition>()
  #marking
  #topics: readonly string[] | undefined

  constructor(options: DriverOptions) {
    this.#options = { ...options }
    this.random = seededRandom(options.seed ?? 1)
    for (const [topic, count] of Object.entries(options.partitions)) {
      for (let partition = 0; partition < count; partition++) {
        this.#partitions.set(`${topic}:${partition}`, { origin: { topic, partition }, log: [], arrivals: [], next: 0 })
      }
    }
    this.stored = [...this.#partitions.values()].map(({ origin }) => ({
      origin,
      resumeOffset: BigInt(options.startAt?.(origin) ?? 0),
      isNew: true,
    }))
    this.sequencer = this.restart()
  }

  get waitingFor() {
    return this.sequencer.needs().waitingFor
  }

  /** The records that are not yet behind the stored offsets. */
  get lag() {
    return this.stored.reduce(
      (sum, { origin, resumeOffset }) => sum + this.#of(origin).log.length - Number(resumeOffset),
      0,
    )
  }

  /** Appends to the topics. Records of topics that the task does not have go nowhere. */
  produce(records: readonly Written[]) {
    for (const written of records) {
      const partition = this.#partitions.get(`${written.topic}:${written.partition}`)
      if (!partition) continue
      partition.log.push(written)
      this.producedAt.set(written, this.now)
    }
    return this
  }

  /** Changes the connector's `topics`, and restarts. */
  subscribe(topics: readonly string[], config: Record<string, string | undefined> = {}) {
    this.#topics = topics
    const markers = { ...this.#options.config, ...config }['transaction.topic']
    for (const position of this.stored) this.#of(position.origin).parked = position
    this.stored = [...this.#partitions.values()]
      .filter(({ origin }) => topics.includes(origin.topic) || origin.topic === markers)
      .map(({ parked }) => parked!)
    this.restart(config)
    return this
  }

  /** @param changes `undefined` takes a setting out. */
  restart(changes: Record<string, string | undefined> = {}) {
    const { partitions, isDataTopic } = this.#options
    const settings = Object.entries({ ...this.#options.config, ...changes }).filter(([, value]) => value !== undefined)
    const config = transactionConfig.parse((this.#options.config = Object.fromEntries(settings)))
    this.stored = this.stored.map(({ memory, ...position }) => {
      if (memory === undefined) return position
      const text = JSON.stringify(memory)
      if (text.length >= 3000) throw new Error(`A position's memory has ${text.length} bytes`)
      return { ...position, memory: JSON.parse(text) }
    })
    this.#marking = createMarking(config, hasHighWaterMarks(this.stored))
    for (const { origin, resumeOffset } of this.stored) this.#of(origin).next = Number(resumeOffset)
    const accounts = (this.accounts = newAccounts())
    const topics = this.#topics
    this.livePieces = 0
    const store: SpillStore = {
      put: (arrivals) => {
        const copy = [...arrivals]
        let isFreed = false
        this.livePieces++
        return {
          read() {
            if (isFreed) throw new Error('A piece was read after it was freed')
            return copy.map((arrival) => ({ ...arrival }))
          },
          free: () => {
            if (isFreed) throw new Error('A piece was freed twice')
            isFreed = true
            this.livePieces--
          },
        }
      },
    }
    return (this.sequencer = createSequencer({
      config,
      positions: this.stored,
      isDataTopic:
        isDataTopic ?? ((topic) => topics?.includes(topic) ?? (topic in partitions && !topic.endsWith('.transaction'))),
      subscription: String(topics),
      omit: (_, why, count) => (accounts[why] += count),
      store,
      notify: (notice) => this.notices.push(notice),
    }))
  }

  /** Delivers a partition's next records. Returns whether there were any. */
  read(origin: TopicPartition, count = Infinity) {
    const partition = this.#of(origin)
    const records = partition.log.slice(partition.next, partition.next + count)
    if (records.length === 0) return false
    const made = this.#marking ? (partition.arrivals[Number(this.#isPlain)] ??= []) : []
    const arrivals = records
      .map((written, index) => (made[partition.next + index] ??= this.#arrivalOf(written, partition, index)))
      .filter((_, index) => !records[index].isCompacted)
    partition.next += records.length
    this.accounts.read += arrivals.length
    this.accounts.withNoChange += records.filter(({ change }) => change === undefined).length
    this.sequencer.accept(partition.origin, arrivals, BigInt(partition.next))
    return true
  }

  recordAt(origin: TopicPartition, offset: number) {
    return this.#of(origin).log[offset]
  }

  get waitMs() {
    return Number(this.#options.config['transaction.order.wait.ms'] ?? 2000)
  }

  answer() {
    const request = this.sequencer.needs().endOffsetsRequest
    if (request === undefined) return false
    const ends = this.stored.map(({ origin }) => [origin, BigInt(this.#of(origin).log.length)] as const)
    this.sequencer.endOffsets(request, new Map(ends))
    return true
  }

  /** Writes one batch. */
  write(maxBytes = Infinity) {
    const batch = this.sequencer.take(maxBytes, this.now)
    if (batch) this.#apply(batch, batch.units.length).done()
    return batch !== undefined
  }

  /** Applies only the first units of the next batch, and restarts. */
  dieAfter(units: number) {
    let batch = this.sequencer.take(Infinity, this.now)
    while (!batch && this.answer()) batch = this.sequencer.take(Infinity, this.now)
    if (!batch || batch.units.length <= units) throw new Error(`The next batch has no more than ${units} units`)
    this.#apply(batch, units)
    this.restart()
    return this
  }

  /**
   * Goes on until nothing more can happen.
   *
   * @param onlyNeeded Acts as if the buffers were always full.
   * @param until How far the clock may move.
   */
  settle({ onlyNeeded = false, until = Infinity } = {}) {
    for (let turns = 0; turns < 100_000; turns++) {
      if (this.write() || this.answer()) continue
      const { partitions, wakeAt } = this.sequencer.needs()
      const origins = onlyNeeded ? partitions : this.stored.map(({ origin }) => origin)
      if (origins.filter((origin) => this.read(origin, onlyNeeded ? 5 : Infinity)).length > 0) {
        if (onlyNeeded) this.sequencer.spill(0)
        continue
      }
      if (wakeAt === undefined || wakeAt > Math.max(until, this.now)) return this
      this.now = Math.max(this.now, wakeAt)
    }
    throw new Error(`The sequencer never comes to rest: ${this.waitingFor}`)
  }

  /** Does random things: reads, spills, prepares, writes, and dies with only some of a batch applied. */
  churn(steps: number, { restarts = 0.01, msPerStep = 20 } = {}) {
    const { random } = this
    const origins = this.stored.map(({ origin }) => origin)
    const meddle = () => {
      const { partitions } = this.sequencer.needs()
      const origin = random.pick(partitions.length > 0 && random.chance(0.3) ? partitions : origins)
      this.read(origin, 1 + random.below(random.chance(0.1) ? 300 : 12))
      if (random.chance(0.2)) this.sequencer.spill(random.chance(0.5) ? 0 : random.below(50 * RECORD_BYTES))
      if (random.chance(0.5)) this.answer()
    }
    for (let step = 0; step < steps; step++) {
      meddle()
      this.now += random.below(msPerStep + 1)
      if (random.chance(0.3)) continue
      const maxBytes = random.chance(0.5) ? Infinity : random.below(20 * RECORD_BYTES)
      if (random.chance(0.4)) {
        this.sequencer.prepare?.(maxBytes, this.now, 1 + random.below(10 * RECORD_BYTES))
        continue
      }
      const batch = this.sequencer.take(maxBytes, this.now)
      if (batch && random.chance(0.3)) meddle()
      if (random.chance(batch?.units.length ? 4 * restarts : restarts)) {
        if (batch) this.#apply(batch, random.below(batch.units.length + 1))
        this.restart()
      } else if (batch) {
        this.#apply(batch, batch.units.length).done()
      }
    }
    return this
  }

  get #isPlain() {
    return !this.#options.config['transaction.topic']
  }

  #arrivalOf(written: Written, { origin, next }: Partition, index: number): Arrival {
    const { topic, partition, timestamp, key, value, headers, endsBatch = false } = written
    const offset = BigInt(next + index)
    const record = {
      topic,
      partition,
      offset,
      origin,
      timestamp,
      key,
      keySchema: null,
      value,
      valueSchema: null,
      headers,
    }
    const mark = this.#marking?.read(indexed.adopt(record)) ?? null
    const output = { target: null, key: '', data: '', needsParents: this.#options.needsParents?.(written) ?? false }
    const outputs = (this.#marking?.isData(mark) ?? true) ? [output] : []
    return { origin, offset, timestamp, mark, outputs, failure: null, fate: 'applied', endsBatch, size: RECORD_BYTES }
  }

  #apply(batch: ReadyBatch, count: number) {
    for (const unit of batch.units.slice(0, count)) {
      const records = [...unit.pieces()].flat().map(({ origin, offset }) => this.#of(origin).log[Number(offset)])
      this.applied.push({ id: unit.transaction?.id ?? null, records, isPlain: this.#isPlain })
      this.accounts.applied += records.length
    }
    this.stored = batch.positionsAfter(count)
    return batch
  }

  #of({ topic, partition }: TopicPartition) {
    return this.#partitions.get(`${topic}:${partition}`)!
  }
}
