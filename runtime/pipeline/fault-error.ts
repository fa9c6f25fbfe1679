import { BadRecordError, FatalError, RetriableError, type Fault } from '../../sdk/index.ts'
import type { OffsetAt } from '../kafka/index.ts'

function errorOfKind(fault: Fault): Error {
  switch (fault.kind) {
    case 'retriable':
      return new RetriableError(fault.message, fault.afterMs === undefined ? {} : { afterMs: fault.afterMs })
    case 'bad-record':
      return new BadRecordError(fault.message, { hint: fault.hint })
    case 'fatal':
      return new FatalError(fault.message, fault.hint === undefined ? {} : { hint: fault.hint })
  }
}

/** Makes a fault that crossed a thread boundary throwable again, with the stack that it had there. */
export function errorFrom(fault: Fault): Error {
  return Object.assign(errorOfKind(fault), { stack: fault.trace })
}

export function lateStartError({ topic, partition, offset }: OffsetAt): FatalError {
  return new FatalError(
    `Kafka has deleted the records before offset ${offset} of topic ${topic}, partition ${partition}, and the connector has not read them. The copy would lack their changes`,
    {
      hint: 'To start there all the same, set consumer.override.auto.offset.reset=earliest. Then have the source take a new snapshot, and remove that key.',
    },
  )
}
