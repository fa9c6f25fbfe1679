// A seeded source that remembers its state after every commit, and a judge that holds the history tables against that.
import type { Test } from 'tap'
import { seededRandom } from './model-source.ts'

export const UNAVAILABLE = '__debezium_unavailable_value'

/** The copy works out a column of `computed` itself, so its versions cannot be made from the events alone. */
export const MODEL_TABLES = `
  CREATE TABLE plain (id int PRIMARY KEY, v text, big text);
  CREATE TABLE computed (id int PRIMARY KEY, v text, big text, size int GENERATED ALWAYS AS (length(v)) STORED)`
export const TABLE_NAMES = ['plain', 'computed']

export type Row = { id: number; v: string | null; big: string }

export interface ModelEvent {
  table: string
  op: 'c' | 'u' | 'd' | 't'
  before: Row | null
  after: Row | null
  /** Set on the halves of a key change. */
  header?: string
}

export interface Commit {
  id: string
  /** By the source's clock, which stands still and steps back. */
  committedAt: number
  events: ModelEvent[]
  /** Each row afterwards, and each that it has written and left there. */
  state: string[]
  written: string[]
}

const shown = (table: string, { id, v, big }: Row) => [table, id, v ?? '∅', big].join('|')

export class HistoryModel {
  readonly commits: Commit[] = []
  /** Whether an unchanged large value may be sent as a placeholder. */
  leavesOutValues = true
  readonly #random
  readonly #tables = new Map(TABLE_NAMES.map((name) => [name, new Map<number, Row>()]))
  #clock = Date.UTC(2031, 0, 1)
  #serial = 0

  constructor(seed: number) {
    this.#random = seededRandom(seed)
  }

  commit(): Commit {
    const events: ModelEvent[] = []
    for (let left = 1 + this.#random.below(6); left > 0; left--) events.push(...this.#statement())
    const isWritten = (table: string, id: number) => events.some((it) => it.table === table && it.after?.id === id)
    const rows = [...this.#tables].flatMap(([table, rows]) => [...rows.values()].map((row) => ({ table, row })))
    const commit = {
      id: String(1000 + this.commits.length),
      committedAt: (this.#clock += this.#random.pick([0, 0, 1, 1, 7, 60_000, -3, -5000])),
      events,
      state: rows.map(({ table, row }) => shown(table, row)).sort(),
      written: rows.flatMap(({ table, row }) => (isWritten(table, row.id) ? shown(table, row) : [])).sort(),
    }
    this.commits.push(commit)
    return commit
  }

  #statement(): ModelEvent[] {
    const random = this.#random
    const table = random.chance(0.8) ? 'plain' : 'computed'
    const rows = this.#tables.get(table)!
    const [id, v] = [random.below(12), random.chance(0.1) ? null : `v\t${this.#serial++}`]
    const before = rows.get(id)
    const move = (from: Row, to: Row): ModelEvent[] => [
      { table, op: 'd', before: from, after: null, header: '__debezium.newkey' },
      { table, op: 'c', before: null, after: to, header: '__debezium.oldkey' },
    ]
    if (random.chance(0.015)) {
      rows.clear()
      return [{ table, op: 't', before: null, after: null }]
    }
    if (!before) {
      rows.set(id, { id, v, big: `big ${this.#serial++}` })
      return [{ table, op: 'c', before: null, after: rows.get(id)! }]
    }
    if (random.chance(0.03)) {
      // UPDATE … SET id = id + 1, under a deferred key.
      const old = [...rows.values()].sort((a, b) => a.id - b.id)
      rows.clear()
      for (const row of old) rows.set(row.id + 1, { ...row, id: row.id + 1 })
      return old.flatMap((row) => move(row, rows.get(row.id + 1)!))
    }
    const unchanged = this.leavesOutValues ? UNAVAILABLE : before.big
    const other = random.below(14)
    if (random.chance(0.2) && !rows.has(other)) {
      rows.delete(id)
      rows.set(other, { ...before, id: other })
      return move(before, { ...before, id: other, big: unchanged })
    }
    if (random.chance(0.25)) {
      rows.delete(id)
      return [{ table, op: 'd', before, after: null }]
    }
    const keepsBig = random.chance(0.5)
    const after = { id, v, big: keepsBig ? before.big : `big ${this.#serial++}` }
    rows.set(id, after)
    return [{ table, op: 'u', before: null, after: keepsBig ? { ...after, big: unchanged } : after }]
  }

  /** @param query Gives the values of a result's one column. */
  async judge(t: Test, query: (sql: string) => Promise<string[]>, name: string) {
    const listed =
      'SELECT (extract(epoch FROM valid_from) * 1000000)::int8 FROM penstock_checkpoints_commits ORDER BY id::int'
    const times = (await query(listed)).map(Number)
    let latest = 0
    const mistimed = this.commits.filter(({ committedAt }, index) => {
      const isOnTime = committedAt > latest
      latest = Math.max(latest, committedAt)
      if (isOnTime) return times[index] !== committedAt * 1000
      return !(times[index] > times[index - 1] && times[index] <= times[index - 1] + 3)
    })
    t.same(mistimed, [], `${name}: each commit has its own time, or comes just after the one before`)
    const of = (relation: (table: string) => string) =>
      TABLE_NAMES.map(
        (table) => `SELECT concat_ws('|', '${table}', id, coalesce(v, '∅'), big) AS row, _valid_from, _from_transaction
          FROM ${relation(table)}`,
      ).join(' UNION ALL ')
    const each = async (times: number[], rows: string) => {
      const found = await query(`SELECT array_to_json(array(SELECT row FROM (${rows}) r))::text
        FROM unnest('{${times.join()}}'::int8[]) WITH ORDINALITY given (us, n),
          LATERAL (SELECT 'epoch'::timestamptz + (us || ' microseconds')::interval AS at) a ORDER BY n`)
      return found.map((json) => (JSON.parse(json) as string[]).sort())
    }
    const states = this.commits.map(({ state }) => state)
    const asOf = of((table) => `${table}_at(at)`)
    t.same(await each(times, asOf), states, `${name}: the state at each commit`)
    const justBefore = times.map((time) => time - 1)
    t.same(await each(justBefore, asOf), [[], ...states.slice(0, -1)], `${name}: the state until the next`)
    t.same(
      await each(
        times,
        of((table) => `${table}_history WHERE _valid_from = at AND _from_transaction = (999 + n)::text`),
      ),
      this.commits.map(({ written }) => written),
      `${name}: one version for each row that a commit wrote`,
    )
    t.same(
      await query(`SELECT count(*)::text FROM (${of((table) => `${table}_history`)}) r`),
      [String(this.commits.flatMap(({ written }) => written).length)],
      `${name}: and no other`,
    )
    const wrong = `SELECT id::text FROM computed_history WHERE size IS DISTINCT FROM length(v)
      UNION ALL SELECT h.id::text FROM plain_history h LEFT JOIN penstock_checkpoints_commits c ON c.id = _to_transaction
      WHERE _valid_to IS DISTINCT FROM c.valid_from`
    t.same(await query(wrong), [], `${name}: each has its computed column, and names the commit that ended it`)
  }
}
