// `step` against a model of its surroundings: a worker, a group and a session that do anything that their contracts allow.
import assert from 'node:assert'
import t from 'tap'
import { FencedError } from '../../../runtime/kafka/errors.ts'
import { RetriesUsedUp, sinkErrors } from '../../../runtime/task/faults.ts'
import { initialState, step, wakeAt } from '../../../runtime/task/step.ts'
import { FatalError, RetriableError } from '../../../sdk/index.ts'
import { seededRandom } from '../../support/model-source.ts'

const partitions = [{ topic: 'notes', partition: 0 }]
const limits = { maxDelayMs: 5000, maxRetries: 2 }
const [fatal, fenced] = [new FatalError('denied'), new FencedError('fenced')]
const [outage, targetOutage] = [new RetriableError('Kafka is down'), new RetriableError('the target is down')]
sinkErrors.add(targetOutage)

/** Carries out effects, and throws at one that its surroundings could not take. */
class Surroundings {
  state
  now = 0
  isPaused
  isStopped = false
  isFinished = false
  group: 'out' | 'joining' | 'in' | 'failed' | 'leaving' = 'out'
  /** What the group has given and not asked back. */
  assignment
  session
  failure
  retryAt = 0
  readonly borrowers = []
  readonly seen = new Set()

  constructor(isPaused = false) {
    this.state = initialState((this.isPaused = isPaused))
    this.send({ is: 'tick' })
  }

  send(event) {
    const [state, ...effects] = step(Object.freeze(this.state), { ...event, at: this.now })
    this.state = state
    for (const effect of effects) this.#perform(effect)
    this.#check()
  }

  /** Lets time pass, with a tick whenever one is asked for. */
  wait(ms: number) {
    const until = this.now + ms
    while (wakeAt(this.state) <= until) {
      this.now = wakeAt(this.state)
      this.send({ is: 'tick' })
    }
    this.now = until
    this.#check()
  }

  joined() {
    Object.assign(this, { group: 'in', failure: undefined })
    this.send({ is: 'joined', limits })
  }

  assign(assignment = { partitions }) {
    Object.assign(this, { assignment, retryAt: 0 })
    this.send({ is: 'assigned', assignment })
  }

  /** The session must be given up within `graceMs`. */
  take(event, graceMs: number) {
    if (this.session) this.session.deadline = Math.min(this.session.deadline, this.now + graceMs)
    this.assignment = undefined
    this.send(event)
    if (graceMs === 0 && this.session) assert(this.session.isAbandoned, 'a session may commit without the right to')
  }

  end(error?) {
    this.session = undefined
    this.send(error ? { is: 'broken', error, jitter: 0.5 } : { is: 'closed' })
  }

  left() {
    Object.assign(this, { group: 'out', assignment: undefined })
    this.send({ is: 'left' })
  }

  /** What can happen next. */
  moves({ pick }) {
    const { group, session, assignment } = this
    const isMember = group === 'in'
    const fail = (error) => {
      this.group = group === 'joining' ? 'out' : 'failed'
      this.take({ is: 'failed', error }, error === fenced ? 0 : 1000)
    }
    const stop = (graceMs) => {
      this.isStopped = true
      this.take({ is: 'stop', graceMs }, graceMs)
    }
    const borrow = () => {
      const borrower = { number: this.borrowers.length }
      this.borrowers.push(borrower)
      this.send({ is: 'borrow', borrower })
    }
    return [
      [6, () => this.wait(pick([1, 100, 3000, 40_000]))],
      [2, () => this.send({ is: 'pause', isPaused: (this.isPaused = pick([true, false, false])) })],
      [2, borrow],
      [this.now > 200_000 && 1, () => stop(pick([0, 500, 30_000]))],
      [group === 'joining' && 20, () => this.joined()],
      [(isMember || group === 'joining') && 1, () => fail(pick([fenced, fenced, fenced, fenced, fatal]))],
      [
        isMember && !assignment && !session && 20,
        () => this.assign({ partitions: pick([partitions, partitions, []]) }),
      ],
      [isMember && assignment && 2, () => this.take({ is: 'revoked' }, 20_000)],
      [isMember && 1, () => this.take({ is: 'lost' }, 0)],
      [group === 'leaving' && 20, () => this.left()],
      [session && (session.isLent || session.isEnding) && 6, () => this.end()],
      [session && !session.isLent && 1, () => this.send({ is: 'healthy' })],
      [session && !session.isLent && 12, () => this.end(pick([outage, targetOutage, targetOutage]))],
      [session && !session.isLent && this.now > 100_000 && 1, () => this.end(fatal)],
    ].flatMap(([weight, move]) => Array(Number(weight || 0)).fill(move))
  }

