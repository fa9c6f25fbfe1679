import { BadRecordError } from './faults.ts'

/** Wider than any database's numeric type, and small enough that printing a decimal is always cheap. */
const MAX_SCALE = 200_000

const DECIMAL_TEXT = /^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$/

/** An exact decimal number: `unscaled × 10^-scale`. */
export class Decimal {
  readonly unscaled: bigint
  readonly scale: number

  constructor(unscaled: bigint, scale: number) {
    if (!Number.isInteger(scale) || Math.abs(scale) > MAX_SCALE) {
      throw new BadRecordError(`A decimal's scale must be a whole number within ±${MAX_SCALE}, but it is ${scale}`)
    }
    this.unscaled = unscaled
    this.scale = scale
  }

  /** Reads Connect's wire form: the unscaled value, big-endian, in two's complement. */
  static fromBytes(bytes: Uint8Array, scale: number): Decimal {
    if (bytes.length === 0) throw new BadRecordError('A decimal needs at least one byte')
    const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
    if (bytes.length <= 6) return new Decimal(BigInt(buffer.readIntBE(0, bytes.length)), scale)
    return new Decimal(BigInt.asIntN(bytes.length * 8, BigInt(`0x${buffer.toString('hex')}`)), scale)
  }

  /** Reads plain or scientific notation, and keeps trailing zeros. */
  static parse(text: string): Decimal {
    const [, sign = '', whole = '', fraction = '', exponent = '0'] = DECIMAL_TEXT.exec(text) ?? []
    if (whole === '' && fraction === '') throw new BadRecordError('The text is not a decimal number')
    return new Decimal(BigInt(sign + whole + fraction), fraction.length - Number(exponent))
  }

  /** Connect's wire form, in the fewest bytes. */
  toBytes(): Buffer {
    const magnitude = this.unscaled < 0n ? ~this.unscaled : this.unscaled
    const length = (magnitude.toString(2).length >> 3) + 1
    const hex = BigInt.asUintN(length * 8, this.unscaled).toString(16)
    return Buffer.from(hex.padStart(length * 2, '0'), 'hex')
  }

  /** Every digit, with no exponent. */
  toString(): string {
    if (this.scale <= 0) return this.unscaled === 0n ? '0' : this.unscaled.toString() + '0'.repeat(-this.scale)
    const negative = this.unscaled < 0n
    const digits = (negative ? -this.unscaled : this.unscaled).toString().padStart(this.scale + 1, '0')
    return `${negative ? '-' : ''}${digits.slice(0, -this.scale)}.${digits.slice(-this.scale)}`
  }

  toJSON(): string {
    return this.toString()
  }
}
