// Postgres's replication role. As a replica, a session fires only the triggers and rules that are marked for it, and
// neither checks nor cascades foreign keys: all that has happened at the source, and its results are in the events.
import { FatalError } from '../../../sdk/index.ts'
import type { Table } from '../database/catalog.ts'
import type { Connection } from '../database/connection.ts'
import { hasState, type Statement } from '../database/statement.ts'
import { hintWith } from '../hints.ts'
import { quote, quoteTable } from '../names.ts'
import type { RowTarget } from '../target.ts'

const SETTING = 'session_replication_role'

/** For the rest of the transaction, since a pooler may give the session to someone else after that. */
function switchTo(role: string): Statement {
  return { sql: `SELECT set_config('${SETTING}', $1, true)`, values: [role] }
}

const replicaViews = new WeakMap<Table, Table>()

function asReplica(table: Table): Table {
  const view = replicaViews.get(table) ?? {
    ...table,
    parents: [],
    hasChildren: false,
    cascadesDeletes: false,
    cascadingColumns: [],
    cascadedColumns: [],
    runsCode: table.runsCodeAsReplica,
  }
  replicaViews.set(table, view)
  return view
}

export class Roles {
  readonly #user: string
  readonly #usual: string
  /** Absent if the user may not change the role. */
  readonly #switches: Readonly<Record<'replica' | 'usual', Statement>> | undefined

  private constructor(user: string, usual: string, maySwitch: boolean) {
    this.#user = user
    this.#usual = usual
    this.#switches = maySwitch ? { replica: switchTo('replica'), usual: switchTo(usual) } : undefined
  }

  /** For a sink that leaves the role as it is. */
  static readonly UNTOUCHED = new Roles('', 'origin', false)

  /** Hosted services grant the right in ways of their own, so only trying tells. */
  static async of(connection: Connection): Promise<Roles> {
    const [row] = await connection.query({ sql: `SELECT current_user, current_setting('${SETTING}')` })
    const [user, usual] = [row?.[0] ?? '', row?.[1] ?? 'origin']
    try {
      await connection.query(switchTo('replica'))
      return new Roles(user, usual, true)
    } catch (error) {
      if (hasState(error, '42501')) return new Roles(user, usual, false)
      throw error
    }
  }

  get user(): string {
    return this.#user
  }

  /** A view is written through its triggers and rules, so those must fire. */
  takesReplica({ kind }: Table): boolean {
    return kind !== 'other' && (this.#switches !== undefined || this.#usual === 'replica')
  }

  /** What puts the session in the role for a table, unless any will do or there is no choice. */
  switchFor(wantsReplica: boolean, table: Table): Statement | undefined {
    if (!table.heedsRole) return undefined
    return this.#switches?.[wantsReplica && this.takesReplica(table) ? 'replica' : 'usual']
  }

  /** The table as it behaves for a target's rows, and the switch to their role. */
  settingFor({ upstream }: Pick<RowTarget, 'upstream'>, table: Table): { table: Table; role: Statement | undefined } {
    const wantsReplica = upstream?.wantsReplicaRole ?? false
    const role = this.switchFor(wantsReplica, table)
    if (wantsReplica && this.takesReplica(table)) return { table: asReplica(table), role }
    if (!upstream || upstream.firesTriggers || table.kind === 'other' || !table.runsUnmarkedCode) return { table, role }
    const finding = `${quoteTable(table)} has a trigger or a rule that would repeat what the source has done`
    if (!wantsReplica) {
      throw new FatalError(finding, {
        hint:
          "MySQL's log leaves out cascades, so the sink cannot turn triggers off. Disable or drop it, then restart the " +
          'task. If it is meant to fire, mark it ENABLE ALWAYS, or set triggers.fire=true.',
      })
    }
    throw new FatalError(finding, {
      hint: hintWith(
        "Let the connector's user turn them off for its own session, then restart the task. If they are meant to fire, set triggers.fire=true.",
        [
          ['From Postgres 15 on', `GRANT SET ON PARAMETER ${SETTING} TO ${quote(this.#user)}`],
          ['Before that', `ALTER ROLE ${quote(this.#user)} SET ${SETTING} = replica`],
        ],
      ),
    })
  }
}
