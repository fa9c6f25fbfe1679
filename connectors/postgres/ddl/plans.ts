// The plans that the encoder needs for rows that come after a change which the copy does not have yet.
import { RetriableError } from '../../../sdk/index.ts'
import type { Connection } from '../database/connection.ts'
import { refuseLaterFormat } from '../database/own-tables.ts'
import type { Statement } from '../database/statement.ts'
import { typeText } from '../sql-type.ts'
import type { Plan } from '../target.ts'
import type { Change, TableDescription } from './description.ts'
import type { PendingPlan } from './instructions.ts'
import type { Notes } from './notes.ts'

function planOf({ schema, name, columns, primaryKey }: TableDescription): Plan {
  return {
    table: { schema, name },
    exists: true,
    columns: columns.map((column) => ({
      name: column.name,
      type: column.base,
      isGenerated: column.generated !== null,
      hasDefault: column.expression !== null,
    })),
    primaryKey: primaryKey?.columns ?? [],
    hasParents: false,
    hasDeferrableKey: primaryKey?.isDeferrable ?? false,
  }
}

/** What decides how a row is encoded. */
function essence({ table, columns, primaryKey, hasDeferrableKey }: Plan): string {
  const types = columns.map(({ name, type, isGenerated }) => `${typeText(type)} ${isGenerated} ${name}`)
  return JSON.stringify([table.schema, table.name, types.toSorted(), primaryKey, hasDeferrableKey])
}

/** The source's table as it is after the change, if its rows are then to be encoded in another way. */
export function expectedPlan({ before, after, isRefilled }: Change): Plan | undefined {
  if (after?.kind !== 'table' || after.partitionKey !== null) return undefined
  const plan = planOf(after)
  return !isRefilled && before?.kind === 'table' && essence(planOf(before)) === essence(plan) ? undefined : plan
}

/** The sink must be opened anew, so that the encoder learns of these. */
export class NewPlans extends Error {
  readonly plans: readonly PendingPlan[]

  constructor(plans: readonly PendingPlan[]) {
    super('The rows after a change of a table must be encoded again')
    this.plans = plans
  }
}

export class PendingPlans {
  readonly #notes: Notes
  #all: readonly PendingPlan[] = []

  constructor(notes: Notes) {
    this.#notes = notes
  }

  /** As the encoder was told them, which is as they were when the sink was opened. */
  get all(): readonly PendingPlan[] {
    return this.#all
  }

  async load(connection: Connection): Promise<void> {
    const rows = await connection.query(this.#notes.read('plan'))
    for (const [, , version] of rows) refuseLaterFormat(this.#notes.table, version)
    this.#all = rows
      .map(([lsn, json]) => ({ lsn: lsn ?? '0', plan: JSON.parse(json ?? '') as Plan }))
      .toSorted((a, b) => Number(BigInt(a.lsn) - BigInt(b.lsn)))
  }

  has(lsn: string): boolean {
    return this.#all.some((pending) => pending.lsn === lsn)
  }

  /** The copy's table may differ from the source's on purpose, which shows only once the change has been applied. */
  confirm(lsn: string, actual: TableDescription): void {
    const [known, plan] = [this.#all.find((pending) => pending.lsn === lsn), planOf(actual)]
    if (known && essence(known.plan) !== essence(plan)) throw new NewPlans([{ lsn, plan }])
  }

  /** For the transaction that applies the change. A later sink finds it in the catalog. */
  forget(lsn: string): Statement {
    return this.#notes.forget('plan', 'key::int8 <= $3::int8', lsn)
  }

  /** For after the rollback. */
  async adopt({ plans, message }: NewPlans, connection: Connection): Promise<never> {
    await connection.run(plans.map(({ lsn, plan }) => this.#notes.write('plan', lsn, JSON.stringify(plan))))
    throw new RetriableError(message, { afterMs: 0 })
  }
}
