import { readFile, stat } from 'node:fs/promises'
import { join } from 'node:path'
import { messageOf } from '../../sdk/index.ts'

/** The parts of a package.json that matter here. Any of them may be of the wrong type. */
export interface Manifest {
  readonly version?: unknown
  readonly main?: unknown
  readonly exports?: unknown
  readonly keywords?: unknown
  readonly dependencies?: { readonly penstock?: unknown } | null
  readonly devDependencies?: { readonly penstock?: unknown } | null
  readonly peerDependencies?: { readonly penstock?: unknown } | null
}

export const MODULE_EXTENSIONS = ['.js', '.mjs', '.cjs']

const KEYWORD = 'penstock-plugin'
const CONDITIONS = new Set(['.', 'node', 'module-sync', 'import', 'require', 'default'])

async function isFile(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isFile() ?? false
}

/** `undefined` if the folder has no package.json. */
export async function readManifest(folder: string): Promise<Manifest | undefined> {
  const path = join(folder, 'package.json')
  if (!(await isFile(path))) return undefined
  try {
    return (JSON.parse(new TextDecoder().decode(await readFile(path))) as Manifest | null) ?? {}
  } catch (error) {
    throw new Error(`Its package.json cannot be read: ${messageOf(error)}`, { cause: error })
  }
}

/** Whether the package says that it is a plugin. A project that only installs Penstock does not. */
export function declaresPlugin({ keywords, peerDependencies, devDependencies }: Manifest): boolean {
  const hasKeyword = Array.isArray(keywords) && keywords.includes(KEYWORD)
  return hasKeyword || (peerDependencies?.penstock ?? devDependencies?.penstock) !== undefined
}

function exportedPath(exports: unknown): string | undefined {
  if (typeof exports === 'string') return exports
  if (typeof exports !== 'object' || exports === null) return undefined
  return Object.entries(exports)
    .filter(([condition]) => Array.isArray(exports) || CONDITIONS.has(condition))
    .map(([, target]) => exportedPath(target))
    .find((path) => path !== undefined)
}

/** The entry point as the manifest names it. */
export function entryName(manifest: Manifest | undefined): string {
  return exportedPath(manifest?.exports) ?? (typeof manifest?.main === 'string' ? manifest.main : 'index')
}

/** The folder's entry point, or `undefined` if there is no such file. */
export async function findEntry(folder: string, manifest: Manifest | undefined): Promise<string | undefined> {
  const named = join(folder, entryName(manifest))
  const guesses = [named, join(named, 'index')].flatMap((path) => MODULE_EXTENSIONS.map((ending) => path + ending))
  for (const candidate of [named, ...guesses]) {
    if (await isFile(candidate)) return candidate
  }
  return undefined
}
