import { setTimeout as sleep } from 'node:timers/promises'
import { Chance } from './chance.ts'
import * as faults from './faults.ts'
import type { Fault } from './faults.ts'
import type { Rig } from './rig.ts'

/** The faults of one part of the system. They come one at a time, and overlap with those of the other parts. */
interface Lane {
  readonly chance: Chance
  readonly deck: Generator<Fault, never>
  /** How long the part is left in peace before a fault, so that the fault finds it at work. */
  readonly pauseMs: () => number
}

/** Inflicts faults in rounds. A seed gives each part the same sequence of faults; how they overlap is up to timing. */
export class Tormentor {
  /** How many of each kind there have been. */
  readonly counts = new Map<string, number>()
  readonly #servers: Lane
  readonly #others: readonly Lane[]
  readonly #say: (line: string) => void
  #serversSpared: number
  readonly #kinds = new Set<string>()

  constructor(rig: Rig, seed: number, say: (line: string) => void) {
    const lane = (part: string, cards: readonly Fault[], longestPauseMs: number): Lane => {
      const [chance, pauses] = [new Chance(seed, part), new Chance(seed, `${part} pauses`)]
      for (const { kind } of cards) this.#kinds.add(kind)
      return { chance, deck: chance.deal(cards), pauseMs: () => pauses.between(100, longestPauseMs) }
    }
    const servers = faults.serverFaults(rig)
    this.#serversSpared = servers.length
    this.#servers = lane('servers', servers, 8000)
    this.#others = [
      lane('source', faults.sourceFaults(rig), 16_000),
      lane('workers', faults.workerFaults(rig), 4000),
      lane('to Kafka', faults.kafkaConnectionFaults(rig), 2000),
      lane('to the targets', faults.targetConnectionFaults(rig), 2000),
      lane('configs', faults.configFaults(rig), 2000),
      lane('topics', faults.topicFaults(rig), 8000),
    ]
    this.#say = say
  }

  /** Whether each server has been ended, and each kind of fault has come. */
  get hasTriedAll(): boolean {
    return this.#serversSpared <= 0 && [...this.#kinds].every((kind) => this.counts.has(kind))
  }

  /**
   * Ends one server, and troubles the other parts until it is back, and for `leastMs` in any case. Resolves once every
   * fault is undone.
   */
  async round(leastMs: number, signal: AbortSignal): Promise<void> {
    const over = new AbortController()
    const repeat = async (lane: Lane): Promise<void> => {
      while (await this.#pause(lane, AbortSignal.any([signal, over.signal]))) await this.#inflictNext(lane)
    }
    const endServer = async (): Promise<void> => {
      if (await this.#pause(this.#servers, signal)) await this.#inflictNext(this.#servers)
    }
    const lasting = Promise.all([endServer(), sleep(leastMs, undefined, { signal })]).finally(() => over.abort())
    await Promise.all([lasting, ...this.#others.map(repeat)])
    this.#serversSpared--
  }

  /** Gives false if it is cut short. */
  #pause({ pauseMs }: Lane, signal: AbortSignal): Promise<boolean> {
    return sleep(pauseMs(), true, { signal }).catch(() => false)
  }

  async #inflictNext({ chance, deck }: Lane): Promise<void> {
    const fault = deck.next().value
    this.#say(`${fault.kind}: ${fault.victim}`)
    await fault.inflict(chance)
    this.#say(`  over: ${fault.kind}: ${fault.victim}`)
    this.counts.set(fault.kind, (this.counts.get(fault.kind) ?? 0) + 1)
  }
}
