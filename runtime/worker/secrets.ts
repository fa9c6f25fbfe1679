export const HIDDEN = '[hidden]'

const MAX_DEPTH = 8
/** A value shorter than this is hidden only where it stands as a word of its own. */
const LONG_ENOUGH_TO_BE_UNIQUE = 8

/** Longer ones, such as a whole key file, are too large for a regular expression. */
const LONGEST_PATTERN = 2000
/** Such a secret may be `postgres`. Hiding it in every spelling, and inside other words, would garble all messages. */
const PLAIN_WORD = /^[a-z]{1,11}$/

function patternOf(secret: string): string | RegExp {
  if (secret.length > LONGEST_PATTERN) return secret
  if (PLAIN_WORD.test(secret)) return new RegExp(`\\b(${secret}|${secret.toUpperCase()})\\b`, 'g')
  const literal = secret.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')
  const isUnique = secret.length >= LONG_ENOUGH_TO_BE_UNIQUE
  return new RegExp(isUnique ? literal : `(?<![A-Za-z0-9])${literal}(?![A-Za-z0-9])`, 'gi')
}

/** Remembers the secrets of every config, typed or resolved by a provider, to take them out of any text that leaves. */
export class Secrets {
  readonly #known = new Set<string>()
  /** Longest first, so that a secret inside another leaves none of that one showing. */
  #patterns: (string | RegExp)[] = []

  add(secret: string): void {
    const value = secret.trim()
    // Hiding every "1" or "true" would garble the text around it and protect nothing.
    if (value.length < 3 || /^(true|false)$/i.test(value) || this.#known.has(value)) return
    const urlEncoded = encodeURIComponent(Buffer.from(value).toString())
    for (const form of [value, JSON.stringify(value).slice(1, -1), urlEncoded, value.replaceAll("'", "''")])
      this.#known.add(form)
    this.#patterns = [...this.#known].sort((a, b) => b.length - a.length).map(patternOf)
  }

  hide(text: string): string {
    return this.#patterns.reduce<string>((rest, pattern) => rest.replaceAll(pattern, HIDDEN), text)
  }

  /** A copy of plain data with the secrets taken out of every string in it. */
  hideIn(data: unknown, depthLeft = MAX_DEPTH): unknown {
    if (typeof data === 'string') return this.hide(data)
    if (this.#known.size === 0 || typeof data !== 'object' || data === null || data instanceof Date) return data
    if (depthLeft === 0) return HIDDEN
    if (Array.isArray(data)) return data.map((item) => this.hideIn(item, depthLeft - 1))
    return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, this.hideIn(value, depthLeft - 1)]))
  }
}
