// The entry of `npm test`, `npm run demo`, `bench`, `torture` and `services`. It is plain JavaScript with no
// dependencies, since on a fresh clone nothing is installed yet.
import { spawnSync } from 'node:child_process'
import { existsSync, readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const commands = {
  test: { builds: true },
  demo: { builds: true },
  bench: { builds: true },
  torture: { builds: true },
  services: {},
}
const name = process.argv[2]

process.chdir(fileURLToPath(new URL('..', import.meta.url)))

if (!Object.hasOwn(commands, name)) {
  console.error(`Usage: node dev/launch.mjs ${Object.keys(commands).join('|')} [arguments]`)
  process.exit(2)
}
if (!isInstalled()) npm('Installing packages', 'ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund')
if (commands[name].builds) npm('Building', 'run', '--silent', 'build')

await import('./typescript.mjs')
await import('./main.ts')

/** Whether every package that package.json names is there, in the version that the lock file gives. */
function isInstalled() {
  const read = (file) => JSON.parse(readFileSync(file, 'utf8'))
  const { packages } = read('package-lock.json')
  return Object.keys({ ...packages[''].dependencies, ...packages[''].devDependencies }).every((dependency) => {
    const folder = `node_modules/${dependency}`
    return existsSync(`${folder}/package.json`) && read(`${folder}/package.json`).version === packages[folder].version
  })
}

function npm(title, ...args) {
  console.error(`${title}...`)
  const { status } = spawnSync('npm', args, { stdio: 'inherit' })
  if (status !== 0) process.exit(status ?? 1)
}
