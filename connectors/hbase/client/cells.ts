// Cells as HBase's KeyValueCodec frames them, big-endian:
// u32 length of the rest, u32 key length, u32 value length, u16 + row, u8 + family, qualifier, i64 version, u8 type, value.
import { Buffer } from 'node:buffer'

/** Bytes as a latin1 string, which sorts as HBase sorts rows and can be the key of a Map. */
export type Binary = string

export const CellType = { put: 4, deleteColumn: 12, deleteFamily: 14 } as const

export interface Cell {
  readonly row: Binary
  readonly family: Binary
  readonly qualifier: Binary
  /** Milliseconds since the epoch, {@link SERVER_TIME}, or the version of a change. */
  readonly version: number | bigint
  readonly type: number
  readonly value: Uint8Array
}

export const SERVER_TIME = Infinity
export const MAX_ROW_BYTES = 32_767
export const NO_BYTES = Buffer.alloc(0)

const KEY_START = 12
/** The two lengths, the version and the type. */
const KEY_OVERHEAD = 12

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
}

export function binaryOf(content: string | Uint8Array): Binary {
  return (typeof content === 'string' ? Buffer.from(content) : asBuffer(content)).toString('latin1')
}

export function bytesOf(binary: Binary): Buffer {
  return Buffer.from(binary, 'latin1')
}

/** The size that HBase holds against its limit for one cell. */
export function cellSize({ row, family, qualifier, value }: Cell): number {
  return KEY_START + KEY_OVERHEAD + row.length + family.length + qualifier.length + value.length
}

// Buffer's own methods check their arguments and leave compiled code, which takes longer than a short cell's bytes.
function writeUint32(block: Uint8Array, value: number, at: number): number {
  block[at] = value >>> 24
  block[at + 1] = value >>> 16
  block[at + 2] = value >>> 8
  block[at + 3] = value
  return at + 4
}

function writeBinary(block: Uint8Array, binary: Binary, at: number): number {
  for (let index = 0; index < binary.length; index++) block[at + index] = binary.charCodeAt(index)
  return at + binary.length
}

function writeVersion(block: Buffer, version: Cell['version'], at: number): number {
  if (typeof version === 'bigint') return block.writeBigInt64BE(version, at)
  if (version === SERVER_TIME) return writeUint32(block, 2 ** 32 - 1, writeUint32(block, 2 ** 31 - 1, at))
  // The server takes a negative version, and can then no longer scan the region.
  if (!Number.isSafeInteger(version) || version < 0) throw new RangeError(`A cell cannot have the version ${version}`)
  return writeUint32(block, version >>> 0, writeUint32(block, Math.floor(version / 2 ** 32), at))
}

/** @param memory Is used if it is large enough. */
export function encodeCells(cells: readonly Cell[], memory?: ArrayBuffer): Buffer {
  let total = 0
  for (const cell of cells) total += cellSize(cell)
  const block = memory && total <= memory.byteLength ? Buffer.from(memory, 0, total) : Buffer.allocUnsafe(total)
  let at = 0
  for (const cell of cells) {
    const size = cellSize(cell)
    at = writeUint32(block, size - 4, at)
    at = writeUint32(block, size - KEY_START - cell.value.length, at)
    at = writeUint32(block, cell.value.length, at)
    at = writeBinary(block, cell.row, block.writeUInt16BE(cell.row.length, at))
    block[at++] = cell.family.length
    at = writeBinary(block, cell.qualifier, writeBinary(block, cell.family, at))
    at = writeVersion(block, cell.version, at)
    block[at++] = cell.type
    block.set(cell.value, at)
    at += cell.value.length
  }
  return block
}

/** A number, where that loses nothing. */
export function asVersion(version: bigint): Cell['version'] {
  return version <= Number.MAX_SAFE_INTEGER ? Number(version) : version
}

/** The values point into the block. */
export function decodeCells(bytes: Uint8Array): Cell[] {
  const block = asBuffer(bytes)
  const cells: Cell[] = []
  for (let at = 0; at < block.length; at += 4 + block.readUInt32BE(at)) {
    const valueStart = at + KEY_START + block.readUInt32BE(at + 4)
    const rowEnd = at + KEY_START + 2 + block.readUInt16BE(at + KEY_START)
    const familyEnd = rowEnd + 1 + block.readUInt8(rowEnd)
    const version = block.readBigInt64BE(valueStart - 9)
    cells.push({
      row: block.toString('latin1', at + KEY_START + 2, rowEnd),
      family: block.toString('latin1', rowEnd + 1, familyEnd),
      qualifier: block.toString('latin1', familyEnd, valueStart - 9),
      version: version === 2n ** 63n - 1n ? SERVER_TIME : asVersion(version),
      type: block.readUInt8(valueStart - 1),
      value: block.subarray(valueStart, valueStart + block.readUInt32BE(at + 8)),
    })
  }
  return cells
}

/** Where a block's first cell has its row, column and version. Of two cells that share them, HBase keeps one. */
export function coordinateBytesOf(block: Uint8Array): [start: number, end: number] {
  let length = 0
  for (let at = 4; at < 8; at++) length = length * 256 + (block[at] as number)
  return [KEY_START, KEY_START + length]
}

export function coordinatesOf(block: Uint8Array): Binary {
  return asBuffer(block).toString('latin1', ...coordinateBytesOf(block))
}

/** The version of a block's first cell, which must be a time. */
export function versionIn(block: Uint8Array): number {
  const end = coordinateBytesOf(block)[1] - 1
  let version = 0
  for (let at = end - 8; at < end; at++) version = version * 256 + (block[at] as number)
  return version
}
