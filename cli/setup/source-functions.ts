// What runs in the source database: the event triggers, and the functions that write to `penstock.log`.
import {
  CANONICAL_SETTINGS,
  DESCRIBE,
  familyOf,
  isUserSchema,
  usedTypes,
  USER_TABLES,
  WHY_FULL_IDENTITY,
} from '../../connectors/postgres/ddl/describe-sql.ts'

/** Far below Kafka's usual limit of a megabyte, even once it is escaped twice. */
const BYTES_PER_ENTRY = 200_000

/** Refilling a table of this size keeps its writers waiting for a few seconds. */
export const QUICK_BYTES = 100_000_000

/** Those that others may call run as their owner, so none may depend on the caller's settings. */
const AS_OWNER = `SECURITY DEFINER\n  ${Object.entries(CANONICAL_SETTINGS)
  .map(([name, value]) => `SET ${name} = ${name === 'search_path' ? value : `'${value}'`}`)
  .join(' ')}`

const SEND = `-- Debezium reads the row from the write-ahead log, so the table need not keep it.
CREATE OR REPLACE FUNCTION penstock.send(pipeline text, kind text, body jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  sent tid;
BEGIN
  INSERT INTO penstock.log (pipeline, kind, body) VALUES (pipeline, kind, body::text) RETURNING ctid INTO sent;
  DELETE FROM penstock.log WHERE ctid = sent;
END $$`

const SEND_ROWS = String.raw`-- Sends every row as a line for COPY. concat() calls no cast that the table's owner could have written.
CREATE OR REPLACE FUNCTION penstock.send_rows(pipeline text, relation regclass) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  heading jsonb;
  fields text;
  line text;
  lines text[] := '{}';
  bytes bigint := 0;
BEGIN
  SELECT jsonb_build_object('columns', coalesce(jsonb_agg(attname ORDER BY attnum), '[]'), 'table', (
      SELECT jsonb_build_object('schema', nspname, 'name', relname)
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = relation)),
    string_agg(format($f$CASE num_nulls(%1$I) WHEN 1 THEN '\N' ELSE
      replace(replace(replace(replace(concat(%1$I) COLLATE "C", '\', '\\'), E'\t', '\t'), E'\n', '\n'), E'\r', '\r') END$f$,
      attname), ', ' ORDER BY attnum)
  INTO heading, fields
  FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped AND attgenerated = '';
  FOR line IN EXECUTE format($f$SELECT array_to_string(ARRAY[%s]::text[], E'\t') || E'\n' FROM ONLY %s$f$, fields, relation) LOOP
    lines := lines || line;
    bytes := bytes + octet_length(line);
    CONTINUE WHEN bytes < ${BYTES_PER_ENTRY};
    PERFORM penstock.send(pipeline, 'rows', heading || jsonb_build_object('lines', array_to_string(lines, '')));
    lines := '{}';
    bytes := 0;
  END LOOP;
  IF bytes > 0 THEN
    PERFORM penstock.send(pipeline, 'rows', heading || jsonb_build_object('lines', array_to_string(lines, '')));
  END IF;
END $$`

const DESCRIBE_OBJECT = `-- What the catalog says about a schema, a type or a table, or NULL if it is gone.
CREATE OR REPLACE FUNCTION penstock.describe(kind text, object oid) RETURNS jsonb LANGUAGE plpgsql STABLE ${AS_OWNER}
  SET plan_cache_mode = force_generic_plan AS $$
BEGIN
${Object.entries(DESCRIBE)
  .map(([kind, describe]) => `  IF kind = '${kind}' THEN RETURN (${describe('object')});\n  END IF;`)
  .join('\n')}
END $$`

const NOTE_IDENTITY = `-- Remembers a table's replica identity, for undo.sql.
CREATE OR REPLACE FUNCTION penstock.note_identity(relation regclass) RETURNS void LANGUAGE sql AS $$
  INSERT INTO penstock.identities
  SELECT oid, relreplident, (SELECT indexrelid FROM pg_index WHERE indrelid = c.oid AND indisreplident)
  FROM pg_class c WHERE oid = relation AND relreplident <> 'f' ON CONFLICT DO NOTHING
$$`

