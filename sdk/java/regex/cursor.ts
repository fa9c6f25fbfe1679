/** Rewrites `\Q...\E` as single escapes, so that nothing else has to know about quoting. */
function withoutQuoting(source: string): string {
  return source.replace(/\\Q(.*?)(?:\\E|$)|\\./gsu, (whole, quoted: string | undefined) =>
    quoted === undefined ? whole : quoted.replace(/./gsu, (char) => `\\x{${(char.codePointAt(0) ?? 0).toString(16)}}`),
  )
}

/** A place in a pattern's text, and the inline flags that are in force there. */
export class Cursor {
  flags: ReadonlySet<string> = new Set()
  readonly #text: string
  #at = 0

  constructor(source: string) {
    this.#text = withoutQuoting(source)
  }

  /** The next character that counts, or '' at the end. Under `(?x)`, spaces and comments do not. */
  peek(): string {
    while (this.flags.has('x') && this.take(/[ \t-\r]+|#[^\n\r]*/y));
    return this.#charHere()
  }

  /** Consumes one character, whatever it is. */
  next(): string {
    const char = this.#charHere()
    this.#at += char.length
    return char
  }

  eat(expected: string): boolean {
    this.peek()
    const found = this.#text.startsWith(expected, this.#at)
    if (found) this.#at += expected.length
    return found
  }

  /** Consumes what a sticky expression matches here. */
  take(sticky: RegExp): RegExpExecArray | null {
    sticky.lastIndex = this.#at
    const match = sticky.exec(this.#text)
    if (match) this.#at = sticky.lastIndex
    return match
  }

  fail(reason: string): never {
    throw new SyntaxError(`${reason} in the regular expression`)
  }

  #charHere(): string {
    const codePoint = this.#text.codePointAt(this.#at)
    return codePoint === undefined ? '' : String.fromCodePoint(codePoint)
  }
}
