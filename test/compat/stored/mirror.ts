// A mirror's notes, and the entries of the source's log that they are about: a change that is under way, a fault that has
// been seen, marks, and a table's last verification.
import type { Test } from 'tap'
import { pipelineFor } from '../../../cli/setup/configs.ts'
import { textOf } from '../../../cli/setup/script.ts'
import { sourceScript } from '../../../cli/setup/source-script.ts'
import { survey } from '../../../cli/setup/survey.ts'
import { connectTo, Session } from '../../../connectors/postgres/verify/session.ts'
import { newMirror } from '../../integration/mirror/rig.ts'
import { int32, int64, sourceTable, text } from '../../integration/postgres/records.ts'
import { Task } from '../../integration/postgres/rig.ts'
import { statementsIn } from '../../support/mirror.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { until } from '../../support/wait.ts'
import { connectClient, restoreTables, saveTables, saveTopic } from './snapshot.ts'

export async function record(t: Test) {
  const mirror = await newMirror(t)
  const { source, copy, worker, sink, prefix } = mirror
  const failure = () => until(() => worker.failure(sink))
  await source.query(`CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')`)
  await mirror.start()
  await mirror.reconfigure({ 'verify.source.url': source.url })
  const verified = `SELECT count(*) = 2 FROM penstock.checkpoints_notes WHERE kind = 'verified'`
  await mirror.until(() => copy.value(verified), 'both tables to be verified')

  await source.query('ALTER TABLE penstock.objects ADD CONSTRAINT broken CHECK (false) NOT VALID')
  await source.query('ALTER TABLE ticks ALTER id SET DEFAULT 0')
  await source.query('ALTER TABLE penstock.objects DROP CONSTRAINT broken')
  await copy.query((await failure()).match(/INSERT INTO .*;/)![0])
  await copy.query('CREATE VIEW in_the_way AS SELECT v FROM t')
  await source.query('ALTER TABLE t DROP v, ADD n int DEFAULT 7')
  await worker.call('POST', `/connectors/${sink}/tasks/0/restart`)
  await until(async () => statementsIn((await worker.failure(sink)) ?? '').some((sql) => sql.includes('DROP "v"')))

  await copy.query('ALTER TABLE penstock.checkpoints_notes SET SCHEMA public')
  const log = (await saveTopic(connectClient(t), `${prefix}.all`))
    .map(({ value }) => JSON.parse(value ?? '{}').payload)
    .filter((event) => event?.source?.table === 'log' && event.op === 'c' && event.after.kind !== 'heartbeat')
    .map(({ source: { lsn }, after }) => ({ lsn, row: after }))
  return { prefix, sink, log, tables: (await saveTables(copy)).filter(({ name }) => name !== 'ticks') }
}

export async function open(t: Test, { prefix, sink, log, tables }) {
  const [source, copy] = [await freshDatabase(t), await freshDatabase(t)]
  await source.query('CREATE TABLE t (id int PRIMARY KEY)')
  const found = await Session.use(connectTo(source.url), 'source', new AbortController().signal, (it) =>
    survey(it, null),
  )
  await source.query(textOf(sourceScript(found, pipelineFor(prefix, true))))
  await restoreTables(copy, tables)
  // The source's table has another oid here.
  const ofT = `kind = 'verified' AND value::jsonb ->> 'table' = 'public.t'`
  const stored = await copy.value(`UPDATE checkpoints_notes SET key = $1 WHERE ${ofT} RETURNING value::jsonb`, [
    String(found.tables[0]!.oid),
  ])

  const task = new Task(
    {
      name: sink,
      'connector.class': 'PostgresSink',
      'connection.url': copy.url,
      'checkpoint.table': 'checkpoints',
      'transaction.topic': `${prefix}.all`,
      'mirror.prefix': prefix,
      'verify.source.url': source.url,
      'verify.interval.ms': String(100 * 365 * 86_400_000),
    },
    {},
  )
  t.teardown(() => task.sink.close())
  await task.open()
  t.strictSame(await until(() => task.verified), [stored], 'the last verification is shown')

  const fields = { id: int64, pipeline: text, kind: text, body: text }
  const entries = log.map(({ lsn, row }) => sourceTable('log', fields, ['id'], { schema: 'penstock', lsn }).create(row))
  const after = sourceTable('t', { id: int32, n: int32 }, ['id'], { lsn: log.at(-1).lsn + 1 })
  await task.write([...entries, after.create({ id: 2, n: 8 })])
  t.equal(task.reopened, 0, 'the pending plan is known, and the fault has been seen')
  t.strictSame(await copy.query('TABLE t ORDER BY id'), [
    { id: 1, n: 7 },
    { id: 2, n: 8 },
  ])
}
