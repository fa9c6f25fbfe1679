// What the copy says of the sink's rights, and of what else acts on its tables.
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { quote, quoteTable, type QualifiedName } from '../../connectors/postgres/names.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { error, someOf, warning, type Finding } from './finding.ts'

interface Facts extends QualifiedName {
  readonly mayWrite: boolean
  readonly isOwned: boolean
  readonly isLogged: boolean
  readonly hidesRows: boolean
  /** By how they are enabled. */
  readonly triggers: readonly { readonly name: string; readonly firesOnReplica: boolean }[]
}

const FACTS = `
  SELECT nspname AS schema, relname AS name, relpersistence = 'p' AS "isLogged", pg_has_role($2::name, relowner, 'USAGE') AS "isOwned",
    has_schema_privilege($2::name, n.oid, 'USAGE') AND (
      SELECT bool_and(has_table_privilege($2::name, c.oid, kind)) FROM unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) kind) AS "mayWrite",
    relrowsecurity AND (relforcerowsecurity OR NOT pg_has_role($2::name, relowner, 'USAGE'))
      AND NOT (SELECT rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = $2::name) AS "hidesRows",
    array(
      SELECT json_build_object('name', name, 'firesOnReplica', enabled <> 'O') FROM (
        SELECT tgname, tgenabled FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal
        UNION ALL SELECT rulename, ev_enabled FROM pg_rewrite WHERE ev_class = c.oid) code (name, enabled)
      WHERE enabled <> 'D') AS triggers
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = ANY ($1::oid[]) ORDER BY 1, 2`

async function mayBeReplica(copy: Session, user: string, version: number): Promise<boolean> {
  const granted =
    version >= 150_000 ? `has_parameter_privilege(rolname, 'session_replication_role', 'SET')` : 'rolsuper'
  const preset = `EXISTS (SELECT FROM pg_db_role_setting WHERE setrole = r.oid AND 'session_replication_role=replica' = ANY (setconfig))`
  return (await copy.select(`SELECT FROM pg_roles r WHERE rolname = $1 AND (${granted} OR ${preset})`, user)).length > 0
}

export interface SinkRole {
  readonly user: string
  /** The version of the copy's server. */
  readonly version: number
  readonly followsDdl: boolean
}

export async function copyFindings(
  copy: Session,
  tables: readonly { readonly oid: number }[],
  sink: SinkRole,
): Promise<Finding[]> {
  const all = await copy.select<Facts>(FACTS, `{${tables.map(({ oid }) => oid).join()}}`, sink.user)
  const role = quote(sink.user)
  const withTriggers = all
    .filter(({ triggers }) => triggers.some(({ firesOnReplica }) => !firesOnReplica))
    .map(fullName)
  const lacksRole = !(await mayBeReplica(copy, sink.user, sink.version))
  const grant = `GRANT SET ON PARAMETER session_replication_role TO ${role};`
  return [
    ...error(
      lacksRole && withTriggers.length > 0,
      `The sink may not turn off the triggers of ${someOf(withTriggers)}.`,
      grant,
    ),
    ...warning(
      lacksRole && withTriggers.length === 0,
      "The sink may not turn off the copy's triggers and foreign keys.",
      grant,
    ),
    ...all.flatMap((table) => {
      const [name, alter] = [fullName(table), `ALTER TABLE ${quoteTable(table)}`]
      const firing = table.triggers.filter(({ firesOnReplica }) => firesOnReplica).map((trigger) => trigger.name)
      return [
        ...error(
          !table.mayWrite,
          `${sink.user} may not write to ${name}.`,
          `GRANT USAGE ON SCHEMA ${quote(table.schema)} TO ${role}; GRANT SELECT, INSERT, UPDATE, DELETE ON ${quoteTable(table)} TO ${role};`,
        ),
        ...(sink.followsDdl ? error : warning)(
          !table.isOwned,
          `The sink cannot alter ${name}, which it does not own.`,
          `${alter} OWNER TO ${role};`,
        ),
        ...error(!table.isLogged, `${name} is unlogged on the copy, so a crash empties it.`, `${alter} SET LOGGED;`),
        ...error(
          table.hidesRows,
          `Row-level security hides rows of ${name} from the sink.`,
          `ALTER ROLE ${role} BYPASSRLS;`,
        ),
        ...warning(
          firing.length > 0,
          `The triggers or rules ${someOf(firing)} of ${name} fire for the sink's writes.`,
          `Unless that is meant, enable each as usual: ${alter} ENABLE TRIGGER ${quote(firing[0] ?? '')};`,
        ),
      ]
    }),
  ]
}
