import { parseJson, stringifyJson } from '../json/index.ts'
import type { SinkRecord } from '../record.ts'
import type { Value } from '../value.ts'
import { BODY_CHECKS, checkMessage } from './check.ts'
import type { KnownFabricMessage, UnknownFabricMessage } from './message.ts'

export type * from './message.ts'

export type FabricMessage = KnownFabricMessage | UnknownFabricMessage

// A record is read twice in a row: for its transaction, and then by the sink.
let last: { readonly record: SinkRecord; readonly message: FabricMessage } | undefined

export const FabricMessage = {
  /**
   * Reads a message, with every member in its order and every digit of its numbers. Throws a `BadRecordError` that
   * names the position of broken JSON, or the member that is wrong.
   */
  fromJson(json: string | Uint8Array): FabricMessage {
    return checkMessage(parseJson(json)) as FabricMessage
  },

  toJson(message: FabricMessage): string {
    return stringifyJson(message as unknown as Value)
  },

  /** Reads a record's value, whether its converter gave text, bytes or parsed JSON. */
  fromRecord(record: SinkRecord): FabricMessage {
    if (last?.record === record) return last.message
    const { value } = record
    const parsed = typeof value === 'string' || value instanceof Uint8Array ? parseJson(value) : value
    last = { record, message: checkMessage(parsed) as FabricMessage }
    return last.message
  },

  isKnown(message: FabricMessage): message is KnownFabricMessage {
    return BODY_CHECKS.has(message.dataType)
  },
}
