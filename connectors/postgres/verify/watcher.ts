import { setTimeout as sleep } from 'node:timers/promises'
import { FatalError, messageOf, type SinkContext, type TableVerification } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import { parseAddress } from '../database/address.ts'
import { Connection } from '../database/connection.ts'
import { ownTable } from '../database/own-tables.ts'
import { fullName } from '../ddl/description.ts'
import { MIRROR_NAME_FORMAT, naming, type Naming } from '../ddl/naming.ts'
import { Notes } from '../ddl/notes.ts'
import { parseTableName } from '../names.ts'
import type { Options, VerifyOptions } from '../options.ts'
import { PAGE_BYTES, type Pace } from './comparison.ts'
import { LiveVerifier, mirroredTables } from './live.ts'
import type { Mirror } from './marks.ts'
import { byName } from './pairing.ts'
import { connectTo, Session } from './session.ts'
import type { Table } from './tables.ts'
import { differingRows, isEqual } from './verdict.ts'

const LONGEST_WAIT_MS = 600_000
/** How soon new tables are noticed, and a source that was out of reach is tried again. */
const LOOK_AGAIN_MS = 60_000
/** Stands for all tables while the source cannot say which there are. */
const ANY_TABLE = '*'

/** Verifies a mirror's tables in turn, for as long as its sink is open. The results outlast it in the copy. */
export class Watcher {
  readonly #mirror: Mirror
  readonly #options: VerifyOptions
  readonly #format: string
  readonly #context: SinkContext
  readonly #notes: Notes
  readonly #stopping = new AbortController()
  #running: Promise<void> | undefined
  /** By the oid of the source's table. */
  #results = new Map<string, TableVerification>()

  private constructor(options: Options, prefix: string, verify: VerifyOptions, context: SinkContext) {
    const { connector } = context
    const [place, name] = [parseTableName(options.checkpointTable), `penstock ${connector} verify`]
    const copy = parseAddress(options.connection)
    this.#mirror = {
      prefix,
      connector,
      source: connectTo(verify.url, name),
      copy: (signal) => Connection.open(copy, name, signal),
      checkpoints: ownTable('checkpoints', place),
      notes: ownTable('notes', place),
      signal: this.#stopping.signal,
      onWait(reason, since) {
        if (Date.now() - since > LONGEST_WAIT_MS) throw new FatalError(`Gave up waiting for ${reason}`)
      },
    }
    this.#options = verify
    this.#format = options.tableNameFormat ?? MIRROR_NAME_FORMAT
    this.#context = context
    this.#notes = new Notes(this.#mirror.notes, connector)
  }

  static for(options: Options, context: SinkContext): Watcher | null {
    const { mirror } = options
    return mirror?.verify ? new Watcher(options, mirror.prefix, mirror.verify, context) : null
  }

  start(): void {
    this.#running ??= this.#run()
  }

  async stop(): Promise<void> {
    this.#stopping.abort()
    await this.#running
  }

  async #run(): Promise<void> {
    const { signal } = this.#mirror
    while (!signal.aborted) {
      const pauseMs = await this.#turn().catch((error: unknown) => {
        const failure = { table: ANY_TABLE, checkedAt: Date.now(), equalAt: null, differingRows: 0 }
        if (!signal.aborted)
          this.#context.verified?.([...this.#results.values(), { ...failure, problem: messageOf(error) }])
        return this.#options.intervalMs
      })
      await sleep(Math.min(pauseMs, LOOK_AGAIN_MS), undefined, { signal }).catch(() => undefined)
    }
  }

  #inCopy<Answer>(work: (session: Session) => Promise<Answer>): Promise<Answer> {
    return Session.use(this.#mirror.copy, 'copy', this.#mirror.signal, work)
  }

  /** Verifies the table that has waited longest, if it is due. Gives the time until the next turn. */
  async #turn(): Promise<number> {
    const mirror = this.#mirror
    const { tables, nameOf } = await Session.use(mirror.source, 'source', mirror.signal, async (source) => ({
      tables: (await mirroredTables(mirror, source)).filter(({ isPartition }) => !isPartition),
      nameOf: naming(this.#format, { name: mirror.prefix, db: source.database, connector: 'postgresql' }),
    }))
    const forgetGone = this.#notes.forget(
      'verified',
      'key <> ALL ($3::text[])',
      arrayOf(tables.map(({ oid }) => `${oid}`)),
    )
    const stored = await this.#inCopy((copy) => copy.run(forgetGone, this.#notes.read('verified')))
    this.#results = new Map(stored.map(([oid, json]) => [oid ?? '', JSON.parse(json ?? '') as TableVerification]))
    this.#context.verified?.([...this.#results.values()])

    const checkedAt = ({ oid }: Table): number => this.#results.get(`${oid}`)?.checkedAt ?? -Infinity
    const [table] = tables.toSorted((a, b) => checkedAt(a) - checkedAt(b) || 0)
    const dueInMs = table ? checkedAt(table) + this.#options.intervalMs - Date.now() : this.#options.intervalMs
    if (!table || dueInMs > 0) return dueInMs
    const result = await this.#verify(table, nameOf)
    await this.#inCopy((copy) => copy.run(this.#notes.write('verified', `${table.oid}`, JSON.stringify(result))))
    return 0
  }

  async #verify(table: Table, nameOf: Naming): Promise<TableVerification> {
    const { signal } = this.#mirror
    const { bytesPerSecond } = this.#options
    const pace: Pace = {
      pagesAtOnce: Math.ceil(bytesPerSecond / PAGE_BYTES / 2),
      afterPages: (_, pages) => sleep((1000 * pages * PAGE_BYTES) / bytesPerSecond, undefined, { signal }),
    }
    const earlier = this.#results.get(`${table.oid}`)
    const known = { table: fullName(nameOf(table)), equalAt: earlier?.equalAt ?? null }
    const startedAt = Date.now()
    try {
      return await LiveVerifier.use(this.#mirror, { pairing: byName(nameOf), pace, limit: 0 }, async (verifier) => {
        for await (const verdict of verifier.verify([table])) {
          const result = { ...known, checkedAt: Date.now(), differingRows: differingRows(verdict), problem: null }
          if (isEqual(verdict)) return { ...result, equalAt: startedAt }
          this.#context.log.warn({ table: known.table, rows: result.differingRows }, 'A table differs from its source')
          return { ...result, problem: verdict.flaws.join(', ') || null }
        }
        throw new FatalError('The source has dropped it')
      })
    } catch (error) {
      signal.throwIfAborted()
      return { ...known, checkedAt: Date.now(), differingRows: earlier?.differingRows ?? 0, problem: messageOf(error) }
    }
  }
}
