import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import t from 'tap'
import { settingsTable } from '../../dev/reference/markdown.ts'
import { exportedTypes, SNAPSHOT_PATH } from '../../dev/reference/sdk-types.ts'
import { REFERENCE_FOLDER, referencePages } from '../../dev/reference/settings-pages.ts'
import * as sdk from '../../sdk/index.ts'
import * as kit from '../../sdk/testing/index.ts'

t.test("the SDK's exported types", async (t) => {
  const types = exportedTypes()
  t.equal(
    types,
    readFileSync(SNAPSHOT_PATH, 'utf8'),
    'match the snapshot; if the change is meant: npm run sdk-snapshot',
  )
  const undeclared = Object.keys({ ...sdk, ...kit }).filter(
    (name) => !new RegExp(`^// export ${name}\n(type .*\n)?(function|const|class|abstract) `, 'm').test(types),
  )
  t.same(undeclared, [], 'cover every value that is exported')
  t.match(types, /^interface SchemaTraits/m, 'and the types that those are built from')
})

t.test('the settings reference is fresh; if not: npm run reference', async (t) => {
  const pages = await referencePages()
  t.same(readdirSync(REFERENCE_FOLDER).sort(), [...pages.keys()].sort())
  for (const [name, text] of pages) t.equal(readFileSync(join(REFERENCE_FOLDER, name), 'utf8'), text, name)
})

t.test('a declaration becomes a table', async (t) => {
  const { settings } = sdk.defineConfig({
    mode: sdk.oneOf(['a', 'b'], { doc: 'Either a|b, under <name> or `<x>`.', default: 'a', aliases: ['kind'] }),
    password: sdk.secret({ doc: 'Secret.' }),
    fields: sdk.list({ doc: 'Names.', default: ['x', 'y'] }),
    'header.': sdk.prefixed({ doc: 'Headers.' }),
  })
  t.same(settingsTable(settings, 'p.').split('\n').slice(2), [
    '| `p.mode` | `a`, `b` | `a` | Either a\\|b, under \\<name> or `<x>`. Also spelled `p.kind`. |',
    '| `p.password` | password | required | Secret. |',
    '| `p.fields` | list | `x,y` | Names. |',
    '| `p.header.*` | string |  | Headers. |',
  ])
})
