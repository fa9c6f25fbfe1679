// What setup and doctor read in the two databases.
import {
  DESCRIBE,
  DOMAIN_CONSTRAINTS,
  familyOf,
  isOfExtension,
  isUserSchema,
  TABLE_CONSTRAINTS,
  usedTypes,
  USER_TABLES,
  WHY_FULL_IDENTITY,
} from '../../connectors/postgres/ddl/describe-sql.ts'
import {
  parentsFirst,
  type ConstraintDescription,
  type TableDescription,
  type TypeDescription,
} from '../../connectors/postgres/ddl/description.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { NAMESAKES } from './debezium-lookups.ts'

export interface Definition extends Pick<ConstraintDescription, 'name' | 'form'> {
  readonly definition: string
  readonly is_inherited: boolean
}

interface Surveyed {
  readonly definitions: readonly Definition[]
  readonly isOwned: boolean
}

export interface SurveyedTable extends TableDescription, Surveyed {
  readonly whyFullIdentity: string | null
  /** Whether row-level security applies to the user. */
  readonly hidesRows: boolean
  /** Whether tables inherit from it that are no partitions. */
  readonly hasHeirs: boolean
  /** The columns whose type Debezium may take for another of its name. */
  readonly namesakes: readonly string[]
  /** The tables that its foreign keys point at, by the key's name. */
  readonly references: Readonly<Record<string, number>>
}

export interface Survey {
  readonly database: string
  /** The same for two URLs only if they lead to one database. */
  readonly identity: string
  readonly user: { readonly name: string; readonly isSuperuser: boolean; readonly canReplicate: boolean }
  readonly version: number
  readonly walLevel: string
  readonly schemas: readonly string[]
  /** Both of these are in an order in which they can be created. */
  readonly types: readonly (TypeDescription & Surveyed)[]
  readonly tables: readonly SurveyedTable[]
  /** Those that the tables and types need. */
  readonly extensions: readonly { readonly name: string; readonly schema: string }[]
  readonly functions: readonly { readonly signature: string; readonly schema: string; readonly definition: string }[]
}

const definitions = (rows: string): string => `(SELECT coalesce(jsonb_agg(k ORDER BY k.oid), '[]') FROM (${rows}) k)`

const SERVER = `
  SELECT current_database() AS database, current_setting('server_version_num')::int4 AS version,
    concat(extract(epoch FROM pg_postmaster_start_time()), ' ', current_database()) AS identity, current_setting('wal_level') AS "walLevel",
    json_build_object('name', rolname, 'isSuperuser', rolsuper, 'canReplicate', rolreplication) AS user,
    array(SELECT nspname FROM pg_namespace WHERE ${isUserSchema('nspname')} ORDER BY 1) AS schemas
  FROM pg_roles WHERE rolname = current_user`

const TABLES = `
  SELECT (${DESCRIBE.table('wanted.oid')}) || jsonb_build_object(
    'definitions', ${definitions(TABLE_CONSTRAINTS)}, 'isOwned', pg_has_role(c.relowner, 'USAGE'),
    'whyFullIdentity', ${WHY_FULL_IDENTITY},
    'hidesRows', row_security_active(c.oid),
    'hasHeirs', c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
    'namesakes', array(
      SELECT attname FROM pg_attribute JOIN pg_type own ON own.oid = atttypid
      WHERE attrelid = c.oid AND attnum > 0 AND own.typnamespace <> c.relnamespace AND EXISTS (
        SELECT FROM pg_type listed WHERE listed.typname = own.typname 
          AND (listed.typtype, listed.typbasetype, listed.typtypmod) <> (own.typtype, own.typbasetype, own.typtypmod)
          AND listed.typnamespace IN (SELECT d.typnamespace FROM ${NAMESAKES}))),
    'references', (
      SELECT coalesce(jsonb_object_agg(conname, confrelid::int8), '{}') FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f')) AS it
  FROM (${USER_TABLES} AND ($1::oid[] IS NULL OR c.oid IN (${familyOf('$1::oid[]')}))) wanted JOIN pg_class c USING (oid)
  ORDER BY c.oid::regclass::text`

