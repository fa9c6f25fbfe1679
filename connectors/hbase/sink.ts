import { ChangeApplier, faultKind, placePage, type Batch, type Sink, type SinkContext } from '../../sdk/index.ts'
import type { Store } from './client/store.ts'
import { Collisions } from './collisions.ts'
import { columnsPage, ColumnWriter } from './column-writer.ts'
import type { HBaseConfig } from './config.ts'
import { closingOnAbort, connect } from './connect.ts'
import { destinations, type Target } from './destinations.ts'
import { checkedTable } from './names.ts'
import { tableNotebook } from './notebook.ts'
import { OffsetSpans } from './offset-spans.ts'
import { blueprintOf, HBASE_DEFAULTS, Tables, type Blueprint, type Needs } from './tables.ts'
import { TopicCounter } from './topic-counter.ts'
import { VersionWriter } from './version-writer.ts'
import { WriteClock } from './write-clock.ts'
import type { Item, Writer } from './writer.ts'

function targetsOf(items: readonly Item[]): Set<Target> {
  const targets = new Set<Target>()
  let last: Target | undefined
  for (const { target } of items) if (target !== last) targets.add((last = target))
  return targets
}

/** A version from the body is the message's own, and another message with it is the same message. */
function mayCollide(config: HBaseConfig): boolean {
  const isOwn = config['version.source'] === 'body' || config['value.format'] === 'stamped'
  return !isOwn && !config['column.qualifier'].includes('${offset}')
}

/**
 * When HBase refuses a cell it fails everything that was sent along with it, so the `BadRecordError` is let through and
 * the runtime finds the record.
 */
export class HBaseSink implements Sink<Item> {
  readonly #store: Store
  readonly #tables: Tables
  readonly #blueprint: Blueprint
  readonly #writer: Writer
  readonly #collisions: Collisions | undefined
  readonly #counting: { readonly counter: TopicCounter; readonly target: Needs } | undefined

  private constructor(config: HBaseConfig, context: SinkContext, store: Store) {
    this.#store = store
    const hasColumns = config['value.format'] === 'columns'
    const notesTable = checkedTable(config['notes.table'])
    this.#tables = new Tables(store, config, context.log, async (table) => {
      // They are of an earlier table with this name.
      const pages = [placePage(table), columnsPage(table)].map((page) => [page, null] as const)
      if (hasColumns && table !== notesTable) await notebook.write(new Map(pages))
    })
    const notebook = tableNotebook(store, this.#tables, notesTable)
    this.#blueprint = blueprintOf(config)
    if (hasColumns) {
      const placeHint = 'Give each table one of its own: have a topic for each, and ${prefix} in table.name.format.'
      const wantsClock = (table: string): boolean =>
        config['column.version'] === null ? this.#tables.hasTtl(table) : config['column.version'] === 'clock'
      this.#writer = new ColumnWriter(
        store,
        new ChangeApplier({ config, context, notebook, placeHint }),
        notebook,
        wantsClock,
        new WriteClock(notebook, context),
      )
    } else {
      const count = (): void => context.count('version_collisions')
      if (mayCollide(config)) this.#collisions = new Collisions(store, (target) => this.#tables.keepsOne(target), count)
      this.#writer = new VersionWriter(store, count, this.#collisions)
    }
    if (config['counter.enabled']) {
      const [table, family] = [checkedTable(config['counter.table']), config['counter.family']]
      const counter = new TopicCounter(store, { table, family, qualifier: config['counter.qualifier'] })
      this.#counting = { counter, target: { table, families: [family] } }
    }
  }

  static async open(config: HBaseConfig, context: SinkContext): Promise<HBaseSink> {
    const schema = config['validation.schema']
    // A schema that cannot be used should fail the task now, and not when the first record comes.
    if (schema !== null) await (await import('./validation.ts')).loadValidator(schema)
    const sink = new HBaseSink(config, context, await connect(config, context))
    try {
      await closingOnAbort(sink.#store, context.signal, () => sink.#createTables(config, context))
      return sink
    } catch (error) {
      sink.close()
      throw error
    }
  }

  write(batch: Batch<Item>, signal: AbortSignal): Promise<void> {
    return closingOnAbort(this.#store, signal, async () => {
      const written = new OffsetSpans()
      await this.#writer.writeAll(this.#chunksOf(batch, written))
      await this.#counting?.counter.count(written, (topic) => this.#collisions?.latestOf(topic) ?? -1)
    })
  }

  check(signal: AbortSignal): Promise<void> {
    return closingOnAbort(this.#store, signal, () => this.#store.ping())
  }

  close(): void {
    this.#store.close()
  }

  /** An archive's tables are there from the start. A transform or a record's fields may call for others later. */
  async #createTables(config: HBaseConfig, { topics, rawConfig }: SinkContext): Promise<void> {
    if (!topics || !this.#tables.mayCreate) return
    if (this.#counting) await this.#tables.ensure(this.#counting.target, HBASE_DEFAULTS)
    if (config['value.format'] === 'columns' || rawConfig.transforms?.trim()) return
    const destinationOf = destinations(config)
    for (const topic of topics.filter((name) => name !== rawConfig['transaction.topic']?.trim())) {
      try {
        await this.#tables.ensure(destinationOf(topic).target, this.#blueprint)
      } catch (error) {
        // The topic's records will be bad ones, and say why.
        if (faultKind(error) !== 'bad-record') throw error
      }
    }
  }

  async *#chunksOf(batch: Batch<Item>, offsets: OffsetSpans): AsyncGenerator<readonly Item[]> {
    for await (const chunk of batch.chunks(this.#writer.chunkRecords)) {
      if (this.#counting) {
        await this.#tables.ensure(this.#counting.target, HBASE_DEFAULTS)
        for (const topic of offsets.add(chunk).topics.keys()) {
          if (this.#collisions?.knows(topic) === false)
            this.#collisions.learn(topic, await this.#counting.counter.latestOf(topic))
        }
      }
      yield await this.#withTables(chunk)
    }
  }

  /** Creates what the items need, and leaves out the deletes from tables that do not exist. */
  async #withTables(items: readonly Item[]): Promise<readonly Item[]> {
    const absent = new Set<string>()
    for (const target of targetsOf(items)) {
      if (await this.#tables.ensure(target, this.#blueprint)) absent.delete(target.table)
      else absent.add(target.table)
    }
    return absent.size === 0 ? items : items.filter(({ target }) => !absent.has(target.table))
  }
}
