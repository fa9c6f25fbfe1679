// Histories and soft deletes of a mirror, through real Debezium. SEED=17 runs one life again, and RUNS=20 more of them.
import type pg from 'pg'
import t from 'tap'
import { randomLife } from '../integration/mirror/random-life.ts'
import { newMirror, type Mirror } from '../integration/mirror/rig.ts'
import type { TestDatabase } from '../support/postgres.ts'
import { startWorker } from '../support/worker.ts'

const { SEED, RUNS = '3' } = process.env
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(RUNS) }, (_, index) => index + 1)
const worker = await startWorker(t)

async function turnOn(mirror: Mirror, config: Record<string, string>) {
  await mirror.start()
  await mirror.level()
  await mirror.reconfigure(config)
  await mirror.until(() => mirror.copy.value(`SELECT to_regclass('ticks_history')`), 'the histories to begin')
}

/** The values of each row that some tables have, whatever their columns are called. */
async function valuesIn(db: Pick<pg.Client, 'query'>, tables: string, condition = 'true') {
  const rows: string[][] = []
  const found = `SELECT oid::regclass::text AS name FROM pg_class
    WHERE relkind = 'r' AND relnamespace::regnamespace::text ~ '^l\\d' AND relname ~ '${tables}'`
  for (const { name } of (await db.query(found)).rows) {
    const values = `array(SELECT value FROM json_each_text(to_json(r)) WHERE key !~ '^_' AND value IS NOT NULL)`
    rows.push(
      ...(await db.query(`SELECT ${values} FROM ONLY ${name} r WHERE ${condition}`)).rows.map((row) => row.array),
    )
  }
  return rows
}

/** Whether each row has a version of its own with all its values. That may also have those of dropped columns. */
function areMatched(rows: string[][], versions: string[][]) {
  const count = (values: string[], value: string) => values.filter((other) => other === value).length
  const owners = new Map<string[], string[]>()
  const place = (row: string[], tried: Set<string[]>): boolean =>
    versions.some((version) => {
      if (tried.has(version) || row.some((value) => count(version, value) < count(row, value))) return false
      tried.add(version)
      return (!owners.has(version) || place(owners.get(version)!, tried)) && !!owners.set(version, row)
    })
  return rows.length === versions.length && rows.every((row) => place(row, new Set()))
}

const REQUIRE_KEYS = `SELECT 1 / (NOT EXISTS (
  SELECT FROM pg_class c WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::text ~ '^l\\d'
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')))::int`

await t.test('through random DML, DDL and kills, the histories show the state after every commit', async (t) => {
  const mirror = await newMirror(t, { worker })
  await turnOn(mirror, { 'history.tables': '*' })
  const [source, copy] = [await mirror.source.connect(), await mirror.copy.connect()]
  for (const seed of seeds) {
    const commits: { sql: string; id: string; rows: string[][] }[] = []
    const query = async (sql: string, values?: unknown[]) => {
      if (values) return mirror.source.query(sql, values)
      const results = await source.query(`${sql}; ${REQUIRE_KEYS}; INSERT INTO ticks DEFAULT VALUES RETURNING xmin`)
      const id = (results as unknown as pg.QueryResult[]).at(-1)!.rows[0].xmin
      if (commits.push({ sql, id, rows: await valuesIn(source, '') }) === 40) await worker.restart()
      return []
    }
    await randomLife({ query } as TestDatabase, seed, 50)
    await mirror.level()
    const wrong = []
    for (const { sql, id, rows } of commits) {
      const at = `(SELECT valid_from FROM penstock.checkpoints_commits WHERE id = '${id}')`
      const versions = await valuesIn(
        copy,
        '_history',
        `_valid_from <= ${at} AND (_valid_to IS NULL OR ${at} < _valid_to)`,
      )
      if (!areMatched(rows, versions)) wrong.push({ sql, rows: rows.map(String), versions: versions.map(String) })
    }
    t.ok(commits.some(({ rows }) => rows.length > 3))
    t.same(wrong.slice(0, 1), [], `seed ${seed}, ${commits.length} commits`)
  }
})

await t.test('a table is renamed, rewritten, refilled, repaired and dropped, with its deleted rows kept', async (t) => {
  const mirror = await newMirror(t, { worker })
  const { source, copy } = mirror
  await source.query(`CREATE TABLE a (id int PRIMARY KEY, v int, big text); ALTER TABLE a ALTER big SET STORAGE EXTERNAL;
    INSERT INTO a SELECT n, n, repeat(n::text, 5000) FROM generate_series(1, 4) n`)
  await turnOn(mirror, { 'history.tables': 'public.a, public.ticks', 'delete.mode': 'soft' })
  const lines = async (sql: string) => {
    await mirror.level()
    return (await copy.query(sql)).map((row) => Object.values(row).join('|'))
  }
  const now = () => source.value<string>('SELECT clock_timestamp()::text')
  const times = [await now()]
  for (const sql of [
    'UPDATE a SET v = 10 WHERE id = 1; DELETE FROM a WHERE id = 2',
    'UPDATE a SET id = 5 WHERE id = 3',
    'UPDATE a SET v = 11 WHERE id = 1; ALTER TABLE a RENAME v TO w; ALTER TABLE a RENAME TO b; UPDATE b SET w = 12 WHERE id = 1',
    'ALTER TABLE b ALTER w TYPE bigint USING w * 2',
  ]) {
    await source.query(sql)
    await mirror.level()
    times.push(await now())
  }
  const stateAt = async (time: string) =>
    String(await lines(`SELECT id, w, length(big) FROM b_at('${time}') ORDER BY 1`)).replaceAll('|5000', '')
  const states = []
  for (const time of times) states.push(await stateAt(time))
  t.same(states, ['1|1,2|2,3|3,4|4', '1|10,3|3,4|4', '1|10,4|4,5|3', '1|12,4|4,5|3', '1|24,4|8,5|6'])
  const count = () => lines('SELECT count(*) FROM b_history')
  t.same(await count(), ['10'], 'a transaction with DDL in it gives a row one version')

  t.match(await mirror.run('resync', 'b'), { code: 0 })
  t.same(await count(), ['10'], 'a refill with the same rows gives none')
  t.same(await lines('SELECT id FROM b WHERE _deleted_at IS NOT NULL'), ['2'], 'and keeps the deleted row')
  t.match(await mirror.run('verify'), { code: 0, stdout: 'public.b: 3 rows, equal' })

  // The copy and its history have missed an insert and an update.
  const before = await now()
  await mirror.level()
  await source.query(`INSERT INTO b VALUES (2, 0, ''); UPDATE b SET w = 9 WHERE id = 4`)
  await mirror.level()
  await copy.query(`UPDATE b SET _deleted_at = now() WHERE id = 2; UPDATE b SET w = 8 WHERE id = 4;
    DELETE FROM b_history WHERE _valid_from > '${before}';
    UPDATE b_history SET _valid_to = NULL WHERE _valid_to > '${before}'`)
  const missed = await now()
  t.match(await mirror.run('verify', '--repair'), { code: 0, stdout: 'b: 4 rows, 1 missing, 1 changed' })
  t.same([await stateAt(missed), await stateAt(await now())], ['1|24,4|8,5|6', '1|24,2|0|0,4|9,5|6'], 'a repair')

  const last = await now()
  await source.query('DROP TABLE b')
  t.same([await stateAt(last), await stateAt(await now())], ['1|24,2|0|0,4|9,5|6', ''], 'a drop')
})
