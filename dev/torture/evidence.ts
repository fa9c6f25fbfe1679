import { copyFile, mkdir, writeFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import type { Rig } from './rig.ts'

/** Saves every process's log, what the tasks say of themselves and the run's own story. Returns the folder. */
export async function keepEvidence(rig: Rig, seed: number, story: readonly string[]): Promise<string> {
  const folder = resolve('.cache', 'torture', `seed-${seed}-${Date.now()}`)
  await mkdir(folder, { recursive: true })
  await writeFile(join(folder, 'story.log'), `${story.join('\n')}\n`)
  const servers = [rig.brokers, rig.debezium.server, ...rig.targets.map(({ server }) => server)]
  const logs = [
    ...servers.flatMap(({ daemons }) => daemons.map(({ spec }) => spec)),
    ...rig.workers.map(({ name, process }) => ({ ...process.daemon.spec, name: name.replace(' ', '-') })),
  ]
  for (const { name, logFile } of logs) await copyFile(logFile, join(folder, `${name}.log`))

  // A failure can come while it is frozen.
  rig.elder.process.daemon.signal('SIGCONT')
  const statuses = await rig.elder.process.call('GET', '/connectors?expand=status').catch(String)
  await writeFile(join(folder, 'statuses.json'), JSON.stringify(statuses, null, 2))
  return folder
}
