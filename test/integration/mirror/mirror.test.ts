import { join } from 'node:path'
import t from 'tap'
import { beginAtOnePoint } from '../../../connectors/postgres/verify/marks.ts'
import { findSource } from '../../../connectors/postgres/verify/pairing.ts'
import { connectTo, Session } from '../../../connectors/postgres/verify/session.ts'
import { listTables } from '../../../connectors/postgres/verify/tables.ts'
import { execute } from '../../../dev/services/database.ts'
import { run } from '../../../dev/services/run.ts'
import { postgresPrograms } from '../../../dev/services/servers/postgres.ts'
import { uniqueName } from '../../support/kafka.ts'
import { statementsIn } from '../../support/mirror.ts'
import { sharedPostgres } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { CASES, play, prepare } from './cases.ts'
import { contents, newMirror, underLoad } from './rig.ts'

// Neither connector gets a superuser.
const [reader, writer] = [uniqueName('reader'), uniqueName('writer')]
await execute(sharedPostgres().url, `CREATE ROLE ${reader} LOGIN; CREATE ROLE ${writer} LOGIN`)
t.teardown(() => execute(sharedPostgres().url, `DROP OWNED BY ${writer}; DROP ROLE ${reader}, ${writer}`))

const mirror = await newMirror(t)
const { source, copy, worker, sink } = mirror
mirror.urls = {
  source: source.url.replace('postgres@', `${reader}:Sesame1@`),
  copy: `${copy.url.replace('postgres@', `${writer}@`)}?password=Sesame2&sslmode=disable`,
}
await prepare(source, CASES)
// Debezium treats a table with PostGIS's name apart.
await source.query(`
  CREATE UNLOGGED TABLE spatial_ref_sys (srid int);
  CREATE TABLE accounts (id int PRIMARY KEY, balance int NOT NULL, code text UNIQUE);
  INSERT INTO accounts SELECT n, 0, 'c' || n FROM generate_series(1, 3000) n;
  CREATE TABLE log (n int); INSERT INTO log SELECT n % 50 FROM generate_series(1, 200) n`)

const psql = async (url: string, file: string) =>
  run(join(await postgresPrograms(), 'psql'), ['-X', '-v', 'ON_ERROR_STOP=1', '-f', join(mirror.folder, file), url])
const failure = () =>
  until(async () => (await worker.failure(sink)) ?? mirror.debezium.failure(`${mirror.prefix}-source`))
const restart = async () => {
  await worker.call('POST', `/connectors/${sink}/tasks/0/restart`)
  await until(async () => !(await worker.failure(sink)))
}

await t.test('setup changes nothing, and its files make a mirror', async (t) => {
  const result = await mirror.run('setup')
  t.match(result, { code: 0, stdout: /triggers\.audit: to be created on the copy; needs REPLICA IDENTITY FULL/ })
  t.match(result.stdout, /truncates are sent.*skipped\.operations/)
  t.same(await contents(copy), {})
  t.equal(await source.value(`SELECT to_regnamespace('penstock')`), null)
  const files = await Promise.all(
    ['source.json', 'sink.json', 'source.sql', 'copy.sql'].map((name) => mirror.file(name)),
  )
  t.notMatch(files.join() + result.stdout, /Sesame/)
  t.match(files[1], '${env:COPY_PASSWORD}')

  await mirror.run('setup', '--write-passwords')
  for (const round of [1, 2]) {
    await t.resolves(Promise.all([psql(source.url, 'source.sql'), psql(copy.url, 'copy.sql')]), `run ${round}`)
  }
  const definitions = `SELECT array(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid::regclass::text !~ '^(pg_|penstock|info)' ORDER BY 1)
    || array(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace::regnamespace::text !~ '^(pg_|penstock|info)' ORDER BY 1)`
  t.same(await copy.value(definitions), await source.value(definitions))
  await mirror.post()
  t.same(await mirror.differences(), [])
})

