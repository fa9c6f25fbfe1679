import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createWriteStream, existsSync, mkdirSync, readdirSync, readFileSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { parseArgs } from 'node:util'
import { lastWill } from '../services/last-will.ts'
import { step } from '../services/progress.ts'
import { run } from '../services/run.ts'
import { loadServer, serverNames, startServer, type Server } from '../services/server.ts'
import { addressesVariable, defaultServers, sharedAddress } from '../services/shared.ts'
import { TapReport } from './report.ts'

/** The slow folders come first, so that the quick ones fill the gaps at the end. */
const usualFolders = ['test/crash', 'test/integration', 'test/compat', 'test/unit']
const fullOutput = '.cache/test.tap'
const tapProgram = 'node_modules/.bin/tap'
const tapTestClass = 'node_modules/@tapjs/test/test-built/dist/esm/index.js'

/** `npm test [-- --long] [--grep PATTERN] [files and folders]` */
export default async function test(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { long: { type: 'boolean' }, grep: { type: 'string' }, jobs: { type: 'string' } },
  })
  const whole = positionals.length === 0
  const paths = whole ? (values.long ? ['test/long'] : usualFolders).filter(existsSync) : positionals
  const files = paths.flatMap(testFiles)
  if (files.length === 0) throw new Error(`There are no test files in: ${paths.join(', ') || 'test/long'}`)

  await prepareTap()
  if (whole) await downloadServers()
  const needsServers = files.some((file) => !file.startsWith(join('test', 'unit')))
  const started = await startMissing(needsServers ? defaultServers : [])
  const tapArgs = [
    ...(values.long ? ['--timeout=3600', '--jobs=1'] : []),
    ...(values.jobs ? [`--jobs=${values.jobs}`] : []),
    ...(values.grep ? [`--grep=${values.grep}`] : []),
  ]
  const { passed, failed } = await runTap([...tapArgs, ...files], started)
  await Promise.all([...started.values()].map((server) => server.close()))

  if (failed > 0) console.log(`The full output is in ${fullOutput}`)
  console.log(`${passed} passed, ${failed} failed`)
  return failed > 0 ? 1 : 0
}

function testFiles(path: string): string[] {
  if (!existsSync(path)) throw new Error(`There is no test file or folder named ${path}`)
  if (!statSync(path).isDirectory()) return [path]
  const names = readdirSync(path, { recursive: true, encoding: 'utf8' })
  return names
    .filter((name) => name.endsWith('.test.ts'))
    .map((name) => join(path, name))
    .sort()
}

/**
 * tap is installed with its TypeScript plugin built in, which .taprc turns off. `tap run` would rebuild it too, but
 * only after it has chosen the loaders for that run's tests.
 */
async function prepareTap(): Promise<void> {
  if (!readFileSync(tapTestClass, 'utf8').includes('@tapjs/typescript')) return
  await step('Preparing tap', () => run(tapProgram, ['build']))
}

/** Downloads up front, where progress shows and no test's clock runs. A server that is missing fails its own tests. */
async function downloadServers(): Promise<void> {
  for (const name of serverNames()) {
    const definition = await loadServer(name)
    await definition.install?.().catch((error: unknown) => console.error(`Cannot get ${name}. ${String(error)}`))
  }
}

async function startMissing(names: readonly string[]): Promise<Map<string, Server>> {
  const start = async (name: string): Promise<[string, Server]> => {
    const definition = await loadServer(name)
    await definition.install?.()
    return [name, await step(`Starting ${name}`, () => startServer(name, definition))]
  }
  return new Map(await Promise.all(names.filter((name) => !sharedAddress(name)).map(start)))
}

async function runTap(args: string[], servers: Map<string, Server>): Promise<TapReport> {
  const addresses = Object.fromEntries([...servers].map(([name, { address }]) => [name, address]))
  const tap = spawn(tapProgram, ['run', '--reporter=tap', ...args], {
    detached: true,
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { ...process.env, PENSTOCK_BUILT: '1', [addressesVariable]: JSON.stringify(addresses) },
  })
  const will = lastWill('kill -s KILL -- "-$1"', String(tap.pid))
  const report = new TapReport()
  mkdirSync('.cache', { recursive: true })
  tap.stdout.pipe(createWriteStream(fullOutput))
  createInterface({ input: tap.stdout }).on('line', (line) => {
    if (report.read(line)) console.log(line)
  })
  await once(tap, 'close')
  will.revoke()
  // A run that broke off, or that checked nothing, has not passed.
  if (tap.exitCode !== 0 || report.passed === 0) report.failed = Math.max(report.failed, 1)
  return report
}
