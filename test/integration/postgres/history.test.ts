// History tables and soft deletes. Mirrors are in test/long/history.test.ts, and kills in test/crash/history.test.ts.
import t from 'tap'
import definitions from '../../../connectors/postgres/index.ts'
import type { SinkRecord, Struct } from '../../../sdk/index.ts'
import { HistoryModel, MODEL_TABLES, TABLE_NAMES, UNAVAILABLE, type Commit } from '../../support/history-model.ts'
import { statementsIn } from '../../support/mirror.ts'
import { seededRandom } from '../../support/model-source.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { until } from '../../support/wait.ts'
import { penstock } from '../cluster/command.ts'
import { int32, int64, range, schema, sourceTable, text } from './records.ts'
import { rig, type RigOptions, type Task } from './rig.ts'

const db = await freshDatabase(t)
const HISTORY = { 'history.tables': '*', 'transaction.topic': 'shop.transaction' }
const SOFT = { 'delete.mode': 'soft' }
const T = 'CREATE TABLE t (id int PRIMARY KEY, v text)'
const FIELDS = { id: int32, v: text }
const source = sourceTable('t', FIELDS)

/** The transaction `x` and its second, in which it commits. */
const at = (second: number, ...records: (SinkRecord | SinkRecord[])[]) =>
  Object.assign(records.flat(), { source: { id: `x${second}`, committedAt: second * 1000 } })

const snapshotOf = (second: number, rows: Struct[], table = 't', origin: Struct = {}) =>
  rows.map((row, index) => {
    const snapshot = index === rows.length - 1 ? 'last' : index === 0 ? 'first' : 'true'
    return sourceTable(table, FIELDS, ['id'], { ...origin, snapshot, lsn: second, ts_ms: second * 1000 }).read(row)
  })

async function rewind(task: Task, offset: number) {
  await task.moveOffsets(false, [{ topic: 'origin', partition: 0, from: BigInt(task.nextOffset), to: BigInt(offset) }])
  task.nextOffset = offset
}

const second = (column: string) => `trim_scale(extract(epoch FROM ${column}))`

async function historyRig(t, ddl: string, config: Record<string, string> = {}, options: RigOptions = {}) {
  const made = await rig(t, db, ddl, { ...options, config: { ...HISTORY, ...config } })
  const versions = (table = 't', columns = 'id, v') =>
    made.rows(`SELECT ${columns}, ${second('_valid_from')}, ${second('_valid_to')}, _from_transaction, _to_transaction
      FROM ${table}_history ORDER BY id, _valid_from`)
  return { ...made, versions }
}

const modelTables = Object.fromEntries(TABLE_NAMES.map((name) => [name, sourceTable(name, { ...FIELDS, big: text })]))

function unitOf({ id, committedAt, events }: Commit) {
  const records = events.flatMap(({ table, op, before, after, header }, index) => {
    const of = modelTables[table]
    if (header) return op === 'd' ? of.changeKey(before!, events[index + 1].after!) : []
    if (op === 't') return of.truncate()
    return op === 'd' ? of.delete(before!) : op === 'c' ? of.create(after!) : of.update(after!)
  })
  return Object.assign(records, { source: { id, committedAt } })
}

t.test('every commit has its state, however batches are cut, across restarts and rewinds', async (t) => {
  for (const seed of process.env.SEED ? [Number(process.env.SEED)] : range(Number(process.env.RUNS ?? 2))) {
    const [model, random] = [new HistoryModel(seed), seededRandom(-seed)]
    const isSoft = seed % 2 === 0
    const { task, rows } = await historyRig(t, MODEL_TABLES, isSoft ? SOFT : {}, { chunkSize: 1 + random.below(40) })
    for (let next = 0; model.commits.length < 150 || next < model.commits.length;) {
      const end = next + random.pick([1, 2, 5, 30])
      while (model.commits.length < end) model.commit()
      await task.writeAll(model.commits.slice(next, (next = end)).map(unitOf))
      if (random.chance(0.2)) await task.open()
      if (model.commits.length < 150 && random.chance(0.12)) {
        next = 0
        await random.pick([() => task.setOffset(0), () => task.adoptOffset(0), () => task.resetOffsets()])()
      }
    }
    await model.judge(t, rows, `seed ${seed}`)
    const live = TABLE_NAMES.map(
      (name) => `SELECT '${name}', id, v, big FROM ${name} t WHERE to_jsonb(t) ->> '_deleted_at' IS NULL`,
    )
    t.same((await rows(live.join(' UNION ALL '))).sort(), model.commits.at(-1)!.state, `seed ${seed}: the copy`)
  }
})

