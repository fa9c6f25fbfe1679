// The queries that make descriptions. They print names and values alike everywhere only under `CANONICAL_SETTINGS`.

export const CANONICAL_SETTINGS: Readonly<Record<string, string>> = {
  search_path: 'pg_catalog, pg_temp',
  standard_conforming_strings: 'on',
  quote_all_identifiers: 'off',
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  IntervalStyle: 'postgres',
  extra_float_digits: '3',
  bytea_output: 'hex',
  xmloption: 'content',
  row_security: 'off',
  jit: 'off',
}

/** Makes them last for the transaction. */
export const SET_CANONICAL = `SELECT ${Object.entries(CANONICAL_SETTINGS)
  .map(([name, value]) => `set_config('${name}', '${value}', true)`)
  .join(', ')}`

/** Whether a schema's name, given as SQL, is that of one with the user's own objects. */
export const isUserSchema = (name: string): string => `${name} !~ '^(pg_|information_schema$|penstock($|_dropped_))'`

export const isOfExtension = (catalog: string, oid: string): string =>
  `EXISTS (SELECT FROM pg_depend WHERE classid = '${catalog}'::regclass AND objid = ${oid} AND deptype = 'e')`

const schemaName = (oid: string): string => `(SELECT nspname FROM pg_namespace WHERE oid = ${oid})`

const collation = (oid: string, usual: string): string => `(
      SELECT jsonb_build_object('schema', ${schemaName('collnamespace')}, 'name', collname)
      FROM pg_collation WHERE oid = ${oid} AND oid <> ${usual})`

const SEQUENCE = `(
      SELECT jsonb_build_object('oid', s.oid::int8, 'schema', ${schemaName('s.relnamespace')}, 'name', s.relname,
        'type', format_type(seqtypid, NULL), 'start', seqstart::text, 'increment', seqincrement::text, 'min', seqmin::text,
        'max', seqmax::text, 'cache', seqcache::text, 'cycles', seqcycle, 'isOwned', EXISTS (
          SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = s.oid
            AND (refobjid, refobjsubid) = (a.attrelid, a.attnum)))
      FROM pg_sequence JOIN pg_class s ON s.oid = seqrelid
      WHERE seqrelid IN (
        SELECT refobjid FROM pg_depend WHERE classid = 'pg_attrdef'::regclass AND objid = d.oid
        UNION ALL
        SELECT objid FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = a.attrelid
          AND refobjsubid = a.attnum AND deptype = 'i')
      ORDER BY seqrelid LIMIT 1)`

const BASE_TYPE = `(
      WITH RECURSIVE layer (depth, type, modifier, is_array) AS (
        SELECT 0, a.atttypid, a.atttypmod, false
        UNION ALL
        SELECT depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
          CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, is_array OR typtype <> 'd'
        FROM layer, LATERAL (SELECT * FROM pg_type WHERE oid = type AND (typtype = 'd' OR typcategory = 'A') LIMIT 1) u)
      SELECT jsonb_build_object('name', (SELECT typname FROM pg_type WHERE oid = type), 'isArray', is_array, 'modifiers',
        coalesce(string_to_array(substring(format_type(type, modifier) FROM '[(]([0-9]+(?:,-?[0-9]+)?)[)]'), ',')::int4[], '{}'))
      FROM layer ORDER BY depth DESC LIMIT 1)`

const columns = (relation: string): string => `(
    SELECT coalesce(jsonb_agg(jsonb_build_object(
      'number', a.attnum, 'name', a.attname, 'type', format_type(a.atttypid, a.atttypmod), 'typeOid', a.atttypid::int8,
      'isNotNull', a.attnotnull, 'isInherited', a.attinhcount > 0, 'expression', pg_get_expr(d.adbin, d.adrelid),
      'generated', CASE a.attgenerated WHEN 's' THEN 'STORED' WHEN 'v' THEN 'VIRTUAL' END,
      'identity', CASE a.attidentity WHEN 'a' THEN 'ALWAYS' WHEN 'd' THEN 'BY DEFAULT' END,
      'storedDefault', CASE WHEN a.atthasmissing THEN array_to_string(a.attmissingval, '') END,
      'collation', ${collation('a.attcollation', '(SELECT typcollation FROM pg_type WHERE oid = a.atttypid)')},
      'sequence', ${SEQUENCE},
      'base', ${BASE_TYPE}) ORDER BY a.attnum), '[]')
    FROM pg_attribute a LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (a.attrelid, a.attnum)
    WHERE a.attrelid = ${relation} AND a.attnum > 0 AND NOT a.attisdropped)`