await t.test('every change reaches the copy in its place, however far behind Debezium is', async (t) => {
  await mirror.withDebeziumStopped(() => play(source, CASES))
  t.same(await mirror.differences(), [])
  const aside = await copy.query(
    `SELECT format('%I.t', schemaname) AS name FROM pg_tables WHERE schemaname ~ '^penstock_dropped_' AND tablename = 't'`,
  )
  t.same(
    await copy.query(`TABLE ${aside[0]!.name} ORDER BY id`),
    [
      { id: 1, v: 'last' },
      { id: 2, v: 'b' },
    ],
    'a dropped table is kept',
  )
  t.equal(await copy.value(`SELECT to_regnamespace('brief')`), null)
})

await t.test('a signalled snapshot neither doubles rows nor leaves extra ones', async (t) => {
  const signal = (type: string, ...tables: string[]) =>
    source.query(`INSERT INTO penstock.signal VALUES ($1, 'execute-snapshot', $2)`, [
      type,
      JSON.stringify({ type, 'data-collections': tables }),
    ])
  const offset = async () =>
    (await worker.call<{ partitions: { offset: number }[] }>('GET', `/connectors/${sink}/progress`)).partitions[0]!
      .offset
  await copy.query(`INSERT INTO log VALUES (-1); INSERT INTO accounts VALUES (-1, 0)`)
  const before = await offset()
  await signal('blocking', 'public.log')
  await signal('incremental', 'public.accounts')
  for (let n = 0; n < 30; n++) await source.query('INSERT INTO log VALUES (1)')
  await mirror.until(async () => (await offset()) > before + 3000, "Debezium's snapshot")
  t.same(await source.query(`SELECT FROM penstock.signal WHERE id = 'blocking'`), [], 'Debezium is spared the other')
  t.same(await mirror.differences(), [])
})

await t.test('verify is exact under load, and repairs', async (t) => {
  await underLoad(source, async () => {
    t.match(await mirror.run('verify'), {
      code: 0,
      stdout: /public\.accounts: 3,000 rows, equal.*The copy equals the source/s,
    })
    await copy.query(`
      ALTER TABLE toast.t ADD own text; UPDATE toast.t SET own = 'mine', v = 'wrong'; ALTER TABLE added.t DROP tier; DROP TABLE heirs.kid;
      DELETE FROM accounts WHERE id = 100; INSERT INTO accounts VALUES (-2, 0, 'c100');
      UPDATE accounts SET code = 'spare' WHERE id = 200; UPDATE accounts SET code = 'c200' WHERE id = 201; UPDATE accounts SET code = 'c201' WHERE id = 200;
      INSERT INTO log VALUES (49); DELETE FROM log WHERE ctid = (SELECT min(ctid) FROM log WHERE n = 48); DELETE FROM partitions.p`)
    const found = await mirror.run('verify', 'accounts', 'log')
    t.equal(found.code, 2)
    t.equal(
      found.stdout.replace(/log: [\d,]+ rows/, 'log: some rows'),
      `public.accounts: 3,000 rows, 1 missing, 1 extra, 2 changed
  extra   id='-2'
  missing id='100'
  changed id='200' in code
  changed id='201' in code
public.log: some rows, 1 missing, 1 extra
  missing n='48'
  extra   n='49'

Tables that differ: 2 of 2
`,
    )
    t.match(await mirror.run('verify', '--repair'), {
      code: 0,
      stdout: /heirs\.kid: no such table.*After the repair, heirs\.kid: 2 rows, equal/s,
    })
  })
  t.same(await copy.query('SELECT DISTINCT own FROM toast.t'), [{ own: 'mine' }], "the copy's own column is kept")
  await copy.query('ALTER TABLE toast.t DROP own')
  t.same(await mirror.differences(), [])
})

await t.test('verify shows what it waits for, until its time is up', async (t) => {
  const writer = await source.connect()
  await writer.query('BEGIN; INSERT INTO log VALUES (0)')
  t.match(await mirror.run('verify', 'log', '--timeout', '4'), { code: 1, stderr: /^Waiting for .*log/m })
  await writer.end()
})

