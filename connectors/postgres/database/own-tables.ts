// The tables in which the sink keeps its own state. Their formats are promises: see the Postgres guide.
import { FatalError } from '../../../sdk/index.ts'
import { hintWith } from '../hints.ts'
import { clip, quote, quoteTable, type TableName } from '../names.ts'
import type { Connection } from './connection.ts'
import { lockForDdl } from './locks.ts'
import { hasState } from './statement.ts'

const FORMAT_VERSION = 1

const VERSION_COLUMN = `version smallint NOT NULL DEFAULT ${FORMAT_VERSION}`

const DEFINITIONS = {
  checkpoints: `connector text, topic text, partition integer, fence bigint NOT NULL, state text,
    updated_at timestamptz NOT NULL DEFAULT now(), ${VERSION_COLUMN}, PRIMARY KEY (connector, topic, partition)`,
  sources: `connector text, target text, source text NOT NULL, ${VERSION_COLUMN}, PRIMARY KEY (connector, target)`,
  tables: `connector text, target text, state text NOT NULL, ${VERSION_COLUMN}, PRIMARY KEY (connector, target)`,
  notes: `connector text, kind text, key text, value text NOT NULL, noted_at timestamptz NOT NULL DEFAULT now(),
    ${VERSION_COLUMN}, PRIMARY KEY (connector, kind, key)`,
  commits: `connector text, committed_at timestamptz, id text, valid_from timestamptz NOT NULL, ${VERSION_COLUMN},
    PRIMARY KEY (connector, committed_at, id)`,
  events: `connector text, id text, applied_at timestamptz NOT NULL DEFAULT now(), ${VERSION_COLUMN},
    PRIMARY KEY (connector, id)`,
}

export type OwnTable = keyof typeof DEFINITIONS

/** Its quoted name. The others stand beside the checkpoint table, and are named after it. */
export function ownTable(kind: OwnTable, checkpoints: TableName): string {
  const name = kind === 'checkpoints' ? checkpoints.name : `${clip(checkpoints.name, 55)}_${kind}`
  return quoteTable({ schema: checkpoints.schema, name })
}

export function refuseLaterFormat(table: string, version: string | null | undefined): void {
  if (Number(version) <= FORMAT_VERSION) return
  throw new FatalError(`${table} has rows in format ${String(version)}, which this release cannot read`, {
    hint: 'Run the release that wrote them, or a later one.',
  })
}

/** Looks first, because even CREATE … IF NOT EXISTS needs the right to create. */
export async function ensureOwnTable(connection: Connection, kind: OwnTable, checkpoints: TableName): Promise<void> {
  const table = ownTable(kind, checkpoints)
  const [[isThere, hasSchema] = []] = await connection.query({
    sql: `SELECT to_regclass($1) IS NOT NULL, EXISTS (SELECT FROM pg_namespace WHERE nspname = $2)`,
    values: [table, checkpoints.schema],
  })
  if (isThere === 't') return
  const schema = hasSchema === 't' ? null : checkpoints.schema
  const create = `CREATE TABLE IF NOT EXISTS ${table} (${DEFINITIONS[kind]})`
  try {
    await connection.run([
      lockForDdl(''),
      ...(schema === null ? [] : [{ sql: `CREATE SCHEMA IF NOT EXISTS ${quote(schema)}` }]),
      { sql: create },
    ])
  } catch (error) {
    if (!hasState(error, '42501', '3F000')) throw error
    throw new FatalError(`Cannot create ${table}: ${error.message}`, {
      hint: hintWith('Set checkpoint.table to a place where the user may create tables, or create it yourself.', [
        ['To create it, before you grant SELECT, INSERT, UPDATE and DELETE on it', create.replace(/\s+/g, ' ')],
      ]),
    })
  }
}
