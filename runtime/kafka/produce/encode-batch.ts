import { promisify } from 'node:util'
import { gzip } from 'node:zlib'
import { crc32c } from '@node-rs/crc32'
import type { OutgoingRecord } from '../contract.ts'
import { WireWriter } from '../protocol/wire.ts'
import * as Batch from '../records/layout.ts'

type Content = Pick<OutgoingRecord, 'key' | 'value' | 'headers' | 'timestamp'>

const NONE = -1
const GZIP = 1

/** At least the bytes that a record takes in a batch. */
export function recordSize({ key, value, headers = [] }: Content): number {
  const headerBytes = headers.reduce((sum, h) => sum + 10 + Buffer.byteLength(h.key) + (h.value?.length ?? 0), 0)
  return 36 + (key?.length ?? 0) + (value?.length ?? 0) + headerBytes
}

/** One uncompressed batch, from no transaction. Records without a timestamp get `now`. */
export function encodeBatch(records: readonly Content[], now: number): Buffer {
  const times = records.map(({ timestamp }) => Math.trunc(timestamp ?? now))
  const [baseTime = now] = times
  const maxTime = times.reduce((max, time) => Math.max(max, time), baseTime)
  const out = new WireWriter().int64(0n).int32(0).int32(NONE).int8(Batch.CURRENT_MAGIC).int32(0).int16(0)
  out.int32(records.length - 1)
  out.int64(BigInt(baseTime)).int64(BigInt(maxTime))
  out.int64(-1n).int16(NONE).int32(NONE) // No producer id, epoch or sequence.
  out.int32(records.length)
  records.forEach(({ key, value, headers = [] }, index) => {
    const record = new WireWriter().int8(0)
    record.varint((times[index] ?? now) - baseTime).varint(index)
    writeField(record, key)
    writeField(record, value)
    record.varint(headers.length)
    for (const header of headers) {
      writeField(record, Buffer.from(header.key))
      writeField(record, header.value)
    }
    writeField(out, record.finish())
  })
  return sealed(out.finish())
}

/** The same batch, with its records compressed. Every broker and client knows gzip. */
export async function compressBatch(batch: Buffer): Promise<Buffer> {
  const records = await promisify(gzip)(batch.subarray(Batch.RECORDS), { level: 9 })
  const compressed = Buffer.concat([batch.subarray(0, Batch.RECORDS), records])
  compressed.writeInt16BE(GZIP, Batch.ATTRIBUTES)
  return sealed(compressed)
}

function sealed(batch: Buffer): Buffer {
  batch.writeInt32BE(batch.length - Batch.LEADER_EPOCH, Batch.LENGTH)
  batch.writeUInt32BE(crc32c(batch.subarray(Batch.ATTRIBUTES)), Batch.CRC)
  return batch
}

function writeField(out: WireWriter, bytes: Uint8Array | null): void {
  if (bytes === null) out.varint(NONE)
  else out.varint(bytes.length).raw(bytes)
}
