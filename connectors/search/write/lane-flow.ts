import type { BulkOptions } from '../options.ts'
import type { Bulk, Write } from './bulk.ts'

/** Fewer writes than this are not worth a request of their own. */
const LEAST_PER_LANE = 250

type Send<W> = (bulk: Bulk<W>) => Promise<void>

interface Lane<W> {
  readonly send: Send<W>
  /** The bulks that wait for their turn. */
  readonly full: Bulk<W>[]
  filling: Bulk<W> | undefined
  /** The bulk that is under way. It never rejects. */
  sending: Promise<void> | undefined
}

function hashOf(key: string): number {
  let hash = 0x811c9dc5
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193)
  return hash >>> 8
}

function close<W>(lane: Lane<W>): void {
  if (lane.filling) lane.full.push(lane.filling)
  lane.filling = undefined
}

/**
 * Keeps several bulks in flight. Between two drains a key always takes the same lane, where bulks go one by one, so none
 * overtakes. Once a bulk has failed no other starts, and the error is thrown when those under way have ended.
 */
export class LaneFlow<W extends Write> {
  readonly #options: BulkOptions
  readonly #newSend: () => Send<W>
  readonly #newBulk: () => Bulk<W>
  readonly #failures: unknown[] = []
  #lanes: Lane<W>[] = []

  constructor(options: BulkOptions, newSend: () => Send<W>, newBulk: () => Bulk<W>) {
    this.#options = options
    this.#newSend = newSend
    this.#newBulk = newBulk
  }

  /** Sends the bulks that are full, and resolves when there is room for more writes. */
  async add(writes: readonly W[]): Promise<void> {
    this.#deal(writes, this.#options.maxInFlight)
    await this.#sendUntil(
      () => this.#lanes.some((lane) => !lane.sending) && this.#lanes.every((lane) => lane.full.length < 2),
    )
  }

  /** Resolves when these writes, and all that were added, are applied. */
  async drain(writes: readonly W[]): Promise<void> {
    const { maxInFlight, maxActions } = this.#options
    this.#deal(writes, Math.min(maxInFlight, Math.ceil(writes.length / Math.min(maxActions, LEAST_PER_LANE))))
    for (const lane of this.#lanes) close(lane)
    await this.#sendUntil(() => this.#lanes.every((lane) => !lane.sending))
    this.#lanes = []
  }

  /** Waits for the bulks under way, whatever comes of them. */
  async settle(): Promise<void> {
    await Promise.all(this.#underWay())
  }

  /** @param laneCount Counts only if there are no lanes yet. */
  #deal(writes: readonly W[], laneCount: number): void {
    if (this.#lanes.length === 0 && writes.length > 0) {
      this.#lanes = Array.from({ length: laneCount }, () => ({
        send: this.#newSend(),
        full: [],
        filling: undefined,
        sending: undefined,
      }))
    }
    const lanes = this.#lanes
    const { maxActions, maxBytes } = this.#options
    for (const write of writes) {
      const lane = lanes[hashOf(write.key) % lanes.length] as Lane<W>
      if (lane.filling && lane.filling.size + write.data.length > maxBytes) close(lane)
      lane.filling ??= this.#newBulk()
      lane.filling.add(write)
      if (lane.filling.length >= maxActions) close(lane)
    }
  }

  async #sendUntil(isDone: () => boolean): Promise<void> {
    while (this.#failures.length === 0) {
      for (const lane of this.#lanes) {
        const bulk = lane.sending ? undefined : lane.full.shift()
        if (bulk) this.#start(lane, bulk)
      }
      const underWay = this.#underWay()
      if (underWay.length === 0 || isDone()) return
      await Promise.race(underWay)
    }
    await this.settle()
    throw this.#failures[0]
  }

  #underWay(): Promise<void>[] {
    return this.#lanes.flatMap(({ sending }) => sending ?? [])
  }

  #start(lane: Lane<W>, bulk: Bulk<W>): void {
    lane.sending = lane
      .send(bulk)
      .catch((error: unknown) => void this.#failures.push(error))
      .finally(() => (lane.sending = undefined))
  }
}
