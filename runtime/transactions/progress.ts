// Where a sequencer stands: taken up from the stored positions, and put into the next ones.
import type { TopicPartition } from '../../sdk/index.ts'
import type { Batch } from './batch.ts'
import type { PartitionBuffer } from './buffers/partition.ts'
import { fromStored, memoriesOf, toStored, type Memory, type SavedSnapshot, type SourceMemory } from './checkpoint.ts'
import type { Position, SequencerOptions } from './contract.ts'
import { HighWaterMarks } from './high-water/index.ts'
import { fingerprintOf } from './marks/digest.ts'
import { Layout } from './order/layout.ts'

const MAX_HELD_TABLES_BYTES = 500

function marksIn(
  origins: readonly TopicPartition[],
  memories: readonly (Memory | undefined)[],
  layout: Layout,
): HighWaterMarks {
  const topics = origins.flatMap(({ topic, partition }, index) => {
    const marks = partition === 0 ? memories[index]?.topic : undefined
    return marks ? [[topic, marks] as const] : []
  })
  const hasTransactions = layout.transactionTopic !== null
  const source = sourceIn(memories)?.marks
  const state = {
    // With no transaction topic nothing has its turn, but where a timer gave the order, rows can still turn up.
    source: hasTransactions || !source ? source : { tops: [], ids: [], assumed: source.assumed, time: 0 },
    partitions: new Map(origins.map((origin, index) => [origin, memories[index]?.marks ?? { rows: [] }])),
    topics: new Map(topics),
  }
  return new HighWaterMarks(state, hasTransactions)
}

function sourceIn(memories: readonly (Memory | undefined)[]): SourceMemory | undefined {
  return memories.flatMap((memory) => memory?.source ?? []).sort((a, b) => b.epoch - a.epoch)[0]
}

export class Progress {
  readonly layout: Layout
  readonly marks: HighWaterMarks
  readonly snapshot: SavedSnapshot
  server: string | undefined
  readonly #origins: readonly TopicPartition[]
  /** The partition that carries what concerns the whole source. */
  readonly #anchor: PartitionBuffer | undefined
  readonly #stored: SourceMemory | undefined
  readonly #subscription: string
  readonly #epoch: number

