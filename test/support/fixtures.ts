import { readdirSync, readFileSync } from 'node:fs'
import { gunzipSync } from 'node:zlib'
import pg from 'pg'
import type { Test } from 'tap'
import { connectKafka, uniqueName, type TestKafka } from './kafka.ts'
import { freshDatabase, type TestDatabase } from './postgres.ts'
import type { TestWorker } from './worker.ts'

export interface RecordedRecord {
  topic: string
  partition: number
  offset: number
  timestamp: number
  key: string | null
  value: string | null
  headers: [string, string][]
}

export interface ExpectedTable {
  columns: string[]
  orderBy: string
  rows: (string | null)[][]
}

/** A stream recorded from Debezium, with the source's tables and their final rows. */
export interface Scenario {
  name: string
  source: {
    layout: string
    partitions: Record<string, number>
    config: Record<string, string>
    invariant?: string
    invariantHolds?: string
    reproducible?: boolean
  }
  records: RecordedRecord[]
  schema: string
  expected: Record<string, ExpectedTable>
}

const root = new URL('../fixtures/debezium/', import.meta.url)
const read = (scenario: string, file: string) => readFileSync(new URL(`${scenario}/${file}`, root))

export const scenarioNames = () => readdirSync(root)

export function loadScenario(name: string): Scenario {
  const lines = gunzipSync(read(name, 'records.jsonl.gz')).toString().trimEnd().split('\n')
  return {
    name,
    source: JSON.parse(read(name, 'source.json').toString()),
    records: lines.map((line) => JSON.parse(line)),
    schema: read(name, 'schema.sql').toString(),
    expected: JSON.parse(read(name, 'expected.json').toString()),
  }
}

/** The records as they happened: partitions merged by timestamp, each in its own order. */
export function mergedByTimestamp(records: readonly RecordedRecord[]): RecordedRecord[] {
  const latest = new Map<string, number>()
  return records
    .toSorted((a, b) => a.offset - b.offset)
    .map((record) => {
      const partition = `${record.topic}/${record.partition}`
      const time = Math.max(record.timestamp, latest.get(partition) ?? 0)
      latest.set(partition, time)
      return { record, time }
    })
    .sort((a, b) => a.time - b.time)
    .map(({ record }) => record)
}

/** A scenario's topics on a broker, under a prefix of their own. The records' bytes are as recorded. */
class StagedScenario {
  readonly scenario: Scenario
  readonly prefix = uniqueName('cdc')
  readonly #kafka: TestKafka

  constructor(kafka: TestKafka, scenario: Scenario) {
    this.#kafka = kafka
    this.scenario = scenario
  }

  /** What a recorded topic is called here. */
  topic(recorded: string) {
    return recorded.replace(this.scenario.source.config['topic.prefix'], this.prefix)
  }

  /** The connector settings that subscribe to the scenario with transactions on. */
  get subscription(): Record<string, string> {
    if (this.scenario.source.layout !== 'separate') {
      return { topics: `${this.prefix}.all`, 'transaction.topic': `${this.prefix}.all` }
    }
    return { 'topics.regex': `${this.prefix}\\.[^.]+\\..*`, 'transaction.topic': `${this.prefix}.transaction` }
  }

  /** The topics that `subscription` covers: all but those for heartbeats and schema changes. */
  get subscribedTopics() {
    const topics = Object.keys(this.scenario.source.partitions).map((topic) => this.topic(topic))
    return topics.filter((topic) => topic.startsWith(`${this.prefix}.`))
  }

  /** Produces these records, or all, one topic after another. */
  async produce(records = this.scenario.records) {
    for (const topic of new Set(records.map((record) => record.topic))) {
      const raw = records
        .filter((record) => record.topic === topic)
        .map(({ partition, timestamp, key, value, headers }) => {
          return { partition, timestamp, key, value, headers: Object.fromEntries(headers) }
        })
      await this.#kafka.produce(this.topic(topic), raw)
    }
  }

  /** Produces the records as they happened, in this many slices, calling `between` after each. */
  async play(slices = 50, between?: (slice: number) => unknown) {
    const records = mergedByTimestamp(this.scenario.records)
    const size = Math.ceil(records.length / slices)
    for (let slice = 0; slice * size < records.length; slice++) {
      await this.produce(records.slice(slice * size, (slice + 1) * size))
      await between?.(slice)
    }
  }
}

/** Creates a scenario's topics, still empty. For its tables, run `db.query(scenario.schema)`. */
export async function stageScenario(kafka: TestKafka, scenario: Scenario): Promise<StagedScenario> {
  const staged = new StagedScenario(kafka, scenario)
  const topics = Object.entries(scenario.source.partitions).map(([topic, count]) => [staged.topic(topic), count])
  await kafka.createTopics(Object.fromEntries(topics))
  return staged
}

/** What the target holds, in the shape of `scenario.expected`. */
export async function actualTables(db: TestDatabase, { expected }: Scenario): Promise<Scenario['expected']> {
  const actual: Scenario['expected'] = {}
  for (const [table, { columns, orderBy }] of Object.entries(expected)) {
    const texts = columns.map((column) => `${pg.escapeIdentifier(column)}::text`)
    const rows = await db.query(`SELECT ARRAY[${texts}] AS row FROM ${pg.escapeIdentifier(table)} ORDER BY ${orderBy}`)
    actual[table] = { columns, orderBy, rows: rows.map(({ row }) => row) }
  }
  return actual
}

