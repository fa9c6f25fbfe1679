/** Shares the worker's buffer memory between its tasks (G6). */
export class BufferBudget {
  readonly #totalBytes: number
  readonly #usedByOwner = new Map<object, number>()

  constructor(totalBytes: number) {
    this.#totalBytes = totalBytes
  }

  /** Notes what the owner holds now, and gives what it may hold: an equal share among those that hold anything. */
  allowance(owner: object, usedBytes: number): number {
    if (usedBytes > 0) this.#usedByOwner.set(owner, usedBytes)
    else this.#usedByOwner.delete(owner)
    const busyOwners = this.#usedByOwner.size + (usedBytes > 0 ? 0 : 1)
    let othersUse = -usedBytes
    for (const bytes of this.#usedByOwner.values()) othersUse += bytes
    // What the others leave unused is lent. They can still take their share, and this owner then shrinks.
    return Math.max(this.#totalBytes / busyOwners, this.#totalBytes - othersUse)
  }

  release(owner: object): void {
    this.#usedByOwner.delete(owner)
  }
}
