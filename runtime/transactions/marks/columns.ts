import { perText } from '../../../sdk/index.ts'
import { SOURCES } from '../sources/index.ts'
import type { Source } from '../sources/source.ts'
import { NOTHING, type Kind, type Mark, type Trait } from './mark.ts'

/** Marks as typed columns. They live between a thread and the main thread, or in a spill file, and are never stored. */
export interface MarkColumns {
  readonly strings: readonly string[]
  /** The transactions' ids end to end. A string for each would cost more to move than all the rest. */
  readonly ids: string
  /** For each mark: {@link CODES} of them. */
  readonly codes: Int32Array
  /** For each mark: `commit`, `place`, `previous` and `digest`. */
  readonly words: BigInt64Array
  /** For each mark: `order`, `tableOrder` and `time`, then a string's index and a count for each table of an END. */
  readonly numbers: Float64Array
}

/**
 * Kind, trait, source and flags in one; where its id ends; four indexes of strings; the number of tables; where its `numbers` start; what
 * `commit` and `place` have beyond 63 bits; `micros`; and where its id starts.
 */
const CODES = 12
const WORDS = 4
const [HAS_KEY, MAY_HAVE_TWIN, SKIPS_REST] = [1 << 24, 1 << 25, 1 << 26]
const SOURCE_BITS = 0xff << 16
const WORD_BITS = 63n
const WORD_LIMIT = 1n << WORD_BITS

export function toColumns(marks: readonly Mark[]): MarkColumns {
  const indexes = new Map<string, number>()
  const intern = (text: string): number => {
    let index = indexes.get(text)
    if (index === undefined) indexes.set(text, (index = indexes.size))
    return index
  }
  const count = marks.length
  const numberCount = marks.reduce((sum, mark) => sum + 3 + 2 * mark.tables.length, 0)
  const memory = new ArrayBuffer(8 * (WORDS * count + numberCount) + 4 * CODES * count)
  const words = new BigInt64Array(memory, 0, WORDS * count)
  const numbers = new Float64Array(memory, words.byteLength, numberCount)
  const codes = new Int32Array(memory, words.byteLength + numbers.byteLength)
  const ids: string[] = []
  let [idStart, idEnd, number] = [0, 0, 0]
  let last: Mark | undefined
  for (let index = 0; index < count; index++) {
    const mark = marks[index] as Mark
    const { tables, counts, commit, place } = mark
    const code = index * CODES
    const above = code - CODES
    if (mark.id !== last?.id) {
      ids.push(mark.id)
      idStart = idEnd
      idEnd += mark.id.length
    }
    // Most fields repeat from one mark to the next, and comparing is cheaper than hashing.
    const source =
      mark.source === last?.source ? (codes[above] as number) & SOURCE_BITS : SOURCES.indexOf(mark.source) << 16
    const flags =
      (mark.hasKey ? HAS_KEY : 0) | (mark.mayHaveTwin ? MAY_HAVE_TWIN : 0) | (mark.skipsRest ? SKIPS_REST : 0)
    codes[code] = mark.kind | (mark.trait << 8) | source | flags
    codes[code + 1] = idEnd
    codes[code + 2] = mark.stream === last?.stream ? (codes[above + 2] as number) : intern(mark.stream)
    codes[code + 3] = mark.table === last?.table ? (codes[above + 3] as number) : intern(mark.table)
    codes[code + 4] = mark.start === last?.start ? (codes[above + 4] as number) : intern(mark.start)
    codes[code + 5] = mark.server === last?.server ? (codes[above + 5] as number) : intern(mark.server)
    codes[code + 6] = tables.length
    codes[code + 7] = number
    codes[code + 10] = mark.micros
    codes[code + 11] = idStart
    // A store keeps the low 64 bits, of which the view masks the highest.
    words[index * WORDS] = commit
    words[index * WORDS + 1] = place
    words[index * WORDS + 2] = mark.previous
    words[index * WORDS + 3] = mark.digest
    if (commit >= WORD_LIMIT) codes[code + 8] = Number(commit >> WORD_BITS)
    if (place >= WORD_LIMIT) codes[code + 9] = Number(place >> WORD_BITS)
    numbers[number++] = mark.order
    numbers[number++] = mark.tableOrder
    numbers[number++] = mark.time
    for (let at = 0; at < tables.length; at++) {
      numbers[number++] = intern(tables[at] ?? '')
      numbers[number++] = counts[at] ?? 0
    }
    last = mark
  }
  return { strings: [...indexes.keys()], ids: ids.join(''), codes, words, numbers }
}

/** Reads the columns when asked, so that a mark costs only what is asked of it. */
class MarkView implements Mark {
  private readonly columns: MarkColumns
  private readonly index: number = 0
  private ownId: string | undefined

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
  get skipsRest(): boolean {
    return (this.code(0) & SKIPS_REST) !== 0
  }
  get id(): string {
    return (this.ownId ??= this.columns.ids.slice(this.code(11), this.code(1)))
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
    return high === 0 ? this.word(column) : (BigInt(high) << WORD_BITS) + BigInt.asUintN(63, this.word(column))
  }

  private number(column: number): number {
    return this.columns.numbers[this.code(7) + column] as number
  }

  private text(index: number): string {
    return this.columns.strings[index] as string
  }
}

/** Equal strings that are one object compare, and are found in a map, at once. */
const shared = perText((text) => text)

/** Each of the marks keeps all the columns in memory, and cannot be spread. */
export class ColumnMarks {
  readonly #columns: MarkColumns

  constructor({ strings, ids, codes, words, numbers }: MarkColumns) {
    // Objects that a thread has posted do not all share one hidden class, and literals do.
    this.#columns = { strings: strings.map((text) => shared(text)), ids, codes, words, numbers }
  }

  at(index: number): Mark {
    return new MarkView(this.#columns, index)
  }
}