const FOLLOW = `-- Publishes the tables that are new to the pipeline, and sends what has changed since each object was last described.
CREATE OR REPLACE FUNCTION penstock.follow(
  mirror penstock.pipelines, touched oid[], refilled oid[], adopted oid[] DEFAULT '{}', is_sent boolean DEFAULT true)
RETURNS void LANGUAGE plpgsql ${AS_OWNER} AS $$
DECLARE
  known oid[] := array(SELECT oid FROM penstock.objects WHERE pipeline = mirror.name AND kind = 'table' AND oid = ANY (touched));
  added oid[];
  types oid[];
  item record;
  problem text;
  is_changed boolean := false;
BEGIN
  added := array(
    SELECT oid FROM (${familyOf(`known || adopted || CASE WHEN mirror.follows_new_tables THEN touched END`)}) f
    WHERE EXISTS (${USER_TABLES} AND c.oid = f.oid)
      AND NOT EXISTS (SELECT FROM penstock.objects WHERE (pipeline, kind, oid) = (mirror.name, 'table', f.oid)));
  refilled := CASE WHEN is_sent THEN added || array(SELECT unnest(refilled) INTERSECT SELECT unnest(known)) ELSE '{}' END;

  FOR item IN
    SELECT c.oid::regclass AS relation, ${WHY_FULL_IDENTITY} IS NOT NULL AS lacks_identity, c.relreplident = 'f' AS is_full,
      (SELECT min(attname::text) FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v') AS virtual,
      EXISTS (SELECT FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid
        WHERE pubname = mirror.publication AND prrelid = c.oid) AS is_published
    FROM pg_class c WHERE c.oid = ANY (known || added) AND c.relkind = 'r' ORDER BY c.oid
  LOOP
    -- Postgres would refuse to update such a table for as long as it is published.
    IF item.virtual IS NOT NULL AND (item.lacks_identity OR item.is_full) THEN
      problem := format('%s cannot be mirrored, as it needs REPLICA IDENTITY FULL and has the virtual column %I. Drop that, or add it as STORED',
        item.relation, item.virtual);
      IF NOT is_sent THEN RAISE '%', problem;
      ELSIF item.is_published THEN EXECUTE format('ALTER PUBLICATION %I DROP TABLE ONLY %s', mirror.publication, item.relation);
      END IF;
      RAISE WARNING '%', problem;
      PERFORM penstock.send(mirror.name, 'fault', jsonb_build_object('command', 'DDL', 'message', problem));
      CONTINUE;
    END IF;
    -- With writers shut out, its rows are what the stream has made them by the time it gets here.
    IF item.relation = ANY (refilled) THEN EXECUTE format('LOCK TABLE ONLY %s IN SHARE MODE', item.relation);
    END IF;
    IF item.lacks_identity THEN
      PERFORM penstock.note_identity(item.relation);
      EXECUTE format('ALTER TABLE %s REPLICA IDENTITY FULL', item.relation);
    END IF;
    IF NOT item.is_published THEN EXECUTE format('ALTER PUBLICATION %I ADD TABLE ONLY %s', mirror.publication, item.relation);
    END IF;
  END LOOP;

  types := array(SELECT oid FROM (${usedTypes('known || added')}) u ORDER BY depth DESC, oid);
  FOR item IN
    SELECT kind, oid, stored.description AS before, penstock.describe(kind, oid) AS after,
      kind = 'table' AND oid = ANY (refilled) AS is_refilled
    FROM (
      SELECT kind, oid FROM penstock.objects WHERE pipeline = mirror.name AND kind IN ('schema', 'type')
      UNION SELECT 'schema', oid FROM pg_namespace WHERE mirror.follows_new_tables AND ${isUserSchema('nspname')}
      UNION SELECT 'schema', relnamespace FROM pg_class WHERE oid = ANY (known || added)
      UNION SELECT 'schema', typnamespace FROM pg_type WHERE oid = ANY (types)
      UNION SELECT 'type', unnest(types)
      UNION SELECT 'table', unnest(known || added)) object
    LEFT JOIN (SELECT * FROM penstock.objects WHERE pipeline = mirror.name) stored USING (kind, oid)
    ORDER BY array_position(types, oid), oid
  LOOP
    CONTINUE WHEN item.before IS NOT DISTINCT FROM item.after AND NOT item.is_refilled;
    DELETE FROM penstock.objects WHERE (pipeline, kind, oid) = (mirror.name, item.kind, item.oid);
    IF item.after IS NOT NULL THEN
      INSERT INTO penstock.objects VALUES (mirror.name, item.kind, item.oid, item.after) ON CONFLICT DO NOTHING;
    END IF;
    -- Postgres goes on sending a schema's old name until the publication is touched.
    IF item.kind = 'schema' AND item.before <> item.after THEN
      EXECUTE format('ALTER PUBLICATION %I SET (publish_via_partition_root = false)', mirror.publication);
    END IF;
    CONTINUE WHEN NOT is_sent;
    is_changed := true;
    PERFORM penstock.send(mirror.name, 'change',
      jsonb_build_object('before', item.before, 'after', item.after, 'isRefilled', item.is_refilled));
  END LOOP;
  IF is_changed THEN PERFORM penstock.send(mirror.name, 'end', '{}');
  END IF;
  PERFORM penstock.send_rows(mirror.name, oid) FROM pg_class WHERE oid = ANY (refilled) AND relkind = 'r';
END $$`

