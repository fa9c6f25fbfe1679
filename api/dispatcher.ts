import { setMaxListeners } from 'node:events'
import { request as httpRequest, type IncomingMessage } from 'node:http'
import { buffer } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import type { SecureContextOptions } from 'node:tls'
import type { FastifyReply, FastifyRequest } from 'fastify'
import type { Cluster } from '../runtime/cluster/cluster.ts'
import type { Call } from '../runtime/cluster/leader.ts'
import type { Peer, Plan } from '../runtime/cluster/plan.ts'
import { Interruption } from '../runtime/cluster/refusal.ts'
import { underSignals } from '../runtime/cluster/waiting.ts'
import { messageOf } from '../sdk/index.ts'
import { HttpError } from './errors.ts'

const REQUEST_TIMEOUT_MS = 90_000
const RETRY_DELAY_MS = 100
/** Marks a request from another worker: `first`, or `repeat` if an earlier attempt may have taken effect. */
const FORWARDED = 'x-penstock-forwarded'
/** Tells the forwarding worker to ask again. The same header on the answer says whether this attempt may have written. */
const MISDIRECTED = 421

export interface DispatcherOptions {
  /** Where this worker says that it can be reached. */
  readonly ownUrl: string
  /** A worker that cannot be reached for longer than this is not about to leave the group. */
  readonly unreachableMs: number
  /** What to trust, and what to present, when another worker is reached by HTTPS. */
  readonly peerTls: () => Promise<SecureContextOptions>
}

type Act<Result> = (call: Call) => Promise<Result>

/** Stands in for the result of a worker that did not answer. */
export class SilentWorker extends Error {
  readonly workerId: string

  constructor(workerId: string, cause: unknown) {
    super(`The worker ${workerId} did not answer: ${messageOf(cause)}`)
    this.workerId = workerId
  }
}

/** Gets each request to the worker that must answer it. It waits out rebalances, and follows the work when that moves. */
export class Dispatcher {
  readonly #cluster: Cluster
  readonly #options: DispatcherOptions
  readonly #closed = new AbortController()

