import { VERSION } from '../../runtime/version.ts'
import type { RawConfig } from '../../sdk/index.ts'
import type { PluginNames } from './names.ts'

/** The text of each file, by its path in the package. */
export type Files = Readonly<Record<string, string>>

function jsonFile(content: object): string {
  return `${JSON.stringify(content, null, 2)}\n`
}

/** What `POST /connectors` takes. */
export function connectorFile(names: PluginNames, config: RawConfig): string {
  return jsonFile({ name: names.package, config })
}

/** The files that every kind of plugin has. `sdkTarball` is a path in the package. */
export function packageFiles(names: PluginNames, sdkTarball: string): Files {
  return {
    'package.json': jsonFile({
      name: names.package,
      version: '0.1.0',
      type: 'module',
      keywords: ['penstock-plugin'],
      exports: './dist/src/index.js',
      files: ['dist/src'],
      scripts: { build: 'tsc', test: 'tsc && node --test dist/test/index.test.js', prepack: 'tsc' },
      // Optional, since the worker lends its own copy and npm must not fetch another.
      peerDependencies: { penstock: `>=${VERSION}` },
      peerDependenciesMeta: { penstock: { optional: true } },
      devDependencies: { '@types/node': '^20.19.0', penstock: `file:${sdkTarball}`, typescript: '~6.0.3' },
    }),
    'tsconfig.json': jsonFile({
      compilerOptions: {
        module: 'nodenext',
        target: 'es2023',
        types: ['node'],
        rootDir: '.',
        outDir: 'dist',
        strict: true,
        rewriteRelativeImportExtensions: true,
        skipLibCheck: true,
      },
      include: ['src', 'test'],
    }),
    '.gitignore': 'node_modules\ndist\n',
    'README.md': `# ${names.package}

${names.plugin} is a plugin for Penstock.

\`\`\`sh
npm install
npm test
\`\`\`

That builds it too. To run it, add this folder to the worker's \`plugin.path\`, start the worker, and post
\`connector.json\` to \`/connectors\`.

\`${sdkTarball}\` is the Penstock that it is built and tested against. In a worker it uses that worker's own SDK.
`,
  }
}
