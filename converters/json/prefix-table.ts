import { Pattern, viewOf } from '../../sdk/index.ts'
import { MAX_CACHED_TEXT } from '../bounded-cache.ts'

export interface Prefixed {
  /** None may be the start of another. */
  readonly prefix: Buffer
}

/** The position of a leaf, which lies beyond every prefix. */
const LEAF = 2 ** 30 - 1

/** Every prefix below a fork is the same before `position`. A leaf has no `branches`. */
interface Node<Entry> {
  readonly entry: Entry
  readonly pattern: Pattern
  position: number
  branches: Map<number | undefined, Node<Entry>> | undefined
}

/**
 * Finds which known prefix some bytes start with. It looks only at the few positions where the prefixes differ, and
 * confirms its one candidate with one comparison, so neither their length nor their number matters much.
 */
export class PrefixTable<Entry extends Prefixed> {
  readonly #capacity: number
  #root: Node<Entry> | undefined
  #count = 0
  #textLength = 0

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  find(bytes: Buffer, start = 0, end = bytes.length): Entry | undefined {
    if (!this.#root) return undefined
    const { entry, pattern } = descend(this.#root, bytes, start, end - start)
    return pattern.isAt(bytes, viewOf(bytes), start, end) ? entry : undefined
  }

  /** Adds an entry that `find` does not know. A full table starts afresh. */
  add(entry: Entry): void {
    const { prefix } = entry
    const leaf = { entry, pattern: new Pattern(prefix), position: LEAF, branches: undefined }
    this.#count++
    this.#textLength += prefix.length
    if (!this.#root || this.#count > this.#capacity || this.#textLength > MAX_CACHED_TEXT) {
      this.#root = leaf
      this.#count = 1
      this.#textLength = prefix.length
      return
    }
    const nearest = descend(this.#root, prefix, 0, prefix.length).entry.prefix
    const position = prefix.findIndex((byte, at) => byte !== nearest[at])
    const fork = descend(this.#root, prefix, 0, position)
    if (!fork.branches || fork.position !== position) {
      fork.branches = new Map([[nearest[position], { ...fork }]])
      fork.position = position
    }
    fork.branches.set(prefix[position], leaf)
  }
}

/** Follows the forks that lie before `limit`, for as long as the bytes have a branch. */
function descend<Entry>(root: Node<Entry>, bytes: Buffer, start: number, limit: number): Node<Entry> {
  let node = root
  while (node.position < limit) {
    const next = node.branches?.get(bytes[start + node.position])
    if (!next) break
    node = next
  }
  return node
}