  constructor(cluster: Cluster, options: DispatcherOptions) {
    this.#cluster = cluster
    this.#options = options
    setMaxListeners(0, this.#closed.signal)
  }

  /** Ends every request that is still waiting. */
  close(): void {
    this.#closed.abort(new HttpError(503, 'The worker is shutting down.'))
  }

  isForwarded(request: FastifyRequest): boolean {
    return request.headers[FORWARDED] !== undefined
  }

  /** Runs `act` until the request times out, its caller goes away or the worker stops. */
  async bounded<Result>(reply: FastifyReply, act: (signal: AbortSignal) => Result | Promise<Result>): Promise<Result> {
    const over = new AbortController()
    const timeOut = (): void => over.abort(new HttpError(500, `Request timed out. ${this.#whatIsAwaited()}`))
    const timer = setTimeout(timeOut, REQUEST_TIMEOUT_MS)
    reply.raw.once('close', () => over.abort(new HttpError(400, 'The caller has gone away.')))
    try {
      return await underSignals([over.signal, this.#closed.signal], (signal) => {
        // A plugin that never answers must not hold the request with it.
        const aborted = new Promise<never>((_, reject) => {
          signal.addEventListener('abort', () => reject(signal.reason as Error))
        })
        signal.throwIfAborted()
        return Promise.race([aborted, act(signal)])
      })
    } finally {
      clearTimeout(timer)
    }
  }

  /** Answers on this worker, from configs that are as new as any that a caller has been told of. */
  here<Result>(reply: FastifyReply, act: (signal: AbortSignal) => Result | Promise<Result>): Promise<Result> {
    return this.bounded(reply, async (signal) => {
      await this.#cluster.refresh(signal)
      return act(signal)
    })
  }

  /** Runs `act` if this worker leads. Otherwise the leader gets the request, and its answer is passed on as it is. */
  atLeader<Result>(reply: FastifyReply, act: Act<Result>): Promise<Result | Buffer> {
    return this.at((plan) => plan.leader, reply, act)
  }

  /** The same for any worker. While `choose` names none, the request waits for the next plan. */
  async at<Result>(
    choose: (plan: Plan) => Peer | undefined,
    reply: FastifyReply,
    act: Act<Result>,
  ): Promise<Result | Buffer> {
    const forwarded = reply.request.headers[FORWARDED]
    if (forwarded === undefined) return this.bounded(reply, (signal) => this.#pursue(choose, reply, act, signal))
    try {
      return await this.bounded(reply, async (signal) => {
        const peer = await this.#cluster.group.until(choose, signal)
        if (!peer.isSelf) throw new Interruption('This is not the worker to ask')
        return act({ signal, isRepeat: forwarded === 'repeat' })
      })
    } catch (error) {
      if (!(error instanceof Interruption) && !this.#closed.signal.aborted) throw error
      reply.header(FORWARDED, error instanceof Interruption && !error.mayHaveWritten ? 'first' : 'repeat')
      throw new HttpError(MISDIRECTED, messageOf(error))
    }
  }

  /**
   * Runs `act` on each of some workers, and gathers the results, which must be JSON data. A worker that does not answer
   * has an error in its place. One that is asked by another answers with its own result alone, through `reply`.
   */
  async everywhere<Part, Whole>(
    choose: (plan: Plan) => readonly Peer[],
    reply: FastifyReply,
    act: (signal: AbortSignal) => Part | Promise<Part>,
    combine: (parts: (Part | SilentWorker)[], signal: AbortSignal) => Whole | Promise<Whole>,
    patienceMs = REQUEST_TIMEOUT_MS,
  ): Promise<Part | Whole> {
    if (this.isForwarded(reply.request)) return this.bounded(reply, act)
    return this.here(reply, async (signal) => {
      const ask = async (peer: Peer, soon: AbortSignal): Promise<Part> => {
        const response = await this.#send(peer, reply.request, { signal: soon, isRepeat: false })
        const answer: unknown = JSON.parse((await buffer(response)).toString())
        if (response.statusCode === 200) return answer as Part
        throw new Error((answer as { message: string }).message)
      }
      const { plan } = this.#cluster.group
      const others = plan ? [...new Set(choose(plan))].filter(({ isSelf }) => !isSelf) : []
      const theirs = others.map((peer) =>
        underSignals([signal, AbortSignal.timeout(patienceMs)], (soon) => ask(peer, soon)).catch(
          (error: unknown) => new SilentWorker(peer.id, error),
        ),
      )
      return combine(await Promise.all([act(signal), ...theirs]), signal)
    })
  }

  async #pursue<Result>(
    choose: (plan: Plan) => Peer | undefined,
    reply: FastifyReply,
    act: Act<Result>,
    signal: AbortSignal,
  ): Promise<Result | Buffer> {
    const { group } = this.#cluster
    let isRepeat = false
    let unreachable: { url: string; since: number } | undefined
    for (;;) {
      const peer = await group.until(choose, signal)
      try {
        if (peer.isSelf) return await act({ signal, isRepeat })
        return await this.#forward(peer, reply, { signal, isRepeat }, (plan) => choose(plan)?.url !== peer.url)
      } catch (error) {
        if (!(error instanceof Interruption)) throw error
        isRepeat ||= error.mayHaveWritten
        if (error instanceof Unreachable) {
          if (unreachable?.url !== peer.url) unreachable = { url: peer.url, since: Date.now() }
          if (Date.now() - unreachable.since > this.#options.unreachableMs) throw new HttpError(500, error.message)
        }
      }
      await sleep(RETRY_DELAY_MS, undefined, { signal })
    }
  }

  /** @param hasMoved Ends the wait for a worker that froze with the request in hand. */
  async #forward(peer: Peer, reply: FastifyReply, call: Call, hasMoved: (plan: Plan) => boolean): Promise<Buffer> {
    const over = new AbortController()
    const end = (): void => over.abort()
    this.#cluster.group.until(hasMoved, over.signal).then(end, end)
    let response: IncomingMessage
    let body: Buffer
    try {
      response = await underSignals([call.signal, over.signal], (signal) =>
        this.#send(peer, reply.request, { ...call, signal }),
      )
      body = await buffer(response)
    } catch (error) {
      throw new Unreachable(peer, error)
    } finally {
      end()
    }
    const { statusCode = 500, headers } = response
    if (statusCode === MISDIRECTED) throw new Interruption('The work has moved', headers[FORWARDED] !== 'first')
    for (const name of ['content-type', 'location']) if (headers[name]) reply.header(name, headers[name])
    reply.code(statusCode)
    return body
  }

  /** The caller's own credentials go along, so the other worker checks them as it would for any request. */
  async #send(peer: Peer, { method, url, headers, body }: FastifyRequest, call: Call): Promise<IncomingMessage> {
    if (peer.url === this.#options.ownUrl) throw new SameAddress()
    const isSecure = peer.url.startsWith('https:')
    const send = isSecure ? (await import('node:https')).request : httpRequest
    const text = typeof body === 'string' ? body : ''
    const options = {
      ...(isSecure && (await this.#options.peerTls())),
      method,
      path: url,
      signal: call.signal,
      agent: false,
      headers: {
        [FORWARDED]: call.isRepeat ? 'repeat' : 'first',
        ...(headers.authorization !== undefined && { authorization: headers.authorization }),
        ...(text !== '' && { 'content-type': 'application/json' }),
        'content-length': Buffer.byteLength(text),
      },
    }
    return new Promise((resolve, reject) => send(peer.url, options, resolve).on('error', reject).end(text))
  }

  #whatIsAwaited(): string {
    const { status, message } = this.#cluster.health()
    return status === 'healthy' ? 'The worker is healthy, so the work itself is slow.' : message
  }
}

/** Workers on two machines that both listen on loopback would otherwise answer in each other's place. */
class SameAddress extends Error {
  constructor() {
    super('Another worker advertises the same address as this one')
  }
}

class Unreachable extends Interruption {
  constructor(peer: Peer, cause: unknown) {
    const hint = 'Check rest.advertised.host.name, rest.advertised.port and rest.advertised.listener on that worker.'
    const wasNeverSent = cause instanceof SameAddress || (cause as { code?: unknown }).code === 'ECONNREFUSED'
    super(`Cannot forward the request to ${peer.url}: ${messageOf(cause)}. ${hint}`, !wasNeverSent)
  }
}
