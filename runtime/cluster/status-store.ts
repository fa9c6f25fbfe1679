import { messageOf, type Logger } from '../../sdk/index.ts'
import type { Backend, Entry, Journal } from './backend.ts'
import { parseTaskKey, type TaskId } from './task-key.ts'
import { throughOutages } from './waiting.ts'

export type State = 'UNASSIGNED' | 'RUNNING' | 'PAUSED' | 'FAILED' | 'RESTARTING' | 'STOPPED'

export interface Status {
  readonly state: State
  readonly trace?: string
  readonly workerId: string
  readonly version: string | null
}

/** What a record of the status topic is about. */
export type Subject =
  | { readonly is: 'connector'; readonly connector: string }
  | ({ readonly is: 'task' } & TaskId)
  | { readonly is: 'topic'; readonly connector: string; readonly topic: string }

/** Keeps a record well under the size that a broker accepts. */
const MAX_TRACE_LENGTH = 32_000
const ENTRIES_PER_WRITE = 20

function keyOf(subject: Subject): string {
  if (subject.is === 'connector') return `status-connector-${subject.connector}`
  if (subject.is === 'task') return `status-task-${subject.connector}-${subject.task}`
  return `status-topic-${subject.topic}:connector-${subject.connector}`
}

function subjectOf(key: string): Subject | undefined {
  const [, kind, rest = ''] = /^status-(connector|task|topic)-(.*)$/s.exec(key) ?? []
  if (kind === 'connector') return { is: kind, connector: rest }
  if (kind === 'task') return { is: kind, ...parseTaskKey(rest) }
  const [, topic, connector = ''] = /^([^:]*):connector-(.*)$/s.exec(rest) ?? []
  return topic === undefined ? undefined : { is: 'topic', connector, topic }
}

export interface StatusListener {
  /** A record has been read. */
  readonly onChange: (subject: Subject, isRemoved: boolean) => void
  readonly onFailed: (error: Error) => void
}

/**
 * Connect's status topic. Writes never wait: they show here at once and go out in the background, and of those that
 * pile up during an outage only the last for each subject is sent.
 */
export class StatusStore {
  readonly #journal: Journal
  readonly #log: Logger
  readonly #closed: AbortSignal
  readonly #stored = new Map<string, Entry['value']>()
  readonly #unsent = new Map<string, Entry>()
  readonly #subjects = new Map<string, Map<string, Subject>>()
  #sending: Promise<void> | undefined

  constructor(backend: Backend, { onChange, onFailed }: StatusListener, log: Logger, closed: AbortSignal) {
    this.#log = log
    this.#closed = closed
    this.#journal = backend.follow('statuses', {
      onFailed,
      onEntry: ({ key, value }) => {
        const subject = subjectOf(key)
        if (subject === undefined) return
        if (value === null) this.#stored.delete(key)
        else this.#stored.set(key, value)
        this.#index(subject)
        onChange(subject, value === null)
      },
    })
  }

  catchUp(signal: AbortSignal): Promise<void> {
    return this.#journal.catchUp(signal)
  }

  /** Resolves when every write so far has been sent, or the store is closed. */
  async flushed(): Promise<void> {
    await this.#sending
  }

  /** Everything that has a record: of one connector, or of all. */
  subjects(connector?: string): Subject[] {
    const groups =
      connector === undefined
        ? [...this.#subjects.values()]
        : [this.#subjects.get(connector) ?? new Map<string, Subject>()]
    return groups.flatMap((subjects) => [...subjects.values()])
  }

  status(subject: Subject): Status | undefined {
    const value = this.#valueOf(keyOf(subject))
    if (typeof value?.state !== 'string' || typeof value.worker_id !== 'string') return undefined
    return {
      state: value.state as State,
      ...(typeof value.trace === 'string' && { trace: value.trace }),
      workerId: value.worker_id,
      version: typeof value.version === 'string' ? value.version : null,
    }
  }

  /** Writes a status, unless the topic says so already. */
  put(subject: Subject, { state, trace: fullTrace, workerId, version }: Status, generation: number): void {
    const trace = fullTrace?.slice(0, MAX_TRACE_LENGTH)
    const old = this.status(subject)
    if (old?.state === state && old.trace === trace && old.workerId === workerId && old.version === version) return
    this.#write(subject, { state, trace: trace ?? null, worker_id: workerId, generation, version })
  }

  putTopic({ connector, task }: TaskId, topic: string): void {
    const subject = { is: 'topic', connector, topic } as const
    if (this.#valueOf(keyOf(subject))) return
    this.#write(subject, { topic: { name: topic, connector, task, discoverTimestamp: Date.now() } })
  }

  remove(subject: Subject): void {
    this.#write(subject, null)
  }

  /** For a worker that has lost its place: what it was about to say may be another's to say by now. */
  dropUnsentStatuses(): void {
    for (const key of this.#unsent.keys()) {
      const subject = subjectOf(key)
      if (subject === undefined || subject.is === 'topic') continue
      this.#unsent.delete(key)
      this.#index(subject)
    }
  }

  #valueOf(key: string): Entry['value'] | undefined {
    return this.#unsent.has(key) ? this.#unsent.get(key)?.value : this.#stored.get(key)
  }

  #index(subject: Subject): void {
    const key = keyOf(subject)
    const subjects = this.#subjects.get(subject.connector) ?? new Map<string, Subject>()
    if (this.#valueOf(key)) subjects.set(key, subject)
    else subjects.delete(key)
    if (subjects.size > 0) this.#subjects.set(subject.connector, subjects)
    else this.#subjects.delete(subject.connector)
  }

  #write(subject: Subject, value: Entry['value']): void {
    const key = keyOf(subject)
    this.#unsent.set(key, { key, value })
    this.#index(subject)
    this.#sending ??= Promise.resolve().then(() => this.#send())
  }

  async #send(): Promise<void> {
    try {
      while (this.#unsent.size > 0) await throughOutages(() => this.#sendSome(), this.#closed)
    } catch (error) {
      if (!this.#closed.aborted) this.#log.error({ cause: messageOf(error) }, 'Cannot write to the status topic')
    } finally {
      this.#sending = undefined
    }
  }

  async #sendSome(): Promise<void> {
    const entries = [...this.#unsent.values()].slice(0, ENTRIES_PER_WRITE)
    if (entries.length === 0) return
    await this.#journal.append(entries, this.#closed)
    await this.#journal.catchUp(this.#closed)
    for (const entry of entries) {
      const subject = subjectOf(entry.key)
      if (this.#unsent.get(entry.key) === entry) this.#unsent.delete(entry.key)
      if (subject) this.#index(subject)
    }
  }
}
