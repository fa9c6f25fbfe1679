import { setTimeout as sleep } from 'node:timers/promises'
import { faultKind, messageOf, type Notebook, type SinkContext } from '../../sdk/index.ts'

/** How far ahead a task notes its time, so that it need not do so for every write. */
const RESERVED_MS = 1000

/**
 * Gives the versions that are times of writing. G5: a cell with a lower version than its predecessor's would stay hidden,
 * so each task notes how far it may have come, and the next starts there even if its own clock is behind.
 */
export class WriteClock {
  readonly #notebook: Notebook
  readonly #context: Pick<SinkContext, 'connector' | 'taskId' | 'log'>
  #last: number | undefined
  #reserved = 0

  constructor(notebook: Notebook, context: Pick<SinkContext, 'connector' | 'taskId' | 'log'>) {
    this.#notebook = notebook
    this.#context = context
  }

  /** Deletes take this time, and puts the next. */
  async next(): Promise<number> {
    const { connector, taskId, log } = this.#context
    const page = JSON.stringify({ clock: connector })
    this.#last ??= Math.max(0, ...Object.values((await this.#notebook.read([page]))[0] ?? {}).map(Number))
    if (Date.now() <= this.#last) await sleep(2)
    const time = Math.max(Date.now(), this.#last + 1)
    this.#last = time + 1
    if (this.#last <= this.#reserved) return time
    try {
      await this.#notebook.write(new Map([[page, { [`penstock-1.${taskId}`]: String(time + RESERVED_MS) }]]))
      this.#reserved = time + RESERVED_MS
    } catch (error) {
      if (faultKind(error) !== 'fatal') throw error
      log.warn(`The versions of cells depend on the workers' clocks alone. ${messageOf(error)}`)
      this.#reserved = Infinity
    }
    return time
  }
}
