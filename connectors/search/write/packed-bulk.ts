import type { Item } from '../target.ts'
import type { Bulk } from './bulk.ts'
import type { RecordWrite } from './records.ts'

const FIRST_WRITES = 64

/** What a packed bulk fills. It passes from one to the next, since fresh memory costs page faults and collections. */
export class BulkMemory {
  body = Buffer.alloc(0)
  /** Where each write's data ends. */
  ends = new Uint32Array(FIRST_WRITES)
  offsets = new BigInt64Array(FIRST_WRITES)

  growBody(bytes: number, filled: number): void {
    const body = Buffer.allocUnsafe(Math.max(bytes, 2 * filled))
    this.body.copy(body, 0, 0, filled)
    this.body = body
  }

  growColumns(): void {
    const { ends, offsets } = this
    this.ends = new Uint32Array(2 * ends.length)
    this.ends.set(ends)
    this.offsets = new BigInt64Array(2 * ends.length)
    this.offsets.set(offsets)
  }
}

/**
 * A bulk of writes that each have their record's own key and data. Tens of thousands wait for the server at a time, and
 * garbage collections cost by the object. So they are kept as columns, and made again only if they are asked for.
 */
export class PackedBulk implements Bulk<RecordWrite> {
  length = 0
  size = 0
  readonly #spares: BulkMemory[]
  readonly #memory: BulkMemory
  readonly #keys: string[] = []
  readonly #targets: Item['target'][] = []
  readonly #origins: Item['origin'][] = []
  readonly #transactions: Item['transaction'][] = []
  readonly #merges = new Map<number, NonNullable<RecordWrite['merge']>>()

  /** @param spares It takes its memory from these, and returns it when it is freed. */
  constructor(spares: BulkMemory[]) {
    this.#spares = spares
    this.#memory = spares.pop() ?? new BulkMemory()
  }

  get hasMerges(): boolean {
    return this.#merges.size > 0
  }

  add({ record, key, data, merge }: RecordWrite): void {
    const memory = this.#memory
    const index = this.length++
    const bytes = typeof data === 'string' ? Buffer.from(data) : data
    const end = this.size + bytes.length
    if (end > memory.body.length) memory.growBody(end, this.size)
    if (index === memory.ends.length) memory.growColumns()
    memory.body.set(bytes, this.size)
    memory.ends[index] = this.size = end
    memory.offsets[index] = record.offset
    this.#keys[index] = key
    this.#targets[index] = record.target
    this.#origins[index] = record.origin
    this.#transactions[index] = record.transaction
    if (merge) this.#merges.set(index, merge)
  }

  body(): Buffer {
    return this.#memory.body.subarray(0, this.size)
  }

  writes(): RecordWrite[] {
    const { body, ends, offsets } = this.#memory
    return this.#keys.map((key, index) => {
      const data = body.subarray(ends[index - 1] ?? 0, ends[index])
      const record = {
        target: this.#targets[index] as Item['target'],
        key,
        data,
        origin: this.#origins[index] as Item['origin'],
        offset: offsets[index] as bigint,
        transaction: this.#transactions[index] ?? null,
      }
      const merge = this.#merges.get(index)
      return { record, key, data, ...(merge && { merge }) }
    })
  }

  free(): void {
    this.#spares.push(this.#memory)
  }
}
