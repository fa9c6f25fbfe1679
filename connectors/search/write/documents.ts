import { ChangeApplier, MemoryNotebook, placePage } from '../../../sdk/index.ts'
import type { Batch, Notebook, SinkContext } from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import { textOf, type DocumentItem, type Item, type PlainTarget } from '../target.ts'
import { DocumentStore } from './document-store.ts'
import { Indexes } from './indexes.ts'
import type { LaneHooks, Lanes } from './lanes.ts'
import { MovedKeys } from './moved-keys.ts'
import { indexNotebook } from './notebook.ts'
import { PackedBulk, type BulkMemory } from './packed-bulk.ts'
import { placeOf, type RecordWrite } from './records.ts'

/** Few enough that their objects die young. */
const CHUNK_RECORDS = 1000

/** Writes plain records and change events. */
export class DocumentWriter {
  readonly #options: Options
  readonly #context: SinkContext
  readonly #notebook: Notebook
  readonly #indexes: Indexes
  readonly #applier: ChangeApplier<DocumentItem>
  /** Set if plain records have versions that come from their offsets. */
  readonly #movedKeys: MovedKeys | undefined
  /** Held weakly between writes, so that an idle sink keeps none. */
  #spares: WeakRef<BulkMemory[]> | undefined

  /** @param ownLanes For the sink's own notes. */
  constructor(options: Options, context: SinkContext, ownLanes: Lanes) {
    this.#options = options
    this.#context = context
    const { java, versionSource, method, isLog, idFields } = options
    const isByOffset = !java && versionSource !== 'none' && method === 'index' && !isLog && idFields.length === 0
    this.#movedKeys = isByOffset ? new MovedKeys(versionSource === 'partition', context.growth) : undefined
    this.#notebook = options.java ? new MemoryNotebook() : indexNotebook(ownLanes)
    this.#indexes = new Indexes(options, context.log, (name) => this.#forget(name))
    this.#applier = new ChangeApplier({
      config: options.changes,
      context,
      notebook: this.#notebook,
      placeHint:
        'Give each table an index of its own, with ${source}, ${database}, ${schema} and ${table} in index.name.',
    })
  }

  async write(batch: Batch<Item>, lanes: Lanes, hooks: LaneHooks<RecordWrite>): Promise<void> {
    const spares = this.#spares?.deref() ?? []
    this.#spares = new WeakRef(spares)
    const outdated: typeof hooks.outdated = (write, error) => {
      const record = write.record as DocumentItem
      if (!this.#applier.givesVersions(record.target.step.place)) this.#movedKeys?.noteConflict(record, error.message)
      return hooks.outdated(write, error)
    }
    const flow = lanes.open({ ...hooks, outdated }, () => new PackedBulk(spares))
    const store = new DocumentStore(this.#options, this.#indexes, lanes, flow)
    this.#movedKeys?.beginBatch()
    try {
      await this.#applier.apply(this.#documentsOf(batch, lanes, store), store)
      await this.#applier.commit(store)
    } finally {
      await flow.settle()
    }
    await this.#movedKeys?.requireLastingDeletes((index) => this.#applier.givesVersions(index))
    await this.#movedKeys?.endBatch(batch)
  }

  check(): void {
    this.#movedKeys?.whenQuiet()
  }

  /** The notes are of an earlier index with this name. */
  async #forget(index: string): Promise<void> {
    const [page = {}] = await this.#notebook.read([placePage(index)])
    if (Object.keys(page).length > 0) await this.#notebook.write(new Map([[placePage(index), null]]))
  }

  /** Each has its index ready. */
  async *#documentsOf(
    batch: Batch<Item>,
    { api }: Lanes,
    store: DocumentStore,
  ): AsyncGenerator<readonly DocumentItem[]> {
    for await (const records of batch.chunks(CHUNK_RECORDS)) {
      const documents: DocumentItem[] = []
      for (const record of records as readonly Item<PlainTarget>[]) {
        const { target } = record
        if (target.kind === 'document') {
          if (!this.#indexes.isReady(target)) await this.#indexes.prepare(api, target)
          documents.push(record as DocumentItem)
        } else {
          this.#context.count('invalid_records_dropped')
          this.#context.log.warn(`Skipping the record at ${placeOf(record)}. ${textOf(record.data)}`)
        }
      }
      this.#movedKeys?.admit(documents)
      await this.#movedKeys?.requireNewest(documents, store)
      yield documents
    }
  }
}
