import { FatalError } from '../../../sdk/index.ts'

/** A record batch is corrupt, too big or in an old format. The caller knows the topic and partition, and adds them. */
export class UnreadableBatchError extends FatalError {
  override readonly name: string = 'UnreadableBatchError'
  /** The batch's first offset. */
  readonly offset: bigint

  constructor(offset: bigint, reason: string) {
    super(`The record batch at offset ${offset.toString()} cannot be read: ${reason}`, {
      hint: 'Restart the task to fetch it again. If it stays unreadable, stop the connector and move its offset past the batch.',
    })
    this.offset = offset
  }
}

export function oldFormat(magic: number): string {
  return magic === 0 || magic === 1
    ? `it is in message format ${magic}, from before Kafka 0.11, and only format 2 is supported`
    : `its message format is ${magic}, and only format 2 is supported`
}
