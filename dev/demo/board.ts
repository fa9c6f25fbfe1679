import type { Auditor, Teller } from './bank.ts'

const headings = ['transfers made', 'applied to copy', 'lag', 'states checked', 'states torn']
const row = (cells: readonly string[]): string => cells.map((cell) => cell.padStart(17)).join('')

/** The live figures: one line that is redrawn on a terminal, and a line a second anywhere else. */
export class Board {
  readonly #figures: () => number[]
  readonly #timer = setInterval(() => this.#draw(), process.stdout.isTTY ? 100 : 1000)

  constructor(teller: Teller, auditor: Auditor) {
    this.#figures = () => {
      const { applied, checked, torn } = auditor
      return [teller.made, applied, Math.max(0, teller.made - applied), checked, torn]
    }
    console.log(`\n${row(headings)}`)
  }

  /** Leaves the figures of this moment on the screen, with a remark under them. */
  remark(text: string): void {
    this.#draw()
    console.log(process.stdout.isTTY ? `\n${text}` : text)
  }

  close(remark: string): void {
    clearInterval(this.#timer)
    this.remark(remark)
  }

  #draw(): void {
    const line = row(this.#figures().map((figure) => figure.toLocaleString('en-US')))
    process.stdout.write(process.stdout.isTTY ? `\r${line}` : `${line}\n`)
  }
}
