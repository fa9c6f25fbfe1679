#!/usr/bin/env node
import { Argument, Command } from 'commander'
import { VERSION } from '../runtime/version.ts'
import { faultKind, toFault } from '../sdk/faults.ts'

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
  .requiredOption('--from <url>', 'the REST API of the cluster that runs them now')
  .requiredOption('--to <url>', 'the REST API of the Penstock cluster')
  .option('--all', 'move every sink that can be moved')
  .action(async (names: string[], options: { from: string; to: string; all?: boolean }) =>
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