t.test('a version has the times and the transactions of its source', async (t) => {
  const { task, versions, rows, columns } = await historyRig(t, '', { 'history.tables': ' Public.T ' })
  const other = sourceTable('other', FIELDS)
  await task.write(
    ...snapshotOf(5, [
      { id: 1, v: 'a' },
      { id: 2, v: 'b' },
    ]),
    other.create({ id: 1 }),
  )
  await task.write(
    at(10, source.update({ id: 1, v: 'gone at once' }), source.update({ id: 1, v: 'c' })),
    at(11, source.create({ id: 3 }), source.delete({ id: 3 })),
    at(12, source.changeKey({ id: 2, v: 'b' }, { id: 4, v: 'b' })),
    at(9, source.update({ id: 4, v: 'early' })),
    Object.assign([source.truncate()], { source: { id: 'us', committedAt: 20_000, committedAtUs: 20_000_123 } }),
  )
  t.same(await versions(), [
    '1|a|5|10|∅|x10',
    '1|c|10|20.000123|x10|us',
    '2|b|5|12|∅|x12',
    '4|b|12|12.000001|x12|x9',
    '4|early|12.000001|20.000123|x9|us',
  ])
  t.same(await rows(`SELECT ${second('committed_at')} FROM penstock_checkpoints_commits WHERE id = 'x9'`), ['9'])
  t.match(task.counters, { history_times_moved: 1 })
  t.same((await columns('t_history')).slice(2), [
    '_valid_from timestamp with time zone!',
    '_from_transaction text',
    '_valid_to timestamp with time zone',
    '_to_transaction text',
  ])
  t.same(await rows(`SELECT to_regclass('other_history')`), ['∅'], 'a table that is not listed has none')
})

t.test('a transaction of any size has one version for each row, and an index finds them', async (t) => {
  const { task, rows, sql } = await historyRig(t, T)
  const all = range(26_000)
  await task.write(at(1, source.create({ id: 1, v: 'old' })))
  await task.write(
    at(2, ...[all.slice(1).map((id) => source.create({ id })), all.map((id) => source.update({ id, v: 'new' }))]),
    at(3, source.delete({ id: 7 })),
  )
  const counts = 'SELECT v, _from_transaction, _to_transaction, count(*) FROM t_history GROUP BY 1, 2, 3 ORDER BY 4, 1'
  t.same(await rows(counts), ['new|x2|x3|1', 'old|x1|x2|1', 'new|x2|∅|25999'])
  await sql('VACUUM ANALYZE t_history')
  for (const query of [`t_at(to_timestamp(2)) WHERE id = 7`, 't_at(to_timestamp(1))']) {
    const plan = (await rows(`EXPLAIN SELECT * FROM ${query}`)).join('\n')
    t.match(plan, /Index.* Scan/, query)
    t.notMatch(plan, /Seq Scan|Function Scan/)
  }
})

