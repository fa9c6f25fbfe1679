import type { BulkOptions } from '../options.ts'
import type { Write } from './bulk.ts'

/** Fewer writes than this are not worth a request of their own. */
const LEAST_PER_LANE = 250

type Send<W> = (bulk: readonly W[]) => Promise<void>

interface Lane<W> {
  readonly send: Send<W>
  readonly waiting: W[]
  waitingBytes: number
  /** The bulk that is under way. It never rejects. */
  sending: Promise<void> | undefined
}

function hashOf(key: string): number {
  let hash = 0x811c9dc5
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193)
  return hash >>> 8
}

/**
 * Keeps several bulks in flight. Between two drains a key always takes the same lane, where bulks go one by one, so none
 * overtakes. Once a bulk has failed no other starts, and the error is thrown when those under way have ended.
 */
export class LaneFlow<W extends Write> {
  readonly #options: BulkOptions
  readonly #newSend: () => Send<W>
  readonly #failures: unknown[] = []
  #lanes: Lane<W>[] = []

  constructor(options: BulkOptions, newSend: () => Send<W>) {
    this.#options = options
    this.#newSend = newSend
  }

  /** Sends the bulks that are full, and resolves when there is room for more writes. */
  async add(writes: readonly W[]): Promise<void> {
    this.#deal(writes, this.#options.maxInFlight)
    await this.#sendUntil(
      false,
      () => this.#lanes.some((lane) => !lane.sending) && !this.#lanes.some((lane) => this.#holds(lane, 2)),
    )
  }

  /** Resolves when these writes, and all that were added, are applied. */
  async drain(writes: readonly W[]): Promise<void> {
    const { maxInFlight, maxActions } = this.#options
    this.#deal(writes, Math.min(maxInFlight, Math.ceil(writes.length / Math.min(maxActions, LEAST_PER_LANE))))
    await this.#sendUntil(true, () => this.#lanes.every((lane) => !lane.sending))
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
        waiting: [],
        waitingBytes: 0,
        sending: undefined,
      }))
    }
    const lanes = this.#lanes
    for (const write of writes) {
      const lane = lanes[hashOf(write.key) % lanes.length] as Lane<W>
      lane.waiting.push(write)
      lane.waitingBytes += write.data.length
    }
  }

  /** @param hasAll Whether no more writes will come, so that a bulk need not be full. */
  async #sendUntil(hasAll: boolean, isDone: () => boolean): Promise<void> {
    while (this.#failures.length === 0) {
      for (const lane of this.#lanes) {
        if (!lane.sending && lane.waiting.length > 0 && (hasAll || this.#holds(lane, 1))) this.#start(lane, hasAll)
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

  #holds({ waiting, waitingBytes }: Lane<W>, bulks: number): boolean {
    return waiting.length >= bulks * this.#options.maxActions || waitingBytes >= bulks * this.#options.maxBytes
  }

  #start(lane: Lane<W>, hasAll: boolean): void {
    const { maxActions, maxBytes } = this.#options
    const { waiting } = lane
    // The last bulks are of equal size, so that no round trip is spent on a small remainder.
    const most = hasAll ? Math.ceil(waiting.length / Math.ceil(waiting.length / maxActions)) : maxActions
    let [count, bytes] = [0, 0]
    for (const { data } of waiting) {
      if (count === most || (count > 0 && bytes + data.length > maxBytes)) break
      count++
      bytes += data.length
    }
    lane.waitingBytes -= bytes
    lane.sending = lane
      .send(waiting.splice(0, count))
      .catch((error: unknown) => void this.#failures.push(error))
      .finally(() => (lane.sending = undefined))
  }
}
