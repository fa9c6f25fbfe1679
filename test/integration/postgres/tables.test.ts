// Table shapes and constraints: whatever way a batch is written, it must end as if applied row by row.
import fc from 'fast-check'
import t from 'tap'
import type { SinkRecord } from '../../../sdk/index.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { MANY, int32, plain, range, schema, sourceTable, text } from './records.ts'
import { rig as replicaRig } from './rig.ts'

const db = await freshDatabase(t)
/** Foreign keys and triggers stay on, as they do for MySQL and for a user who may not turn them off. */
const rig: typeof replicaRig = (t, db, ddl, options = {}) =>
  replicaRig(t, db, ddl, { ...options, config: { 'triggers.fire': 'true', ...options.config } })
const UNAVAILABLE = '__debezium_unavailable_value'

const teams = sourceTable('teams', { id: int32, name: text })
const players = sourceTable('players', { id: int32, team: int32 })
const league = (references = '') => `
  CREATE TABLE teams (id int PRIMARY KEY, name text);
  CREATE TABLE players (id int PRIMARY KEY, team int REFERENCES teams ${references})`

t.test('a delete works with or without a tombstone after it', async (t) => {
  const { task, rows } = await rig(t, db, league(), { transactionFormat: null })
  await task.write(...[7, 8, 9].map((id) => teams.create({ id })))
  const nine = teams.delete({ id: 9 })
  await task.write(teams.delete({ id: 8 }), nine, { ...nine, value: null, valueSchema: null })
  t.same(await rows('SELECT id FROM teams'), ['7'])
  t.same(await rows(`SELECT to_regclass('"shop.public.teams"')`), ['∅'], 'the tombstone made no table')
})

t.test('a truncate removes the rows before it, and older readers keep theirs', async (t) => {
  const { task, rows, schema } = await rig(t, db, league())
  await task.write(teams.create({ id: 0 }))
  const reader = await db.connect()
  await reader.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1')
  await task.write(teams.create({ id: 1 }), teams.truncate(), teams.create({ id: 2 }))
  t.same(await rows('SELECT id FROM teams'), ['2'])
  t.same((await reader.query(`SELECT id FROM ${schema}.teams`)).rows, [{ id: 0 }])
  await reader.query('COMMIT')
})

t.test('one TRUNCATE of a parent and its child works in either order', async (t) => {
  const { task, rows } = await rig(t, db, league())
  await task.write([teams.create({ id: 1 }), players.create({ id: 1, team: 1 })])
  await task.write([teams.truncate(), players.truncate(), teams.create({ id: 1, name: 'new' })])
  t.same(await rows('SELECT name, (SELECT count(*) FROM players) FROM teams'), ['new|0'])
})

for (const count of [1, 10, 300]) {
  t.test(`plain foreign keys stay set-wise with ${count} rows a table`, async (t) => {
    const { task, rows } = await rig(t, db, league())
    const ids = range(count)
    await task.writeAll(ids.flatMap((id) => [teams.create({ id }), players.create({ id, team: id })]))
    await task.writeAll(
      ids.map((id) => [teams.create({ id: -id }), players.update({ id, team: -id }), teams.delete({ id })]),
    )
    t.same(await rows('SELECT count(*), max(team) FROM players'), [`${count}|-1`])
    await task.writeAll(ids.flatMap((id) => [players.delete({ id }), teams.delete({ id: -id })]))
    t.same(await rows('SELECT count(*) FROM teams'), ['0'])
    t.equal(task.fallbacks, 0)
  })
}

t.test('a child that was moved to another parent survives the cascade from its first', async (t) => {
  const { task, rows, sql } = await rig(t, db, `${league('ON DELETE CASCADE')}; ALTER TABLE players ADD note text`)
  await task.write([
    teams.create({ id: 1 }),
    teams.create({ id: 2 }),
    ...range(3).map((id) => players.create({ id, team: 1 })),
  ])
  await sql(`UPDATE players SET note = 'kept'`)
  await task.write([players.update({ id: 1, team: 2 }), teams.delete({ id: 1 }), teams.create({ id: 1 })])
  t.same(await rows('SELECT * FROM players'), ['1|2|kept'], 'and a parent that comes back does not save the others')
})

