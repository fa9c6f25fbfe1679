// A Multi request's share for one region. The server answers each action under its place in that share.
import { bytesOf } from './cells.ts'
import type { RequestLimits } from './lanes.ts'
import { messageType, MutationType } from './protocol.ts'
import type { Mutation } from './store.ts'

/** A bare block stands for a put of its one cell. */
export type Action = Mutation | Uint8Array

/** Past 5,000 rows a server warns, or refuses (`hbase.rpc.rows.warning.threshold`). */
export const MULTI_LIMITS: RequestLimits = { actions: 5000, bytes: 6 * 1024 * 1024 }

const PLAIN_PUT = { type: MutationType.put, cellCount: 1 }

function toMessage(mutation: Action): object {
  if (mutation instanceof Uint8Array) return PLAIN_PUT
  // The server takes the row from the cells, if there are any.
  if (mutation.kind !== 'delete-row') return { type: MutationType[mutation.kind], cellCount: mutation.cellCount }
  return { type: MutationType.delete, row: bytesOf(mutation.row), version: String(mutation.version) }
}

function encoded(share: object): Uint8Array {
  return messageType('RegionActions').encode(share).finish()
}

function isPlainPut(mutation: Action): boolean {
  return mutation instanceof Uint8Array || (mutation.kind === 'put' && mutation.cellCount === 1)
}

/** The actions for puts of one cell each differ only in how many there are, so they are encoded once. */
const plainPuts = ((): { bytes: Buffer; ends: number[] } => {
  const actions = Array.from({ length: MULTI_LIMITS.actions }, (_, index) =>
    encoded({ actions: [{ index, mutation: PLAIN_PUT }] }),
  )
  let end = 0
  return { bytes: Buffer.concat(actions), ends: actions.map(({ length }) => (end += length)) }
})()

/** @param region How a request names the region. */
export function encodeShare(region: object, mutations: readonly Action[]): Uint8Array {
  const plainEnd = plainPuts.ends[mutations.length - 1]
  if (plainEnd !== undefined && mutations.every(isPlainPut)) {
    return Buffer.concat([encoded({ region }), plainPuts.bytes.subarray(0, plainEnd)])
  }
  return encoded({ region, actions: mutations.map((mutation, index) => ({ index, mutation: toMessage(mutation) })) })
}
