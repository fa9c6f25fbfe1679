// What the target's catalog says about a table.
import { quoteTable, type QualifiedName } from '../names.ts'
import type { PlannedColumn } from '../target.ts'
import type { Row, Statement } from './statement.ts'

export interface Column extends PlannedColumn {
  /** Stays the same when it is renamed, and is never given to another column of the table. */
  readonly number: number
  /** SQL for its type with no domain and no length: a cast to a length would cut a value short instead of failing. */
  readonly castType: string
  /** Whether `castType[]` is a type, whose text has commas between its items. */
  readonly hasPlainArray: boolean
  /** SQL for its type as declared. */
  readonly fullType: string
  /** SQL for its own default. `null` for none, and for an identity. */
  readonly defaultSql: string | null
  readonly isDomain: boolean
  readonly isNotNull: boolean
  readonly isAlwaysIdentity: boolean
  /** Whether values that are spelled differently may be equal, as in citext. */
  readonly ignoresSpelling: boolean
}

export interface Table extends QualifiedName {
  readonly oid: number
  /** Changes whenever its columns, indexes, triggers, foreign keys or partitions do. */
  readonly version: string
  /** `other` is a view or a foreign table. */
  readonly kind: 'plain' | 'partitioned' | 'other'
  /** Set for a partition: the table at the top, which alone can change its columns. */
  readonly root: QualifiedName | null
  readonly columns: readonly Column[]
  readonly primaryKey: readonly string[]
  readonly primaryKeyName: string | null
  readonly hasDeferrableKey: boolean
  /** The sets of columns that ON CONFLICT can use. */
  readonly uniqueKeys: readonly (readonly string[])[]
  /** The tables that its foreign keys point at. */
  readonly parents: readonly number[]
  readonly hasChildren: boolean
  /** Whether deleting one of its rows changes other rows. */
  readonly cascadesDeletes: boolean
  /** The columns whose change changes other rows. */
  readonly cascadingColumns: readonly string[]
  /** The columns that a change to a parent's row may set. */
  readonly cascadedColumns: readonly string[]
  readonly hasDeferrables: boolean
  /** Whether it has a rule for a row as a whole: a CHECK, a policy, or a generated column. */
  readonly checksRows: boolean
  /** Whether the user's own code runs when it is written: triggers or rules. */
  readonly runsCode: boolean
  /** The same, in the replica role: those that are set to ENABLE REPLICA or ENABLE ALWAYS. */
  readonly runsCodeAsReplica: boolean
  /** Whether it has one that is marked neither way. */
  readonly runsUnmarkedCode: boolean
  /** Whether the session's replication role can make a difference to it. */
  readonly heedsRole: boolean
  /** Whether row-level security applies to this session. */
  readonly hidesRows: boolean
  /** The SQL name of the table, or of one of its partitions, if that is unlogged. */
  readonly unlogged: string | null
  /** Whether COPY writes it just as INSERT would. */
  readonly takesCopy: boolean
  readonly isOwned: boolean
}

// Every change to a row of the catalog gives that row a new xmin. A foreign key has triggers at both of its ends.
const VERSION = `concat_ws(' ', c.xmin,
  (SELECT sum(xmin::text::int8) FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
  (SELECT sum(xmin::text::int8) FROM pg_index WHERE indrelid = c.oid), '/',
  (SELECT sum(xmin::text::int8) FROM pg_trigger WHERE tgrelid = c.oid), '/',
  CASE c.relkind WHEN 'p' THEN (
    WITH RECURSIVE part (oid) AS (SELECT c.oid UNION ALL SELECT inhrelid FROM part JOIN pg_inherits ON inhparent = part.oid)
    SELECT sum((SELECT xmin::text::int8 FROM pg_class WHERE oid = part.oid)) FROM part) END)`

/** The limit keeps the planner from reading all of pg_type, which grows with every table, for each column. */
function typeWhere(condition: string): string {
  return `LATERAL (SELECT * FROM pg_type WHERE ${condition} LIMIT 1)`
}

