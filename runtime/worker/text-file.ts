import { createReadStream } from 'node:fs'
import { buffer } from 'node:stream/consumers'
import { FatalError, messageOf } from '../../sdk/index.ts'

const MAX_BYTES = 4 * 1024 * 1024

/** Reads UTF-8, or UTF-16 with a byte-order mark, or else Latin-1, which is what Java takes properties to be. */
export function decodeText(bytes: Uint8Array): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder('utf-16le').decode(bytes)
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return new TextDecoder('utf-16be').decode(bytes)
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes)
  } catch {
    return Buffer.from(bytes).toString('latin1')
  }
}

/** Reads a file of settings, however an editor saved it. */
export async function readTextFile(path: string): Promise<string> {
  try {
    // A pipe has no size to ask for.
    const bytes = await buffer(createReadStream(path, { end: MAX_BYTES }))
    if (bytes.length > MAX_BYTES) throw new Error('it is larger than 4 MB')
    return decodeText(bytes)
  } catch (error) {
    throw new FatalError(`Cannot read ${path}: ${messageOf(error)}`, { cause: error })
  }
}

/** The number of the line that holds `position`, counting from 1. */
export function lineAt(text: string, position: number): number {
  return text.slice(0, position).split(/\r\n?|\n/).length
}
