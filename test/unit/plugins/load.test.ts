import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { basename, dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import t from 'tap'
import { loadPlugins } from '../../../runtime/plugins/load.ts'
import { Decimal } from '../../../sdk/index.ts'

/** Outside the checkout, where `penstock/sdk` cannot resolve by itself. */
function folderOf(t, files) {
  const root = mkdtempSync(join(tmpdir(), 'penstock plugins #'))
  t.teardown(() => rmSync(root, { recursive: true }))
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true })
    writeFileSync(join(root, path), typeof content === 'string' ? content : JSON.stringify(content))
  }
  return root
}

const definition = (name, rest = '') =>
  `sdk.defineTransform({ name: '${name}', config: sdk.defineConfig({}), create: () => sdk.Decimal, ${rest} })`
const esm = (name, rest?) => `import * as sdk from 'penstock/sdk'\nexport default ${definition(name, rest)}`
const cjs = (name) => `const sdk = require('penstock/sdk')\nmodule.exports = ${definition(name)}`

async function load(pluginPath, { builtIn = [], timeoutMs = undefined } = {}) {
  const lines = []
  const at = (level) => (fields, message) => lines.push({ level, message, ...fields })
  const log = { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') }
  const registry = await loadPlugins(builtIn, pluginPath, log, timeoutMs)
  const versions = Object.fromEntries(registry.all().map(({ definition, version }) => [definition.name, version]))
  const failures = lines.filter((line) => line.message === 'A plugin failed to load')
  return { registry, lines, versions, reasons: Object.fromEntries(failures.map((f) => [basename(f.path), f.reason])) }
}

t.test('a folder of plugins of every shape', async (t) => {
  const root = folderOf(t, {
    'file.mjs': esm('EsmFile', "version: '9.0.0'"),
    'file.cjs': cjs('CommonFile'),
    'folder/index.js': cjs('BareFolder'),
    'list/package.json': `\uFEFF${JSON.stringify({ version: '1.2.3', type: 'module', exports: { '.': { types: './x.d.ts', import: './lib/a.mjs' } } })}\r\n`,
    'list/lib/a.mjs': `import * as sdk from 'penstock/sdk'\nexport default [${definition('First')}, ${definition('Second')}]`,
    'list/node_modules/penstock/package.json': { exports: { './sdk': './sdk.js' } },
    'list/node_modules/penstock/sdk.js': 'throw new Error("another copy")',
    'compiled/package.json': { version: '2.0.0', main: 'lib/main' },
    'compiled/lib/main.js': `exports.__esModule = true\nconst sdk = require('penstock/sdk')\nexports.default = ${definition('Compiled')}`,
    'package.json': { main: 'index.js', dependencies: { '@acme/installed': '3.0.0' } },
    'node_modules/@acme/installed/package.json': { version: '3.0.0', peerDependencies: { penstock: '*' } },
    'node_modules/@acme/installed/index.js': cjs('Installed'),
    'node_modules/library/package.json': {},
    'node_modules/library/index.js': 'throw new Error("not a plugin")',
    'README.md': 'Notes',
    'uber.jar': '',
    'confluent-jdbc/lib/jdbc.jar': '',
  })
  symlinkSync(join(root, 'list'), join(root, 'same-list'))
  const { registry, versions, lines } = await load([root, join(root, 'compiled'), join(root, 'file.mjs')])

  t.strictSame(versions, {
    Compiled: '2.0.0',
    CommonFile: 'unknown',
    EsmFile: '9.0.0',
    BareFolder: 'unknown',
    First: '1.2.3',
    Second: '1.2.3',
    Installed: '3.0.0',
  })
  for (const { definition } of registry.all()) {
    t.equal(definition.create({}), Decimal, `${definition.name} has the worker's own SDK`)
  }
  t.same(
    lines.filter(({ level }) => level !== 'info'),
    [],
  )
  t.same(lines.find((line) => line.java).java, ['confluent-jdbc', 'uber.jar'])
})

t.test('a plugin that fails to load is reported, and harms no other', async (t) => {
  const root = folderOf(t, {
    'throws.mjs': 'throw new Error("No licence")',
    'syntax.cjs': 'module.exports = {',
    'imports.mjs': 'import "not-installed"',
    'exits.cjs': 'process.exit(3)',
    'rejects.mjs': `${esm('Rejects')}\nPromise.reject(new Error('Stray'))`,
    'other.mjs': 'export default { hello: 1 }',
    'aliases.mjs': esm('Aliases', 'aliases: 5'),
    'source.ts': '',
    'unbuilt/package.json': { exports: './dist/index.js' },
    'manifest/package.json': '{ "name": ',
    'works.mjs': esm('Works'),
  })
  const empty = folderOf(t, {})
  const { versions, reasons, lines } = await load([join(root, 'nowhere'), root, empty])
  t.same(Object.keys(versions), ['Works'])
  t.match(reasons, {
    nowhere: /no such file or directory/,
    'throws.mjs': /No licence\n +at .*throws\.mjs:1/,
    'syntax.cjs': /SyntaxError/,
    'imports.mjs': /Cannot find package 'not-installed'/,
    'exits.cjs': /process\.exit\(3\)/,
    'rejects.mjs': /Stray/,
    'other.mjs': /default export must be/,
    'aliases.mjs': /must be a list of strings/,
    'source.ts': /must be compiled/,
    unbuilt: /dist\/index\.js, is missing/,
    manifest: /package\.json cannot be read/,
  })
  t.match(lines.find(({ level }) => level === 'warn').path, empty)
})

t.test('nor does one that hangs', async (t) => {
  const root = folderOf(t, {
    'spins.cjs': 'for (;;);',
    'waits.mjs': 'await new Promise(() => setInterval(() => {}, 1000))',
  })
  const builtIn = [new URL('../../../converters/index.ts', import.meta.url).href]
  const { registry, reasons } = await load([root], { builtIn, timeoutMs: 4000 })
  t.match(reasons, { 'spins.cjs': /did not finish loading/, 'waits.mjs': /did not finish loading/ })
  t.ok(registry.find('converter', 'JsonConverter'))
})

t.test('the first plugin keeps a name, and a clash is reported', async (t) => {
  const root = folderOf(t, {
    'built-in/a.mjs': esm('org.example.Mask'),
    'path/1.mjs': esm('Route'),
    'path/2.mjs': esm('Reroute', "aliases: ['Route']"),
    'path/3.mjs': esm('org.example.Mask'),
    'path/4.mjs': esm('com.acme.Mask'),
  })
  const builtIn = [pathToFileURL(join(root, 'built-in/a.mjs')).href]
  const { registry, versions, lines } = await load([join(root, 'path')], { builtIn })
  t.same(Object.keys(versions), ['org.example.Mask', 'Route', 'com.acme.Mask'])
  t.ok(registry.find('transform', 'org.example.Mask').builtIn)
  t.match(
    lines.filter(({ level }) => level !== 'info'),
    [
      { level: 'error', plugin: 'Reroute', takenBy: /1\.mjs$/ },
      { level: 'error', module: /3\.mjs$/, takenBy: 'built-in org.example.Mask' },
      { level: 'warn', plugin: 'com.acme.Mask', shortName: 'Mask' },
    ],
  )
})
