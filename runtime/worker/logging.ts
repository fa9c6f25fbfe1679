import pino from 'pino'
import { toFault, type Logger } from '../../sdk/index.ts'
import type { Secrets } from './secrets.ts'

/** Log4j's levels, which Connect's REST API speaks, from the most talkative. */
export const LEVELS = ['ALL', 'TRACE', 'DEBUG', 'INFO', 'WARN', 'ERROR', 'FATAL', 'OFF'] as const
export type Level = (typeof LEVELS)[number]

export const ROOT_LOGGER = 'root'

export function parseLevel(text: string): Level | undefined {
  return LEVELS.find((level) => level === text.trim().toUpperCase())
}

export interface LoggerLevel {
  readonly level: Level
  readonly lastModified: number | null
}

function isWithin(name: string, namespace: string): boolean {
  return namespace === ROOT_LOGGER || name === namespace || name.startsWith(`${namespace}.`)
}

/** The worker's log: JSON lines, from named loggers whose levels can change while it runs. Names nest at dots. */
export class Logging {
  readonly #output: pino.Logger
  readonly #secrets: Secrets
  readonly #levels = new Map<string, LoggerLevel>()

  constructor(level: Level, secrets: Secrets, destination: pino.DestinationStream = pino.destination({ sync: true })) {
    this.#secrets = secrets
    this.#levels.set(ROOT_LOGGER, { level, lastModified: null })
    this.#output = pino(
      {
        level: 'debug',
        base: null,
        timestamp: pino.stdTimeFunctions.isoTime,
        formatters: { level: (label) => ({ level: label }) },
      },
      destination,
    )
  }

  /** @param context Fields that every line of this logger carries. */
  logger(name: string, context: object = {}): Logger {
    this.#register(name)
    const at = (method: keyof Logger) => {
      const rank = LEVELS.indexOf(method.toUpperCase() as Level)
      return (first: object | string, message = ''): void => {
        if (rank < LEVELS.indexOf(this.#register(name).level)) return
        const [fields, text] = typeof first === 'string' ? [{}, first] : [this.#printable(first), message]
        this.#output[method]({ logger: name, ...context, ...fields }, '%s', this.#secrets.hide(text))
      }
    }
    return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') }
  }

  levels(): ReadonlyMap<string, LoggerLevel> {
    return this.#levels
  }

  /** Sets the level of a logger and of those under it. Returns the names whose level changed. */
  setLevel(namespace: string, level: Level): string[] {
    const names = new Set([namespace, ...this.#levels.keys()].filter((name) => isWithin(name, namespace)))
    const changed = [...names].filter((name) => this.#levels.get(name)?.level !== level).sort()
    for (const name of changed) this.#levels.set(name, { level, lastModified: Date.now() })
    return changed
  }

  #register(name: string): LoggerLevel {
    let entry = this.#levels.get(name)
    if (entry === undefined) {
      let ancestor = name
      while (!this.#levels.has(ancestor)) {
        ancestor = ancestor.includes('.') ? ancestor.slice(0, ancestor.lastIndexOf('.')) : ROOT_LOGGER
      }
      entry = { level: this.#register(ancestor).level, lastModified: null }
      this.#levels.set(name, entry)
    }
    return entry
  }

  /** An error is logged as its trace alone, since its other fields may hold a connection's settings. */
  #printable(fields: object): object {
    const entries: [string, unknown][] = fields instanceof Error ? [['error', fields]] : Object.entries(fields)
    return Object.fromEntries(
      entries.map(([key, value]) => [key, this.#secrets.hideIn(value instanceof Error ? toFault(value).trace : value)]),
    )
  }
}
