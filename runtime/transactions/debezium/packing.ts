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

/** Kind, trait and dialect in one; five indexes of strings; the number of tables. */
const CODES = 7

export function packMarks(marks: readonly Mark[]): PackedMarks {
  const indexes = new Map<string, number>()
  const intern = (text: string): number => {
    const known = indexes.get(text)
    if (known === undefined) indexes.set(text, indexes.size)
    return known ?? indexes.size - 1
  }
  /** Most fields repeat from one mark to the next, and comparing is cheaper than hashing. */
  const column = (): ((text: string) => number) => {
    let last: string | undefined
    let index = 0
    return (text) => (text === last ? index : (index = intern((last = text))))
  }
  const [id, stream, table, run, source] = [column(), column(), column(), column(), column()]
  const codes = new Int32Array(marks.length * CODES)
  const positions = new BigInt64Array(marks.length * 2)
  const numbers = new Float64Array(marks.reduce((sum, mark) => sum + 3 + 2 * mark.tables.length, 0))
  let [code, position, number] = [0, 0, 0]
  for (const mark of marks) {
    codes[code++] = mark.kind | (mark.trait << 8) | (mark.dialect << 16)
    codes[code++] = id(mark.id)
    codes[code++] = stream(mark.stream)
    codes[code++] = table(mark.table)
    codes[code++] = run(mark.run)
    codes[code++] = source(mark.source)
    codes[code++] = mark.tables.length
    positions[position++] = mark.commit
    positions[position++] = mark.place
    numbers[number++] = mark.order
    numbers[number++] = mark.tableOrder
    numbers[number++] = mark.time
    for (let index = 0; index < mark.tables.length; index++) {
      numbers[number++] = intern(mark.tables[index] ?? '')
      numbers[number++] = mark.counts[index] ?? 0
    }
  }
  return { strings: [...indexes.keys()], codes, positions, numbers }
}

export function unpackMarks({ strings, codes, positions, numbers }: PackedMarks): Mark[] {
  const marks: Mark[] = []
  const text = (index: number | undefined): string => strings[index ?? 0] ?? ''
  for (let code = 0, position = 0, number = 0; code < codes.length; code += CODES, position += 2) {
    const flags = codes[code] ?? 0
    const tableCount = codes[code + 6] ?? 0
    let tables: readonly string[] = NOTHING
    let counts: readonly number[] = NOTHING
    if (tableCount > 0) {
      const names = (tables = new Array<string>(tableCount))
      const sizes = (counts = new Array<number>(tableCount))
      for (let index = 0; index < tableCount; index++) {
        names[index] = text(numbers[number + 3 + 2 * index])
        sizes[index] = numbers[number + 4 + 2 * index] ?? 0
      }
    }
    marks.push({
      kind: (flags & 0xff) as Kind,
      trait: ((flags >> 8) & 0xff) as Trait,
      dialect: (flags >> 16) as Dialect,
      id: text(codes[code + 1]),
      stream: text(codes[code + 2]),
      commit: positions[position] ?? 0n,
      place: positions[position + 1] ?? 0n,
      order: numbers[number] ?? 0,
      tableOrder: numbers[number + 1] ?? 0,
      table: text(codes[code + 3]),
      run: text(codes[code + 4]),
      source: text(codes[code + 5]),
      time: numbers[number + 2] ?? 0,
      tables,
      counts,
    })
    number += 3 + 2 * tableCount
  }
  return marks
}
