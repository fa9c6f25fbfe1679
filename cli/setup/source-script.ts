import { USER_TABLES } from '../../connectors/postgres/ddl/describe-sql.ts'
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { literal, quote, quoteTable } from '../../connectors/postgres/names.ts'
import type { Pipeline } from './configs.ts'
import { LOOKUP_FUNCTIONS, LOOKUP_STATEMENTS } from './debezium-lookups.ts'
import { block, comment, regclass, script, unless, type Script } from './script.ts'
import { EVENTS, SOURCE_FUNCTIONS } from './source-functions.ts'
import type { Survey } from './survey.ts'

const BUSY = `-- Keeps our own statements from the event triggers.\nSET LOCAL penstock.is_busy = on`

const OWN_TABLES = [
  `-- Its functions run as a superuser, so nobody else may own it.\nCREATE SCHEMA IF NOT EXISTS penstock`,
  block(`IF NOT EXISTS (SELECT FROM pg_namespace JOIN pg_roles r ON r.oid = nspowner
    WHERE nspname = 'penstock' AND (rolsuper OR rolname = current_user))
  THEN RAISE 'The schema penstock exists, and belongs to another role';
  END IF;`),
  `-- Debezium's signal table.
CREATE TABLE IF NOT EXISTS penstock.signal (id text PRIMARY KEY, type text NOT NULL, data text)`,
  `-- Schema changes, refilled rows and marks travel to the sink as rows of this table.
CREATE TABLE IF NOT EXISTS penstock.log (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, pipeline text, kind text, body text)`,
  `-- One row for each topic prefix.
CREATE TABLE IF NOT EXISTS penstock.pipelines (
  name text PRIMARY KEY, publication name NOT NULL, follows_new_tables boolean NOT NULL)`,
  `-- The schemas, types and tables of each pipeline, as they were last described.
CREATE TABLE IF NOT EXISTS penstock.objects (
  pipeline text REFERENCES penstock.pipelines ON DELETE CASCADE, kind text, oid oid, description jsonb NOT NULL,
  PRIMARY KEY (pipeline, kind, oid))`,
  `-- The replica identities that were replaced by FULL.
CREATE TABLE IF NOT EXISTS penstock.identities (relation oid PRIMARY KEY, identity "char" NOT NULL, index oid)`,
]

const dropTrigger = (event: string): string => `DROP EVENT TRIGGER IF EXISTS penstock_${event}`

function grants({ user, tables }: Survey, { followsNewTables }: Pipeline): string[] {
  const role = quote(user.name)
  const sealing = [
    `-- Whoever can write to the log can change the copy.\nREVOKE ALL ON ALL FUNCTIONS IN SCHEMA penstock FROM PUBLIC`,
    'REVOKE ALL ON ALL TABLES IN SCHEMA penstock FROM PUBLIC',
  ]
  if (user.isSuperuser) return sealing
  const schemas = [...new Set(tables.map(({ schema }) => quote(schema)))]
  const reading = followsNewTables
    ? [`-- It must also read the tables that are yet to be made.\nGRANT pg_read_all_data TO ${role}`]
    : [
        `GRANT USAGE ON SCHEMA ${schemas.join(', ')} TO ${role}`,
        `GRANT SELECT ON ${tables.map(quoteTable).join(', ')} TO ${role}`,
      ]
  return [
    ...sealing,
    `-- What Debezium, verify and resync need.\nGRANT USAGE ON SCHEMA penstock TO ${role}`,
    `GRANT SELECT ON ALL TABLES IN SCHEMA penstock TO ${role}`,
    `GRANT INSERT, UPDATE, DELETE ON penstock.signal TO ${role}`,
    `GRANT EXECUTE ON FUNCTION penstock.describe, penstock.heartbeat, penstock.mark, penstock.resync TO ${role}`,
    `GRANT EXECUTE ON FUNCTION ${LOOKUP_FUNCTIONS.join(', ')} TO ${role}`,
    ...(user.canReplicate ? [] : [`ALTER ROLE ${role} REPLICATION`]),
    ...(tables.some(({ hidesRows }) => hidesRows)
      ? [`-- Row-level security would keep rows out of the snapshot.\nALTER ROLE ${role} BYPASSRLS`]
      : []),
    ...reading,
  ]
}

