import { createHash } from 'node:crypto'
import { FatalError, MemoryNotebook, RetriableError } from '../../sdk/index.ts'
import type { Checkpoint, CheckpointEntry, Notebook, Page } from '../../sdk/index.ts'
import { RETAINED_JSON, type Outlet } from './outlet.ts'

const CHECKPOINT = 'checkpoint'

interface Stored {
  readonly penstock: number
  readonly id: string
  readonly page: Page
}

/**
 * The connector's checkpoint and notes, as retained messages beside the rows. A broker that loses the rows loses these
 * too, and the runtime then notices. One that is restored from an older copy has an older checkpoint, and is filled up.
 */
export class BrokerState implements Notebook {
  readonly #outlet: () => Outlet
  readonly #root: string
  /** There is one writer, so the broker is asked once. */
  readonly #memory = new MemoryNotebook()
  #loading: Promise<void> | undefined

  constructor(outlet: () => Outlet, root: string) {
    this.#outlet = outlet
    this.#root = root
  }

  async read(ids: readonly string[]): Promise<readonly Page[]> {
    await (this.#loading ??= this.#load())
    return this.#memory.read(ids)
  }

  async write(pages: ReadonlyMap<string, Page | null>): Promise<void> {
    await (this.#loading ??= this.#load())
    const { broker } = this.#outlet()
    const refusals: Error[] = []
    for (const [id, entries] of pages) {
      const known = this.#memory.pages.get(id)
      const payload = entries && JSON.stringify({ penstock: 1, id, page: { ...known, ...entries } } satisfies Stored)
      if (payload ?? known)
        broker.publish(this.#pathOf(id), payload ?? '', RETAINED_JSON, (error) => refusals.push(error))
    }
    await broker.settled()
    if (refusals[0])
      throw new FatalError(refusals[0].message, { hint: "Raise the broker's limit, or change state.topic." })
    await this.#memory.write(pages)
  }

  async remove(isMeant: (id: string) => boolean): Promise<void> {
    await (this.#loading ??= this.#load())
    await this.write(new Map([...this.#memory.pages.keys()].filter(isMeant).map((id) => [id, null])))
  }

  async checkpoint(): Promise<Checkpoint> {
    const [page = {}] = await this.read([CHECKPOINT])
    return Object.values(page).map((entry) => JSON.parse(entry) as CheckpointEntry)
  }

  async storeCheckpoint(checkpoint: Checkpoint): Promise<void> {
    const entries = checkpoint.map((entry) => [`${entry.topic}:${entry.partition}`, JSON.stringify(entry)] as const)
    await this.write(new Map([[CHECKPOINT, Object.fromEntries(entries)]]))
  }

  async verify(): Promise<void> {
    const { broker, retained } = this.#outlet()
    await broker.settled()
    if (!this.#memory.pages.has(CHECKPOINT) || (await retained.read([this.#pathOf(CHECKPOINT)])).size > 0) return
    throw new RetriableError(
      `The MQTT broker has lost what it retained at ${this.#pathOf(CHECKPOINT)}, or does not let us read it`,
    )
  }

  #pathOf(id: string): string {
    return `${this.#root}/${id === CHECKPOINT ? id : createHash('sha256').update(id).digest('hex').slice(0, 32)}`
  }

  async #load(): Promise<void> {
    for (const { topic, payload } of await this.#outlet().retained.children(this.#root)) {
      try {
        const { penstock, id, page } = JSON.parse(payload.toString()) as Stored
        if (penstock !== 1) throw new Error(`Its format is ${penstock}`)
        this.#memory.pages.set(id, page)
      } catch (error) {
        const hint = 'Upgrade this worker if a later one wrote it. Otherwise clear it, or change state.topic.'
        throw new FatalError(`The topic ${topic} holds no notes that can be read`, { hint, cause: error })
      }
    }
  }
}
