// Is a transaction whole, and what are its rows? The whole rule is here.
//
// After a restart the source sends everything since its stored offset again. It may go on with its numbers, or count
// from 1, so a number does not say which change a record is, and one transaction can have ENDs that disagree.
//
// 1. A change is its place in the log and its digest. The transaction is the union of all copies, in log order.
// 2. Each change is represented by its newest copy. Then each table's numbers must run on without a hole, beginning
//    again at 1 only where the start changes, up to the count in an END.
// 3. Whatever lies before a restart's first row was in Kafka before that restart, so reading on finds it.
// 4. The one way to be deceived is for an earlier start's numbers to stand in for rows that a later start numbered
//    anew and has not written yet. Where that can be, the count is no proof, and `Proof` says what is.
import type { TopicPartition } from '../../sdk/index.ts'
import { inLogOrder, isWrittenBefore, piecesOf, startsOf, type Copy, type Start } from './buffers/merge.ts'
import { mayRestartBetween } from './buffers/partition.ts'
import { cutCopyIn } from './cut-copy.ts'
import { NOTHING, Trait, type Mark, type Marked } from './marks/mark.ts'
import type { Transaction } from './transaction.ts'

/** Work that may read millions of rows. It yields now and then, so that the main thread stays responsive. */
export type Work<Result> = Generator<void, Result>
const ROWS_PER_YIELD = 20_000

/** What it takes, beyond the counts, to know that no row is still to come. Each asks for more than the one before. */
export const Proof = {
  counts: 0,
  /** The tables' partitions have moved past it, or else have been quiet, and then a late row is still recognised. */
  quiet: 1,
  /** They have moved past it. Until then the same records may be a whole transaction or a part of one. */
  laterRows: 2,
} as const
export type Proof = (typeof Proof)[keyof typeof Proof]

export interface Assembled {
  /** An array, or a walk over pieces that may be on disk. */
  readonly rows: readonly Marked[] | (() => Iterable<readonly Marked[]>)
  /** How many copies of each partition are left out, since another copy of the same change is among the rows. */
  readonly repeats: ReadonlyMap<TopicPartition, number> | undefined
  readonly proof: Proof
  /** Tables that END counts more rows of than there are, and that the transaction does not wait for. */
  readonly lacking: readonly string[]
  /** Set if the records do not say how many equal rows this table got. `rows` then has as few as there can be. */
  readonly undecided: string | undefined
  /** Set if the source may have skipped rows of this table, which then no count includes. */
  readonly cutCopy?: string | undefined
}

export interface Rules {
  awaits(table: string): boolean
  /** Whether a transaction's BEGINs may be in other partitions than its END, and so be unread or unwritten. */
  readonly isKeyed: boolean
}

/** The usual case, which needs no walk: one start wrote every row, and there are as many as END says. */
export function assembleQuickly(transaction: Transaction, rules: Rules): Assembled | undefined {
  const { end, newest } = transaction
  if (!end || transaction.begins.length > 1 || !transaction.fitsItsEnd || !transaction.isOfOneStart) return undefined
  const shortfalls = transaction.shortfalls()
  if (shortfalls.some(({ table }) => rules.awaits(table))) return undefined
  const isInDoubt = newest !== undefined && mayRenumberUnseen(transaction, rules) && mayRestartBetween(newest, end)
  return {
    rows: transaction.sortedRows() ?? (() => piecesOf(inLogOrder([{ rank: 0, ranges: transaction.ranges }]))),
    repeats: undefined,
    proof: isInDoubt ? Proof.quiet : Proof.counts,
    lacking: shortfalls.length === 0 ? NOTHING : shortfalls.map(({ table }) => table),
    undecided: undefined,
  }
}

