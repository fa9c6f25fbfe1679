/** Reads tap's output line by line. It picks out each failure, and keeps the totals. */
export class TapReport {
  passed = 0
  failed = 0
  /** Whether the totals have come, which they do not from a file that breaks off. */
  isComplete = false
  /** While a failure's diagnostics are being read, the line that closes them. */
  #diagnosticsEnd: string | undefined

  /** Returns whether the line is worth showing. */
  read(line: string): boolean {
    if (this.#diagnosticsEnd !== undefined && line.startsWith(this.#diagnosticsEnd.slice(0, -'...'.length))) {
      if (line === this.#diagnosticsEnd) this.#diagnosticsEnd = undefined
      return true
    }
    const failure = /^( *)not ok /.exec(line)
    if (line !== '') this.#diagnosticsEnd = failure ? `${failure[1] ?? ''}  ...` : undefined
    if (line.startsWith('# { total:')) {
      this.isComplete = true
      this.passed = Number(/ pass: (\d+)/.exec(line)?.[1] ?? 0)
      this.failed = Number(/ fail: (\d+)/.exec(line)?.[1] ?? 0)
    }
    return failure !== null || line.startsWith('Bail out!')
  }
}
