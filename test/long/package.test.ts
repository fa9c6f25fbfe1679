// Installs into a project. plugin-guide.test.ts installs globally.
import { cpSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join, relative } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import t, { type Test } from 'tap'
import { run } from '../../dev/services/run.ts'
import { scratch } from '../../dev/services/scratch.ts'
import { applyScenario, loadScenario } from '../support/fixtures.ts'
import { startWorker } from '../support/worker.ts'

const checkout = fileURLToPath(new URL('../..', import.meta.url))
const notInAClone = /^(node_modules|dist|\.git|\.cache|\.tap)$/

/** `npm test` sets variables that would point npm back at the checkout. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_local_prefix)/.test(name)),
)

const shell = (cwd: string, program: string, ...args: string[]) => run(program, args, { cwd, env })

function temporaryFolder(t: Test) {
  const folder = scratch('package')
  t.teardown(() => folder.remove())
  return folder.path
}

/** The working tree, as a clone would have it. Building there leaves the dist/ of the other tests alone. */
function cleanCopy(t: Test) {
  const copy = temporaryFolder(t)
  cpSync(checkout, copy, { recursive: true, filter: (path) => !notInAClone.test(relative(checkout, path)) })
  return copy
}

async function installAndWork(t: Test, specifier: string) {
  const project = temporaryFolder(t)
  writeFileSync(join(project, 'package.json'), '{ "private": true }')
  const output = await shell(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', specifier)
  t.notMatch(output, /EBADENGINE|deprecated/)
  const worker = await startWorker(t, { command: [join(project, 'node_modules/.bin/penstock')] })
  await applyScenario(t, worker, loadScenario('bank-separate'), 'backlog')
  t.match(await worker.call('GET', '/console/main.js'), 'No connectors yet', 'the console is in the package')
}

t.test('installed from npm pack, penstock worker does the main job', async (t) => {
  const copy = cleanCopy(t)
  symlinkSync(join(checkout, 'node_modules'), join(copy, 'node_modules'))
  await shell(copy, 'npm', 'pack')
  await installAndWork(
    t,
    join(
      copy,
      readdirSync(copy).find((file) => file.endsWith('.tgz'))!,
    ),
  )
})

t.test('installed from a git URL, penstock worker does the main job', async (t) => {
  const copy = cleanCopy(t)
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false']
  await shell(copy, 'git', 'init')
  await shell(copy, 'git', 'add', '.')
  await shell(copy, 'git', ...identity, 'commit', '--quiet', '--message=Snapshot')
  await installAndWork(t, `git+${pathToFileURL(copy)}`)
})