/** Gives the whole transaction, or says what is missing. Each END is tried, as the first's rows may never be written. */
export function* assemble(transaction: Transaction, rules: Rules): Work<Assembled | string> {
  const all = startsOf(transaction.ranges)
  let outcome: Assembled | string = 'it has no END'
  for (const end of transaction.ends) {
    const earlier = all.filter(({ ranges }) => ranges.some(({ first }) => !isWrittenBefore(end, first)))
    for (const starts of earlier.length < all.length ? [earlier, all] : [all]) {
      for (const countsTwins of starts.length > 1 ? [false, true] : [false]) {
        const union = yield* unite(transaction, starts, countsTwins)
        const found = confirm(union, transaction, end, rules)
        if (typeof found === 'string') {
          const { undecided } = union.assembled
          const flaw = undecided === undefined ? found : `the source restarted among equal rows of ${undecided}`
          if (typeof outcome === 'string' && !countsTwins) outcome = flaw
          continue
        }
        // Later starts may have the rows of a table that is not waited for.
        if (found.lacking.length > 0 && starts.length < all.length) continue
        // A start that follows END has numbers of its own, and so may the start of a row that looks like a repeat.
        const isLoose = countsTwins || (starts !== earlier && earlier.length < all.length && found.begins.length > 1)
        const proof = Math.max(found.proof, isLoose ? Proof.quiet : Proof.counts) as Proof
        const assembled = {
          ...union.assembled,
          proof,
          lacking: found.lacking,
          undecided: undecidedIn(union, transaction, rules),
          cutCopy: union.skipsRest ? yield* cutCopyIn(starts, found.begins) : undefined,
        }
        if (typeof outcome === 'string' || standing(assembled) < standing(outcome)) outcome = assembled
        if (standing(assembled) === Proof.counts) return assembled
        break
      }
    }
  }
  return outcome
}

const countIn = ({ mark }: Marked, table: string): number => mark.counts[mark.tables.indexOf(table)] ?? 0

/** An END that follows only one BEGIN counts from the first row, and so says how many equal rows there were. */
function undecidedIn(
  { assembled: { undecided: table }, tables }: Union,
  { begins, ends }: Transaction,
  rules: Rules,
): string | undefined {
  if (table === undefined || rules.isKeyed) return table
  const countsAll = (end: Marked): boolean => begins.filter((begin) => isWrittenBefore(begin, end)).length === 1
  return ends.some((end) => countsAll(end) && countIn(end, table) === tables.get(table)?.changes) ? undefined : table
}

const standing = ({ proof, undecided, cutCopy }: Assembled): number =>
  (undecided ?? cutCopy) === undefined ? proof : Infinity

/** Whatever has arrived of a transaction, each change once, whether or not that is all of it. */
export function* assemblePart(transaction: Transaction): Work<Assembled> {
  const rows = transaction.isOfOneStart ? transaction.sortedRows() : undefined
  if (rows) return { rows, repeats: undefined, proof: Proof.quiet, lacking: NOTHING, undecided: undefined }
  const starts = startsOf(transaction.ranges)
  const union = yield* unite(transaction, starts, false)
  if (![...union.tables.values()].some(({ hole }) => hole !== undefined)) return union.assembled
  const withTwins = yield* unite(transaction, starts, true)
  return ([...withTwins.tables.values()].some(({ hole }) => hole !== undefined) ? union : withTwins).assembled
}

/**
 * Whether a restart can have lowered END's counts with no second BEGIN to show for it. Postgres's connector does that
 * when it resumes between the halves of a key change: it skips the second, and gives its number to the next row.
 */
function mayRenumberUnseen({ hasKeyChange, newest }: Transaction, { isKeyed }: Rules): boolean {
  return isKeyed || hasKeyChange || newest?.mark.source.renumbersSilently === true
}

/** How one table's numbers ran. */
interface Numbering {
  changes: number
  last: Copy
  /** The oldest start among the rows since the numbers last began at 1. */
  basis: Start
  /** The first number that does not follow the one before it. */
  hole: number | undefined
}

interface Union {
  readonly assembled: Assembled
  readonly starts: readonly Start[]
  readonly tables: ReadonlyMap<string, Numbering>
  /** The table of a key change that lacks its insert. */
  readonly halved: string | undefined
  readonly skipsRest: boolean
}

