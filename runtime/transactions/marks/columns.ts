import { SOURCES } from '../sources/index.ts'
import type { Source } from '../sources/source.ts'
import { NOTHING, type Kind, type Mark, type Trait } from './mark.ts'

/** Marks as typed columns. They live between a thread and the main thread, or in a spill file, and are never stored. */
export interface MarkColumns {
  readonly strings: readonly string[]
  /** For each mark: {@link CODES} of them. */
  readonly codes: Int32Array
  /** For each mark: `commit`, `place`, `previous` and `digest`. */
  readonly words: BigInt64Array
  /** For each mark: `order`, `tableOrder` and `time`, then a string's index and a count for each table of an END. */
  readonly numbers: Float64Array
}

/**
 * Kind, trait, source and flags in one; five indexes of strings; the number of tables; where its `numbers` start; what
 * `commit` and `place` have beyond 63 bits; and `micros`.
 */
const CODES = 11
const WORDS = 4
const [HAS_KEY, MAY_HAVE_TWIN] = [1 << 24, 1 << 25]
const WORD_BITS = 63n
const WORD_LIMIT = 1n << WORD_BITS

export function toColumns(marks: readonly Mark[]): MarkColumns {
  const strings: string[] = []
  const indexes = new Map<string, number>()
  const intern = (text: string): number => {
    let index = indexes.get(text)
    if (index === undefined) indexes.set(text, (index = strings.push(text) - 1))
    return index
  }
  const codes = new Int32Array(marks.length * CODES)
  const words = new BigInt64Array(marks.length * WORDS)
  const numbers = new Float64Array(marks.reduce((sum, mark) => sum + 3 + 2 * mark.tables.length, 0))
  let [code, word, number] = [0, 0, 0]
  const putWide = (value: bigint): void => {
    const isWide = value >= WORD_LIMIT
    codes[code++] = isWide ? Number(value >> WORD_BITS) : 0
    words[word++] = isWide ? value % WORD_LIMIT : value
  }
  let last: Mark | undefined
  for (const mark of marks) {
    const { tables, counts } = mark
    const above = code - CODES
    const flags = (mark.hasKey ? HAS_KEY : 0) | (mark.mayHaveTwin ? MAY_HAVE_TWIN : 0)
    codes[code++] = mark.kind | (mark.trait << 8) | (SOURCES.indexOf(mark.source) << 16) | flags
    // Most fields repeat from one mark to the next, and comparing is cheaper than hashing. An id seldom comes back.
    codes[code++] = mark.id === last?.id ? (codes[above + 1] as number) : strings.push(mark.id) - 1
    codes[code++] = mark.stream === last?.stream ? (codes[above + 2] as number) : intern(mark.stream)
    codes[code++] = mark.table === last?.table ? (codes[above + 3] as number) : intern(mark.table)
    codes[code++] = mark.start === last?.start ? (codes[above + 4] as number) : intern(mark.start)
    codes[code++] = mark.server === last?.server ? (codes[above + 5] as number) : intern(mark.server)
    codes[code++] = tables.length
    codes[code++] = number
    putWide(mark.commit)
    putWide(mark.place)
    codes[code++] = mark.micros
    words[word++] = mark.previous
    words[word++] = mark.digest
    numbers[number++] = mark.order
    numbers[number++] = mark.tableOrder
    numbers[number++] = mark.time
    for (let index = 0; index < tables.length; index++) {
      numbers[number++] = intern(tables[index] ?? '')
      numbers[number++] = counts[index] ?? 0
    }
    last = mark
  }
  return { strings, codes, words, numbers }
}

/** Reads the columns when asked, so that a held mark is one small object for the garbage collector. */
class MarkView implements Mark {
  private readonly columns: MarkColumns
  private readonly index: number = 0

  constructor(columns: MarkColumns, index: number) {
    this.columns = columns
    this.index = index
  }

  get kind(): Kind {
    return (this.code(0) & 0xff) as Kind
  }
  get trait(): Trait {
    return ((this.code(0) >> 8) & 0xff) as Trait
  }
  get source(): Source {
    return SOURCES[(this.code(0) >> 16) & 0xff] as Source
  }
  get hasKey(): boolean {
    return (this.code(0) & HAS_KEY) !== 0
  }
  get mayHaveTwin(): boolean {
    return (this.code(0) & MAY_HAVE_TWIN) !== 0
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
  get start(): string {
    return this.text(this.code(4))
  }
  get server(): string {
    return this.text(this.code(5))
  }
  get commit(): bigint {
    return this.wide(0)
  }
  get place(): bigint {
    return this.wide(1)
  }
  get previous(): bigint {
    return this.word(2)
  }
  get digest(): bigint {
    return this.word(3)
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
  get micros(): number {
    return this.code(10)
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
    return this.columns.codes[CODES * this.index + column] as number
  }

  private word(column: number): bigint {
    return this.columns.words[WORDS * this.index + column] as bigint
  }

  private wide(column: number): bigint {
    const high = this.code(8 + column)
    return high === 0 ? this.word(column) : (BigInt(high) << WORD_BITS) + this.word(column)
  }

  private number(column: number): number {
    return this.columns.numbers[this.code(7) + column] as number
  }

  private text(index: number): string {
    return this.columns.strings[index] as string
  }
}

/** Each of the marks keeps all the columns in memory, and cannot be spread. */
export function fromColumns({ strings, codes, words, numbers }: MarkColumns): Mark[] {
  // Objects that a thread has posted do not all share one hidden class, and literals do.
  const columns = { strings, codes, words, numbers }
  const marks: Mark[] = []
  for (let index = 0; index < codes.length / CODES; index++) marks.push(new MarkView(columns, index))
  return marks
}
