// `npm test -- test/compat/stored/record.ts` writes the samples that this release does not have yet.
import { existsSync, mkdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { VERSION } from '../../../runtime/version.ts'
import { KINDS, SAMPLES } from './kinds.ts'

const checkout = join(import.meta.dirname, '../../..')

mkdirSync(join(SAMPLES, VERSION), { recursive: true })
for (const [kind, { record }] of Object.entries(KINDS)) {
  const file = join(SAMPLES, VERSION, `${kind}.json`)
  await t.test(kind, async (t) => {
    if (existsSync(file)) return t.pass('has its sample')
    // Stack traces name the checkout.
    writeFileSync(file, `${JSON.stringify(await record(t), null, 1).replaceAll(checkout, '/opt/penstock')}\n`)
    t.pass(`wrote ${file}`)
  })
}
