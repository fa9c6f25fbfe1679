// Events in a database's life. Each has a schema of its own, in which `t(id, v)` holds (1, a) and (2, b).
import { inSchema } from '../../support/mirror.ts'
import type { TestDatabase } from '../../support/postgres.ts'

export interface Case {
  /** Before `setup` reads the source. */
  before?: string
  /** Each is a transaction. */
  steps: string[]
}

export async function prepare(source: TestDatabase, cases: Record<string, Case>) {
  for (const [name, { before = '' }] of Object.entries(cases)) {
    const t = `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b')`
    await inSchema(source, name, `CREATE SCHEMA ${name}; ${t}; ${before}`)
  }
}

export async function play(source: TestDatabase, cases: Record<string, Case>) {
  for (const [name, { steps }] of Object.entries(cases)) {
    for (const step of steps) await inSchema(source, name, step)
  }
}

const PARTED = `CREATE TABLE p (id int, day date, v text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
  CREATE TABLE p1 PARTITION OF p FOR VALUES FROM ('2030-01-01') TO ('2031-01-01'); INSERT INTO p VALUES (1, '2030-05-05', 'a')`

const MOOD = `CREATE TYPE mood AS ENUM ('good', 'fine'); CREATE TABLE m (id int PRIMARY KEY, mood mood DEFAULT 'good'); INSERT INTO m VALUES (1)`

