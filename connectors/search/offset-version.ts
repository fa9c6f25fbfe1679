// The version of a plain record is its offset, within a range that is its partition's own. Adding partitions moves keys
// to higher ones, so an older record is refused, and the refusal shows which partition wrote the document.
import type { Provenance } from '../../sdk/index.ts'

const OFFSET_BITS = 36n
/** These ranges all lie below the versions of change events. Any further partitions share the last. */
const RANGE_STARTS = Array.from({ length: 256 }, (_, partition) => BigInt(partition) << OFFSET_BITS)

export function offsetVersion({ origin, offset }: Pick<Provenance, 'origin' | 'offset'>): bigint {
  return (RANGE_STARTS[Math.min(origin.partition, RANGE_STARTS.length - 1)] as bigint) + offset
}

export const partitionOfVersion = (version: bigint): number => Number(version >> OFFSET_BITS)
export const offsetOfVersion = (version: bigint): bigint => BigInt.asUintN(Number(OFFSET_BITS), version)
