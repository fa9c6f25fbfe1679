import { printable } from '../terminal.ts'

const QUIET_MS = process.stderr.isTTY ? 200 : 2000

/** What a long command is doing, on stderr: one line that changes on a terminal, and otherwise a line now and then. */
class Progress {
  #shownAt = Date.now()
  #isShown = false

  show(text: string): void {
    if (Date.now() - this.#shownAt < QUIET_MS) return
    this.#shownAt = Date.now()
    this.#isShown = process.stderr.isTTY
    const line = printable(text)
    process.stderr.write(this.#isShown ? `\r\x1b[K${line.slice(0, process.stderr.columns - 1)}` : `${line}\n`)
  }

  /** Writes a line of the result to stdout. */
  print(line: string): void {
    if (this.#isShown) process.stderr.write('\r\x1b[K')
    this.#isShown = false
    console.log(printable(line))
  }
}

export const progress = new Progress()
