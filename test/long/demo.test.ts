import { chmodSync, mkdirSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { run } from '../../dev/services/run.ts'
import { scratch } from '../../dev/services/scratch.ts'

t.test('the demo runs to its end and leaves nothing behind', async (t) => {
  // Everything that the demo starts has this folder on its command line.
  const { path: parent, remove } = scratch('demo-test')
  t.teardown(remove)
  const temporary = join(parent, 'tmp')
  chmodSync(parent, 0o755)
  mkdirSync(temporary)
  const entry = process.env.PENSTOCK_BUILT ? ['--import=./dev/typescript.mjs', 'dev/main.ts'] : ['dev/launch.mjs']
  const output = await run(process.execPath, [...entry, 'demo'], { env: { ...process.env, TMPDIR: temporary } })

  t.match(output, 'Killed the worker with SIGKILL')
  t.match(output, /public\.transfers: [1-9][\d,]+ rows, equal/)
  t.match(output, /The copy equals the source\.\s+A reader checked [1-9]\d+ states, and 0 were torn\./)
  t.notMatch(await run('ps', ['-A', '-ww', '-o', 'args=']), temporary, 'no process is left')
  t.strictSame(
    readdirSync(temporary).filter((name) => name.startsWith('penstock')),
    [],
    'no data is left',
  )
})
