// A database's ordinary life, through real Debezium. Each case has a schema and a copy of its own, and all share a source.
import t, { type Test } from 'tap'
import { inSchema, newCopy, newSource, statementsIn, type Copy } from '../support/mirror.ts'
import { startWorker } from '../support/worker.ts'

interface Case {
  /** Besides `t`, unless it makes its own. */
  before?: string
  dumped?: true
  /** Each is a transaction at the source. */
  acts: string[]
  /** The task must stop like this. It must then go on to an equal copy once the hint's first statement has been run. */
  stops?: RegExp
  /** Run on the copy after that statement, or with `instead` in its place. */
  cure?: string
  instead?: true
}

const T = `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')`
const SHIFTABLE = `CREATE TABLE t (id int PRIMARY KEY DEFERRABLE, v text); ALTER TABLE t REPLICA IDENTITY FULL;
  INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'b'), (4, 'b')`
const SHIFTS = ['UPDATE t SET id = id + 1', 'UPDATE t SET id = 7 - id', 'UPDATE t SET id = id - 1']
const THIRD = `INSERT INTO t (id) VALUES (3)`

const CASES: Record<string, Case> = {
  'triggers, rules and cascades do not run again': {
    dumped: true,
    before: `CREATE TABLE total (id int PRIMARY KEY, amount int); CREATE TABLE audit (id serial PRIMARY KEY, what text);
      CREATE TABLE entry (id int PRIMARY KEY, amount int, t int REFERENCES t ON DELETE CASCADE);
      CREATE FUNCTION book() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
        UPDATE total SET amount = amount + NEW.amount; INSERT INTO audit (what) VALUES ('booked'); RETURN NEW; END $$;
      CREATE TRIGGER book AFTER INSERT ON entry FOR EACH ROW EXECUTE FUNCTION book();
      CREATE RULE noted AS ON DELETE TO t DO ALSO INSERT INTO audit (what) VALUES ('deleted');
      INSERT INTO total VALUES (1, 0); INSERT INTO entry VALUES (1, 5, 1)`,
    acts: ['INSERT INTO entry VALUES (2, 100, 2)', 'DELETE FROM t WHERE id = 1'],
  },
  'an added column brings its default': {
    acts: [
      `ALTER TABLE t ADD tier text NOT NULL DEFAULT 'free', ADD n int NOT NULL DEFAULT 0, ADD ok boolean DEFAULT false,
        ADD price numeric(6,2) DEFAULT 1.5, ADD day date DEFAULT '2031-01-01', ADD note text`,
      THIRD,
    ],
  },
  'a delete is enough to bring it': { acts: [`ALTER TABLE t ADD n int DEFAULT 7`, 'DELETE FROM t WHERE id = 1'] },
  'a default that is a function is not filled in': {
    acts: [`ALTER TABLE t ADD made timestamptz DEFAULT to_timestamp(99)`, THIRD],
    stops: /new column "made"/,
    instead: true,
    cure: 'ALTER TABLE t ADD made timestamptz DEFAULT to_timestamp(99)',
  },
  'nor is one that Debezium never sends': {
    acts: [`ALTER TABLE t ADD tags text[] DEFAULT '{new}'`, `INSERT INTO t VALUES (3, 'c', NULL)`],
    stops: /new column "tags"/,
    instead: true,
    cure: `ALTER TABLE t ADD tags text[] DEFAULT '{new}'`,
  },
  'nor is the text of a cast': {
    acts: ['ALTER TABLE t ADD code text DEFAULT 5::text', THIRD],
    stops: /new column "code"/,
    instead: true,
    cure: `ALTER TABLE t ADD code text DEFAULT '5'`,
  },
  'nor is a sequence': {
    acts: ['ALTER TABLE t ADD n serial', THIRD],
    stops: /new column "n"/,
    instead: true,
    cure: 'ALTER TABLE t ADD n int; UPDATE t SET n = id',
  },
  'a date becomes a timestamp': {
    before: `ALTER TABLE t ADD d date DEFAULT '2030-05-05'`,
    acts: ['ALTER TABLE t ALTER d TYPE timestamp', `INSERT INTO t VALUES (3, 'c', '2031-01-01 15:30')`],
    stops: /"d"/,
  },
  'a decimal loses digits': {
    before: 'ALTER TABLE t ADD n numeric(8,4) DEFAULT 1.2345',
    acts: ['ALTER TABLE t ALTER n TYPE numeric(8,2)', THIRD],
    stops: /has converted its rows/,
  },
  'columns grow': {
    dumped: true,
    before: 'ALTER TABLE t ADD code varchar(3), ADD n int, ADD at timestamptz(0), ADD m numeric(4,1)',
    acts: [
      'ALTER TABLE t ALTER code TYPE varchar(20), ALTER n TYPE bigint, ALTER at TYPE timestamptz, ALTER m TYPE numeric(9,3)',
      `INSERT INTO t VALUES (3, 'c', 'abcdefgh', 5000000000, '2031-01-01 10:00:00.25Z', 12345.678)`,
    ],
  },
  'the key grows': {
    before: 'ALTER TABLE t ADD tenant int NOT NULL DEFAULT 1',
    acts: ['ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (tenant, id)', `INSERT INTO t VALUES (1, 'c', 2)`],
    stops: /primary key \("id"\), but its source's is/,
  },
  'the key shrinks': {
    before: 'ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, v)',
    acts: ['ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id)', `UPDATE t SET v = 'x' WHERE id = 1`],
    stops: /but its source's is \("id"\)/,
  },
  'two columns swap their names': {
    before: `ALTER TABLE t ADD w text DEFAULT 'w'`,
    acts: [
      THIRD,
      'ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v; ALTER TABLE t RENAME x TO w',
      'INSERT INTO t (id) VALUES (4)',
    ],
    stops: /no longer the column that it was/,
    instead: true,
    cure: 'ALTER TABLE t RENAME v TO x; ALTER TABLE t RENAME w TO v; ALTER TABLE t RENAME x TO w',
  },
  'a column is renamed': {
    acts: [`UPDATE t SET v = 'x' WHERE id = 1`, 'ALTER TABLE t RENAME v TO w', `INSERT INTO t VALUES (3, 'c')`],
    stops: /may be a rename/,
  },
  'a column is renamed in the middle of a transaction': {
    acts: [`UPDATE t SET v = 'x' WHERE id = 1; ALTER TABLE t RENAME v TO w; INSERT INTO t VALUES (3, 'c')`],
    stops: /may be a rename/,
  },
  'a new column takes the name of one that was renamed': {
    acts: [THIRD, 'ALTER TABLE t RENAME v TO old; ALTER TABLE t ADD v int', 'INSERT INTO t (id) VALUES (4)'],
    stops: /no longer the column that it was/,
  },
  'a column that was NOT NULL is dropped, and another allows nulls': {
    dumped: true,
    before: 'ALTER TABLE t ALTER v SET NOT NULL, ADD n int NOT NULL DEFAULT 1',
    acts: ['ALTER TABLE t DROP v, ALTER n DROP NOT NULL', 'INSERT INTO t VALUES (3, NULL)'],
  },
  'a column is dropped and comes back': {
    dumped: true,
    acts: [
      THIRD,
      'ALTER TABLE t DROP v',
      'INSERT INTO t VALUES (4)',
      'ALTER TABLE t ADD v text',
      'INSERT INTO t VALUES (5)',
    ],
    stops: /from its source again/,
  },
  'an enum gets a label': {
    dumped: true,
    before: `CREATE TYPE mood AS ENUM ('good'); ALTER TABLE t ADD m mood`,
    acts: [`ALTER TYPE mood ADD VALUE 'bad'`, `INSERT INTO t VALUES (3, 'c', 'bad')`],
    stops: /no such label/,
  },
  'a label is renamed': {
    dumped: true,
    before: `CREATE TYPE mood AS ENUM ('good'); ALTER TABLE t ADD m mood DEFAULT 'good'`,
    acts: [`ALTER TYPE mood RENAME VALUE 'good' TO 'well'`, THIRD],
    stops: /no such label/,
    instead: true,
    cure: `ALTER TYPE mood RENAME VALUE 'good' TO 'well'`,
  },
  'a string of bits grows': {
    dumped: true,
    before: `ALTER TABLE t ADD flags bit(2) DEFAULT '01'`,
    acts: ['ALTER TABLE t ALTER flags TYPE bit(4) USING flags::bit(4)', `INSERT INTO t VALUES (3, 'c', '0001')`],
    stops: /"flags"/,
  },
  "a partition's own trigger for statements does not run again": {
    dumped: true,
    before: `CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE rest PARTITION OF p DEFAULT;
      CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$ BEGIN
        UPDATE t SET v = v || '+'; RETURN NULL; END $$;
      CREATE TRIGGER note AFTER INSERT OR DELETE OR TRUNCATE ON rest EXECUTE FUNCTION note()`,
    acts: ['INSERT INTO p VALUES (1), (2)', 'TRUNCATE rest', 'INSERT INTO p VALUES (3)'],
  },
  'the parts of a key swap': {
    dumped: true,
    before: `CREATE TABLE pair (a text, b text, PRIMARY KEY (a, b) DEFERRABLE); ALTER TABLE pair REPLICA IDENTITY FULL;
      INSERT INTO pair VALUES ('x', 'y'), ('y', 'x'), ('x', 'z')`,
    acts: ['UPDATE pair SET a = b, b = a'],
  },
  'keys shift and swap in a dumped copy': {
    dumped: true,
    before: SHIFTABLE,
    acts: [
      ...SHIFTS,
      `SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (1, 'new'); DELETE FROM t WHERE id = 1 AND v <> 'new'`,
    ],
  },
  'keys shift and swap in a table that the sink made': { before: SHIFTABLE, acts: SHIFTS },
  'unique values swap': {
    dumped: true,
    before: 'ALTER TABLE t ADD UNIQUE (v) DEFERRABLE',
    acts: [`UPDATE t SET v = CASE v WHEN 'a' THEN 'b' ELSE 'a' END`],
  },
  'a generated column is not left stale': {
    before: 'ALTER TABLE t ADD n int DEFAULT 1, ADD twice int GENERATED ALWAYS AS (n * 2) STORED',
    acts: ['UPDATE t SET n = 5 WHERE id = 1'],
    stops: /"twice" in the snapshot, but not in the changes/,
    cure: 'ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED',
  },
  'json keeps its text, and names their capitals': {
    before: 'CREATE TABLE "DOCS" ("ID" int PRIMARY KEY, doc json)',
    acts: [String.raw`INSERT INTO "DOCS" VALUES (1, '{"a":"x\u0000y"}'), (2, '{"b":"\ud800",  "b":1}')`],
  },
  'partitions are written one by one': {
    dumped: true,
    before: `CREATE TABLE p (id int PRIMARY KEY, v text) PARTITION BY RANGE (id); INSERT INTO t VALUES (9, 'z');
      CREATE TABLE low PARTITION OF p FOR VALUES FROM (0) TO (5); CREATE TABLE high PARTITION OF p DEFAULT`,
    acts: ['INSERT INTO p SELECT * FROM t', 'UPDATE p SET id = 7 WHERE id = 1', 'TRUNCATE low'],
  },
}