await t.test('verify outlasts the loss of the session that shuts writers out', async (t) => {
  const { signal } = new AbortController()
  const own = { checkpoints: 'penstock.checkpoints', notes: 'penstock.checkpoints_notes' }
  const ends = { source: connectTo(source.url), copy: connectTo(copy.url) }
  const pipeline = { ...ends, ...own, prefix: mirror.prefix, connector: sink, signal, onWait: () => undefined }
  await Session.use(ends.source, 'source', signal, (reading) =>
    Session.use(ends.copy, 'copy', signal, async (other) => {
      const [begin, ended] = [reading.begin.bind(reading), [] as unknown[]]
      // The source does this to a process that stalls for ten seconds.
      const end = `SELECT pg_terminate_backend(pid, 10000) FROM pg_locks JOIN pg_stat_activity USING (pid)
        WHERE relation = 'accounts'::regclass AND mode = 'ShareLock' AND datname = current_database()`
      reading.begin = async () => begin(void (ended.length === 0 && ended.push(...(await source.query(end)))))
      const exactFor = findSource(await listTables(reading), 'accounts')
      await beginAtOnePoint(pipeline, { source: reading, copy: other }, { exactFor })
      t.equal(ended.length, 1)
    }),
  )
})

await t.test('resync shows the old rows until it shows the new ones', async (t) => {
  await copy.query(`UPDATE accounts SET code = NULL; INSERT INTO log VALUES (777)`)
  const seen = new Set<string>()
  let result: Awaited<ReturnType<typeof mirror.run>> | undefined
  const look = async () =>
    seen.add(await copy.value(`SELECT concat(count(*), ' ', count(code)) FROM accounts WHERE id > 5`))
  await underLoad(source, async () => {
    void mirror.run('resync', 'accounts', 'LOG').then((ended) => (result = ended))
    await until(async () => (await look()) && result, { intervalMs: 10 })
    t.equal(await copy.value('SELECT count(*) FROM log WHERE n = 777'), '0', 'it is level when it returns')
  })
  t.equal(result!.code, 0)
  t.same([...seen], ['2995 0', '2995 2995'])
  t.same(await mirror.differences(), [])
  t.match(await mirror.run('resync', 'nothing'), { code: 1, stderr: 'The source has no table nothing' })
})

await t.test("a fault in the event trigger stops the sink, and not the user's statement", async (t) => {
  await source.query('ALTER TABLE penstock.objects ADD CONSTRAINT broken CHECK (false) NOT VALID')
  await t.resolves(source.query('ALTER TABLE added.t ADD unseen int'))
  const trace = await failure()
  t.match(trace, /could not describe what its ALTER TABLE did/)
  t.match(await mirror.run('doctor'), { code: 2, stdout: /not been told of the latest changes to added\.t/ })
  t.match(await mirror.run('verify'), { code: 1, stderr: /is FAILED/ })
  await source.query('ALTER TABLE penstock.objects DROP CONSTRAINT broken')
  await psql(source.url, 'source.sql')
  await copy.query(trace.match(/INSERT INTO .*;/)![0])
  await restart()
  t.same(await mirror.differences(), [])
})

await t.test('a change that the copy refuses stops the sink until the way is clear', async (t) => {
  await copy.query('CREATE VIEW in_the_way AS SELECT unseen FROM added.t')
  await source.query('ALTER TABLE added.t DROP unseen')
  const trace = await failure()
  t.same(statementsIn(trace), ['ALTER TABLE "added"."t" DROP "unseen";'])
  await copy.query(`DROP VIEW in_the_way; ${statementsIn(trace).join()}`)
  await restart()
  t.same(await mirror.differences(), [])
})

await t.test('a value that Debezium may have changed stops the sink', async (t) => {
  const passes = async (statement: string, cause: RegExp) => {
    await source.query(statement)
    t.match(await failure(), cause)
    await mirror.reconfigure({ 'inexact.value.handling': 'coerce' })
    await until(async () => !(await worker.failure(sink)))
    await mirror.level()
    await mirror.reconfigure({ 'inexact.value.handling': 'fail' })
    await worker.untilTasks(sink)
  }
  await passes(
    `ALTER TABLE plain.t ADD z timetz; UPDATE plain.t SET z = '04:05+02'`,
    /"z" of "plain"."t": .*offset is lost/,
  )
  await mirror.withDebeziumStopped(() => source.query('DROP OPERATOR penstock.~~ (name, varchar)'))
  await passes('ALTER TABLE plain.t DROP z', /Debezium reads rows by the columns that their table has now/)
  await mirror.withDebeziumStopped(() => psql(source.url, 'source.sql'))
  await mirror.level()
})