t.test('turning it on starts from the rows that are there', async (t) => {
  const ddl = `${T}; CREATE TABLE filled (id int PRIMARY KEY, v text); INSERT INTO filled VALUES (7, 'by hand')`
  const { task: off, newTask, versions } = await historyRig(t, ddl, { 'history.tables': '' })
  await off.write(at(1, source.create({ id: 1, v: 'a' }), source.create({ id: 2, v: 'b' })))
  const on = newTask({ 'history.tables': 'public.t, public.filled' })
  await on.open()
  await on.check()
  t.same(await versions(), ['1|a|-Infinity|∅|∅|∅', '2|b|-Infinity|∅|∅|∅'], 'with no further change')
  t.same(await versions('filled'), ['7|by hand|-Infinity|∅|∅|∅'])
  await on.write(at(2, source.update({ id: 1, v: 'c' })))
  await on.moveOffsets()
  await on.write(at(1, source.create({ id: 1, v: 'a' }), source.create({ id: 2, v: 'b' })))
  await on.write(at(2, source.update({ id: 1, v: 'c' })))
  const before = ['1|a|-Infinity|2|∅|x2', '1|c|2|∅|x2|∅', '2|b|-Infinity|∅|∅|∅']
  t.same(await versions(), before, 'a rewind to before its start adds nothing')

  await off.open()
  await off.write(at(3, source.delete({ id: 2 })))
  await on.open()
  await on.write(at(4, source.create({ id: 3 })))
  t.same(await versions(), [...before.slice(0, 2), '2|b|-Infinity|2.000002|∅|∅', '3|∅|4|∅|x4|∅'], 'after a gap')
})

t.test('turning it on in the middle of a replay records no change twice', async (t) => {
  const past = ['a', 'b', 'c'].map((v, place) => at(place + 1, source[place ? 'update' : 'create']({ id: 1, v })))
  for (const how of ['setOffset', 'adoptOffset', 'resetOffsets']) {
    const { task: off, newTask, versions } = await historyRig(t, T, { 'history.tables': '' })
    await off.write(...past)
    await off[how](0)
    await off.write(past[0])
    const on = Object.assign(newTask(HISTORY), { nextOffset: 1 })
    await on.open()
    await on.write(past[1])
    await on.write(past[2], at(4, source.update({ id: 1, v: 'd' })))
    t.same(await versions(), ['1|c|-Infinity|4|∅|x4', '1|d|4|∅|x4|∅'], how)
  }
})

t.test('offsets that move before any transaction is recorded', async (t) => {
  const { task: off, newTask, versions, sql } = await historyRig(t, T, { 'history.tables': '' })
  const past = [at(1, source.create({ id: 1, v: 'a' })), at(2, source.update({ id: 1, v: 'b' }))]
  await off.write(...past)
  await off.resetOffsets()
  const on = newTask(HISTORY)
  await on.open()
  await t.rejects(on.write(...past), /"t" has rows, so changes that are read again cannot be told from new ones/)
  await sql('DELETE FROM t')
  await on.write(...past)
  t.same(await versions(), ['1|a|1|2|x1|x2', '1|b|2|∅|x2|∅'], 'with an empty copy, the topics fill the history')
  await sql('DROP TABLE t, t_history CASCADE')
  await on.resetOffsets()
  await on.write(...past)
  t.same(await versions(), ['1|a|1|2|x1|x2', '1|b|2|∅|x2|∅'], 'and again once both are dropped')
})

t.test('a connector of another name goes on with a history, and repeats none of it', async (t) => {
  const { task, newTask, versions } = await historyRig(t, T)
  const past = [at(1, source.create({ id: 1, v: 'a' })), at(2, source.update({ id: 1, v: 'b' }))]
  await task.write(...past)
  const heir = newTask({ name: 'heir' })
  await heir.open()
  await heir.write(...past, at(3, source.delete({ id: 1 })))
  t.same(await versions(), ['1|a|1|2|x1|x2', '1|b|2|3|x2|x3'])
})

t.test('changes with no place among the commits are recorded after the last one', async (t) => {
  const { task, versions } = await historyRig(t, T)
  const [first, skipped, last] = [1, 2, 3].map((id) => at(id, source.create({ id })))
  await task.write(first, last)
  await task.moveOffsets()
  await task.write(skipped)
  t.same(await versions(), ['1|∅|1|∅|x1|∅', '3|∅|3|∅|x3|∅'], 'not while the copy is in the past')
  await task.write(last)
  t.same((await versions())[1], '2|∅|3.000001|∅|∅|∅', 'a transaction that was skipped the first time')

  const withoutEnd = (v: string) => [source.update({ id: 1, v })]
  await task.write(withoutEnd('older'), withoutEnd('newer'), at(9, source.delete({ id: 1 })))
  t.same((await versions()).slice(0, 2), ['1|∅|1|3.000002|x1|∅', '1|newer|3.000002|9|∅|x9'], 'a table that catches up')

  await task.replay([source.create({ id: 4 })])
  t.same((await versions()).at(-1), '4|∅|9.000001|∅|∅|∅', 'a dead letter that is replayed')
})