  constructor(options: SequencerOptions, partitions: readonly PartitionBuffer[]) {
    const { config, positions } = options
    const memories = memoriesOf(positions)
    const stored = (this.#stored = sourceIn(memories))
    const layout = (this.layout = new Layout(options, partitions, stored?.hasRenamedTopics === true))
    this.#origins = positions.map(({ origin }) => origin)
    this.marks = marksIn(this.#origins, memories, layout)
    this.snapshot = stored?.snapshot ?? {}
    this.server = memories.find((memory) => memory?.server)?.server
    const carrier = partitions[memories.findIndex((memory) => stored && memory?.source === stored)]
    const first = layout.markers.find(({ origin }) => origin.partition === 0)
    this.#anchor = first ?? carrier ?? (layout.transactionTopic === null ? undefined : partitions[0])
    this.#subscription = fingerprintOf([options.subscription, layout.transactionTopic, config['transaction.tables']])
    // After a change of offsets, a topic that is not read may still bear an epoch. The offsets make the new one differ.
    const seed = (): number => positions.reduce((sum, { resumeOffset }) => sum + Number(resumeOffset), 0)
    const latest = memories.reduce((high, it) => Math.max(high, it?.epoch ?? 0), stored?.epoch ?? seed())
    this.#epoch = stored?.subscription === this.#subscription ? stored.epoch : latest + 1

    partitions.forEach((partition, index) => restore(partition, positions[index] as Position, memories[index]))
    const known = new Set(this.#origins.filter((_, at) => !positions[at]?.isNew).map(({ topic }) => topic))
    const isBehind = (at: number): boolean => !positions[at]?.isNew && (!stored || memories[at]?.epoch !== stored.epoch)
    const behind = new Set(this.#origins.filter((_, at) => isBehind(at)).map(({ topic }) => topic))
    for (const topic of layout.rowTopics) {
      if (layout.transactionTopic === null) this.marks.leaveBehind(topic, false)
      else this.#join(topic, known.has(topic) && !behind.has(topic), known.has(topic))
    }
    if (positions.some(({ followsLoss }) => followsLoss)) this.#alignAnew()
  }

  hasMovedSince(positions: readonly Position[]): boolean {
    return this.layout.all.some(
      (partition, index) => this.#resumeOffsetOf(partition) !== positions[index]?.resumeOffset,
    )
  }

  save(snapshot: SavedSnapshot): Position[] {
    return this.layout.all.map((partition) => {
      const { origin, held, isCut, alignUntil, looseThrough } = partition
      const resumeOffset = this.#resumeOffsetOf(partition)
      const tables = held?.tables && [...held.tables]
      const fits = tables && Buffer.byteLength(JSON.stringify(tables)) <= MAX_HELD_TABLES_BYTES
      const buffered = {
        looseThrough: looseThrough > resumeOffset ? looseThrough : undefined,
        held: held && { offset: held.from, ...(fits && { tables }) },
        isCut: isCut || undefined,
        alignUntil,
      }
      return { origin, resumeOffset, memory: this.#memoryOf(partition, buffered, this.marks, snapshot) }
    })
  }

  /** The positions after only some of a batch's units. It costs nothing unless it is asked for. */
  within(
    from: readonly Position[],
    to: readonly Position[],
    { steps, held: records }: Pick<Batch, 'steps' | 'held'>,
    units: number,
  ): readonly Position[] {
    if (units === 0) return from
    const [before, after] = [from, to].map((all) => all.map(({ memory }) => fromStored(memory))) as [Memory[], Memory[]]
    const marks = marksIn(this.#origins, before, this.layout)
    const offsets = new Map(to.map(({ origin, resumeOffset }) => [origin, resumeOffset]))
    const looseThrough = new Map<TopicPartition, bigint>()
    let heldFrom = 0
    for (const step of steps) {
      const own = records.slice(heldFrom, (heldFrom = step.heldTo))
      if (step.units <= units) step.advance?.(marks, own)
      for (const { origin, offset } of own) {
        if (step.units > units && offset < (offsets.get(origin) ?? 0n)) offsets.set(origin, offset)
        else if (step.units <= units && step.isOutside) looseThrough.set(origin, offset + 1n)
      }
    }
    const snapshot = { ...sourceIn(before)?.snapshot, ...sourceIn(after)?.snapshot }
    return this.layout.all.map((partition, index) => {
      const { origin } = partition
      const { held, isCut, alignUntil, looseThrough: earlier = 0n } = before[index] ?? {}
      const later = looseThrough.get(origin) ?? 0n
      const buffered = {
        held: after[index]?.held ?? held,
        isCut,
        alignUntil,
        looseThrough: later > earlier ? later : earlier,
      }
      return {
        origin,
        resumeOffset: offsets.get(origin) ?? 0n,
        memory: this.#memoryOf(partition, buffered, marks, snapshot),
      }
    })
  }

  #resumeOffsetOf(partition: PartitionBuffer): bigint {
    // Among several partitions a BEGIN can come after its END, and nothing rests on having seen it.
    return partition.resumeOffset(!this.layout.isKeyed)
  }

  #memoryOf(partition: PartitionBuffer, buffered: Memory, marks: HighWaterMarks, snapshot: SavedSnapshot): unknown {
    const { origin } = partition
    const { transactionTopic, hasRenamedTopics } = this.layout
    const isPlain = transactionTopic === null
    const ofSource = (): SourceMemory | undefined =>
      isPlain
        ? this.#stored && { ...this.#stored, snapshot }
        : {
            epoch: this.#epoch,
            subscription: this.#subscription,
            marks: marks.source.save(),
            snapshot,
            ...(hasRenamedTopics && { hasRenamedTopics }),
          }
    return toStored({
      ...buffered,
      server: this.server,
      epoch: isPlain ? undefined : this.#epoch,
      isCut: isPlain || buffered.isCut,
      marks: marks.of(origin),
      topic: origin.partition === 0 ? marks.ofTopic(origin.topic) : undefined,
      source: partition === this.#anchor ? ofSource() : undefined,
    })
  }

  /**
   * Finds out whether every transaction so far has waited for a topic, and leaves it behind if not.
   *
   * @param wasLevel Whether it was read when the source's marks were last stored.
   */
  #join(topic: string, wasLevel: boolean, hasOffsets: boolean): void {
    const { layout, marks } = this
    const partitions = layout.ofTopic(topic)
    // Format 1 applied the tables that transaction.tables left out by their offsets, whatever its mark said.
    const isUnlisted = !layout.hasDefaultName(topic) || !layout.awaits(layout.tableIn(topic))
    const isInOrder = topic === layout.transactionTopic && !layout.isKeyed
    if (this.#stored?.subscription === '' && layout.hasTableList && isUnlisted && !isInOrder) {
      for (const { origin } of partitions) marks.of(origin).rows.length = 0
    } else if (wasLevel) {
      return
    }
    const isForeseen =
      this.#stored?.subscription === this.#subscription && !layout.hasTableList && layout.hasDefaultName(topic)
    const hasRows = partitions.some(({ origin }) => marks.of(origin).rows.length > 0)
    if (partitions.some(({ isCut }) => isCut)) this.#alignAnew()
    if ((isForeseen && !hasOffsets) || (marks.source.isBlank && !hasRows)) return
    marks.leaveBehind(topic, true)
    for (const partition of partitions) {
      if (!marks.isAheadOfSource(partition.origin)) continue
      partition.isCut = true
      this.#alignAnew()
    }
  }

  #alignAnew(): void {
    for (const partition of this.layout.markers) partition.alignUntil = undefined
  }
}

function restore(
  partition: PartitionBuffer,
  { resumeOffset, followsLoss }: Position,
  memory: Memory | undefined,
): void {
  const { looseThrough = 0n, held, alignUntil } = memory ?? {}
  partition.looseThrough = looseThrough
  partition.held = held && { from: held.offset, tables: held.tables && new Set(held.tables) }
  partition.isCut = followsLoss === true || (memory ? memory.isCut === true : resumeOffset > 0n)
  partition.alignUntil = alignUntil
}