/** The tables that the statement names, or whose sequence it names, with their heirs. */
const NAMED_TABLES = `
      WITH RECURSIVE named (oid) AS (
        SELECT coalesce(indrelid, conrelid, objid) FROM pg_event_trigger_ddl_commands()
          LEFT JOIN pg_index ON classid = 'pg_class'::regclass AND indexrelid = objid
          LEFT JOIN pg_constraint k ON classid = 'pg_constraint'::regclass AND k.oid = objid
        WHERE object_type ~ '^(table|index|schema$|type$|composite type|domain)' AND schema_name IS DISTINCT FROM 'pg_temp'
        UNION SELECT coalesce(adrelid, d.refobjid) FROM pg_event_trigger_ddl_commands() s
          JOIN pg_depend d ON (d.classid, d.refclassid, d.refobjid) = ('pg_attrdef'::regclass, s.classid, s.objid)
            OR (d.classid, d.objid, d.deptype) = ('pg_class'::regclass, s.objid, 'i')
          LEFT JOIN pg_attrdef a ON d.classid = 'pg_attrdef'::regclass AND a.oid = d.objid
        WHERE object_type = 'sequence' AND schema_name <> 'pg_temp'
        UNION SELECT inhrelid FROM named JOIN pg_inherits ON inhparent = named.oid)
      SELECT oid FROM named`

const ON_DDL = `-- Whatever goes wrong in here, the statement itself goes through.
CREATE OR REPLACE FUNCTION penstock.on_ddl() RETURNS event_trigger LANGUAGE plpgsql ${AS_OWNER} AS $$
DECLARE
  rewritten text := coalesce(current_setting('penstock.rewritten', true), '');
  has_dropped boolean := current_setting('penstock.has_dropped', true) IS NOT DISTINCT FROM 'on';
  touched oid[];
BEGIN
  IF current_setting('penstock.is_busy', true) = 'on' THEN RETURN;
  ELSIF tg_event = 'table_rewrite' THEN
    -- 2 stands for a volatile default, and 4 for a new type. The other reasons change no value.
    IF pg_event_trigger_table_rewrite_reason() & 6 <> 0 THEN
      PERFORM set_config('penstock.rewritten', concat_ws(',', nullif(rewritten, ''), pg_event_trigger_table_rewrite_oid()), true);
    END IF;
    RETURN;
  ELSIF tg_event = 'sql_drop' THEN
    PERFORM set_config('penstock.has_dropped', 'on', true) FROM pg_event_trigger_dropped_objects() WHERE NOT is_temporary LIMIT 1;
    RETURN;
  END IF;

  PERFORM set_config('penstock.rewritten', '', true), set_config('penstock.has_dropped', '', true);
  BEGIN
    touched := array(${NAMED_TABLES});
    IF touched = '{}' AND NOT has_dropped THEN RETURN;
    ELSIF tg_tag = 'ALTER SCHEMA' THEN
      touched := array(SELECT oid FROM pg_class WHERE relnamespace = ANY (touched) AND relkind IN ('r', 'p'));
    -- What is dropped or detached goes unnamed, but it is locked.
    ELSIF has_dropped OR (tg_tag = 'ALTER TABLE' AND EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = ANY (touched))) THEN
      touched := touched || array(
        SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation' 
          AND mode IN ('AccessExclusiveLock', 'ShareUpdateExclusiveLock'));
    END IF;
    PERFORM set_config('penstock.is_busy', 'on', true);
    PERFORM penstock.follow(mirror, touched, string_to_array(rewritten, ',')::oid[]) FROM penstock.pipelines mirror;
    PERFORM set_config('penstock.is_busy', '', true);
  EXCEPTION WHEN OTHERS THEN
    RAISE WARNING 'Penstock cannot tell the copy of this %: %', tg_tag, sqlerrm USING HINT = 'Run penstock doctor.';
    DECLARE
      fault jsonb := jsonb_build_object('command', tg_tag, 'message', sqlerrm);
    BEGIN
      PERFORM penstock.send(name, 'fault', fault) FROM penstock.pipelines;
    EXCEPTION WHEN OTHERS THEN
      NULL;
    END;
  END;
END $$`

