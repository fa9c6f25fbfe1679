import { mkdtempSync, openSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { deepStrictEqual } from 'node:assert'
import fc from 'fast-check'
import t from 'tap'
import { ArrivalPacker, unpackArrivals } from '../../../runtime/pipeline/packing.ts'
import { fromPortable, toPortable } from '../../../runtime/pipeline/portable-value.ts'
import { TargetInterner } from '../../../runtime/pipeline/targets.ts'
import { SpillFiles } from '../../../runtime/task/consume/spill-files.ts'
import { SpillSpace } from '../../../runtime/task/consume/spill-space.ts'
import { PassThrough } from '../../../runtime/transactions/pass-through.ts'
import { Decimal, faultKind } from '../../../sdk/index.ts'

const holds = (t, property) => t.doesNotThrow(() => fc.assert(property, { seed: 7, numRuns: 200 }))
const text = fc.string({ unit: 'binary', maxLength: 8 })
const origins = [0, 1, 2].map((partition) => ({ topic: 'orders', partition }))

function spillIn(t, maxBytes = Infinity) {
  const folder = mkdtempSync(join(tmpdir(), 'spill-test-'))
  t.teardown(() => rmSync(folder, { recursive: true }))
  const space = new SpillSpace(folder, maxBytes)
  return { folder, space, files: new SpillFiles(space, origins, { marking: null, interner: new TargetInterner() }) }
}

t.test('every value crosses a thread boundary unchanged', async (t) => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(fc.constant(null), fc.boolean(), fc.double(), fc.bigInt(), text, fc.date({ noInvalidDate: true })),
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
      fc.tuple(fc.bigInt(), fc.integer({ min: -40, max: 40 })).map(([unscaled, scale]) => new Decimal(unscaled, scale)),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.array(fc.tuple(text, tie('value')), { maxLength: 3 }).map((entries) => new Map(entries)),
      fc
        .array(fc.tuple(fc.oneof(text, fc.constant('__proto__')), tie('value')), { maxLength: 3 })
        .map((entries) => Object.fromEntries(entries)),
    ),
  }))
  const crossed = (given) => fromPortable(JSON.parse(JSON.stringify(toPortable(given))))
  holds(
    t,
    fc.property(value, (given) => deepStrictEqual(crossed(given), given)),
  )
})

t.test('spilled arrivals come back as they went, and give their disk back', async (t) => {
  const { folder, space, files } = spillIn(t)
  const output = fc.record(
    {
      target: fc.constantFrom({ table: 'a' }, { table: 'b' }, 'index', null),
      key: text,
      data: fc.oneof(text, fc.uint8Array()),
      needsParents: fc.boolean(),
    },
    { noNullPrototype: true },
  )
  const arrival = fc.record({
    origin: fc.constantFrom(...origins),
    offset: fc.bigInt({ min: 0n, max: 2n ** 63n - 1n }),
    timestamp: fc.option(fc.maxSafeNat()),
    mark: fc.constant(null),
    outputs: fc.array(output, { maxLength: 3 }),
    failure: fc.option(fc.constant({ stage: 'TASK_PUT', plugin: 'p', fault: { kind: 'bad-record', message: 'no' } })),
  })
  const comparable = ({ origin, offset, timestamp, outputs, failure }) => [origin, offset, timestamp, outputs, failure]
  const property = fc.property(fc.array(fc.array(arrival), { maxLength: 3 }), (groups) => {
    const pieces = groups.map((arrivals) => files.put(arrivals))
    deepStrictEqual(
      pieces.map((piece) => piece.read().map(comparable)),
      groups.map((arrivals) => arrivals.map(comparable)),
    )
    deepStrictEqual(readdirSync(folder), [])
    for (const piece of pieces) piece.free()
    deepStrictEqual(space.usedBytes, 0)
  })
  holds(t, property)
})

