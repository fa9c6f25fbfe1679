import { spawn } from 'node:child_process'
import { once } from 'node:events'
import t from 'tap'
import { tool } from '../../../dev/services/tools.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { startProxy } from '../../support/proxy.ts'
import { until } from '../../support/wait.ts'
import { penstockCommand, startWorker } from '../../support/worker.ts'
import { penstock } from '../cluster/command.ts'
import { shortNotes } from './notes.ts'

t.test('the commands that work through a worker', async (t) => {
  const [worker, notes, name] = [await startWorker(t), await shortNotes(t), uniqueName('notes')]
  const proxy = await startProxy(t, notes.db)
  const run = (...args: string[]) => penstock(t, args, { PENSTOCK_URL: worker.url }).ended
  await notes.send([1, 'one'], [2, 'too \x9b long'], [3, 'outdated'], [3, 'newer'])
  await worker.create(name, { ...notes.config, 'connection.url': notes.db.urlVia(proxy.port) })
  await worker.untilApplied(name, async () => (await notes.rows()) === '1 one, 3 newer')

  await t.test('dead-letters list, show and replay', async (t) => {
    const listed = await run('dead-letters', 'list', name)
    t.match(listed.stdout, new RegExp(`^ID .*\n0-0 +${notes.topic}:0:1 .* no .*too long.*\n0-1 .*\n$`))
    const shown = await run('dead-letters', 'show', name, '0-0')
    t.equal(JSON.parse(shown.stdout).value, '{"id":2,"text":"too \x9b long"}')
    t.notMatch(shown.stdout, '\x9b', 'a control character is escaped')
    t.match(await run('dead-letters', 'replay', name), { code: 1, stderr: /either --all or/ })

    await notes.db.query('ALTER TABLE notes ALTER text TYPE text')
    t.match(await run('dead-letters', 'replay', name, '--all'), {
      code: 1,
      stdout: /^0-0: replayed\n0-1: needs-force: The later record/,
      stderr: /--force/,
    })
    t.match(await run('dead-letters', 'replay', name, '0-1', '--force'), { code: 0, stdout: '0-1: replayed' })
    t.equal(await notes.rows(), '1 one, 2 too \x9b long, 3 outdated')
    const lines = (await run('dead-letters', 'list', name, '--json')).stdout.trim().split('\n')
    t.same(
      lines.map((line) => JSON.parse(line).replayed_at !== null),
      [true, true],
    )
  })

  await t.test('top follows a stall on a terminal, and prints once into a pipe', async (t) => {
    const command = [...penstockCommand, 'top', '--url', worker.url].map((word) => `'${word}'`)
    const terminal = spawn(await tool({ program: 'script', apt: ['bsdutils'] }), [
      '-qec',
      command.join(' '),
      '/dev/null',
    ])
    t.teardown(() => void terminal.kill('SIGKILL'))
    let screen = ''
    terminal.stdout.on('data', (chunk) => (screen += chunk))
    await until(() => /WARNING.*2 records could not be written/s.test(screen))
    await proxy.refuse()
    await notes.send([4, 'four'], [5, 'five'])
    const stalled = new RegExp(
      `${name} +DOWN +1 +\\S+ +0 +2 +\\S+ s.*${name}: .*ECONNREFUSED.*since.*Bring it back`,
      's',
    )
    await until(() => stalled.test(screen), { what: async () => screen.slice(-600) })
    terminal.stdin.write('q')
    t.same(await once(terminal, 'close'), [0, null])
    t.ok(screen.endsWith('\x1b[?1049l'), 'it gives the screen back')

    const piped = await run('top')
    t.match(piped, { code: 0, stdout: stalled })
    t.notMatch(piped.stdout, '\x1b')
    await proxy.restore()
  })

  await t.test('skip and rewind', async (t) => {
    t.match(await run('skip', name, '571'), { code: 0, stdout: 'now skips: 571' })
    await Promise.all(
      ['572', '573'].map((transaction) => worker.call('POST', `/connectors/${name}/skip`, { transaction })),
    )
    const { 'transaction.skip': skipped } = await worker.call('GET', `/connectors/${name}/config`)
    t.strictSame(skipped.split(',').sort(), ['571', '572', '573'], 'of two skips at once, neither is lost')
    t.match(await run('rewind', name, '2020-01-01T00:00Z'), { code: 1, stderr: /STOPPED/ })
    await worker.call('PUT', `/connectors/${name}/stop`)
    t.match(await run('rewind', name, '2020-01-01T00:00Z'), { code: 0, stdout: new RegExp(`${notes.topic} +0 +0\n`) })
    await notes.db.query('DELETE FROM notes')
    await worker.call('PUT', `/connectors/${name}/resume`)
    await worker.untilApplied(name, async () => (await notes.db.value('SELECT count(*)::int FROM notes')) === 5)
  })
})