t.test('a cascade that is added by hand is respected from the next batch on', async (t) => {
  const { task, rows, sql } = await rig(t, db, league().replace('REFERENCES teams', ''))
  await task.write([teams.create({ id: 1 }), players.create({ id: 1, team: 1 }), teams.delete({ id: 5 })])
  await sql('ALTER TABLE players ADD FOREIGN KEY (team) REFERENCES teams ON DELETE CASCADE')
  await task.write([teams.delete({ id: 1 }), teams.create({ id: 1 })])
  t.same(await rows('SELECT count(*) FROM players'), ['0'])
})

for (const chunkSize of [1, 100]) {
  t.test(`a key change is one UPDATE, in chunks of ${chunkSize}`, async (t) => {
    const { task, rows } = await rig(t, db, league('ON UPDATE CASCADE ON DELETE CASCADE'), { chunkSize })
    await task.write([teams.create({ id: 1, name: 'long' }), players.create({ id: 1, team: 1 })])
    await task.write(
      teams.changeKey({ id: 1 }, { id: 2, name: UNAVAILABLE }),
      teams.changeKey({ id: 8 }, { id: 9, name: 'unseen' }),
    )
    t.same(await rows('SELECT * FROM teams ORDER BY id'), ['2|long', '9|unseen'])
    t.same(await rows('SELECT * FROM players'), ['1|2'])
  })
}

t.test("an update of the target's key is a move, though the record's key is another", async (t) => {
  const { task, rows } = await rig(t, db, 'CREATE TABLE teams (id int, name text PRIMARY KEY)')
  await task.write(teams.create({ id: 1, name: 'a' }), teams.update({ id: 1, name: 'b' }, { id: 1, name: 'a' }))
  t.same(await rows('SELECT * FROM teams'), ['1|b'])
})

t.test('a unique swap keeps the step that made it legal', async (t) => {
  const { task, rows } = await rig(t, db, 'CREATE TABLE teams (id int PRIMARY KEY, name text UNIQUE)')
  await task.write(teams.create({ id: 1, name: 'A' }), teams.create({ id: 2, name: 'B' }))
  await task.write(
    teams.update({ id: 1, name: 'X' }),
    teams.update({ id: 2, name: 'A' }),
    teams.update({ id: 1, name: 'B' }),
  )
  t.same(await rows('SELECT * FROM teams ORDER BY id'), ['1|B', '2|A'])
})

t.test('rows that one source statement wrote in no useful order', async (t) => {
  const nodes = sourceTable('nodes', { id: int32, next: int32, rank: int32 })
  const { task, rows } = await rig(
    t,
    db,
    'CREATE TABLE nodes (id int PRIMARY KEY, next int REFERENCES nodes, rank int UNIQUE)',
  )
  await task.write([
    nodes.create({ id: 1, rank: 1 }),
    nodes.create({ id: 2, rank: 2 }),
    nodes.create({ id: 3, rank: 3 }),
  ])
  await task.write([
    ...[nodes.update({ id: 1, rank: 9 }), nodes.update({ id: 2, rank: 1 }), nodes.update({ id: 1, rank: 2 })],
    ...[
      nodes.create({ id: 4, next: 5 }),
      nodes.update({ id: 4, next: 5, rank: 4 }),
      nodes.create({ id: 5, next: 6 }),
      nodes.create({ id: 6 }),
    ],
    ...[nodes.create({ id: 7, next: 8 }), nodes.create({ id: 8, next: 7 })],
  ])
  t.equal(task.fallbacks, 1)
  t.same(await rows('SELECT * FROM nodes ORDER BY id'), [
    '1|∅|2',
    '2|∅|1',
    '3|∅|3',
    '4|5|4',
    '5|6|∅',
    '6|∅|∅',
    '7|8|∅',
    '8|7|∅',
  ])
})

