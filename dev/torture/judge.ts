import { setTimeout as sleep } from 'node:timers/promises'
import pg from 'pg'
import { residentMegabytes } from '../bench/usage.ts'
import { until } from '../services/wait.ts'
import { differences } from './differences.ts'
import type { Rig } from './rig.ts'
import { digestQuery, keyedTables } from './schema.ts'
import type { Source } from './source.ts'
import { postgresRows } from './targets/postgres.ts'
import type { Copy } from './targets/target.ts'

/** How long the targets may take to catch up once every fault is over. */
const patienceMs = 300_000

function waitFor(
  condition: () => boolean | Promise<boolean>,
  what: () => string,
  signal: AbortSignal,
): Promise<unknown> {
  return until(async () => signal.aborted || condition(), { what, timeoutMs: patienceMs, intervalMs: 1000 })
}

/** Looks at the source and the targets from outside. Each method throws at the first breach. */
export class Judge {
  /** How often it has read the copy of whole transactions, and how many states it has found there. */
  readings = 0
  states = 0
  /** Resident memory of the worker that is never ended. */
  readonly megabytes: number[] = []
  readonly #rig: Rig
  readonly #source: Source
  readonly #whole: pg.Pool
  #serial = 0

  constructor(rig: Rig, source: Source) {
    this.#rig = rig
    this.#source = source
    this.#whole = new pg.Pool({ connectionString: rig.postgres.wholeUrl, allowExitOnIdle: true })
    this.#whole.on('error', () => undefined)
  }

  /** Waits until the Postgres copy has transactions that the source, which must be at work, has yet to make. */
  async untilFlowing(signal: AbortSignal): Promise<void> {
    const goal = this.#source.transactions + 10
    await waitFor(
      () => this.#serial >= goal,
      () => `the Postgres copy to go on from transaction ${this.#serial} to ${goal}`,
      signal,
    )
  }

  /** Waits until every target equals the source, which must be at rest. */
  async untilEqual(signal: AbortSignal): Promise<void> {
    const faults = new Map<Copy, string[]>()
    const isEqual = async (copy: Copy): Promise<boolean> => {
      const found: string[] = []
      for (const table of copy.tables ?? keyedTables) {
        const rows = await postgresRows(this.#source.url, table)
        found.push(...differences(rows, await copy.rows(table)).map((difference) => `${table} ${difference}`))
      }
      faults.set(copy, found)
      return found.length === 0
    }
    const describe = (copy: Copy): string => {
      const found = faults.get(copy) ?? []
      return `${copy.connector} to equal the source. Differences: ${found.length}. ${found
        .slice(0, 10)
        .map((line) => line.replace(/(\S{80})\S+/g, '$1…'))
        .join('; ')}`
    }
    const atSource = this.#source.digest
    await Promise.all([
      ...this.#rig.copies.map((copy) =>
        waitFor(
          () => isEqual(copy),
          () => describe(copy),
          signal,
        ),
      ),
      waitFor(
        async () => (await this.#readDigest()) === atSource,
        () => 'the copy of whole transactions to reach the last one',
        signal,
      ),
    ])
  }

  /** Reads the copy of whole transactions again and again: each state must be the source's, and none an earlier one. */
  async watchStates(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const began = performance.now()
      // Its server is killed now and then.
      const digest = await this.#readDigest().catch(() => undefined)
      if (digest !== undefined) this.#check(digest)
      // A reading hashes every row, and must leave the machine to the faults.
      await sleep(50 + 4 * (performance.now() - began))
    }
  }

  /** No fault excuses a failed task, and a later one must not hide it with a restart. */
  async watchTasks(signal: AbortSignal): Promise<void> {
    const { copies, elder, debezium } = this.#rig
    while (!signal.aborted) {
      for (const { connector } of copies) {
        const failure = await elder.process.failure(connector)
        if (failure) throw new Error(failure)
      }
      // Debezium is not on trial, and gets the restart that its operator would give it.
      if (await debezium.api.failure('debezium')) {
        const restart = '/connectors/debezium/restart?includeTasks=true&onlyFailed=true'
        await debezium.api.request('POST', restart).catch(() => undefined)
      }
      await sleep(1000)
    }
  }

  async watchWorkers(signal: AbortSignal): Promise<void> {
    const { workers, elder } = this.#rig
    while (!signal.aborted) {
      for (const { name, process } of workers) {
        if (process.daemon.exitCode) throw new Error(`${name} has exited with ${process.daemon.exitCode}`)
      }
      if (!elder.process.daemon.pid) throw new Error(`${elder.name} has ended by itself`)
      this.megabytes.push(residentMegabytes(elder.process.daemon.pid))
      await sleep(500)
    }
  }

  async #readDigest(): Promise<string | undefined> {
    return (await this.#whole.query<{ digest: string }>(digestQuery)).rows[0]?.digest
  }

  #check(digest: string): void {
    const serial = this.#source.serialOf(digest)
    if (serial === undefined) {
      throw new Error(`After transaction ${this.#serial} the Postgres copy was in a state that the source never had`)
    }
    if (serial < this.#serial)
      throw new Error(`The Postgres copy went back from transaction ${this.#serial} to ${serial}`)
    this.readings++
    if (serial > this.#serial) this.states++
    this.#serial = serial
  }
}
