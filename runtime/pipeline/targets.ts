const texts = new WeakMap<object, string>()

/** A target's JSON text, worked out once for each object. */
export function targetText(target: unknown): string {
  if (typeof target !== 'object' || target === null) return JSON.stringify(target ?? null)
  let text = texts.get(target)
  if (text === undefined) texts.set(target, (text = JSON.stringify(target)))
  return text
}

/** Gives one object for equal targets, whichever thread or spill file they come from, and forgets unused ones. */
export class TargetInterner {
  readonly #targets = new Map<string, WeakRef<object>>()
  #sweepAt = 1024

  intern(text: string): unknown {
    const known = this.#targets.get(text)?.deref()
    if (known) return known
    const target: unknown = JSON.parse(text)
    if (typeof target !== 'object' || target === null) return target
    if (this.#targets.size >= this.#sweepAt) this.#sweep()
    this.#targets.set(text, new WeakRef(target))
    texts.set(target, text)
    return target
  }

  #sweep(): void {
    for (const [text, reference] of this.#targets) if (!reference.deref()) this.#targets.delete(text)
    this.#sweepAt = Math.max(1024, this.#targets.size * 2)
  }
}
