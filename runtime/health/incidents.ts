const MINUTE_MS = 60_000

/** How long something that is over still counts against a connector's health. */
export const RECENT_MINUTES = 10

/** By this naming rule any plugin can tell the runtime that it has left rows out. */
export const LOSS = /_(rejected|dropped|skipped|ignored)$/

/** An event that has lately happened to a task. */
export interface Incident {
  readonly event: string
  readonly count: number
  readonly lastAt: number
  /** What the task said of the last one. */
  readonly message?: string
}

interface Series {
  readonly byMinute: Map<number, number>
  lastAt: number
  message?: string
}

/** What has lately happened to one task. It outlives the task's restarts, which would otherwise make it look well. */
export class Incidents {
  readonly #series = new Map<string, Series>()

  /** Keeps losses, rebalances, and whatever comes with a message. */
  note(event: string, by: number, now: number, message?: string): void {
    if (!(by > 0) || (message === undefined && event !== 'rebalances' && !LOSS.test(event))) return
    const series = this.#series.get(event) ?? { byMinute: new Map<number, number>(), lastAt: now }
    const minute = Math.floor(now / MINUTE_MS)
    if (!series.byMinute.has(minute)) forgetOld(series, now)
    series.byMinute.set(minute, (series.byMinute.get(minute) ?? 0) + by)
    this.#series.set(event, Object.assign(series, { lastAt: now }, message !== undefined && { message }))
  }

  recent(now: number): Incident[] {
    return [...this.#series].flatMap(([event, series]) => {
      forgetOld(series, now)
      const { byMinute, ...last } = series
      const count = [...byMinute.values()].reduce((sum, amount) => sum + amount, 0)
      return count === 0 ? [] : [{ event, count, ...last }]
    })
  }
}

function forgetOld({ byMinute }: Series, now: number): void {
  for (const minute of byMinute.keys())
    if (minute < Math.floor(now / MINUTE_MS) - RECENT_MINUTES) byMinute.delete(minute)
}