const SNAPSHOTTED = `${T}; CREATE TABLE log (line text); ALTER TABLE log REPLICA IDENTITY FULL; INSERT INTO log VALUES ('x'), ('x')`

async function endsEqual(t: Test, copy: Copy) {
  t.equal(await copy.settle(), undefined, 'the task runs')
  t.same(await copy.differences(), [], 'the copy equals its source')
}

const [source, worker] = [await newSource(t), await startWorker(t)]
const prepare = async (schemas: string[], sql: string, dumped: boolean) => {
  for (const schema of schemas) await inSchema(source.db, schema, `CREATE SCHEMA IF NOT EXISTS ${schema}; ${sql}`)
  const copy = await newCopy(t, source, schemas)
  if (dumped) await copy.dump()
  return copy
}
const copies: Copy[] = []
for (const [index, { before = '', dumped = false }] of Object.values(CASES).entries()) {
  copies.push(await prepare([`s${index}`], before === SHIFTABLE ? before : `${T}; ${before}`, dumped))
}
const twins = await prepare(['public', 'sales'], T, true)
const [keyless, keyed] = [await prepare(['keyless'], SNAPSHOTTED, false), await prepare(['keyed'], T, false)]
const related = await prepare(['related'], `${T}; CREATE TABLE kid (id int PRIMARY KEY, t int REFERENCES t)`, true)
const twinned = await prepare(['twinned'], SHIFTABLE, false)
await source.start(t)