const RESYNC = `-- For penstock resync. Writers to the table wait until the transaction ends.
CREATE OR REPLACE FUNCTION penstock.resync(pipeline text, relation regclass) RETURNS void LANGUAGE plpgsql ${AS_OWNER} AS $$
DECLARE
  tables oid[] := relation::oid || array(SELECT relid::oid FROM pg_partition_tree(relation));
BEGIN
  PERFORM set_config('penstock.is_busy', 'on', true);
  PERFORM penstock.follow(mirror, tables, tables) FROM penstock.pipelines mirror WHERE name = pipeline;
  PERFORM set_config('penstock.is_busy', '', true);
END $$`

const ON_SIGNAL = `-- The sink ignores the snapshots that Debezium is asked for, as they have no exact place. It gets a refill instead.
-- A blocking one is kept from Debezium, which would read the rows after it by the catalog's columns, not by the stream's.
CREATE OR REPLACE FUNCTION penstock.on_signal() RETURNS trigger LANGUAGE plpgsql ${AS_OWNER} SET lock_timeout = '2s' AS $$
DECLARE
  item record;
BEGIN
  FOR item IN
    SELECT pipeline, oid::regclass FROM penstock.objects
    WHERE kind = 'table' AND EXISTS (
      SELECT FROM jsonb_array_elements_text(new.data::jsonb -> 'data-collections') pattern
      WHERE concat(description ->> 'schema', '.', description ->> 'name') ~* ('^(?:' || replace(pattern, '"', '') || ')$'))
    ORDER BY oid
  LOOP
    IF (SELECT sum(pg_table_size(oid)) FROM pg_class WHERE oid = item.oid OR oid IN (SELECT relid FROM pg_partition_tree(item.oid))) > ${QUICK_BYTES}
    THEN RAISE WARNING 'The copy of % is too large to be refilled by a signal', item.oid USING HINT = 'Run penstock verify --repair.';
    ELSE PERFORM penstock.resync(item.pipeline, item.oid);
    END IF;
  END LOOP;
  IF lower(new.data::jsonb ->> 'type') IS DISTINCT FROM 'blocking' THEN RETURN new;
  END IF;
  RAISE WARNING 'Debezium takes no blocking snapshot of a mirror' USING HINT = 'Other readers of the topic can have an incremental one.';
  RETURN NULL;
END $$`

const MARK = `-- For penstock verify: a place in the stream. If a table is given, no write to it lies between the call and that place.
CREATE OR REPLACE FUNCTION penstock.mark(pipeline text, id text, relation regclass) RETURNS void LANGUAGE plpgsql ${AS_OWNER} AS $$
BEGIN
  IF EXISTS (SELECT FROM penstock.objects WHERE kind = 'table' AND oid = relation) THEN
    EXECUTE format('LOCK TABLE %s IN SHARE MODE', relation);
  END IF;
  PERFORM penstock.send(pipeline, 'mark', jsonb_build_object('id', id));
END $$`

const HEARTBEAT = `-- Gives Debezium something to confirm, so that the slot moves on while the mirrored tables are quiet.
CREATE OR REPLACE FUNCTION penstock.heartbeat(pipeline text) RETURNS void LANGUAGE sql ${AS_OWNER} AS $$
  SELECT penstock.send(pipeline, 'heartbeat', '{}')
$$`

export const SOURCE_FUNCTIONS = [
  SEND,
  SEND_ROWS,
  DESCRIBE_OBJECT,
  NOTE_IDENTITY,
  FOLLOW,
  ON_DDL,
  RESYNC,
  ON_SIGNAL,
  MARK,
  HEARTBEAT,
]

/** Each has an event trigger named `penstock_` and the event. */
export const EVENTS = ['table_rewrite', 'sql_drop', 'ddl_command_end']
