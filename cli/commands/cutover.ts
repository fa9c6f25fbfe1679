import { setTimeout as sleep } from 'node:timers/promises'
import { pathOf } from '../../api/overview.ts'
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { LiveVerifier, mirroredTables } from '../../connectors/postgres/verify/live.ts'
import type { Mirror } from '../../connectors/postgres/verify/marks.ts'
import type { Session } from '../../connectors/postgres/verify/session.ts'
import { rowsOf, versionOf, type Table } from '../../connectors/postgres/verify/tables.ts'
import { isEqual, type Verdict } from '../../connectors/postgres/verify/verdict.ts'
import { FatalError } from '../../sdk/index.ts'
import { lackedObjects } from '../doctor/databases.ts'
import { chooseTables, EXIT_DIFFERENT, fullSpeed, printVerdict } from '../mirror/comparing.ts'
import { inDatabase, wholeNumber } from '../mirror/databases.ts'
import { progress } from '../mirror/progress.ts'
import { advanceSequences } from '../mirror/sequences.ts'
import { SinkConnector, type MirrorOptions } from '../mirror/sink-connector.ts'
import { survey } from '../setup/survey.ts'

const DIFFERENCES_NAMED = 20
const POLL_MS = 100

export interface CutoverOptions extends MirrorOptions {
  readonly copy: string
  readonly quiet: string
}

const WRITERS = `
  SELECT relation::int8 AS oid, pid FROM pg_locks
  WHERE mode IN ('RowExclusiveLock', 'AccessExclusiveLock') AND relation IS NOT NULL
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    AND (pid IS NULL OR pid IN (SELECT pid FROM pg_stat_activity WHERE usesysid IS NOT NULL))`

function refuse(cause: string): never {
  throw new FatalError(`The source is still being written to: ${cause}.`, {
    hint: 'Nothing has been changed. Stop the writers, and run this again.',
  })
}

/** By table, something that any committed write changes. It refuses if a write is under way. */
async function stateOf(mirror: Mirror, source: Session): Promise<Map<string, string>> {
  const tables = await mirroredTables(mirror, source)
  const refuseWriters = async (): Promise<void> => {
    for (const { oid, pid } of await source.select<{ oid: number; pid: number | null }>(WRITERS)) {
      const table = tables.find((candidate) => candidate.oid === oid)
      const writer = pid === null ? 'a prepared transaction' : `the session with pid ${pid}`
      if (table) refuse(`${writer} is changing ${fullName(table)}`)
    }
  }
  const stateOfTable = async (table: Table): Promise<string> => {
    const rows = await source.run(`SELECT count(*), sum(xmin::text::int8) FROM ${rowsOf(table)}`)
    return `${rows.join()} ${await versionOf({ session: source, table })}`
  }
  await refuseWriters()
  const states = new Map<string, string>()
  for (const table of tables.filter(({ isPartition }) => !isPartition)) {
    states.set(fullName(table), await stateOfTable(table))
  }
  await refuseWriters()
  return states
}

async function stop({ client, name }: SinkConnector): Promise<void> {
  await client.call('PUT', `${pathOf(name)}/stop`)
  for (;;) {
    const { connector, tasks } = await client.status(name)
    if (connector.state === 'STOPPED' && tasks.length === 0) return
    progress.show(`Waiting for the connector ${name} to stop`)
    await sleep(POLL_MS)
  }
}

async function handOver(
  sink: SinkConnector,
  mirror: Mirror,
  quietMs: number,
  source: Session,
  copy: Session,
): Promise<void> {
  const { tables, pairing } = await chooseTables(source, [], await sink.pairing(source.database, copy), mirror)
  const before = await stateOf(mirror, source)
  const quiet = sleep(quietMs)
  const verdicts: Verdict[] = []
  await LiveVerifier.use(mirror, { pairing, pace: fullSpeed, limit: DIFFERENCES_NAMED }, async (verifier) => {
    for await (const verdict of verifier.verify(tables)) {
      printVerdict(verdict)
      verdicts.push(verdict)
    }
  })
  await quiet
  const after = await stateOf(mirror, source)
  const changed = [...before.keys(), ...after.keys()].find((name) => before.get(name) !== after.get(name))
  if (changed !== undefined) refuse(`${changed} has changed since this command began`)
  if (!verdicts.every(isEqual)) {
    progress.print('The copy differs from the source, so nothing has been changed. Run penstock verify --repair first.')
    process.exitCode = EXIT_DIFFERENT
    return
  }
  const surveys = { source: await survey(source, tables), copy: await survey(copy, null) }
  await advanceSequences({ source, copy }, surveys, verdicts)
  await stop(sink)
  for (const { problem, cure } of lackedObjects(surveys.source, surveys.copy)) progress.print(`${problem} ${cure}`)
  progress.print('')
  progress.print(`The copy equals the source, and the connector ${sink.name} is stopped. The copy can take writes.`)
  progress.print(
    'Delete the Debezium connector and run undo.sql on the source, or its slot will keep its log for ever.',
  )
}

export async function cutover(options: CutoverOptions): Promise<void> {
  const quietMs = 1000 * wholeNumber(options.quiet, '--quiet')
  const sink = await SinkConnector.find(options)
  const mirror = sink.mirror(options)
  await sink.requireRunning()
  await inDatabase(options.source, 'source', (source) =>
    inDatabase(options.copy, 'copy', (copy) => handOver(sink, mirror, quietMs, source, copy)),
  )
}
