// What the retries need to know of a fault, beyond its kind.
import { FatalError, RetriableError } from '../../sdk/index.ts'

/** A sink left a call unanswered. Once, that may be a dead connection. */
export class UnansweredError extends RetriableError {}

/** Kafka's outage, although it comes out of a sink's write. */
export class DeadLetterOutage extends RetriableError {}

/** The target stayed away for longer than the connector's own retry settings allow. */
export class RetriesUsedUp extends FatalError {}

/** Tells the target's outages from Kafka's, as only they use up a sink's retries. */
export const sinkErrors = new WeakSet<object>()