t.test('deferrable constraints are checked at the end of each source transaction', async (t) => {
  const ddl = `${league('DEFERRABLE')}; ALTER TABLE teams ADD UNIQUE (name) DEFERRABLE`
  const { task, rows } = await rig(t, db, ddl, { tolerant: true })
  await task.write(
    [players.create({ id: 1, team: 1 }), teams.create({ id: 1, name: 'A' }), teams.create({ id: 2, name: 'B' })],
    [teams.create({ id: 3 }), players.create({ id: 2, team: 99 })],
    [teams.update({ id: 1, name: 'B' }), teams.update({ id: 2, name: 'A' })],
  )
  t.same(await rows('SELECT * FROM teams ORDER BY id'), ['1|B', '2|A'])
  t.match(task.rejected, [{ offset: 4, message: /players_team_fkey.*23503/ }])
})

const [staff, desks] = [
  sourceTable('staff', { id: int32, boss: int32, desk: int32 }),
  sourceTable('desks', { id: int32, owner: int32 }),
]
const OFFICE = `${league()};
  CREATE TABLE staff (id int PRIMARY KEY, boss int REFERENCES staff, desk int NOT NULL);
  CREATE TABLE desks (id int PRIMARY KEY, owner int NOT NULL REFERENCES staff);
  ALTER TABLE staff ADD FOREIGN KEY (desk) REFERENCES desks`
const officeSnapshot = (count: number) =>
  range(count).flatMap((id) => [
    players.read({ id, team: 1 }),
    staff.read({ id, boss: (id % count) + 1, desk: count + 1 - id }),
    desks.read({ id, owner: id }),
  ])
const OFFICE_COUNTS =
  'SELECT (SELECT count(*) FROM players), (SELECT count(*) FROM staff), (SELECT count(*) FROM desks)'

for (const count of [2, 20_000]) {
  t.test(`a snapshot of ${count} rows a table goes into foreign keys that form cycles`, async (t) => {
    const { task, rows } = await rig(t, db, OFFICE)
    await task.writeAll([...officeSnapshot(count), desks.read({ id: 1, owner: 2 }), teams.read({ id: 1 })])
    t.same(await rows(OFFICE_COUNTS), [`${count}|${count}|${count}`])
    t.same(await rows('SELECT owner FROM desks WHERE id = 1'), ['2'], 'a row that was read again counts')
    t.equal(task.fallbacks, 0)
  })
}

t.test('the orphans of a snapshot are rejected alone', async (t) => {
  const { task, rows } = await rig(t, db, OFFICE, { tolerant: true, chunkSize: 7 })
  await task.write(
    ...officeSnapshot(10),
    players.read({ id: 50, team: 9 }),
    desks.read({ id: 50, owner: 99 }),
    teams.read({ id: 1 }),
  )
  t.same(await rows(OFFICE_COUNTS), ['10|10|10'])
  t.same(
    task.rejected.map(({ offset }) => offset),
    [30, 31],
  )
})

t.test('triggers see every change once, in order', async (t) => {
  const { task, rows } = await rig(
    t,
    db,
    `${league()};
    CREATE TABLE audit (n serial, what text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      INSERT INTO audit (what) VALUES (concat_ws(' ', TG_OP, NEW.name, (SELECT count(*) FROM players)));
      RETURN coalesce(NEW, OLD); END $$;
    CREATE TRIGGER note BEFORE INSERT OR UPDATE OR DELETE ON teams FOR EACH ROW EXECUTE FUNCTION note()`,
  )
  await task.write(
    teams.create({ id: 1, name: 'a' }),
    players.create({ id: 1 }),
    teams.update({ id: 1, name: 'b' }),
    teams.delete({ id: 1 }),
  )
  t.same(await rows('SELECT what FROM audit ORDER BY n'), ['INSERT a 0', 'UPDATE b 1', 'DELETE 1'])
})

