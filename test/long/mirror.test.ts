// Pipelines that `penstock setup` has made, through real Debezium. SEED=17 runs one life again, and RUNS=50 more of them.
import t from 'tap'
import { Chance } from '../../dev/torture/chance.ts'
import { penstock } from '../integration/cluster/command.ts'
import { randomLife } from '../integration/mirror/random-life.ts'
import { newMirror, underLoad } from '../integration/mirror/rig.ts'
import { newCopy, newSource } from '../support/mirror.ts'
import { RandomDatabase } from '../support/random-database.ts'
import { startWorker } from '../support/worker.ts'

const { SEED, RUNS = '10' } = process.env
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(RUNS) }, (_, index) => index + 1)
const worker = await startWorker(t)

await t.test('random DML and DDL end equal, and nothing stops', async (t) => {
  const mirror = await newMirror(t, { worker })
  const databases = seeds.map((seed) => new RandomDatabase(mirror.source, `r${seed}`, seed))
  // Half are in the snapshot, and half are made while the mirror runs.
  for (const database of databases.filter((_, index) => index % 2 === 0)) await database.create()
  await mirror.start()
  for (const [index, database] of databases.entries()) {
    if (index % 2 === 1) await database.create()
    const seed = seeds[index]!
    const [history] = await Promise.all([
      randomLife(mirror.source, seed, 60),
      database.live(60, 0.15, async () => undefined),
      seed % 3 === 0 && worker.restart(),
    ])
    t.same(await mirror.differences(), [], `seed ${seed}`, { history })
  }
})

await t.test('beside a live load, verify sees no false difference and misses no true one', async (t) => {
  const mirror = await newMirror(t, { worker })
  const { source, copy } = mirror
  await source.query(`
    CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL, note text DEFAULT ''); CREATE TABLE log (n int);
    INSERT INTO accounts SELECT generate_series(1, 20000), 0; INSERT INTO log SELECT n / 2 FROM generate_series(1, 4000) n`)
  await mirror.start()
  await mirror.level()
  const chance = new Chance(1, 'corruptions')
  await underLoad(source, async () => {
    for (let run = 1; run <= 10; run++) {
      t.match(await mirror.run('verify'), { code: 0 }, `run ${run} finds it equal`)
      const expected: string[] = []
      for (let index = 0; index < 10; index++) {
        const id = 10 + index * 190 + chance.between(0, 180)
        const [sql, line] = chance.pick([
          [`DELETE FROM accounts WHERE id = ${id}`, `missing id='${id}'`],
          [`INSERT INTO accounts VALUES (-${id}, 0)`, `extra   id='-${id}'`],
          [`UPDATE accounts SET balance = 1 WHERE id = ${id}`, `changed id='${id}' in balance`],
          [`UPDATE accounts SET note = NULL WHERE id = ${id}`, `changed id='${id}' in note`],
          [`DELETE FROM log WHERE ctid = (SELECT min(ctid) FROM log WHERE n = ${id})`, `missing n='${id}'`],
          // One more of the rows that the load keeps adding and deleting.
          [`INSERT INTO log VALUES (${index % 3})`, `extra   n='${index % 3}'`],
        ] as const)
        await copy.query(sql)
        expected.push(line)
      }
      const { code, stdout } = await mirror.run('verify', '--repair')
      t.same(
        [code, stdout.match(/(?<=^ {2}).*/gm)?.sort()],
        [0, expected.sort()],
        `run ${run} finds and mends ten corruptions`,
      )
    }
  })
  t.same(await mirror.differences(), [])
})

await t.test('some tables, under other names, and one that is added later', async (t) => {
  const mirror = await newMirror(t, { worker })
  const { source, copy } = mirror
  await source.query(`
    CREATE TABLE kept (id int PRIMARY KEY); CREATE TABLE later (id int PRIMARY KEY, kept int REFERENCES kept);
    CREATE SCHEMA apart; CREATE TABLE apart.never (id int); INSERT INTO kept VALUES (1); INSERT INTO later VALUES (1, 1)`)
  await mirror.start('--tables', 'ticks, KEPT')
  await source.query('CREATE TABLE unasked (id int); INSERT INTO later VALUES (2, 1); ALTER TABLE kept RENAME TO held')
  t.same(
    (await mirror.differences()).map(({ name }) => name),
    ['apart.never', 'later', 'unasked'],
  )
  t.match(await mirror.run('resync', 'later'), { code: 1, stderr: 'public.later is not mirrored' })
  await mirror.start('--tables', 'ticks', 'held', 'later')
  t.same(
    (await mirror.differences()).map(({ name }) => name),
    ['apart.never', 'unasked'],
  )

  await worker.call('PUT', `/connectors/${mirror.sink}/stop`)
  await mirror.until(async () => (await worker.status(mirror.sink)).tasks.length === 0, 'the sink to stop')
  for (const name of ['ticks', 'held', 'later']) await copy.query(`ALTER TABLE ${name} RENAME TO our_${name}`)
  await mirror.reconfigure({ 'table.name.format': 'our_${source.table}' })
  await worker.call('PUT', `/connectors/${mirror.sink}/resume`)
  await worker.untilTasks(mirror.sink)
  await source.query(
    `ALTER TABLE held RENAME TO last; ALTER TABLE last ADD n float8 DEFAULT random(); INSERT INTO last VALUES (2)`,
  )
  t.match(await mirror.run('verify'), { code: 0, stdout: 'public.last: 2 rows, equal' })
  t.equal(await copy.value('SELECT count(n) FROM our_last'), '2')
})

