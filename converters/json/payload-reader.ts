import { parseJson, type JsonLeniency, type Schema, type Value } from '../../sdk/index.ts'
import { allowAbsentFields } from './absent-fields.ts'
import { fromJson, type ReadingRules } from './from-json.ts'
import { LabelScanner } from './label-scanner.ts'
import { quickReader, type QuickReader } from './quick-reader.ts'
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

/** Reads the payloads of one schema. */
export class PayloadReader {
  readonly schema: Schema | null
  readonly fromJson: FromJson
  readonly #quick: QuickReader

  constructor(schema: Schema | null, rules: ReadingRules) {
    this.schema = schema
    this.fromJson = fromJson(schema, rules, 'payload')
    this.#quick = quickReader(schema, rules)
  }

  /** Reads the one value between two positions. Gives `undefined` for bad input: reading the whole record says why. */
  tryRead(bytes: Buffer, start: number, end: number): Value | undefined {
    try {
      const scanner = new LabelScanner(bytes, start)
      const value = this.#quick(scanner)
      if (value !== undefined && scanner.at === end) return value
      // The parser would pass over a byte order mark, which has no place inside a record.
      if (bytes[start] === 0xef) return undefined
      allowAbsentFields(bytes.length)
      return this.fromJson(parseJson(bytes.subarray(start, end), WHOLE))
    } catch {
      return undefined
    }
  }
}
