// Pipelines that `penstock setup` has made, through real Debezium. SEED=17 runs one life again, and RUNS=50 more of them.
import t from 'tap'
import { execute } from '../../dev/services/database.ts'
import type { PostgresAddress } from '../../dev/services/servers/postgres.ts'
import { Chance } from '../../dev/torture/chance.ts'
import { penstock } from '../integration/cluster/command.ts'
import { MIGRATIONS, play, prepare } from '../integration/mirror/cases.ts'
import { randomLife } from '../integration/mirror/random-life.ts'
import { newMirror, underLoad } from '../integration/mirror/rig.ts'
import { uniqueName } from '../support/kafka.ts'
import { newCopy, newSource } from '../support/mirror.ts'
import { RandomDatabase } from '../support/random-database.ts'
import { privateServer, sharedPostgres } from '../support/services.ts'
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
    const live = () =>
      Promise.all([
        randomLife(mirror.source, seed, 60),
        database.live(60, 0.15, async () => undefined),
        seed % 3 === 0 && worker.restart(),
      ])
    // Debezium reads every other life only when it is over.
    const [history] = await (seed % 2 === 0 ? mirror.withDebeziumStopped(live) : live())
    t.same(await mirror.differences(), [], `seed ${seed}`, { history })
  }
})

await t.test('the migrations of a database that must stay up end equal, and nothing stops', async (t) => {
  const reader = uniqueName('reader')
  await execute(sharedPostgres().url, `CREATE ROLE ${reader} LOGIN`)
  t.teardown(() => execute(sharedPostgres().url, `DROP ROLE ${reader}`))
  for (const isBehind of [false, true]) {
    await t.test(isBehind ? 'with Debezium stopped' : 'with Debezium running', async (t) => {
      const mirror = await newMirror(t, { worker })
      const { source, copy } = mirror
      await prepare(source, MIGRATIONS)
      mirror.urls.source = source.url.replace('postgres@', `${reader}@`)
      await mirror.run('setup')
      await source.query(await mirror.file('source.sql'))
      await copy.query(await mirror.file('copy.sql'))
      await mirror.post()
      await (isBehind ? mirror.withDebeziumStopped(() => play(source, MIGRATIONS)) : play(source, MIGRATIONS))
      t.same(await mirror.differences(), [])
      t.match(await mirror.run('cutover', '--quiet', '0'), {
        code: 0,
        stdout: /NOT VALID checks newer of unchecked\.t/,
      })
      for (const table of ['wider_key.o', 'swapped.o', 'to_identity.o', 'to_identity.p']) {
        const insert = `INSERT INTO ${table} DEFAULT VALUES RETURNING *`
        t.same(await copy.query(insert), await source.query(insert), `the sequences of ${table}`)
      }
    })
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
  await source.query(
    `CREATE TABLE times (id int PRIMARY KEY, z timetz, zs timetz[], t time, d date, at timestamp, atz timestamptz, i interval); ${times(1)}`,
  )
  await source.query(`CREATE SCHEMA a; CREATE DOMAIN a.code AS int; CREATE SCHEMA b; CREATE DOMAIN b.code AS text;
    CREATE TYPE b.side AS ENUM ('l'); CREATE TABLE coded (code b.code); CREATE TABLE sides (list b.side[])`)
  t.match(await mirror.run('setup', '--apply'), {
    code: 1,
    stdout: /error: .*the type of public\.coded\.code for another/,
  })
  await source.query('DROP TABLE coded')
  await mirror.start()
  await source.query(times(2))
  t.same(await mirror.differences(), [])

  await source.query(`INSERT INTO sides VALUES ('[0:0]={l}')`)
  await t.rejects(mirror.level(), /Column "list" of "public"."sides": .* loses an array's bounds/)
  await mirror.start('--allow-inexact')
  await worker.untilTasks(mirror.sink)
  t.match(await mirror.run('verify', '--repair'), { code: 0, stdout: '1 missing, 1 extra' })
  t.same(await mirror.differences(), [])
})

await t.test('a domain takes the name of one that Debezium knows', async (t) => {
  const mirror = await newMirror(t, { worker })
  await mirror.source.query('CREATE DOMAIN share AS float4; CREATE TABLE t (rough share)')
  await mirror.start()
  await mirror.source.query(`ALTER DOMAIN share RENAME TO rough; CREATE DOMAIN share AS float8;
    ALTER TABLE t ADD fine share; INSERT INTO t VALUES (0.5, pi())`)
  t.same(await mirror.differences(), [])
})

await t.test("generated columns never keep Postgres 18 from taking the source's writes", async (t) => {
  const { address: server } = await privateServer<PostgresAddress>(t, 'postgres', { version: 18 })
  await t.test('with a mirror', async (t) => {
    const mirror = await newMirror(t, { worker, server })
    const { source } = mirror
    const virtual = 'ALTER TABLE log ADD half int GENERATED ALWAYS AS (n / 2) VIRTUAL'
    await source.query(`CREATE TABLE log (n int, twice int GENERATED ALWAYS AS (n * 2) STORED); ${virtual};
      CREATE TABLE keyed (id int PRIMARY KEY, half int GENERATED ALWAYS AS (id / 2) VIRTUAL, v text)`)
    t.match(await mirror.run('setup', '--apply'), { code: 1, stdout: /error: .*update public\.log, .* virtual column/ })
    await source.query('ALTER TABLE log DROP half')
    await mirror.start()
    await source.query(
      `INSERT INTO log VALUES (1); UPDATE log SET n = 2; INSERT INTO keyed VALUES (4); UPDATE keyed SET v = 'x'`,
    )
    t.same(await mirror.differences(), [])
    await source.query(virtual)
    await t.resolves(source.query('UPDATE log SET n = 3'))
    await t.rejects(mirror.level(), /log cannot be mirrored/)
  })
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
