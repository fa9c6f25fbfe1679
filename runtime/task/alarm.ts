/** Lets one loop sleep until it is rung, or until a time. A ring while it is awake cuts its next sleep short. */
export class Alarm {
  #wake: (() => void) | undefined
  #isRung = false

  readonly ring = (): void => {
    this.#isRung = true
    this.#wake?.()
  }

  /** @param until On the clock of `Date.now()`. */
  async sleep(until = Infinity): Promise<void> {
    if (!this.#isRung) {
      const delayMs = Math.min(Math.max(until - Date.now(), 1), 2 ** 31 - 1)
      const timer = until === Infinity ? undefined : setTimeout(this.ring, delayMs)
      await new Promise<void>((resolve) => (this.#wake = resolve))
      clearTimeout(timer)
    }
    this.#isRung = false
    this.#wake = undefined
  }
}

/** On the clock of `Date.now()`. Chores that every task does at such times wake the process once for all of them. */
export function nextMultipleOf(periodMs: number): number {
  return (Math.floor(Date.now() / periodMs) + 1) * periodMs
}
