// Fills the hooks' cache before a run. Otherwise each test file would load the compiler, which takes a second, for itself.
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { withoutTypes } from '../typescript-hooks.mjs'

const { include } = JSON.parse(readFileSync('tsconfig.json', 'utf8'))
for (const folder of [...include, 'test']) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.ts'))
  // A file that cannot be erased fails the tests that load it.
  for (const name of names) await withoutTypes(join(folder, name)).catch(() => undefined)
}
