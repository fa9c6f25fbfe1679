import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { fingerprint, withConnection } from '../services/database.ts'
import { Auditor, tables, Teller } from './bank.ts'
import { Board } from './board.ts'
import { startPipeline, type Pipeline } from './pipeline.ts'

const busyMs = 7000
const downMs = 3000

/** `npm run demo [-- --keep]` */
export default async function demo(args: string[]): Promise<number> {
  const { keep } = parseArgs({ args, options: { keep: { type: 'boolean' } } }).values
  const pipeline = await startPipeline()
  console.log(`Watch it in the console: ${pipeline.worker.url}/console\n`)
  const auditor = await transferThroughCrash(pipeline)
  const equal = await compare(pipeline)
  const verdict = equal ? 'The copy equals the source.' : 'THE COPY DIFFERS FROM THE SOURCE.'
  console.log(`\n${verdict} A reader checked ${auditor.checked} states, and ${auditor.torn} were torn.`)
  if (keep) await keepRunning(pipeline)
  await pipeline.close()
  console.log('Everything has been stopped.')
  return equal && auditor.torn === 0 ? 0 : 1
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
    await sleep(busyMs)
    closingTime.abort()
    await transferring
    await pipeline.until(() => auditor.applied >= teller.made, 'the last transfer')
    finished.abort()
  }

  await Promise.all([story(), transferring, auditing])
  board.close('The transfers have stopped and the copy has caught up.\n')
  return auditor
}

async function compare({ sourceUrl, copyUrl }: Pipeline): Promise<boolean> {
  let equal = true
  for (const table of tables) {
    const source = await withConnection(sourceUrl, (client) => fingerprint(client, table))
    const copy = await withConnection(copyUrl, (client) => fingerprint(client, table))
    console.log(`${table.padEnd(10)} source: ${source}\n${''.padEnd(10)} copy:   ${copy}`)
    equal &&= source === copy
  }
  return equal
}

async function keepRunning({ worker, sourceUrl, copyUrl, bootstrap }: Pipeline): Promise<void> {
  const interrupted = new AbortController()
  process.on('SIGINT', () => interrupted.abort())
  console.log(`
Still running, with ten transfers a second. Ctrl-C stops everything.
  Console ${worker.url}/console
  Status  curl ${worker.url}/connectors/bank/status
  Source  psql ${sourceUrl}
  Copy    psql ${copyUrl}
  Kafka   ${bootstrap}`)
  await withConnection(sourceUrl, (source) => new Teller().work(source, 100, interrupted.signal))
}
