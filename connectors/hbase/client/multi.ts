// A Multi request's share for one region. The server answers each action under its place in that share.
import { bytesOf } from './cells.ts'
import { MOST_MUTATIONS } from './lanes.ts'
import { messageType, MutationType } from './protocol.ts'
import type { Mutation } from './store.ts'

function toMessage(mutation: Mutation): object {
  // The server takes the row from the cells, if there are any.
  if (mutation.kind !== 'delete-row') return { type: MutationType[mutation.kind], cellCount: mutation.cellCount }
  return { type: MutationType.delete, row: bytesOf(mutation.row), version: mutation.version }
}

function encoded(share: object): Uint8Array {
  return messageType('RegionActions').encode(share).finish()
}

function isPlainPut(mutation: Mutation): boolean {
  return mutation.kind === 'put' && mutation.cellCount === 1
}

/** The actions for puts of one cell each differ only in how many there are, so they are encoded once. */
const plainPuts = ((): { bytes: Buffer; ends: number[] } => {
  const mutation = { type: MutationType.put, cellCount: 1 }
  const actions = Array.from({ length: MOST_MUTATIONS }, (_, index) => encoded({ actions: [{ index, mutation }] }))
  let end = 0
  return { bytes: Buffer.concat(actions), ends: actions.map(({ length }) => (end += length)) }
})()

/** @param region How a request names the region. */
export function encodeShare(region: object, mutations: readonly Mutation[]): Uint8Array {
  const plainEnd = plainPuts.ends[mutations.length - 1]
  if (plainEnd !== undefined && mutations.every(isPlainPut)) {
    return Buffer.concat([encoded({ region }), plainPuts.bytes.subarray(0, plainEnd)])
  }
  return encoded({ region, actions: mutations.map((mutation, index) => ({ index, mutation: toMessage(mutation) })) })
}
