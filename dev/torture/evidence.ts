import { createWriteStream } from 'node:fs'
import { copyFile, mkdir, writeFile } from 'node:fs/promises'
import { join, resolve } from 'node:path'
import { finished } from 'node:stream/promises'
import { run } from '../services/run.ts'
import { postgresPrograms } from '../services/servers/postgres.ts'
import type { Rig } from './rig.ts'
import { readTopics } from './topics.ts'

async function keepTopics(bootstrap: string, file: string): Promise<void> {
  const output = createWriteStream(file)
  await readTopics(bootstrap, ({ topic, partition, message: { offset, timestamp, key, value, headers = {} } }) => {
    const texts = Object.fromEntries(Object.entries(headers).map(([name, header]) => [name, header?.toString()]))
    const record = {
      topic,
      partition,
      offset,
      timestamp,
      key: key?.toString(),
      value: value?.toString(),
      headers: texts,
    }
    output.write(`${JSON.stringify(record)}\n`)
  })
  await finished(output.end())
}

/** Saves the databases, the topics, every log, what the tasks say of themselves and the run's story. Returns the folder. */
export async function keepEvidence(rig: Rig, seed: number, story: readonly string[]): Promise<string> {
  const folder = resolve('.cache', 'torture', `seed-${seed}-${Date.now()}`)
  await mkdir(folder, { recursive: true })
  // A server that the last fault has ended gives nothing.
  const note = (error: unknown): void => console.error(`Some evidence is missing. ${String(error)}`)
  const dump = join(await postgresPrograms(), 'pg_dump')
  await run(dump, ['-f', join(folder, 'copy.sql'), rig.postgres.wholeUrl]).catch(note)
  await run(dump, ['-f', join(folder, 'source.sql'), rig.sourceUrl]).catch(note)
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
  await keepTopics(rig.brokers.address.bootstrap, join(folder, 'topics.jsonl')).catch(note)
  return folder
}
