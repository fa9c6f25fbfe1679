import { setTimeout as sleep } from 'node:timers/promises'
import type pg from 'pg'
import { accountCount, openAccounts, schema as bankSchema } from '../demo/bank.ts'
import { withConnection } from '../services/database.ts'
import type { Chance } from './chance.ts'

export const keyedTables = ['accounts', 'transfers', 'holds']

/** `journal` has no key, so a change that is applied twice shows there as a second row. */
const tables = [...keyedTables, 'journal']

export const schema = `${bankSchema};
  CREATE TABLE holds (id bigserial PRIMARY KEY, account integer NOT NULL REFERENCES accounts, renewals integer NOT NULL);
  CREATE TABLE journal (transfer bigint NOT NULL, amount numeric(12, 2) NOT NULL)`

const hashOf = (row: string): string => `hashtextextended(${row}::text, 0)::numeric`

/** One statement, so one state of a database: the sum of all its rows' hashes. */
export const digestQuery = `SELECT coalesce(sum(hash), 0) AS digest FROM (
  ${tables.map((table) => `SELECT ${hashOf('whole_row')} AS hash FROM ${table} whole_row`).join(' UNION ALL ')}) hashes`

/** The source keeps that sum as it goes, in a table that Debezium cannot see because it is not logged. */
export const sourceSetup = `${schema}; ${openAccounts};
  INSERT INTO transfers (payer, payee, amount) VALUES (1, 1, 1);
  INSERT INTO holds (account, renewals) SELECT id, 0 FROM accounts;
  ALTER TABLE journal REPLICA IDENTITY FULL;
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

/** The row's lock lasts until the commit, so serial numbers are in commit order. */
const nextState = `UPDATE judge.state SET serial = serial + 1, digest = digest + current_setting('judge.change')::numeric
  RETURNING serial, digest`

const transfer = `
  WITH paid AS (UPDATE accounts SET balance = balance + $3::numeric * ((id = $2)::int - (id = $1)::int) WHERE id IN ($1, $2)),
       made AS (INSERT INTO transfers (payer, payee, amount) VALUES ($1, $2, $3) RETURNING id, amount)
  INSERT INTO journal SELECT * FROM made`

const archive = `
  DELETE FROM journal WHERE transfer < (SELECT max(id) FROM transfers);
  DELETE FROM transfers WHERE id < (SELECT max(id) FROM transfers)`

const holdChanges = [
  'INSERT INTO holds (account, renewals) VALUES ($1, 0)',
  'UPDATE holds SET renewals = renewals + 1 WHERE account = $1',
  'UPDATE holds SET id = DEFAULT WHERE account = $1',
  'DELETE FROM holds WHERE account = $1',
]

interface State {
  serial: number
  digest: string
}

const tellers = 2
const meanPauseMs = 400

/** The demo's bank with more kinds of change, and a record of every state that it has had. */
export class Source {
  readonly url: string
  /** How many transactions it has committed. */
  transactions = 0
  /** Its latest state. */
  digest = ''
  readonly #chance: Chance
  readonly #serials = new Map<string, number>()

  private constructor(url: string, chance: Chance) {
    this.url = url
    this.#chance = chance
  }

  static async open(url: string, chance: Chance): Promise<Source> {
    const source = new Source(url, chance)
    source.#record(await withConnection(url, (client) => client.query<State>('TABLE judge.state')))
    return source
  }

  /** The number of the transaction that left this state, if any did. */
  serialOf(digest: string): number | undefined {
    return this.#serials.get(digest)
  }

  /** Deletes all but the newest transfer in one transaction, so that a long run's tables stay small. */
  async archive(): Promise<void> {
    await withConnection(this.url, (client) => this.#commit(client, () => client.query(archive)))
  }

  /** Tellers work at once, so their transactions are interleaved in the log. */
  async work(signal: AbortSignal): Promise<void> {
    await Promise.all(
      Array.from({ length: tellers }, (_, teller) =>
        withConnection(this.url, async (client) => {
          while (!signal.aborted) {
            await this.#commit(client, () => this.#serveCustomer(client, teller))
            await sleep(this.#chance.between(0, 2 * meanPauseMs))
          }
        }),
      ),
    )
  }

  async #serveCustomer(client: pg.Client, teller: number): Promise<void> {
    const chance = this.#chance
    // Each teller has accounts of its own, so they never deadlock.
    const account = (): number => chance.between(1, accountCount / tellers) * tellers - teller
    for (let left = chance.between(1, 50) === 1 ? 40 : 1; left > 0; left--) {
      await client.query(transfer, [account(), account(), chance.between(1, 5000) / 100])
      await client.query(chance.pick(holdChanges), [account()])
      await sleep(chance.between(0, 40))
    }
  }

  async #commit(client: pg.Client, change: () => Promise<unknown>): Promise<void> {
    await client.query("BEGIN; SET LOCAL judge.change = '0'")
    await change()
    this.#record(await client.query<State>(nextState))
    await client.query('COMMIT')
  }

  #record({ rows }: pg.QueryResult<State>): void {
    for (const { serial, digest } of rows) {
      this.#serials.set(digest, serial)
      this.transactions = serial
      this.digest = digest
    }
  }
}
