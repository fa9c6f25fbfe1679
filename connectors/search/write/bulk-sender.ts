import { setTimeout as sleep } from 'node:timers/promises'
import { BadRecordError, FatalError, type SinkContext } from '../../../sdk/index.ts'
import { readAnswer, type Api } from '../http/api.ts'
import { describeRefusal, errorFor, judge, readRefusal, type Refusal, type ServerError } from '../http/faults.ts'
import { WriteList, type Bulk, type Write } from './bulk.ts'

/** What becomes of a write that the server will not take. */
export interface Outcomes<W> {
  rejected(write: W, error: BadRecordError): Promise<void> | void
  /** The document is newer than the write. */
  outdated(write: W, error: BadRecordError): Promise<void> | void
}

interface BulkAnswer {
  readonly errors?: boolean
  readonly items?: readonly Record<string, { status: number; error?: ServerError }>[]
}

// Every item keeps its status, so that its place in the list still tells which action it answers.
const BULK_PATH = '/_bulk?filter_path=errors,items.*.status,items.*.error'
const FIRST_WAIT_MS = 50
const MAX_WAIT_MS = 5000

/** Whether it is the usual answer that all were applied, which is quicker to recognise than to parse. */
function saysAllApplied(answer: string, actions: number): boolean {
  if (!answer.startsWith('{"errors":false,"items":[') || !answer.endsWith('}}]}')) return false
  let statuses = 0
  for (let at = answer.indexOf('"status":'); at >= 0; at = answer.indexOf('"status":', at + 1)) statuses++
  return statuses === actions
}

/** Sends bulk requests until each write is applied, or has met its outcome. */
export class BulkSender<W extends Write> {
  readonly #api: Api
  readonly #outcomes: Outcomes<W>
  readonly #context: SinkContext
  readonly #path: string
  #waitMs = FIRST_WAIT_MS

  constructor(api: Api, outcomes: Outcomes<W>, context: SinkContext, pipeline: string | null = null) {
    this.#path = pipeline === null ? BULK_PATH : `${BULK_PATH}&pipeline=${encodeURIComponent(pipeline)}`
    this.#api = api
    this.#outcomes = outcomes
    this.#context = context
  }

  async send(bulk: Bulk<W>): Promise<void> {
    for (let left = bulk; left.length > 0;) {
      const { status, body, retryAfterMs } = await this.#api.client.send(
        'POST',
        this.#path,
        left.body(),
        this.#api.signal,
      )
      if (status < 300 && saysAllApplied(body, left.length)) {
        left.free?.()
        break
      }
      left = new WriteList(
        status < 300
          ? await this.#afterAnswer(left.writes(), readAnswer(body, 'a bulk request', JSON.parse) as BulkAnswer)
          : await this.#afterRefusal(left.writes(), readRefusal(status, body), retryAfterMs),
      )
    }
    this.#waitMs = FIRST_WAIT_MS
  }

  /** Gives the writes that are left to send. */
  async #afterRefusal(writes: readonly W[], refusal: Refusal, retryAfterMs: number): Promise<readonly W[]> {
    const verdict = judge(refusal)
    if (verdict === 'busy') await this.#backOff(refusal, retryAfterMs)
    else if (verdict !== 'bad-request') throw errorFor(refusal, 'a bulk request')

    // Halves find the one action that spoils a request, and fit where the whole is too large, which a 429 can mean too.
    const half = Math.floor(writes.length / 2)
    if (half > 0) {
      if (refusal.status === 413) this.#context.count('bulks_split')
      await this.send(new WriteList(writes.slice(0, half)))
      return writes.slice(half)
    }
    if (verdict === 'busy') return writes
    // A 400 that names no cause is from a proxy, or from a port that speaks something else.
    if (refusal.status === 400 && refusal.error.type === undefined) throw errorFor(refusal, 'a bulk request')
    const reason = refusal.status === 413 ? '413, it is larger than a request may be' : describeRefusal(refusal)
    await this.#outcomes.rejected(
      writes[0] as W,
      new BadRecordError(`The search server rejected the document: ${reason}`),
    )
    return []
  }

  async #afterAnswer(writes: readonly W[], { errors, items = [] }: BulkAnswer): Promise<readonly W[]> {
    if (items.length !== writes.length) {
      const hint = 'Check that connection.url is a search server.'
      throw new FatalError(`A bulk request with ${writes.length} actions got ${items.length} answers`, { hint })
    }
    if (errors === false) return []

    const again: W[] = []
    const heldKeys = new Set<string>()
    let busy: Refusal | undefined
    for (const [index, write] of writes.entries()) {
      const [verb, { status, error }] = Object.entries(items[index] ?? {})[0] as [string, Partial<Refusal>]
      const refusal = error && { status: status ?? 500, error }
      // An upsert conflicts only with a writer that raced it.
      const isBusy = refusal && (judge(refusal) === 'busy' || (status === 409 && verb === 'update'))
      if (isBusy) {
        busy = refusal
        heldKeys.add(write.key)
      }
      // What followed a write that must be sent again is sent again after it, so that it still ends on top.
      if (heldKeys.has(write.key)) again.push(write)
      else if (refusal) await this.#settle(write, verb, refusal)
    }
    if (busy) await this.#backOff(busy, 0)
    return again
  }

  async #settle(write: W, verb: string, refusal: Refusal): Promise<void> {
    const verdict = judge(refusal)
    if (verb === 'delete' && refusal.error.type === 'index_not_found_exception') return
    // A data stream has the document already, from before a replay.
    if (verb === 'create' && verdict === 'conflict') return
    if (verdict !== 'conflict' && verdict !== 'bad-request') throw errorFor(refusal, 'a document')
    const error = new BadRecordError(`The search server rejected the document: ${describeRefusal(refusal)}`)
    await (verdict === 'conflict' ? this.#outcomes.outdated(write, error) : this.#outcomes.rejected(write, error))
  }

  async #backOff(refusal: Refusal, retryAfterMs: number): Promise<void> {
    this.#context.count('bulks_throttled')
    this.#context.waitingFor(`the search server to take more: ${describeRefusal(refusal)}`)
    const waitMs = Math.max(this.#waitMs * (0.5 + Math.random() / 2), Math.min(retryAfterMs, 12 * MAX_WAIT_MS))
    this.#waitMs = Math.min(this.#waitMs * 2, MAX_WAIT_MS)
    await sleep(waitMs, undefined, { signal: this.#api.signal })
  }
}
