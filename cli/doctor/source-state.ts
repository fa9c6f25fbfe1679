// What a Postgres source says of its slot, its publication and our event triggers.
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { quote, quoteTable, type QualifiedName } from '../../connectors/postgres/names.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { compileJavaPattern, type RawConfig } from '../../sdk/index.ts'
import { counterpart } from '../setup/copy-script.ts'
import { EVENTS } from '../setup/source-functions.ts'
import type { Survey, SurveyedTable } from '../setup/survey.ts'
import { listOf, settingOf } from './configs.ts'
import { error, someOf, warning, type Finding } from './finding.ts'

const LAG_BYTES = 1024 ** 3
const RUN_AGAIN = 'Run penstock setup again, and then its source.sql.'

export interface Slot {
  readonly active: boolean
  readonly wal_status: string | null
  /** The bytes of log that Debezium has not confirmed. */
  readonly lag: number
}

const SLOT = `
  SELECT active, wal_status, coalesce(pg_current_wal_lsn() - confirmed_flush_lsn, 0) AS lag
  FROM pg_replication_slots WHERE slot_name = $1 AND database = current_database()`

export async function readSlot(source: Session, name: string): Promise<Slot | undefined> {
  return (await source.select<Slot>(SLOT, name))[0]
}

export const megabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`

export function slotFindings(name: string, slot: Slot | undefined): Finding[] {
  if (!slot)
    return error(true, `The source has no replication slot ${name}.`, 'Start the Debezium connector, which makes it.')
  if (slot.wal_status === 'lost') {
    const cure =
      'Drop the slot, reset the offsets of the Debezium connector so that it takes a new snapshot, and raise max_slot_wal_keep_size.'
    return error(true, `The slot ${name} has lost log that Debezium had not read.`, cure)
  }
  const lag = megabytes(slot.lag)
  return [
    ...error(
      !slot.active,
      `Nothing reads the slot ${name}, which holds back ${lag} of log.`,
      'Start the Debezium connector, or drop the slot.',
    ),
    ...warning(
      slot.active && (slot.lag > LAG_BYTES || slot.wal_status === 'unreserved'),
      `The slot ${name} is ${lag} behind.`,
      'Look for a long transaction at the source, and check that Debezium keeps up and has heartbeats.',
    ),
  ]
}

/** The tables that the publication has and Debezium's filters let through. */
export async function capturedTables(
  source: Session,
  all: Survey,
  publication: string,
  config: RawConfig,
): Promise<SurveyedTable[]> {
  const query = 'SELECT schemaname AS schema, tablename AS name FROM pg_publication_tables WHERE pubname = $1'
  const published = await source.select<QualifiedName>(query, publication)
  const passes = (kind: string, name: string): boolean => {
    const [included, excluded] = [listOf(config, `${kind}.include.list`), listOf(config, `${kind}.exclude.list`)]
    const matches = (pattern: string): boolean => compileJavaPattern(`(?i)${pattern}`).matches(name)
    return (included.length === 0 || included.some(matches)) && !excluded.some(matches)
  }
  return all.tables.filter(
    (table) => counterpart(published, table) && passes('schema', table.schema) && passes('table', fullName(table)),
  )
}

export function tableFindings(tables: readonly SurveyedTable[], config: RawConfig | undefined): Finding[] {
  const key = 'snapshot.select.statement.overrides'
  const queries = Object.entries(config ?? {}).map(([name, query]) => [name.replaceAll('"', ''), query] as const)
  return tables.flatMap((table) => [
    ...error(
      table.whyFullIdentity !== null,
      `${fullName(table)} needs REPLICA IDENTITY FULL, as ${table.whyFullIdentity ?? ''}.`,
      `ALTER TABLE ${quoteTable(table)} REPLICA IDENTITY FULL;`,
    ),
    ...error(
      table.hidesRows,
      `Row-level security keeps rows of ${fullName(table)} from this role, and so out of its snapshots.`,
      "Give Debezium's role BYPASSRLS, and run penstock verify.",
    ),
    ...error(
      config !== undefined &&
        table.hasHeirs &&
        !queries.some(([name, query]) => name === `${key}.${fullName(table)}` && /\bONLY\b/i.test(query)),
      `A snapshot of ${fullName(table)} also sends the rows of the tables that inherit from it.`,
      `Add it to ${key}, and set ${key}.${fullName(table)}=SELECT * FROM ONLY ${quoteTable(table)}.`,
    ),
  ])
}

export async function publicationFindings(
  source: Session,
  name: string,
  tables: readonly SurveyedTable[],
  isMirror: boolean,
): Promise<Finding[]> {
  const query = `SELECT pubinsert AND pubupdate AND pubdelete AND pubtruncate AS "isWhole", pubviaroot,
    to_jsonb(p) ->> 'pubgencols' AS generated FROM pg_publication p WHERE pubname = $1`
  const [found] = await source.select<{ isWhole: boolean; pubviaroot: boolean; generated: string | null }>(query, name)
  if (!found) return error(true, `The source has no publication ${name}.`, RUN_AGAIN)
  const partitions = tables.filter(({ bound }) => bound !== null).map(fullName)
  return [
    ...error(
      !found.isWhole,
      `The publication ${name} leaves out some kinds of change.`,
      `ALTER PUBLICATION ${quote(name)} SET (publish = 'insert, update, delete, truncate');`,
    ),
    ...error(
      isMirror && found.generated === 'n',
      'Postgres 18 refuses to update a published table whose replica identity has a generated column that is not sent.',
      RUN_AGAIN,
    ),
    ...warning(
      !isMirror && partitions.length > 0,
      `${someOf(partitions)} are sent under their own names, so a new partition is missing from its parent on the copy.`,
      'Make the pipeline with penstock setup, which follows new partitions.',
    ),
    ...warning(
      found.pubviaroot,
      'The TRUNCATE of a partition is not sent.',
      'Make the pipeline with penstock setup, which publishes each partition.',
    ),
  ]
}

/** Tables whose last description is out of date, or that the publication has lost. */
const BEHIND = `
  SELECT concat(description ->> 'schema', '.', description ->> 'name') AS name
  FROM penstock.objects o JOIN penstock.pipelines p ON p.name = pipeline, penstock.describe(kind, o.oid) now
  WHERE pipeline = $1 AND kind = 'table' AND (
    now IS NULL OR now ->> 'name' <> description ->> 'name'
    OR jsonb_path_query_array(now, '$.columns[*].name') <> jsonb_path_query_array(description, '$.columns[*].name')
    OR jsonb_path_query_array(now, '$.columns[*].base.modifiers') <> jsonb_path_query_array(description, '$.columns[*].base.modifiers')
    OR now ->> 'partitionKey' IS NULL AND o.oid NOT IN (
      SELECT prrelid FROM pg_publication_rel WHERE prpubid = (SELECT oid FROM pg_publication WHERE pubname = publication)))`

const UNKNOWN = `
  SELECT given.oid::int8 FROM unnest($2::oid[]) given (oid), penstock.pipelines
  WHERE name = $1 AND follows_new_tables AND given.oid NOT IN (SELECT oid FROM penstock.objects WHERE pipeline = $1 AND kind = 'table')`

export async function mirrorFindings(source: Session, prefix: string, all: Survey): Promise<Finding[]> {
  const enabled = await source.select<{ evtname: string }>(
    `SELECT evtname FROM pg_event_trigger WHERE evtenabled = 'A'`,
  )
  const off = EVENTS.map((event) => `penstock_${event}`).filter(
    (name) => !enabled.some(({ evtname }) => evtname === name),
  )
  const unknown = await source.select<{ oid: number }>(UNKNOWN, prefix, `{${all.tables.map(({ oid }) => oid).join()}}`)
  const behind = [
    ...(await source.select<{ name: string }>(BEHIND, prefix)).map(({ name }) => name),
    ...all.tables.filter((table) => unknown.some(({ oid }) => oid === table.oid)).map(fullName),
  ]
  return [
    ...error(
      off.length > 0,
      `Schema changes are not sent, as the event triggers ${off.join(', ')} are missing or off.`,
      RUN_AGAIN,
    ),
    ...error(
      behind.length > 0,
      `The sink has not been told of the latest changes to ${someOf(behind)}.`,
      `${RUN_AGAIN} Then run penstock verify --repair.`,
    ),
  ]
}

export const slotName = (config: RawConfig): string => settingOf(config, 'slot.name', 'debezium')
export const publicationName = (config: RawConfig): string => settingOf(config, 'publication.name', 'dbz_publication')