export const CASES: Record<string, Case> = {
  triggers: {
    before: `CREATE TABLE entry (id serial PRIMARY KEY, amount int); CREATE TABLE total (sum int); CREATE TABLE audit (note text);
      INSERT INTO total VALUES (0);
      CREATE FUNCTION add() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        UPDATE triggers.total SET sum = sum + new.amount; INSERT INTO triggers.audit VALUES ('added'); RETURN new; END $$;
      CREATE TRIGGER add AFTER INSERT ON entry FOR EACH ROW EXECUTE FUNCTION add()`,
    steps: ['INSERT INTO entry (amount) VALUES (100)'],
  },
  added: {
    steps: [
      `ALTER TABLE t ADD tier text NOT NULL DEFAULT 'free'`,
      `INSERT INTO t VALUES (3, 'c', 'paid')`,
      `ALTER TABLE t ADD at timestamptz DEFAULT now(), ADD n int DEFAULT 1, ALTER n SET DEFAULT 2`,
      `ALTER TABLE t ADD list text[] DEFAULT '{"a b","c\\\\''d"}'`,
      `INSERT INTO t VALUES (4, NULL, 'x', NULL, NULL)`,
    ],
  },
  volatile: {
    before: `CREATE SEQUENCE loose; ALTER TABLE t ADD l int DEFAULT nextval('loose')`,
    steps: [
      'ALTER TABLE t ADD u uuid NOT NULL DEFAULT gen_random_uuid()',
      'ALTER TABLE t ADD s serial',
      'ALTER TABLE t ADD i bigint GENERATED ALWAYS AS IDENTITY (START 10)',
      'ALTER TABLE t ADD twice int GENERATED ALWAYS AS (id * 2) STORED',
      `INSERT INTO t VALUES (3, E'tab\\t back\\\\slash \\\\N \\n\\\\.\\n')`,
      `ALTER TABLE t ALTER v TYPE text USING v || '!'`,
    ],
  },
  retyped: {
    before: `CREATE TABLE r (id int PRIMARY KEY, d date, code varchar(3) DEFAULT 'x', n text UNIQUE); INSERT INTO r VALUES (1, '2030-01-01', 'abc', '12')`,
    steps: [
      `UPDATE r SET d = d + 1`,
      'ALTER TABLE r ALTER d TYPE timestamp',
      `INSERT INTO r VALUES (2, '2031-01-01 15:30')`,
      'ALTER TABLE r ALTER code TYPE varchar(20)',
      `INSERT INTO r (id, code) VALUES (3, 'eightish')`,
      `UPDATE r SET n = '7' WHERE id = 2; ALTER TABLE r ALTER n TYPE numeric(6, 2) USING n::int / 8.0; UPDATE r SET n = 1.25 WHERE id = 3`,
      'ALTER TABLE r ALTER code TYPE varchar(20) COLLATE "POSIX"',
    ],
  },
  rekeyed: {
    steps: [
      `UPDATE t SET v = 'early' WHERE id = 1; INSERT INTO t VALUES (9, 'z'); UPDATE t SET id = 8 WHERE id = 9; DELETE FROM t WHERE id = 8`,
      `ALTER TABLE t ADD tenant int NOT NULL DEFAULT 1, DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (tenant, id); INSERT INTO t VALUES (1, 'other', 2)`,
      `UPDATE t SET v = 'own' WHERE tenant = 2`,
      `ALTER TABLE t DROP CONSTRAINT t_pkey; INSERT INTO t SELECT * FROM t; UPDATE t SET v = 'twin' WHERE id = 2`,
      'DELETE FROM t WHERE ctid = (SELECT min(ctid) FROM t)',
    ],
  },
  renamed_column: {
    steps: [
      'ALTER TABLE t RENAME v TO w',
      `INSERT INTO t VALUES (3, 'c')`,
      `ALTER TABLE t RENAME w TO swap; ALTER TABLE t RENAME id TO w; ALTER TABLE t RENAME swap TO id; UPDATE t SET id = 'y' WHERE w = 2`,
      `UPDATE t SET id = 'x' WHERE w = 1; ALTER TABLE t RENAME id TO last; UPDATE t SET last = last || '!'`,
    ],
  },
  dropped_column: {
    before: `ALTER TABLE t ADD must int NOT NULL DEFAULT 0; ALTER TABLE t ALTER must DROP DEFAULT`,
    steps: [
      'ALTER TABLE t DROP must',
      `INSERT INTO t VALUES (3, 'c')`,
      'ALTER TABLE t DROP v, ADD v int',
      'INSERT INTO t VALUES (4, 4)',
    ],
  },
  rules: {
    before: `ALTER TABLE t ADD CONSTRAINT short CHECK (length(v) < 2), ALTER v SET NOT NULL; CREATE UNIQUE INDEX one_v ON t (v)`,
    steps: [
      'ALTER TABLE t RENAME CONSTRAINT short TO brief',
      'ALTER INDEX one_v RENAME TO single_v',
      'ALTER TABLE t DROP CONSTRAINT brief, ALTER v DROP NOT NULL',
      'DROP INDEX single_v',
      `INSERT INTO t VALUES (3, 'a'), (4, 'long'), (5, NULL)`,
      `UPDATE t SET v = '' WHERE v IS NULL; ALTER TABLE t ALTER v SET NOT NULL, ALTER v SET DEFAULT upper('it''s')`,
    ],
  },
  enums: {
    before: MOOD,
    steps: [
      `ALTER TYPE mood ADD VALUE 'bad'`,
      `INSERT INTO m VALUES (2, 'bad')`,
      `ALTER TYPE mood ADD VALUE 'great' BEFORE 'good'`,
      `ALTER TYPE mood RENAME VALUE 'good' TO 'well'; INSERT INTO m VALUES (3, 'well')`,
      'ALTER TYPE mood RENAME TO feeling',
      `CREATE TYPE size AS ENUM ('s', 'l'); CREATE DOMAIN cents AS numeric(9, 2) DEFAULT 5;
       ALTER TABLE m ADD size size DEFAULT 'l', ADD price cents; INSERT INTO m VALUES (4, 'great', 's', 1.5)`,
    ],
  },
  replaced_enum: {
    before: MOOD,
    steps: [
      'DROP TABLE m',
      'DROP TYPE mood',
      `CREATE TYPE mood AS ENUM ('new'); CREATE TABLE m (mood mood); INSERT INTO m VALUES ('new')`,
    ],
  },
  new_label: {
    before: MOOD,
    steps: [
      `ALTER TYPE mood ADD VALUE 'bad'`,
      `ALTER TABLE m ADD v text; INSERT INTO m VALUES (2, 'bad', 'kept')`,
      `ALTER TYPE mood RENAME VALUE 'bad' TO 'worse'`,
      'ALTER TABLE m RENAME v TO w; ALTER TABLE m ADD later int',
    ],
  },
  reused_name: {
    before: 'ALTER TABLE t ADD n int',
    steps: [
      `INSERT INTO t VALUES (3, '007', 1)`,
      'ALTER TABLE t RENAME v TO old; ALTER TABLE t RENAME n TO v',
      `INSERT INTO t VALUES (4, 'no number', 2); ALTER TABLE t DROP old, ADD old bool`,
    ],
  },
  dropped_type: {
    steps: [
      `CREATE DOMAIN day AS date; CREATE DOMAIN raw AS bytea; CREATE DOMAIN word AS text; CREATE DOMAIN amount AS numeric(6, 2);
       CREATE TYPE brief AS ENUM ('x'); ALTER TABLE t ADD d day, ADD r raw, ADD w word, ADD a amount, ADD b brief`,
      `INSERT INTO t VALUES (3, 'c', '2030-01-02', '\\x00ff', 'w', 1.5, 'x')`,
      'ALTER TABLE t ALTER d TYPE date, ALTER r TYPE bytea, ALTER w TYPE text, ALTER a TYPE numeric(6, 2), DROP b',
      'DROP DOMAIN day, raw, word, amount; DROP TYPE brief',
    ],
  },
  namesakes: {
    before: `CREATE DOMAIN code AS int; ALTER TABLE t ADD code code DEFAULT 7;
      CREATE SCHEMA twin; CREATE DOMAIN twin.code AS text; CREATE TABLE twin.t AS SELECT '007'::twin.code AS code`,
    steps: [`INSERT INTO t VALUES (3, 'c', 8); INSERT INTO twin.t VALUES ('008')`],
  },
  generated: {
    before: `CREATE TABLE l (n int, twice int GENERATED ALWAYS AS (n * 2) STORED, v text); INSERT INTO l (n) VALUES (1), (2);
      CREATE TABLE k (n int, id int GENERATED ALWAYS AS (n + 1) STORED PRIMARY KEY, v text); INSERT INTO k (n) VALUES (1), (2)`,
    steps: [
      `UPDATE l SET v = 'x'; DELETE FROM l WHERE n = 2`,
      `INSERT INTO k (n) VALUES (3); UPDATE k SET v = 'x'; UPDATE k SET n = 9 WHERE n = 1; DELETE FROM k WHERE n = 2`,
    ],
  },
  tightened: {
    before: 'CREATE TABLE l (id int, v text); ALTER TABLE t ADD code text UNIQUE',
    steps: [
      `INSERT INTO l VALUES (1, 'kept'), (1, 'twin'), (2, NULL), (2, 'other'); INSERT INTO t VALUES (3), (4)`,
      `DELETE FROM l WHERE v = 'twin'; UPDATE l SET id = 3, v = 'filled' WHERE v IS NULL; UPDATE t SET code = id`,
      'ALTER TABLE l ADD PRIMARY KEY (id), ALTER v SET NOT NULL; ALTER TABLE t ALTER code SET NOT NULL',
    ],
  },
  shifted: {
    before: `CREATE TABLE d (id int PRIMARY KEY DEFERRABLE, v text); INSERT INTO d VALUES (1, 'a'), (2, 'b'), (3, 'c')`,
    steps: ['UPDATE d SET id = id + 1'],
  },
  renamed_table: {
    steps: [
      `UPDATE t SET v = 'before' WHERE id = 2; ALTER TABLE t RENAME TO u; CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES ('new')`,
      `UPDATE u SET v = 'after' WHERE id = 1`,
    ],
  },
  schemas: {
    steps: [
      `CREATE SCHEMA "Odd, one"; CREATE TABLE "Odd, one"."A.b" ("K" int PRIMARY KEY, "it's" text); INSERT INTO "Odd, one"."A.b" VALUES (1, 'x')`,
      'ALTER TABLE t SET SCHEMA "Odd, one"',
      `UPDATE "Odd, one".t SET v = 'sent under the old name'`,
      'ALTER SCHEMA "Odd, one" RENAME TO plain',
      `UPDATE plain.t SET v = 'moved'; UPDATE plain."A.b" SET "it's" = 'y'`,
      'CREATE SCHEMA brief; CREATE TABLE brief.x AS SELECT 1 AS one',
      'DROP SCHEMA brief CASCADE',
    ],
  },
  created: {
    steps: [
      `CREATE TABLE n (id bigserial PRIMARY KEY, at timestamptz NOT NULL DEFAULT now(), t_id int REFERENCES t); INSERT INTO n (t_id) VALUES (1)`,
      'CREATE TABLE made AS SELECT * FROM t',
      `UPDATE made SET v = 'keyless'`,
      'CREATE TEMP TABLE scratch AS SELECT 1; CREATE UNLOGGED TABLE late AS SELECT 1 AS one',
      'ALTER TABLE late SET LOGGED',
      'BEGIN; SAVEPOINT s; ALTER TABLE t RENAME TO never; ROLLBACK TO s; TRUNCATE n; COMMIT',
    ],
  },
  dropped: {
    steps: [
      `UPDATE t SET v = 'last' WHERE id = 1; DROP TABLE t`,
      'CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)',
    ],
  },
  partitions: {
    before: PARTED,
    steps: [
      `CREATE TABLE p2 PARTITION OF p FOR VALUES FROM ('2031-01-01') TO ('2032-01-01')`,
      `INSERT INTO p VALUES (2, '2031-05-05', 'b'); UPDATE p SET day = '2031-06-06' WHERE id = 1`,
      `ALTER TABLE p ADD n int NOT NULL DEFAULT 5`,
      `CREATE TABLE p3 (n int NOT NULL, v text, day date NOT NULL, id int NOT NULL); INSERT INTO p3 VALUES (1, 'c', '2032-02-02', 3)`,
      `ALTER TABLE p ATTACH PARTITION p3 FOR VALUES FROM ('2032-01-01') TO (MAXVALUE)`,
      `ALTER TABLE p RENAME v TO w; ALTER TABLE p ALTER n TYPE text USING 'n' || n; INSERT INTO p VALUES (4, '2030-01-01', 'd', 'e')`,
      'TRUNCATE p1',
      `ALTER TABLE p DETACH PARTITION p2; UPDATE p2 SET w = 'alone'`,
      'DROP TABLE p1',
    ],
  },
  heirs: {
    before: `CREATE TABLE kid (own int, PRIMARY KEY (id)) INHERITS (t); INSERT INTO kid VALUES (1, 'kid', 1), (5, 'other', 2)`,
    steps: [
      'DELETE FROM ONLY t WHERE id = 1',
      'ALTER TABLE t ADD n int DEFAULT 3',
      'ALTER TABLE t RENAME v TO w',
      `UPDATE t SET w = w || '+'`,
    ],
  },
  toast: {
    before: `CREATE TABLE big (id int PRIMARY KEY, n int, list float8[]); INSERT INTO big SELECT 1, 0, array(SELECT random() FROM generate_series(1, 3000))`,
    steps: [
      'UPDATE big SET n = 1',
      'ALTER TABLE t ADD list float8[]; UPDATE t SET list = array(SELECT random() FROM generate_series(1, 3000))',
      `UPDATE t SET v = 'other'`,
    ],
  },
  arrays: {
    before: `CREATE TYPE side AS ENUM ('l', 'r'); CREATE DOMAIN list AS int[];
      CREATE TABLE a (id int PRIMARY KEY, zero int[], grid text[], nulls float8[], spans interval[], sides side[], l list, raw bytea[], z timetz[], bits varbit);
      INSERT INTO a VALUES (1, '[0:1]={1,2}', '{{a,"b ü"},{NULL,"NULL"}}', '{NULL}', '{1 mon -2 days}', '{l,NULL}', '[-1:-1]={7}', '{"\\\\x00"}', '{04:05+02}', '0011')`,
    steps: [
      'INSERT INTO a SELECT 2, zero, grid, nulls, spans, sides, l, raw, z, bits FROM a',
      `UPDATE a SET zero[-1] = 0, grid = '{}', bits = '' WHERE id = 2`,
      `ALTER TABLE t ADD prices money[], ADD flags varbit(1); UPDATE t SET prices = '{1.5}', flags = '0'`,
    ],
  },
  types: {
    before: `CREATE DOMAIN word AS text; CREATE TABLE w (words word[]); INSERT INTO w VALUES ('{"a b",c}');
      CREATE TYPE pair AS (a int, b text); CREATE EXTENSION citext SCHEMA public; CREATE EXTENSION hstore SCHEMA public;
      CREATE FUNCTION next_code() RETURNS text LANGUAGE sql AS $$ SELECT 'code' $$;
      CREATE TABLE v (id serial PRIMARY KEY, n numeric, i interval, p pair, r int4multirange, q tsquery, j json, b bytea, c public.citext,
        h public.hstore, at timestamp, f float8, m money, ip inet, x xml, code text DEFAULT next_code(), d int DEFAULT 7, ch char(4), bits bit(4));
      INSERT INTO v VALUES (DEFAULT, 'NaN', '1 year 2 mons -3 days 04:05:06.7', '(1,x)', '{[1,3),[5,8)}', 'a & b', '{"b": 1,  "a":2}', '\\x00ff',
        'MiXed', 'a=>1', 'infinity', '-Infinity', 12.34, '10.0.0.1/8', '<a/>', NULL, NULL, 'ab', '0011')`,
    steps: [
      'INSERT INTO v SELECT 2, n, i, p, r, q, j, b, c, h, at, f, m, ip, x, code, d, ch, bits FROM v',
      'UPDATE v SET n = 1e-30 WHERE id = 1',
    ],
  },
}

