import { pathOf } from '../../api/overview.ts'
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { addressOf, type Session } from '../../connectors/postgres/verify/session.ts'
import { listTables } from '../../connectors/postgres/verify/tables.ts'
import { mirroredTables } from '../../connectors/postgres/verify/live.ts'
import type { Health } from '../../runtime/health/contract.ts'
import { FatalError, type RawConfig } from '../../sdk/index.ts'
import { ConnectClient, type Remote, type RemoteConnector } from '../connect-client.ts'
import * as configs from '../doctor/configs.ts'
import { copyFindings } from '../doctor/copy-state.ts'
import { columnFindings, lackedObjects, lossFindings, serverFindings } from '../doctor/databases.ts'
import { error, printFindings, someOf, warning, type Finding } from '../doctor/finding.ts'
import * as state from '../doctor/source-state.ts'
import { inDatabase } from '../mirror/databases.ts'
import { progress } from '../mirror/progress.ts'
import { SinkConnector } from '../mirror/sink-connector.ts'
import { pipelineFor } from '../setup/configs.ts'
import { survey, type Survey, type SurveyedTable } from '../setup/survey.ts'

const EXIT_ERRORS = 2

const SKIP_ROW =
  'It cannot read a row. Set event.processing.failure.handling.mode and ' +
  'event.converting.failure.handling.mode to warn until it has caught up, set them back, and run penstock verify --repair.'

export interface DoctorOptions extends Remote {
  readonly connector: string
  readonly debezium?: string
  readonly sourceConnector?: string
  readonly source?: string
  readonly copy?: string
}

/** The source that is named, or else the one whose topic prefix the sink reads. */
async function findSource(
  java: ConnectClient,
  named: string | undefined,
  topics: readonly string[],
): Promise<RemoteConnector> {
  const feeds = ({ info }: RemoteConnector): boolean =>
    named === undefined
      ? topics.some((topic) => topic.startsWith(`${configs.settingOf(info.config, 'topic.prefix', '\0')}.`))
      : info.name === named
  const [found, ...others] = (await java.connectors()).filter(feeds)
  if (found && others.length === 0) return found
  throw new FatalError(
    named === undefined
      ? `Cannot tell which connector at ${java.url} feeds the sink. Name it with --source-connector.`
      : `${java.url} has no connector ${named}.`,
  )
}

async function debeziumFindings(
  java: ConnectClient,
  { info, status }: RemoteConnector,
  sink: RawConfig,
): Promise<Finding[]> {
  const plugins = await java.call<{ class: string; version?: string }[]>('GET', '/connector-plugins')
  const version = plugins.find(
    (plugin) => configs.kindOf({ 'connector.class': plugin.class }) === configs.kindOf(info.config),
  )?.version
  const idle = [status.connector, ...status.tasks].find(({ state }) => state !== 'RUNNING')
  const trace = status.tasks
    .find((task) => task.trace)
    ?.trace?.match(/^\S.*/gm)
    ?.at(-1)
  const isUnparsed = status.tasks.some((task) =>
    /Error while processing event|Failed to properly convert/.test(task.trace ?? ''),
  )
  progress.print(`Checked the source ${info.name}, on Debezium ${version ?? 'of an unknown version'}.`)
  return [
    ...error(
      idle !== undefined,
      `The source ${info.name} is ${idle?.state ?? ''}. ${trace ?? ''}`.trim(),
      isUnparsed ? SKIP_ROW : 'Mend the cause, and restart or resume it.',
    ),
    ...configs.sourceFindings(info.config),
    ...configs.pairFindings(info.config, sink),
    ...(version === undefined ? [] : configs.versionFindings(info.config, version)),
  ]
}

async function healthFindings({ client, name }: SinkConnector): Promise<Finding[]> {
  const { health } = await client.call<{ health: Health }>('GET', `${pathOf(name)}/progress`)
  return health.reasons.flatMap(({ level, cause, cure }) => (level === 'down' ? error : warning)(true, cause, cure))
}

