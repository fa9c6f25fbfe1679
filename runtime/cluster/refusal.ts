/** A request that the caller has to change. */
export class Refusal extends Error {
  override readonly name: string = 'Refusal'
  readonly reason: 'invalid' | 'missing' | 'exists' | 'forbidden'

  constructor(reason: Refusal['reason'], message: string) {
    super(message)
    this.reason = reason
  }
}

/** The work belongs to another worker by now, or Kafka went away in the middle. The request should be made again. */
export class Interruption extends Error {
  override readonly name: string = 'Interruption'
  /** Whether a write had been sent, and may have landed. */
  readonly mayHaveWritten: boolean

  constructor(message: string, mayHaveWritten = false) {
    super(message)
    this.mayHaveWritten = mayHaveWritten
  }
}
