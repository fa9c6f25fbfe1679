import { FatalError, type Batch } from '../../../sdk/index.ts'
import type { DocumentTarget, Item } from '../target.ts'

const MOST_DOUBTS = 10_000
/** One quiet check may be a pause in the middle of a replay. */
const QUIET_CHECKS = 2

interface Doubt {
  readonly record: Pick<Item, 'origin' | 'offset' | 'key'>
  readonly index: string
  readonly version: bigint
}

const partitionOf = ({ origin }: Doubt['record']): string => `${origin.topic}:${origin.partition}`
const idOf = (record: Doubt['record'], index: string): string => `${partitionOf(record)}:${index}:${record.key}`

/**
 * A plain record's version is its offset, which says nothing across partitions. When the server refuses one in a replay,
 * the record that wrote the document comes again later in the same partition. If it does not, the key has moved.
 */
export class MovedKeys {
  readonly #doubts = new Map<string, Doubt>()
  #quietChecks = 0

  /** @param refusal What the server said. */
  noteConflict({ origin, offset, key, target }: Item<DocumentTarget>, refusal: string): void {
    const version = /current version \[(\d+)\]/.exec(refusal)?.[1]
    // No partition is added as the first.
    if (version === undefined || origin.partition === 0 || this.#doubts.size >= MOST_DOUBTS) return
    const doubt = { record: { origin, offset, key }, index: target.destination.name, version: BigInt(version) }
    this.#doubts.set(idOf(doubt.record, doubt.index), doubt)
  }

  async afterWrite(batch: Batch<Item>): Promise<void> {
    this.#quietChecks = 0
    if (this.#doubts.size === 0) return
    const passed = new Set<string>()
    for await (const records of batch.chunks()) {
      for (const record of records) {
        passed.add(`${partitionOf(record)}:${record.offset}`)
        const id = record.target.kind === 'document' ? idOf(record, record.target.destination.name) : ''
        if (record.offset >= (this.#doubts.get(id)?.version ?? Infinity)) this.#doubts.delete(id)
      }
    }
    const certain = [...this.#doubts.values()].find(({ record, version }) =>
      passed.has(`${partitionOf(record)}:${version}`),
    )
    if (certain) throw movedKey(certain)
  }

  whenQuiet(): void {
    const [doubt] = this.#doubts.values()
    if (doubt && ++this.#quietChecks >= QUIET_CHECKS) throw movedKey(doubt)
  }
}

function movedKey({ record, index }: Doubt): FatalError {
  const place = `offset ${record.offset} of ${partitionOf(record)}`
  return new FatalError(
    `The key ${record.key.slice(0, 200)} has moved to another partition, so ${index} refused the record at ${place} as older than its document`,
    { hint: `Set version.source=none, stop the connector, and set its offset back to ${place}.` },
  )
}