t.test('a table with no key changes one of its like rows, whatever their types', async (t) => {
  const log = sourceTable('log', { at: text, doc: text, score: schema('float64') }, [])
  const ddl = `CREATE TABLE log (at char(4), doc json, score numeric(4,1)) PARTITION BY LIST (at);
    CREATE TABLE log_a PARTITION OF log FOR VALUES IN ('a'); CREATE TABLE log_rest PARTITION OF log DEFAULT`
  const { task, rows } = await rig(t, db, ddl)
  const [a, b] = [{ at: 'a', doc: '{"x": 1}', score: 1.2 }, { at: 'b' }]
  await task.write([log.create(a), log.create(a), log.create(a), log.create(b), log.create(b)])
  await task.write([log.update({ ...a, at: 'c' }, a), log.delete(a), log.delete(b)])
  t.same(await rows('SELECT * FROM log ORDER BY at'), ['a   |{"x": 1}|1.2', 'b   |∅|∅', 'c   |{"x": 1}|1.2'])
  await t.rejects(task.write(log.update(a)), { name: 'BadRecordError', message: /REPLICA IDENTITY FULL/ })
})

for (const count of [2, 100]) {
  t.test(`identity and generated columns, ${count} rows at a time`, async (t) => {
    const items = sourceTable('items', { id: int32, serial: int32, name: text, loud: text })
    const { task, rows } = await rig(
      t,
      db,
      `CREATE TABLE items (
      id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, serial int GENERATED ALWAYS AS IDENTITY,
      name text, loud text GENERATED ALWAYS AS (upper(name)) STORED, own text DEFAULT 'mine')`,
    )
    await task.writeAll(range(count, 10).map((id) => items.create({ id, serial: -id, name: 'a', loud: 'A' })))
    await task.writeAll(range(count, 10).map((id) => items.update({ id, serial: -id, name: 'b', loud: 'B' })))
    await task.write(items.changeKey({ id: 10 }, { id: 5, serial: -10, name: UNAVAILABLE }))
    t.same(await rows('SELECT * FROM items WHERE id < 12 ORDER BY id'), ['5|-10|b|B|mine', '11|-11|b|B|mine'])
  })

  t.test(`a partitioned table, ${count} rows at a time`, async (t) => {
    const { task, rows } = await rig(
      t,
      db,
      `CREATE TABLE teams (id int PRIMARY KEY, name text) PARTITION BY HASH (id);
      ${[0, 1].map((n) => `CREATE TABLE teams_${n} PARTITION OF teams FOR VALUES WITH (MODULUS 2, REMAINDER ${n})`).join(';')}`,
    )
    await task.writeAll(range(count).map((id) => teams.create({ id, name: 'a' })))
    await task.writeAll(range(count).map((id) => teams.update({ id, name: 'b' })))
    await task.writeAll(range(count).map((id) => teams.changeKey({ id }, { id: -id, name: UNAVAILABLE })))
    t.same(await rows('SELECT name, count(*), max(id) FROM teams GROUP BY name'), [`b|${count}|-1`])
  })
}

t.test('a table of 1,500 columns', async (t) => {
  const names = range(1499).map((n) => `c${n}`)
  const wide = sourceTable('wide', { id: int32, ...Object.fromEntries(names.map((name) => [name, int32])) })
  const row = (id: number, value: number) => ({ id, ...Object.fromEntries(names.map((name) => [name, value])) })
  const { task, rows } = await rig(t, db, '')
  await task.writeAll(range(MANY).map((id) => wide.create(row(id, 1))))
  await task.writeAll(range(10).map((id) => wide.update(row(id, 2))))
  await task.write(wide.update(row(11, 2)), wide.changeKey({ id: MANY }, row(MANY + 1, 2)))
  t.same(await rows('SELECT count(*), sum(c1499), max(id) FROM wide'), [`${MANY}|${MANY + 12}|${MANY + 1}`])
})

