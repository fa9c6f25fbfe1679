import { isOfExtension, isUserSchema } from '../ddl/describe-sql.ts'
import { quoteTable, type QualifiedName } from '../names.ts'
import type { Session } from './session.ts'

export interface Column {
  readonly name: string
  /** With no length or precision. A domain counts as its base type. */
  readonly type: string
  readonly isGenerated: boolean
  readonly isKey: boolean
}

export interface Table extends QualifiedName {
  readonly oid: number
  readonly isPartitioned: boolean
  readonly isPartition: boolean
  /** Whether its name finds it without the schema. */
  readonly isVisible: boolean
  readonly columns: readonly Column[]
}

/** A table, and the session whose snapshot it is read in. */
export interface SideTable {
  readonly session: Session
  readonly table: Table
}

const TABLES = `
  SELECT c.oid::int8, n.nspname AS schema, c.relname AS name, c.relkind = 'p' AS "isPartitioned",
    c.relispartition AS "isPartition", n.nspname = ANY ($1::name[]) AS "isVisible",
    (SELECT coalesce(json_agg(json_build_object(
        'name', a.attname, 'type', coalesce(nullif(t.typbasetype, 0), t.oid)::regtype::text,
        'isGenerated', a.attgenerated <> '', 'isKey', coalesce(a.attnum = ANY (k.conkey), false)) ORDER BY a.attnum), '[]')
      FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
  WHERE c.relkind IN ('r', 'p') AND ${isUserSchema('n.nspname')} AND NOT ${isOfExtension('pg_class', 'c.oid')}
  ORDER BY n.nspname, c.relname`

export function listTables(session: Session): Promise<Table[]> {
  return session.select(TABLES, session.searchPath)
}

/** SQL for the table's own rows, or those of its partitions. */
export const rowsOf = (table: Table): string => `${table.isPartitioned ? '' : 'ONLY '}${quoteTable(table)}`

/** A query for the `oid` of the table and of its partitions, as the snapshot has them. It takes no lock. */
export const treeOf = ({ oid }: Table): string => `
  WITH RECURSIVE tree (oid) AS (
    SELECT ${oid}::oid
    UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_partitioned_table ON partrelid = tree.oid)
  SELECT oid FROM tree`

/** Changes with whatever a snapshot is no shield against: a truncate, a rewrite, or a change of names or columns. */
export async function versionOf({ session, table }: SideTable): Promise<string> {
  const [[version] = []] = await session.run(`
    SELECT md5(string_agg(concat_ws(' ', c.oid, relfilenode, relname, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace),
      (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
      (SELECT sum(e.xmin::text::int8) FROM pg_enum e)), ',' ORDER BY c.oid))
    FROM pg_class c WHERE c.oid IN (${treeOf(table)})`)
  return version ?? ''
}
