import { toFault } from '../../sdk/index.ts'
import { parseConnector } from '../config/connector.ts'
import type { ConsumerAssignment } from '../kafka/index.ts'
import type { SinkLoan, Task, TaskProgress, TaskSpec } from './contract.ts'
import { joinGroup, leaveGroup } from './group-member.ts'
import { Session } from './session.ts'
import { initialState, step, wakeAt, type Effect, type TaskEvent, type TaskState } from './step.ts'
import { TaskMonitor } from './task-monitor.ts'
import type { SharedResources, TaskScope } from './task-scope.ts'

const MAX_TIMER_MS = 2 ** 31 - 1

/** Drives `step`: it turns calls and callbacks into events, and carries out the effects. It decides nothing. */
export class SinkTask implements Task {
  readonly #shared: SharedResources
  readonly #spec: TaskSpec
  readonly #monitor: TaskMonitor
  readonly #events: TaskEvent[] = []
  #state: TaskState
  #timer: NodeJS.Timeout | undefined
  #scope: TaskScope | undefined
  #session: Session | undefined
  #sessionEnded = Promise.resolve()
  #finish = (): void => undefined
  readonly #finished = new Promise<void>((resolve) => (this.#finish = resolve))

  constructor(shared: SharedResources, spec: TaskSpec) {
    this.#shared = shared
    this.#spec = spec
    this.#monitor = new TaskMonitor(spec, shared.metrics.forTask(spec.connector))
    this.#state = initialState(spec.startPaused)
    this.#send({ is: 'tick' })
  }

  pause(): void {
    this.#send({ is: 'pause', isPaused: true })
    this.#monitor.setPaused(true)
  }

  resume(): void {
    this.#send({ is: 'pause', isPaused: false })
    this.#monitor.setPaused(false)
  }

  forgetTopics(): void {
    this.#monitor.forgetTopics()
  }

  progress(): TaskProgress {
    return this.#monitor.progress(this.#session?.progress())
  }

  lendSink<Result>(use: (loan: SinkLoan) => Promise<Result>): Promise<Result | undefined> {
    return new Promise((resolve, reject) => {
      this.#send({
        is: 'borrow',
        borrower: async (lender) => (lender ? lender.lend(use).then(resolve, reject) : resolve(undefined)),
      })
    })
  }

  stop(graceMs: number): Promise<void> {
    this.#monitor.stop()
    this.#send({ is: 'stop', graceMs })
    return this.#finished
  }

  /** An event that an effect causes waits until the other effects of that step are done. */
  #send(event: TaskEvent): void {
    if (this.#events.push(event) > 1) return
    for (let next = this.#events[0]; next; this.#events.shift(), next = this.#events[0]) {
      const [state, ...effects] = step(this.#state, { ...next, at: performance.now() })
      this.#state = state
      for (const effect of effects) this.#perform(effect)
    }
    clearTimeout(this.#timer)
    const delayMs = Math.ceil(wakeAt(this.#state) - performance.now())
    if (delayMs === Infinity) return
    this.#timer = setTimeout(() => this.#send({ is: 'tick' }), Math.min(Math.max(delayMs, 1), MAX_TIMER_MS))
  }

  #perform(effect: Effect): void {
    switch (effect.do) {
      case 'join':
        void this.#join().catch((error: unknown) => this.#send({ is: 'failed', error }))
        break
      case 'leave':
        void this.#leave()
        break
      case 'write':
        this.#open(effect.assignment, (session) => session.run(effect.after, () => this.#send({ is: 'healthy' })))
        break
      case 'lend':
        this.#open(effect.assignment, effect.borrower)
        break
      case 'refuse':
        void effect.borrower(undefined)
        break
      case 'pause':
        this.#session?.setPaused(effect.isPaused)
        break
      case 'drain':
      case 'interrupt':
      case 'abandon':
        this.#session?.[effect.do]()
        break
      case 'report-retry':
        this.#monitor.noteRetry(effect.error, effect.delayMs)
        break
      case 'report-failure':
        this.#monitor.setFailure(toFault(effect.error))
        break
      case 'finish':
        this.#finish()
        break
    }
  }

  async #join(): Promise<void> {
    const connector = await parseConnector(this.#spec.config, this.#shared.environment)
    const policy = connector.sink.definition.retryPolicy?.(connector.sinkConfig)
    const scope = joinGroup(this.#shared, this.#spec, connector, this.#monitor, (event) => {
      // A sink that outlived its session may still ask an earlier membership whether it has lapsed.
      if (this.#scope === scope) this.#send(event)
      return this.#sessionEnded
    })
    this.#scope = scope
    this.#send({ is: 'joined', limits: { ...policy, maxDelayMs: connector.errors['errors.retry.delay.max.ms'] } })
    this.#monitor.setFailure(undefined)
  }

  async #leave(): Promise<void> {
    const scope = this.#scope as TaskScope
    this.#scope = undefined
    await leaveGroup(scope)
    this.#send({ is: 'left' })
  }

  #open(assignment: ConsumerAssignment, use: (session: Session) => Promise<void>): void {
    this.#session = new Session(this.#scope as TaskScope, assignment)
    this.#sessionEnded = use(this.#session).then(
      () => this.#send({ is: 'closed' }),
      (error: unknown) => this.#send({ is: 'broken', error, jitter: Math.random() }),
    )
  }
}