/** Walks the union of some starts' copies once, and notes how their numbers run. */
function* unite(transaction: Transaction, starts: readonly Start[], countsTwins: boolean): Work<Union> {
  const shifts = new Map<string, number>()
  for (let isSecondWalk = false; ; isSecondWalk = true) {
    const overlaps = new Overlaps(countsTwins, shifts)
    const tables = new Map<string, Numbering>()
    const repeats = new Map<TopicPartition, number>()
    for (const { first, from, to } of transaction.ranges) {
      repeats.set(first.origin, (repeats.get(first.origin) ?? 0) + to - from)
    }
    let previous: Mark | undefined
    let halved: string | undefined
    let skipsRest = false
    let seen = 0
    for (const copy of changesOf(starts, overlaps)) {
      const { mark, origin } = copy.row
      repeats.set(origin, (repeats.get(origin) as number) - 1)
      if (previous?.trait === Trait.leavesKey && mark.trait !== Trait.takesKey) halved ??= previous.table
      previous = mark
      skipsRest ||= mark.skipsRest
      count(tables, copy)
      if (++seen % ROWS_PER_YIELD === 0) yield
    }
    // A later place may have shown how two starts' numbers relate.
    if (overlaps.undecided !== undefined && shifts.size > 0 && !isSecondWalk) continue
    if (previous?.trait === Trait.leavesKey) halved ??= previous.table
    const rows = (): Iterable<readonly Marked[]> => piecesOf(changesOf(starts, new Overlaps(countsTwins, shifts)))
    const assembled = { rows, repeats, proof: Proof.quiet, lacking: NOTHING, undecided: overlaps.undecided }
    return { assembled, starts, tables, halved, skipsRest }
  }
}

function count(tables: Map<string, Numbering>, copy: Copy): void {
  const { table, tableOrder } = copy.row.mark
  const known = tables.get(table)
  if (!known) {
    tables.set(table, { changes: 1, last: copy, basis: copy.start, hole: tableOrder === 1 ? undefined : tableOrder })
    return
  }
  const last = known.last.row.mark
  const isRestart = copy.start !== known.last.start
  const isShifted = isRestart && last.trait === Trait.takesKey && tableOrder === last.tableOrder
  if (isRestart && tableOrder === 1 && !isShifted) known.basis = copy.start
  else if (tableOrder !== last.tableOrder + 1 && !isShifted) known.hole ??= tableOrder
  if (copy.start.rank < known.basis.rank) known.basis = copy.start
  known.last = copy
  known.changes++
}

/** Holds the numbers against one END. Gives what is wrong, or what more it takes to believe them. */
function confirm(
  { starts, tables, halved }: Union,
  transaction: Transaction,
  end: Marked,
  rules: Rules,
): string | { proof: Proof; lacking: string[]; begins: Marked[] } {
  if (halved !== undefined && rules.awaits(halved))
    return `the insert that completes a key change in ${halved} is missing`
  const begins = transaction.begins.filter((begin) => !isWrittenBefore(end, begin))
  const lastBegin = begins.length > 1 ? begins.at(-1) : undefined
  const precedes = ({ ranges }: Start, begin: Marked | undefined): boolean =>
    begin !== undefined && ranges.every(({ last }) => isWrittenBefore(last, begin))
  // Timestamps that put even the newest start before the first BEGIN say nothing. Then each BEGIN must have its start.
  const isRenumbered = (start: Start): boolean =>
    precedes(start, lastBegin) &&
    !(start === starts.at(-1) && starts.length >= begins.length && precedes(start, begins[0]))
  const hasUnseenRestart = mayRenumberUnseen(transaction, rules)

  const lacking: string[] = []
  let proof: Proof = Proof.counts
  for (const table of new Set([...transaction.ends.flatMap(({ mark }) => mark.tables), ...tables.keys()])) {
    const [numbering, counted] = [tables.get(table), countIn(end, table)]
    const most = Math.max(...transaction.ends.map((it) => countIn(it, table)))
    // END counts nothing of a table whose rows all lie before the restart.
    const flaw = flawOf(table, numbering, counted, most, lastBegin !== undefined || hasUnseenRestart)
    if (flaw !== undefined && rules.awaits(table)) return flaw
    if (flaw !== undefined) lacking.push(table)
    if (flaw !== undefined || !numbering || counted === 0) continue
    const { basis } = numbering
    let needed: Proof = Proof.counts
    if (isRenumbered(basis)) {
      // If the start that wrote the last BEGIN was not the last, it may have died with no offset stored.
      needed = starts.filter((start) => !isRenumbered(start)).length > 1 ? Proof.quiet : Proof.laterRows
    } else if (hasUnseenRestart && (basis !== starts.at(-1) || mayRestartBetween(newestOf(basis), end))) {
      needed = Proof.quiet
    }
    if (needed > proof) proof = needed
  }
  return { proof, lacking, begins }
}

