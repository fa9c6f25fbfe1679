import { execFileSync } from 'node:child_process'
import { isDeepStrictEqual } from 'node:util'
import { gzipSync } from 'node:zlib'
import fc from 'fast-check'
import { compressFrameSync } from 'lz4-napi'
import { compressSync } from 'snappy'
import t from 'tap'
import { cutChunks } from '../../../runtime/kafka/fetch/cut-chunks.ts'
import { MAX_UNPACKED_BYTES, openChunk } from '../../../runtime/kafka/records/index.ts'
import { batch, CONTROL, decode, GZIP, LZ4, plain, chunkOf, sealed, SNAPPY, TRANSACTIONAL, ZSTD } from './batches.ts'

const seed = 20_260_101
const int32 = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex')
const xerialHeader = Buffer.concat([Buffer.from('\x82SNAPPY\0', 'latin1'), int32(1), int32(1)])
const xerial = (blocks: Buffer[]) =>
  Buffer.concat([xerialHeader, ...blocks.flatMap((block) => [int32(block.length), block])])

/** A frame of undeclared size, as Java writes. Type 0 is a stored block, and 1 a repeated byte. */
function zstdFrame(blocks: { type: number; size: number; bytes: Buffer }[]) {
  const parts = blocks.flatMap(({ type, size, bytes }, index) => {
    const header = Buffer.alloc(3)
    header.writeUIntLE((size << 3) | (type << 1) | (index === blocks.length - 1 ? 1 : 0), 0, 3)
    return [header, bytes]
  })
  return Buffer.concat([Buffer.from('28b52ffd0058', 'hex'), ...parts])
}

const packings = [
  { attributes: 0 },
  { attributes: GZIP, pack: (bytes) => gzipSync(bytes) },
  { attributes: SNAPPY, pack: (bytes) => compressSync(bytes) },
  {
    attributes: SNAPPY,
    pack: (bytes) => xerial([bytes.subarray(0, 5), bytes.subarray(5)].map((b) => compressSync(b))),
  },
  { attributes: LZ4, pack: (bytes) => compressFrameSync(bytes) },
  { attributes: LZ4, pack: (bytes) => compressFrameSync(bytes, { blockChecksums: true, contentChecksum: true }) },
  { attributes: ZSTD, pack: (bytes) => zstdFrame([{ type: 0, size: bytes.length, bytes }]) },
]

const bytes = fc.option(fc.uint8Array({ maxLength: 200, size: 'max' }).map((array) => Buffer.from(array)))
const record = fc.record(
  {
    timestamp: fc.oneof(fc.constant(-1), fc.integer({ min: 0, max: 2 ** 48 })),
    key: bytes,
    value: bytes,
    headers: fc.array(fc.record({ key: fc.string({ unit: 'grapheme' }), value: bytes }, { noNullPrototype: true })),
  },
  { noNullPrototype: true },
)
const someBatch = fc.tuple(fc.array(record, { minLength: 1, maxLength: 5 }), fc.constantFrom(...packings))

t.test('records come back as written, from any offset, in any codec', async (t) => {
  const base = 2n ** 60n
  const property = fc.asyncProperty(fc.array(someBatch, { maxLength: 4 }), fc.nat(12), async (batches, skip) => {
    const written = []
    const packed = batches.map(([records, packing]) => {
      const offset = base + BigInt(written.length)
      for (const one of records) {
        written.push({
          ...one,
          offset: base + BigInt(written.length),
          timestamp: one.timestamp < 0 ? null : one.timestamp,
        })
      }
      return batch(records, { ...packing, offset })
    })
    return isDeepStrictEqual(await decode(chunkOf(Buffer.concat(packed), base + BigInt(skip))), written.slice(skip))
  })
  await t.resolves(fc.assert(property, { seed, numRuns: 300 }))
})

t.test('a flipped bit under the checksum is always noticed', async (t) => {
  const property = fc.asyncProperty(someBatch, fc.nat(), fc.nat(7), async ([records, packing], at, bit) => {
    const packed = batch(records, packing)
    packed[16 + (at % (packed.length - 16))] ^= 1 << bit
    return decode(chunkOf(packed)).then(
      () => false,
      (error) => error.name === 'UnreadableBatchError',
    )
  })
  await t.resolves(fc.assert(property, { seed, numRuns: 500 }))
})