// A snapshot holds up the stream for all, so those cases come last, one at a time.
t.jobs = 6
const ordinary = Object.entries(CASES).map(([name, { acts, stops, cure, instead }], index) =>
  t.test(name, async (t) => {
    const [copy, schema] = [copies[index]!, `s${index}`]
    await copy.start(t, worker)
    await endsEqual(t, copy)
    for (const sql of acts) await inSchema(source.db, schema, sql)
    if (stops) {
      const trace = (await copy.settle()) ?? ''
      t.match(trace, stops)
      t.notMatch(trace, /errors\.tolerance/)
      await inSchema(copy.db, schema, [instead ? '' : statementsIn(trace)[0], cure].join(';'))
      await copy.restart()
    }
    await endsEqual(t, copy)
  }),
)
await Promise.all(ordinary)
t.jobs = 1

await t.test('tables of one name stay in their own schemas', async (t) => {
  await twins.start(t, worker)
  await source.db.query(`UPDATE sales.t SET v = 'sold'; DELETE FROM public.t WHERE id = 1`)
  await endsEqual(t, twins)
})

await t.test('with no transaction topic, a second row under a deferred key is a stop', async (t) => {
  await twinned.start(t, worker, { 'transaction.topic': '' })
  await source.until(async () => (await twinned.differences()).length === 0, 'the snapshot')
  const dedupe = 'DELETE FROM t WHERE ctid = (SELECT max(ctid) FROM t WHERE id = 1)'
  await inSchema(source.db, 'twinned', `SET CONSTRAINTS ALL DEFERRED; INSERT INTO t VALUES (1, 'a'); ${dedupe}`)
  t.match(await twinned.failure(), /Two rows of "twinned"."t" shared a key/)
})

