import { arrayOf } from '../copy-text.ts'
import { spelling, spellings } from '../names.ts'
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

/** Tells the encoder about tables. Questions that come while it is busy are put together. */
export class Planner {
  readonly #side: SideConnection
  readonly #letterCase: LetterCase
  readonly #onFound: (table: Table) => void
  #waiting: Round | undefined

  /** @param onFound Gets all that was learnt of a table. */
  constructor(side: SideConnection, letterCase: LetterCase, onFound: (table: Table) => void) {
    this.#side = side
    this.#letterCase = letterCase
    this.#onFound = onFound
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
    const statements = shapes.flatMap((shape) => this.#questions(shape))
    const results = await connection.run(statements).catch((error: unknown) => {
      if (!connection.stopsPreparingAfter(error)) throw error
      return connection.run(statements)
    })
    return shapes.map((shape, index) => this.#planOf(shape, results[2 * index], results[2 * index + 1]))
  }

  #questions({ table }: Shape): [description: Statement, home: Statement] {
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

  #planOf({ table }: Shape, description: Result | undefined, home: Result | undefined): Plan {
    const found = readTable(description?.rows ?? [])
    if (!found) {
      const schema = home?.rows[0]?.[0] ?? spelling(table.schema ?? 'public', this.#letterCase)
      const name = spelling(table.name, this.#letterCase)
      return { table: { schema, name }, exists: false, columns: [], primaryKey: [], hasParents: false }
    }
    this.#onFound(found)
    return {
      table: { schema: found.schema, name: found.name },
      exists: true,
      columns: found.columns.map(({ name, type, isGenerated, hasDefault }) => ({
        name,
        type,
        isGenerated,
        hasDefault,
      })),
      primaryKey: found.primaryKey,
      hasParents: found.parents.length > 0,
    }
  }
}