t.test(
  'data that is lent comes as its UTF-8, whatever room there was and though the encoder reuses its buffer',
  async (t) => {
    const halfCharacters = fc.constantFrom('a\ud83d', '\ude00b')
    const piece = fc.oneof(text, halfCharacters, fc.string({ maxLength: 300, size: 'max' }), fc.uint8Array())
    const onlyAscii = fc.array(fc.string(), { maxLength: 400, size: 'max' })
    const property = fc.property(
      fc.oneof(fc.array(piece, { maxLength: 400, size: 'max' }), onlyAscii),
      fc.nat(40_000),
      (pieces, room) => {
        const packer = new ArrivalPacker(new ArrayBuffer(room))
        pieces.forEach((given, at) => {
          const data = given.slice()
          packer.output.push({ target: null, key: String(at), data })
          packer.add({ baseOffset: 0n, offsetDelta: at, timestamp: null }, null, null, false)
          if (typeof data !== 'string') data.fill(0)
        })
        const packed = structuredClone(packer.pack(null, true))
        const outputs = unpackArrivals(packed, () => origins[0], null, new TargetInterner()).flatMap((it) => it.outputs)
        deepStrictEqual(
          outputs.map(({ key, data }) => [key, data]),
          pieces.map((given, at) => [String(at), new Uint8Array(Buffer.from(given))]),
        )
        return packed.bytes.buffer.byteLength <= 2 * packed.bytes.length
      },
    )
    holds(t, property)
  },
)

t.test('a full spill folder is an outage, and leftovers are wiped', async (t) => {
  const { folder, space, files } = spillIn(t, 10)
  const error = t.throws(() => files.put([]), /spill\.max\.bytes/)
  t.equal(faultKind(error), 'retriable')
  writeFileSync(join(folder, 'penstock-00000000-0000-0000-0000-000000000000.spill'), '')
  writeFileSync(join(folder, 'other.spill'), '')
  space.wipe()
  t.same(readdirSync(folder), ['other.spill'])
})

t.test('G1: after any part of a batch, each partition resumes at its first unwritten record', async (t) => {
  const chunks = fc.array(fc.tuple(fc.constantFrom(...origins), fc.nat(4), fc.nat(2)), { minLength: 1 })
  const property = fc.property(chunks, fc.nat(), fc.boolean(), (given, cut, divides) => {
    const sequencer = new PassThrough(origins.map((origin) => ({ origin, resumeOffset: 0n })))
    const ends = new Map(origins.map((origin) => [origin, 0n]))
    for (const [origin, count, hidden] of given) {
      const arrivals = Array.from({ length: count }, (_, at) => ({
        origin,
        offset: ends.get(origin) + BigInt(at),
        size: 1,
      }))
      ends.set(origin, ends.get(origin) + BigInt(count + hidden))
      sequencer.accept(origin, arrivals, ends.get(origin))
    }
    const whole = sequencer.take(Infinity)
    const batch = divides ? whole.divided() : whole
    if (divides)
      deepStrictEqual(
        batch.units.length,
        given.reduce((sum, [, count]) => sum + count, 0),
      )
    const written = cut % (batch.units.length + 1)
    const rest = batch.units.slice(written).flatMap((unit) => [...unit.pieces()].flat())
    deepStrictEqual(
      batch.positionsAfter(written).map(({ resumeOffset }) => resumeOffset),
      origins.map((origin) => rest.find((arrival) => arrival.origin === origin)?.offset ?? ends.get(origin)),
    )
    batch.done()
    deepStrictEqual(sequencer.heldBytes(), 0)
  })
  holds(t, property)
})

t.test('so is a disk with no space left', async (t) => {
  const { space, files } = spillIn(t)
  // The kernel answers every write to this device as a full disk does.
  space.openFile = () => openSync('/dev/full', 'r+')
  t.equal(faultKind(t.throws(() => files.put([]), /cannot be spilled to .*no space left on device/)), 'retriable')
  files.close()
  t.equal(space.usedBytes, 0)
})

t.test('outputs come back whole from a piece that has many texts', async (t) => {
  const arrivals = Array.from({ length: 500 }, (_, index) => {
    const data = index % 7 === 0 ? Uint8Array.of(index % 256) : `${'é€'.repeat(index % 3)}${index}`
    const outputs = [{ target: null, key: `k${index}`, data, needsParents: false }]
    return { origin: origins[0], offset: BigInt(index), timestamp: null, mark: null, outputs, failure: null }
  })
  const outputsOf = (all) => all.map(({ outputs }) => outputs)
  t.doesNotThrow(() => deepStrictEqual(outputsOf(spillIn(t).files.put(arrivals).read()), outputsOf(arrivals)))
})