  #perform(effect) {
    const { session } = this
    assert(!this.isFinished || effect.do === 'refuse', `${effect.do} after the end`)
    this.seen.add(effect.do)
    if (effect.borrower)
      assert.equal(this.borrowers.shift(), effect.borrower, 'each borrower is answered once, in turn')
    if (effect.do === 'join') {
      assert(this.group === 'out' && !this.isStopped && this.failure !== fatal, 'it joins out of turn')
      this.group = 'joining'
    } else if (effect.do === 'leave') {
      assert(['in', 'failed'].includes(this.group) && !session, 'it leaves out of turn')
      this.group = 'leaving'
    } else if (effect.do === 'write' || effect.do === 'lend') {
      assert(!session && this.group === 'in' && effect.assignment === this.assignment, 'a session without the right')
      assert(effect.do === 'lend' || (!this.isPaused && this.now >= this.retryAt), 'it writes too early')
      this.session = { isLent: effect.do === 'lend', isPaused: false, deadline: Infinity }
    } else if (effect.do === 'pause') {
      session.isPaused = effect.isPaused
    } else if (['drain', 'interrupt', 'abandon'].includes(effect.do)) {
      assert(effect.do === 'drain' || this.now >= session.deadline, 'a write is given up before its grace is over')
      session.isEnding = true
      session.isGivenUp ||= effect.do !== 'drain'
      session.isAbandoned ||= effect.do === 'abandon'
    } else if (effect.do === 'report-retry') {
      assert(effect.delayMs <= limits.maxDelayMs)
      this.retryAt = this.now + effect.delayMs
    } else if (effect.do === 'report-failure') {
      assert(this.group === 'out' && effect.error !== fenced && !this.isStopped, 'a failure out of turn')
      this.failure = effect.error
    } else if (effect.do === 'finish') {
      assert(this.group === 'out' && this.isStopped, 'it finishes early')
      this.isFinished = true
    }
  }

  /** Whatever the task is not doing, it has a reason not to. */
  #check() {
    const { session, group, assignment } = this
    assert(wakeAt(this.state) > this.now, 'something is overdue')
    if (session) {
      assert(session.isGivenUp || this.now < session.deadline, 'a session outlasts its grace')
      assert(session.isEnding || session.deadline === Infinity, 'a session goes on without its partitions')
      if (session.isLent || session.isEnding) return
      assert.equal(session.isPaused, this.isPaused)
    }
    assert.deepEqual(this.borrowers, [], 'a borrower waits for nothing')
    assert(session || group !== 'failed', 'it stays in a group that has failed')
    if (group === 'in' && !session) {
      const hasReason = !assignment?.partitions.length || this.isPaused || this.now < this.retryAt
      assert(hasReason && !this.isStopped, 'G7: it is idle for no reason')
    }
    if (group === 'out' && this.isStopped) assert(this.isFinished, 'it never finishes')
    else if (group === 'out') assert(this.failure === fatal || wakeAt(this.state) < Infinity, 'G7: it ends in silence')
  }
}

t.test(
  'in any order of events, a task has one session at most, only with the right to it, and is never stuck',
  async (t) => {
    const seen = new Set()
    for (let seed = 1; seed <= 500; seed++) {
      const random = seededRandom(seed)
      const world = new Surroundings(random.chance(0.2))
      try {
        for (let move = 0; move < 200; move++) random.pick(world.moves(random))()
      } catch (error) {
        return t.fail(`seed ${seed}: ${error.message}`, { state: world.state })
      }
      for (const effect of world.seen) seen.add(effect)
    }
    t.equal(seen.size, 12, 'every effect has come up')
  },
)

t.test(
  "only the target's outages in a row use up the retries, and each restart then waits twice as long",
  async (t) => {
    const world = new Surroundings()
    const breakWith = (...errors) => errors.forEach((error) => (world.wait(5000), world.end(error)))
    const waits = []
    for (const healthyMs of [0, 0, 0, 0, 0, 0, 0, 700_000]) {
      world.joined()
      world.assign()
      breakWith(targetOutage, outage, outage, targetOutage)
      world.wait(5000 + healthyMs)
      world.send({ is: 'healthy' })
      breakWith(targetOutage, targetOutage, targetOutage)
      world.left()
      t.type(world.failure, RetriesUsedUp)
      waits.push((wakeAt(world.state) - world.now) / 1000)
      world.wait(waits.at(-1) * 1000)
    }
    t.same(waits, [30, 60, 120, 240, 480, 600, 600, 30])
  },
)
