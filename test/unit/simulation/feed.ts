import type { RawConfig } from '../../../sdk/index.ts'
import { DATABASES, ModelSource, type ModelLayout, type Written } from '../../support/model-source.ts'
import { randomChanges, resumptionsOf, TABLES } from '../../support/model-workload.ts'
import type { Unit } from './judge.ts'
import type { Poison, Site } from './site.ts'

const TRANSACTIONS = 40

const toJson = (data: unknown) =>
  data === null ? null : Buffer.from(JSON.stringify(data, (_, it) => (typeof it === 'bigint' ? Number(it) : it)))

/** The model source, writing to the model broker for half a minute or so, with crashes. It tells the judge what it sends. */
export class Feed {
  /** The connector's keys that say what to read. */
  readonly config: RawConfig
  readonly #site: Site
  readonly #source: ModelSource
  readonly #database
  /** The source transaction of each change. It is empty if the connector has no transaction format. */
  readonly #units = new Map<string, Unit>()
  readonly #bad = new Set<string>()

  /** @param layout `null` for a connector with no transaction format, which reads the tables' topics. */
  constructor(site: Site, layout: ModelLayout | null, poisons: readonly Poison[]) {
    const { random } = site.world
    const database = (this.#database = random.pick(DATABASES))
    const seed = random.below(2 ** 30)
    const source = new ModelSource({ database, layout: layout ?? 'separate', tables: TABLES, seed })
    this.#site = site
    this.#source = source
    site.hasLostRow = (id) => source.hazards.get(id)?.has('lost-row') === true
    for (let count = 0; count < TRANSACTIONS; count++) {
      source.commit(randomChanges(random, database, { keyChanges: true, messages: false }))
    }
    const poisonRate = random.pick([0, 0.02, 0.06])
    for (const { changes } of source.truth) {
      const bad = changes.filter(() => random.chance(poisonRate))
      for (const change of bad) site.poisons.set(change, random.pick(poisons))
      for (const change of bad) this.#bad.add(change)
      if (!layout) continue
      const unit = site.judge.addUnit('source', changes, bad.length > 0)
      for (const change of changes) this.#units.set(change, unit)
    }

    const { config, partitions } = source.subscription
    const topics = [...new Set(TABLES.map((table) => source.topicOf(table)))].join()
    // The producer's lag is taken to be shorter than the wait.
    this.config = layout ? { topics, ...config, 'transaction.order.wait.ms': '20000' } : { topics }
    // The other topics are made by their first record, which rebalances the tasks.
    for (const [topic, count] of Object.entries(partitions))
      if (random.chance(0.7)) site.kafka.createTopic(topic, count)
    site.world.tell(`The source is ${database}, in the layout ${layout}`)
  }

  async run() {
    const { world } = this.#site
    const { random } = world
    const source = this.#source
    for (let crashes = random.below(4); !source.isDrained; await world.sleep(random.below(1200))) {
      source.send(1 + random.below(random.chance(0.1) ? 30 : 6))
      for (const written of source.flush(() => random.chance(0.08))) this.#produce(written)
      const [resumption, behindBy] = [random.pick(resumptionsOf(this.#database)), random.pick([0, 2, 7, 40])]
      if (crashes === 0 || !random.chance(0.08)) continue
      world.tell(`The source crashes, goes back ${behindBy} events and ${resumption}`)
      source.crash(resumption, behindBy)
      for (const change of source.lost) {
        const unit = this.#units.get(change)
        if (!unit) continue
        unit.names = unit.names.filter((name) => name !== change)
        unit.hasPoison &&= unit.names.some((name) => this.#bad.has(name))
      }
      crashes--
    }
  }

  #produce({ change, topic, partition, ...written }: Written) {
    const { kafka, judge, poisons } = this.#site
    const transaction = this.#units.get(change!)
    // Few keys, so that they are overwritten often. Each stays within one sequence.
    const key = `${transaction ? topic : `${topic}:${partition}`}/${Number(change?.split('.')[1]) % 3}`
    const value = change ? { ...(written.value as object), change, row: key } : written.value
    kafka.createTopic(topic, this.#source.subscription.partitions[topic])
    const record = kafka.append({
      topic,
      partition,
      timestamp: written.timestamp,
      key: toJson(written.key),
      value: poisons.get(change!) === 'unreadable' ? Buffer.from('{') : toJson(value),
      headers: written.headers.map((header) => ({ key: header.key, value: Buffer.from(String(header.value)) })),
    })
    if (!change) return
    const name = transaction ? change : `${topic}:${partition}:${record.offset}`
    const unit = transaction ?? judge.addUnit(`${topic}:${partition}`, [name], poisons.has(change))
    judge.sent(record, { name, change, key, unit })
  }
}
