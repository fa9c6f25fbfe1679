import { createHash } from 'node:crypto'
import { existsSync } from 'node:fs'
import { mkdir, readdir, rm, writeFile } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { isRoot, startTimeOf } from './processes.ts'
import { step } from './progress.ts'
import { removeFolder } from './scratch.ts'

/** Where downloads are kept. Root's home is closed to the user that Postgres runs as, so root uses the system's cache. */
export function cacheRoot(): string {
  const { PENSTOCK_CACHE, XDG_CACHE_HOME } = process.env
  if (PENSTOCK_CACHE) return resolve(PENSTOCK_CACHE)
  if (XDG_CACHE_HOME) return join(XDG_CACHE_HOME, 'penstock')
  return isRoot ? '/var/cache/penstock' : join(homedir(), '.cache', 'penstock')
}

/**
 * The cached folder for `name` and `recipe` (any JSON that decides its content), which `fill` fills the first time.
 * A second process waits for the first, and what an interrupted one left is thrown away. The folder is filled in
 * place, since conda environments cannot be moved; it does not exist yet when `fill` is called.
 */
export async function cached(
  name: string,
  recipe: unknown,
  fill: (folder: string) => Promise<unknown>,
): Promise<string> {
  const digest = createHash('sha256').update(JSON.stringify(recipe)).digest('hex').slice(0, 10)
  const folder = join(cacheRoot(), `${name}-${digest}`)
  const complete = join(folder, '.complete')
  if (existsSync(complete)) return folder
  await exclusively(name, async () => {
    if (existsSync(complete)) return
    await removeFolder(folder)
    await fill(folder)
    await writeFile(complete, '')
  })
  return folder
}

let claims = 0

/** Runs `work` while nobody else on this machine does so under the same name. A holder that died holds nothing. */
export async function exclusively<T>(name: string, work: () => Promise<T>): Promise<T> {
  const folder = join(cacheRoot(), 'locks', name)
  const claim = [process.pid, ++claims, startTimeOf(process.pid)].join('_')
  await mkdir(folder, { recursive: true })

  // Claim first, look second: of two that do so at once, at least one sees the other and withdraws.
  const acquire = async (): Promise<boolean> => {
    await writeFile(join(folder, claim), '')
    const contested = (await readdir(folder)).some((other) => other !== claim && isHeld(other))
    if (contested) await rm(join(folder, claim))
    return !contested
  }
  if (!(await acquire())) {
    await step(`Waiting for another process that holds ${name}`, async () => {
      do await sleep(200 + Math.random() * 300)
      while (!(await acquire()))
    })
  }
  try {
    return await work()
  } finally {
    await rm(join(folder, claim), { force: true })
  }
}

function isHeld(claim: string): boolean {
  const [pid, , startTime] = claim.split('_')
  return startTimeOf(Number(pid)) === startTime
}
