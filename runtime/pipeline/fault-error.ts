import { BadRecordError, FatalError, RetriableError, type Fault } from '../../sdk/index.ts'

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
