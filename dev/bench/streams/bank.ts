import { streamPrefix, type Stream, type WireRecord } from '../stream.ts'
import { DebeziumWriter, type Change, type Field, type Style, type Tables } from './debezium.ts'
import { seededRandom } from './random.ts'

export const openingBalance = 1000
const firstTransferMs = Date.UTC(2026, 0, 1)

export const column = (field: string, type: string): Field => ({ type, optional: false, field })

export const bankTables: Tables = {
  accounts: [
    column('id', 'int32'),
    column('owner', 'string'),
    column('opening', 'int64'),
    column('balance', 'int64'),
    { type: 'string', optional: true, default: 'none', field: 'note' },
  ],
  transfers: [
    column('id', 'int64'),
    column('payer', 'int32'),
    column('payee', 'int32'),
    column('amount', 'int64'),
    { type: 'string', optional: false, name: 'io.debezium.time.ZonedTimestamp', version: 1, field: 'made_at' },
  ],
}

export const accountColumns = `(
  id integer PRIMARY KEY, owner text NOT NULL, opening bigint NOT NULL, balance bigint NOT NULL, note text
)`

export function bankSchema(foreignKeys: boolean): string {
  const account = `integer NOT NULL ${foreignKeys ? 'REFERENCES accounts' : ''}`
  return `
    CREATE TABLE accounts ${accountColumns};
    CREATE TABLE transfers (
      id bigint PRIMARY KEY, payer ${account}, payee ${account}, amount bigint NOT NULL, made_at timestamptz NOT NULL
    )`
}

export function accountRow(id: number, balance: number): Change['row'] {
  return { id, owner: `owner ${id}`, opening: openingBalance, balance, note: 'none' }
}

/** The accounts as the snapshot left them, before the first transfer. */
export function openingAccounts(accounts: number): Change['row'][] {
  return Array.from({ length: accounts }, (_, index) => accountRow(index + 1, openingBalance))
}

export interface Transfer {
  id: number
  madeMs: number
  /** Two updated accounts and the new transfer. */
  changes: [Change, Change, Change]
}

/** The same `count` transfers every time. */
export function* transfers(accounts: number, count: number): Generator<Transfer, void> {
  const random = seededRandom(1)
  const balances = new Map<number, number>()
  const move = (id: number, amount: number): Change => {
    const balance = (balances.get(id) ?? openingBalance) + amount
    balances.set(id, balance)
    return { table: 'accounts', op: 'u', row: accountRow(id, balance) }
  }
  for (let id = 1; id <= count; id++) {
    const payer = random(accounts) + 1
    const payee = ((payer + random(accounts - 1)) % accounts) + 1
    const amount = random(100) + 1
    const madeMs = firstTransferMs + id
    const row = { id, payer, payee, amount, made_at: new Date(madeMs).toISOString().replace('Z', '482Z') }
    yield { id, madeMs, changes: [move(payer, -amount), move(payee, amount), { table: 'transfers', op: 'c', row }] }
  }
}

export function bankTopics(prefix: string, style: Style): Record<string, number> {
  if (style === 'mixed') return { [`${prefix}.all`]: 1 }
  return { [`${prefix}.public.accounts`]: 4, [`${prefix}.public.transfers`]: 4, [`${prefix}.transaction`]: 1 }
}

export interface BankStream extends Stream {
  style: Style
  accounts: number
  transfers: number
}

/** At scale 1: 150,000 transfers among 100,000 accounts. */
export function bankStream(
  scale: number,
  style: Style,
  compression?: Stream['compression'],
  name: string = compression ? `${style}_${compression}` : style,
): BankStream {
  const count = Math.ceil(150_000 * scale)
  return { ...bankStreamUnder(streamPrefix(name, count), count, style), ...(compression && { compression }) }
}

export function bankStreamUnder(prefix: string, count: number, style: Style): BankStream {
  const accounts = Math.max(2, Math.ceil((count * 2) / 3))
  return {
    prefix,
    style,
    accounts,
    transfers: count,
    topics: bankTopics(prefix, style),
    changes: 3 * count,
    *records(): Generator<WireRecord> {
      const writer = new DebeziumWriter(prefix, style, bankTables)
      for (const { changes, madeMs } of transfers(accounts, count)) yield* writer.transaction(changes, madeMs)
    },
  }
}
