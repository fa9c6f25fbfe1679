import { AssertionError, fail } from 'node:assert'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { faultKind, messageOf } from '../../index.ts'
import type { Trial } from '../trial.ts'
import { until, watch } from '../waiting.ts'
import type { Check } from './check.ts'

/** How long an outage lasts for a sink that waits it out instead of throwing. */
const OUTAGE_MS = 1500
/** How long a closed sink's sockets and timers get to wind down. */
const WIND_DOWN_MS = 3000
const MOST_REPLIES_PER_WRITE = 30

export async function warmUp(trial: Trial): Promise<void> {
  trial.produce(trial.rows(6, 4))
  await trial.deliver()
}

/** Some records that change earlier rows, and some that add new ones. */
export function produceMore(trial: Trial): void {
  trial.produce(trial.rows(6, 4))
  trial.produce(trial.rows(10))
}

/** The error that a fault should have been reported as is a `RetriableError`; this says so of any other. */
function explainUnretried(error: unknown): never {
  if (error instanceof AssertionError) throw error
  const advice = 'When the target cannot be reached, throw a RetriableError until it can.'
  throw new Error(`A passing fault would fail the task. ${advice} The sink threw: ${messageOf(error)}`, {
    cause: error,
  })
}

async function beginOutage({ target, network }: Trial): Promise<() => void | Promise<void>> {
  if (target.interrupt) return target.interrupt()
  if (!network.isUsed) fail('The kit cannot stage an outage. Use setup.relay(), or give the target an interrupt().')
  network.goDown()
  return () => network.heal()
}

/** The outage meets a write first, and then the attempts to open the sink again. */
async function deliverThroughOutage(trial: Trial): Promise<void> {
  const endOutage = await beginOutage(trial)
  produceMore(trial)
  const enough = trial.setbacks + 3
  const delivery = watch(trial.deliver().catch(explainUnretried))
  await until(OUTAGE_MS, () => delivery.state !== 'pending' || trial.setbacks >= enough)
  const stateInOutage = delivery.state
  await endOutage()
  if (stateInOutage === 'resolved') fail('write() resolved while the target could not be reached')
  await delivery.result
}

async function checkThroughOutage(trial: Trial): Promise<void> {
  const owner = await trial.owner()
  if (!owner.hasCheck) return
  await owner.check()
  const endOutage = await beginOutage(trial)
  try {
    await owner.check()
    fail('check() resolved while the target could not be reached')
  } catch (error) {
    if (faultKind(error) !== 'retriable') explainUnretried(error)
  } finally {
    await endOutage()
  }
}

/** Starts a write, gives the sink up once `moment` resolves, and lets another take over. */
async function abortWrite(trial: Trial, moment: (hasEnded: () => boolean) => Promise<void>): Promise<void> {
  produceMore(trial)
  const owner = await trial.owner()
  const batch = await trial.prepare(owner)
  const write = watch(nextTurn().then(() => owner.write(batch)))
  await Promise.all([moment(() => write.state !== 'pending'), nextTurn()])
  await trial.giveUp()
  await write.result.catch((error: unknown) => {
    if (error instanceof AssertionError) fail(`After an abort and close(): ${error.message}`)
  })
  trial.network.heal()
  if (write.state === 'resolved') {
    trial.position = trial.end
    await trial.verify('After an aborted write() resolved as if it were done')
  }
  await trial.deliver()
  await trial.verify('After an aborted write')
}

/** Writes again and again, and loses a later reply each time. */
export async function loseEachReply(trial: Trial): Promise<void> {
  for (let nth = 1; trial.network.isUsed && nth <= MOST_REPLIES_PER_WRITE; nth++) {
    produceMore(trial)
    trial.network.loseReply(nth)
    await trial.deliver().catch(explainUnretried)
    trial.network.heal()
    await trial.verify(`After reply ${nth} of a write was lost`)
    if (!trial.network.lostReply) break
  }
}

export const faultChecks: readonly Check[] = [
  {
    id: 'outage',
    promise: 'treats an outage as retriable, and loses nothing in it',
    async run(trial: Trial): Promise<void> {
      await warmUp(trial)
      await deliverThroughOutage(trial)
      await trial.verify('After an outage')
      await checkThroughOutage(trial)
    },
  },
  {
    id: 'lost-reply',
    promise: 'keeps its guarantee when the target acts and the reply is lost',
    async run(trial: Trial): Promise<void> {
      await warmUp(trial)
      await loseEachReply(trial)

      // The last reply that can be lost is that of write() itself, when the worker dies before it commits.
      produceMore(trial)
      const owner = await trial.owner()
      await owner.write(await trial.prepare(owner))
      await trial.giveUp()
      await trial.deliver()
      await trial.verify('After a crash between a write and its commit')
    },
  },
  {
    id: 'abort',
    promise: 'ends a write that is aborted, and never passes it off as done',
    async run(trial: Trial): Promise<void> {
      await warmUp(trial)
      if (trial.network.isUsed) {
        await abortWrite(trial, (hasEnded) => {
          trial.network.stall()
          return until(trial.timeoutMs, () => trial.network.swallowedRequest || hasEnded())
        })
      }
      for (const turns of [0, 2, 4, 8, 32]) {
        await abortWrite(trial, async () => {
          for (let turn = 0; turn < turns; turn++) await nextTurn()
        })
      }
    },
  },
  {
    id: 'leaks',
    promise: 'leaves no socket, timer or file open after close()',
    async run(trial: Trial): Promise<void> {
      trial.handles.start()
      await warmUp(trial)
      const canStageOutage = trial.network.isUsed || trial.target.interrupt !== undefined
      if (canStageOutage && !trial.driver.except?.includes('outage')) await deliverThroughOutage(trial)
      await (await trial.owner()).close()
      await until(WIND_DOWN_MS, () => trial.handles.stillOpen().length === 0)
      const leaked = new Set(trial.handles.stillOpen())
      if (leaked.size > 0) fail(`After close(), the sink still holds ${[...leaked].join(' and ')}`)
    },
  },
]