t.test('dead letters beyond one page are listed and replayed, even behind a page that is stuck', async (t) => {
  const [worker, notes, name] = [await startWorker(t), await shortNotes(t), uniqueName('many')]
  const run = (...args: string[]) => penstock(t, ['dead-letters', ...args], { PENSTOCK_URL: worker.url }).ended
  const ids = Array.from({ length: 1003 }, (_, offset) => `0-${offset}`)
  await notes.kafka.produce(notes.topic, Array(1001).fill({ value: 'not JSON' }))
  await notes.send([1, 'too long'], [2, 'longer still'], [3, 'fits'])
  await worker.create(name, notes.config)
  await worker.untilApplied(name, async () => (await notes.kafka.lag(`connect-${name}`, [notes.topic])) === 0)

  t.strictSame((await run('list', name)).stdout.match(/^\S+/gm), ['ID', ...ids])
  await notes.db.query('ALTER TABLE notes ALTER text TYPE text')
  const { code, stdout, stderr } = await run('replay', name, '--all')
  t.strictSame(
    stdout.match(/^\S+ \w+/gm),
    ids.map((id, index) => `${id}: ${index < 1001 ? 'failed' : 'replayed'}`),
  )
  t.match({ code, stderr }, { code: 1, stderr: 'Dead letters not replayed: 1001' })
  t.equal(await notes.rows(), '1 too long, 2 longer still, 3 fits')
})

t.test('verify', async (t) => {
  const [source, copy] = [await freshDatabase(t), await freshDatabase(t)]
  const verify = (...args: string[]) =>
    penstock(t, ['verify', '--source', source.url, '--copy', copy.url, ...args]).ended
  const rows = `
    INSERT INTO many SELECT n, 'row ' || n FROM generate_series(1, 12000) n;
    INSERT INTO "Odd ""one""" VALUES ('a', 1, 1.5, '{"b":1, "a":2}', '2026-01-01 12:00Z', 'ab  '), ('B', 1, 2, NULL, NULL, ''),
      ('é''', 2, NULL, 'null', 'infinity', NULL);
    CREATE TABLE keyless (text text); INSERT INTO keyless VALUES ('twice'), ('twice'), (NULL)`
  await source.query(`
    CREATE SCHEMA shop;
    CREATE TABLE shop.many (id int PRIMARY KEY, text text, doubled int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE "Odd ""one""" (key text, hashes int, amount numeric(9, 2), doc json, at timestamptz, code char(4),
      PRIMARY KEY (key, hashes));
    ${rows.replace('INTO many', 'INTO shop.many')}`)
  await copy.query(`
    DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET TimeZone = ''Asia/Tokyo''', current_database()); END $$;
    CREATE TABLE many (id bigint, text varchar(20), own text) PARTITION BY HASH (id);
    CREATE TABLE many_all PARTITION OF many FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE "Odd ""one""" (key text, hashes int, amount numeric, doc jsonb, at timestamptz, code text);
    ${rows}`)
  t.has(await verify(), {
    code: 0,
    stdout: `public.Odd "one": 3 rows, equal
public.keyless: 3 rows, equal
shop.many: 12,000 rows, equal

The copy equals the source.
`,
  })

  await source.query('CREATE TABLE absent (id int); ALTER TABLE keyless ADD added int')
  await copy.query(`
    DELETE FROM many WHERE id IN (1, 9999); INSERT INTO many VALUES (99999, 'more'); UPDATE many SET text = NULL WHERE id = 7000;
    UPDATE "Odd ""one""" SET amount = 1.501, at = at + '1 microsecond' WHERE key = 'a';
    UPDATE "Odd ""one""" SET code = NULL WHERE key = 'B'; INSERT INTO keyless VALUES ('twice')`)
  t.has(await verify('-n', '3'), {
    code: 2,
    stdout: `public.Odd "one": 3 rows, 2 changed
  changed key='B', hashes='1' in code
  changed key='a', hashes='1' in amount, at
public.absent: no such table in the copy
public.keyless: 3 rows, 1 extra, no column added in the copy
  extra   text='twice'
shop.many: 12,000 rows, 2 missing, 1 extra, 1 changed
  missing id='1'
  changed id='7000' in text
  missing id='9999'

Tables that differ: 4 of 4
`,
  })

  await copy.query('CREATE TABLE renamed (id int)')
  t.match(await verify('ABSENT=public.renamed'), { code: 0, stdout: 'public.absent: 0 rows, equal' })
  t.match(await verify('nothing'), { code: 1, stderr: 'The source has no table nothing' })
  const refused = await verify('--copy', `${copy.url.replace('@', ':sesame@')}_none`)
  t.match(refused, { code: 1, stderr: /^Cannot connect to the copy: .*does not exist/ })
  t.notMatch(refused.stderr, 'sesame')
})
