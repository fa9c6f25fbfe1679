#!/usr/bin/env node
import { Argument, Command, Option } from 'commander'
import { VERSION } from '../runtime/version.ts'
import { faultKind, toFault } from '../sdk/faults.ts'
import type { CutoverOptions } from './commands/cutover.ts'
import type { ListOptions, ReplayOptions } from './commands/dead-letters.ts'
import type { DoctorOptions } from './commands/doctor.ts'
import type { ResyncOptions } from './commands/resync.ts'
import type { SetupOptions } from './commands/setup.ts'
import type { TopOptions } from './commands/top.ts'
import type { VerifyOptions } from './commands/verify.ts'
import type { Remote } from './connect-client.ts'

// Each command loads its own code, so that none pays for another's libraries.
const program = new Command('penstock')
  .description('A Kafka Connect sink worker that applies source transactions whole, in commit order, exactly once.')
  .version(VERSION)
  .showHelpAfterError()

program
  .command('worker')
  .description("run a worker of a cluster, which serves Kafka Connect's REST API")
  .argument('[file]', "Connect's worker properties; CONNECT_* variables override them")
  .action(async (file: string | undefined) => (await import('./commands/worker.ts')).worker(file))

program
  .command('run')
  .description("run connectors in this process alone, with no cluster topics, as Connect's standalone mode does")
  .argument('<connector...>', 'connector configs, as JSON or properties files')
  .option('-w, --worker <file>', "Connect's worker properties; CONNECT_* variables override them")
  .action(async (paths: string[], options: { worker?: string }) =>
    (await import('./commands/run.ts')).run(paths, options),
  )

program
  .command('migrate')
  .description('report which connectors of a Kafka Connect cluster can run on Penstock, and move the chosen ones')
  .argument('[connector...]', 'the sinks to move; with none, nothing is changed')
  .option('--from <url>', 'the REST API of the cluster that runs them now')
  .option('--to <url>', 'the REST API of the Penstock cluster')
  .option('--all', 'move every sink that can be moved')
  .option('--k2hb [file]', "instead, print the connector for kafka-to-hbase's K2HB_* variables, or for a file of them")
  .action(async (names: string[], options: { from?: string; to?: string; all?: boolean; k2hb?: string | true }) =>
    (await import('./commands/migrate.ts')).migrate(names, options),
  )

program
  .command('validate')
  .description('check a connector config with no worker')
  .argument('<connector>', 'its config, as a JSON or properties file')
  .option('-w, --worker <file>', "Connect's worker properties; CONNECT_* variables override them")
  .option('--plugin-path <paths>', "replaces the worker's plugin.path")
  .option('--connect', 'also look for the topics, and open the target')
  .action(async (path: string, options: { worker?: string; pluginPath?: string; connect?: boolean }) =>
    (await import('./commands/validate.ts')).validate(path, options),
  )

program
  .command('preview')
  .description('show what a config makes of some records, without writing or committing anything')
  .argument('<connector>', 'its config, as a JSON or properties file')
  .option('-r, --records <file>', 'records as a JSON list or JSON lines; without them the topics are sampled')
  .option('-n, --limit <count>', 'how many records to sample (default: 10)')
  .option('-w, --worker <file>', "Connect's worker properties; CONNECT_* variables override them")
  .action(async (path: string, options: { records?: string; limit?: string; worker?: string }) =>
    (await import('./commands/preview.ts')).preview(path, options),
  )

/** A command that works through the REST API of a worker. */
function remoteCommand(parent: Command, name: string, description: string): Command {
  const url = new Option('--url <url>', 'any worker, with user:password@ or :token@ if it asks for them')
  return parent
    .command(name)
    .description(description)
    .addOption(url.env('PENSTOCK_URL').default('http://127.0.0.1:8083'))
}

remoteCommand(program, 'top', "show each connector's state, throughput and lag, live")
  .option('--once', 'print it once, as when the output is no terminal')
  .action(async (options: TopOptions) => (await import('./commands/top.ts')).top(options))

const deadLetters = program.command('dead-letters').description("list, show and replay a connector's dead letters")

remoteCommand(deadLetters, 'list', 'list dead letters, oldest first')
  .argument('<connector>')
  .option('--json', 'print a line of JSON for each')
  .action(async (name: string, options: ListOptions) =>
    (await import('./commands/dead-letters.ts')).list(name, options),
  )

remoteCommand(deadLetters, 'show', 'print one dead letter with its content, as JSON')
  .argument('<connector>')
  .argument('<id>', 'such as 0-17')
  .action(async (name: string, id: string, options: Remote) =>
    (await import('./commands/dead-letters.ts')).show(name, id, options),
  )

remoteCommand(deadLetters, 'replay', 'write dead letters through the connector again')
  .argument('<connector>')
  .argument('[id...]', 'each brings the rest of its source transaction')
  .option('--all', 'every one that has not been replayed')
  .option('--force', 'even where that may put an old row over a newer one')
  .action(async (name: string, ids: string[], options: ReplayOptions) =>
    (await import('./commands/dead-letters.ts')).replay(name, ids, options),
  )

