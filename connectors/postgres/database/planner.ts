import { arrayOf } from '../copy-text.ts'
import { clip, parseTableName, quoteTable, spelling, spellings, type TableName } from '../names.ts'
import type { LetterCase } from '../options.ts'
import type { Plan, Shape } from '../target.ts'
import { describeTable, readTable, type Table } from './catalog.ts'
import type { Connection } from './connection.ts'
import type { SideConnection } from './side-connection.ts'
import { StatementError, type Result, type Statement } from './statement.ts'

/** Few enough that the threads get their first answers soon. */
const MOST_AT_ONCE = 50

/** Shapes that are asked about in one round trip. */
interface Round {
  readonly shapes: Shape[]
  readonly plans: Promise<Plan[]>
}

/** What the sink remembers of its earlier writes, and knows of its session. */
export interface Recollection {
  /** The quoted name of the table that each source has been written to. */
  readonly targets: ReadonlyMap<string, string>
  readonly formerFields: (table: Table) => ReadonlyMap<number, string>
  readonly takesReplicaRole: (table: Table) => boolean
}

export interface PlannerParts {
  readonly side: SideConnection
  readonly letterCase: LetterCase
  readonly recall: (connection: Connection) => Promise<Recollection>
  /** Gets all that was learnt of a table. */
  readonly onFound: (table: Table) => void
}

/** Tells the encoder about tables. Questions that come while it is busy are put together. */
export class Planner {
  readonly #side: SideConnection
  readonly #letterCase: LetterCase
  readonly #parts: PlannerParts
  #recollection: Recollection | undefined
  #waiting: Round | undefined

  constructor(parts: PlannerParts) {
    this.#side = parts.side
    this.#letterCase = parts.letterCase
    this.#parts = parts
  }

  async plan(shape: Shape): Promise<Plan> {
    const round = this.#waiting && this.#waiting.shapes.length < MOST_AT_ONCE ? this.#waiting : this.#newRound()
    const index = round.shapes.push(shape) - 1
    try {
      return (await round.plans)[index] as Plan
    } catch (error) {
      if (this.#waiting === round) this.#waiting = undefined
      // Postgres may refuse one name, which is no fault of the others.
      if (!(error instanceof StatementError) || round.shapes.length === 1) throw error
      return (await this.#side.use((connection) => this.#ask(connection, [shape])))[0] as Plan
    }
  }

  #newRound(): Round {
    const shapes: Shape[] = []
    const plans = this.#side.use((connection) => {
      if (this.#waiting?.shapes === shapes) this.#waiting = undefined
      return this.#ask(connection, shapes)
    })
    return (this.#waiting = { shapes, plans })
  }

  async #ask(connection: Connection, shapes: readonly Shape[]): Promise<Plan[]> {
    // A name with capitals may find a table in lower case that another source has taken since.
    if (shapes.some(({ keepsCase, table }) => keepsCase && /\p{Lu}/u.test(table.name))) this.#recollection = undefined
    const recollection = (this.#recollection ??= await this.#parts.recall(connection))
    const named = shapes.map((shape): Shape => {
      const target = shape.source === undefined ? undefined : recollection.targets.get(shape.source)
      return target === undefined ? shape : { ...shape, table: parseTableName(target) }
    })
    const statements = named.flatMap(({ table }) => this.#questions(table))
    const results = await connection.run(statements).catch((error: unknown) => {
      if (!connection.stopsPreparingAfter(error)) throw error
      return connection.run(statements)
    })
    return named.map((shape, index) => this.#planOf(shape, results.slice(2 * index, 2 * index + 2), recollection))
  }

  #questions(table: TableName): [description: Statement, home: Statement] {
    const schemas = table.schema === null ? null : arrayOf(spellings(table.schema, this.#letterCase))
    return [
      describeTable(schemas, arrayOf(spellings(table.name, this.#letterCase))),
      {
        sql: `SELECT nspname FROM pg_namespace WHERE nspname = ANY (coalesce($1::name[], ARRAY[current_schema()]))
          ORDER BY array_position($1::name[], nspname)`,
        values: [schemas],
        isReused: true,
      },
    ]
  }

  #planOf(
    { table, source, keepsCase }: Shape,
    [description, home]: readonly Result[],
    recollection: Recollection,
  ): Plan {
    const found = readTable(description?.rows ?? [])
    const isAnothers = (other: Table): boolean =>
      other.name !== clip(table.name) &&
      [...recollection.targets].some(([owner, target]) => owner !== source && target === quoteTable(other))
    if (!found || (keepsCase && isAnothers(found))) {
      const letterCase = keepsCase ? 'exact' : this.#letterCase
      const schema = home?.rows[0]?.[0] ?? spelling(table.schema ?? 'public', letterCase)
      const name = spelling(table.name, letterCase)
      return { table: { schema, name }, exists: false, columns: [], primaryKey: [], hasParents: false }
    }
    this.#parts.onFound(found)
    const formerFields = recollection.formerFields(found)
    return {
      table: { schema: found.schema, name: found.name },
      exists: true,
      ...(found.root && { root: found.root }),
      columns: found.columns.map(({ name, number, type, isGenerated, hasDefault, enum: labels, leastField }) => {
        const formerField = formerFields.get(number)
        return {
          name,
          type,
          isGenerated,
          hasDefault,
          ...(labels && { enum: labels }),
          ...(leastField && { leastField }),
          ...(formerField && { formerField }),
        }
      }),
      primaryKey: found.primaryKey,
      hasParents: found.parents.length > 0,
      hasDeferrableKey: found.hasDeferrableKey,
      takesReplicaRole: recollection.takesReplicaRole(found),
    }
  }
}
