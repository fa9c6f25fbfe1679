// The record decoder. Pool threads import this file, so nothing here may load kafkajs.
export { decodeHeaders, type RecordHeader } from './headers.ts'
export { openChunk, type ChunkBytes, type ChunkReader } from './chunk-reader.ts'
export { UnreadableBatchError } from './unreadable.ts'
export { MAX_UNPACKED_BYTES } from './codecs.ts'
