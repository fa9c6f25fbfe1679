import { MAX_CACHED_TEXT } from '../bounded-cache.ts'

export interface Prefixed {
  /** None may be the start of another. */
  readonly prefix: Buffer
}

/** Every prefix below a fork is the same before `position`. A leaf has no `branches`. */
interface Node<Entry> {
  readonly entry: Entry
  position: number
  branches: Map<number | undefined, Node<Entry>> | undefined
}

/**
 * Finds which known prefix some bytes start with. It looks only at the few positions where the prefixes differ, and
 * confirms its one candidate with a native comparison, so neither their length nor their number matters much.
 */
export class PrefixTable<Entry extends Prefixed> {
  readonly #capacity: number
  #root: Node<Entry> | undefined
  #count = 0
  #textLength = 0

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  find(bytes: Buffer): Entry | undefined {
    if (!this.#root) return undefined
    const { entry } = descend(this.#root, bytes, Infinity)
    const { prefix } = entry
    return startsWith(bytes, prefix) ? entry : undefined
  }

  /** Adds an entry that `find` does not know. A full table starts afresh. */
  add(entry: Entry): void {
    const { prefix } = entry
    const leaf = { entry, position: Infinity, branches: undefined }
    this.#count++
    this.#textLength += prefix.length
    if (!this.#root || this.#count > this.#capacity || this.#textLength > MAX_CACHED_TEXT) {
      this.#root = leaf
      this.#count = 1
      this.#textLength = prefix.length
      return
    }
    const nearest = descend(this.#root, prefix, Infinity).entry.prefix
    const position = prefix.findIndex((byte, at) => byte !== nearest[at])
    const fork = descend(this.#root, prefix, position)
    if (!fork.branches || fork.position !== position) {
      fork.branches = new Map([[nearest[position], { ...fork }]])
      fork.position = position
    }
    fork.branches.set(prefix[position], leaf)
  }
}

/** Up to here a loop is quicker than the call of a native comparison. */
const SHORT_PREFIX = 80

function startsWith(bytes: Buffer, prefix: Buffer): boolean {
  const { length } = prefix
  if (length > bytes.length) return false
  if (length > SHORT_PREFIX) return prefix.compare(bytes, 0, length) === 0
  let differences = 0
  for (let at = 0; at < length; at++) differences |= (bytes[at] as number) ^ (prefix[at] as number)
  return differences === 0
}

/** Follows the forks that lie before `limit`, for as long as the bytes have a branch. */
function descend<Entry>(root: Node<Entry>, bytes: Buffer, limit: number): Node<Entry> {
  let node = root
  while (node.position < limit) {
    const next = node.branches?.get(bytes[node.position])
    if (!next) break
    node = next
  }
  return node
}
