import { FabricMessage, type RawRecord, type SinkRecord } from '../../../../sdk/index.ts'
import type { Marking } from '../../contract.ts'

/** A message's place in its transaction. */
export interface Mark {
  /** Empty if it belongs to none. */
  readonly id: string
  readonly number: number
  readonly count: number
  readonly timestamp: number
  /** Empty for a message about the schema. */
  readonly instance: string
  /** Set to a `dataType` that we do not know. */
  readonly unknownType: string | null
}

interface PackedMarks {
  /** For each mark: its number, count and timestamp, and the places of its three texts. */
  readonly numbers: Float64Array
  readonly texts: readonly (string | null)[]
}

const NUMBERS_PER_MARK = 6
const LOOSE: Mark = { id: '', number: 1, count: 1, timestamp: NaN, instance: '', unknownType: null }

function read(record: SinkRecord): Mark {
  if (record.value === null) return LOOSE
  const message = FabricMessage.fromRecord(record)
  const unknownType = FabricMessage.isKnown(message) ? null : message.dataType
  if (!message.info) return { ...LOOSE, unknownType }
  const { trxId, msgNo, msgCount, ts } = message.info
  const instance = 'iid' in message && typeof message.iid === 'string' ? message.iid : ''
  return { id: trxId, number: msgNo, count: msgCount, timestamp: ts, instance, unknownType }
}

const member = (name: string): RegExp => new RegExp(`["“”']${name}["“”']\\s{0,9}:\\s{0,9}["“”']?([\\w-]{1,200})`)
const INFO_MEMBERS = ['trxId', 'msgNo', 'msgCount'].map(member)

/** Broken JSON mostly still shows its `info`, and then the rest of its transaction need not wait for it. */
function salvage({ value }: RawRecord): Mark {
  const text = value?.toString() ?? ''
  const [id, msgNo, msgCount] = INFO_MEMBERS.map((pattern) => pattern.exec(text)?.[1])
  const [number, count] = [Number(msgNo), Number(msgCount)]
  const isSound = Number.isSafeInteger(number) && Number.isSafeInteger(count) && number >= 1 && number <= count
  return id !== undefined && isSound ? { ...LOOSE, id, number, count } : LOOSE
}

function pack(marks: readonly Mark[]): PackedMarks {
  const places = new Map<string | null, number>()
  const placeOf = (text: string | null): number => places.get(text) ?? places.set(text, places.size).size - 1
  const numbers = new Float64Array(marks.length * NUMBERS_PER_MARK)
  marks.forEach(({ number, count, timestamp, id, instance, unknownType }, index) => {
    const values = [number, count, timestamp, placeOf(id), placeOf(instance), placeOf(unknownType)]
    numbers.set(values, index * NUMBERS_PER_MARK)
  })
  return { numbers, texts: [...places.keys()] }
}

function unpack(packed: unknown): Mark[] {
  const { numbers, texts } = packed as PackedMarks
  let at = 0
  const next = (): number => numbers[at++] ?? 0
  return Array.from({ length: numbers.length / NUMBERS_PER_MARK }, () => ({
    number: next(),
    count: next(),
    timestamp: next(),
    id: texts[next()] ?? '',
    instance: texts[next()] ?? '',
    unknownType: texts[next()] ?? null,
  }))
}

export const marking: Marking<Mark> = {
  read: (record) => read(record.build()),
  salvage,
  isData: (mark) => mark !== LOOSE && mark.unknownType === null,
  pack,
  unpack,
}