function newestOf({ ranges }: Start): Marked {
  return ranges.map(({ last }) => last).reduce((a, b) => (isWrittenBefore(a, b) ? b : a))
}

/** @param most The highest count in any END. No start counts more rows than there are. */
function flawOf(
  table: string,
  numbering: Numbering | undefined,
  counted: number,
  most: number,
  mayBeUncounted: boolean,
): string | undefined {
  if (numbering?.hole !== undefined) return `rows of ${table} before its number ${numbering.hole} are missing`
  const changes = numbering?.changes ?? 0
  if (changes < most) return `rows are missing, ${most - changes} of ${most} in ${table}`
  if (!numbering || (counted === 0 && mayBeUncounted)) return undefined
  const { tableOrder, trait } = numbering.last.row.mark
  if (tableOrder === counted || (trait === Trait.takesKey && tableOrder === counted + 1)) return undefined
  return `${table} has rows up to number ${tableOrder}, but END counts ${counted}`
}

/** Each change once, in log order, by its newest copy. */
function* changesOf(starts: readonly Start[], overlaps: Overlaps): Generator<Copy, void> {
  let atPlace: Copy[] = []
  let last: Copy | undefined
  for (const copy of inLogOrder(starts)) {
    const [mark, lastMark] = [copy.row.mark, last?.row.mark]
    // The producer can write a batch twice.
    if (copy.start === last?.start && mark.order === lastMark?.order && mark.digest === lastMark.digest) continue
    if (last && (starts.length === 1 || mark.place !== lastMark?.place)) {
      yield* overlaps.resolve(atPlace)
      atPlace = []
    }
    atPlace.push((last = copy))
  }
  yield* overlaps.resolve(atPlace)
}

function tally(copies: readonly Copy[]): Map<bigint, Copy[]> {
  const byDigest = new Map<bigint, Copy[]>()
  for (const copy of copies) {
    const { digest } = copy.row.mark
    if (!byDigest.get(digest)?.push(copy)) byDigest.set(digest, [copy])
  }
  return byDigest
}

const numberOf = (copy: Copy | undefined): number => copy?.row.mark.order ?? 0

/**
 * Finds the changes among the copies at one place. Those with one digest are one change, unless a start has written
 * several, as for a COPY of equal lines. Such twins are counted within their start, and only numbers can join two starts.
 */
class Overlaps {
  undecided: string | undefined
  readonly #countsTwins: boolean
  /** For two starts: how much higher the older numbers a change that both have sent. */
  readonly #shifts: Map<string, number>
  /** The starts that began to count at 1 past the transaction's first place. */
  readonly #renumbered = new Set<Start>()
  #isAtFirstPlace = true
  #firstDigest: bigint | undefined

  /** @param countsTwins Whether to take a lone row for its copy's twin, if the next start's numbers follow on. */
  constructor(countsTwins: boolean, shifts: Map<string, number>) {
    this.#countsTwins = countsTwins
    this.#shifts = shifts
  }

