import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { cached } from '../../../dev/services/cache.ts'
import { startTimeOf } from '../../../dev/services/processes.ts'
import { tool } from '../../../dev/services/tools.ts'
import { until } from '../../support/wait.ts'

process.env.PENSTOCK_CACHE = t.testdir()

/** Runs module code in another process, and returns that and the first line it prints. */
async function elsewhere(code: string) {
  const args = ['--import=./dev/typescript.mjs', '--input-type=module', '-e', `setInterval(() => {}, 1000); ${code}`]
  const child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'inherit'] })
  const [output] = await once(child.stdout, 'data')
  return { child, printed: JSON.parse(output) }
}

t.test('a server and its folder do not outlive an owner that is killed', async (t) => {
  const { child, printed } = await elsewhere(`
    const { startServer } = await import('./dev/services/server.ts')
    const start = (site) => site.launch({ name: 'sleep', program: 'sleep', args: ['600'], ready: () => true })
    const { daemons, directory } = await startServer('sleep', { start })
    console.log(JSON.stringify({ pid: daemons[0].pid, directory }))`)
  t.ok(startTimeOf(printed.pid) && existsSync(printed.directory))
  child.kill('SIGKILL')
  await t.resolves(until(() => !startTimeOf(printed.pid) && !existsSync(printed.directory)))
})

t.test('a download that is cut short is waited for, thrown away and done again, once', async (t) => {
  const { child } = await elsewhere(`
    const { cached } = await import('./dev/services/cache.ts')
    const { mkdirSync } = await import('node:fs')
    await cached('jars', 1, (folder) => new Promise(() => {
      mkdirSync(folder + '/half', { recursive: true })
      console.log(true)
    }))`)
  let fills = 0
  const fill = async (folder: string) => {
    fills++
    t.ok(child.killed, 'not while the other process is at it')
    mkdirSync(folder)
    writeFileSync(join(folder, 'whole'), '')
  }
  const logged = t.capture(console, 'error')
  const both = Promise.all([cached('jars', 1, fill), cached('jars', 1, fill)])
  await until(() => logged.calls.length >= 2)
  child.kill('SIGKILL')
  const [folder] = await both
  t.equal(fills, 1)
  t.strictSame(readdirSync(folder), ['.complete', 'whole'])
})

t.test('a tool that cannot be had is named, with what to do', async (t) => {
  t.intercept(process, 'env', { value: { ...process.env, PATH: '' } })
  await t.rejects(tool({ program: 'initdb', conda: ['postgresql'] }), /initdb is missing.*micromamba.*postgresql/)
})
