import { arrayOf } from '../copy-text.ts'
import { spelling, spellings } from '../names.ts'
import type { LetterCase } from '../options.ts'
import type { Plan, Shape } from '../target.ts'
import { describeTable, readTable } from './catalog.ts'
import type { Connection } from './connection.ts'

/** Tells the encoder about a table. */
export async function planTable(connection: Connection, { table }: Shape, letterCase: LetterCase): Promise<Plan> {
  const schemas = table.schema === null ? null : arrayOf(spellings(table.schema, letterCase))
  const statements = [
    describeTable(schemas, arrayOf(spellings(table.name, letterCase))),
    {
      sql: `SELECT nspname FROM pg_namespace WHERE nspname = ANY (coalesce($1::name[], ARRAY[current_schema()]))
        ORDER BY array_position($1::name[], nspname)`,
      values: [schemas],
    },
  ]
  const [description, home] = await connection.run(statements).catch((error: unknown) => {
    if (!connection.stopsPreparingAfter(error)) throw error
    return connection.run(statements)
  })
  const found = readTable(description?.rows ?? [])
  if (!found) {
    const schema = home?.rows[0]?.[0] ?? spelling(table.schema ?? 'public', letterCase)
    const name = spelling(table.name, letterCase)
    return { table: { schema, name }, exists: false, columns: [], primaryKey: [], hasParents: false }
  }
  return {
    table: { schema: found.schema, name: found.name },
    exists: true,
    columns: found.columns.map(({ name, type, isGenerated, hasDefault }) => ({ name, type, isGenerated, hasDefault })),
    primaryKey: found.primaryKey,
    hasParents: found.parents.length > 0,
  }
}
