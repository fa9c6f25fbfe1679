import { setTimeout as sleep } from 'node:timers/promises'
import { byTrouble, workerTroubles, type ConnectorOverview, type Overview } from '../../api/overview.ts'
import { count, duration } from '../../runtime/health/wording.ts'
import { messageOf } from '../../sdk/index.ts'
import { ConnectClient, type Remote } from '../connect-client.ts'
import { columns, printable } from '../terminal.ts'

const REFRESH_MS = 1000
/** To the alternate screen, with no cursor and no wrapping of long lines; and back. */
const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l\x1b[?7l'
const LEAVE_SCREEN = '\x1b[?7h\x1b[?25h\x1b[?1049l'
const [HOME, CLEAR_LINE, CLEAR_BELOW] = ['\x1b[H', '\x1b[2K', '\x1b[J']

export interface TopOptions extends Remote {
  readonly once?: boolean
}

function rowOf({ name, status, progress: { health, per_second: rates, lag } }: ConnectorOverview): string[] {
  const figures = [status.tasks.length, rates.records, rates.transactions, lag?.records].map(count)
  return [name, health.level.toUpperCase(), ...figures, duration(lag?.seconds)]
}

function reasonsOf({ name, progress }: ConnectorOverview): string[] {
  return progress.health.reasons.flatMap(({ cause, since, cure }) => [
    `${name}: ${cause} (since ${since})`,
    ...cure.split('\n').map((line) => `  ${line}`),
  ])
}

async function readLines(client: ConnectClient): Promise<string[]> {
  const overview = await client.call<Overview>('GET', '/overview')
  const connectors = overview.connectors.toSorted(byTrouble)
  const heading = ['CONNECTOR', 'HEALTH', 'TASKS', 'RECORDS/S', 'TRANSACTIONS/S', 'LAG', 'DELAY']
  const table = columns([heading, ...connectors.map(rowOf)], [2, 3, 4, 5, 6])
  const remarks = [...workerTroubles(overview), ...connectors.flatMap(reasonsOf)].map(printable)
  return [
    ...(connectors.length > 0 ? table : ['There are no connectors.']),
    ...(remarks.length > 0 ? ['', ...remarks] : []),
  ]
}

function draw(lines: readonly string[]): void {
  const room = process.stdout.rows || Infinity
  const shown = lines.length > room ? [...lines.slice(0, room - 1), `${lines.length - room + 1} more lines`] : lines
  process.stdout.write(HOME + shown.map((line) => CLEAR_LINE + line).join('\n') + CLEAR_BELOW)
}

/** Resolves at q, Ctrl-C or SIGTERM. */
function quitting(): Promise<void> {
  return new Promise((resolve) => {
    process.once('SIGINT', resolve).once('SIGTERM', resolve)
    if (!process.stdin.isTTY) return
    process.stdin.setRawMode(true).on('data', (keys) => {
      if (keys.includes('q') || keys.includes('\x03')) resolve()
    })
  })
}

export async function top({ url, once }: TopOptions): Promise<void> {
  const client = new ConnectClient(url, '--url')
  let lines = await readLines(client)
  if (once || !process.stdout.isTTY) {
    console.log(lines.join('\n'))
    return
  }

  const quit = new AbortController()
  async function refresh(): Promise<void> {
    while (!quit.signal.aborted) {
      draw([`${client.url} at ${new Date().toLocaleTimeString('en-GB')}, q quits`, '', ...lines])
      await sleep(REFRESH_MS)
      lines = await readLines(client).catch((error: unknown) => [printable(messageOf(error))])
    }
  }
  process.stdout.write(ENTER_SCREEN)
  await Promise.race([quitting(), refresh()])
  quit.abort()
  process.stdout.write(LEAVE_SCREEN)
}
