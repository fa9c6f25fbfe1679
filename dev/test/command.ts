import { execFileSync } from 'node:child_process'
import { createWriteStream, existsSync, mkdirSync, readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { loadServer, serverNames } from '../services/server.ts'
import { addressesVariable, defaultServers, lenderVariable } from '../services/shared.ts'
import { runFile, type FileResult } from './file.ts'
import { ServerLender } from './lender.ts'
import { sideBySide } from './side-by-side.ts'

/** The slow folders come first, so that the quick ones fill the gaps at the end. */
const usualFolders = ['test/crash', 'test/integration', 'test/compat', 'test/unit']
/** The files outside test/long ask `sized`, and do more in a long run. */
const longPaths = [
  'test/long',
  'test/crash/kills.test.ts',
  'test/integration/bank-fixtures.test.ts',
  'test/unit/transactions/recorded-streams.test.ts',
]
const fullOutput = '.cache/test.tap'
/** Most tests and their workers end before V8's eager optimising and its helper threads have paid off. */
const briefRunFlags = ['--interrupt-budget=1000000', '--single-threaded-gc', '--min-semi-space-size=8']

const isIn = (folder: string, file: string): boolean => file.startsWith(join('test', folder))

/** `npm test [-- --long] [--grep PATTERN] [--jobs N] [files and folders]` */
export default async function test(args: string[]): Promise<number> {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { long: { type: 'boolean' }, grep: { type: 'string' }, jobs: { type: 'string' } },
  })
  const jobs = values.jobs === undefined ? (values.long ? 1 : undefined) : Number(values.jobs)
  if (jobs !== undefined && !(Number.isInteger(jobs) && jobs > 0)) throw new Error('--jobs must be a number above 0')
  const whole = positionals.length === 0
  const paths = whole ? (values.long ? longPaths : usualFolders) : positionals
  const files = paths.flatMap(testFiles)
  if (files.length === 0) throw new Error(`There are no test files in: ${paths.join(', ')}`)

  execFileSync(process.execPath, ['dev/test/erase-types.mjs'], { stdio: 'inherit' })
  const lender = await ServerLender.open()
  mkdirSync('.cache', { recursive: true })
  const output = createWriteStream(fullOutput)
  const results: FileResult[] = []
  const run = async (file: string, addresses: object): Promise<void> => {
    const env = {
      ...process.env,
      PENSTOCK_BUILT: '1',
      [addressesVariable]: JSON.stringify(addresses),
      [lenderVariable]: lender.url,
      ...(values.long && { PENSTOCK_LONG: '1' }),
      ...(values.grep && { TAP_GREP: values.grep }),
    }
    const isLong = values.long || isIn('long', file)
    const result = await runFile(file, env, isLong ? 3600 : 900, isLong ? [] : briefRunFlags)
    results.push(result)
    output.write(`${headline(result)}\n${result.output}\n`)
    console.log([...result.shown, headline(result)].join('\n'))
  }

  // Unit tests use the time until the servers are up.
  const units = files.filter((file) => isIn('unit', file))
  const waiting = new Set(files)
  let areUp = false
  const [addresses] = await Promise.all([
    units.length === files.length ? {} : prepareServers(lender, whole).finally(() => (areUp = true)),
    sideBySide(units, jobs, async (file) => {
      if (!areUp && waiting.delete(file)) await run(file, {})
    }),
  ])
  await sideBySide([...waiting], jobs, (file) => run(file, addresses))
  await Promise.all([lender.close(), new Promise((resolve) => output.end(resolve))])
  return summarize(results)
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

/** Gives the addresses of the servers that most files need. */
async function prepareServers(lender: ServerLender, forAllTests: boolean): Promise<object> {
  if (forAllTests) await downloadServers()
  const addresses = defaultServers.map(async (name) => [name, await lender.addressOf(name)] as const)
  return Object.fromEntries(await Promise.all(addresses))
}

/** Downloads up front, where progress shows and no test's clock runs. A server that is missing fails its own tests. */
async function downloadServers(): Promise<void> {
  const download = async (name: string): Promise<void> => {
    const definition = await loadServer(name)
    await definition.install?.().catch((error: unknown) => console.error(`Cannot get ${name}. ${String(error)}`))
  }
  await Promise.all(serverNames().map(download))
}

function headline({ file, failed, seconds, cpuSeconds }: FileResult): string {
  return `${failed > 0 ? 'not ok' : 'ok'} - ${file} # ${seconds.toFixed(1)} s, ${cpuSeconds.toFixed(1)} s of CPU`
}

/** Prints the totals and gives the exit code. A run that checked nothing has not passed. */
function summarize(results: readonly FileResult[]): number {
  const total = (figure: 'passed' | 'failed' | 'cpuSeconds'): number =>
    results.reduce((sum, result) => sum + result[figure], 0)
  const failures = results.filter(({ failed }) => failed > 0).map(headline)
  if (failures.length > 0) console.log(['', ...failures, `The full output is in ${fullOutput}`].join('\n'))
  console.log(`${process.uptime().toFixed(0)} s in all. The files took ${total('cpuSeconds').toFixed(0)} s of CPU.`)
  console.log(`${total('passed')} passed, ${total('failed')} failed`)
  return failures.length > 0 || total('passed') === 0 ? 1 : 0
}
