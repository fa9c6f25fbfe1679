import { syncBuiltinESMExports } from 'node:module'
import timers from 'node:timers/promises'
import { seededRandom, type Random } from '../../support/model-source.ts'

/** Whatever can be frozen: a worker's process. */
export interface Owner {
  /** While it is frozen, the events that have come due. */
  overdue?: Event[]
}

interface Event {
  at: number
  owner: Owner | undefined
  isTimer: boolean
  /** Nothing else happens until a promise that it returns has settled. `null` once it is cancelled. */
  action: (() => unknown) | null
}

const START = 1_700_000_000_000
const realImmediate = setImmediate

let running: World | undefined

/** The owner of the event in hand. Every promise job that an event sets off runs before the next, so it is theirs too. */
export const currentOwner = <Kind extends Owner>() => running!.owner as Kind

/** Virtual time and seeded chance. One event happens at a time, so a seed decides a whole run. */
export class World {
  readonly random: Random
  /** Milliseconds since the run began. */
  now = 0
  owner: Owner | undefined
  readonly story: string[] = []
  /** The latest first. */
  readonly #events: Event[] = []

  constructor(seed: number) {
    this.random = seededRandom(seed)
  }

  tell(line: string) {
    this.story.push(`${(this.now / 1000).toFixed(3).padStart(8)} ${line}`)
  }

  after(delayMs: number, owner: Owner | undefined, action: () => unknown, isTimer = false) {
    return this.#enqueue({ at: this.now + delayMs, owner, isTimer, action })
  }

  /** For the script of a run, which belongs to nobody. */
  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, undefined, resolve))
  }

  freeze(owner: Owner) {
    owner.overdue ??= []
  }

  /** A process that wakes may read its sockets before its timers tell it how long it was gone, or after. */
  thaw(owner: Owner) {
    const { overdue = [] } = owner
    const order = this.random.pick([-1, 0, 1])
    owner.overdue = undefined
    for (const event of overdue.sort((a, b) => order * (Number(a.isTimer) - Number(b.isTimer)))) {
      this.#enqueue(Object.assign(event, { at: this.now }))
    }
  }

  /** Runs events, with this process's clocks and timers replaced, until there is none. Says whether that came about. */
  async run(limitMs: number) {
    const restore = this.#takeOverTime()
    try {
      for (let event = this.#events.pop(); event; event = this.#events.pop()) {
        if (!event.action) continue
        if (event.at > limitMs) return false
        this.now = event.at
        this.owner = event.owner
        if (event.owner?.overdue) event.owner.overdue.push(event)
        else await event.action()
        await new Promise(realImmediate)
      }
      return true
    } finally {
      restore()
    }
  }

  #enqueue(event: Event) {
    this.#events.splice(this.#events.findLastIndex(({ at }) => at > event.at) + 1, 0, event)
    return event
  }

  #timer(repeats: boolean, callback: (...args: unknown[]) => void, delayMs = 1, ...args: unknown[]) {
    const { owner } = this
    const fire = () => {
      if (repeats) timer.refresh()
      callback(...args)
    }
    const start = () => this.after(Math.max(1, Math.ceil(delayMs)), owner, fire, true)
    let event = start()
    const timer = {
      close: () => (event.action = null),
      refresh() {
        timer.close()
        event = start()
        return timer
      },
      ref: () => timer,
      unref: () => timer,
    }
    return timer
  }

  #takeOverTime() {
    const clear = (timer?: { close(): void }) => timer?.close()
    const sleep = (delayMs: number, value?: unknown, { signal }: { signal?: AbortSignal } = {}) =>
      new Promise((resolve, reject) => {
        signal?.throwIfAborted()
        signal?.addEventListener('abort', () => reject(signal.reason))
        this.#timer(false, resolve, delayMs, value)
      })
    const timeout = (delayMs: number) => {
      const controller = new AbortController()
      this.#timer(false, () => controller.abort(new DOMException('Timed out', 'TimeoutError')), delayMs)
      return controller.signal
    }
    const replacements: [object, string, unknown][] = [
      [globalThis, 'setTimeout', this.#timer.bind(this, false)],
      [globalThis, 'setInterval', this.#timer.bind(this, true)],
      [globalThis, 'setImmediate', (callback: () => void) => this.#timer(false, callback)],
      [globalThis, 'clearTimeout', clear],
      [globalThis, 'clearInterval', clear],
      [globalThis, 'clearImmediate', clear],
      [timers, 'setTimeout', sleep],
      [timers, 'setImmediate', () => sleep(1)],
      [AbortSignal, 'timeout', timeout],
      [Date, 'now', () => START + this.now],
      [performance, 'now', () => this.now],
      [Math, 'random', () => this.random.below(1000) / 1000],
    ]
    const swap = () => {
      for (const entry of replacements) {
        const [holder, name, replacement] = entry
        entry[2] = Reflect.get(holder, name)
        Reflect.set(holder, name, replacement)
      }
      syncBuiltinESMExports()
      running = running ? undefined : this
    }
    swap()
    return swap
  }
}