const constraints = (rows: string): string => `(
    SELECT coalesce(jsonb_agg(
      jsonb_build_object('oid', oid::int8, 'name', name, 'form', form, 'digest', md5(definition)) ORDER BY oid), '[]')
    FROM (${rows}) k)`

/** Rows of `oid, name, form, definition, is_inherited`, for the constraints and indexes of the table `c`. */
export const TABLE_CONSTRAINTS = `
      SELECT oid, conname AS name, CASE contype WHEN 'p' THEN 'primary key' WHEN 'f' THEN 'foreign key' ELSE 'other' END AS form,
        pg_get_constraintdef(oid) AS definition, coninhcount > 0 AS is_inherited
      FROM pg_constraint WHERE conrelid = c.oid AND (contype IN ('p', 'u', 'c', 'x') OR contype = 'f' AND conparentid = 0)
      UNION ALL
      SELECT i.oid, i.relname, 'index', pg_get_indexdef(i.oid), i.relispartition
      FROM pg_index JOIN pg_class i ON i.oid = indexrelid
      WHERE indrelid = c.oid AND indisvalid
        AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND conindid = i.oid AND contype <> 'f')`

/** The same for the domain `t`. */
export const DOMAIN_CONSTRAINTS = `
      SELECT oid, conname AS name, 'other' AS form, pg_get_constraintdef(oid) AS definition, false AS is_inherited
      FROM pg_constraint WHERE contypid = t.oid AND contype = 'c'`

/** Each of these takes SQL for an oid, and is a query for one `jsonb`, or for no row if there is no such object. */
export const DESCRIBE = {
  schema: (oid: string): string => `
  SELECT jsonb_build_object('kind', 'schema', 'oid', n.oid::int8, 'name', nspname) FROM pg_namespace n WHERE n.oid = ${oid}`,

  table: (oid: string): string => `
  SELECT jsonb_build_object('kind', 'table', 'oid', c.oid::int8, 'schema', ${schemaName('c.relnamespace')}, 'name', c.relname,
    'partitionKey', pg_get_partkeydef(c.oid), 'bound', pg_get_expr(c.relpartbound, c.oid),
    'parents', array(
      SELECT jsonb_build_object('oid', p.oid::int8, 'schema', ${schemaName('p.relnamespace')}, 'name', p.relname)
      FROM pg_inherits JOIN pg_class p ON p.oid = inhparent WHERE inhrelid = c.oid ORDER BY inhseqno),
    'primaryKey', (
      SELECT jsonb_build_object('name', conname, 'isDeferrable', condeferrable, 'isDeferred', condeferred,
        'isInherited', conparentid <> 0, 'columns', array(
          SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (conkey) ORDER BY array_position(conkey, attnum)))
      FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p'),
    'constraints', ${constraints(TABLE_CONSTRAINTS)},
    'columns', ${columns('c.oid')})
  FROM pg_class c WHERE c.oid = ${oid} AND c.relkind IN ('r', 'p')`,

  type: (oid: string): string => `
  SELECT jsonb_build_object('kind', 'type', 'oid', t.oid::int8, 'schema', ${schemaName('t.typnamespace')}, 'name', t.typname,
    'form', CASE t.typtype WHEN 'e' THEN 'enum' WHEN 'd' THEN 'domain' WHEN 'c' THEN 'composite' ELSE 'range' END,
    'labels', array(
      SELECT jsonb_build_object('oid', oid::int8, 'label', enumlabel) FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
    'base', coalesce(format_type(nullif(t.typbasetype, 0), t.typtypmod),
      (SELECT format_type(rngsubtype, NULL) FROM pg_range WHERE rngtypid = t.oid)),
    'collation', ${collation('t.typcollation', '(SELECT typcollation FROM pg_type WHERE oid = t.typbasetype)')},
    'isNotNull', t.typnotnull, 'expression', pg_get_expr(t.typdefaultbin, 0),
    'constraints', ${constraints(DOMAIN_CONSTRAINTS)},
    'columns', ${columns('t.typrelid')})
  FROM pg_type t WHERE t.oid = ${oid}`,
}