/** Also gives the source as far as it is captured. */
async function inspectSource(
  source: Session,
  prefix: string | undefined,
  config: RawConfig | undefined,
): Promise<[Finding[], Survey]> {
  const all = await survey(source, null)
  const ours = prefix === undefined ? undefined : pipelineFor(prefix, true).slot
  const [slot, publication] = config ? [state.slotName(config), state.publicationName(config)] : [ours, ours]
  const mirrored =
    prefix === undefined ? undefined : new Set((await mirroredTables({ prefix }, source)).map(({ oid }) => oid))
  const captured =
    publication === undefined || mirrored
      ? all.tables
      : await state.capturedTables(source, all, publication, config ?? {})
  const tables = captured.filter(({ oid }) => mirrored?.has(oid) ?? true)
  const found = slot === undefined ? undefined : await state.readSlot(source, slot)
  progress.print(
    `Checked ${tables.length} tables of the source${found ? `, whose slot is ${state.megabytes(found.lag)} behind` : ''}.`,
  )
  const findings = [
    ...(prefix === undefined ? [] : [...serverFindings(all), ...(await state.mirrorFindings(source, prefix, all))]),
    ...(slot === undefined ? [] : state.slotFindings(slot, found)),
    ...(publication === undefined
      ? []
      : await state.publicationFindings(source, publication, tables, prefix !== undefined)),
    ...state.tableFindings(tables, config),
  ]
  return [findings, { ...all, tables }]
}

async function inspectCopy(copy: Session, sink: SinkConnector, source: Survey | undefined): Promise<Finding[]> {
  const [all, copies] = [await survey(copy, null), await listTables(copy)]
  const pairing = await sink.pairing(source?.database ?? '', copy)
  const copiedOid = (table: SurveyedTable): number | undefined => pairing(table, copies)?.oid
  const tables = source ? copies.filter(({ oid }) => source.tables.some((table) => copiedOid(table) === oid)) : copies
  const url = sink.setting('connection.url') ?? ''
  const user = [
    url.includes('${') ? undefined : addressOf(url).user,
    sink.setting('connection.user'),
    sink.setting('connection.username'),
  ].find((name) => name !== undefined && !name.includes('${'))
  const followsDdl = sink.setting('mirror.prefix') !== undefined
  progress.print(`Checked ${tables.length} tables of the copy.`)
  const findings = await copyFindings(copy, tables, { user: user ?? all.user.name, version: all.version, followsDdl })
  if (!source) return findings
  const absent = source.tables.filter((table) => copiedOid(table) === undefined).map(fullName)
  return [
    ...findings,
    ...error(
      followsDdl && absent.length > 0,
      `The copy lacks ${someOf(absent)}.`,
      'If the sink is not just behind, run penstock verify --repair.',
    ),
    ...columnFindings(source, (table) => all.tables.find(({ oid }) => oid === copiedOid(table)), followsDdl),
    ...lackedObjects(source, all),
  ]
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const sink = await SinkConnector.find(options)
  const topics = await sink.client.call<configs.Topic[]>('GET', `${pathOf(sink.name)}/topics/settings`)
  const findings = [
    ...(await healthFindings(sink)),
    ...configs.sinkFindings(sink.config),
    ...configs.topicFindings(topics, sink.config),
  ]
  progress.print(
    `Checked the sink ${sink.name}, and its topics: ${someOf(topics.map(({ name }) => name)) || 'none yet'}.`,
  )

  let config: RawConfig | undefined
  if (options.debezium === undefined) {
    progress.print("Not checked, for want of --debezium: the source's config and Debezium's version.")
  } else {
    const java = new ConnectClient(options.debezium, '--debezium')
    const read = [
      ...topics.map(({ name }) => name),
      ...configs.listOf(sink.config, 'topics'),
      sink.setting('transaction.topic') ?? '',
    ]
    const debezium = await findSource(java, options.sourceConnector, read)
    config = debezium.info.config
    findings.push(...(await debeziumFindings(java, debezium, sink.config)))
  }

  let source: Survey | undefined
  if (options.source === undefined) {
    progress.print("Not checked, for want of --source: a Postgres source's slot and tables.")
  } else {
    const [found, captured] = await inDatabase(options.source, 'source', (session) =>
      inspectSource(session, sink.setting('mirror.prefix'), config),
    )
    source = captured
    findings.push(...found, ...lossFindings(captured, config, sink.config))
  }

  if (options.copy === undefined)
    progress.print("Not checked, for want of --copy: the copy's tables, triggers and grants.")
  else findings.push(...(await inDatabase(options.copy, 'copy', (session) => inspectCopy(session, sink, source))))

  progress.print('')
  printFindings(findings)
  const errors = findings.filter(({ level }) => level === 'error').length
  progress.print(
    findings.length === 0 ? 'Nothing is wrong.' : `Errors: ${errors}. Warnings: ${findings.length - errors}.`,
  )
  if (errors > 0) process.exitCode = EXIT_ERRORS
}