t.test('keys that are equal though spelled differently keep their order', async (t) => {
  await db.query('CREATE EXTENSION IF NOT EXISTS citext')
  const user = (id: string, value: object | null) => plain('users', value, { key: { id } })
  const { task, rows } = await rig(t, db, 'CREATE TABLE users (id citext PRIMARY KEY)')
  await task.write(user('ann', {}), user('ANN', null), user('bob', {}))
  t.same(await rows('SELECT id FROM users'), ['bob'])
})

t.test('a wrong guess about which rows exist costs nothing but time', async (t) => {
  const { task, rows } = await rig(t, db, `${league()}; INSERT INTO teams VALUES (50, 'was there')`)
  await task.writeAll(range(MANY).map((id) => teams.create({ id, name: 'a' })))
  await task.writeAll(range(MANY).map((id) => players.update({ id, team: id })))
  t.same(await rows(`SELECT count(*) FROM players JOIN teams ON teams.id = team WHERE name = 'a'`), [`${MANY}`])
  t.equal(task.fallbacks, 0)
})

t.test("a table's few updated and created rows go together, the updates first", async (t) => {
  const { task, rows } = await rig(t, db, `${league()}; ALTER TABLE teams ADD UNIQUE (name)`)
  await task.writeAll(range(20).map((id) => teams.create({ id, name: `old ${id}` })))
  await task.writeAll([
    ...range(20).map((id) => teams.update({ id, name: `new ${id}` })),
    ...range(20).flatMap((id) => [
      teams.create({ id: 20 + id, name: `old ${id}` }),
      players.create({ id, team: 20 + id }),
    ]),
  ])
  t.same(await rows(`SELECT left(name, 3), min(id), max(id) FROM teams GROUP BY 1 ORDER BY 1`), [
    'new|1|20',
    'old|21|40',
  ])
  t.same(await rows('SELECT count(*) FROM players'), ['20'])
  t.equal(task.fallbacks, 0)
})

t.test(
  'tables that are asked about at once each get their own answer, even beside a name that is refused',
  async (t) => {
    const names = range(120).map((n) => `t${n}`)
    const { task } = await rig(t, db, names.map((name) => `CREATE TABLE ${name} (of_${name} int)`).join(';'))
    const ask = (name: string) => task.sink.plan({ table: { schema: null, name } }, new AbortController().signal)
    const [refused, ...answers] = await Promise.allSettled(['zero\0', ...names].map(ask))
    t.equal(refused.status, 'rejected')
    t.same(
      answers.map(({ value }) => value.columns[0].name),
      names.map((name) => `of_${name}`),
    )
  },
)

t.test('a table that changes between its plan and its first write is written as it is by then', async (t) => {
  const { task, rows, sql } = await rig(t, db, league())
  await task.encode(teams.create({ id: 1, name: 'a' }))
  await sql('ALTER TABLE teams DROP COLUMN name')
  await task.write(teams.create({ id: 1, name: 'a' }))
  t.same(await rows('SELECT id, name FROM teams'), ['1|a'])
})

t.test('a fault in a part of a batch that was sent ahead is not missed', async (t) => {
  const ids = range(17_000)
  const { task, rows } = await rig(t, db, `${league()}; ALTER TABLE players ADD CHECK (team <> 7)`, { tolerant: true })
  await rows(`INSERT INTO teams SELECT id, 'a' FROM generate_series(0, 17000) id WHERE id <> 5`)
  await task.writeAll(ids.map((id) => teams.update({ id, name: 'b' })))
  t.same(await rows(`SELECT count(*) FROM teams WHERE name = 'b'`), ['17000'], 'the row that an update missed is there')
  await task.writeAll(ids.map((id) => players.create({ id, team: id })))
  t.same(await rows('SELECT count(*) FROM players'), ['16999'])
  t.equal(task.rejected.length, 1)
})

