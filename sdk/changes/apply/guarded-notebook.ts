import type { Notebook, Page } from './store.ts'

/**
 * For a target whose user may lack the right to the notes. Plain records add none, and so need no such right. After any
 * refusal the pages read as empty, and adding to them fails the task.
 */
export class GuardedNotebook implements Notebook {
  readonly #notebook: Notebook
  readonly #explain: (error: unknown) => Error | undefined
  #refusal: Error | undefined

  /** @param explain Turns a refusal of rights into the error that names the grant. It gives nothing for any other. */
  constructor(notebook: Notebook, explain: (error: unknown) => Error | undefined) {
    this.#notebook = notebook
    this.#explain = explain
  }

  async read(ids: readonly string[]): Promise<readonly Page[]> {
    return (await this.#unlessRefused(() => this.#notebook.read(ids))) ?? ids.map(() => ({}))
  }

  async write(pages: ReadonlyMap<string, Page | null>): Promise<void> {
    await this.#unlessRefused(() => this.#notebook.write(pages))
    if (this.#refusal && [...pages.values()].some((page) => page !== null)) throw this.#refusal
  }

  async #unlessRefused<T>(use: () => Promise<T>): Promise<T | undefined> {
    try {
      return this.#refusal ? undefined : await use()
    } catch (error) {
      this.#refusal = this.#explain(error)
      if (!this.#refusal) throw error
      return undefined
    }
  }
}
