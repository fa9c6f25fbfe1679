/** The set has to fit in a checkpoint, so old servers are forgotten and old gaps are closed. */
const MAX_SERVERS = 10
const MAX_RANGES_OF_CURRENT_SERVER = 16

type Range = [first: bigint, last: bigint]

export type SavedGtidSet = readonly (readonly [server: string, ranges: string])[]

/** Applied GTIDs. A replica can commit them out of order and DDL leaves gaps, so the highest number is not enough. */
export class GtidSet {
  /** Least recently used first. Ranges ascend. */
  readonly #servers = new Map<string, Range[]>()
  #current = ''

  constructor(saved: SavedGtidSet = []) {
    for (const [server, text] of saved) {
      const ranges = text.split(':').map((range) => range.split('-').map(BigInt) as Range)
      this.#servers.set(server, ranges)
    }
  }

  highest(server: string): bigint | undefined {
    return this.#servers.get(server)?.at(-1)?.[1]
  }

  has(server: string, number: bigint): boolean {
    const ranges = this.#servers.get(server)
    if (!ranges || number > (ranges.at(-1)?.[1] ?? 0n)) return false
    return ranges.some(([first, last]) => first <= number && number <= last)
  }

  /** A server's first number stands for all before it too. */
  add(server: string, number: bigint): void {
    if (server !== this.#current) this.#turnTo(server, number)
    const ranges = this.#servers.get(server) ?? []
    const newest = ranges.at(-1)
    if (newest && number === newest[1] + 1n) {
      newest[1] = number
    } else if (!this.has(server, number)) {
      ranges.splice(ranges.findLastIndex(([first]) => first < number) + 1, 0, [number, number])
      this.#servers.set(server, joined(ranges))
    }
  }

  save(): SavedGtidSet {
    const recent = [...this.#servers.keys()].slice(-2)
    return [...this.#servers].map(([server, ranges]) => {
      const kept = recent.includes(server) ? ranges : [[0n, ranges.at(-1)?.[1] ?? 0n]]
      return [server, kept.map((range) => range.join('-')).join(':')]
    })
  }

  #turnTo(server: string, number: bigint): void {
    const ranges = this.#servers.get(server) ?? [[0n, number]]
    this.#servers.delete(server)
    this.#servers.set(server, ranges)
    this.#current = server
    const [oldest] = this.#servers.keys()
    if (oldest !== undefined && this.#servers.size > MAX_SERVERS) this.#servers.delete(oldest)
  }
}

function joined(ranges: readonly Range[]): Range[] {
  const result: Range[] = []
  const surplus = ranges.length - MAX_RANGES_OF_CURRENT_SERVER
  for (const [index, range] of ranges.entries()) {
    const previous = result.at(-1)
    if (previous && (index <= surplus || previous[1] + 1n === range[0])) previous[1] = range[1]
    else result.push(range)
  }
  return result
}
