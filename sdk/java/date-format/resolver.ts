import { epochDayOf, floorMod, MS_PER_DAY, sundayOf, weekdayOf } from './calendar.ts'

/** The numbers read from a text, by pattern letter, in the order that they were read. Months and weekdays are from 0. */
export class ReadFields {
  readonly #letters: string[] = []
  readonly #values: number[] = []

  set(letter: string, value: number): void {
    this.#letters.push(letter)
    this.#values.push(value)
  }

  get(letter: string, otherwise: number): number {
    const index = this.#letters.lastIndexOf(letter)
    return index < 0 ? otherwise : (this.#values[index] ?? otherwise)
  }

  /** Higher for a letter that was read later, and 0 for one that was not read. */
  rank(letter: string): number {
    return this.#letters.lastIndexOf(letter) + 1
  }

  /** The later rank of two letters that only count together. */
  pairRank(first: string, second: string): number {
    const [one, other] = [this.rank(first), this.rank(second)]
    return one === 0 || other === 0 ? 0 : Math.max(one, other)
  }
}

/** Of the ways to name a day, the one that the text completed last wins. */
function decidingLetter(fields: ReadFields): string {
  const letters = ['d', 'W', 'F', 'D', 'w']
  let ranks = letters.map((letter) => ('dD'.includes(letter) ? fields.rank(letter) : fields.pairRank(letter, 'E')))
  if (Math.max(...ranks) === 0) {
    ranks = letters.map((letter) => Math.max(fields.rank(letter), letter === 'F' ? fields.rank('E') : 0))
  }
  const best = Math.max(...ranks)
  const winners = letters.filter((_, index) => ranks[index] === best)
  return best === 0 ? 'd' : winners.reduce((one, other) => (fields.rank(other) > fields.rank(one) ? other : one))
}

function epochDayIn(fields: ReadFields): number {
  const weekday = fields.get('E', 0)
  const inWeek = (firstDay: number, week: number): number => sundayOf(firstDay) + 7 * (week - 1) + weekday
  if (fields.rank('Y') > fields.rank('y')) return inWeek(epochDayOf(fields.get('Y', 0), 0, 1), fields.get('w', 1))

  const yearOfEra = fields.get('y', 1970)
  const year = fields.get('G', 1) === 1 ? yearOfEra : 1 - yearOfEra
  const month = fields.get('M', 0)
  switch (decidingLetter(fields)) {
    case 'D':
      return epochDayOf(year, 0, fields.get('D', 1))
    case 'w':
      return inWeek(epochDayOf(year, 0, 1), fields.get('w', 1))
    case 'W':
      return inWeek(epochDayOf(year, month, 1), fields.get('W', 1))
    case 'F': {
      const nth = fields.get('F', 1)
      const from = epochDayOf(year, nth < 0 ? month + 1 : month, 1)
      return from + floorMod(weekday - weekdayOf(from), 7) + 7 * (nth < 0 ? nth : nth - 1)
    }
    default:
      return epochDayOf(year, month, fields.get('d', 1))
  }
}

/** Milliseconds since the epoch. Like Java's lenient calendar, it lets every field roll over. */
export function instantIn(fields: ReadFields): number {
  const usesFullHour = fields.rank('H') > fields.pairRank('K', 'a')
  const hour = usesFullHour ? fields.get('H', 0) : fields.get('K', 0) + 12 * fields.get('a', 0)
  const minutes = hour * 60 + fields.get('m', 0) - fields.get('Z', 0)
  return epochDayIn(fields) * MS_PER_DAY + (minutes * 60 + fields.get('s', 0)) * 1000 + fields.get('S', 0)
}
