/** Where the fields of a record batch (message format 2) lie, from its start. */
export const BASE_OFFSET = 0
export const LENGTH = 8
/** `LENGTH` counts the bytes from here on. */
export const LEADER_EPOCH = 12
export const MAGIC = 16
export const CRC = 17
/** The checksum covers the bytes from here on. */
export const ATTRIBUTES = 21
export const LAST_OFFSET_DELTA = 23
export const BASE_TIMESTAMP = 27
export const MAX_TIMESTAMP = 35
export const PRODUCER_ID = 43
export const RECORD_COUNT = 57
export const RECORDS = 61

export const CURRENT_MAGIC = 2

/** Bits of the attributes. */
export const CODEC_MASK = 0x07
export const LOG_APPEND_TIME = 0x08
export const TRANSACTIONAL = 0x10
export const CONTROL = 0x20

/** The size of the batch that starts at `at`, with its offset and length fields. */
export function batchSize(bytes: Buffer, at: number): number {
  return LEADER_EPOCH + bytes.readInt32BE(at + LENGTH)
}

/** The offset after the batch. Compaction keeps it, even when it removes the last records or all of them. */
export function offsetAfter(bytes: Buffer, at: number): bigint {
  return bytes.readBigInt64BE(at + BASE_OFFSET) + BigInt(bytes.readInt32BE(at + LAST_OFFSET_DELTA) + 1)
}
