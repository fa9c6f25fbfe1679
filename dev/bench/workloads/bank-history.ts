import { fingerprint, withConnection } from '../../services/database.ts'
import { bankCourse } from '../bank-course.ts'
import { bankStream, openingBalance } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

/**
 * The versions that the transfers imply, once those are known to be right. Transfer n is the source's transaction 1000 + n,
 * and each has a millisecond of its own.
 */
const EXPECTED = `
  CREATE TEMP VIEW commits AS SELECT *, date_trunc('milliseconds', made_at) AS at, (1000 + id)::text AS xid FROM transfers;
  CREATE TEMP VIEW expected_transfers AS
    SELECT id, payer, payee, amount, made_at, at AS valid_from, xid, NULL::timestamptz AS valid_to, NULL AS next FROM commits;
  CREATE TEMP VIEW expected_accounts AS
    SELECT id, owner, opening, ${openingBalance} + sum(change) OVER life AS balance, note,
      at, xid, lead(at) OVER life AS valid_to, lead(xid) OVER life AS next
    FROM accounts JOIN (
      SELECT id, 0, '-infinity'::timestamptz, NULL FROM accounts
      UNION ALL SELECT payer, -amount, at, xid FROM commits
      UNION ALL SELECT payee, amount, at, xid FROM commits) changes (id, change, at, xid) USING (id)
    WINDOW life AS (PARTITION BY id ORDER BY at)`

const VERSION = `date_trunc('milliseconds', _valid_from) AS valid_from, _from_transaction,
  date_trunc('milliseconds', _valid_to) AS valid_to, _to_transaction`

const ACTUAL = `
  CREATE TEMP VIEW actual_transfers AS SELECT id, payer, payee, amount, made_at, ${VERSION} FROM transfers_history;
  CREATE TEMP VIEW actual_accounts AS SELECT id, owner, opening, balance, note, ${VERSION} FROM accounts_history`

function verifyHistory(url: string): Promise<void> {
  return withConnection(url, async (client) => {
    await client.query(`${EXPECTED}; ${ACTUAL}`)
    for (const table of ['accounts', 'transfers']) {
      const actual = await fingerprint(client, `actual_${table}`)
      const expected = await fingerprint(client, `expected_${table}`)
      if (actual !== expected) throw new Error(`${table}_history holds ${actual}, but should hold ${expected}`)
    }
  })
}

export default defineWorkload({
  description: 'bank, with a history of both tables',
  peerFrom: 'bank',
  async prepare(lab, scale) {
    const course = await bankCourse(lab, bankStream(scale, 'separate'), {
      configs: ({ penstock }) => ({ penstock: { ...penstock, 'history.tables': '*' } }),
    })
    return {
      stream: course.stream,
      async newTarget() {
        const target = await course.newTarget()
        return {
          configs: target.configs,
          isComplete: () => target.isComplete(),
          async verify() {
            await target.verify()
            await verifyHistory(String(target.configs.penstock['connection.url']))
          },
          close: () => target.close(),
        }
      },
    }
  },
})
