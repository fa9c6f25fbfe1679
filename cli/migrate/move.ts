import { setTimeout as sleep } from 'node:timers/promises'
import { pathOf, type Progress } from '../../api/overview.ts'
import { FatalError, messageOf } from '../../sdk/index.ts'
import { RemoteError, type ConnectClient, type RemoteConnector, type RemoteStatus } from '../connect-client.ts'

const POLL_MS = 200
const PATIENCE_MS = 120_000
/** Long enough for a task to meet its first records. */
const PROBATION_MS = 3000

async function waitFor(what: () => string, isDone: () => Promise<boolean>): Promise<void> {
  const deadline = Date.now() + PATIENCE_MS
  while (!(await isDone())) {
    if (Date.now() > deadline) throw new FatalError(`Gave up waiting for ${what()}.`)
    await sleep(POLL_MS)
  }
}

async function stop(name: string, from: ConnectClient): Promise<void> {
  await from.call('PUT', `${pathOf(name)}/stop`).catch((error: unknown) => {
    if (!(error instanceof RemoteError && [404, 405].includes(error.status))) throw error
    throw new FatalError(`${from.url} cannot stop a connector, which takes Kafka Connect 3.5 or later.`)
  })
  await waitFor(
    () => 'its old tasks to stop',
    async () => {
      const { connector, tasks } = await from.status(name)
      return connector.state === 'STOPPED' && tasks.length === 0
    },
  )
}

/** A task says RUNNING before it has reached its target. It reads its partitions only after that. */
async function runOnProbation(name: string, to: ConnectClient): Promise<void> {
  await to.call('PUT', `${pathOf(name)}/resume`)
  let readingSince: number | undefined
  let awaited = ''
  await waitFor(
    () => `its new tasks to run${awaited}`,
    async () => {
      const { tasks } = await to.status(name)
      const failed = tasks.find(({ state }) => state === 'FAILED')
      if (failed) throw new FatalError(`A new task has failed: ${failed.trace?.split('\n    at ')[0] ?? ''}`)
      const progress = await to.call<Progress>('GET', `${pathOf(name)}/progress`)
      const reason = progress.tasks.find(({ waiting }) => waiting)?.waiting?.reason ?? progress.unavailable[0]
      awaited = reason === undefined ? '' : ` (${reason})`
      const isRunning = tasks.length > 0 && tasks.every(({ state }) => state === 'RUNNING')
      const isReading = progress.lag !== null && progress.partitions.every(({ task }) => task !== null)
      readingSince = isRunning && isReading ? (readingSince ?? Date.now()) : undefined
      return readingSince !== undefined && Date.now() - readingSince >= PROBATION_MS
    },
  )
}

async function restore(name: string, { connector }: RemoteStatus, on: ConnectClient): Promise<void> {
  if (connector.state === 'STOPPED') return
  await on.call('PUT', `${pathOf(name)}/${connector.state === 'PAUSED' ? 'pause' : 'resume'}`)
}

/**
 * Moves a sink in the state that it is in. Both clusters use its one consumer group, so it goes on from its offsets.
 * It never runs on both, and it is deleted from the old one last; a failure before then puts it back.
 */
export async function move({ info, status }: RemoteConnector, from: ConnectClient, to: ConnectClient): Promise<void> {
  const { name, config } = info
  await to.call('POST', '/connectors', { name, config, initial_state: 'STOPPED' })
  try {
    await stop(name, from)
    if (['PAUSED', 'STOPPED'].includes(status.connector.state)) await restore(name, status, to)
    else await runOnProbation(name, to)
  } catch (error) {
    try {
      await to.call('DELETE', pathOf(name))
      await restore(name, status, from)
    } catch (secondError) {
      const advice = `Delete it on ${to.url}, then resume it on ${from.url}.`
      throw new FatalError(`${messageOf(error)} Putting it back has failed too: ${messageOf(secondError)} ${advice}`)
    }
    throw new FatalError(`${messageOf(error)} It is back on ${from.url}.`)
  }
  await from.call('DELETE', pathOf(name)).catch((error: unknown) => {
    throw new FatalError(`It runs on ${to.url}, but its stopped copy must still be deleted. ${messageOf(error)}`)
  })
}
