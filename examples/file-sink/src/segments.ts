import { randomUUID } from 'node:crypto'
import { link, open, readdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { FatalError, messageOf, RetriableError, type Checkpoint } from 'penstock/sdk'

/** Where one connector stands. */
export interface Progress {
  readonly connector: string
  /** The number of the file with which its task claimed the folder. */
  readonly claim: number
  readonly checkpoint: Checkpoint
}

/** One file. Its first line holds every connector's progress, and the rest are the records of one batch. */
export interface Segment {
  readonly number: number
  readonly progress: readonly Progress[]
}

const FORMAT = 2
const DIGITS = 12
const SEGMENT_NAME = new RegExp(`^\\d{${DIGITS}}\\.jsonl$`)

function pathOf(directory: string, number: number): string {
  return join(directory, `${String(number).padStart(DIGITS, '0')}.jsonl`)
}

/** A full disk or a volume that is not mounted is an outage. Other errors pass as they are. */
function classify(error: unknown): unknown {
  const isSystemError = error instanceof Error && 'syscall' in error
  return isSystemError ? new RetriableError(messageOf(error), { cause: error }) : error
}

async function readProgress(path: string): Promise<Segment['progress']> {
  const file = await open(path)
  try {
    for await (const line of file.readLines()) {
      const header = JSON.parse(line) as { format?: number; progress: Progress[] }
      if (header.format === FORMAT) return header.progress
      break
    }
    throw new FatalError(`${path} does not start with a checkpoint in format ${FORMAT}`)
  } finally {
    await file.close()
  }
}

export async function lastSegment(directory: string): Promise<Segment> {
  try {
    const names = (await readdir(directory)).filter((name) => SEGMENT_NAME.test(name))
    const number = names.reduce((highest, name) => Math.max(highest, parseInt(name, 10)), 0)
    return { number, progress: number === 0 ? [] : await readProgress(pathOf(directory, number)) }
  } catch (error) {
    throw classify(error)
  }
}

async function sync(path: string): Promise<void> {
  const file = await open(path)
  await file.sync().finally(() => file.close())
}

/** Makes the segment appear whole and durable, or not at all. Gives `false` if its number is taken. */
export async function addSegment(
  directory: string,
  { number, progress }: Segment,
  lines: Iterable<string> | AsyncIterable<string>,
  signal: AbortSignal,
): Promise<boolean> {
  async function* content(): AsyncIterable<string> {
    yield `${JSON.stringify({ format: FORMAT, progress })}\n`
    yield* lines
  }
  const draft = join(directory, `.${randomUUID()}.draft`)
  try {
    await writeFile(draft, content(), { signal })
    await sync(draft)
    // Unlike a rename, a link never replaces a file, so of two writers only one succeeds.
    await link(draft, pathOf(directory, number))
    await sync(directory)
    return true
  } catch (error) {
    if ((error as { code?: string }).code === 'EEXIST') return false
    throw classify(error)
  } finally {
    await rm(draft, { force: true }).catch(() => undefined)
  }
}
