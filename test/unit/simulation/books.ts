import { OUTCOMES } from '../../../runtime/task/accounts.ts'
import type { Task } from '../../../runtime/task/contract.ts'
import type { Site } from './site.ts'

/** One start of a task, and what its sinks have told it is durable. */
export interface Book {
  readonly name: string
  readonly task: Task
  /** The topic of each row. */
  readonly acknowledged: string[]
}

/** Holds the tasks' own counts against what their sinks, the target and Kafka have seen (G8). */
export class Books {
  /** The writes that the target has applied, less those that a task has heard of. Their records are in no count. */
  unheardWrites = 0
  readonly #site: Site
  readonly #books: Book[] = []

  constructor(site: Site) {
    this.#site = site
  }

  open(name: string, task: Task): Book {
    this.#books.push({ name, task, acknowledged: [] })
    return this.#books.at(-1)!
  }

  /** Holds between any two events. */
  audit() {
    for (const { name, task, acknowledged } of this.#books) {
      const { topics } = task.progress()
      const applied = topics.flatMap(({ topic, applied }) => Array(applied).fill(topic))
      if (`${applied.sort()}` !== `${acknowledged.sort()}`) {
        this.#breach(`${name} counts [${applied}] as applied, and its sinks wrote [${acknowledged}]`)
      }
      for (const account of topics) {
        const counts = [...OUTCOMES, 'held' as const].map((outcome) => account[outcome])
        const addsUp = counts.every((count) => count >= 0) && counts.reduce((a, b) => a + b) === account.read
        if (!addsUp) this.#breach(`The counts of ${name} do not add up: ${JSON.stringify(account)}`)
      }
    }
  }

  /**
   * For a cluster that has committed all of the topics.
   *
   * @param readsOnce Whether no restart reads a counted record again: there is a checkpoint, and no transaction format.
   */
  conclude(topics: readonly string[], readsOnce: boolean) {
    const { kafka, judge } = this.#site
    this.audit()
    const accounts = this.#books.flatMap(({ task }) => task.progress().topics)
    for (const topic of topics) {
      const total = (count: string) => accounts.reduce((sum, it) => sum + (it.topic === topic ? it[count] : 0), 0)
      const expect = (count: string, least: number, isExact: boolean) => {
        if (total(count) >= least && (!isExact || total(count) === least)) return
        this.#breach(`${topic} has ${total(count)} as ${count}, for ${least}`)
      }
      expect('held', 0, true)
      if (this.unheardWrites > 0) continue
      expect('read', kafka.topics.get(topic)?.flat().length ?? 0, readsOnce)
      expect('dead_lettered', judge.deadLettersOf(topic), readsOnce || judge.deadLettersOf(topic) === 0)
    }
  }

  #breach(what: string) {
    this.#site.judge.breach('G8', what)
  }
}
