import { createMarking, createSequencer, transactionConfig } from '../../../runtime/transactions/index.ts'
import type { Notice } from '../../../runtime/transactions/index.ts'
import type { Arrival, Position, Release, Sequencer, SpillStore } from '../../../runtime/transactions/contract.ts'
import type { SinkRecord, TopicPartition } from '../../../sdk/index.ts'
import { seededRandom } from '../../support/model-source.ts'
import type { Written } from '../../support/model-source.ts'

export interface Applied {
  id: string | null
  records: Written[]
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
  log: { written: Written; arrival: Arrival }[]
  next: number
}

const RECORD_BYTES = 100

/** Stands in for Kafka, the task and a sink that stores its checkpoint with its data. Time passes only when it says so. */
export class Driver {
  applied: Applied[] = []
  notices: Notice[] = []
  stored: readonly Position[]
  sequencer: Sequencer
  now = 0
  livePieces = 0
  readonly random
  readonly #options: DriverOptions
  readonly #partitions = new Map<string, Partition>()
  readonly #marking

  constructor(options: DriverOptions) {
    this.#options = options
    this.random = seededRandom(options.seed ?? 1)
    this.#marking = createMarking(transactionConfig.parse(options.config))
    for (const [topic, count] of Object.entries(options.partitions)) {
      for (let partition = 0; partition < count; partition++) {
        this.#partitions.set(`${topic}:${partition}`, { origin: { topic, partition }, log: [], next: 0 })
      }
    }
    this.stored = [...this.#partitions.values()].map(({ origin }) => ({
      origin,
      resumeOffset: BigInt(options.startAt?.(origin) ?? 0),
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
      const { origin } = partition
      const offset = BigInt(partition.log.length)
      const record: SinkRecord = { ...written, origin, offset, keySchema: null, valueSchema: null }
      const [mark] = this.#marking.unpack(this.#marking.pack([this.#marking.read(record)]))
      const output = { target: null, key: '', data: '', needsParents: this.#options.needsParents?.(written) ?? false }
      const outputs = this.#marking.isData(mark) ? [output] : []
      const arrival = { origin, offset, timestamp: written.timestamp, mark, outputs, failure: null, size: RECORD_BYTES }
      partition.log.push({ written, arrival })
    }
    return this
  }

  restart(config: Record<string, string> = {}) {
    const { partitions, isDataTopic } = this.#options
    Object.assign(this.#options.config, config)
    for (const { origin, resumeOffset } of this.stored) this.#of(origin).next = Number(resumeOffset)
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
      config: transactionConfig.parse(this.#options.config),
      positions: this.stored,
      isDataTopic: isDataTopic ?? ((topic) => topic in partitions && !topic.endsWith('.transaction')),
      store,
      notify: (notice) => this.notices.push(notice),
    }))
  }

  /** Delivers a partition's next records. Returns whether there were any. */
  read(origin: TopicPartition, count = Infinity) {
    const partition = this.#of(origin)
    const arrivals = partition.log.slice(partition.next, partition.next + count).map(({ arrival }) => arrival)
    if (arrivals.length === 0) return false
    partition.next += arrivals.length
    this.sequencer.accept(partition.origin, arrivals, BigInt(partition.next))
    return true
  }

  answer() {
    const request = this.sequencer.needs().endOffsetsRequest
    if (request === undefined) return false
    const ends = [...this.#partitions.values()].map(({ origin, log }) => [origin, BigInt(log.length)] as const)
    this.sequencer.endOffsets(request, new Map(ends))
    return true
  }

  /** Writes one release. */
  write(maxBytes = Infinity) {
    const release = this.sequencer.take(maxBytes, this.now)
    if (release) this.#apply(release, release.units.length).done()
    return release !== undefined
  }

  /** Applies only the first units of the next release, and restarts. */
  dieAfter(units: number) {
    let release = this.sequencer.take(Infinity, this.now)
    while (!release && this.answer()) release = this.sequencer.take(Infinity, this.now)
    if (!release || release.units.length <= units) throw new Error(`The next release has no more than ${units} units`)
    this.#apply(release, units)
    this.restart()
    return this
  }

  /**
   * Goes on until nothing more can happen.
   *
   * @param onlyNeeded Acts as if the buffers were always full.
   * @param waits Whether time may pass.
   */
  settle({ onlyNeeded = false, waits = true } = {}) {
    for (let turns = 0; turns < 100_000; turns++) {
      if (this.write() || this.answer()) continue
      const { partitions, wakeAt } = this.sequencer.needs()
      const origins = onlyNeeded ? partitions : [...this.#partitions.values()].map(({ origin }) => origin)
      if (origins.filter((origin) => this.read(origin, onlyNeeded ? 5 : Infinity)).length > 0) {
        if (onlyNeeded) this.sequencer.spill(0)
        continue
      }
      if (wakeAt === undefined || (!waits && wakeAt > this.now)) return this
      this.now = Math.max(this.now, wakeAt)
    }
    throw new Error(`The sequencer never comes to rest: ${this.waitingFor}`)
  }

  /** Does random things: reads, spills, prepares, writes, and dies with only some of a release applied. */
  churn(steps: number, { restarts = 0.01, msPerStep = 20 } = {}) {
    const { random } = this
    const origins = [...this.#partitions.values()].map(({ origin }) => origin)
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
        this.sequencer.prepare(maxBytes, this.now, 1 + random.below(10 * RECORD_BYTES))
        continue
      }
      const release = this.sequencer.take(maxBytes, this.now)
      if (release && random.chance(0.3)) meddle()
      if (random.chance(release?.units.length ? 4 * restarts : restarts)) {
        if (release) this.#apply(release, random.below(release.units.length + 1))
        this.restart()
      } else if (release) {
        this.#apply(release, release.units.length).done()
      }
    }
    return this
  }

  #apply(release: Release, count: number) {
    for (const unit of release.units.slice(0, count)) {
      const records = [...unit.pieces()]
        .flat()
        .map(({ origin, offset }) => this.#of(origin).log[Number(offset)].written)
      this.applied.push({ id: unit.transaction?.id ?? null, records })
    }
    this.stored = release.positionsAfter(count).map(({ memory, ...position }) => {
      if (memory === undefined) return position
      const text = JSON.stringify(memory)
      if (text.length >= 3000) throw new Error(`A position's memory has ${text.length} bytes`)
      return { ...position, memory: JSON.parse(text) }
    })
    return release
  }

  #of({ topic, partition }: TopicPartition) {
    return this.#partitions.get(`${topic}:${partition}`)!
  }
}
