import { randomInt } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type pg from 'pg'

export const accountCount = 100
const openingBalance = 1000

export const tables = ['accounts', 'transfers']

export const schema = `
  CREATE TABLE accounts (id integer PRIMARY KEY, balance numeric(12, 2) NOT NULL);
  CREATE TABLE transfers (
    id bigserial PRIMARY KEY,
    payer integer NOT NULL REFERENCES accounts,
    payee integer NOT NULL REFERENCES accounts,
    amount numeric(12, 2) NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now()
  )`

export const openAccounts = `INSERT INTO accounts SELECT generate_series(1, ${accountCount}), ${openingBalance}`

/** One statement, so one state of the database. It is whole if the transfers explain every account's balance. */
const audit = `
  WITH moves AS (SELECT payer AS id, -amount AS amount FROM transfers UNION ALL SELECT payee, amount FROM transfers),
       totals AS (SELECT id, sum(amount) AS moved FROM moves GROUP BY id)
  SELECT (SELECT count(*)::int FROM transfers) AS transfers,
         count(*) = ${accountCount} AND bool_and(balance = ${openingBalance} + coalesce(moved, 0)) AS whole
  FROM accounts LEFT JOIN totals USING (id)`

/** Makes transfers on the source, each a transaction of three rows. */
export class Teller {
  made = 0

  async work(source: pg.Client, pauseMs: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const payer = randomInt(accountCount) + 1
      const payee = ((payer + randomInt(accountCount - 1)) % accountCount) + 1
      const amount = (randomInt(1, 5000) / 100).toFixed(2)
      await source.query('BEGIN')
      await source.query('UPDATE accounts SET balance = balance - $2 WHERE id = $1', [payer, amount])
      await source.query('UPDATE accounts SET balance = balance + $2 WHERE id = $1', [payee, amount])
      await source.query('INSERT INTO transfers (payer, payee, amount) VALUES ($1, $2, $3)', [payer, payee, amount])
      await source.query('COMMIT')
      this.made++
      await sleep(pauseMs)
    }
  }
}

/** Reads the copy again and again, looking for half a transfer. */
export class Auditor {
  applied = 0
  checked = 0
  torn = 0

  async work(copy: pg.Client, pauseMs: number, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const [state] = (await copy.query<{ transfers: number; whole: boolean }>(audit)).rows
      this.applied = state?.transfers ?? 0
      this.checked++
      if (!state?.whole) this.torn++
      await sleep(pauseMs)
    }
  }
}
