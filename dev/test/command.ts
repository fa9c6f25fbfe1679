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
const fullOutput = '.cache/test.tap'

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
  const paths = whole ? (values.long ? ['test/long'] : usualFolders) : positionals
  const files = paths.flatMap(testFiles)
  if (files.length === 0) throw new Error(`There are no test files in: ${paths.join(', ')}`)

  if (whole) await downloadServers()
  const lender = await ServerLender.open()
  const needsServers = files.some((file) => !file.startsWith(join('test', 'unit')))
  const addresses = (needsServers ? defaultServers : []).map(async (name) => [name, await lender.addressOf(name)])
  const env = {
    ...process.env,
    PENSTOCK_BUILT: '1',
    [addressesVariable]: JSON.stringify(Object.fromEntries(await Promise.all(addresses))),
    [lenderVariable]: lender.url,
    ...(values.grep && { TAP_GREP: values.grep }),
  }

  mkdirSync('.cache', { recursive: true })
  const output = createWriteStream(fullOutput)
  const results: FileResult[] = []
  await sideBySide(files, jobs, async (file) => {
    const result = await runFile(file, env, values.long ? 3600 : 900)
    results.push(result)
    output.write(`${headline(result)}\n${result.output}\n`)
    console.log([...result.shown, headline(result)].join('\n'))
  })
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

/** Downloads up front, where progress shows and no test's clock runs. A server that is missing fails its own tests. */
async function downloadServers(): Promise<void> {
  for (const name of serverNames()) {
    const definition = await loadServer(name)
    await definition.install?.().catch((error: unknown) => console.error(`Cannot get ${name}. ${String(error)}`))
  }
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
