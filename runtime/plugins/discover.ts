import { readdir, realpath, stat } from 'node:fs/promises'
import { basename, extname, join, resolve } from 'node:path'
import { pathToFileURL } from 'node:url'
import { messageOf } from '../../sdk/index.ts'
import { declaresPlugin, entryName, findEntry, MODULE_EXTENSIONS, readManifest, type Manifest } from './package.ts'

export interface PluginModule {
  readonly is: 'module'
  readonly path: string
  readonly moduleUrl: string
  /** The version of its package. */
  readonly version: string | undefined
}

export type Finding =
  | PluginModule
  | { readonly is: 'java'; readonly path: string }
  | { readonly is: 'broken'; readonly path: string; readonly reason: string }

async function childrenOf(folder: string): Promise<string[]> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith('.'))
  return names.sort().map((name) => join(folder, name))
}

/** Looks at each path by itself, so that one that cannot be read hides no other. */
async function lookAtEach(paths: readonly string[], look: (path: string) => Promise<Finding[]>): Promise<Finding[]> {
  const findings = paths.map((path) =>
    look(path).catch((error: unknown): Finding[] => [{ is: 'broken', path, reason: messageOf(error) }]),
  )
  return (await Promise.all(findings)).flat()
}

async function moduleAt(path: string, file: string, manifest?: Manifest): Promise<Finding[]> {
  const version = typeof manifest?.version === 'string' ? manifest.version : undefined
  return [{ is: 'module', path, moduleUrl: pathToFileURL(await realpath(file)).href, version }]
}

async function lookAtPackage(folder: string, manifest: Manifest | undefined): Promise<Finding[]> {
  const entry = await findEntry(folder, manifest)
  if (entry === undefined) throw new Error(`Its entry point, ${entryName(manifest)}, is missing. Has it been built?`)
  return moduleAt(folder, entry, manifest)
}

/** Most of node_modules is the plugins' own dependencies, so only a package that names Penstock is loaded. */
async function lookAtInstalled(path: string): Promise<Finding[]> {
  if (basename(path).startsWith('@')) return lookAtEach(await childrenOf(path), lookAtInstalled)
  const manifest = await readManifest(path)
  const isPlugin = manifest && (declaresPlugin(manifest) || manifest.dependencies?.penstock !== undefined)
  return isPlugin ? lookAtPackage(path, manifest) : []
}

function isJava(path: string): boolean {
  return /\.(jar|zip|class)$/i.test(path)
}

async function holdsJava(folder: string): Promise<boolean> {
  const children = await childrenOf(folder)
  const lib = join(folder, 'lib')
  return children.some(isJava) || (children.includes(lib) && (await holdsJava(lib)))
}

async function lookAtChild(path: string): Promise<Finding[]> {
  if (!(await stat(path)).isDirectory()) {
    if (MODULE_EXTENSIONS.includes(extname(path))) return moduleAt(path, path)
    if (/(?<!\.d)\.[cm]?ts$/.test(path)) throw new Error('TypeScript must be compiled to JavaScript first')
    return isJava(path) ? [{ is: 'java', path }] : []
  }
  if (basename(path) === 'node_modules') return lookAtEach(await childrenOf(path), lookAtInstalled)
  if (basename(path).startsWith('@')) return lookAtEach(await childrenOf(path), lookAtChild)
  const manifest = await readManifest(path)
  if (manifest || (await findEntry(path, manifest))) return lookAtPackage(path, manifest)
  return (await holdsJava(path)) ? [{ is: 'java', path }] : []
}

async function lookAtRoot(path: string): Promise<Finding[]> {
  if (!(await stat(path)).isDirectory() || basename(path) === 'node_modules') return lookAtChild(path)
  const manifest = await readManifest(path)
  if ((manifest && declaresPlugin(manifest)) || (await findEntry(path, manifest))) return lookAtPackage(path, manifest)
  return lookAtEach(await childrenOf(path), lookAtChild)
}

/**
 * What one entry of `plugin.path` holds. It is a plugin itself (a module, or a folder with an entry point), or a
 * folder of plugins, which may have a node_modules. Nothing is imported.
 */
export function discover(location: string): Promise<Finding[]> {
  return lookAtEach([resolve(location)], lookAtRoot)
}
