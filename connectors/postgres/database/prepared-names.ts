import { createHash } from 'node:crypto'

/** Each costs the server some tens of kilobytes. */
const MAX_PREPARED = 3000

/** The statements that one session keeps prepared. */
export class PreparedNames {
  readonly #names = new Map<string, string>()
  readonly #prepared = new Set<string>()
  #isEnabled = true

  /** Empty for one that is to stay unnamed. A name follows from the SQL, so it means the same in a shared session. */
  nameOf(sql: string): string {
    if (!this.#isEnabled) return ''
    let name = this.#names.get(sql)
    if (name === undefined && this.#names.size < MAX_PREPARED) {
      name = `penstock_${createHash('sha256').update(sql).digest('hex').slice(0, 24)}`
      this.#names.set(sql, name)
    }
    return name ?? ''
  }

  isPrepared(name: string): boolean {
    return this.#prepared.has(name)
  }

  markPrepared(name: string): void {
    this.#prepared.add(name)
  }

  /** Has each statement prepared anew: the types of its parameters are fixed, and a table's may have changed. */
  forget(): void {
    this.#prepared.clear()
  }

  /** For a pooler that moves us between sessions. Tells whether this changed anything. */
  disable(): boolean {
    const wasEnabled = this.#isEnabled
    this.#isEnabled = false
    return wasEnabled
  }
}