await t.test('doctor names what is wrong, with cures that work', async (t) => {
  const doctor = () => mirror.run('doctor', '--debezium', mirror.debezium.url)
  const healthy = await doctor()
  t.match(healthy, { code: 0, stdout: /on Debezium 3\.7.*whose slot is [\d.]+ MB behind/s })
  await source.query(`SET penstock.is_busy = on; ALTER TABLE log REPLICA IDENTITY DEFAULT; RESET penstock.is_busy`)
  await copy.query(`ALTER TABLE log OWNER TO postgres; ALTER TABLE plain.t SET UNLOGGED;
    CREATE TRIGGER loud BEFORE UPDATE ON rules.t FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
    ALTER TABLE rules.t ENABLE ALWAYS TRIGGER loud`)
  const { code, stdout } = await doctor()
  t.equal(code, 2)
  for (const problem of [
    /log needs REPLICA IDENTITY FULL/,
    /may not write to public\.log/,
    /cannot alter public\.log/,
    /plain\.t is unlogged/,
    /loud of rules\.t fire/,
  ]) {
    t.match(stdout, problem)
  }
  for (const [, sql] of stdout.matchAll(/^ {2}cure: .*?((?:ALTER|GRANT) .*;)$/gm))
    await (/IDENTITY/.test(sql!) ? source : copy).query(sql!)
  t.match(await doctor(), { code: 0, stdout: healthy.stdout.match(/Errors.*/)![0] })
})

await t.test('a connector verifies its tables by itself', async (t) => {
  await copy.query(`UPDATE added.t SET v = 'wrong'`)
  await mirror.reconfigure({ 'verify.source.url': mirror.urls.source, 'verify.interval.ms': '100' })
  const tables = () => worker.call<{ verification: Record<string, unknown>[] }>('GET', `/connectors/${sink}/progress`)
  const { verification } = await mirror.until(
    async () => (await tables()).verification.length > 1 && tables(),
    'two turns',
  )
  const of = (name: string) => verification.find(({ table }) => table === name)
  t.match(of('added.t'), { differing_rows: 4, equal_at: null, checked_at: /^20/ })
  t.match(of('arrays.a'), { differing_rows: 0, equal_at: /^20/ })
  const metrics = await (await fetch(`${worker.url}/metrics`)).text()
  t.match(metrics, `penstock_verify_differing_rows{connector="${sink}",table="added.t"} 4`)
  t.match(metrics, /penstock_verify_last_equal_timestamp_seconds\{.*"arrays\.a"\} [1-9]/)
  await mirror.reconfigure({ 'verify.interval.ms': '3600000', 'verify.bytes.per.second': '8192' })
})

await t.test('cutover', async (t) => {
  const cutover = () => mirror.run('cutover', '--quiet', '0')
  t.match(await underLoad(source, cutover), { code: 1, stderr: /still being written to/ })
  t.match(await cutover(), { code: 2, stdout: /added\.t: 4 rows, 4 changed/ })
  t.equal((await worker.status(sink)).connector.state, 'RUNNING')
  await source.query(`UPDATE added.t SET v = v`)
  t.match(await cutover(), { code: 0, stdout: /The copy can take writes/ })
  t.equal((await worker.status(sink)).connector.state, 'STOPPED')
  for (const insert of [
    'INSERT INTO ticks DEFAULT VALUES RETURNING id',
    'INSERT INTO volatile.t (id) VALUES (9) RETURNING s, i, l',
  ]) {
    t.same(await copy.query(insert), await source.query(insert), insert)
  }
})

await t.test('undo.sql leaves nothing behind', async (t) => {
  await mirror.removeDebezium()
  await psql(source.url, 'undo.sql')
  await psql(source.url, 'undo.sql')
  const left = `SELECT nspname::text FROM pg_namespace WHERE nspname = 'penstock' UNION ALL SELECT pubname FROM pg_publication
    UNION ALL SELECT evtname FROM pg_event_trigger UNION ALL SELECT relname FROM pg_class WHERE relreplident = 'f'
    UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database()`
  t.same(await source.query(left), [])
})
