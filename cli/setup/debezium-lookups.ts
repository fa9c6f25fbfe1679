// Narrows what Debezium finds in the source's catalog, for which it has no setting.
//
// Postgres describes each table in the stream as it was when the row was written. Debezium 3.7 prefers what the catalog
// says now, so one that is behind reads old rows by later columns, types and NOT NULLs. Only where it finds no such table
// does it go by the stream. Likewise it cuts an array's bounds and dimensions and a varbit's zeros, but passes on the
// very text of a type that it does not know.
//
// Its queries name their tables with `pg_catalog`, but not their operators. So the schema `penstock` has operators of its
// own, which only a session with `LOOKUP_PATH` gets. They differ from Postgres's only within the queries named here.

/** The search path of Debezium's connections. */
export const LOOKUP_PATH = { 'database.currentSchema': 'penstock,pg_catalog,"$user",public' }

const READS_COLUMNS = `'SELECT * FROM (SELECT %n.nspname,c.relname,a.attname,a.atttypid,%c.relname LIKE %'`
const READS_TYPES = `'SELECT t.oid AS oid, t.typname AS name,%'`
const READS_ONE_TYPE = `'AND t[.](oid|typname) = '`
const IS_CHANGED_BY_DEBEZIUM = `(typcategory = 'A' OR oid = 'varbit'::regtype)`

/** Debezium looks for a type by its bare name, so it can take a domain `d` for a type `o` that holds other values. */
export const NAMESAKES = `pg_type d JOIN pg_type o ON o.typname = d.typname AND 'd' IN (d.typtype, o.typtype)
      AND (d.typbasetype, d.typtypmod) <> (o.typbasetype, o.typtypmod)`

/** It is `STABLE`, so that an index can be searched for its result. */
const lookup = (signature: string, result: string): string =>
  `CREATE OR REPLACE FUNCTION penstock.${signature} LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN ${result};
END $$`

/** Postgres's operator, with another value in the place of the right one. */
function operator(symbol: string, name: string, [left, right]: readonly [string, string], value: string): string[] {
  return [
    `CREATE OR REPLACE FUNCTION penstock.${name}(${left}, ${right}) RETURNS boolean LANGUAGE sql STABLE
  RETURN $1 OPERATOR(pg_catalog.${symbol}) ${value}`,
    `DROP OPERATOR IF EXISTS penstock.${symbol} (${left}, ${right})`,
    `CREATE OPERATOR penstock.${symbol} (FUNCTION = penstock.${name}, LEFTARG = ${left}, RIGHTARG = ${right})`,
  ]
}

export const LOOKUP_STATEMENTS = [
  `-- Debezium finds a table's columns only for its first snapshot, whose transaction has an id. Otherwise it goes by the stream.\n` +
    lookup(
      'lookup_table(pattern text) RETURNS text',
      `CASE WHEN current_query() NOT LIKE ${READS_COLUMNS}
    OR pg_current_xact_id_if_assigned() IS NOT NULL THEN pattern END`,
    ),
  ...operator('~~', 'lookup_like', ['name', 'varchar'], 'penstock.lookup_table($2)'),
  `-- It must ask for each type, as its list of all has only the schemas that it needs to tell namesakes apart.\n` +
    lookup(
      'lookup_schema(schema name, other name) RETURNS name',
      `CASE WHEN current_query() NOT LIKE ${READS_TYPES} OR current_query() ~ ${READS_ONE_TYPE} THEN other
    WHEN EXISTS (SELECT FROM ${NAMESAKES}
      JOIN pg_namespace n ON n.oid = d.typnamespace WHERE nspname = schema) THEN other END`,
    ),
  ...operator('<>', 'lookup_differs', ['name', 'name'], 'penstock.lookup_schema($1, $2)'),
  `-- For an array or a varbit it then gets the type "unknown", and sends the value's text. So it does for a domain that it
-- first meets in the stream, which may have the name of one that it remembers.\n` +
    lookup(
      'lookup_type(given oid) RETURNS oid',
      `CASE WHEN current_query() LIKE ${READS_TYPES} AND EXISTS (
    SELECT FROM pg_type WHERE oid = given AND (${IS_CHANGED_BY_DEBEZIUM}
      OR typtype = 'd' AND NOT EXISTS (SELECT FROM pg_type WHERE typbasetype = given)))
    THEN 'unknown'::regtype::oid ELSE given END`,
    ),
  ...operator('=', 'lookup_equals', ['oid', 'int4'], 'penstock.lookup_type($2::oid)'),
  lookup(
    'lookup_type(given name) RETURNS name',
    `CASE WHEN current_query() LIKE ${READS_TYPES}
    AND EXISTS (SELECT FROM pg_type WHERE typname = given AND ${IS_CHANGED_BY_DEBEZIUM}) THEN 'unknown' ELSE given END`,
  ),
  ...operator('=', 'lookup_equals', ['name', 'varchar'], 'penstock.lookup_type($2::name)'),
]

/** What Debezium's role must be able to call. */
export const LOOKUP_FUNCTIONS = [
  'table',
  'like',
  'schema',
  'differs',
  'type(oid)',
  'type(name)',
  'equals(oid, int4)',
  'equals(name, varchar)',
].map((name) => `penstock.lookup_${name}`)
