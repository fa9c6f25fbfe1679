import { pipeline } from 'node:stream/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import type pg from 'pg'
import copyStreams from 'pg-copy-streams'
import { accountCount } from '../demo/bank.ts'
import { withConnection } from '../services/database.ts'
import type { Chance } from './chance.ts'
import { documentCount, largeText } from './schema.ts'

/** The row's lock lasts until the commit, so serial numbers are in commit order. */
const nextState = `UPDATE judge.state SET serial = serial + 1, digest = digest + current_setting('judge.change')::numeric
  RETURNING serial, digest`

const transfer = `
  WITH paid AS (UPDATE accounts SET balance = balance + $3::numeric * ((id = $2)::int - (id = $1)::int) WHERE id IN ($1, $2)),
       made AS (INSERT INTO transfers (payer, payee, amount) VALUES ($1, $2, $3) RETURNING id, amount)
  INSERT INTO journal SELECT * FROM made`

const archive = `
  DELETE FROM journal WHERE transfer < (SELECT max(id) FROM transfers);
  DELETE FROM transfers WHERE id < (SELECT max(id) FROM transfers);
  DELETE FROM postings;
  DELETE FROM revisions`

const holdChanges = [
  'INSERT INTO holds (account, renewals) VALUES ($1, 0)',
  'UPDATE holds SET renewals = renewals + 1 WHERE account = $1',
  'UPDATE holds SET id = DEFAULT WHERE account = $1',
  'DELETE FROM holds WHERE account = $1',
]

const documentChanges = [
  'UPDATE documents SET revision = revision WHERE id = $1',
  `UPDATE documents SET body = ${largeText('(id + revision)')} WHERE id = $1`,
]

/** The second moves rows to another partition. */
const postingChanges = [
  'INSERT INTO postings (settled, account, amount) VALUES (false, $1, 1), (false, $1, 2)',
  'UPDATE postings SET settled = true WHERE account = $1 AND NOT settled',
]

/** Changes that a copy can follow from the events alone, each with a row that needs it. They are numbered from 1. */
const schemaChanges = [
  (n: number) => `ALTER TABLE documents ADD note_${n} text; UPDATE documents SET note_${n} = 'noted' WHERE id = 2`,
  (n: number) => `ALTER TABLE postings ADD batch_${n} integer;
    INSERT INTO postings (settled, account, amount, batch_${n}) VALUES (true, 2, 1, ${n})`,
  (n: number) => `ALTER TABLE postings ALTER amount TYPE numeric(${12 + n}, 2);
    INSERT INTO postings (settled, account, amount) VALUES (false, 2, 1e${9 + n})`,
]

interface State {
  serial: number
  digest: string
}

const tellers = 2
const meanPauseMs = 400
const mostCopiedRows = 400
const transactionsPerSchemaChange = 150

/** The demo's bank with more kinds of change, and a record of every state that it has had. */
export class Source {
  readonly url: string
  /** How many transactions it has committed. */
  transactions = 0
  /** Its latest state. */
  digest = ''
  /** How many COPY statements and schema changes those held. */
  copies = 0
  schemaChanges = 0
  /** Keeps it to the changes that the last release copies rightly. */
  isGentle = false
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
    if (!this.isGentle) await this.#doHardWork(client, teller, account())
    for (let left = chance.between(1, 50) === 1 ? 40 : 1; left > 0; left--) {
      await client.query(transfer, [account(), account(), chance.between(1, 5000) / 100])
      await client.query(chance.pick(holdChanges), [account()])
      await sleep(chance.between(0, 40))
    }
  }

  async #doHardWork(client: pg.Client, teller: number, account: number): Promise<void> {
    const chance = this.#chance
    // Only one teller changes tables, and before it has taken any other lock.
    if (teller === 0 && this.transactions >= this.schemaChanges * transactionsPerSchemaChange) {
      await client.query(chance.pick(schemaChanges)(++this.schemaChanges))
    }
    await client.query(chance.pick(documentChanges), [((account - 1) % documentCount) + 1])
    await client.query(chance.pick(postingChanges), [account])
    if (chance.between(1, 25) > 1) return
    // The rows of a COPY share their places in the log. No two here are equal, so the audit can tell a repeat.
    const first = -mostCopiedRows * ++this.copies
    const rows = Array.from({ length: chance.between(2, mostCopiedRows) }, (_, row) => `${first + row}\t1\n`)
    await pipeline([rows.join('')], client.query(copyStreams.from('COPY journal FROM STDIN')))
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
