import { readFile } from 'node:fs/promises'
import { basename } from 'node:path'
import { fileURLToPath } from 'node:url'

/** The console's files, with their media types. */
export const CONSOLE_FILES = {
  'index.html': 'text/html',
  'main.js': 'text/javascript',
  'style.css': 'text/css',
  'icon.svg': 'image/svg+xml',
} as const

const BUNDLED_LIBRARIES = ['preact', 'uplot']

const folder = new URL('console/', import.meta.url)

async function licenceOf(library: string): Promise<string> {
  return `/*! ${library}\n${await readFile(new URL(`../../node_modules/${library}/LICENSE`, folder), 'utf8')}*/`
}

/** Makes the files from the sources. Only a checkout can do that. */
export async function bundleConsole(): Promise<Map<string, Uint8Array>> {
  const { build } = await import('esbuild')
  const { outputFiles } = await build({
    absWorkingDir: fileURLToPath(folder),
    entryPoints: ['index.html', 'main.tsx', 'style.css', 'icon.svg'],
    loader: { '.html': 'copy', '.svg': 'copy' },
    banner: { js: (await Promise.all(BUNDLED_LIBRARIES.map(licenceOf))).join('\n') },
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    outdir: 'bundle',
    write: false,
  })
  return new Map(outputFiles.map(({ path, contents }) => [basename(path), contents]))
}

/** The files that the build left beside this one, or fresh ones if this runs from the sources. */
export async function loadConsole(): Promise<Map<string, Uint8Array>> {
  if (import.meta.filename.endsWith('.ts')) return bundleConsole()
  const read = async (name: string): Promise<[string, Uint8Array]> => [name, await readFile(new URL(name, folder))]
  return new Map(await Promise.all(Object.keys(CONSOLE_FILES).map(read)))
}