t.test('damage behind a right checksum ends in records or in a clear error', async (t) => {
  const edits = fc.array(fc.tuple(fc.nat(), fc.oneof(fc.constantFrom(0, 1, 127, 128, 255), fc.nat(255))), {
    maxLength: 4,
  })
  const outcomes = new Set<string>()
  const property = fc.asyncProperty(someBatch, edits, fc.nat(3), async ([records, packing], changes, cut) => {
    const whole = batch(records, packing)
    const packed = whole.subarray(0, whole.length - (cut === 3 ? changes.length : 0))
    packed.writeInt32BE(packed.length - 12, 8)
    for (const [at, byte] of changes) packed[at % packed.length] = byte
    const outcome = await decode(chunkOf(sealed(packed))).catch((error) => error)
    outcomes.add(outcome.name ?? 'records')
  })
  await fc.assert(property, { seed, numRuns: 4000 })
  t.same([...outcomes].sort(), ['BadRecordError', 'UnreadableBatchError', 'records'])
})

t.test('errors say what is wrong, and where', async (t) => {
  const changed = (change: (bytes: Buffer) => unknown) => {
    const packed = batch(plain('a', 'b'), { offset: 7n })
    change(packed)
    return decode(chunkOf(sealed(packed)))
  }
  const cases: [(bytes: Buffer) => unknown, RegExp][] = [
    [(b) => b.writeInt8(1, 16), /offset 7 cannot be read: it is in message format 1, from before Kafka 0.11/],
    [(b) => b.writeInt32BE(9999, 8), /length is wrong/],
    [(b) => b.writeInt16BE(5, 21), /unknown codec 5/],
    [(b) => b.writeInt16BE(GZIP, 21), /gzip data is corrupt/],
    [(b) => b.writeInt32BE(1, 57), /more records than it declares/],
    [(b) => b.writeInt32BE(2 ** 31 - 1, 57), /cut short/],
    [(b) => b.writeInt32BE(0, 23), /offsets are out of order/],
  ]
  for (const [change, message] of cases) await t.rejects(changed(change), { offset: 7n, message })
})

t.test('a batch that would unpack past the limit is refused', async (t) => {
  const piece = Buffer.alloc(4 << 20)
  const repeated = <Part>(part: Part, size = piece.length) => Array<Part>(MAX_UNPACKED_BYTES / size + 1).fill(part)
  const lz4 = compressFrameSync(piece)
  const bombs = {
    [GZIP]: Buffer.concat(repeated(gzipSync(piece))),
    [SNAPPY]: xerial(repeated(compressSync(piece))),
    [LZ4]: Buffer.concat([lz4.subarray(0, 7), ...repeated(lz4.subarray(7, -4)), lz4.subarray(-4)]),
    [ZSTD]: zstdFrame(repeated({ type: 1, size: 1 << 17, bytes: Buffer.alloc(1) }, 1 << 17)),
  }
  for (const [codec, bomb] of Object.entries(bombs)) {
    const packed = batch(plain('a'), { attributes: Number(codec), pack: () => bomb })
    await t.rejects(decode(chunkOf(packed)), /unpacks to more than the limit of 128 MiB/)
  }
  const incompressible = Buffer.from(fc.sample(fc.nat(255), { seed, numRuns: 300_000 }))
  const value = Buffer.concat([incompressible, incompressible, piece])
  const [found] = await decode(chunkOf(batch([{ key: null, value }], packings[4])))
  t.ok(found.value.equals(value), 'a big LZ4 frame is measured, and let through')
})

t.test('a batch is unpacked only when the reader gets to it', async (t) => {
  const broken = batch(plain('b'), { offset: 1n, attributes: GZIP })
  const reader = await openChunk(chunkOf(Buffer.concat([batch(plain('a'), packings[1]), broken])))
  t.ok(reader.nextBatch() && reader.nextRecord())
  t.same([String(reader.value), reader.offsetAfterBatch], ['a', 1n])
  t.throws(() => reader.nextBatch(), /offset 1/)
})

t.test('the decoder loads neither kafkajs nor a codec', async (t) => {
  const script = `await import('./runtime/kafka/records/index.ts')
    const { createRequire } = await import('node:module')
    console.log(Object.keys(createRequire(import.meta.url).cache).join())`
  const flags = ['--import', './dev/typescript.mjs', '--input-type=module', '--eval', script]
  const loaded = execFileSync(process.execPath, flags, { encoding: 'utf8' })
  t.match(loaded, /crc32/)
  t.notMatch(loaded, /kafkajs|snappy|lz4/)
})