t.test('a bad record keeps its transaction out of the history too, even where folding would hide it', async (t) => {
  const { task, versions } = await historyRig(t, `${T}; ALTER TABLE t ADD CHECK (v <> 'bad')`, {}, { tolerant: true })
  await task.write(
    at(1, source.create({ id: 1, v: 'a' })),
    at(2, source.update({ id: 1, v: 'b' }), source.create({ id: 2, v: 'bad' })),
    at(3, source.update({ id: 1, v: 'c' })),
  )
  t.same(await versions(), ['1|a|1|3|x1|x3', '1|c|3|∅|x3|∅'])
  t.equal(task.rejected.length, 1)
})

t.test('rows that must be applied in source order, and cascades that no event tells of', async (t) => {
  const ddl = `CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE);
    CREATE TABLE kid (id int PRIMARY KEY, v text REFERENCES t (v) ON DELETE CASCADE ON UPDATE CASCADE)`
  const { task, versions } = await historyRig(t, ddl)
  const mysql = { connector: 'mysql', schema: null }
  const [parent, kid] = ['t', 'kid'].map((name) => sourceTable(name, FIELDS, ['id'], mysql))
  const [first, rest] = [
    snapshotOf(1, [{ id: 7, v: 'a' }], 'kid', mysql),
    [
      { id: 1, v: 'a' },
      { id: 2, v: 'b' },
    ],
  ]
  await task.write(...first, ...snapshotOf(1, rest, 't', mysql))
  await task.write(
    at(2, parent.update({ id: 1, v: 'c' })),
    at(3, kid.create({ id: 8, v: 'd' }), parent.create({ id: 3, v: 'd' })),
    at(4, parent.delete({ id: 1 })),
  )
  await task.write(sourceTable('kid', FIELDS, ['id'], { ...mysql, ts_ms: 6000 }).truncate())
  t.same(await versions('kid'), ['7|a|1|2|∅|x2', '7|c|2|4|x2|x4', '8|d|3|6|x3|∅'])

  const swap = await historyRig(t, `CREATE TABLE t (id int PRIMARY KEY, v text UNIQUE)`)
  await swap.task.write(at(1, source.create({ id: 1, v: 'a' }), source.create({ id: 2, v: 'b' })))
  await swap.task.write(at(2, ...['x', 'a', 'b'].map((v, index) => source.update({ id: 1 + (index % 2), v }))))
  t.equal(swap.task.fallbacks, 1)
  t.same(await swap.versions(), ['1|a|1|2|x1|x2', '1|b|2|∅|x2|∅', '2|b|1|2|x1|x2', '2|a|2|∅|x2|∅'])
})

t.test('a repeated snapshot adds only what differs, and ends what it left out as of its own time', async (t) => {
  for (const mode of ['hard', 'soft']) {
    const { task, versions, rows } = await historyRig(t, T, { 'snapshot.scope': 'whole', 'delete.mode': mode })
    const initial = snapshotOf(
      1,
      range(7).map((id) => ({ id, v: 'a' })),
    )
    await task.write(...initial.slice(0, 2))
    await task.write(...initial.slice(2))
    await task.write(at(2, ...[4, 5, 6, 7].map((id) => source.delete({ id }))))
    await task.write(
      ...snapshotOf(5, [
        { id: 1, v: 'a' },
        { id: 2, v: 'b' },
      ]),
      at(7, source.update({ id: 1, v: 'c' })),
    )
    const expected = ['1|a|1|7|∅|x7', '1|c|7|∅|x7|∅', '2|a|1|5|∅|∅', '2|b|5|∅|∅|∅', '3|a|1|5|∅|∅', '4|a|1|2|∅|x2']
    t.same((await versions()).slice(0, 6), expected, mode)
    if (mode === 'soft') {
      t.same(await rows(`SELECT id, ${second('_deleted_at')} FROM t WHERE id < 5 ORDER BY 1`), [
        '1|∅',
        '2|∅',
        '3|5',
        '4|2',
      ])
    }
    await task.resetOffsets()
    await task.write(...initial)
    t.same((await versions()).slice(0, 6), expected, 'one that is read again adds nothing')
  }
})

