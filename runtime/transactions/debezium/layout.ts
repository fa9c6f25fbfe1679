import { FatalError } from '../../../sdk/index.ts'
import type { SequencerOptions } from '../contract.ts'
import { MESSAGES } from './mark.ts'

/** What the subscription says about where markers and rows are, and which tables a transaction waits for. */
export class Layout {
  readonly transactionTopic: string
  /** Markers are spread over several partitions, so that commit order has to be merged. */
  readonly isKeyed: boolean
  /** Rows were found outside the topics that Debezium names by default, so names tell nothing. */
  hasRenamedTopics: boolean
  readonly #prefix: string
  readonly #topics: ReadonlySet<string>
  readonly #hasTableTopics: boolean
  readonly #listed: readonly string[] | undefined
  readonly #isDataTopic: (topic: string) => boolean
  readonly #awaited = new Map<string, boolean>()

  constructor({ config, positions, isDataTopic }: SequencerOptions, hasRenamedTopics: boolean) {
    const topic = (this.transactionTopic = config['transaction.topic'] ?? '')
    this.hasRenamedTopics = hasRenamedTopics
    this.#prefix = topic.slice(0, topic.lastIndexOf('.') + 1)
    this.#topics = new Set(positions.map(({ origin }) => origin.topic))
    this.#hasTableTopics = [...this.#topics].some((name) => name !== topic && this.hasDefaultName(name))
    this.#listed = config['transaction.tables']?.map((table) => table.toLowerCase())
    this.#isDataTopic = isDataTopic

    const partitions = positions.filter(({ origin }) => origin.topic === topic).length
    this.isKeyed = partitions > 1
    if (this.isKeyed && (this.#hasTableTopics || !isDataTopic(topic))) {
      throw new FatalError(`The transaction topic ${topic} has ${partitions} partitions, so it gives no commit order`, {
        hint: `Give the source connector a transaction topic with one partition (topic.transaction names it), and set transaction.topic to that.`,
      })
    }
  }

  get hasTableList(): boolean {
    return this.#listed !== undefined
  }

  /** Whether a transaction waits for the table. The config decides, as the table's topic may not exist yet. */
  awaits(table: string): boolean {
    let isAwaited = this.#awaited.get(table)
    if (isAwaited === undefined) this.#awaited.set(table, (isAwaited = this.#decide(table)))
    return isAwaited
  }

  noteRenamedTopics(): void {
    this.hasRenamedTopics = true
    this.#awaited.clear()
  }

  /** The topic that has a table's rows, if its name can be told. It may not have been found yet. */
  topicOf(table: string): string | undefined {
    const topic = this.#defaultTopic(table)
    return this.#prefix !== '' && !this.hasRenamedTopics && this.#isDataTopic(topic) ? topic : undefined
  }

  isAssigned(topic: string): boolean {
    return this.#topics.has(topic)
  }

  isSchemaTopic(topic: string): boolean {
    return `${topic}.` === this.#prefix
  }

  /** Whether a topic is named as Debezium names that of a table. */
  hasDefaultName(topic: string): boolean {
    return this.#prefix !== '' && topic.startsWith(this.#prefix) && topic.includes('.', this.#prefix.length)
  }

  #decide(table: string): boolean {
    if (!this.#listed) return !this.#hasTableTopics || this.hasRenamedTopics || this.topicOf(table) !== undefined
    const name = table.toLowerCase()
    if (table === MESSAGES) return this.#listed.includes(name) || this.topicOf(table) !== undefined
    // Either side may leave out the database.
    return this.#listed.some((entry) => entry === name || entry.endsWith(`.${name}`) || name.endsWith(`.${entry}`))
  }

  #defaultTopic(table: string): string {
    return this.#prefix + table.replace(/[^\w.-]/g, '_')
  }
}
