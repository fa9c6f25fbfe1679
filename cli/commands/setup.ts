import { mkdir, rm, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { pathOf } from '../../api/overview.ts'
import { fullName } from '../../connectors/postgres/ddl/description.ts'
import { findSource } from '../../connectors/postgres/verify/pairing.ts'
import { addressOf, type Session } from '../../connectors/postgres/verify/session.ts'
import { listTables } from '../../connectors/postgres/verify/tables.ts'
import { FatalError, messageOf } from '../../sdk/index.ts'
import { ConnectClient, RemoteError, type Remote } from '../connect-client.ts'
import { columnFindings, lossFindings, serverFindings } from '../doctor/databases.ts'
import { printFindings } from '../doctor/finding.ts'
import { inDatabase } from '../mirror/databases.ts'
import { progress } from '../mirror/progress.ts'
import { untilLevel } from '../mirror/refill.ts'
import { SinkConnector } from '../mirror/sink-connector.ts'
import { configOf, pipelineFor, sinkSettings, sourceSettings, type Secret, type Settings } from '../setup/configs.ts'
import { copyScript, counterpart } from '../setup/copy-script.ts'
import { textOf, type Script } from '../setup/script.ts'
import { sourceScript, undoScript } from '../setup/source-script.ts'
import { survey, type Survey } from '../setup/survey.ts'

const SNAPSHOT_PATIENCE_MS = 60_000

const INEXACT: Settings = [
  ['values that Debezium may have changed are written as they come', { 'inexact.value.handling': 'coerce' }],
]

export interface SetupOptions extends Remote {
  readonly source: string
  readonly copy: string
  readonly topicPrefix: string
  readonly out: string
  readonly tables?: readonly string[]
  readonly apply?: boolean
  readonly debezium?: string
  readonly writePasswords?: boolean
  readonly allowInexact?: boolean
}

interface Connector {
  readonly name: string
  readonly settings: (secret: Secret) => Settings
}

const asItIs: Secret = (value) => value
const asPlaceholder: Secret = (value, variable) => (value === undefined ? undefined : `\${env:${variable}}`)

async function surveySource({ source: url, tables }: SetupOptions): Promise<Survey> {
  return inDatabase(url, 'source', async (source) => {
    const names = tables?.flatMap((list) => list.split(',')).filter((name) => name.trim() !== '')
    if (names?.length === 0) throw new FatalError('--tables names no table.')
    const all = await listTables(source)
    const wanted = names?.map((name) => findSource(all, name.trim()))
    const found = await survey(source, wanted ?? null)
    const unfit = wanted?.find((table) => !counterpart(found.tables, table))
    if (unfit) throw new FatalError(`${fullName(unfit)} is not logged, so Postgres cannot publish it.`)
    return found
  })
}

function report(source: Survey, copy: Survey): void {
  progress.print(`Tables of ${source.database} to mirror: ${source.tables.length}`)
  for (const table of source.tables) {
    const notes = [
      counterpart(copy.tables, table) ? 'is on the copy' : 'to be created on the copy',
      ...(table.whyFullIdentity === null ? [] : [`needs REPLICA IDENTITY FULL, as ${table.whyFullIdentity}`]),
    ]
    progress.print(`  ${fullName(table)}: ${notes.join('; ')}`)
  }
}

function explain(file: string, settings: Settings): void {
  progress.print(file)
  for (const [purpose, some] of settings) progress.print(`  ${purpose}: ${Object.keys(some).join(', ')}`)
}

async function write(folder: string, files: Readonly<Record<string, string>>, mode: number): Promise<void> {
  try {
    await mkdir(folder, { recursive: true })
    for (const [name, text] of Object.entries(files)) {
      // A file that is there would keep its mode.
      await rm(join(folder, name), { force: true })
      await writeFile(join(folder, name), text, { mode })
    }
  } catch (error) {
    throw new FatalError(`Cannot write to --out: ${messageOf(error)}`)
  }
}

/** Keys that someone has added to a connector since stay as they are. Tells whether the connector is new. */
async function post(client: ConnectClient, { name, settings }: Connector): Promise<boolean> {
  const path = `${pathOf(name)}/config`
  const earlier = await client.call<object>('GET', path).catch((error: unknown) => {
    if (!(error instanceof RemoteError) || error.status !== 404) throw error
  })
  await client.call('PUT', path, { ...earlier, ...configOf(settings(asItIs)) })
  progress.print(`${earlier ? 'Updated' : 'Created'} the connector ${name} at ${client.url}.`)
  return !earlier
}

async function run(url: string, side: 'source' | 'copy', { statements }: Script): Promise<void> {
  await inDatabase(url, side, (session) => session.run(...statements))
  progress.print(`Ran ${side}.sql.`)
}

/** Until Debezium streams, a schema change could come too early to be sent, or rename a table under its snapshot. */
async function awaitSnapshot(source: Session, java: ConnectClient, name: string, slot: string): Promise<boolean> {
  const isStreaming = `SELECT FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid
    WHERE slot_name = $1 AND query LIKE 'START_REPLICATION%'`
  for (const deadline = Date.now() + SNAPSHOT_PATIENCE_MS; Date.now() < deadline;) {
    if ((await source.select(isStreaming, slot)).length > 0) return true
    const failed = (await java.status(name).catch(() => undefined))?.tasks.find(({ state }) => state === 'FAILED')
    if (failed)
      throw new FatalError(`The connector ${name} has failed: ${failed.trace?.match(/^\S.*/gm)?.at(-1) ?? ''}`)
    progress.show('Waiting for Debezium to take its snapshot')
    await sleep(200)
  }
  progress.print('Debezium is still at its snapshot. Change no table until penstock verify has found the copy equal.')
  return false
}

/** So that whoever looks at a small copy next finds its rows, and a sink that cannot start is reported. */
async function awaitCopy(source: Session, options: SetupOptions, connector: string): Promise<void> {
  const sink = await SinkConnector.find({ ...options, connector })
  const upstream = sink.upstream({ ...options, connector, timeout: '600' })
  const isLevel = await untilLevel(upstream, source, sink, Date.now() + SNAPSHOT_PATIENCE_MS)
  progress.print(isLevel ? 'The copy has the snapshot.' : 'The copy is still being filled. penstock top shows its lag.')
}

export async function setup(options: SetupOptions): Promise<void> {
  const pipeline = pipelineFor(options.topicPrefix.trim(), options.tables === undefined)
  if (options.apply && options.debezium === undefined) {
    throw new FatalError('--apply needs --debezium, the URL of the Kafka Connect worker that is to run the source.')
  }
  const source = await surveySource(options)
  const copy = await inDatabase(options.copy, 'copy', (session) => survey(session, null))
  if (source.identity === copy.identity) throw new FatalError('--source and --copy are the same database.')

  const debezium: Connector = {
    name: `${pipeline.prefix}-source`,
    settings: (secret) => sourceSettings(source, pipeline, addressOf(options.source), secret),
  }
  const sink: Connector = {
    name: `${pipeline.prefix}-copy`,
    settings: (secret) => [
      ...sinkSettings(copy, pipeline, options.copy, secret),
      ...(options.allowInexact ? INEXACT : []),
    ],
  }
  const secret = options.writePasswords ? asItIs : asPlaceholder
  const body = ({ name, settings }: Connector): string =>
    `${JSON.stringify({ name, config: configOf(settings(secret)) }, null, 2)}\n`
  const scripts = { source: sourceScript(source, pipeline), copy: copyScript(source, copy) }
  const sql = { 'source.sql': scripts.source, 'copy.sql': scripts.copy, 'undo.sql': undoScript(pipeline) }
  const json = { 'source.json': body(debezium), 'sink.json': body(sink) }
  await write(options.out, Object.fromEntries(Object.entries(sql).map(([name, it]) => [name, textOf(it)])), 0o666)
  await write(options.out, json, options.writePasswords ? 0o600 : 0o666)

  report(source, copy)
  progress.print('')
  for (const [file, { purpose }] of Object.entries(sql)) progress.print(`${file}: ${purpose}`)
  explain('source.json', debezium.settings(secret))
  explain('sink.json', sink.settings(secret))
  progress.print('')
  const findings = [
    ...serverFindings(source),
    ...columnFindings(source, (table) => counterpart(copy.tables, table), true),
    ...lossFindings(source, configOf(debezium.settings(secret)), configOf(sink.settings(secret))),
  ]
  printFindings(findings)
  if (findings.some(({ level }) => level === 'error')) {
    throw new FatalError(
      `The files are in ${options.out}, but the copy would not be equal until those errors are mended.`,
    )
  }
  if (options.debezium === undefined || !options.apply) {
    const variables = Object.values(json)
      .join()
      .match(/(?<=\$\{env:)\w+/g)
    progress.print(
      `Nothing has been changed. Run source.sql and copy.sql of ${options.out}, and then post source.json to`,
    )
    progress.print("Debezium's worker and sink.json to Penstock's. --apply does all four.")
    if (variables)
      progress.print(`The workers need Kafka's EnvVarConfigProvider, as env, and ${variables.join(' and ')}.`)
    return
  }
  const [java, worker] = [new ConnectClient(options.debezium, '--debezium'), new ConnectClient(options.url, '--url')]
  if ((await java.kafkaClusterId()) !== (await worker.kafkaClusterId())) {
    progress.print('The two workers use different Kafka clusters, so something else must carry the topic over.')
  }
  await run(options.copy, 'copy', scripts.copy)
  await run(options.source, 'source', scripts.source)
  await post(java, debezium)
  const isNew = await post(worker, sink)
  await inDatabase(options.source, 'source', async (session) => {
    const isStreaming = await awaitSnapshot(session, java, debezium.name, pipeline.slot)
    if (isStreaming && isNew) await awaitCopy(session, options, sink.name)
  })
}