t.test('the history follows its columns, and keeps the values of those that go', async (t) => {
  const { task, versions, columns, sql } = await historyRig(t, '', { 'auto.drop': 'true' })
  const write = (time: number, fields: object, row: Struct) =>
    task.write(at(time, sourceTable('t', { id: int32, ...fields }).update({ id: 1, ...row })))
  await task.write(at(1, source.create({ id: 1, v: 'a' }), source.create({ id: 2, v: 'b' })))
  await write(2, { v: text, n: schema('int32', undefined, { defaultValue: 7 }) }, { v: 'a', n: 8 })
  const added = ['1|a|∅|1|2|x1|x2', '1|a|8|2|∅|x2|∅', '2|b|∅|1|2|x1|x2', '2|b|7|2|∅|x2|∅']
  t.same(await versions('t', 'id, v, n'), added, "a new column's default changes every row")
  await write(3, { v: text, n: int64 }, { v: 'a', n: 2n ** 40n })
  await t.rejects(write(4, { w: text, n: int64 }, { w: 'c', n: 1n }), /may be a rename/)
  await sql('ALTER TABLE t RENAME v TO w')
  await task.open()
  await write(4, { w: text, n: int64 }, { w: 'c', n: 1n })
  await write(5, { w: text }, { w: 'd' })
  await write(6, { w: text }, { w: 'e' })
  await task.open()
  await write(7, { w: text, n: text }, { w: 'e', n: 'text' })
  t.same(
    (await versions('t', 'id, w, n_1, n')).map((line) => line.split('|').slice(0, 5).join('|')),
    [
      '1|a|∅|∅|1',
      '1|a|8|∅|2',
      `1|a|${2 ** 40}|∅|3`,
      '1|c|1|∅|4',
      '1|d|∅|∅|5',
      '1|e|∅|∅|6',
      '1|e|∅|text|7',
      '2|b|∅|∅|1',
      '2|b|7|∅|2',
    ],
  )
  t.match(await columns('t_history'), { 1: 'w text', 6: 'n_1 bigint' })
})

t.test('a new key may be one that rows have shared in the past', async (t) => {
  const { task, versions, sql } = await historyRig(t, T)
  await task.write(at(1, source.create({ id: 1, v: 'a' })), at(2, source.create({ id: 2, v: 'a' })))
  await task.write(at(3, source.update({ id: 2, v: 'b' })))
  await sql('ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v)')
  await task.open()
  const byV = sourceTable('t', FIELDS, ['v'])
  await task.write(at(4, byV.update({ id: 2, v: 'b' })))
  await task.write(at(5, byV.delete({ id: 1, v: 'a' })))
  t.same(await versions(), ['1|a|1|5|x1|x5', '2|a|2|3|x2|x3', '2|b|3|4|x3|x4', '2|b|4|∅|x4|∅'])
})

t.test('a partitioned table has one history', async (t) => {
  const ddl = `${T} PARTITION BY LIST (id);
    CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT`
  const { task, versions } = await historyRig(t, ddl, { 'history.tables': 't' })
  const [one, rest] = ['one', 'rest'].map((name) => sourceTable(name, FIELDS))
  await task.write(at(1, one.create({ id: 1 }), rest.create({ id: 2 })), at(2, rest.truncate()))
  t.same(await versions(), ['1|∅|1|∅|x1|∅', '2|∅|1|2|x1|x2'])
})