const COLUMNS = `
  SELECT json_agg(json_build_object(
    'name', a.attname,
    'number', a.attnum,
    'type', json_build_object(
      'name', coalesce(item_base.typname, item.typname, base.typname),
      'modifiers', coalesce(
        string_to_array(substring(format_type(base.oid, base.modifier) FROM '\\((\\d+(?:,-?\\d+)?)\\)'), ',')::int4[], '{}'),
      'isArray', item.oid IS NOT NULL),
    'castType', format_type(base.oid, -1),
    'hasPlainArray', item.oid IS NULL AND base.typarray <> 0 AND base.typdelim = ',' AND base.typtype <> 'c',
    'fullType', format_type(a.atttypid, a.atttypmod),
    'isDomain', base.oid <> a.atttypid,
    'isGenerated', a.attgenerated <> '',
    'hasDefault', a.atthasdef OR a.attidentity <> '',
    'defaultSql', (
      SELECT pg_get_expr(adbin, 0) FROM pg_attrdef WHERE adrelid = c.oid AND adnum = a.attnum AND a.attgenerated = ''),
    'enum', (
      SELECT json_build_object('type', format_type(enumtypid, NULL), 'labels', json_agg(enumlabel))
      FROM pg_enum WHERE enumtypid = coalesce(item_base.oid, item.oid, base.oid) GROUP BY enumtypid),
    'leastField', substring(format_type(base.oid, base.modifier) FROM '^interval.* (year|month|day|hour|minute)(?:\\[|$)'),
    'isNotNull', a.attnotnull,
    'isAlwaysIdentity', a.attidentity = 'a',
    'ignoresSpelling', base.typname = 'citext'
      OR EXISTS (SELECT FROM pg_collation WHERE oid = a.attcollation AND NOT collisdeterministic)
  ) ORDER BY a.attnum)
  FROM pg_attribute a
  CROSS JOIN LATERAL (
    WITH RECURSIVE layer (type, modifier) AS (
      SELECT a.atttypid, a.atttypmod
      UNION ALL
      SELECT t.typbasetype, t.typtypmod FROM layer, ${typeWhere(`oid = layer.type AND typtype = 'd'`)} t)
    SELECT t.*, layer.modifier FROM layer, ${typeWhere(`oid = layer.type AND typtype <> 'd'`)} t LIMIT 1) base
  LEFT JOIN ${typeWhere(`oid = base.typelem AND base.typcategory = 'A'`)} item ON true
  LEFT JOIN ${typeWhere('oid = item.typbasetype')} item_base ON true
  WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped`

const INDEX_COLUMNS = `(
  SELECT json_agg(a.attname ORDER BY k.place)
  FROM unnest(i.indkey) WITH ORDINALITY k (number, place)
  JOIN pg_attribute a ON a.attrelid = i.indrelid AND a.attnum = k.number
  WHERE k.place <= i.indnkeyatts)`

const REFERENCES = `FROM constraints k WHERE k.contype = 'f' AND k.confrelid = ANY (family.oids)`

/** SQL for whether a trigger or a rule has one of the marks: `O` for the usual role, `R` for the replica's, `A` for both. */
function runsCode(marks: string): string {
  return `EXISTS (SELECT FROM pg_rewrite WHERE ev_class = c.oid AND ev_enabled::text ~ '[${marks}]')
    OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (family.oids) AND NOT tgisinternal AND tgenabled::text ~ '[${marks}]')`
}

