import { isDeepStrictEqual } from 'node:util'
import type { OffsetAt, StoredRecord } from '../../../runtime/kafka/index.ts'
import { partitionKey } from '../../../runtime/task/partition-key.ts'
import type { TopicPartition } from '../../../sdk/index.ts'

/** What must be applied whole: a source transaction, or one record where there is no transaction format. */
export interface Unit {
  /** Units are in order within a sequence: the source's one, or else a partition. */
  readonly sequence: string
  readonly index: number
  /** Those of its rows that reach Kafka. */
  names: readonly string[]
  hasPoison: boolean
}

export interface Row {
  /** Alike in the copies of a row that must be applied as one. */
  readonly name: string
  readonly change: string
  readonly key: string
  readonly unit: Unit
}

export interface Promises {
  readonly isExactlyOnce: boolean
  /** Whether bad records are skipped. Otherwise an operator mends each, and it is applied after all. */
  readonly toleratesErrors: boolean
}

const placeOf = (origin: TopicPartition, offset: bigint | string) => `${partitionKey(origin)}:${offset}`

/** Knows what the source did, sees what reaches the target and Kafka, and holds that against G1 to G5. */
export class Judge {
  readonly breaches: string[] = []
  readonly #promises: Promises
  readonly #sequences = new Map<string, Unit[]>()
  readonly #sent = new Map<string, { row: Row; record: StoredRecord }>()
  readonly #applied = new Set<string>()
  readonly #deadLettered = new Set<string>()
  /** How many units of a sequence are behind the target, and behind each sink that has written. */
  readonly #cursors = new Map<string, number>()
  /** Rows that an offset passed before they were safe, with what was wrong. A resent copy excuses that. */
  readonly #passedEarly = new Map<string, string>()

  constructor(promises: Promises) {
    this.#promises = promises
  }

  breach(guarantee: string, what: string) {
    this.breaches.push(`${guarantee}: ${what}`)
  }

  addUnit(sequence: string, names: readonly string[], hasPoison: boolean): Unit {
    const units = this.#sequences.get(sequence) ?? []
    this.#sequences.set(sequence, units)
    units.push({ sequence, index: units.length, names, hasPoison })
    return units.at(-1)!
  }

  sent(record: StoredRecord, row: Row) {
    this.#sent.set(placeOf(record, record.offset), { row, record })
  }

  rowAt(origin: TopicPartition, offset: bigint) {
    return this.#sent.get(placeOf(origin, offset))!.row
  }

  written(sinkId: number, rows: readonly Row[]) {
    for (const sequence of new Set(rows.map(({ unit }) => unit.sequence))) {
      const own = rows.filter(({ unit }) => unit.sequence === sequence)
      const frontier = this.#cursors.get(sequence) ?? 0
      // A sink with no checkpoint may begin with a replay.
      const replayFrom = this.#cursors.get(`${sinkId} ${sequence}`) ?? Math.min(frontier, own[0].unit.index)
      const end = this.#follow(own, this.#promises.isExactlyOnce ? frontier : replayFrom)
      this.#cursors.set(`${sinkId} ${sequence}`, end).set(sequence, Math.max(frontier, end))
    }
    for (const { name } of rows) this.#applied.add(name)
  }

  deadLettered({ key, value, headers }: StoredRecord) {
    const header = (name: string) => String(headers.find((it) => it.key === `__connect.errors.${name}`)?.value)
    const origin = { topic: header('topic'), partition: Number(header('partition')) }
    const { row, record } = this.#sent.get(placeOf(origin, header('offset'))) ?? {}
    if (!row?.unit.hasPoison) return this.breach('G1', `The good record ${row?.name} went to the dead letters`)
    const isIntact = isDeepStrictEqual([key, value], [record!.key, record!.value])
    if (!isIntact) this.breach('G1', `The dead letter of ${row.name} is not the original`)
    this.#deadLettered.add(row.name)
  }

  /** In the group, or in the sink's checkpoint. */
  offsetStored({ offset, ...origin }: OffsetAt) {
    for (let before = 0n; before < offset; before++) {
      const row = this.#sent.get(placeOf(origin, before))?.row
      if (!row || this.#isSafe(row.name, row.unit)) continue
      this.#passedEarly.set(row.name, `Offset ${placeOf(origin, offset)} was stored before ${row.name} was safe`)
    }
  }

  /** How many of a topic's rows are in the dead letters. */
  deadLettersOf(topic: string) {
    const rows = [...this.#sent.values()].filter(({ record }) => record.topic === topic).map(({ row }) => row)
    return new Set(
      rows.filter(({ name, unit }) => this.#isSkipped(unit) && this.#deadLettered.has(name)).map(({ name }) => name),
    ).size
  }

  /** The first row that is neither in the target nor in the dead letters. */
  get missing() {
    const units = [...this.#sequences.values()].flat()
    return units.flatMap((unit) => unit.names.filter((name) => !this.#isSafe(name, unit)))[0]
  }

  /** @param state The name of the row that each key of the target ends with. */
  conclude(state: ReadonlyMap<string, string>) {
    const rows = [...this.#sent.values()].map(({ row }) => row)
    for (const [name, what] of this.#passedEarly) {
      if (rows.filter((row) => row.name === name).length === 1) this.breach('G1', what)
    }
    if (this.missing) return this.breach('G1', `${this.missing} never arrived`)
    const keys = new Map(rows.map(({ name, key }) => [name, key]))
    const kept = [...this.#sequences.values()].flat().filter((unit) => !this.#isSkipped(unit))
    const expected = new Map(kept.flatMap(({ names }) => names.map((name) => [keys.get(name)!, name])))
    for (const [key, name] of expected) {
      if (state.get(key) !== name) this.breach('G5', `${key} ends as ${state.get(key)}, and not as ${name}`)
    }
  }

  /** Checks that the rows are the units from `cursor` on. Gives the index after the last. */
  #follow(rows: readonly Row[], cursor: number) {
    for (let at = 0; at < rows.length; at += rows[at].unit.names.length) {
      const { name, unit } = rows[at]
      const units = this.#sequences.get(unit.sequence)!
      const skipped = units.slice(cursor, unit.index).find((it) => it.names.length > 0 && !this.#isSkipped(it))
      const names = rows.slice(at, at + unit.names.length).map((row) => row.name)
      if (unit.index < cursor) this.breach(this.#promises.isExactlyOnce ? 'G3' : 'G2', `${name} was applied again`)
      else if (skipped) this.breach('G2', `${name} was applied before ${skipped.names[0]}`)
      else if (!isDeepStrictEqual(names, unit.names)) this.breach('G4', `[${unit.names}] was applied as [${names}]`)
      else if (this.#isSkipped(unit)) this.breach('G4', `${name} was applied, though its unit is bad`)
      cursor = unit.index + 1
    }
    return cursor
  }

  #isSkipped({ hasPoison }: Unit) {
    return hasPoison && this.#promises.toleratesErrors
  }

  #isSafe(name: string, unit: Unit) {
    return (this.#isSkipped(unit) ? this.#deadLettered : this.#applied).has(name)
  }
}
