import type { ConnectorConfig } from '../services/connect-api.ts'
import type { Lab } from './lab.ts'
import { batches, copyRows, peerConfig, postgresCourse, type Database, type Statement } from './postgres-course.ts'
import { bankSchema, openingAccounts, transfers, type BankStream, type Transfer } from './streams/bank.ts'
import type { Style } from './streams/debezium.ts'
import type { Course, Target } from './workload.ts'

type Configs = Required<Target['configs']>

export interface BankOptions {
  foreignKeys?: boolean
  /** Picks or changes the usual connectors. */
  configs?: (usual: Configs) => Target['configs']
}

const transfersPerCommit = 10_000

/** So many of the last transfers reach every partition, short of a chance in ten million. */
const lastTransfers = 64

export function bankCourse(lab: Lab, stream: BankStream, options: BankOptions = {}): Promise<Course> {
  const { foreignKeys = false, configs = (usual: Configs) => usual } = options
  const floor: Statement[] = ['CREATE TEMP TABLE staged (LIKE accounts) ON COMMIT DELETE ROWS']
  let last: Transfer[] = []
  for (const batch of batches(transfers(stream.accounts, stream.transfers), transfersPerCommit)) {
    floor.push(...commit(batch))
    last = [...last, ...batch].slice(-lastTransfers)
  }
  return postgresCourse(lab, {
    stream,
    setup: bankSetup(stream.accounts, foreignKeys),
    floor: [floor],
    tables: ['accounts', 'transfers'],
    completion: whenReadable(last),
    configs: (database) => configs(bankConfigs(database, stream.prefix, stream.style)),
  })
}

export function bankSetup(accounts: number, foreignKeys: boolean): Statement[] {
  return [bankSchema(foreignKeys), copyRows('accounts', openingAccounts(accounts)), 'VACUUM ANALYZE accounts']
}

/** A query that gives a row when these transfers, and the balances that they leave, can all be read. */
export function whenReadable(batch: readonly Transfer[]): string {
  const balances = latestAccounts(batch).map(({ id, balance }) => `(${String(id)}, ${String(balance)})`)
  const ids = batch.map(({ id }) => id)
  return `SELECT WHERE (SELECT count(*) FROM transfers WHERE id IN (${ids.join()})) = ${ids.length}
    AND (SELECT bool_and(balance = (SELECT balance FROM accounts WHERE id = wanted.id))
         FROM (VALUES ${balances.join()}) wanted (id, balance))`
}

export function bankConfigs(database: Database, prefix: string, style: Style): Configs {
  const tableTopics = { 'topics.regex': `${prefix}\\.public\\..*` }
  const subscription: ConnectorConfig =
    style === 'mixed'
      ? { topics: `${prefix}.all`, 'transaction.topic': `${prefix}.all` }
      : { ...tableTopics, 'transaction.topic': `${prefix}.transaction` }
  return {
    penstock: { 'connector.class': 'PostgresSink', 'connection.url': database.url, ...subscription },
    peer: {
      ...peerConfig(database, 2000),
      ...tableTopics,
      'insert.mode': 'upsert',
      'primary.key.mode': 'record_key',
      'delete.enabled': true,
      'collection.name.format': '${source.table}',
      'use.reduction.buffer': true,
    },
  }
}

function latestAccounts(batch: readonly Transfer[]): Transfer['changes'][0]['row'][] {
  const rows = batch.flatMap(({ changes: [payer, payee] }) => [payer.row, payee.row])
  return [...new Map(rows.map((row) => [row.id, row])).values()]
}

function commit(batch: readonly Transfer[]): Statement[] {
  const inserted = batch.map(({ changes }) => changes[2].row)
  return [
    'BEGIN',
    copyRows('transfers', inserted),
    copyRows('staged', latestAccounts(batch)),
    `INSERT INTO accounts SELECT * FROM staged ON CONFLICT (id) DO UPDATE
     SET owner = excluded.owner, opening = excluded.opening, balance = excluded.balance, note = excluded.note`,
    'COMMIT',
  ]
}
