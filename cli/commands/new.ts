import { mkdir, readdir, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { FatalError, messageOf } from '../../sdk/index.ts'
import { namesFor, type ScaffoldKind } from '../scaffold/names.ts'
import { packPenstock, TARBALL_NAME } from '../scaffold/own-tarball.ts'
import { packageFiles } from '../scaffold/package-files.ts'
import { sinkFiles } from '../scaffold/sink-files.ts'
import { transformFiles } from '../scaffold/transform-files.ts'

const VENDOR_FOLDER = 'vendor'

async function requireEmpty(folder: string): Promise<void> {
  const entries = await readdir(folder).catch((error: unknown) => {
    if ((error as { code?: unknown }).code === 'ENOENT') return []
    throw new FatalError(`${folder} cannot hold the new package: ${messageOf(error)}`)
  })
  if (entries.some((entry) => entry !== '.git')) {
    throw new FatalError(`${folder} already exists, and is not empty`, { hint: 'Choose another name.' })
  }
}

/** Writes a plugin's package into `folder`, whose last part names it. It overwrites nothing. */
export async function newPlugin(kind: ScaffoldKind, folder: string): Promise<void> {
  const names = namesFor(kind, folder)
  await requireEmpty(folder)
  await packPenstock(join(folder, VENDOR_FOLDER))
  const files = {
    ...packageFiles(names, `${VENDOR_FOLDER}/${TARBALL_NAME}`),
    ...(kind === 'sink' ? sinkFiles(names) : transformFiles(names)),
  }
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(folder, path)), { recursive: true })
    await writeFile(join(folder, path), text, { flag: 'wx' })
  }
  console.log(`Wrote ${names.plugin} to ${join(folder, 'src/index.ts')}. In ${folder}, run: npm install && npm test`)
}
