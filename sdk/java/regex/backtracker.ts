import type { CharTest, ParsedRegex, RegexNode, Repeat, Spans } from './tree.ts'

/** Whether the rest of the pattern matches from here. */
type Rest = (at: number) => boolean

const widthOf = (codePoint: number): number => (codePoint > 0xffff ? 2 : 1)

/** One search, which tries the alternatives in Java's order. */
class Search {
  readonly spans: number[]
  readonly #text: string
  #stepsLeft: number

  constructor(regex: ParsedRegex, text: string, maxSteps: number) {
    this.spans = new Array<number>(2 * regex.groupCount + 2).fill(-1)
    this.#text = text
    this.#stepsLeft = maxSteps
  }

  match(node: RegexNode, at: number, rest: Rest): boolean {
    this.#spend(1)
    switch (node.is) {
      case 'char': {
        const end = this.#pastChar(node.accepts, at)
        return end >= 0 && rest(end)
      }
      case 'anchor':
        return node.holds(this.#text, at) && rest(at)
      case 'sequence':
        return this.#sequence(node.parts, 0, at, rest)
      case 'choice':
        return node.options.some((option) => this.match(option, at, rest))
      case 'group':
        return this.match(node.body, at, (end) => this.#capture(node.index, at, end, rest))
      case 'repeat':
        return node.body.is === 'char' && !node.lazy
          ? this.#run(node, node.body.accepts, at, rest)
          : this.#repeat(node, 0, at, rest)
      case 'atomic': {
        let firstEnd = at
        return this.match(node.body, at, (end) => (firstEnd = end) >= 0) && rest(firstEnd)
      }
      case 'look': {
        const found = node.behind ? this.#endsAt(node.body, at) : this.match(node.body, at, () => true)
        return found !== node.negated && rest(at)
      }
      case 'backreference': {
        const end = this.#pastRepetitionOf(node.index, node.fold, at)
        return end >= 0 && rest(end)
      }
    }
  }

  #spend(steps: number): void {
    if ((this.#stepsLeft -= steps) < 0) throw new RangeError('Out of steps')
  }

  #pastChar(accepts: CharTest, at: number): number {
    const codePoint = this.#text.codePointAt(at)
    return codePoint !== undefined && accepts(codePoint) ? at + widthOf(codePoint) : -1
  }

  #sequence(parts: readonly RegexNode[], index: number, at: number, rest: Rest): boolean {
    const part = parts[index]
    return part ? this.match(part, at, (end) => this.#sequence(parts, index + 1, end, rest)) : rest(at)
  }

  #capture(index: number, start: number, end: number, rest: Rest): boolean {
    this.#spend(1)
    const before = this.spans.splice(2 * index, 2, start, end)
    if (rest(end)) return true
    this.spans.splice(2 * index, 2, ...before)
    return false
  }

  /** A greedy repeat of one character needs no stack, however long the text. */
  #run({ min, max }: Repeat, accepts: CharTest, at: number, rest: Rest): boolean {
    const ends: number[] = []
    for (let end = at; end >= 0 && ends.length <= max; end = this.#pastChar(accepts, end)) {
      this.#spend(1)
      ends.push(end)
    }
    return ends.slice(min).findLastIndex((end) => rest(end)) >= 0
  }

  #repeat(node: Repeat, count: number, at: number, rest: Rest): boolean {
    // A turn that consumes nothing ends the loop.
    const again = (): boolean =>
      count < node.max &&
      this.match(node.body, at, (end) => (end === at ? rest(end) : this.#repeat(node, count + 1, end, rest)))
    if (count < node.min) return again()
    return node.lazy ? rest(at) || again() : again() || rest(at)
  }

  #endsAt(body: RegexNode, at: number): boolean {
    for (let start = at; start >= 0; start--) {
      if (this.match(body, start, (end) => end === at)) return true
    }
    return false
  }

  #pastRepetitionOf(index: number, fold: (codePoint: number) => number, at: number): number {
    const [start = -1, end = -1] = this.spans.slice(2 * index, 2 * index + 2)
    if (start < 0 || at + end - start > this.#text.length) return -1
    for (let offset = 0; offset < end - start; offset++) {
      this.#spend(1)
      if (fold(this.#text.codePointAt(start + offset) ?? 0) !== fold(this.#text.codePointAt(at + offset) ?? 0))
        return -1
    }
    return at + end - start
  }
}

/**
 * Finds the first match, or the one that covers the `whole` text. It gives up after `maxSteps` or at the end of the
 * stack, so the time it takes is bounded whatever the pattern.
 */
export function backtrack(
  regex: ParsedRegex,
  text: string,
  whole: boolean,
  maxSteps: number,
): Spans | null | 'gave-up' {
  const search = new Search(regex, text, maxSteps)
  try {
    for (let start = 0; start <= (whole ? 0 : text.length); start += widthOf(text.codePointAt(start) ?? 0)) {
      const finish: Rest = (end) => {
        search.spans.splice(0, 2, start, end)
        return !whole || end === text.length
      }
      if (search.match(regex.root, start, finish)) return search.spans
      search.spans.fill(-1)
    }
    return null
  } catch (error) {
    if (error instanceof RangeError) return 'gave-up'
    throw error
  }
}