t.test('what can have no right history is refused by name', async (t) => {
  const cases: [string, (SinkRecord | SinkRecord[])[], RegExp][] = [
    ['', [at(1, sourceTable('log', FIELDS, []).create({ id: 1 }))], /"log" has no key/],
    [T, [source.create({ id: 1 })], /"t" names no transaction/],
    ['CREATE TABLE t_history (id int)', [at(1, source.create({ id: 1 }))], /needs the name .*"t_history"/],
    [
      '',
      [at(1, source.create({ id: 1 })), at(2, sourceTable('t_history', FIELDS).create({ id: 1 }))],
      /needs the name/,
    ],
    ['', [at(1, sourceTable('t', { id: int32, _valid_to: text }).create({ id: 1 }))], /has a column "_valid_to"/],
    [
      '',
      [at(1, ...['a', 'b'].map((end) => sourceTable('n'.repeat(60) + end, FIELDS).create({ id: 1 })))],
      /needs the name/,
    ],
  ]
  for (const [ddl, units, message] of cases) await t.rejects((await historyRig(t, ddl)).task.writeAll(units), message)

  const parse = (config: object) => () => definitions[0].config.parse({ 'connection.url': db.url, ...config })
  t.throws(parse({ 'history.tables': 't' }), /history.tables needs transaction.topic/)
  t.throws(parse({ ...HISTORY, 'history.tables': 'public.*' }), /whole names/)
  t.throws(parse({ ...HISTORY, 'delete.enabled': 'false' }), /needs delete.enabled=true/)
  t.throws(parse({ ...HISTORY, 'truncate.enabled': 'false' }), /needs truncate.enabled=true/)
  t.throws(parse({ ...SOFT, 'insert.mode': 'insert' }), /delete.mode=soft needs insert.mode=upsert/)
})

t.test('retention removes the versions that ended long ago, in small steps', async (t) => {
  const { task, rows, sql } = await historyRig(t, T, { 'history.retention.ms': '3600000' })
  const now = Math.floor(Date.now() / 1000)
  const rewrite = (time: number, count: number) =>
    at(
      time,
      range(count).map((id) => source.update({ id })),
    )
  await task.write(rewrite(1, 5100), rewrite(2, 5100), rewrite(now - 60, 1))
  await sql(`CREATE TABLE steps (rows int);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO steps SELECT count(*) FROM gone; RETURN NULL; END';
    CREATE TRIGGER note AFTER DELETE ON t_history REFERENCING OLD TABLE gone EXECUTE FUNCTION note()`)
  const left = 'SELECT (SELECT count(*) FROM t_history), (SELECT count(*) FROM penstock_checkpoints_commits)'
  await until(() => task.check().then(async () => (await rows(left))[0] === '5101|1'), 'old versions to go')
  t.same(await rows('SELECT * FROM steps'), ['5000', '100'])
})

t.test('a soft delete keeps the row, and an insert revives it', async (t) => {
  const { task, rows, schema: name } = await rig(t, db, '', { config: SOFT })
  const big = sourceTable('t', { ...FIELDS, big: text })
  const all = `SELECT id, v, big, ${second('_deleted_at')} FROM t ORDER BY 1`
  await task.write(
    at(1, ...[1, 2, 3].map((id) => big.create({ id, v: 'a', big: `of ${id}` }))),
    at(2, big.delete({ id: 1 })),
  )
  await task.write(at(3, big.update({ id: 2, v: 'b', big: UNAVAILABLE })), at(4, big.delete({ id: 2 })))
  t.same(await rows(all), ['1|a|of 1|2', '2|b|of 2|4', '3|a|of 3|∅'], 'with its last values')
  await task.write(at(5, big.create({ id: 1, v: 'new' }), big.changeKey({ id: 3 }, { id: 2, big: UNAVAILABLE })))
  t.same(await rows(all), ['1|new|∅|∅', '2|∅|of 3|∅'], 'and so does a row that moves to its key')
  await task.write(at(6, big.delete({ id: 1 })), at(7, big.truncate()), at(8, big.create({ id: 9 })))
  t.same(await rows(all), ['1|new|∅|6', '2|∅|of 3|7', '9|∅|∅|∅'], 'a truncate')
  await t.rejects(task.write(at(9, big.create({ id: 2, big: UNAVAILABLE }))), /no value for "big"/)
  await t.rejects(
    task.write(at(9, sourceTable('u', { id: int32, _deleted_at: text }).create({ id: 1 }))),
    /has a column/,
  )

  const link = sourceTable('link', { id: int32 })
  await task.write(at(9, link.create({ id: 1 })), at(10, link.delete({ id: 1 })))
  t.same(await rows(`SELECT id, ${second('_deleted_at')} FROM link`), ['1|10'], 'with nothing but a key')

  const log = sourceTable('log', FIELDS, [])
  await task.write(at(9, log.create({ id: 1 }), log.create({ id: 1 }), log.create({ id: 1 })))
  await task.write(at(10, log.delete({ id: 1 })), at(11, log.delete({ id: 1 }), log.update({ id: 2 }, { id: 1 })))
  t.same(await rows(`SELECT id, ${second('_deleted_at')} FROM log ORDER BY 2`), ['1|10', '1|11', '2|∅'], 'with no key')

  const original = await freshDatabase(t)
  await original.query(`CREATE SCHEMA ${name}; CREATE TABLE ${name}.t (id int PRIMARY KEY, v text, big text);
    INSERT INTO ${name}.t (id) VALUES (9), (1)`)
  const { stdout } = await penstock(t, ['verify', '--source', original.url, '--copy', db.url]).ended
  t.match(stdout, `${name}.t: 2 rows, 1 missing\n  missing id='1'`, 'verify counts it as gone')
})

