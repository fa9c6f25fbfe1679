import { mkdir } from 'node:fs/promises'
import { join } from 'node:path'
import { cached } from './cache.ts'
import { step } from './progress.ts'
import { run } from './run.ts'

/** The commit of release 0.1.0. */
const RELEASED = '758fa4fe3fa8c914f44d12e60ad6a409d5cf8d6d'

/** A cached folder in which the last release is installed and built. */
export function releasedBuild(): Promise<string> {
  return cached('release', RELEASED, (cwd) =>
    step('Building the last release', async () => {
      await mkdir(cwd)
      await run('git', ['archive', '--output', join(cwd, 'source.tar'), RELEASED])
      await run('tar', ['-xf', 'source.tar'], { cwd })
      await run('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit'], { cwd })
      await run('npm', ['run', 'build'], { cwd })
    }),
  )
}
