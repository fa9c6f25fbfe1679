import { createRequire } from 'node:module'
import { extname } from 'node:path'
import type { Piscina } from 'piscina'
import { FatalError, messageOf } from '../../sdk/index.ts'

export interface PoolOptions {
  readonly threads: number
  readonly timeoutMs: number
  readonly threadMemoryMb: number
  /** Gets what a thread posts to its parent outside any job. */
  readonly onMessage?: (message: unknown) => void
}

export interface JobOptions {
  /** Jobs are shared out evenly between owners, so a busy one cannot starve a quiet one. */
  readonly owner: object
  /** Drops the job if it has not started. A running job is left to end, which spares its thread. */
  readonly signal?: AbortSignal
  readonly transfer?: readonly ArrayBuffer[]
  /** The plugins that may be to blame if the job never ends, or ends its thread. */
  readonly suspects?: readonly string[]
}

interface Job extends JobOptions {
  readonly moduleUrl: string
  readonly input: unknown
  readonly resolve: (result: unknown) => void
  readonly reject: (error: unknown) => void
}

interface RunningJob {
  readonly owner: object
  readonly threads: Piscina
  readonly stop: AbortController
  /** Counted in ticks, not by the clock, so that a frozen process does not blame its plugins when it wakes. */
  ageMs: number
}

const TICK_MS = 500
/** A job this old is taken to be stuck: other owners get a spare thread in its place. */
const STUCK_MS = 2000
const SPARES_PER_THREAD = 3
/** Nearly everything that a job allocates dies with it, so the default of 48 MB only adds to the resident memory. */
const YOUNG_HEAP_MB = 24
/** A new thread takes about a second of CPU time to load and optimise its code, so a short lull must not end it. */
const IDLE_TIMEOUT_MS = 120_000

/** The URL of a module beside `base`, with the extension that is running: `.ts` from the sources, `.js` when built. */
export function siblingModule(base: string, name: string): string {
  return new URL(`${name}${extname(new URL(base).pathname)}`, base).href
}

const ENTRY = siblingModule(import.meta.url, 'thread-entry')

/** The worker's threads. Each runs one job at a time, so a job that spins or runs out of memory harms no other. */
export class ThreadPool {
  busySeconds = 0
  readonly #options: PoolOptions
  /** The regular threads, then the spare ones. They are made for the first job, so that a worker starts sooner. */
  #groups: readonly Piscina[] | undefined
  /** In the order in which owners get their next turn. */
  readonly #waiting = new Map<object, Job[]>()
  readonly #running = new Set<RunningJob>()
  #ticker: NodeJS.Timeout | undefined

  constructor(options: PoolOptions) {
    this.#options = options
  }

  get threads(): number {
    return this.#options.threads
  }

  /** Calls the module's default export in a thread. Throws a `FatalError` if that takes too long or ends the thread. */
  run<Result>(moduleUrl: string, input: unknown, options: JobOptions): Promise<Result> {
    return new Promise<unknown>((resolve, reject) => {
      const queue = this.#waiting.get(options.owner) ?? []
      queue.push({ ...options, moduleUrl, input, resolve, reject })
      this.#waiting.set(options.owner, queue)
      this.#dispatch()
    }) as Promise<Result>
  }

  async close(): Promise<void> {
    clearInterval(this.#ticker)
    const dropped = [...this.#waiting.values()].flat()
    this.#waiting.clear()
    for (const job of dropped) job.reject(new FatalError('The worker is stopping'))
    await Promise.all((this.#groups ?? []).map((threads) => threads.destroy()))
  }

  #createThreads(maxThreads: number): Piscina {
    const Threads = createRequire(import.meta.url)('piscina') as typeof Piscina
    const threads = new Threads({
      minThreads: 0,
      maxThreads,
      idleTimeout: IDLE_TIMEOUT_MS,
      // Waiting on an atomic would stop a thread's timers and sockets between jobs.
      atomics: 'disabled',
      recordTiming: false,
      resourceLimits: { maxOldGenerationSizeMb: this.#options.threadMemoryMb, maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
    })
    threads.on('message', (message) => this.#options.onMessage?.(message))
    // A thread that dies between jobs is replaced, and no job is the worse for it.
    threads.on('error', () => undefined)
    return threads
  }

  #dispatch(): void {
    for (const [owner, queue] of this.#waiting) {
      const threads = this.#freeThreads()
      if (!threads) return
      if ([...this.#running].some((job) => job.owner === owner && job.ageMs >= STUCK_MS)) continue
      const job = queue.shift()
      // Setting it again moves the owner to the back, where this loop meets it once more.
      this.#waiting.delete(owner)
      if (queue.length > 0) this.#waiting.set(owner, queue)
      if (job?.signal?.aborted) job.reject(job.signal.reason)
      else if (job) void this.#start(job, threads)
    }
  }

  #freeThreads(): Piscina | undefined {
    const running = [...this.#running]
    if (running.filter((job) => job.ageMs < STUCK_MS).length >= this.#options.threads) return undefined
    this.#groups ??= [1, SPARES_PER_THREAD].map((factor) => this.#createThreads(this.#options.threads * factor))
    return this.#groups.find((threads) => running.filter((job) => job.threads === threads).length < threads.maxThreads)
  }

  async #start(job: Job, threads: Piscina): Promise<void> {
    const running: RunningJob = { owner: job.owner, threads, stop: new AbortController(), ageMs: 0 }
    const startedAt = performance.now()
    this.#running.add(running)
    this.#ticker ??= setInterval(() => this.#tick(), TICK_MS).unref()
    try {
      const transferList = [...(job.transfer ?? [])] as never
      const { moduleUrl, input } = job
      job.resolve(
        await threads.run({ moduleUrl, input }, { filename: ENTRY, transferList, signal: running.stop.signal }),
      )
    } catch (error) {
      job.reject(this.#explain(error, running, job.suspects ?? []))
    } finally {
      this.busySeconds += (performance.now() - startedAt) / 1000
      this.#running.delete(running)
      this.#dispatch()
    }
  }

  #tick(): void {
    for (const job of this.#running) {
      // Piscina queues a job only while its thread starts, which is no plugin's fault.
      if (job.ageMs >= STUCK_MS && job.threads.queueSize > 0) continue
      job.ageMs += TICK_MS
      if (job.ageMs > this.#options.timeoutMs) job.stop.abort()
    }
    this.#dispatch()
    if (this.#running.size > 0) return
    clearInterval(this.#ticker)
    this.#ticker = undefined
  }

  #explain(error: unknown, job: RunningJob, suspects: readonly string[]): FatalError {
    const culprits = suspects.length > 0 ? suspects.join(' or ') : 'a converter, transform or encoder'
    if (job.stop.signal.aborted) {
      return new FatalError(
        `A thread timed out after ${this.#options.timeoutMs} ms: ${culprits} spins or never answers`,
        {
          hint: 'Fix the plugin, or raise pipeline.timeout.ms on the worker.',
        },
      )
    }
    if ((error as { code?: unknown } | null)?.code === 'ERR_WORKER_OUT_OF_MEMORY') {
      return new FatalError(`A thread ran out of memory in ${culprits}`, {
        hint: 'Fix the plugin, or raise pipeline.thread.memory.mb on the worker.',
      })
    }
    return new FatalError(`A thread failed in ${culprits}: ${messageOf(error)}`, { cause: error })
  }
}