const fetched = (records: Buffer, aborted = []) => ({
  topic: 't',
  partition: 0,
  errorCode: 0,
  endOffset: 0n,
  aborted,
  records,
})

t.test('only committed records come out, wherever a fetch starts, ends or is cut into chunks', async (t) => {
  const step = fc.tuple(fc.bigInt(0n, 3n), fc.constantFrom('write', 'write', 'commit', 'abort'))
  const places = fc.tuple(fc.nat(), fc.nat(), fc.integer({ min: 1, max: 600 }))
  const property = fc.asyncProperty(fc.array(step, { maxLength: 40, size: 'max' }), places, async (steps, place) => {
    const log: { bytes: Buffer; offsets: bigint[]; transaction?: { aborted: boolean } }[] = []
    const open = new Map<bigint, { producerId: bigint; firstOffset: bigint; lastOffset: bigint; aborted: boolean }>()
    const aborted = []
    let offset = 0n
    for (const [producer, action] of [...steps, ...[1n, 2n, 3n].map((id) => [id, 'commit'] as const)]) {
      const transaction = open.get(producer)
      if (action === 'write') {
        // Producer 0 uses no transactions.
        const begun = transaction ?? { producerId: producer, firstOffset: offset, lastOffset: 0n, aborted: false }
        if (producer > 0n) open.set(producer, begun)
        const shape = { offset, producer, attributes: producer > 0n ? TRANSACTIONAL : 0 }
        log.push({ bytes: batch(plain('a', 'b'), shape), offsets: [offset++, offset++], transaction: begun })
      } else if (transaction) {
        open.delete(producer)
        if (action === 'abort') aborted.unshift(Object.assign(transaction, { aborted: true, lastOffset: offset }))
        const shape = { offset, producer, attributes: TRANSACTIONAL | CONTROL }
        log.push({ bytes: batch(plain('marker'), shape), offsets: [offset++] })
      }
    }
    const from = BigInt(place[0]) % (offset + 1n)
    const sent = log.filter(({ offsets }) => offsets.at(-1) >= from)
    const all = Buffer.concat(sent.map(({ bytes }) => bytes))
    const records = all.subarray(0, all.length - (place[1] % 150))
    let room = records.length
    const whole = sent.filter(({ bytes }) => (room -= bytes.length) >= 0)
    const expected = whole.flatMap(({ offsets, transaction }) => (transaction?.aborted === false ? offsets : []))

    const listed = aborted.filter(({ lastOffset }) => lastOffset >= from)
    const chunks = [...cutChunks(fetched(records, listed), from, place[2])]
    const got = (await Promise.all(chunks.map(decode))).flat().map((one) => one.offset)
    const wanted = expected.filter((at) => at >= from)
    const gapless = chunks.every((chunk, index) => chunk.firstOffset === (chunks[index - 1]?.nextOffset ?? from))
    return (
      `${got}` === `${wanted}` &&
      gapless &&
      chunks.at(-1)?.nextOffset === (whole.at(-1) && whole.at(-1).offsets.at(-1) + 1n)
    )
  })
  await t.resolves(fc.assert(property, { seed, numRuns: 500 }))
})

t.test(
  'a fetch that reaches an old message format delivers what is before it, then stops with the reason',
  async (t) => {
    const old = Buffer.concat([int32(0), int32(1), int32(14), int32(0), Buffer.from([0, 0]), int32(0), int32(0)])
    const chunks = cutChunks(fetched(Buffer.concat([batch(plain('a')), old])), 0n)
    t.match(chunks.next().value, { nextOffset: 1n })
    t.throws(() => chunks.next(), /t-0: The record batch at offset 1 cannot be read: it is in message format 0/)
  },
)

t.test('small records are cut into chunks by their number, and a larger batch stays whole', async (t) => {
  const sizes = [800, 800, 800, 5000, 10]
  let offset = 0n
  const batches = sizes.map((size) =>
    batch(plain(...Array(size).fill('x')), { offset: (offset += BigInt(size)) - BigInt(size) }),
  )
  const chunks = [...cutChunks(fetched(Buffer.concat(batches)), 0n)]
  t.same(
    chunks.map(({ firstOffset, nextOffset }) => Number(nextOffset - firstOffset)),
    [1600, 800, 5000, 10],
  )
})