/** A query for the `oid` and `depth` of the user's own types that the tables use. The deepest must be created first. */
export const usedTypes = (tables: string): string => `
  WITH RECURSIVE used (oid, depth) AS (
    SELECT atttypid, 0 FROM pg_attribute WHERE attrelid = ANY (${tables}) AND attnum > 0 AND NOT attisdropped
    UNION
    SELECT part.oid, depth + 1 FROM used JOIN pg_type t USING (oid), LATERAL (
      VALUES (t.typbasetype), (t.typelem)
      UNION ALL SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
      UNION ALL SELECT rngtypid FROM pg_range r WHERE t.typtype = 'm' AND to_jsonb(r) ->> 'rngmultitypid' = t.oid::text
      UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0) part (oid)
    WHERE part.oid <> 0)
  SELECT t.oid, max(depth) AS depth FROM used JOIN pg_type t USING (oid)
  WHERE (t.typtype IN ('e', 'd', 'r') OR (SELECT relkind FROM pg_class WHERE oid = t.typrelid) = 'c')
    AND ${isUserSchema(schemaName('t.typnamespace'))} AND NOT ${isOfExtension('pg_type', 't.oid')}
  GROUP BY t.oid`

/** A query for the `oid` of every table that Postgres can publish, and of every partitioned one. */
export const USER_TABLES = `
  SELECT c.oid FROM pg_class c
  WHERE c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND ${isUserSchema(schemaName('c.relnamespace'))}
    AND NOT ${isOfExtension('pg_class', 'c.oid')}`

/**
 * Why the table `c` needs `REPLICA IDENTITY FULL` and lacks it, or NULL. Debezium has a placeholder for an unchanged
 * TOAST value only for some types, and sends NULL for the others.
 */
export const WHY_FULL_IDENTITY = `CASE
    WHEN c.relkind <> 'r' OR c.relreplident = 'f' THEN NULL
    WHEN NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary) THEN 'it has no primary key'
    WHEN NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indimmediate) THEN 'its primary key is deferrable'
    WHEN EXISTS (SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
      WHERE indrelid = c.oid AND indisprimary AND attgenerated <> '') THEN 'its primary key is generated'
    WHEN c.relreplident <> 'd' AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND indisreplident)
      THEN 'its replica identity is not its primary key'
    ELSE (
      SELECT format('an update that leaves a large value of %I as it is would not send it', attname) FROM pg_attribute
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attlen = -1 AND attstorage <> 'p' AND attgenerated = ''
        AND atttypid <> ALL ('{text,varchar,bpchar,json,jsonb,bytea,inet,cidr}'::regtype[])
        AND NOT (atttypid = 'numeric'::regtype AND atttypmod >= 0)
      ORDER BY attnum LIMIT 1)
  END`

/** A query for the `oid` of the tables, given as SQL for an array, and of all that they are related to by inheritance. */
export const familyOf = (tables: string): string => `
  WITH RECURSIVE family (oid) AS (
    SELECT unnest(${tables})
    UNION
    SELECT relative FROM family, LATERAL (
      SELECT inhparent FROM pg_inherits WHERE inhrelid = family.oid
      UNION ALL SELECT inhrelid FROM pg_inherits WHERE inhparent = family.oid) r (relative))
  SELECT oid FROM family`
