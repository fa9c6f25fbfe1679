import { isUtf8 } from 'node:buffer'
import { createReadStream } from 'node:fs'
import { buffer } from 'node:stream/consumers'
import { FatalError, messageOf } from '../../sdk/index.ts'

const MAX_BYTES = 4 * 1024 * 1024

/** Reads UTF-8, with or without a byte-order mark. `undefined` for anything else, since a guess could alter a password. */
export function decodeUtf8(bytes: Uint8Array): string | undefined {
  return isUtf8(bytes) && !bytes.includes(0) ? new TextDecoder().decode(bytes) : undefined
}

/** Reads a file of settings. */
export async function readTextFile(path: string): Promise<string> {
  try {
    // A pipe has no size to ask for.
    const bytes = await buffer(createReadStream(path, { end: MAX_BYTES }))
    if (bytes.length > MAX_BYTES) throw new Error('it is larger than 4 MB')
    const text = decodeUtf8(bytes)
    if (text === undefined) throw new Error('it is not UTF-8 text. Save it as UTF-8')
    return text
  } catch (error) {
    throw new FatalError(`Cannot read ${path}: ${messageOf(error)}`, { cause: error })
  }
}

/** The number of the line that holds `position`, counting from 1. */
export function lineAt(text: string, position: number): number {
  return text.slice(0, position).split(/\r\n?|\n/).length
}
