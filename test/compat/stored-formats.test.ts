// Every release must open what any earlier one stored. If this fails, change the code and not the sample.
import { existsSync, readdirSync, readFileSync } from 'node:fs'
import { basename, join } from 'node:path'
import t from 'tap'
import { VERSION } from '../../runtime/version.ts'
import { KINDS, SAMPLES } from './stored/kinds.ts'

t.same(
  Object.keys(KINDS).filter((kind) => !existsSync(join(SAMPLES, VERSION, `${kind}.json`))),
  [],
  'this release has left its samples; if not: npm test -- test/compat/stored/record.ts',
)

for (const release of readdirSync(SAMPLES)) {
  for (const file of readdirSync(join(SAMPLES, release))) {
    const sample = JSON.parse(readFileSync(join(SAMPLES, release, file), 'utf8'))
    await t.test(`${release}: ${file}`, async (t) => KINDS[basename(file, '.json')].open(t, sample))
  }
}
