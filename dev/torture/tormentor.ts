import { setTimeout as sleep } from 'node:timers/promises'
import { Chance } from './chance.ts'
import { configFaults, connectionFaults, serverFaults, workerFaults, type Fault } from './faults.ts'
import type { Rig } from './rig.ts'

/** The faults of one part of the system. They come one at a time, and overlap with those of the other parts. */
interface Lane {
  readonly chance: Chance
  readonly deck: Generator<Fault, never>
}

/** Inflicts faults in rounds. A seed gives each part the same sequence of faults; how they overlap is up to timing. */
export class Tormentor {
  /** How many of each kind there have been. */
  readonly counts = new Map<string, number>()
  readonly #servers: Lane
  readonly #others: readonly Lane[]
  readonly #say: (line: string) => void
  #serversSpared: number

  constructor(rig: Rig, seed: number, say: (line: string) => void) {
    const lane = (part: string, faults: readonly Fault[]): Lane => {
      const chance = new Chance(seed, part)
      return { chance, deck: chance.deal(faults) }
    }
    const servers = serverFaults(rig)
    this.#serversSpared = servers.length
    this.#servers = lane('servers', servers)
    this.#others = [
      lane('workers', workerFaults(rig)),
      lane('connections', connectionFaults(rig)),
      lane('configs', configFaults(rig)),
    ]
    this.#say = say
  }

  get hasEndedEveryServer(): boolean {
    return this.#serversSpared <= 0
  }

  /** Ends one server, and troubles the other parts until it is back. Resolves once every fault is undone. */
  async round(signal: AbortSignal): Promise<void> {
    let isServerBack = false
    const repeat = async (lane: Lane): Promise<void> => {
      do await this.#inflictNext(lane, signal)
      while (!isServerBack)
    }
    const ending = this.#inflictNext(this.#servers, signal).finally(() => (isServerBack = true))
    await Promise.all([ending, ...this.#others.map(repeat)])
    this.#serversSpared--
  }

  async #inflictNext({ chance, deck }: Lane, signal: AbortSignal): Promise<void> {
    await sleep(chance.between(1000, 12_000), undefined, { signal })
    const fault = deck.next().value
    this.#say(`${fault.kind}: ${fault.victim}`)
    await fault.inflict(chance)
    this.#say(`  over: ${fault.kind}: ${fault.victim}`)
    this.counts.set(fault.kind, (this.counts.get(fault.kind) ?? 0) + 1)
  }
}
