// The record decoder. Pool threads import this file, so nothing here may load kafkajs.
export { decodeHeaders, type RecordHeader } from './headers.ts'
export { openRun, type RunBytes, type RunReader } from './run-reader.ts'
export { UnreadableBatchError } from './unreadable.ts'
export { MAX_UNPACKED_BYTES } from './codecs.ts'
