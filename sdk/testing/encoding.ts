import type { ConnectorContext, Encoded, Encoder, SinkDefinition } from '../index.ts'
import type { Sent } from './records.ts'

class PlanUnknown extends Error {}

function copyOf(bytes: Buffer | null): Buffer | null {
  return bytes && Buffer.from(bytes)
}

/** Runs a sink's encoder as if it were in another thread: only JSON and bytes pass between the two halves. */
export class Encoding {
  readonly #plans = new Map<string, unknown>()
  readonly #targets = new Map<string, unknown>()
  readonly #askSink: (shape: unknown) => Promise<unknown>
  #encoder: Encoder<unknown> | undefined
  #unknownShape: string | undefined
  #wantsBytes = false

  constructor(askSink: (shape: unknown) => Promise<unknown>) {
    this.#askSink = askSink
  }

  async start(definition: SinkDefinition, config: unknown, context: ConnectorContext): Promise<void> {
    this.#wantsBytes = definition.borrowsBytes === true
    this.#encoder = await definition.encoder?.(config, (shape) => this.#lookUp(shape), context)
  }

  /** What the sink gets for a record, or the error that the encoder threw. The errors of `plan` are thrown. */
  async encode(change: Sent): Promise<{ items: readonly object[] } | { error: unknown }> {
    if (!this.#encoder) return { items: [change.record] }
    for (;;) {
      try {
        return { items: this.#encodeWith(this.#encoder, change) }
      } catch (error) {
        const shape = this.#unknownShape
        if (shape === undefined) return { error }
        this.#unknownShape = undefined
        this.#plans.set(shape, JSON.parse(JSON.stringify((await this.#askSink(JSON.parse(shape))) ?? null)))
      }
    }
  }

  /** Overwrites the bytes that a sink only borrowed, as the worker does once they are written. */
  takeBack(items: readonly object[]): void {
    if (!this.#wantsBytes) return
    for (const item of items) if ('data' in item && item.data instanceof Uint8Array) item.data.fill(0)
  }

  #encodeWith(encoder: Encoder<unknown>, { record, raw }: Sent): Encoded[] {
    const lent = { key: copyOf(raw.key), value: copyOf(raw.value) }
    const items = [encoder(record, lent) ?? []].flat().map((encoded) => this.#carry(encoded))
    // The worker reuses this memory, so an encoder that kept it must show here too.
    lent.key?.fill(0)
    lent.value?.fill(0)
    return items
  }

  #lookUp(shape: unknown): unknown {
    const text = JSON.stringify(shape)
    if (this.#plans.has(text)) return this.#plans.get(text)
    this.#unknownShape = text
    throw new PlanUnknown()
  }

  #carry({ target, key, data, needsParents }: Encoded): Encoded {
    const text = JSON.stringify(target ?? null)
    if (!this.#targets.has(text)) this.#targets.set(text, JSON.parse(text))
    return {
      target: this.#targets.get(text),
      key,
      data: typeof data === 'string' && !this.#wantsBytes ? data : Buffer.from(data),
      ...(needsParents && { needsParents }),
    }
  }
}
