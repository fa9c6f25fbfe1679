// The writer's half of a mirror: carries out what the source's `penstock.log` says, in its place among the rows.
import { BadRecordError, FatalError, type SinkContext } from '../../../sdk/index.ts'
import type { Connection } from '../database/connection.ts'
import { hasState } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { hintWith } from '../hints.ts'
import type { MirrorHistory } from '../history/mirror.ts'
import { literal } from '../names.ts'
import type { Options } from '../options.ts'
import type { Roles } from '../replica/roles.ts'
import { BadRecords } from '../write/setbacks.ts'
import { CopyCatalog } from './copy-catalog.ts'
import type { Change } from './description.ts'
import type { PendingPlan, RefilledRows, Refusal } from './instructions.ts'
import { MIRROR_NAME_FORMAT, naming, renamed, type Naming } from './naming.ts'
import { lockMark, type Notes } from './notes.ts'
import { instructionsFrom, Piece, type Instruction, type Rows } from './pieces.ts'
import { expectedPlan, NewPlans, PendingPlans } from './plans.ts'

const LOCK_NOT_AVAILABLE = '55P03'

export interface FollowerParts {
  readonly connection: Connection
  readonly notes: Notes
  readonly roles: Roles
  readonly options: Options
  readonly context: SinkContext
}

/** Writes rows. `isAltered` tells whether the transaction has changed tables, so that nothing known of them holds. */
export type RowWriter = (rows: Rows, isAltered: boolean) => Promise<void>

/** What one attempt at a batch has come to. */
export interface Outcome {
  readonly catalog: CopyCatalog
  /** The marks that nothing has followed. */
  marks: string[]
  /** Those of a statement whose `end` has not come yet. */
  readonly changes: { readonly lsn: string; readonly change: Change }[]
  arePlansKnown: boolean
}

function bodyOf({ data, target }: Instruction): unknown {
  try {
    return JSON.parse(data as string)
  } catch {
    throw new FatalError(`A ${target.kind} from the source's penstock.log is not JSON`)
  }
}

export class Follower {
  readonly plans: PendingPlans
  readonly #parts: FollowerParts

  constructor(parts: FollowerParts) {
    this.#parts = parts
    this.plans = new PendingPlans(parts.notes)
  }

  async apply(batch: Rows, transaction: Transaction, writeRows: RowWriter, history?: MirrorHistory): Promise<Outcome> {
    const catalog = new CopyCatalog(transaction, this.#parts)
    const outcome: Outcome = { catalog, marks: [], changes: [], arePlansKnown: false }
    for (let place = 0; ;) {
      const piece = new Piece(batch, place)
      await writeRows(piece, catalog.isAltered)
      if (piece.length > 0) outcome.marks = []
      if (piece.isLast) break
      place += piece.length
      for await (const instruction of instructionsFrom(batch, place)) {
        if (!instruction) break
        const carryOut = (): Promise<void> => this.#carryOut(instruction, batch, transaction, outcome)
        await (history?.follow(instruction, carryOut) ?? carryOut()).catch((error: unknown) => {
          // The transactions before it can still be committed.
          if (!(error instanceof FatalError)) throw error
          throw new FatalError(error.message, {
            ...(error.hint !== undefined && { hint: error.hint }),
            at: instruction,
          })
        })
        place++
      }
    }
    transaction.add(outcome.marks.map((id) => this.#parts.notes.write('mark', id, 'last')))
    return outcome
  }

  /** Gives whoever waits for a mark the time to take a snapshot. */
  async committed({ catalog, marks }: Outcome): Promise<void> {
    catalog.committed()
    if (marks.length === 0) return
    const waiting = [
      { sql: `SELECT set_config('lock_timeout', '5s', true)` },
      ...marks.map((id) => lockMark(id, '_shared')),
    ]
    await this.#parts.connection.run(waiting).catch((error: unknown) => {
      if (!hasState(error, LOCK_NOT_AVAILABLE)) throw error
    })
  }

  #naming({ target }: Instruction): Naming {
    return naming(this.#parts.options.tableNameFormat ?? MIRROR_NAME_FORMAT, target.source)
  }

  #changeOf(instruction: Instruction): Change {
    return renamed(bodyOf(instruction) as Change, this.#naming(instruction))
  }

  async #carryOut(instruction: Instruction, batch: Rows, transaction: Transaction, outcome: Outcome): Promise<void> {
    const { notes } = this.#parts
    const { kind } = instruction.target
    if (kind !== 'mark') outcome.marks = []
    if (kind === 'change') {
      if (!outcome.arePlansKnown) await this.#requirePlans(batch)
      outcome.arePlansKnown = true
      outcome.changes.push({ lsn: instruction.key, change: this.#changeOf(instruction) })
    } else if (kind === 'end') {
      const changes = outcome.changes.splice(0)
      const tables = await outcome.catalog.migrate(changes.map(({ change }) => change))
      for (const { lsn, change } of changes) {
        const actual = change.after?.kind === 'table' && tables.get(change.after.oid)
        if (actual) this.plans.confirm(lsn, actual)
      }
      await transaction.flush(this.plans.forget(instruction.key))
      this.#parts.connection.preparedNames.forget()
    } else if (kind === 'rows') {
      const rows = bodyOf(instruction) as RefilledRows
      await outcome.catalog.load({ ...rows, table: this.#naming(instruction)(rows.table) })
    } else if (kind === 'mark') {
      const { id } = bodyOf(instruction) as { id: string }
      transaction.add([
        notes.forget('mark', 'noted_at < now() - $3::interval', '1 day'),
        notes.write('mark', id, 'passed'),
      ])
      outcome.marks.push(id)
    } else if (kind === 'fault') {
      await this.#requireSeen(instruction, transaction)
    } else {
      const { isFatal, message, hint } = bodyOf(instruction) as Refusal
      if (isFatal) throw new FatalError(message, hint === undefined ? {} : { hint })
      throw new BadRecords([{ record: instruction, error: new BadRecordError(message, { hint }) }])
    }
  }

  /** All the changes of the batch are looked at together, so that the sink is opened anew only once. */
  async #requirePlans(batch: Rows): Promise<void> {
    const unknown: PendingPlan[] = []
    for await (const instruction of instructionsFrom(batch, 0)) {
      if (instruction?.target.kind !== 'change' || this.plans.has(instruction.key)) continue
      const plan = expectedPlan(this.#changeOf(instruction))
      if (plan) unknown.push({ lsn: instruction.key, plan })
    }
    if (unknown.length > 0) throw new NewPlans(unknown)
  }

  async #requireSeen(instruction: Instruction, transaction: Transaction): Promise<void> {
    const { notes } = this.#parts
    if ((await transaction.flush(notes.read('fault'))).some(([lsn]) => lsn === instruction.key)) return
    const { command, message } = bodyOf(instruction) as Record<'command' | 'message', string>
    const values = [notes.connector, 'fault', instruction.key, 'seen'].map(literal).join(', ')
    const advice =
      'Make the same change on the copy, and run source.sql on the source again. ' +
      'Then let the sink go on, restart the task, and run penstock verify --repair.'
    throw new FatalError(`The source could not describe what its ${command} did: ${message}`, {
      hint: hintWith(advice, [
        ['To let it go on', `INSERT INTO ${notes.table} (connector, kind, key, value) VALUES (${values})`],
      ]),
    })
  }
}
