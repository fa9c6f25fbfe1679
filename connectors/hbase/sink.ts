import type { Batch, Sink, SinkContext } from '../../sdk/index.ts'
import type { Store } from './client/store.ts'
import { ColumnWriter } from './column-writer.ts'
import type { HBaseConfig } from './config.ts'
import { closingOnAbort, connect } from './connect.ts'
import type { Target } from './destinations.ts'
import { checkedTable } from './names.ts'
import { OffsetSpans } from './offset-spans.ts'
import { blueprintOf, Tables, type Blueprint } from './tables.ts'
import { TopicCounter } from './topic-counter.ts'
import { VersionWriter } from './version-writer.ts'
import type { Item, Writer } from './writer.ts'

const HBASE_DEFAULTS: Blueprint = { familyAttributes: {}, attributes: {}, splitKeys: [] }

function targetsOf(items: readonly Item[]): Set<Target> {
  const targets = new Set<Target>()
  let last: Target | undefined
  for (const { target } of items) if (target !== last) targets.add((last = target))
  return targets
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
  readonly #counting: { readonly counter: TopicCounter; readonly target: Target } | undefined

  private constructor(config: HBaseConfig, context: SinkContext, store: Store) {
    this.#store = store
    this.#tables = new Tables(store, config, context.log)
    this.#blueprint = blueprintOf(config)
    this.#writer =
      config['value.format'] === 'columns'
        ? new ColumnWriter(store)
        : new VersionWriter(store, (count) => context.count('version_collisions', count))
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
    return new HBaseSink(config, context, await connect(config, context))
  }

  write(batch: Batch<Item>, signal: AbortSignal): Promise<void> {
    return closingOnAbort(this.#store, signal, async () => {
      const written = new OffsetSpans()
      await this.#writer.write(this.#chunksOf(batch, written))
      await this.#counting?.counter.count(written)
    })
  }

  close(): void {
    this.#store.close()
  }

  async *#chunksOf(batch: Batch<Item>, offsets: OffsetSpans): AsyncGenerator<readonly Item[]> {
    for await (const chunk of batch.chunks(this.#writer.chunkRecords)) {
      if (this.#counting) {
        await this.#tables.ensure(this.#counting.target, HBASE_DEFAULTS)
        offsets.add(chunk)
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
