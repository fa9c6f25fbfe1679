import type { ChangeStep } from './step.ts'
import type { Columns, RowWrite, StepRecord } from './store.ts'
import { versionOf, type Versions } from './versions.ts'

const CLOSING_BRACKET = 41

/** A record on its way through the applier. One is made for every record, so it is filled in place. */
export class TimedChange<Item extends StepRecord = StepRecord> implements RowWrite<Item> {
  readonly record: Item
  readonly step: ChangeStep
  readonly key: string
  readonly position: number | null = null
  /** When the source made it. */
  readonly time: number = 0
  /** For a row with no key: its `marksText`. */
  readonly marks: string | undefined = undefined
  /** `undefined` for a place that has had no change event. Otherwise it has set the fields that follow. */
  versions: Versions | undefined = undefined
  tick = 0n
  isUsual = true
  /** Whether it is known to have been applied before. */
  isApplied = false
  /** Whether it may have been, and later ones after it. */
  isRepeat = false
  /** Whether an earlier change of its partition had a higher position. */
  hasGoneBack = false
  /** Set if it is the first to show other columns than its table had: those that it had. */
  formerColumns: string | undefined = undefined
  mayCross = false
  /** For `arrive`. */
  formerKey: string | undefined
  inherited: Columns | undefined = undefined

  constructor(record: Item, usesPosition: boolean) {
    const { key } = record
    const { step } = record.target
    this.record = record
    this.step = step
    this.formerKey = step.formerKey
    if (!step.table) {
      this.key = key
      return
    }
    const first = key.indexOf(' ')
    const second = key.indexOf(' ', first + 1)
    if (first > 0 && usesPosition) this.position = numberIn(key, 0, first)
    const timeEnd = key.charCodeAt(second - 1) === CLOSING_BRACKET ? key.indexOf('(') : second
    if (timeEnd < second) this.marks = key.slice(timeEnd + 1, second - 1)
    this.time = numberIn(key, first + 1, timeEnd)
    this.key = key.slice(second + 1)
  }

  get version(): bigint | null {
    return this.versions ? versionOf(this.tick, this.record.origin.partition) : null
  }
}

/** It is several times quicker than `Number` of a slice. */
function numberIn(digits: string, start: number, end: number): number {
  let number = 0
  for (let at = start; at < end; at++) number = number * 10 + (digits.charCodeAt(at) - 48)
  return number
}
