import { setTimeout as sleep } from 'node:timers/promises'
import type { Test } from 'tap'
import type { WireRecord } from '../../dev/bench/stream.ts'
import { bankSchema, bankTables, bankTopics, column, transfers } from '../../dev/bench/streams/bank.ts'
import { DebeziumWriter, type Change } from '../../dev/bench/streams/debezium.ts'
import { seededRandom } from '../../dev/bench/streams/random.ts'
import { guardInvariant, type InvariantGuard } from '../support/fixtures.ts'
import { uniqueName, type TestKafka } from '../support/kafka.ts'
import type { TestDatabase } from '../support/postgres.ts'
import type { TestWorker } from '../support/worker.ts'

const accounts = 50
const partitions = 4
const backlogLimit = 400

/** audit_log has no key, so a change that is applied twice shows there as a second row. */
const tables = { ...bankTables, audit_log: [column('transfer_id', 'int64'), column('amount', 'int64')] }

const schema = `${bankSchema(true)};
  CREATE TABLE audit_log (transfer_id bigint NOT NULL, amount bigint NOT NULL);
  INSERT INTO accounts SELECT id, 'owner ' || id, 1000, 1000, 'none' FROM generate_series(1, ${accounts}) id`

/** The transfers are the first so many with no gap, each is logged once, and they explain every balance. */
const invariant = `
  SELECT (SELECT count(*) = coalesce(max(id), 0) FROM transfers)
     AND (SELECT (count(*), coalesce(sum(id), 0)) FROM transfers)
       = (SELECT (count(*), coalesce(sum(transfer_id), 0)) FROM audit_log)
     AND (SELECT bool_and(balance = opening + coalesce(moved, 0)) FROM accounts LEFT JOIN (
           SELECT id, sum(amount) AS moved
           FROM (SELECT payer AS id, -amount AS amount FROM transfers UNION ALL SELECT payee, amount FROM transfers) m
           GROUP BY id) moves USING (id))`

/** A source of Debezium transactions on separate topics, and a reader of their copy. */
export class LiveBank {
  /** Names the connector and starts the topics' names. */
  readonly name = uniqueName('bank')
  /** How many transfers are in Kafka. */
  sent = 0
  readonly #kafka: TestKafka
  readonly #db: TestDatabase
  readonly #writer = new DebeziumWriter(this.name, 'separate', tables)
  readonly #transfers = transfers(accounts, Infinity)
  readonly #random = seededRandom(3)
  /** The transfer counts at which a source transaction ends. */
  readonly #boundaries = new Set([0])
  #made = 0
  #guard!: InvariantGuard

  constructor(kafka: TestKafka, db: TestDatabase) {
    this.#kafka = kafka
    this.#db = db
  }

  static async open(kafka: TestKafka, db: TestDatabase) {
    const bank = new LiveBank(kafka, db)
    await kafka.createTopics({ ...bankTopics(bank.name, 'separate'), [`${bank.name}.public.audit_log`]: partitions })
    await db.query(schema)
    bank.#guard = await guardInvariant(db, invariant)
    return bank
  }

  config(url = this.#db.url) {
    return {
      'connector.class': 'PostgresSink',
      'connection.url': url,
      'topics.regex': `${this.name}\\.public\\..*`,
      'transaction.topic': `${this.name}.transaction`,
    }
  }

  applied() {
    return this.#db.value<number>('SELECT count(*)::int FROM transfers')
  }

  /** The records of the next transactions. Most hold one transfer; one in a hundred holds a hundred. */
  make(transactions: number): WireRecord[] {
    return Array.from({ length: transactions }, () => {
      const changes: Change[] = []
      for (let left = this.#random(100) === 0 ? 100 : 1; left > 0; left--) {
        const transfer = this.#transfers.next().value!
        const row = { transfer_id: transfer.id, amount: transfer.changes[2].row.amount }
        changes.push(...transfer.changes, { table: 'audit_log', op: 'c', row })
        this.#made = transfer.id
      }
      this.#boundaries.add(this.#made)
      return this.#writer.transaction(changes, Date.now())
    }).flat()
  }

