import type { Struct } from '../../../sdk/index.ts'

export const INSTANCE_FIELD = 'iid'
export const STAMP_FIELD = '_cdc'

/** Which message wrote a document, or changed a table. */
export interface Stamp extends Struct {
  readonly ts: bigint
  readonly partition: bigint
  readonly offset: bigint
}

export const STAMP_MAPPING = {
  properties: { ts: { type: 'long' }, partition: { type: 'long' }, offset: { type: 'long' } },
}

/** Offsets tell the order within a partition. Between partitions only Fabric's clock does, and a tie is not before. */
export function isBefore(one: Stamp, other: Stamp): boolean {
  return one.partition === other.partition ? one.offset < other.offset : one.ts < other.ts
}

/** Finds the documents whose stamp {@link isBefore} this one. */
export function queryBefore({ ts, partition, offset }: Stamp): object {
  const samePartition = { term: { [`${STAMP_FIELD}.partition`]: partition } }
  const below = (field: string, limit: bigint): object => ({ range: { [`${STAMP_FIELD}.${field}`]: { lt: limit } } })
  const should = [
    { bool: { filter: [samePartition, below('offset', offset)] } },
    { bool: { filter: below('ts', ts), must_not: samePartition } },
  ]
  return { bool: { should } }
}
