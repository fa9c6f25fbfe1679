import t from 'tap'
import { describeTable } from '../../../connectors/postgres/database/catalog.ts'
import { freshDatabase } from '../../support/postgres.ts'

t.test("describing a table does not read every other table's types", async (t) => {
  const db = await freshDatabase(t)
  await db.query('CREATE DOMAIN code AS varchar(3); CREATE TABLE things (id int PRIMARY KEY, codes code[], note text)')
  const { sql, values } = describeTable('{public}', '{things}')
  const [{ Plan }] = await db.value(`EXPLAIN (ANALYZE, FORMAT JSON) ${sql}`, [...values])
  const typesRead = (node) =>
    (node['Relation Name'] === 'pg_type'
      ? node['Actual Loops'] * (node['Actual Rows'] + (node['Rows Removed by Filter'] ?? 0))
      : 0) + (node.Plans ?? []).reduce((sum, child) => sum + typesRead(child), 0)
  t.ok(typesRead(Plan) > 0 && typesRead(Plan) < 30, `it read ${typesRead(Plan)} types`)
})
