/** A property that cannot be used. The message holds no secret. */
export class WrongProperty extends Error {
  readonly key: string

  constructor(key: string, message: string) {
    super(message)
    this.key = key
  }
}