await t.test('values that Debezium changes are carried exactly, or refused by name', async (t) => {
  const mirror = await newMirror(t, { worker })
  const { source } = mirror
  const times = (id: number) => `INSERT INTO times VALUES
    (${id}, '04:05:06.789+05:30', '{23:59:59.999999-11,NULL}', '23:59:59.999999', '0044-03-15 BC', '12345-01-02 03:04:05.678901', '2031-05-10 06:07:08.5+02', '1 year -2 days 00:00:03.000004'),
    (-${id}, '00:00-00:00:30', '{}', '00:00:00.000001', 'infinity', '-infinity', 'infinity', '-00:00:01.5')`
  await source.query(`CREATE TABLE flags (id int PRIMARY KEY, bits varbit); CREATE TABLE lists (id int PRIMARY KEY, list text[]);
    CREATE TABLE times (id int PRIMARY KEY, z timetz, zs timetz[], t time, d date, at timestamp, atz timestamptz, i interval); ${times(1)}`)
  t.match(await mirror.run('setup', '--apply'), { code: 1, stdout: /error: .*varbit, such as public\.flags\.bits/ })
  await source.query('DROP TABLE flags')
  await mirror.start()
  await source.query(times(2))
  t.same(await mirror.differences(), [])

  await source.query('ALTER TABLE lists ADD bits varbit')
  await source.query(`INSERT INTO lists VALUES (1, '{{a,b},{c,d}}', '0011')`)
  await t.rejects(mirror.level(), /Column "list" of "public"."lists": The array looks like one of several dimensions/)
  await mirror.start('--allow-inexact')
  await worker.untilTasks(mirror.sink)
  t.match(await mirror.run('verify', '--repair'), { code: 0, stdout: "changed id='1' in list, bits" })
  t.same(await mirror.differences(), [])
})

await t.test('Debezium is stopped during a COPY, and the sink is not let go without its transactions', async (t) => {
  const mirror = await newMirror(t, { worker })
  const { source, debezium } = mirror
  await source.query('CREATE TABLE keyed (id int PRIMARY KEY); CREATE TABLE log (id int)')
  await mirror.start()
  await t.rejects(mirror.reconfigure({ 'transaction.topic': '' }), /mirror\.prefix needs transaction\.topic/)
  const name = `${mirror.prefix}-source`
  const hasRead = async () => {
    const progress = await worker.call<{ tasks: { open_transactions: number }[] }>(
      'GET',
      `/connectors/${mirror.sink}/progress`,
    )
    return progress.tasks.some((task) => task.open_transactions > 0)
  }
  for (const table of ['keyed', 'log']) {
    await mirror.level()
    await source.query(`COPY ${table} FROM PROGRAM 'seq 1 20000'`)
    await mirror.until(
      async () => (await hasRead()) || mirror.copy.value(`SELECT true FROM ${table}`),
      'the first rows',
    )
    await debezium.call('PUT', `/connectors/${name}/stop`)
    await mirror.until(async () => (await debezium.status(name)).tasks.length === 0, 'Debezium to stop')
    await debezium.call('PUT', `/connectors/${name}/resume`)
    t.same(await mirror.differences(), [], table)
  }
})

await t.test('doctor and verify on a pipeline that was written by hand', async (t) => {
  const source = await newSource(t)
  await source.db.query(`CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
    CREATE TABLE unread (id int); INSERT INTO parent VALUES (1)`)
  await source.start(t, { 'skipped.operations': 't', 'table.exclude.list': 'PUBLIC\\.unread' })
  const copy = await newCopy(t, source, ['public'])
  await copy.start(t, worker, { 'table.name.format': '${source.schema}.${source.table}' })
  await copy.settle()
  await copy.db.query('ALTER TABLE parent RENAME TO our_parent')
  await copy.restart({ 'table.name.format': 'our_${source.table}' })
  const usual = ['--url', worker.url, '--connector', copy.name, '--source', source.db.url, '--copy', copy.db.url]
  const run = (...args: string[]) => penstock(t, [...args, ...usual]).ended

  t.match(await run('verify', 'parent'), { code: 0, stdout: 'public.parent: 1 row, equal' })
  t.match(await run('verify', '--repair'), { code: 1, stderr: /no mirror\.prefix/ })
  const { code, stdout } = await run('doctor', '--debezium', source.connectUrl)
  t.equal(code, 2)
  t.same(stdout.match(/(?<=^error: ).*/gm), [
    'The source does not send truncates.',
    'The publication dbz_publication leaves out some kinds of change.',
    'A snapshot of public.parent also sends the rows of the tables that inherit from it.',
    'public.heir needs REPLICA IDENTITY FULL, as it has no primary key.',
  ])
})
