// The released worker is killed under load, in the middle of a transaction that it holds, and this one takes over.
import { join } from 'node:path'
import t from 'tap'
import { releasedBuild } from '../../dev/services/release.ts'
import { HandMade, POSTGRES, SCHEMALESS } from '../support/hand-made.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { startWorker } from '../support/worker.ts'

const PATIENCE = { timeoutMs: 300_000 }

const released = await releasedBuild()

for (const moment of ['under load', 'in the middle of a held transaction']) {
  await t.test(`killed ${moment}`, async (t) => {
    const [kafka, db] = await Promise.all([connectKafka(t), freshDatabase(t)])
    const name = uniqueName('upgrade')
    const stream = new HandMade(name, POSTGRES)
    await db.query('CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE keyless (id int)')
    const count = (table: string) => db.value<number>(`SELECT count(*)::int FROM ${table}`)

    // Transaction n puts the ids 10n to 10n + 9 into both tables. This sends its rows from one step up to another.
    const send = (n: number, from = 0, to = 20) => {
      const lsn = 1000 * n
      if (from === 0) stream.begin(`${n}:${lsn}`)
      for (let step = from; step < to; step++) {
        const source = { lsn: lsn + step, sequence: JSON.stringify([n === 1 ? null : `${lsn - 500}`, `${lsn + step}`]) }
        const table = step % 2 === 0 ? 'keyed' : 'keyless'
        const row = { id: 10 * n + (step >> 1), number: step + 1, tableNumber: (step >> 1) + 1 }
        stream.row(`${n}:${lsn + step}`, { ...row, table, source, isKeyless: table === 'keyless' })
      }
      if (to === 20) stream.end(`${n}:${lsn + 500}`, { keyed: 10, keyless: 10 })
    }
    const HELD = 6000
    for (let n = 1; n < HELD; n++) send(n)
    send(HELD, 0, 12)
    await stream.flush(kafka)

    const properties = { 'buffer.memory.bytes': 2 ** 21 }
    const old = await startWorker(t, { properties, command: [process.execPath, join(released, 'dist/cli/main.js')] })
    await old.create(name, {
      ...SCHEMALESS,
      'connector.class': 'PostgresSink',
      'connection.url': db.url,
      'topics.regex': `${name}\\.public\\..*`,
      'transaction.topic': stream.markerTopic,
    })
    const isHolding = async () => JSON.stringify(await old.status(name)).includes(`END of transaction ${HELD}`)
    await old.untilApplied(name, moment === 'under load' ? () => count('keyless') : isHolding, PATIENCE)
    await old.kill()
    const applied = await count('keyless')
    t.equal(applied < 10 * (HELD - 1), moment === 'under load', `it had applied ${applied} rows of each table`)
    t.match(await db.value('SELECT string_agg(state, $1) FROM penstock_checkpoints', ['']), '"version":1')

    // The source restarts too, and sends again from inside a transaction that is applied.
    stream.restart()
    send(3, 7)
    for (let n = 4; n <= HELD + 1; n++) send(n)
    await stream.flush(kafka)
    const worker = await startWorker(t, { groupId: old.groupId })
    await worker.untilApplied(name, () => db.value('SELECT true FROM keyed WHERE id = $1', [10 * HELD + 19]), PATIENCE)
    for (const table of ['keyed', 'keyless']) {
      const found = await db.query(`SELECT count(*)::int AS rows, count(DISTINCT id)::int AS ids FROM ${table}`)
      t.strictSame(found, [{ rows: 10 * (HELD + 1), ids: 10 * (HELD + 1) }], table)
    }
  })
}
