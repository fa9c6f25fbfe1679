import { FatalError, type TopicPartition } from '../../../sdk/index.ts'
import type { PartitionBuffer } from '../buffers/partition.ts'
import type { SequencerOptions } from '../contract.ts'
import { MESSAGES } from '../sources/index.ts'

/** What the subscription says about where markers and rows are, and which tables a transaction waits for. */
export class Layout {
  /** `null` once it has been taken out of the config. Marks then only tell repeats. */
  readonly transactionTopic: string | null
  readonly all: readonly PartitionBuffer[]
  /** All but those of heartbeats. */
  readonly data: readonly PartitionBuffer[]
  readonly markers: readonly PartitionBuffer[]
  readonly schemaChanges: readonly PartitionBuffer[]
  /** The topics that may have rows. */
  readonly rowTopics: readonly string[]
  /** Markers are spread over several partitions, so that commit order has to be merged. */
  readonly isKeyed: boolean
  /** Rows were found outside the topics that Debezium names by default, so names tell nothing. */
  hasRenamedTopics: boolean
  readonly #prefix: string
  readonly #byOrigin: ReadonlyMap<TopicPartition, PartitionBuffer>
  readonly #byTopic = new Map<string, PartitionBuffer[]>()
  readonly #renamedTopics: readonly string[]
  readonly #hasTableTopics: boolean
  readonly #listed: readonly string[] | undefined
  readonly #isDataTopic: (topic: string) => boolean
  readonly #awaited = new Map<string, boolean>()

  constructor({ config, isDataTopic }: SequencerOptions, all: readonly PartitionBuffer[], hasRenamedTopics: boolean) {
    const topic = (this.transactionTopic = config['transaction.topic'])
    this.#prefix = topic?.slice(0, topic.lastIndexOf('.') + 1) ?? ''
    this.#listed = config['transaction.tables']?.map((table) => table.toLowerCase())
    this.#isDataTopic = isDataTopic
    this.hasRenamedTopics = hasRenamedTopics
    this.all = all
    this.#byOrigin = new Map(all.map((partition) => [partition.origin, partition]))
    for (const partition of all) {
      const name = partition.origin.topic
      if (!this.#byTopic.get(name)?.push(partition)) this.#byTopic.set(name, [partition])
    }
    this.data = all.filter(({ origin }) => !origin.topic.startsWith('__debezium-heartbeat.'))
    this.markers = this.ofTopic(topic ?? '')
    this.schemaChanges = this.ofTopic(this.#prefix.slice(0, -1))
    const names = [...new Set(this.data.map(({ origin }) => origin.topic))]
    this.#hasTableTopics = names.some((name) => name !== topic && this.hasDefaultName(name))
    const hasRows = (name: string): boolean => name !== topic || (!this.#hasTableTopics && isDataTopic(name))
    this.rowTopics = names.filter((name) => `${name}.` !== this.#prefix && hasRows(name))
    this.#renamedTopics = this.rowTopics.filter(
      (name) => !this.hasDefaultName(name) && name !== this.#prefix + MESSAGES,
    )

    this.isKeyed = this.markers.length > 1
    if (topic !== null && this.isKeyed && !hasRows(topic)) {
      const count = this.markers.length
      throw new FatalError(`The transaction topic ${topic} has ${count} partitions, so it gives no commit order`, {
        hint: `Give the source connector a transaction topic with one partition (topic.transaction names it), and set transaction.topic to that.`,
      })
    }
  }

  get hasTableList(): boolean {
    return this.#listed !== undefined
  }

  of(origin: TopicPartition): PartitionBuffer {
    const partition = this.#byOrigin.get(origin)
    if (!partition) throw new RangeError(`${origin.topic}:${origin.partition} is not a partition of this sequencer`)
    return partition
  }

  ofTopic(topic: string): readonly PartitionBuffer[] {
    return this.#byTopic.get(topic) ?? []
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
    const topic = this.#prefix + table.replace(/[^\w.-]/g, '_')
    return this.#prefix !== '' && !this.hasRenamedTopics && this.#isDataTopic(topic) ? topic : undefined
  }

  /** The task's topics in which a table's rows may be. */
  topicsFor(table: string): readonly string[] {
    const topic = this.topicOf(table)
    if (topic !== undefined && this.#byTopic.has(topic)) return [topic]
    return this.hasRenamedTopics ? this.rowTopics : this.#renamedTopics
  }

  /** What an operator calls the table that a topic has. */
  tableIn(topic: string): string {
    return this.hasDefaultName(topic) ? topic.slice(this.#prefix.length) : topic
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
}