await t.test('a repeated snapshot asks what it covers, and is then followed', async (t) => {
  for (const copy of [keyless, keyed]) await copy.start(t, worker)
  for (const copy of [keyless, keyed]) {
    await endsEqual(t, copy)
    await inSchema(copy.db, copy.schemas[0]!, `INSERT INTO t VALUES (9, 'stale')`)
  }
  await source.signalSnapshot('blocking', ['keyless.t', 'keyless.log', 'keyed.t'])
  t.match(
    await keyless.failure(),
    /snapshot\.scope=whole[^]*snapshot\.scope=partial[^]*snapshot would double the rows of "keyless"."log"/,
  )
  t.match(await keyed.failure(), /snapshot\.scope=whole[^]*snapshot of "keyed"."t" has left out 1 /)
  for (const copy of [keyless, keyed]) await copy.restart({ 'snapshot.scope': 'whole' })
  for (const copy of [keyless, keyed]) await endsEqual(t, copy)
})

await t.test('an incremental snapshot loads children before their parents', async (t) => {
  await inSchema(source.db, 'related', 'INSERT INTO kid VALUES (7, 1)')
  await related.start(t, worker)
  await endsEqual(t, related)
  await related.db.query('TRUNCATE related.t, related.kid')
  await source.signalSnapshot('incremental', ['related.kid', 'related.t'])
  await source.until(async () => (await related.differences()).length === 0, 'both tables')
  await endsEqual(t, related)
})
