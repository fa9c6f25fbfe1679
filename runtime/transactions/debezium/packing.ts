import { NOTHING } from './mark.ts'
import type { Dialect, Kind, Mark, Trait } from './mark.ts'

/** Marks as columns. It lives only between a thread and the main thread, or in a spill file. */
export interface PackedMarks {
  readonly strings: readonly string[]
  /** For each mark: {@link CODES} of them. */
  readonly codes: Int32Array
  /** For each mark: `commit` and `place`. */
  readonly positions: BigInt64Array
  /** For each mark: `order`, `tableOrder` and `time`, then a string's index and a count for each table of an END. */
  readonly numbers: Float64Array
}

/** Kind, trait and dialect in one; five indexes of strings; the number of tables; where its `numbers` start. */
const CODES = 8

export function packMarks(marks: readonly Mark[]): PackedMarks {
  const strings: string[] = []
  const indexes = new Map<string, number>()
  const intern = (text: string): number => {
    let index = indexes.get(text)
    if (index === undefined) indexes.set(text, (index = strings.push(text) - 1))
    return index
  }
  const codes = new Int32Array(marks.length * CODES)
  const positions = new BigInt64Array(marks.length * 2)
  const numbers = new Float64Array(marks.reduce((sum, mark) => sum + 3 + 2 * mark.tables.length, 0))
  let [code, position, number] = [0, 0, 0]
  let last: Mark | undefined
  for (const mark of marks) {
    const { tables, counts } = mark
    const above = code - CODES
    // Most fields repeat from one mark to the next, and comparing is cheaper than hashing. An id seldom comes back.
    codes[code++] = mark.kind | (mark.trait << 8) | (mark.dialect << 16)
    codes[code++] = mark.id === last?.id ? (codes[above + 1] as number) : strings.push(mark.id) - 1
    codes[code++] = mark.stream === last?.stream ? (codes[above + 2] as number) : intern(mark.stream)
    codes[code++] = mark.table === last?.table ? (codes[above + 3] as number) : intern(mark.table)
    codes[code++] = mark.run === last?.run ? (codes[above + 4] as number) : intern(mark.run)
    codes[code++] = mark.source === last?.source ? (codes[above + 5] as number) : intern(mark.source)
    codes[code++] = tables.length
    codes[code++] = number
    positions[position++] = mark.commit
    positions[position++] = mark.place
    numbers[number++] = mark.order
    numbers[number++] = mark.tableOrder
    numbers[number++] = mark.time
    for (let index = 0; index < tables.length; index++) {
      numbers[number++] = intern(tables[index] ?? '')
      numbers[number++] = counts[index] ?? 0
    }
    last = mark
  }
  return { strings, codes, positions, numbers }
}

/** Reads the columns when asked, so that a held mark is one small object for the garbage collector. */
class MarkView implements Mark {
  private readonly packed: PackedMarks
  private readonly index: number = 0

  constructor(packed: PackedMarks, index: number) {
    this.packed = packed
    this.index = index
  }

  get kind(): Kind {
    return (this.code(0) & 0xff) as Kind
  }

  get trait(): Trait {
    return ((this.code(0) >> 8) & 0xff) as Trait
  }

  get dialect(): Dialect {
    return (this.code(0) >> 16) as Dialect
  }

  get id(): string {
    return this.text(this.code(1))
  }

  get stream(): string {
    return this.text(this.code(2))
  }

  get table(): string {
    return this.text(this.code(3))
  }

  get run(): string {
    return this.text(this.code(4))
  }

  get source(): string {
    return this.text(this.code(5))
  }

  get commit(): bigint {
    return this.packed.positions[2 * this.index] as bigint
  }

  get place(): bigint {
    return this.packed.positions[2 * this.index + 1] as bigint
  }

  get order(): number {
    return this.number(0)
  }

  get tableOrder(): number {
    return this.number(1)
  }

  get time(): number {
    return this.number(2)
  }

  get tables(): readonly string[] {
    if (this.code(6) === 0) return NOTHING
    const tables = new Array<string>(this.code(6))
    for (let index = 0; index < tables.length; index++) tables[index] = this.text(this.number(3 + 2 * index))
    return tables
  }

  get counts(): readonly number[] {
    if (this.code(6) === 0) return NOTHING
    const counts = new Array<number>(this.code(6))
    for (let index = 0; index < counts.length; index++) counts[index] = this.number(4 + 2 * index)
    return counts
  }

  private code(column: number): number {
    return this.packed.codes[CODES * this.index + column] as number
  }

  private number(column: number): number {
    return this.packed.numbers[this.code(7) + column] as number
  }

  private text(index: number): string {
    return this.packed.strings[index] as string
  }
}

export function unpackMarks({ strings, codes, positions, numbers }: PackedMarks): Mark[] {
  // Objects that a thread has posted do not all share one hidden class, and literals do.
  const packed = { strings, codes, positions, numbers }
  const marks: Mark[] = []
  for (let index = 0; index < codes.length / CODES; index++) marks.push(new MarkView(packed, index))
  return marks
}
