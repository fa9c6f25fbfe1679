import { FatalError } from '../../sdk/index.ts'

/** The broker said no, and would say so again. */
export class KafkaRefusal extends FatalError {
  override readonly name: string = 'KafkaRefusal'
  /** Kafka's name for the error, such as `TOPIC_AUTHORIZATION_FAILED` or `MESSAGE_TOO_LARGE`. */
  readonly code: string

  constructor(code: string, message: string, hint: string) {
    super(message, { hint })
    this.code = code
  }
}

/** Another member has joined the group with this one's instance id. */
export class FencedError extends FatalError {
  override readonly name: string = 'FencedError'
}