const DESCRIBE = `
  WITH found AS (
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname = ANY ($2::name[]) AND c.relkind IN ('r', 'p', 'v', 'f')
      AND n.nspname = ANY (coalesce($1::name[], current_schemas(false)))
    ORDER BY array_position($2::name[], c.relname), array_position(coalesce($1::name[], current_schemas(false)), n.nspname)
    LIMIT 1),
  family AS (
    WITH RECURSIVE member (oid) AS (
      SELECT oid FROM found UNION SELECT inhrelid FROM member JOIN pg_inherits ON inhparent = member.oid
      WHERE (SELECT relkind FROM pg_class WHERE oid = inhparent) = 'p')
    SELECT array_agg(oid) AS oids FROM member),
  constraints AS (
    SELECT k.* FROM family, pg_constraint k
    WHERE k.contype IN ('f', 'c') AND (k.conrelid = ANY (family.oids) OR k.confrelid = ANY (family.oids)))
  SELECT json_build_object(
    'oid', c.oid::int8,
    'schema', (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace),
    'name', c.relname,
    'version', ${VERSION},
    'kind', CASE c.relkind WHEN 'r' THEN 'plain' WHEN 'p' THEN 'partitioned' ELSE 'other' END,
    'root', (
      SELECT json_build_object('schema', (SELECT nspname FROM pg_namespace WHERE oid = r.relnamespace), 'name', r.relname)
      FROM pg_class r WHERE c.relispartition AND r.oid = pg_partition_root(c.oid)),
    'columns', coalesce((${COLUMNS}), '[]'),
    'primaryKey', coalesce((SELECT ${INDEX_COLUMNS} FROM pg_index i WHERE i.indrelid = c.oid AND i.indisprimary), '[]'),
    'primaryKeyName', (
      SELECT conname FROM pg_constraint WHERE conrelid = coalesce(pg_partition_root(c.oid), c.oid) AND contype = 'p'),
    'hasDeferrableKey', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),
    'uniqueKeys', array(
      SELECT ${INDEX_COLUMNS} FROM pg_index i
      WHERE i.indrelid = c.oid AND NOT c.relhasrules AND i.indisunique AND i.indisvalid AND i.indimmediate
        AND i.indpred IS NULL AND i.indexprs IS NULL),
    'parents', array(SELECT confrelid::int8 FROM constraints WHERE contype = 'f' AND conrelid = ANY (family.oids)),
    'hasChildren', EXISTS (SELECT ${REFERENCES}),
    'cascadesDeletes', EXISTS (SELECT ${REFERENCES} AND k.confdeltype NOT IN ('a', 'r')),
    'cascadingColumns', array(
      SELECT (SELECT attname FROM pg_attribute WHERE attrelid = cascading.confrelid AND attnum = cascading.number)
      FROM (SELECT k.confrelid, unnest(k.confkey) AS number ${REFERENCES} AND k.confupdtype NOT IN ('a', 'r')) cascading),
    'cascadedColumns', array(
      SELECT a.attname FROM constraints k JOIN pg_attribute a ON a.attrelid = k.conrelid AND a.attnum = ANY (k.conkey)
      WHERE k.contype = 'f' AND k.conrelid = ANY (family.oids)
        AND (k.confdeltype IN ('n', 'd') OR k.confupdtype NOT IN ('a', 'r'))),
    'checksRows', c.relrowsecurity
      OR EXISTS (SELECT FROM constraints WHERE contype = 'c' AND conrelid = ANY (family.oids))
      OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped),
    'hasDeferrables', EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (family.oids) AND tgdeferrable),
    'runsCode', ${runsCode('OA')},
    'runsCodeAsReplica', ${runsCode('RA')},
    'runsUnmarkedCode', ${runsCode('O')},
    'heedsRole', c.relhasrules OR c.relhastriggers OR c.relkind = 'p',
    'hidesRows', row_security_active(c.oid),
    'unlogged', (SELECT min(oid::regclass::text) FROM pg_class WHERE oid = ANY (family.oids) AND relpersistence = 'u'),
    'takesCopy', c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity,
    'isOwned', c.relkind IN ('r', 'p') AND pg_has_role(c.relowner, 'USAGE'))
  FROM found JOIN pg_class c ON c.oid = found.oid, family`

/**
 * Asks for the first table that has one of the names. It takes no lock on the table.
 *
 * @param schemas An array's text, as is `names`. `null` stands for the search path.
 */
export function describeTable(schemas: string | null, names: string): Statement {
  return { sql: DESCRIBE, values: [schemas, names], isReused: true }
}

export function readTable([row]: readonly Row[]): Table | null {
  return row?.[0] ? (JSON.parse(row[0]) as Table) : null
}

/** The table in SQL that reads or changes its own rows, and not those of the tables that inherit from it. */
export function only(table: Table): string {
  return `${table.kind === 'plain' ? 'ONLY ' : ''}${quoteTable(table)}`
}

export function columnOf(table: Table, name: string): Column | undefined {
  return table.columns.find((column) => column.name === name)
}

/** Calls `onChange` for each table that is no longer as it was described. */
export function compareTables(tables: readonly Table[], onChange: (table: Table) => unknown): Statement {
  return {
    sql: `SELECT (SELECT ${VERSION} FROM pg_class c WHERE c.oid = given.oid)
      FROM unnest((SELECT $1::oid[])) WITH ORDINALITY given (oid, place) ORDER BY given.place`,
    values: [`{${tables.map(({ oid }) => oid).join()}}`],
    isReused: true,
    check: ({ rows }) => {
      for (const [index, table] of tables.entries()) if (rows[index]?.[0] !== table.version) onChange(table)
    },
  }
}
