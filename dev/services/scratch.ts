import { mkdtempSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { lastWill } from './last-will.ts'

export interface Scratch {
  readonly path: string
  remove(): Promise<void>
  /** Lets the folder outlive this process. */
  keep(): void
}

/** A new temporary folder, which is removed when this process ends at the latest. */
export function scratch(name: string): Scratch {
  const path = mkdtempSync(join(tmpdir(), `penstock-${name}-`))
  // The pause lets the servers that write here die first.
  const will = lastWill('sleep 2; rm -rf "$1"', path)
  return {
    path,
    keep: () => will.revoke(),
    async remove() {
      await removeFolder(path)
      will.revoke()
    },
  }
}

export function removeFolder(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true, maxRetries: 10 })
}
