// Debezium's structs for geometry and sparse vectors, as the text of PostGIS's, pgvector's and Postgres's own types.
import { BadRecordError, getField, isMap, isStruct, readableText, type Struct } from '../../../sdk/index.ts'

const HAS_SRID = 0x20_00_00_00
const WKB_POLYGON = 3

function part(struct: Struct, name: string): string {
  return readableText(getField(struct, name) ?? null, null)
}

function wkbOf(struct: Struct): Buffer {
  const wkb = getField(struct, 'wkb')
  if (typeof wkb === 'string') return Buffer.from(wkb, 'base64')
  if (wkb instanceof Uint8Array) return Buffer.from(wkb)
  throw new BadRecordError('A geometry needs its bytes in the field "wkb"')
}

function viewOf(wkb: Buffer): [view: DataView, isLittleEndian: boolean] {
  return [new DataView(wkb.buffer, wkb.byteOffset, wkb.length), wkb[0] === 1]
}

/** Extended WKB in hex, which has the SRID after the type. */
function geometry(struct: Struct): string {
  const wkb = wkbOf(struct)
  const srid = getField(struct, 'srid') ?? null
  const extended = Buffer.concat([wkb.subarray(0, 5), Buffer.alloc(4), wkb.subarray(5)])
  const [view, isLittleEndian] = viewOf(extended)
  const type = view.getUint32(1, isLittleEndian)
  if (srid === null || (type & HAS_SRID) !== 0) return wkb.toString('hex')
  view.setInt32(1, type | HAS_SRID, isLittleEndian)
  view.setInt32(5, Number(srid), isLittleEndian)
  return extended.toString('hex')
}

/** The corners of a line string, or of a polygon's outer ring. */
function corners(struct: Struct): string[] {
  const [view, isLittleEndian] = viewOf(wkbOf(struct))
  const type = view.getUint32(1, isLittleEndian)
  const start = 5 + ((type & HAS_SRID) === 0 ? 0 : 4) + ((type & 0xff) === WKB_POLYGON ? 4 : 0)
  const points = []
  for (let left = view.getUint32(start, isLittleEndian), at = start + 4; left > 0; left--, at += 16) {
    points.push(`(${view.getFloat64(at, isLittleEndian)},${view.getFloat64(at + 8, isLittleEndian)})`)
  }
  return points
}

/** A ring repeats its first corner at the end, and Postgres's closed shapes do not. */
function opened(ring: string[]): string[] {
  return ring.length > 1 && ring[0] === ring.at(-1) ? ring.slice(0, -1) : ring
}

function path(struct: Struct): string {
  const points = corners(struct)
  const extensions = getField(struct, 'extensions')
  const closed = isMap(extensions) ? extensions.get('closed') : isStruct(extensions) ? extensions.closed : null
  return closed === 'true' ? `(${points.join(',')})` : `[${points.join(',')}]`
}

function point(struct: Struct): string {
  return `(${part(struct, 'x')},${part(struct, 'y')})`
}

function circle(struct: Struct): string {
  const center = getField(struct, 'center')
  return `<${point(isStruct(center) ? center : {})},${part(struct, 'radius')}>`
}

function sparseVector(struct: Struct): string {
  const vector = getField(struct, 'vector')
  const entries = isMap(vector) ? [...vector] : Object.entries(isStruct(vector) ? vector : {})
  const items = entries.map(([index, item]) => `${readableText(index, null)}:${readableText(item, null)}`)
  return `{${items.join(',')}}/${part(struct, 'dimensions')}`
}

/** By the column's type. */
export const SPATIAL_TEXT: ReadonlyMap<string, (struct: Struct) => string> = new Map([
  ['geometry', geometry],
  ['geography', geometry],
  ['point', point],
  ['circle', circle],
  ['line', (struct) => `{${part(struct, 'a')},${part(struct, 'b')},${part(struct, 'c')}}`],
  ['lseg', (struct) => `[${corners(struct).join(',')}]`],
  [
    'box',
    (struct) =>
      corners(struct)
        .filter((_, index) => index === 0 || index === 2)
        .join(','),
  ],
  ['path', path],
  ['polygon', (struct) => `(${opened(corners(struct)).join(',')})`],
  ['sparsevec', sparseVector],
])