const TYPES = `
  SELECT (${DESCRIBE.type('used.oid')}) || jsonb_build_object(
    'definitions', ${definitions(DOMAIN_CONSTRAINTS)}, 'isOwned', pg_has_role(t.typowner, 'USAGE')) AS it
  FROM (${usedTypes('$1::oid[]')}) used JOIN pg_type t USING (oid) ORDER BY depth DESC, oid`

/** What the tables and types, with their defaults, constraints and indexes, depend on. */
const NEEDED = `
  WITH part (classid, objid) AS (
    SELECT 'pg_class'::regclass, unnest($1::oid[])
    UNION ALL SELECT 'pg_type'::regclass, unnest($2::oid[])
    UNION ALL SELECT 'pg_class'::regclass, typrelid FROM pg_type WHERE oid = ANY ($2::oid[])
    UNION ALL SELECT 'pg_class'::regclass, indexrelid FROM pg_index WHERE indrelid = ANY ($1::oid[])
    UNION ALL SELECT 'pg_attrdef'::regclass, oid FROM pg_attrdef WHERE adrelid = ANY ($1::oid[])
    UNION ALL SELECT 'pg_constraint'::regclass, oid FROM pg_constraint WHERE conrelid = ANY ($1::oid[]) OR contypid = ANY ($2::oid[]))
  SELECT refclassid, coalesce(nullif(t.typelem, 0), refobjid) FROM part JOIN pg_depend USING (classid, objid)
    LEFT JOIN pg_type t ON refclassid = 'pg_type'::regclass AND t.oid = refobjid`

const EXTENSIONS = `
  SELECT extname AS name, nspname AS schema FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace
  WHERE e.oid IN (SELECT refobjid FROM pg_depend WHERE deptype = 'e' AND (classid, objid) IN (${NEEDED})) ORDER BY e.oid`

const FUNCTIONS = `
  SELECT p.oid::regprocedure::text AS signature, nspname AS schema, pg_get_functiondef(p.oid) AS definition
  FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace
  WHERE ('pg_proc'::regclass::oid, p.oid) IN (${NEEDED}) AND ${isUserSchema('nspname')}
    AND NOT ${isOfExtension('pg_proc', 'p.oid')} AND NOT EXISTS (SELECT FROM pg_range WHERE rngtypid = prorettype AND proname = (
      SELECT typname FROM pg_type WHERE oid = rngtypid))
  ORDER BY p.oid`

const oidsOf = (objects: readonly { readonly oid: number }[]): string => `{${objects.map(({ oid }) => oid).join()}}`

/** @param wanted Tables, which bring their parents and heirs along. `null` stands for all. */
export async function survey(session: Session, wanted: readonly { readonly oid: number }[] | null): Promise<Survey> {
  await session.begin()
  const [server] = await session.select<Omit<Survey, 'types' | 'tables' | 'extensions' | 'functions'>>(SERVER)
  const tables = (await session.select<{ it: SurveyedTable }>(TABLES, wanted && oidsOf(wanted))).map(({ it }) => it)
  const types = (await session.select<{ it: Survey['types'][number] }>(TYPES, oidsOf(tables))).map(({ it }) => it)
  const extensions = await session.select<Survey['extensions'][number]>(EXTENSIONS, oidsOf(tables), oidsOf(types))
  const functions = await session.select<Survey['functions'][number]>(FUNCTIONS, oidsOf(tables), oidsOf(types))
  await session.run('ROLLBACK')
  const found = { ...(server as Survey), types, tables: parentsFirst(tables, (table) => table), extensions, functions }
  const used = new Set([...tables, ...types, ...extensions, ...functions].map(({ schema }) => schema))
  return wanted ? { ...found, schemas: found.schemas.filter((schema) => used.has(schema)) } : found
}
