import {
  pathOf,
  placeOf,
  replayInPages,
  type LetterPage,
  type LetterSummary,
  type ReplayAnswer,
  type ReplayResult,
} from '../../api/overview.ts'
import { UNKNOWN } from '../../runtime/health/wording.ts'
import { FatalError } from '../../sdk/index.ts'
import { ConnectClient, type Remote } from '../connect-client.ts'
import { columns, printable, printableJson } from '../terminal.ts'

const PAGE_SIZE = 1000

export interface ListOptions extends Remote {
  readonly json?: boolean
}

export interface ReplayOptions extends Remote {
  readonly all?: boolean
  readonly force?: boolean
}

const lettersOf = (connector: string): string => `${pathOf(connector)}/dead-letters`

function rowOf({ id, origin, transaction, replayed_at: replayedAt, reason }: LetterSummary): string[] {
  return [id, placeOf(origin), transaction?.id ?? UNKNOWN, replayedAt ?? 'no', reason ?? UNKNOWN]
}

export async function list(connector: string, { url, json }: ListOptions): Promise<void> {
  const client = new ConnectClient(url, '--url')
  let heading = [['ID', 'FROM', 'TRANSACTION', 'REPLAYED', 'REASON']]
  for (let from: string | null = '0-0'; from !== null; heading = []) {
    const page: LetterPage = await client.call('GET', `${lettersOf(connector)}?limit=${PAGE_SIZE}&from=${from}`)
    const letters = page.dead_letters
    const lines = json ? letters.map((letter) => printableJson(letter)) : columns([...heading, ...letters.map(rowOf)])
    if (lines.length > 0) console.log(lines.join('\n'))
    from = page.next
  }
}

export async function show(connector: string, id: string, { url }: Remote): Promise<void> {
  const path = `${lettersOf(connector)}/${encodeURIComponent(id)}`
  console.log(printableJson(await new ConnectClient(url, '--url').call('GET', path), 2))
}

export async function replay(connector: string, ids: string[], options: ReplayOptions): Promise<void> {
  const { url, all = false, force = false } = options
  if (all === ids.length > 0) throw new FatalError('Give either --all or the ids of dead letters.')
  const client = new ConnectClient(url, '--url')
  const post = (body: object): Promise<ReplayAnswer> => client.call('POST', `${lettersOf(connector)}/replay`, body)
  const left: ReplayResult[] = []
  let isEmpty = true
  for await (const results of replayInPages(all ? { all, force } : { ids, force }, post)) {
    for (const result of results) {
      isEmpty = false
      console.log(printable([result.ids.join(' '), result.outcome, result.reason ?? []].flat().join(': ')))
      if (result.outcome === 'failed' || result.outcome === 'needs-force') left.push(result)
    }
  }
  if (isEmpty) console.log('There is nothing to replay.')
  if (left.length === 0) return
  const hint = 'Check the rows of those that need force, then name them with --force.'
  throw new FatalError(
    `Dead letters not replayed: ${left.flatMap((result) => result.ids).length}`,
    left.some(({ outcome }) => outcome === 'needs-force') ? { hint } : {},
  )
}