t.test('soft deletes outlast a rewind, and are not turned off in silence', async (t) => {
  const { task, newTask, rows, sql } = await rig(t, db, '', { config: SOFT })
  const big = sourceTable('t', { ...FIELDS, big: text })
  const update = at(2, big.update({ id: 1, v: 'b', big: UNAVAILABLE }))
  await task.write(at(1, big.create({ id: 1, big: 'x' }), big.create({ id: 2 }), big.delete({ id: 2 })), update)
  await rewind(task, 3)
  await task.write(update)
  t.same(await rows(`SELECT id, v, big, ${second('_deleted_at')} FROM t ORDER BY 1`), ['1|b|x|∅', '2|∅|∅|1'])
  const hard = newTask({ 'delete.mode': 'hard' })
  await hard.open()
  const { message, hint } = await hard.write(at(3, big.create({ id: 3 }))).catch((error) => error)
  t.match(message, 'keeps its deleted rows')
  await sql(statementsIn(hint)[0])
  await hard.open()
  await hard.write(at(3, big.create({ id: 3 })))
  t.same(await rows('SELECT * FROM t ORDER BY 1'), ['1|b|x', '3|∅|∅'])
})

t.test('offsets that an operator has set tell old transactions from new ones', async (t) => {
  const { task, newTask, versions } = await historyRig(t, T, { 'history.tables': '' })
  const past = ['a', 'b'].map((v, index) => at(index + 1, source.update({ id: 1, v })))
  await task.write(...past)
  await rewind(task, 0)
  const on = newTask(HISTORY)
  await on.open()
  await on.write(...past, at(3, source.create({ id: 2 })), at(5, source.create({ id: 3 })))
  t.same(
    (await versions()).slice(0, 2),
    ['1|b|-Infinity|∅|∅|∅', '2|∅|3|∅|x3|∅'],
    'when it is turned on during a replay',
  )
  await rewind(on, 3)
  on.nextOffset++
  await on.write(at(4, source.create({ id: 4 })))
  t.same((await versions()).at(-1), '4|∅|5.000001|∅|x4|∅', 'and when the last recorded one does not come again')
})

t.test('a soft delete needs no transactions', async (t) => {
  const { task, rows } = await rig(t, db, T, { config: { ...SOFT, 'auto.drop': 'false' }, transactionFormat: null })
  await task.writeAll(range(300).map((id) => source.create({ id, v: 'a' })))
  await task.writeAll(range(300).map((id) => source.delete({ id })))
  await task.writeAll(range(250).map((id) => source.create({ id, v: 'b' })))
  t.same(
    await rows(`SELECT v, count(*), bool_and(_deleted_at > now() - '1 hour'::interval) FROM t GROUP BY 1 ORDER BY 1`),
    ['a|50|t', 'b|250|∅'],
  )
})
