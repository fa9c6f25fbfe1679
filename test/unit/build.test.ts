import { readdirSync, readFileSync } from 'node:fs'
import t from 'tap'

const dist = new URL('../../dist/', import.meta.url)

// The compiler ignores an `import()` in some expressions, and only the built package would show it.
t.test('the build imports no source file', async (t) => {
  const files = readdirSync(dist, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.js'))
  t.ok(files.length > 100, `${files.length} files`)
  t.same(
    files.filter((name) => /import\(['"][^'"]*\.ts['"]\)/.test(readFileSync(new URL(name, dist), 'utf8'))),
    [],
  )
})
