// A seeded life of whole tables, schemas, keys, enums and partitions. It reads the catalog, and tries what might fit.
import pg from 'pg'
import { Chance } from '../../../dev/torture/chance.ts'
import type { TestDatabase } from '../../support/postgres.ts'

const TABLES = `
  SELECT c.oid::regclass::text AS name, relkind = 'p' AS "isParent",
    (SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid) AS parent,
    (SELECT quote_ident(conname) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p') AS key,
    array(SELECT quote_ident(attname) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attname <> 'id') AS columns
  FROM pg_class c WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::text = ANY ($1) ORDER BY c.oid`

/** Gives the statements that the source took. */
export async function randomLife(db: TestDatabase, seed: number, steps: number) {
  const chance = new Chance(seed, 'life')
  const history: string[] = []
  const mood = `public.mood${seed}`
  let schemas = [`l${seed}a`, `l${seed}b`]
  let names = 0
  const fresh = (prefix: string) => `${prefix}${names++}`
  const small = () => chance.between(0, 9)
  const attempt = async (...statements: string[]) => {
    try {
      await db.query(statements.join('; '))
      return history.push(statements.join('; '))
    } catch (error) {
      if (!(error instanceof pg.DatabaseError) || error.code === '42601')
        throw new Error(statements.join(), { cause: error })
      return false
    }
  }
  await attempt(
    ...schemas.map((schema) => `CREATE SCHEMA ${schema}`),
    `CREATE TYPE ${mood} AS ENUM ('0', '1', '2', '3', '4')`,
  )

  for (let step = 0; step < steps; step++) {
    const made = `${chance.pick(schemas)}.${fresh('t')}`
    const create = chance.pick([
      `CREATE TABLE ${made} (id int PRIMARY KEY, a text, b int NOT NULL DEFAULT 1)`,
      `CREATE TABLE ${made} (id int, a ${mood})`,
      `CREATE TABLE ${made} (id int PRIMARY KEY, a int) PARTITION BY LIST (id); CREATE TABLE ${made}_0 PARTITION OF ${made} FOR VALUES IN (0, 1, 2)`,
    ])
    const tables = await db.query(TABLES, [schemas])
    if (tables.length < 3) {
      await attempt(create)
      continue
    }
    const { name, parent, key, columns } = chance.pick(tables)
    const root = chance.pick([...tables.filter(({ isParent }) => isParent), { name }]).name
    const column = chance.pick([...columns, columns[0] ?? 'id'])
    const write = () =>
      chance.pick([
        `INSERT INTO ${name} (id) VALUES (${small()}), (${small()}) ON CONFLICT DO NOTHING`,
        `INSERT INTO ${name} (id, ${column}) VALUES (${small()}, '${small()}') ON CONFLICT DO NOTHING`,
        `UPDATE ${name} SET ${column} = '${small()}' WHERE id % 2 = ${small() % 2}`,
        `UPDATE ${name} SET id = ${small()} WHERE id = ${small()}`,
        `DELETE FROM ${name} WHERE id = ${small()}`,
      ])
    const [from, to] = [chance.pick(schemas), fresh(`l${seed}s`)]
    const alter = `ALTER TABLE ${name}`
    const change = chance.pick([
      create,
      `CREATE TABLE ${made} AS TABLE ${name}`,
      `CREATE TABLE ${made} PARTITION OF ${root} FOR VALUES IN (${small()}, ${small()})`,
      `ALTER TABLE ${root} ATTACH PARTITION ${name} DEFAULT`,
      `ALTER TABLE ${parent ?? root} DETACH PARTITION ${name}`,
      `DROP TABLE ${name}`,
      `TRUNCATE ${name}`,
      `${alter} RENAME TO ${fresh('r')}`,
      `${alter} SET SCHEMA ${chance.pick(schemas)}`,
      `ALTER SCHEMA ${from} RENAME TO ${to}`,
      `${alter} ADD ${fresh('c')} ${chance.pick(['int', `text DEFAULT '7' NOT NULL`, `${mood} DEFAULT '2'`, 'serial'])}`,
      `${alter} RENAME ${column} TO ${fresh('n')}`,
      `${alter} DROP ${column}`,
      `${alter} ALTER ${column} ${chance.pick([`SET DEFAULT '3'`, 'DROP DEFAULT', 'SET NOT NULL', 'DROP NOT NULL'])}`,
      `${alter} ALTER ${column} TYPE ${chance.pick(['text', 'bigint', 'varchar(30)'].map((type) => `${type} USING ${column}::text::${type}`))}`,
      `${alter} ${key ? `DROP CONSTRAINT ${key},` : ''} ADD PRIMARY KEY (${chance.pick(['id', `${column}, id`])})`,
      `${alter} DROP CONSTRAINT IF EXISTS ${key ?? 'none'}`,
      `ALTER TYPE ${mood} ADD VALUE IF NOT EXISTS '${small()}' BEFORE '2'`,
    ])
    await attempt(write(), write())
    const isDone = await attempt(
      ...chance.pick([[change], [change], [write(), change], [change, write()], [write(), change, write()]]),
    )
    if (isDone && change.startsWith('ALTER SCHEMA')) schemas = schemas.map((schema) => (schema === from ? to : schema))
  }
  return history
}
