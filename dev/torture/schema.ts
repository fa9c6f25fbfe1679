// The source's tables: the demo's bank, and one of each kind that is hard to copy.
import { join } from 'node:path'
import { openAccounts, schema as bankSchema } from '../demo/bank.ts'
import { execute } from '../services/database.ts'
import { run } from '../services/run.ts'
import { postgresPrograms } from '../services/servers/postgres.ts'

export const keyedTables = ['accounts', 'transfers', 'holds', 'documents']

/** `journal` and `revisions` have no key, so a change that is applied twice shows there as a second row. */
const tables = [...keyedTables, 'journal', 'revisions', 'postings']

export const documentCount = 10

/** Long enough to be stored out of line, so that an update of another column leaves it out of the event. */
export const largeText = (seed: string): string => `repeat(md5(${seed}::text), 100)`

const schema = `${bankSchema};
  CREATE TABLE holds (id bigserial PRIMARY KEY, account integer NOT NULL REFERENCES accounts, renewals integer NOT NULL);
  CREATE TABLE journal (transfer bigint NOT NULL, amount numeric(12, 2) NOT NULL);
  ALTER TABLE journal REPLICA IDENTITY FULL;

  CREATE TABLE documents (id integer PRIMARY KEY, revision integer NOT NULL, body text NOT NULL);
  ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
  CREATE TABLE revisions (document integer NOT NULL, revision integer NOT NULL);
  ALTER TABLE revisions REPLICA IDENTITY FULL;
  CREATE FUNCTION revise() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    NEW.revision := NEW.revision + 1;
    INSERT INTO public.revisions VALUES (NEW.id, NEW.revision);
    RETURN NEW;
  END $$;
  CREATE TRIGGER revise BEFORE UPDATE ON documents FOR EACH ROW EXECUTE FUNCTION revise();

  CREATE TABLE postings (
    id bigserial, settled boolean, account integer NOT NULL, amount numeric(12, 2) NOT NULL, PRIMARY KEY (id, settled)
  ) PARTITION BY LIST (settled);
  CREATE TABLE postings_open PARTITION OF postings FOR VALUES IN (false);
  CREATE TABLE postings_settled PARTITION OF postings FOR VALUES IN (true)`

/** Nulls do not count, so a row keeps its hash when a column is added. */
const hashOf = (row: string): string => `hashtextextended(jsonb_strip_nulls(to_jsonb(${row}))::text, 0)::numeric`

/** One statement, so one state of a database: the sum of all its rows' hashes. */
export const digestQuery = `SELECT coalesce(sum(hash), 0) AS digest FROM (
  ${tables.map((table) => `SELECT ${hashOf('whole_row')} AS hash FROM ${table} whole_row`).join(' UNION ALL ')}) hashes`

/** The source keeps that sum as it goes, in a table that Debezium cannot see because it is not logged. */
const judgeSetup = `
  CREATE SCHEMA judge;
  CREATE UNLOGGED TABLE judge.state AS SELECT 0 AS serial, digest FROM (${digestQuery}) opening;
  CREATE FUNCTION judge.note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    PERFORM set_config('judge.change', (current_setting('judge.change')::numeric
      + coalesce(${hashOf('NEW')}, 0) - coalesce(${hashOf('OLD')}, 0))::text, true);
    RETURN NULL;
  END $$;
  ${tables
    .map(
      (table) =>
        `CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON ${table} FOR EACH ROW EXECUTE FUNCTION judge.note()`,
    )
    .join(';')}`

const firstRows = `${openAccounts};
  INSERT INTO transfers (payer, payee, amount) VALUES (1, 1, 1);
  INSERT INTO journal VALUES (1, 1);
  INSERT INTO holds (account, renewals) SELECT id, 0 FROM accounts;
  INSERT INTO documents SELECT id, 0, ${largeText('id')} FROM generate_series(1, ${documentCount}) id`

/** Sets an empty database up as the source. Gives its schema as pg_dump has it, less the judge's part. */
export async function createSource(url: string): Promise<string> {
  await execute(url, `${schema}; ${firstRows}`)
  const dump = await run(join(await postgresPrograms(), 'pg_dump'), ['--schema-only', url])
  await execute(url, judgeSetup)
  // Lines that start with a backslash are for psql.
  return dump.replace(/^\\.*$/gm, '')
}
