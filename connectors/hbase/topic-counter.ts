import { setTimeout as sleep } from 'node:timers/promises'
import { FatalError, faultKind, messageOf, RetriableError } from '../../sdk/index.ts'
import { asBuffer, binaryOf, CellType, NO_BYTES, SERVER_TIME, type Binary, type Cell } from './client/cells.ts'
import { inLanes } from './client/lanes.ts'
import type { Store, TableName } from './client/store.ts'
import { countFrom, type OffsetSpans, type Span } from './offset-spans.ts'

const TOPICS_AT_ONCE = 16
const MOST_ATTEMPTS = 20
const PAUSE_STEP_MS = 5
const LATEST = '.v1.latest'

/** A topic's row, by qualifier. */
type Tally = ReadonlyMap<Binary, Uint8Array>

export interface CounterColumn {
  readonly table: TableName
  readonly family: string
  readonly qualifier: string
}

function int64(value: bigint): Buffer {
  const bytes = Buffer.alloc(8)
  bytes.writeBigInt64BE(value)
  return bytes
}

/**
 * Counts each topic's messages in a row of its own. Beside the count stands, for each partition, the offset up to which
 * it has been counted. Both change in one put, on condition that the count is as we last saw it, so neither a replay
 * nor another task can count a record again. The row also has the highest version of those messages, by which a task that
 * starts knows which new ones may collide with them.
 */
export class TopicCounter {
  readonly #store: Pick<Store, 'readRows' | 'compareAndPut'>
  readonly #table: TableName
  readonly #family: Binary
  readonly #qualifier: Binary
  readonly #tallies = new Map<string, Tally>()

  constructor(store: Pick<Store, 'readRows' | 'compareAndPut'>, { table, family, qualifier }: CounterColumn) {
    this.#store = store
    this.#table = table
    this.#family = binaryOf(family)
    this.#qualifier = binaryOf(qualifier)
  }

  /** The highest version among the topic's counted messages, or -1. */
  async latestOf(topic: string): Promise<number> {
    const tally = this.#tallies.get(topic) ?? (await this.#read(topic))
    this.#tallies.set(topic, tally)
    return Number(this.#numberAt(topic, tally, this.#qualifier + LATEST, -1n))
  }

  /**
   * The records must be durable already.
   *
   * @param latestOf Gives the highest version among a topic's.
   */
  async count({ topics }: OffsetSpans, latestOf: (topic: string) => number): Promise<void> {
    try {
      await inLanes(TOPICS_AT_ONCE, [...topics], ([topic, partitions]) =>
        this.#countTopic(topic, partitions, BigInt(latestOf(topic))),
      )
    } catch (error) {
      // No record is to blame for what the counter's table refuses.
      throw faultKind(error) === 'bad-record' ? new FatalError(`Cannot keep the count: ${messageOf(error)}`) : error
    }
  }

  async #countTopic(topic: string, partitions: ReadonlyMap<number, readonly Span[]>, latest: bigint): Promise<void> {
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const tally = this.#tallies.get(topic) ?? (await this.#read(topic))
      this.#tallies.delete(topic)
      const [count, ...marks] = this.#changes(topic, tally, partitions, latest)
      const expected = tally.get(this.#qualifier) ?? NO_BYTES
      if (!count || (await this.#store.compareAndPut(this.#table, [count, ...marks], expected))) {
        const written = count ? [count, ...marks].map(({ qualifier, value }) => [qualifier, value] as const) : []
        this.#tallies.set(topic, new Map([...tally, ...written]))
        return
      }
      if (attempt > 0) await sleep(Math.random() * attempt * PAUSE_STEP_MS)
    }
    throw new RetriableError(`Other writers keep changing the count of ${topic} in ${this.#table}`)
  }

  async #read(topic: string): Promise<Tally> {
    const [cells = []] = await this.#store.readRows([{ table: this.#table, row: topic }])
    return new Map(cells.filter(({ family }) => family === this.#family).map((cell) => [cell.qualifier, cell.value]))
  }

  #numberAt(topic: string, tally: Tally, qualifier: Binary, absent = 0n): bigint {
    const bytes = asBuffer(tally.get(qualifier) ?? int64(absent))
    if (bytes.length === 8) return bytes.readBigInt64BE()
    const message = `The column ${this.#family}:${qualifier} of ${topic} in ${this.#table} is not a counter`
    throw new FatalError(message, { hint: 'Choose another counter.table or counter.qualifier.' })
  }

  /** The new count and then the new marks, or nothing if all was counted before. */
  #changes(topic: string, tally: Tally, partitions: ReadonlyMap<number, readonly Span[]>, latest: bigint): Cell[] {
    const cell = (qualifier: Binary, value: bigint): Cell => {
      const [row, family] = [topic, this.#family]
      return { row, family, qualifier, version: SERVER_TIME, type: CellType.put, value: int64(value) }
    }
    let count = this.#numberAt(topic, tally, this.#qualifier)
    const marks: Cell[] = []
    for (const [partition, spans] of partitions) {
      const qualifier = `${this.#qualifier}.v1.next.${partition}`
      const fresh = countFrom(this.#numberAt(topic, tally, qualifier), spans)
      count += fresh.count
      if (fresh.count > 0n) marks.push(cell(qualifier, fresh.end))
    }
    if (marks.length === 0) return []
    const column = this.#qualifier + LATEST
    if (latest > this.#numberAt(topic, tally, column, -1n)) marks.push(cell(column, latest))
    return [cell(this.#qualifier, count), ...marks]
  }
}