t.test('plain records find their key in the value, the key, or nowhere', async (t) => {
  const ddl = `CREATE TABLE bare (id text PRIMARY KEY, n int); CREATE TABLE pair (a int, b int, n int, PRIMARY KEY (a, b));
    CREATE TABLE log (id serial PRIMARY KEY, n int); CREATE TABLE loose (k int, n int); CREATE VIEW viewed AS SELECT * FROM loose`
  const { task, rows } = await rig(t, db, ddl, {
    transactionFormat: null,
    config: { 'primary.key.fields': 'viewed:k' },
  })
  await task.writeAll(
    [1n, 2n].flatMap((n) => [
      plain('bare', { n }, { key: 'x' }),
      plain('bare', { n }, { key: 'y' }),
      plain('pair', { a: 1n, n }, { key: { b: 2n } }),
      plain('log', { n }, { key: 'user-5' }),
      plain('viewed', { k: 1n, n }),
    ]),
  )
  await task.write(plain('bare', null, { key: 'y' }), plain('log', null))
  t.same(await rows('SELECT * FROM bare'), ['x|2'])
  t.same(await rows('SELECT * FROM pair'), ['1|2|2'])
  t.same(await rows('SELECT * FROM log ORDER BY id'), ['1|1', '2|2'])
  t.same(await rows('SELECT * FROM loose'), ['1|2'])
  await t.rejects(task.write(plain('bare', { id: null, n: 1n })), {
    name: 'BadRecordError',
    message: /key \("id"\) holds a null/,
  })
})

t.test('any history ends as the source did, however it is cut into batches', async (t) => {
  const parents = sourceTable('parents', { id: int32, tag: int32, body: text })
  const children = sourceTable('children', { id: int32, parent: int32 })
  const number = fc.integer({ min: 1, max: 80 })
  const moves = fc.array(fc.tuple(fc.integer({ min: 0, max: 11 }), number, number), {
    minLength: 50,
    maxLength: 900,
    size: 'max',
  })
  const shapes = fc.record({
    fires: fc.constantFrom('true', 'false'),
    unique: fc.constantFrom('', 'UNIQUE'),
    action: fc.constantFrom('', 'ON DELETE CASCADE ON UPDATE CASCADE'),
  })
  const { newTask, rows, sql } = await rig(t, db, '')
  const property = fc.asyncProperty(
    moves,
    shapes,
    fc.constantFrom(3, 40, 1000),
    async (moves, { fires, unique, action }, batchSize) => {
      await sql(`DROP TABLE IF EXISTS children, parents; CREATE TABLE parents (id int PRIMARY KEY, tag int ${unique}, body text NOT NULL);
      CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents ${action});
      DELETE FROM penstock_checkpoints_tables`)
      const [stored, parentOf] = [new Map<number, { tag: number; body: string }>(), new Map<number, number>()]
      const childrenOf = (id: number) => [...parentOf].filter(([, parent]) => parent === id).map(([child]) => child)
      const transactions = moves.map(([kind, id, other], step): SinkRecord[] => {
        const row = stored.get(id)
        const isTagFree = ![...stored.values()].some(({ tag }) => tag === other)
        if (kind < 5 && isTagFree) {
          const body = row && kind < 3 ? UNAVAILABLE : `body\t${step} "\\`
          stored.set(id, { tag: other, body: body === UNAVAILABLE ? row!.body : body })
          return [(row ? parents.update : parents.create)({ id, tag: other, body })]
        }
        if (kind >= 5 && kind < 9 && row) {
          const event = (parentOf.has(other) ? children.update : children.create)({ id: other, parent: id })
          parentOf.set(other, id)
          return [event]
        }
        if (kind === 9) return parentOf.delete(id) ? [children.delete({ id })] : []
        if (kind === 10 && stored.delete(id)) {
          return [
            parents.delete({ id }),
            ...childrenOf(id).map((child) => (parentOf.delete(child), children.delete({ id: child }))),
          ]
        }
        if (kind !== 11 || !row || stored.has(other) || (action === '' && childrenOf(id).length > 0)) return []
        stored.set(other, row).delete(id)
        const followers = childrenOf(id).map(
          (child) => (parentOf.set(child, other), children.update({ id: child, parent: other })),
        )
        return [...parents.changeKey({ id }, { id: other, tag: row.tag, body: UNAVAILABLE }), ...followers]
      })
      const task = newTask({ 'triggers.fire': fires }, { chunkSize: 97 })
      await task.open()
      for (let start = 0; start < transactions.length; start += batchSize)
        await task.writeAll(transactions.slice(start, start + batchSize))
      await task.sink.close()
      const byId = <Entry>(entries: Map<number, Entry>) => [...entries].sort(([one], [other]) => one - other)
      const actual = [await rows('SELECT * FROM parents ORDER BY id'), await rows('SELECT * FROM children ORDER BY id')]
      const expected = [
        byId(stored).map(([id, { tag, body }]) => `${id}|${tag}|${body}`),
        byId(parentOf).map((pair) => pair.join('|')),
      ]
      return JSON.stringify(actual) === JSON.stringify(expected)
    },
  )
  await t.resolves(fc.assert(property, { seed: 4, numRuns: 24, endOnFailure: true }))
})

