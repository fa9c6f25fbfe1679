import { exec } from 'node:child_process'
import { copyFile, cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { promisify } from 'node:util'
import { FatalError, messageOf } from '../../sdk/index.ts'
import { VERSION } from '../../runtime/version.ts'

export const TARBALL_NAME = `penstock-${VERSION}.tgz`

/**
 * Packs this installation into `folder`. A new plugin depends on that file, so it builds against this very version, on
 * any machine, however Penstock was installed.
 */
export async function packPenstock(folder: string): Promise<void> {
  const manifestPath = createRequire(import.meta.url).resolve('penstock/package.json')
  const manifest = JSON.parse(await readFile(manifestPath, 'utf8')) as object
  const copy = await mkdtemp(join(tmpdir(), 'penstock-pack-'))
  try {
    await cp(join(dirname(manifestPath), 'dist'), join(copy, 'dist'), { recursive: true })
    // Packing runs the scripts, and they would build from sources that an installation does not have.
    await writeFile(join(copy, 'package.json'), JSON.stringify({ ...manifest, scripts: {} }, null, 2))
    await promisify(exec)('npm pack --loglevel=error', { cwd: copy })
    await mkdir(folder, { recursive: true })
    await copyFile(join(copy, TARBALL_NAME), join(folder, TARBALL_NAME))
  } catch (error) {
    throw new FatalError(`Penstock could not be packed for the new plugin: ${messageOf(error)}`, {
      cause: error,
      hint: 'This needs npm on the PATH, a folder that can be written, and in a checkout `npm run build`.',
    })
  } finally {
    await rm(copy, { recursive: true, force: true })
  }
}