  /** Topics are written one by one in a random order, so that an END often arrives before its rows. */
  async produce(records: readonly WireRecord[]) {
    const topics = [...new Set(records.map(({ topic }) => topic))]
    while (topics.length > 0) {
      const [topic] = topics.splice(this.#random(topics.length), 1)
      const raw = records
        .filter((record) => record.topic === topic)
        .map(({ key, value, headers }) => {
          return { key, value, headers: Object.fromEntries(headers), partition: this.#partitionOf(topic, key) }
        })
      await this.#kafka.produce(topic, raw)
    }
    this.sent = this.#made
  }

  send(transactions: number) {
    return this.produce(this.make(transactions))
  }

  /** Runs `work` while transactions keep coming and a reader keeps checking, then judges what the reader saw. */
  async underLoad(t: Test, work: () => Promise<void>) {
    const seen: { transfers: number; whole: boolean }[] = []
    const state = `SELECT (SELECT count(*)::int FROM transfers) AS transfers, (${invariant}) AS whole`
    // With no limit, a slow machine would build a backlog that slows it further.
    const supply = async () => this.sent - (seen.at(-1)?.transfers ?? 0) < backlogLimit && this.send(10)
    await alongside(work, [supply, async () => seen.push(...(await this.#db.query<never>(state)))])
    t.ok(
      new Set(seen.map(({ transfers }) => transfers)).size > 1,
      `a reader saw the copy change, in ${seen.length} looks`,
    )
    const torn = seen.filter(({ transfers, whole }) => !whole || !this.#boundaries.has(transfers))
    t.strictSame(torn, [], 'every state that it saw is one that the source had')
    const backwards = seen.filter(({ transfers }, index) => index > 0 && transfers < seen[index - 1].transfers)
    t.strictSame(backwards, [], 'it never saw the copy go back')
  }

  async caughtUp(worker: TestWorker) {
    const what = `${this.sent} transfers`
    await worker.untilApplied(this.name, async () => (await this.applied()) >= this.sent, { what })
  }

  /** Waits for all that was sent, and one more transaction so that a late replay would show, then judges the copy. */
  async verify(t: Test, worker: TestWorker) {
    await this.caughtUp(worker)
    await this.send(1)
    await this.caughtUp(worker)
    const made = [...transfers(accounts, this.sent)].map(({ changes }) => changes[2].row)
    const rows = await this.#db.query('SELECT id::int, payer, payee, amount::int FROM transfers ORDER BY id')
    const text = ({ id, payer, payee, amount }: Change['row']) => [id, payer, payee, amount].join()
    t.equal(rows.length, this.sent, 'no transfer is lost')
    t.equal(
      rows.find((row, index) => text(row) !== text(made[index])),
      undefined,
      'each is as it was made',
    )
    t.equal(await this.#db.value('SELECT count(*)::int FROM audit_log'), this.sent, 'no keyless row is lost or doubled')
    t.equal(await this.#db.value(invariant), true, 'the balances are right')
    const { checked, torn } = await this.#guard.tally()
    t.ok(checked > 1, `Postgres checked ${checked} commits`)
    t.equal(torn, 0, 'no commit left a torn state')
  }

  #partitionOf(topic: string, key: string | null) {
    if (topic.endsWith('.transaction')) return 0
    return key === null ? this.#random(partitions) : JSON.parse(key).payload.id % partitions
  }
}

/** Repeats each chore, at a steady pace, for as long as `work` runs. */
export async function alongside(work: () => Promise<void>, chores: readonly (() => Promise<unknown>)[]) {
  let working = true
  const repeat = async (chore: () => Promise<unknown>) => {
    while (working) await chore().then(() => sleep(40))
  }
  const outcomes = await Promise.allSettled([work().finally(() => (working = false)), ...chores.map(repeat)])
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
}
