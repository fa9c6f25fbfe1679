import { FatalError, parseJson, stringifyJson, type Value } from '../../../sdk/index.ts'
import type { SearchClient } from './client.ts'
import { errorFor, readRefusal, type Refusal } from './faults.ts'

interface Attempt<Answer> {
  readonly answer?: Answer
  readonly refusal?: Refusal
}

/** The client for the length of one write, for requests and answers in JSON. Whole numbers come as `bigint`. */
export class Api {
  readonly client: SearchClient
  readonly signal: AbortSignal

  constructor(client: SearchClient, signal: AbortSignal) {
    this.client = client
    this.signal = signal
  }

  /** Throws for any refusal. */
  async call<Answer>(method: string, path: string, body?: object): Promise<Answer> {
    return (await this.attempt<Answer>(method, path, body, () => false)).answer as Answer
  }

  /** Gives a refusal that `isExpected`, and throws for any other. */
  async attempt<Answer>(
    method: string,
    path: string,
    body: object | undefined,
    isExpected: (refusal: Refusal) => boolean,
  ): Promise<Attempt<Answer>> {
    const reply = await this.client.send(method, path, body && stringifyJson(body as Value), this.signal)
    const what = `${method} ${path.replace(/\?.*/, '')}`
    if (reply.status < 300) return { answer: readAnswer(reply.body, what, parseJson) as Answer }
    const refusal = readRefusal(reply.status, reply.body)
    if (isExpected(refusal)) return { refusal }
    throw errorFor(refusal, what)
  }
}

export function readAnswer(body: string, what: string, parse: (text: string) => unknown): unknown {
  try {
    return parse(body)
  } catch {
    throw new FatalError(`The answer to ${what} is not JSON`, { hint: 'Check that connection.url is a search server.' })
  }
}

export function isNotFound({ status }: Refusal): boolean {
  return status === 404
}
