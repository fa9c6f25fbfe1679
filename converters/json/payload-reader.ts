import { parseJson, type JsonLeniency, type Schema, type Slot, type Value } from '../../sdk/index.ts'
import { allowAbsentFields } from './absent-fields.ts'
import { fromJson, type ReadingRules } from './from-json.ts'
import { indexJson } from './indexer.ts'
import { rootMember, type Member } from './member.ts'
import type { FromJson } from './scalars.ts'

const WHOLE: JsonLeniency = { leadingZeros: true }
const FIRST_VALUE: JsonLeniency = { leadingZeros: true, trailingText: true }

/** JSON starts with an ASCII character, so its first two bytes tell UTF-16, with or without a byte order mark. */
function fromUtf16(bytes: Buffer): string | undefined {
  if (bytes.length < 2 || bytes.length % 2 !== 0) return undefined
  const start = bytes.readUInt16BE()
  const isBigEndian = start === 0xfeff || (start > 0 && start < 0x80)
  if (!isBigEndian && start !== 0xfffe && (bytes[1] !== 0 || start === 0)) return undefined
  try {
    return new TextDecoder(isBigEndian ? 'utf-16be' : 'utf-16le', { fatal: true }).decode(bytes)
  } catch {
    return undefined
  }
}

/**
 * Parses a whole record, and starts its allowance of absent fields. Java takes leading zeros, which lose nothing, and
 * drops text after the value, which does.
 */
export function parseRecord(bytes: Buffer, rules: ReadingRules): Value {
  allowAbsentFields(bytes.length)
  return parseJson(fromUtf16(bytes) ?? bytes, rules.lenient ? FIRST_VALUE : WHOLE)
}

/** Reads the payloads of one schema, or those of one topic that has none. */
export class PayloadReader {
  readonly schema: Schema | null
  readonly fromJson: FromJson
  readonly #rules: ReadingRules
  #root: Member

  constructor(schema: Schema | null, rules: ReadingRules) {
    this.schema = schema
    this.fromJson = fromJson(schema, rules, 'payload')
    this.#rules = rules
    this.#root = rootMember(schema, rules)
  }

  /**
   * Indexes the one value between two positions. Gives `undefined` for bad input: parsing the whole record says why.
   *
   * @param depth How many objects lie around it.
   */
  index(bytes: Buffer, start: number, end: number, depth: number): Slot | undefined {
    if (this.schema === null && this.#root.slot.block.isOvergrown) this.#root = rootMember(null, this.#rules)
    return indexJson(this.#root, bytes, start, end, depth) ? this.#root.slot : undefined
  }

  /** For a payload that had to be parsed. */
  adopt(json: Value): Slot {
    return this.#root.slot.set(this.fromJson(json))
  }
}
