// Judges an indexer by an independent reading, on records that lie side by side and pass through the same slots.
import assert from 'node:assert/strict'
import { isAscii } from 'node:buffer'
import { digestOfChange } from '../../../runtime/transactions/marks/digest.ts'
import { BadRecordError, getField, isStruct, Wire, type Slot } from '../../../sdk/index.ts'
import { seededRandom, type Random } from '../../support/model-source.ts'
import { damaged } from '../converters/create.ts'
import { times } from './values.ts'

export const REFUSED = Symbol('refused')

/** The records of one topic. */
export interface Stream {
  /** Makes an indexer that has seen no record. */
  open(): Promise<(bytes: Buffer, start: number, end: number) => Slot>
  write(): Buffer
  /** The value, or `REFUSED`. */
  read(record: Buffer): unknown
  /** How many bytes at the start of each record are never damaged. */
  readonly spared: number
  /** The bytes that mean most in its format. */
  readonly signs: Buffer
  readonly names: readonly string[]
}

export function refusing(read: () => unknown) {
  try {
    return read()
  } catch (error) {
    if (error instanceof BadRecordError) return REFUSED
    throw error
  }
}

function spoiled(random: Random, { spared, signs }: Stream, record: Buffer) {
  if (random.chance(0.25)) return record.subarray(0, spared + random.below(record.length - spared))
  const byte = () => (random.chance(0.8) ? signs[random.below(signs.length)] : random.below(256))
  const edits = times(1 + random.below(3), () => [random.below(2 ** 30), random.below(3), byte()] as const)
  return Buffer.concat([record.subarray(0, spared), damaged(record.subarray(spared), edits)])
}

/** The fields that have been looked up in each slot. They are kept from record to record, as a plugin keeps them. */
const opened = new WeakMap<Slot, Map<string, Slot>>()

function checkSlot(random: Random, names: readonly string[], slot: Slot, expected, path: string) {
  const fields = opened.get(slot) ?? opened.set(slot, new Map()).get(slot)!
  const mayOpen = path.split('.').length < 5 && random.chance(isStruct(expected) ? 0.2 : 0.01)
  if (mayOpen) {
    const name = random.pick(names)
    if (!fields.has(name)) fields.set(name, slot.field(name))
  }
  assert.deepEqual(slot.value(), expected ?? null, path)
  assert.deepEqual(
    [slot.isAbsent, slot.isNull, slot.isStruct, slot.isText, slot.text(), slot.names.toSorted()],
    [
      expected === undefined,
      (expected ?? null) === null,
      isStruct(expected),
      typeof expected === 'string',
      typeof expected === 'string' ? expected : '',
      isStruct(expected) ? Object.keys(expected).toSorted() : [],
    ],
    path,
  )
  if (typeof expected === 'bigint') assert.deepEqual([slot.whole(), slot.float()], [expected, Number(expected)], path)
  if (slot.wire >= Wire.plainText) {
    const own = slot.block.bytes.subarray(slot.start, slot.end)
    assert.equal(slot.isAscii, isAscii(own), path)
    if (expected.isWellFormed()) assert.equal(slot.size, Buffer.byteLength(expected), path)
    if (slot.wire === Wire.plainText) assert.equal(`"${own}"`, JSON.stringify(expected), path)
  }
  for (const [name, field] of fields) {
    checkSlot(random, names, field, isStruct(expected) ? getField(expected, name) : undefined, `${path}.${name}`)
  }
}

const digests = (root: Slot) => root.names.map((name) => digestOfChange('t', 'u', null, root.field(name), root))

/** Throws at the first record that is read wrongly, and else counts those that were read and those that were refused. */
export async function checkStreams(make: (random: Random) => Stream, seeds: number, damage: number, first = 1) {
  const counts = { read: 0, refused: 0, indexed: 0 }
  for (let seed = first; seed < first + seeds; seed++) {
    const random = seededRandom(seed)
    const stream = make(random)
    const index = await stream.open()
    const records = times(30, () => (random.chance(damage) ? spoiled(random, stream, stream.write()) : stream.write()))
    // What follows a record that was cut short must not be taken for its end.
    const gaps = records.map(() => Buffer.from(times(random.below(3), () => random.pick([...stream.signs]))))
    const chunk = Buffer.concat([Buffer.alloc(3), ...records.flatMap((record, at) => [gaps[at], record])]).subarray(3)
    let end = 0
    for (const [at, record] of records.entries()) {
      const start = end + gaps[at].length
      end = start + record.length
      try {
        const [slot, expected] = [refusing(() => index(chunk, start, end)) as Slot, stream.read(record)]
        assert.equal((slot as unknown) === REFUSED, expected === REFUSED, 'only one of the two has refused it')
        counts[expected === REFUSED ? 'refused' : 'read']++
        if (expected === REFUSED) continue
        if (slot.wire !== Wire.built) counts.indexed++
        checkSlot(random, stream.names, slot, expected, 'value')
        if (random.chance(0.1)) {
          const here = digests(slot)
          assert.deepEqual(here, digests((await stream.open())(record, 0, record.length)), 'digests')
        }
      } catch (cause) {
        throw new Error(`Seed ${seed}, record ${at}, ${JSON.stringify(record.toString('latin1'))}: ${cause}`, { cause })
      }
    }
  }
  return counts
}
