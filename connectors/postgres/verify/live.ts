// Verifies tables while the source is being written to. A first pass takes no locks, and reads the copy at a slightly later
// point than the source. That clears every table with a key whose sums agree, since a change in between replaces its row.
// With no key, a delete in between could hide an extra row. So those tables, and the buckets that differ, are read at exactly
// one point.
import { FatalError } from '../../../sdk/index.ts'
import { fullName } from '../ddl/description.ts'
import { recordRepair } from '../history/repair.ts'
import { Comparison, type Buckets, type Pace } from './comparison.ts'
import { beginAtOnePoint, type Mirror, type Sessions, type Upstream } from './marks.ts'
import { mend } from './mend.ts'
import type { Pairing } from './pairing.ts'
import { Session, SessionError } from './session.ts'
import { listTables, versionOf, type SideTable, type Table } from './tables.ts'
import { judge, lacksTable, type Verdict } from './verdict.ts'

const MAX_TRIES = 10

/** What a statement meets if the table has changed under it: names that are gone, other types, or a deadlock with the DDL. */
const isFromDdl = (error: unknown): boolean =>
  error instanceof SessionError && /^(3F000|40|42(?!501)|22)/.test(error.state ?? '')

export interface Checking {
  readonly pairing: Pairing
  readonly pace: Pace
  /** How many differences to name in each table. */
  readonly limit: number
}

/** What the first pass leaves open. */
interface Suspect {
  readonly table: Table
  readonly buckets: Buckets
  readonly rows: number
  /** Buckets mean the same only while neither table changes. */
  readonly version: string
}

/** The tables of the pipeline, partitions included. */
export async function mirroredTables({ prefix }: Pick<Upstream, 'prefix'>, source: Session): Promise<Table[]> {
  const [[isSetUp] = []] = await source.run(`SELECT to_regclass('penstock.objects') IS NOT NULL`)
  const followed = `SELECT oid::int8 FROM penstock.objects WHERE pipeline = $1 AND kind = 'table'`
  const pipelines = isSetUp === 't' ? await source.select('SELECT FROM penstock.pipelines WHERE name = $1', prefix) : []
  if (pipelines.length === 0) {
    throw new FatalError(`The source is not set up for the topic prefix ${prefix}`, {
      hint: 'Check that this is the right database, and run the source.sql of penstock setup on it.',
    })
  }
  const oids = new Set((await source.select<{ oid: number }>(followed, prefix)).map(({ oid }) => oid))
  return (await listTables(source)).filter(({ oid }) => oids.has(oid))
}

const versionOfBoth = async (...sides: SideTable[]): Promise<string> => (await Promise.all(sides.map(versionOf))).join()

export class LiveVerifier {
  readonly #mirror: Mirror
  readonly #sessions: Sessions
  readonly #checking: Checking

  private constructor(mirror: Mirror, sessions: Sessions, checking: Checking) {
    this.#mirror = mirror
    this.#sessions = sessions
    this.#checking = checking
  }

  static use<Answer>(
    mirror: Mirror,
    checking: Checking,
    work: (verifier: LiveVerifier) => Promise<Answer>,
  ): Promise<Answer> {
    return Session.use(mirror.source, 'source', mirror.signal, (source) =>
      Session.use(mirror.copy, 'copy', mirror.signal, (copy) =>
        work(new LiveVerifier(mirror, { source, copy }, checking)),
      ),
    )
  }

  /** Tables that the source drops meanwhile get no verdict. */
  async *verify(tables: readonly Table[]): AsyncGenerator<Verdict> {
    const suspects: Suspect[] = []
    await beginAtOnePoint(this.#mirror, this.#sessions, { exactFor: null })
    const [sources, copies] = await this.#catalogs()
    for (const table of tables) {
      const comparison = this.#comparison(table, sources, copies)
      const sums = comparison instanceof Comparison ? await this.#firstPass(comparison) : undefined
      if (!sums || !(comparison instanceof Comparison)) {
        suspects.push({ table, buckets: null, rows: 0, version: '' })
      } else if (sums.differing.length + comparison.missingColumns.length === 0) {
        yield await judge(comparison, sums, 0)
      } else {
        const version = await versionOfBoth(comparison.source, comparison.copy)
        suspects.push({ table, buckets: sums.differing, rows: sums.rows, version })
      }
    }
    for (const suspect of suspects) {
      const verdict = await this.#exactly(suspect.table, false, async (comparison, version) => {
        const isKnown = version === suspect.version
        const { rows, differing } = await comparison.sum(isKnown ? suspect.buckets : null, this.#checking.pace)
        return judge(comparison, { rows: isKnown ? suspect.rows : rows, differing }, this.#checking.limit)
      })
      if (verdict) yield verdict
    }
  }

  /** Writes the rows that differ straight to the copy, while the sink waits at the point where they were read. */
  async repair(table: Table): Promise<void> {
    await this.#exactly(table, true, async (comparison) => {
      await mend(comparison, (await comparison.sum(null, this.#checking.pace)).differing)
      await recordRepair(this.#mirror, comparison.copy)
    })
  }

  async #firstPass(comparison: Comparison): Promise<{ rows: number; differing: number[] } | undefined> {
    try {
      return comparison.areKeyed ? await comparison.sum(null, this.#checking.pace) : undefined
    } catch (error) {
      if (isFromDdl(error)) return undefined
      throw error
    }
  }

  #catalogs(): Promise<[Table[], Table[]]> {
    return Promise.all([listTables(this.#sessions.source), listTables(this.#sessions.copy)])
  }

  #comparison({ oid }: Table, sources: readonly Table[], copies: readonly Table[]): Comparison | Verdict | undefined {
    const table = sources.find((candidate) => candidate.oid === oid)
    const copied = table && this.#checking.pairing(table, copies)
    if (!copied) return table && lacksTable(table)
    return new Comparison({ session: this.#sessions.source, table }, { session: this.#sessions.copy, table: copied })
  }

  /** The work counts only if no DDL has reached through its snapshots. */
  async #exactly<Answer>(
    table: Table,
    holdsSink: boolean,
    work: (comparison: Comparison, version: string) => Promise<Answer>,
  ): Promise<Answer | Verdict | undefined> {
    const { source, copy } = this.#sessions
    for (let tries = 1; tries <= MAX_TRIES; tries++) {
      await beginAtOnePoint(this.#mirror, this.#sessions, { exactFor: table, holdsSink })
      const comparison = this.#comparison(table, ...(await this.#catalogs()))
      if (!(comparison instanceof Comparison)) return comparison
      const version = await versionOfBoth(comparison.source, comparison.copy)
      const isUnchanged = async (): Promise<boolean> =>
        version === (await versionOfBoth(comparison.source, comparison.copy))
      try {
        const answer = await work(comparison, version)
        await Promise.all([source.reset(), holdsSink || copy.reset()])
        if (!(await isUnchanged())) continue
        if (holdsSink) await copy.run('COMMIT')
        return answer
      } catch (error) {
        if (!isFromDdl(error)) throw error
        await Promise.all([source.reset(), copy.reset()])
        if (await isUnchanged()) throw error
      }
    }
    throw new FatalError(
      `The table ${fullName(table)} was altered or truncated during each of ${MAX_TRIES} comparisons`,
    )
  }
}
