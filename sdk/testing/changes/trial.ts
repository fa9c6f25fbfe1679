import { AssertionError, fail } from 'node:assert'
import { setTimeout as sleep } from 'node:timers/promises'
import { FatalError, faultKind, messageOf, toFault, type RawConfig } from '../../index.ts'
import { HandleLedger } from '../handles.ts'
import { Owner } from '../owner.ts'
import type { Sendable } from '../records.ts'
import { DEFAULT_TIMEOUT_MS } from '../waiting.ts'
import type { ChangeDriver, ChangeTarget, TableRow } from './driver.ts'
import { TestSource } from './source.ts'

const BACKOFF_MS = 20

function show(row: TableRow): string {
  const text = (value: unknown): string | null =>
    value === null || value === undefined ? null : (value as { toString(): string }).toString()
  const added = ['tier', 'text'].filter((name) => (row[name] ?? null) !== null)
  return JSON.stringify(
    Object.fromEntries(['id', 'title', 'body', 'code', ...added].map((name) => [name, text(row[name])])),
  )
}

const brief = (rows: readonly string[]): string => `[${rows.join(', ').replace(/([^"])\1{20,}/g, '$1$1$1...')}]`

/** One check's source and target, and a small task between them. */
export class ChangeTrial {
  readonly driver: ChangeDriver
  readonly source: TestSource
  /** Settings to lay over the target's. */
  config: RawConfig = {}
  readonly #target: ChangeTarget
  readonly #name: string
  #owner: Owner<Sendable> | undefined
  #position = 0

  constructor(driver: ChangeDriver, target: ChangeTarget, name: string) {
    this.driver = driver
    this.source = new TestSource(name)
    this.#target = target
    this.#name = name
  }

  /** Writes the rest of the log, and compares the target with the source. */
  async deliver(when: string, recordsPerBatch = Infinity): Promise<void> {
    const deadline = Date.now() + (this.driver.timeoutMs ?? DEFAULT_TIMEOUT_MS)
    while (this.#position < this.source.log.length) {
      try {
        const owner = this.#owner ?? (await this.#open())
        const end = Math.min(this.source.log.length, this.#position + recordsPerBatch)
        const checkpoint = this.source.partitions.map((partition) => ({ ...partition, state: String(end) }))
        await owner.write(await owner.prepare(this.source.log.slice(this.#position, end), checkpoint))
        this.#position = end
      } catch (error) {
        if (faultKind(error) !== 'retriable' || Date.now() > deadline) throw error
        await this.close()
        await sleep(BACKOFF_MS)
      }
    }
    await this.#verify(when)
  }

  /** Writes the log again from this place in it, as after a crash. An exactly-once sink only restarts. */
  async replay(from: number, recordsPerBatch = Infinity): Promise<void> {
    await this.close()
    if (this.driver.guarantee !== 'exactly-once') this.#position = from
    await this.deliver(`After a replay from record ${from}`, recordsPerBatch)
  }

  /** Runs steps at which the sink may stop instead, with a message or hint that has each of these. */
  async orStop(words: readonly (string | RegExp)[], steps: () => Promise<void>): Promise<void> {
    try {
      await steps()
    } catch (error) {
      if (error instanceof AssertionError || faultKind(error) === undefined || faultKind(error) === 'retriable')
        throw error
      const fault = toFault(error)
      const said = `${fault.message} ${'hint' in fault ? (fault.hint ?? '') : ''}`
      const lacking = words.find((word) => (typeof word === 'string' ? !said.includes(word) : !word.test(said)))
      if (lacking !== undefined) fail(`The sink stopped, but did not name ${String(lacking)}: ${said}`)
    }
  }

  /** The target never hears of the events so far. */
  loseEvents(): void {
    this.#position = this.source.log.length
  }

  async close(): Promise<void> {
    const owner = this.#owner
    this.#owner = undefined
    await owner?.giveUp()
  }

  async #open(): Promise<Owner<Sendable>> {
    const { sink, timeoutMs = DEFAULT_TIMEOUT_MS } = this.driver
    const topics = [...new Set(this.source.partitions.map(({ topic }) => topic))]
    const connector = `acceptance-${this.#name}`
    const owner = (this.#owner = new Owner<Sendable>({
      definition: sink,
      connector,
      topics,
      rawConfig: {
        ...sink.connectorDefaults,
        name: connector,
        topics: topics.join(),
        ...this.#target.config,
        ...this.config,
      },
      isTransactional: false,
      timeoutMs,
      handles: new HandleLedger(),
      deadLetter(_, error) {
        const { hint } = error as { hint?: string }
        return Promise.reject(new FatalError(messageOf(error), { cause: error, ...(hint !== undefined && { hint }) }))
      },
    }))
    await owner.open()
    await owner.claim(this.source.partitions)
    return owner
  }

  async #verify(when: string): Promise<void> {
    for (const { name, rows } of this.source.tables) {
      const [wanted, held] = [rows.map(show).sort(), (await this.#target.read(name)).map(show).sort()]
      if (wanted.join() === held.join()) continue
      fail(
        `${when}, the target has ${brief(held)} for ${name.namespace}.${name.table} of ${name.server}, and not ${brief(wanted)}`,
      )
    }
  }
}