export function sourceScript(survey: Survey, pipeline: Pipeline): Script {
  const { prefix, slot, followsNewTables } = pipeline
  const listed = survey.tables.map((table) => `\n    ${regclass(quoteTable(table))}`)
  const adopted = followsNewTables ? `array(${USER_TABLES})` : `ARRAY[${listed.join(',')}]::oid[]`
  const identities = survey.tables.flatMap((table) =>
    table.whyFullIdentity === null
      ? []
      : [
          `${comment(`${fullName(table)}: ${table.whyFullIdentity}.`)}SELECT penstock.note_identity(${regclass(quoteTable(table))})`,
          `ALTER TABLE ${quoteTable(table)} REPLICA IDENTITY FULL`,
        ],
  )
  return script(
    'Makes the publication, the signal table and the event triggers. Run it on the source, as a superuser.',
    [
      BUSY,
      ...OWN_TABLES,
      ...SOURCE_FUNCTIONS,
      ...LOOKUP_STATEMENTS,
      `CREATE OR REPLACE TRIGGER refill BEFORE INSERT ON penstock.signal
FOR EACH ROW WHEN (new.type = 'execute-snapshot') EXECUTE FUNCTION penstock.on_signal()`,
      ...identities,
      `-- Each partition is published by itself, since Postgres does not send the TRUNCATE of one through its root.\n` +
        unless(
          `SELECT FROM pg_publication WHERE pubname = ${literal(slot)}`,
          `CREATE PUBLICATION ${quote(slot)} FOR TABLE penstock.log, penstock.signal`,
        ),
      ...(survey.version < 180_000
        ? []
        : [
            `-- Otherwise Postgres refuses to update a table whose replica identity has a generated column.
ALTER PUBLICATION ${quote(slot)} SET (publish_generated_columns = stored)`,
          ]),
      `INSERT INTO penstock.pipelines VALUES (${literal(prefix)}, ${literal(slot)}, ${followsNewTables})
ON CONFLICT (name) DO UPDATE SET follows_new_tables = excluded.follows_new_tables`,
      `-- Publishes the tables. Once the slot exists, Debezium's snapshot has been taken, so a table that is added is sent whole.
SELECT penstock.follow(mirror, array(SELECT oid FROM penstock.objects WHERE pipeline = mirror.name), '{}',
  ${adopted},
  EXISTS (SELECT FROM pg_replication_slots WHERE slot_name = ${literal(slot)}))
FROM penstock.pipelines mirror WHERE name = ${literal(prefix)}`,
      ...EVENTS.flatMap((event) => [
        dropTrigger(event),
        `CREATE EVENT TRIGGER penstock_${event} ON ${event} EXECUTE FUNCTION penstock.on_ddl()`,
        `ALTER EVENT TRIGGER penstock_${event} ENABLE ALWAYS`,
      ]),
      ...grants(survey, pipeline),
    ],
  )
}

const REMOVE_ALL = `DECLARE
    item record;
  BEGIN
    IF EXISTS (SELECT FROM penstock.pipelines) THEN RETURN;
    END IF;
    ${EVENTS.map(dropTrigger).join(';\n    ')};
    FOR item IN
      SELECT c.oid::regclass AS relation, identity, i.relname AS index
      FROM penstock.identities JOIN pg_class c ON c.oid = relation LEFT JOIN pg_class i ON i.oid = index
      -- Another publication may have come to rely on it.
      WHERE c.relreplident = 'f' AND NOT EXISTS (
        SELECT FROM pg_publication_tables WHERE format('%I.%I', schemaname, tablename)::regclass = c.oid)
    LOOP
      EXECUTE format('ALTER TABLE %s REPLICA IDENTITY %s', item.relation,
        coalesce('USING INDEX ' || quote_ident(item.index), CASE item.identity WHEN 'n' THEN 'NOTHING' ELSE 'DEFAULT' END));
    END LOOP;
    DROP SCHEMA penstock CASCADE;
  END;`

export function undoScript({ prefix, slot }: Pipeline): Script {
  return script('Takes source.sql back, and drops the slot. Run it once the Debezium connector has been deleted.', [
    BUSY,
    `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
WHERE slot_name = ${literal(slot)} AND database = current_database()`,
    `DROP PUBLICATION IF EXISTS ${quote(slot)}`,
    `-- The rest goes with the last pipeline. Roles keep what they were granted outside the schema penstock.\n` +
      block(`IF to_regclass('penstock.pipelines') IS NULL THEN RETURN;
  END IF;
  DELETE FROM penstock.pipelines WHERE name = ${literal(prefix)};
  ${REMOVE_ALL}`),
  ])
}