  /** @param copies By their numbers. */
  resolve(copies: readonly Copy[]): readonly Copy[] {
    const [first] = copies
    if (first) this.#noteFirstRow(first.row.mark)
    if (first && !this.#isAtFirstPlace && numberOf(first) === 1) this.#renumbered.add(first.start)
    if (first) this.#isAtFirstPlace = false
    if (copies.every(({ start }) => start === first?.start)) return copies
    const starts = [...new Set(copies.map(({ start }) => start))].sort((a, b) => b.rank - a.rank)
    const ofStart = (start: Start): Copy[] =>
      copies
        .filter((copy) => copy.start === start)
        .filter((copy, index, own) => numberOf(copy) !== numberOf(own[index - 1]))
    return starts.map(ofStart).reduce((newer, older) => this.#join(older, newer))
  }

  /** A replica that has taken over sends a transaction with places of its own, which match none of the old ones. */
  #noteFirstRow({ order, digest, source, table }: Mark): void {
    if (order !== 1 || !source.isNumbered) return
    if (digest === this.#firstDigest) this.undecided ??= table
    this.#firstDigest ??= digest
  }

  #join(older: readonly Copy[], newer: readonly Copy[]): Copy[] {
    const [ofOlder, ofNewer] = [tally(older), tally(newer)]
    let twin: Mark | undefined
    for (const [digest, [copy, ...others]] of ofOlder) {
      const [match, ...more] = ofNewer.get(digest) ?? []
      if (!copy || !match) continue
      const { mark } = copy.row
      if (others.length + more.length > 0 || (this.#countsTwins && mark.mayHaveTwin)) twin = mark
      else this.#shifts.set(`${copy.start.rank} ${match.start.rank}`, numberOf(copy) - numberOf(match))
    }
    // Where the newer copies begin, in the older start's numbers. Twins before that are changes of their own.
    let overlapFrom = -Infinity
    const resumedAt = numberOf(newer[0])
    let isOpen = false
    if (twin) {
      const shift = this.#shifts.get(`${older[0]?.start.rank ?? 0} ${newer[0]?.start.rank ?? 0}`)
      if (shift !== undefined) overlapFrom = resumedAt + shift
      // After a start that counted anew, the next may go on with that one's numbers or with the earlier ones.
      else if (resumedAt === 1 || older.some(({ start }) => this.#renumbered.has(start))) isOpen = true
      else if (older.some((copy) => numberOf(copy) === resumedAt - 1)) overlapFrom = resumedAt
      if (isOpen) this.undecided ??= twin.table
    }
    // With no number to go by, a start that has more of them than the newer one still shows that there are that many.
    const isSurplus = (copy: Copy): boolean => {
      const { digest } = copy.row.mark
      const [own = [], others = []] = [ofOlder.get(digest), ofNewer.get(digest)]
      return others.length === 0 || (isOpen && own.indexOf(copy) < own.length - others.length)
    }
    const kept = older.filter((copy) => numberOf(copy) < overlapFrom || isSurplus(copy))
    // What a newer start has not sent again lies before it, unless it follows that start's last row or fills a hole.
    const reached = twin
      ? Infinity
      : (ofOlder.get(newer.at(-1)?.row.mark.digest ?? 0n)?.[0]?.row.mark.order ?? Infinity)
    const joined = [
      ...kept.filter((it) => numberOf(it) < reached),
      ...newer,
      ...kept.filter((it) => numberOf(it) >= reached),
    ]
    const sorted = joined.toSorted((a, b) => numberOf(a) - numberOf(b))
    const isOneNumbering = resumedAt > 1 && newer.every((copy) => numberOf(copy) >= resumedAt)
    const fillsHoles = isOneNumbering && sorted.every((copy, index) => numberOf(copy) === numberOf(sorted[0]) + index)
    return fillsHoles ? sorted : joined
  }
}