remoteCommand(program, 'skip', 'skip a source transaction that will never be complete')
  .argument('<connector>')
  .argument('<transaction>', 'the id that the status names, or a record as topic:partition:offset')
  .action(async (name: string, transaction: string, options: Remote) =>
    (await import('./commands/repairs.ts')).skip(name, transaction, options),
  )

remoteCommand(program, 'rewind', 'move a stopped connector to a point in time')
  .argument('<connector>')
  .argument('<time>', 'with its zone, such as 2031-05-10T08:00:00Z, or milliseconds since the epoch')
  .action(async (name: string, time: string, options: Remote) =>
    (await import('./commands/repairs.ts')).rewind(name, time, options),
  )

const SOURCE = ['--source <url>', 'the source, as postgres://user:password@host:port/database'] as const
const COPY = ['--copy <url>', 'the copy, likewise'] as const
const CONNECTOR = ['--connector <name>', 'the sink that writes the copy'] as const
const DEBEZIUM = ['--debezium <url>', 'the REST API of the Kafka Connect worker that runs Debezium'] as const
const TIMEOUT = ['--timeout <seconds>', 'the longest wait for the sink to catch up, or for a lock', '600'] as const

remoteCommand(program, 'setup', 'write the configs and scripts that make one Postgres database a mirror of another')
  .requiredOption(...SOURCE)
  .requiredOption(...COPY)
  .requiredOption('--topic-prefix <prefix>', 'names the topic, the slot and the two connectors')
  .requiredOption('--out <folder>', 'where to write the files')
  .option(
    '--tables <table...>',
    'only these, as name or schema.name; by default all, and those that are yet to be made',
  )
  .option('--write-passwords', 'put the passwords into the configs, and not placeholders')
  .option('--allow-inexact', 'write values that Debezium may have changed, for verify --repair to mend')
  .option('--apply', 'also run the scripts, and post the configs to --debezium and --url')
  .option(...DEBEZIUM)
  .action(async (options: SetupOptions) => (await import('./commands/setup.ts')).setup(options))

remoteCommand(program, 'doctor', 'check a pipeline for what would make its copy differ, and name the cures')
  .requiredOption(...CONNECTOR)
  .option(...DEBEZIUM)
  .option('--source-connector <name>', "Debezium's connector, if the sink's topics do not tell")
  .option(...SOURCE)
  .option(...COPY)
  .addHelpText('after', '\nThe exit code is 0 if it finds no error, 2 if it does, and 1 if it could not look.')
  .action(async (options: DoctorOptions) => (await import('./commands/doctor.ts')).doctor(options))

remoteCommand(program, 'verify', 'compare a source Postgres with its copy, and name the rows that differ')
  .argument('[table...]', 'as name, schema.name or source=copy; by default all')
  .requiredOption(...SOURCE)
  .requiredOption(...COPY)
  .option(CONNECTOR[0], 'the sink that writes the copy; with a mirror, the source may then be in use')
  .option('--repair', 'mend what differs')
  .option('-n, --limit <count>', 'how many differing rows to name in each table', '20')
  .option(...TIMEOUT)
  .addHelpText(
    'after',
    '\nThe exit code is 0 if they are equal, 2 if they differ, and 1 if they could not be compared.',
  )
  .action(async (tables: string[], options: VerifyOptions) =>
    (await import('./commands/verify.ts')).verify(tables, options),
  )

remoteCommand(program, 'resync', "have a mirror's source send tables again, and wait until the copy has them")
  .argument('<table...>', 'as name or schema.name')
  .requiredOption(...SOURCE)
  .requiredOption(...CONNECTOR)
  .option('--lock-writers', 'also for a table of more than 100 MB, whose writers wait while it is read')
  .option(...TIMEOUT)
  .action(async (tables: string[], options: ResyncOptions) =>
    (await import('./commands/resync.ts')).resync(tables, options),
  )

remoteCommand(program, 'cutover', "once the source's writers have stopped, make a mirror's copy ready for them")
  .requiredOption(...SOURCE)
  .requiredOption(...COPY)
  .requiredOption(...CONNECTOR)
  .option('--quiet <seconds>', 'how long the source must go unchanged, at the least', '3')
  .option(...TIMEOUT)
  .action(async (options: CutoverOptions) => (await import('./commands/cutover.ts')).cutover(options))

program
  .command('new')
  .description('write the package of a new plugin, with its tests')
  .addArgument(new Argument('<kind>').choices(['sink', 'transform']))
  .argument('<name>', 'its folder, such as order-log')
  .action(async (kind: 'sink' | 'transform', name: string) => (await import('./commands/new.ts')).newPlugin(kind, name))

try {
  await program.parseAsync()
} catch (error) {
  const fault = toFault(error)
  const hint = fault.kind === 'fatal' && fault.hint !== undefined ? `\n${fault.hint}` : ''
  console.error(faultKind(error) === undefined ? fault.trace : fault.message + hint)
  process.exitCode = 1
}

// A plugin may have left a socket or a timer behind, which must not keep the process alive.
await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))))
process.exit()
