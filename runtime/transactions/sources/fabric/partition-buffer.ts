import { FatalError, type TopicPartition } from '../../../../sdk/index.ts'
import type { Arrival, Position, SequencerOptions } from '../../contract.ts'
import { Group } from './group.ts'
import type { Mark } from './marking.ts'
import { fromPosition, toPosition } from './progress.ts'

/** A stored position names each open transaction, and has room for this many. */
const MAX_OPEN = 250
/** How many whole transactions are remembered at least, to tell when one is sent again. */
const REMEMBERED = 2000

/**
 * One partition. Its transactions may interleave. Each is ready once it is whole and every earlier one of the same
 * instance is ready, so an incomplete one holds up its own instance alone.
 */
export class PartitionBuffer {
  readonly origin: TopicPartition
  heldBytes = 0
  /** Why it reads no further. */
  failure: FatalError | undefined
  readonly #options: SequencerOptions
  readonly #onReady: (group: Group) => void
  /** Not ready yet, by id, oldest first. */
  readonly #open = new Map<string, Group>()
  /** Not written yet, oldest first. */
  readonly #pending = new Set<Group>()
  #recent = new Set<string>()
  #lessRecent = new Set<string>()
  #untaken = 0
  #nextOffset: bigint
  /** As in `Progress`, for what is written. */
  #through: bigint
  /** Where the transactions begin that were held at the last stop, and have not been read again. */
  #awaited: readonly bigint[]

  constructor(position: Position, options: SequencerOptions, onReady: (group: Group) => void) {
    const { through, held } = fromPosition(position)
    this.origin = position.origin
    this.#options = options
    this.#onReady = onReady
    this.#nextOffset = position.resumeOffset
    this.#through = through
    this.#awaited = held
  }

  get openGroups(): Iterable<Group> {
    return this.#open.values()
  }

  get waitingFor(): string | undefined {
    const [oldest] = this.#open.values()
    if (!oldest) return undefined
    const { topic, partition } = this.origin
    const place = `which begins at offset ${oldest.firstOffset} of ${topic}:${partition}`
    return `message ${oldest.firstMissing} of ${oldest.count} in transaction ${oldest.transaction?.id ?? ''}, ${place}`
  }

  accept(arrivals: readonly Arrival<Mark>[], nextOffset: bigint): void {
    if (this.failure) return
    for (const arrival of arrivals) {
      if (this.#isApplied(arrival)) {
        this.#options.omit(this.origin, 'repeats', 1)
        continue
      }
      if (this.#open.size >= MAX_OPEN && !this.#open.has(arrival.mark.id)) {
        this.#giveUpAt(arrival.offset)
        return
      }
      this.#add(arrival)
    }
    this.#nextOffset = nextOffset
    this.#awaited = this.#awaited.filter((offset) => offset >= nextOffset)
  }

  /**
   * Hands over its next ready groups.
   *
   * @returns Its position once the first so many of them are applied, and what to call when all are.
   */
  release(groups: readonly Group[]): { positionAfter: (count: number) => Position; done: () => void } {
    this.#untaken -= groups.length
    const [awaited, readTo] = [this.#awaited, this.#untaken === 0 ? this.#nextOffset : undefined]
    const throughAfter = (count: number): bigint => {
      const reached = (count === groups.length ? readTo : undefined) ?? groups[count - 1]?.readyAt ?? 0n
      return reached > this.#through ? reached : this.#through
    }
    return {
      positionAfter: (count) => {
        const [through, applied, held] = [throughAfter(count), new Set(groups.slice(0, count)), [...awaited]]
        for (const group of this.#pending) {
          if (group.firstOffset >= through) break
          if (!applied.has(group)) held.push(group.firstOffset)
        }
        return toPosition(this.origin, { through, held })
      },
      done: () => {
        this.#through = throughAfter(groups.length)
        for (const group of groups) {
          this.#pending.delete(group)
          this.heldBytes -= group.heldBytes
          group.free()
        }
      },
    }
  }

  #isApplied({ offset, mark }: Arrival<Mark>): boolean {
    return offset < this.#through && !this.#open.has(mark.id) && !this.#awaited.includes(offset)
  }

  #giveUpAt(offset: bigint): void {
    this.#nextOffset = offset
    this.failure = new FatalError(`${MAX_OPEN} transactions are held up, for want of ${this.waitingFor ?? ''}`, {
      hint: 'If that message is lost, skip its transaction with transaction.skip, and have Fabric republish the instance.',
    })
  }

  #add(arrival: Arrival<Mark>): void {
    const { id, number, unknownType } = arrival.mark
    const open = this.#open.get(id)
    if (unknownType !== null)
      this.#notify('unknown_data_types', arrival, `has the dataType ${unknownType.slice(0, 99)}`)
    if (this.#options.config['transaction.skip'].includes(id)) {
      this.#notify('records_skipped', arrival, `is of transaction ${id}, which transaction.skip names`)
      this.#options.omit(this.origin, 'skipped', 1)
    } else if (id !== '' && !(open ? open.has(number) : this.#recent.has(id) || this.#lessRecent.has(id))) {
      const group = open ?? new Group(arrival, false)
      if (!open) this.#open.set(id, group)
      this.#hold(group, arrival)
      if (group.isWhole) this.#settle(arrival.offset)
    } else if (arrival.failure) {
      const group = new Group(arrival, true)
      this.#hold(group, arrival)
      this.#makeReady(group, arrival.offset)
    } else {
      if (id !== '') this.#notify('duplicate_messages', arrival, `repeats message ${number} of transaction ${id}`)
      this.#options.omit(this.origin, id === '' ? 'control_records' : 'repeats', 1)
    }
  }

  #hold(group: Group, arrival: Arrival<Mark>): void {
    group.add(arrival)
    this.#pending.add(group)
    this.heldBytes += arrival.size
  }

  #settle(offset: bigint): void {
    let blocked: Set<string> | undefined
    for (const [id, group] of this.#open) {
      if (group.isWhole && !group.instances.some((instance) => blocked?.has(instance))) {
        this.#open.delete(id)
        // One that is dead-lettered may be sent again, mended.
        if (!group.hasFailure) this.#remember(id)
        this.#makeReady(group, offset)
      } else {
        for (const instance of group.instances) (blocked ??= new Set()).add(instance)
      }
    }
  }

  #remember(id: string): void {
    if (this.#recent.add(id).size < REMEMBERED) return
    this.#lessRecent = this.#recent
    this.#recent = new Set()
  }

  #makeReady(group: Group, offset: bigint): void {
    group.readyAt = offset + 1n
    this.#untaken++
    this.#onReady(group)
  }

  #notify(event: string, { offset }: Arrival<Mark>, fact: string): void {
    const { topic, partition } = this.origin
    const message = `The message at offset ${offset} of ${topic}:${partition} ${fact}, and was skipped`
    this.#options.notify({ event, message, count: 1 })
  }
}