t.test('a row with no key is not doubled when the target has already cascaded its update', async (t) => {
  const { task, rows } = await rig(
    t,
    db,
    `CREATE TABLE teams (id int PRIMARY KEY, name text); INSERT INTO teams VALUES (1), (2);
    CREATE TABLE games (host int REFERENCES teams ON DELETE SET NULL ON UPDATE CASCADE,
      winner int REFERENCES teams ON DELETE SET NULL ON UPDATE CASCADE, note text);
    INSERT INTO games VALUES (1, 1, 'a'), (2, NULL, 'b')`,
  )
  const games = sourceTable('games', { host: int32, winner: int32, note: text }, [])
  await task.write(
    [
      teams.delete({ id: 1 }),
      games.update({ winner: 1, note: 'a' }, { host: 1, winner: 1, note: 'a' }),
      games.update({ note: 'a' }, { winner: 1, note: 'a' }),
    ],
    [...teams.changeKey({ id: 2 }, { id: 3 }), games.update({ host: 3, note: 'b' }, { host: 2, note: 'b' })],
  )
  t.same(await rows('SELECT * FROM games ORDER BY note'), ['∅|∅|a', '3|∅|b'])
  await task.write(games.update({ host: 3, note: 'a' }, { note: 'a' }), games.update({ note: 'd' }, { note: 'c' }))
  t.same(await rows('SELECT * FROM games ORDER BY note'), ['3|∅|a', '3|∅|b', '∅|∅|d'], 'other updates are as ever')
})

for (const [rule, columns] of Object.entries({
  check: 'body text CHECK (body IS NOT NULL OR title IS NULL)',
  domain: 'body filled',
  'generated column': 'body text, size int GENERATED ALWAYS AS (length(body)) STORED NOT NULL',
})) {
  t.test(`an update that leaves a value out is held to a ${rule} with the stored value`, async (t) => {
    const { task, rows } = await rig(
      t,
      db,
      `CREATE DOMAIN filled AS text NOT NULL; CREATE TABLE notes (id int PRIMARY KEY, title text, ${columns})`,
    )
    const notes = sourceTable('notes', { id: int32, title: text, body: text })
    await task.write(notes.create({ id: 1, title: 'old', body: 'long' }))
    await task.write(notes.update({ id: 1, title: 'new', body: UNAVAILABLE }))
    t.same(await rows('SELECT title, body FROM notes'), ['new|long'])
  })
}

t.test('a key change that cannot keep its TOAST values is refused', async (t) => {
  const { task, newTask, rows } = await rig(t, db, league())
  const renumbered = (from: number) => teams.changeKey({ id: from }, { id: from + 1, name: UNAVAILABLE })
  await task.write(teams.create({ id: 1, name: 'long' }), renumbered(1))
  t.same([await rows('SELECT * FROM teams'), task.warnings], [['2|long'], []])
  const unordered = newTask({}, { transactionFormat: null })
  await unordered.open()
  await t.rejects(unordered.write(...renumbered(2)), { message: /"name".*teams/, hint: /transaction\.topic/ })
  t.same(await rows('SELECT * FROM teams'), ['2|long'])
})
