import type { SourceTransaction, TopicPartition } from '../../../../sdk/index.ts'
import type { Arrival, SpilledPiece, SpillStore, Unit } from '../../contract.ts'
import type { Mark } from './marking.ts'

const PIECE_BYTES = 1024 * 1024

/** The messages of one transaction, or one record that belongs to none. */
export class Group implements Unit {
  readonly transaction: SourceTransaction | null
  readonly origin: TopicPartition
  readonly firstOffset: bigint
  readonly count: number
  readonly instances: string[] = []
  /** The offset after the record that let it go. */
  readyAt = 0n
  hasFailure = false
  size = 0
  heldBytes = 0
  /** Every message up to this number is here, and so are those in `#ahead`. */
  #unbroken = 0
  #ahead: Set<number> | undefined
  readonly #spilled: SpilledPiece<Mark>[] = []
  #held: Arrival<Mark>[][] = []
  #lastPieceBytes = Infinity

  constructor({ origin, offset, mark }: Arrival<Mark>, isLoose: boolean) {
    const committedAt = Number.isNaN(mark.timestamp) ? null : mark.timestamp
    this.transaction = isLoose ? null : { id: mark.id, committedAt }
    this.origin = origin
    this.firstOffset = offset
    this.count = mark.count
  }

  get isWhole(): boolean {
    return this.#unbroken >= this.count
  }

  get firstMissing(): number {
    return this.#unbroken + 1
  }

  has(number: number): boolean {
    return number <= this.#unbroken || this.#ahead?.has(number) === true
  }

  add(arrival: Arrival<Mark>): void {
    const { number, instance } = arrival.mark
    if (number === this.#unbroken + 1) this.#unbroken++
    else (this.#ahead ??= new Set()).add(number)
    while (this.#ahead?.delete(this.#unbroken + 1)) this.#unbroken++
    if (!this.instances.includes(instance)) this.instances.push(instance)

    if (this.#lastPieceBytes >= PIECE_BYTES) {
      this.#held.push([])
      this.#lastPieceBytes = 0
    }
    this.#held.at(-1)?.push(arrival)
    this.#lastPieceBytes += arrival.size
    this.heldBytes += arrival.size
    this.size += arrival.size
    this.hasFailure ||= arrival.failure !== null
  }

  *pieces(): Iterable<readonly Arrival[]> {
    for (const piece of this.#spilled) yield piece.read()
    yield* this.#held
  }

  spill(store: SpillStore): void {
    this.#spilled.push(...this.#held.map((piece) => store.put(piece)))
    this.#held = []
    this.#lastPieceBytes = Infinity
    this.heldBytes = 0
  }

  free(): void {
    for (const piece of this.#spilled) piece.free()
  }
}
