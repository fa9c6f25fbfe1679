import type { Statement } from '../database/statement.ts'
import type { Binding } from './binding.ts'
import { ChangeSet } from './change-set.ts'
import type { Guesses } from './guesses.ts'
import { copyData, setStatements, type StagedGroup } from './set-statements.ts'
import type { Step } from './steps.ts'

function numbered(count: number): string {
  return Array.from({ length: count }, (_, index) => `c${index}`).join(', ')
}

/** A snapshot that was started again repeats its rows, and the last of each counts. */
function latestRows({ verb, columns, keyLength }: Binding, stage: string): string {
  const [all, key] = [numbered(columns.length), numbered(keyLength)]
  return verb === 'insert'
    ? `(SELECT ${all} FROM ${stage})`
    : `(SELECT DISTINCT ON (${key}) ${all} FROM ${stage} ORDER BY ${key}, place DESC)`
}

/**
 * Snapshot rows of tables with foreign keys. None can be written until all are known, so those that outgrow memory wait
 * in temporary tables (G6).
 */
export class Snapshot {
  readonly #rows = new ChangeSet()
  readonly #stages = new Map<Binding, string>()
  #stageCount = 0

  get isEmpty(): boolean {
    return this.#rows.isEmpty && this.#stages.size === 0
  }

  /** Gives statements to run if it had to make room. */
  add(step: Step): Statement[] {
    if (!this.#rows.isFull && this.#rows.add(step)) return []
    const statements = this.#stage()
    this.#rows.add(step)
    return statements
  }

  /** Empties it. */
  take(guesses: Guesses): Statement[] {
    if (this.#stages.size === 0) return setStatements(this.#rows.take(), guesses)
    const staging = this.#stage()
    const groups = [...this.#stages].map(([binding, stage]): StagedGroup => ({
      binding,
      relation: latestRows(binding, stage),
    }))
    this.#stages.clear()
    return [...staging, ...setStatements(groups, null)]
  }

  #stage(): Statement[] {
    return this.#rows.take().flatMap(({ binding, lines }) => {
      const statements: Statement[] = []
      let stage = this.#stages.get(binding)
      if (stage === undefined) {
        this.#stages.set(binding, (stage = `pg_temp.penstock_snapshot_${this.#stageCount++}`))
        const columns = binding.columns.map(({ castType }, index) => `c${index} ${castType}`).join(', ')
        statements.push({ sql: `CREATE TEMP TABLE ${stage} (place bigserial, ${columns}) ON COMMIT DROP` })
      }
      return [
        ...statements,
        { sql: `COPY ${stage} (${numbered(binding.columns.length)}) FROM STDIN`, copy: copyData(lines) },
      ]
    })
  }
}