/** What teams do to a database that must stay up. */
export const MIGRATIONS: Record<string, Case> = {
  wider_key: {
    before: `CREATE TABLE o (id serial PRIMARY KEY, v text); INSERT INTO o (v) VALUES ('a'), ('b');
      CREATE TABLE line (o int REFERENCES o ON DELETE CASCADE, n int); INSERT INTO line VALUES (1, 1), (2, 2)`,
    steps: [
      'ALTER TABLE o ADD wide bigint; UPDATE o SET wide = id',
      'CREATE UNIQUE INDEX CONCURRENTLY o_wide ON o (wide)',
      `ALTER TABLE o DROP CONSTRAINT o_pkey CASCADE, ADD CONSTRAINT o_pkey PRIMARY KEY USING INDEX o_wide;
       ALTER SEQUENCE o_id_seq AS bigint RESTART 5000000000 OWNED BY o.wide; ALTER TABLE o ALTER wide SET DEFAULT nextval('o_id_seq');
       ALTER TABLE o DROP id; ALTER TABLE o RENAME wide TO id`,
      `INSERT INTO o (v) VALUES ('c'); UPDATE o SET v = 'z' WHERE id = 1; DELETE FROM o WHERE id = 2`,
    ],
  },
  swapped: {
    before: `CREATE TABLE o (id serial PRIMARY KEY, v text UNIQUE); INSERT INTO o (v) VALUES ('a'), ('b')`,
    steps: [
      'CREATE TABLE o_new (LIKE o INCLUDING ALL); ALTER TABLE o_new ALTER id TYPE bigint; INSERT INTO o_new TABLE o',
      'ALTER TABLE o RENAME TO o_old; ALTER TABLE o_new RENAME TO o; ALTER SEQUENCE o_id_seq OWNED BY o.id',
      'DROP TABLE o_old',
      'ALTER INDEX o_new_pkey RENAME TO o_pkey',
      `INSERT INTO o (v) VALUES ('c'); ALTER TABLE o ADD n int`,
    ],
  },
  to_identity: {
    before: `CREATE TABLE o (id serial PRIMARY KEY, n serial); INSERT INTO o DEFAULT VALUES`,
    steps: [
      'ALTER TABLE o ALTER id DROP DEFAULT; DROP SEQUENCE o_id_seq; ALTER TABLE o ALTER id ADD GENERATED ALWAYS AS IDENTITY (START 5)',
      'ALTER TABLE o RENAME TO p; ALTER SEQUENCE o_n_seq RENAME TO p_n_seq',
      'INSERT INTO p DEFAULT VALUES; UPDATE p SET id = DEFAULT WHERE id = 1; ALTER TABLE p ADD v text',
      'CREATE TABLE o (id serial, n serial); INSERT INTO o DEFAULT VALUES',
    ],
  },
  fewer_labels: {
    before: MOOD,
    steps: [
      `INSERT INTO m VALUES (2, 'fine')`,
      `UPDATE m SET mood = 'good'; ALTER TYPE mood RENAME TO mood_old; CREATE TYPE mood AS ENUM ('good', 'bad');
       ALTER TABLE m ALTER mood DROP DEFAULT, ALTER mood TYPE mood USING mood::text::mood, ALTER mood SET DEFAULT 'bad'; DROP TYPE mood_old`,
      'INSERT INTO m VALUES (3)',
    ],
  },
  upkeep: {
    before: `CREATE UNIQUE INDEX one_v ON t (v); CREATE MATERIALIZED VIEW seen AS TABLE t; ${PARTED}`,
    steps: [
      'ALTER TABLE t ADD n int DEFAULT 3',
      'VACUUM FULL t',
      'REINDEX TABLE CONCURRENTLY t',
      'CLUSTER t USING t_pkey',
      'DROP INDEX CONCURRENTLY one_v',
      `INSERT INTO t VALUES (3, 'a'); REFRESH MATERIALIZED VIEW seen; COMMENT ON TABLE t IS 'x'; ALTER TABLE t SET (fillfactor = 50)`,
      'ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY',
      `INSERT INTO p1 VALUES (2, '2030-06-06', 'b')`,
    ],
  },
  in_place: {
    before: `CREATE TYPE pair AS (a int); CREATE TABLE r (id int PRIMARY KEY, at timestamp, n numeric(5, 2), free numeric, s varchar(5), p pair);
      INSERT INTO r VALUES (1, '2030-01-01 10:00', 1.5, 1.500, 'x', '(1)')`,
    steps: [
      `INSERT INTO r VALUES (2, '2030-01-01 11:00', 2, 100.10, '__deb', '(2)')`,
      `SET TimeZone = UTC; ALTER TABLE r ALTER at TYPE timestamptz, ALTER n TYPE numeric, ALTER s TYPE text`,
      'ALTER TYPE pair ADD ATTRIBUTE b text',
      `INSERT INTO r VALUES (3, now(), 0.120, 1e20, 'y', '(3,c)'); UPDATE r SET id = -id`,
    ],
  },
  unchecked: {
    before: `ALTER TABLE t ADD CONSTRAINT newer CHECK (v <> 'a') NOT VALID;
      CREATE DOMAIN positive AS int; ALTER TABLE t ADD n positive DEFAULT -1; ALTER DOMAIN positive ADD CHECK (VALUE > 0) NOT VALID;
      CREATE TABLE orphan (t int); INSERT INTO orphan VALUES (9); ALTER TABLE orphan ADD FOREIGN KEY (t) REFERENCES t NOT VALID;
      CREATE UNIQUE INDEX given_up ON orphan (t); UPDATE pg_index SET indisvalid = false, indisready = false WHERE indexrelid = 'given_up'::regclass`,
    steps: [`INSERT INTO t VALUES (3, 'c', 1); INSERT INTO orphan VALUES (3), (3)`],
  },
  tenants: {
    before: `ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON t USING (id = 1)`,
    steps: [`INSERT INTO t VALUES (3, 'c')`],
  },
}
