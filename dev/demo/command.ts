import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { execute, withConnection } from '../services/database.ts'
import { Auditor, Teller } from './bank.ts'
import { Board } from './board.ts'
import { startPipeline, type Pipeline } from './pipeline.ts'

const busyMs = 7000
const downMs = 3000
const rename = 'ALTER TABLE transfers RENAME made_at TO booked_at'

/** `npm run demo [-- --keep]` */
export default async function demo(args: string[]): Promise<number> {
  const { keep } = parseArgs({ args, options: { keep: { type: 'boolean' } } }).values
  const pipeline = await startPipeline()
  console.log(`Watch it in the console: ${pipeline.worker.url}/console\n`)
  const auditor = await transferThroughCrash(pipeline)
  console.log(`A reader checked ${auditor.checked} states, and ${auditor.torn} were torn.`)
  if (keep) await keepRunning(pipeline)
  await pipeline.close()
  console.log('Everything has been stopped.')
  return auditor.torn === 0 ? 0 : 1
}

async function transferThroughCrash(pipeline: Pipeline): Promise<Auditor> {
  const { worker, sourceUrl, copyUrl } = pipeline
  const [teller, auditor] = [new Teller(), new Auditor()]
  const [closingTime, finished] = [new AbortController(), new AbortController()]
  const board = new Board(teller, auditor)
  const transferring = withConnection(sourceUrl, (source) => teller.work(source, 1, closingTime.signal))
  const auditing = withConnection(copyUrl, (copy) => auditor.work(copy, 5, finished.signal))

  async function story(): Promise<void> {
    await pipeline.until(() => auditor.applied > 0, 'the first transfer')
    await sleep(busyMs)
    await worker.kill()
    board.remark('Killed the worker with SIGKILL. The transfers go on.')
    await sleep(downMs)
    await worker.start()
    board.remark('Started the worker again.')
    const madeByRestart = teller.made
    await pipeline.until(() => auditor.applied >= madeByRestart, 'the worker to resume')
    await execute(sourceUrl, rename)
    board.remark(`At the source: ${rename}`)
    await pipeline.until(
      () => execute(copyUrl, 'SELECT booked_at FROM transfers LIMIT 1').then(() => true),
      'the new name',
    )
    board.remark('The copy has the new name.')
    await sleep(busyMs)
    board.close('Comparing the two while the transfers go on.')
    console.log(`${await pipeline.verify()}\n`)
    closingTime.abort()
    await transferring
    await pipeline.until(() => auditor.applied >= teller.made, 'the last transfer')
    finished.abort()
  }

  await Promise.all([story(), transferring, auditing])
  return auditor
}

async function keepRunning({ worker, sourceUrl, copyUrl, bootstrap }: Pipeline): Promise<void> {
  const interrupted = new AbortController()
  process.on('SIGINT', () => interrupted.abort())
  console.log(`
Still running, with ten transfers a second. Ctrl-C stops everything.
  Console ${worker.url}/console
  Status  curl ${worker.url}/connectors/bank-copy/status
  Source  psql ${sourceUrl}
  Copy    psql ${copyUrl}
  Kafka   ${bootstrap}`)
  await withConnection(sourceUrl, (source) => new Teller().work(source, 100, interrupted.signal))
}
