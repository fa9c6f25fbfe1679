import { randomUUID } from 'node:crypto'
import { closeSync, mkdirSync, openSync, readdirSync, rmSync, statfsSync } from 'node:fs'
import { join } from 'node:path'
import { messageOf, RetriableError } from '../../../sdk/index.ts'

const FILE_NAME = /^penstock-[\da-f-]{36}\.spill$/
/** Less may need spilling by then: other tasks may have left more of the buffers, or a missing record may have come. */
const READ_AGAIN_MS = 300_000

/** Held records found no room. Reading them again is costly, and ends in the same way until there is more. */
export class SpillOutage extends RetriableError {
  readonly #space: SpillSpace
  readonly #neededBytes: number
  readonly #at = performance.now()

  /** @param neededBytes All that the task had spilled, and what it could not. */
  constructor(space: SpillSpace, neededBytes: number, cause: unknown) {
    super(`Held records cannot be spilled to ${space.folder}: ${messageOf(cause)}`, { cause })
    this.#space = space
    this.#neededBytes = neededBytes
  }

  persists(): boolean {
    return performance.now() - this.#at < READ_AGAIN_MS && !this.#space.hasRoomFor(this.#neededBytes)
  }
}

/** A worker's spill folder and its cap. */
export class SpillSpace {
  readonly folder: string
  readonly #maxBytes: number
  usedBytes = 0

  constructor(folder: string, maxBytes: number) {
    this.folder = folder
    this.#maxBytes = maxBytes
  }

  /** Removes what a worker left when it died between making a file and unlinking it. Live workers lose nothing. */
  wipe(): void {
    try {
      const leftovers = readdirSync(this.folder).filter((name) => FILE_NAME.test(name))
      for (const name of leftovers) rmSync(join(this.folder, name), { force: true })
    } catch {
      // A folder that is missing or closed to us is reported if it is ever needed.
    }
  }

  /** Opens a file that has no name, so that it goes with the process however that ends. */
  openFile(): number {
    mkdirSync(this.folder, { recursive: true })
    const path = join(this.folder, `penstock-${randomUUID()}.spill`)
    const descriptor = openSync(path, 'wx+', 0o600)
    rmSync(path, { force: true })
    return descriptor
  }

  reserve(bytes: number): void {
    if (this.usedBytes + bytes > this.#maxBytes) throw new Error(`spill.max.bytes, ${this.#maxBytes}, is reached`)
    this.usedBytes += bytes
  }

  hasRoomFor(bytes: number): boolean {
    if (this.usedBytes + bytes > this.#maxBytes) return false
    try {
      closeSync(this.openFile())
      const { bavail, bsize } = statfsSync(this.folder)
      return bavail * bsize >= bytes
    } catch {
      return false
    }
  }
}