/** SQL that is true once each table has as many rows as its snapshot gave it. */
export function snapshotIsComplete({ records }: Scenario): string {
  const counts = new Map<string, number>()
  for (const { value } of records) {
    if (!value?.includes('"op":"r"')) continue
    const envelope = JSON.parse(value)
    const { table } = (envelope.payload ?? envelope).source
    counts.set(table, (counts.get(table) ?? 0) + 1)
  }
  const filled = [...counts].map(([table, count]) => `(SELECT count(*) >= ${count} FROM ${pg.escapeIdentifier(table)})`)
  return `SELECT ${['true', ...filled].join(' AND ')}`
}

export interface InvariantGuard {
  /** How many commits were checked, and after how many of them the invariant did not hold. */
  tally(): Promise<{ checked: number; torn: number }>
}

/**
 * Has Postgres evaluate `invariant` as each of the sink's transactions commits, from the first at which `from` is true.
 * Call it before the connector is created. The trigger goes on the checkpoint table, as soon as the sink creates that,
 * because a trigger on a data table would keep the sink off its fast path.
 */
export async function guardInvariant(db: TestDatabase, invariant: string, from = 'SELECT true') {
  await db.query(`
    CREATE SCHEMA guard;
    CREATE TABLE guard.commits (transaction xid8 PRIMARY KEY, holds boolean);

    CREATE FUNCTION guard.check_commit() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $guard$
    BEGIN
      IF current_query() ~* 'SET CONSTRAINTS' AND current_query() !~* 'COMMIT' THEN
        -- Fired early, along with the sink's own deferred checks. Come back at the commit.
        SET CONSTRAINTS guard.postponed DEFERRED;
        INSERT INTO guard.postponements DEFAULT VALUES;
      ELSIF EXISTS (SELECT FROM guard.commits) OR (${from}) THEN
        INSERT INTO guard.commits VALUES (pg_current_xact_id(), (${invariant}))
        ON CONFLICT (transaction) DO UPDATE SET holds = excluded.holds;
      END IF;
      RETURN NULL;
    END $guard$;
    CREATE TABLE guard.postponements ();
    CREATE CONSTRAINT TRIGGER postponed AFTER INSERT ON guard.postponements INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION guard.check_commit();
    ALTER TABLE guard.postponements ENABLE ALWAYS TRIGGER postponed;

    CREATE FUNCTION guard.attach() RETURNS event_trigger LANGUAGE plpgsql AS $guard$
    DECLARE created text;
    BEGIN
      FOR created IN SELECT object_identity FROM pg_event_trigger_ddl_commands()
          WHERE object_type = 'table' AND object_identity LIKE '%penstock%' AND schema_name NOT LIKE 'pg_temp%' LOOP
        EXECUTE format('CREATE CONSTRAINT TRIGGER guard AFTER INSERT OR UPDATE ON %s INITIALLY DEFERRED
                        FOR EACH ROW EXECUTE FUNCTION guard.check_commit()', created);
      END LOOP;
    END $guard$;
    CREATE EVENT TRIGGER guard ON ddl_command_end WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION guard.attach();`)
  const tally =
    'SELECT count(*)::int AS checked, count(*) FILTER (WHERE holds IS NOT TRUE)::int AS torn FROM guard.commits'
  return { tally: async () => (await db.query(tally))[0] } as InvariantGuard
}

/**
 * Has the worker apply a scenario to a fresh database, either as a backlog or while it is being played. Asserts that
 * the tables end as the source's did, and that the invariant held after every commit.
 */
export async function applyScenario(t: Test, worker: TestWorker, scenario: Scenario, pace: 'backlog' | 'live') {
  const [kafka, db] = [await connectKafka(t), await freshDatabase(t)]
  const staged = await stageScenario(kafka, scenario)
  const [connector, groupId] = [staged.prefix, `connect-${staged.prefix}`]
  await db.query(scenario.schema)
  const from = scenario.source.invariantHolds?.includes('snapshot') ? snapshotIsComplete(scenario) : undefined
  const guard = await guardInvariant(db, scenario.source.invariant ?? 'SELECT true', from)

  if (pace === 'backlog') await staged.produce()
  await worker.create(connector, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    ...staged.subscription,
  })
  if (pace === 'live') {
    const isReading = async () => (await kafka.admin.describeGroups([groupId])).groups[0].state === 'Stable'
    await worker.untilApplied(connector, isReading, { what: 'the task to take its partitions' })
    await staged.play()
  }

  const consumed = async () => (await kafka.lag(groupId, staged.subscribedTopics)) === 0
  await t.resolves(worker.untilApplied(connector, consumed), 'every offset is committed')
  t.strictSame(await actualTables(db, scenario), scenario.expected, "the tables equal the source's")
  const { checked, torn } = await guard.tally()
  t.ok(checked > 0, `Postgres checked ${checked} commits`)
  t.equal(torn, 0, 'the invariant held after each')
  await worker.remove(connector)
}
