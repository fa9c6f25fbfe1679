/** The text behind the schemas that one cache holds. It keeps a few enormous schemas from filling the heap. */
export const MAX_CACHED_TEXT = 32 * 2 ** 20

/** A map that forgets what was used longest ago, once it holds too many entries or too much text. */
export class BoundedCache<Key, Item> {
  readonly #entries = new Map<Key, { readonly item: Item; readonly textLength: number }>()
  readonly #capacity: number
  #textLength = 0
  #newest: Key | undefined

  constructor(capacity: number) {
    this.#capacity = capacity
  }

  get(key: Key): Item | undefined {
    const entry = this.#entries.get(key)
    if (entry && key !== this.#newest) {
      this.#entries.delete(key)
      this.#entries.set(key, entry)
      this.#newest = key
    }
    return entry?.item
  }

  /** The newest entry is always kept, whatever its size. */
  set(key: Key, item: Item, textLength: number): void {
    this.#forget(key)
    this.#textLength += textLength
    for (const oldest of this.#entries.keys()) {
      if (this.#entries.size < this.#capacity && this.#textLength <= MAX_CACHED_TEXT) break
      this.#forget(oldest)
    }
    this.#entries.set(key, { item, textLength })
    this.#newest = key
  }

  #forget(key: Key): void {
    this.#textLength -= this.#entries.get(key)?.textLength ?? 0
    this.#entries.delete(key)
  }
}
