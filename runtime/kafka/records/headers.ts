import { BadRecordError, messageOf } from '../../../sdk/index.ts'
import { VarintCursor } from './varint-cursor.ts'

export interface RecordHeader {
  readonly key: string
  readonly value: Buffer | null
}

/** Decodes a record's header section, in order and with repeats. The values are views of `bytes`. */
export function decodeHeaders(bytes: Buffer, start = 0, end = bytes.length): RecordHeader[] {
  const cursor = new VarintCursor(bytes, start, end)
  const headers: RecordHeader[] = []
  try {
    const count = cursor.int()
    for (let index = 0; index < count; index++) {
      const keyLength = cursor.skipField()
      if (keyLength < 0) throw new RangeError('a header has no name')
      const key = bytes.toString('utf8', cursor.at - keyLength, cursor.at)
      const length = cursor.skipField()
      headers.push({ key, value: length < 0 ? null : bytes.subarray(cursor.at - length, cursor.at) })
    }
    if (count < 0 || cursor.at !== end) throw new RangeError('their count does not fit their bytes')
  } catch (error) {
    throw new BadRecordError(`The record's headers are corrupt: ${messageOf(error)}`)
  }
  return headers
}
