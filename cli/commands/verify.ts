import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { Comparison } from '../../connectors/postgres/verify/comparison.ts'
import { LiveVerifier } from '../../connectors/postgres/verify/live.ts'
import type { Mirror, Sessions } from '../../connectors/postgres/verify/marks.ts'
import { byLikeName } from '../../connectors/postgres/verify/pairing.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { listTables } from '../../connectors/postgres/verify/tables.ts'
import { isEqual, judge, lacksTable, type Verdict } from '../../connectors/postgres/verify/verdict.ts'
import { FatalError } from '../../sdk/index.ts'
import { chooseTables, EXIT_DIFFERENT, fullSpeed, printVerdict } from '../mirror/comparing.ts'
import { inDatabase, wholeNumber } from '../mirror/databases.ts'
import { progress } from '../mirror/progress.ts'
import { isQuickToRefill, refill } from '../mirror/refill.ts'
import { SinkConnector, type MirrorOptions } from '../mirror/sink-connector.ts'

export interface VerifyOptions extends Omit<MirrorOptions, 'connector'> {
  readonly copy: string
  readonly connector?: string
  readonly repair?: boolean
  readonly limit: string
}

interface Request {
  readonly wanted: readonly string[]
  readonly limit: number
  readonly sessions: Sessions
}

/** Compares the two as they are now. */
async function verifyAtRest({ wanted, limit, sessions }: Request, sink: SinkConnector | undefined): Promise<Verdict[]> {
  const { source, copy } = sessions
  const usual = (await sink?.pairing(source.database, copy)) ?? byLikeName
  await Promise.all([source.begin(), copy.begin()])
  const [{ tables, pairing }, copies] = await Promise.all([chooseTables(source, wanted, usual), listTables(copy)])
  const verdicts: Verdict[] = []
  for (const table of tables) {
    const copied = pairing(table, copies)
    const comparison = copied && new Comparison({ session: source, table }, { session: copy, table: copied })
    const verdict = comparison
      ? await judge(comparison, await comparison.sum(null, fullSpeed), limit)
      : lacksTable(table)
    printVerdict(verdict)
    verdicts.push(verdict)
  }
  if (sink && !verdicts.every(isEqual)) {
    console.error(
      `${sink.name} was not made by penstock setup, so changes that are still on their way count as differences.`,
    )
  }
  return verdicts
}

/** Rows are written straight to the copy. A table or a column that it lacks comes through the stream. */
async function repair(verifier: LiveVerifier, mirror: Mirror, source: Session, verdict: Verdict): Promise<Verdict> {
  const table = verdict.source
  if (verdict.flaws.length === 0) await verifier.repair(table)
  else if (await isQuickToRefill(source, table)) await refill(mirror, source, table)
  else progress.print(`${fullName(table)} must be sent whole, and is large. Run penstock resync with --lock-writers.`)
  for await (const again of verifier.verify([table])) {
    printVerdict(again, 'After the repair, ')
    return again
  }
  return verdict
}

async function verifyLive(request: Request, sink: SinkConnector, mirror: Mirror, repairs: boolean): Promise<Verdict[]> {
  const { source, copy } = request.sessions
  await sink.requireRunning()
  const { tables, pairing } = await chooseTables(
    source,
    request.wanted,
    await sink.pairing(source.database, copy),
    mirror,
  )
  return LiveVerifier.use(mirror, { pairing, pace: fullSpeed, limit: request.limit }, async (verifier) => {
    const verdicts: Verdict[] = []
    for await (const verdict of verifier.verify(tables)) {
      printVerdict(verdict)
      verdicts.push(verdict)
    }
    for (const [index, verdict] of verdicts.entries()) {
      if (repairs && !isEqual(verdict)) verdicts[index] = await repair(verifier, mirror, source, verdict)
    }
    return verdicts
  })
}

export async function verify(wanted: readonly string[], options: VerifyOptions): Promise<void> {
  const { connector, repair: repairs = false } = options
  const limit = wholeNumber(options.limit, '--limit')
  if (repairs && connector === undefined) throw new FatalError('--repair needs --connector, to keep in step with it.')
  const sink = connector === undefined ? undefined : await SinkConnector.find({ ...options, connector })
  const isLive = repairs || sink?.setting('mirror.prefix') !== undefined
  const mirror = isLive ? sink?.mirror({ ...options, connector: sink.name }) : undefined
  const verdicts = await inDatabase(options.source, 'source', (source) =>
    inDatabase(options.copy, 'copy', (copy) => {
      const request = { wanted, limit, sessions: { source, copy } }
      return sink && mirror ? verifyLive(request, sink, mirror, repairs) : verifyAtRest(request, sink)
    }),
  )
  const differing = verdicts.filter((verdict) => !isEqual(verdict)).length
  progress.print('')
  progress.print(
    differing === 0 ? 'The copy equals the source.' : `Tables that differ: ${differing} of ${verdicts.length}`,
  )
  if (differing > 0) process.exitCode = EXIT_DIFFERENT
}
