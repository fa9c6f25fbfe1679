import { availableParallelism, cpus, totalmem } from 'node:os'
import type { Results } from './results.ts'
import type { Settings } from './settings.ts'
import { figure, ratio, type Standing, type Standings } from './standings.ts'

/** The results as Markdown. */
export function resultTables(results: Results): string {
  const rows = Object.values(results).flatMap(({ standings }) => standings ?? [])
  return [
    ...(rows.length > 0 ? [rates(rows), costs(rows)] : []),
    ...Object.values(results).flatMap(({ markdown }) => markdown ?? []),
    ...conditionNotes(results),
  ].join('\n\n')
}

function rates(rows: readonly Standings[]): string {
  const rate = (standing: Standing | undefined): string =>
    standing ? `${figure(standing.changesPerSecond)} (${figure(standing.slowest)})` : '-'
  return table(
    'Changes a second in the best round, and in brackets in the slowest:',
    ['Workload', 'What it is', 'Penstock', 'Peer', 'Floor', 'Times the peer', 'Of the floor'],
    rows.map(({ name, description, peerFrom, penstock, peer, floor }) => [
      name,
      description,
      rate(penstock),
      peer && peerFrom ? `${rate(peer)} on ${peerFrom}` : rate(peer),
      rate(floor),
      figure(ratio(penstock, peer), 2),
      figure(100 * ratio(penstock, floor), 0, '%'),
    ]),
  )
}

function costs(rows: readonly Standings[]): string {
  return table(
    "The worker's CPU time for each change in the best round, and its peak resident memory over all rounds:",
    ['Workload', 'Penstock CPU', 'of that, main thread', 'Peer CPU', 'Penstock memory', 'Peer memory'],
    rows.map(({ name, peerFrom, penstock, peer }) => [
      name,
      figure(penstock?.cpuMicrosPerChange, 1, ' µs'),
      figure(penstock?.mainThreadMicrosPerChange, 1, ' µs'),
      figure(peerFrom ? undefined : peer?.cpuMicrosPerChange, 1, ' µs'),
      figure(penstock?.peakMegabytes, 0, ' MB'),
      figure(peerFrom ? undefined : peer?.peakMegabytes, 0, ' MB'),
    ]),
  )
}

/** Parts are named only if they did not all run under the same conditions. */
function conditionNotes(results: Results): string[] {
  const names = new Map<string, string[]>()
  for (const [name, { conditions }] of Object.entries(results)) {
    names.set(conditions, [...(names.get(conditions) ?? []), `\`${name}\``])
  }
  return Array.from(names, ([conditions, own]) =>
    names.size > 1 ? `For ${own.join(', ')}: ${conditions}` : conditions,
  )
}

export function conditionsOf({ rounds, scale, connectorConfig, workerProperties, profileFolder }: Settings): string {
  const changed = Object.entries({ ...connectorConfig, ...workerProperties }).map((entry) => `\`${entry.join('=')}\``)
  return [
    `Rounds: ${rounds}. Scale: ${scale}.`,
    `Machine: ${availableParallelism()} cores (${cpus()[0]?.model ?? 'unknown model'}) and`,
    `${figure(totalmem() / 2 ** 30)} GiB, shared by Kafka, Postgres and the worker. Node ${process.versions.node}.`,
    ...(changed.length > 0 ? [`Penstock ran with ${changed.join(', ')}.`] : []),
    ...(profileFolder ? ['The profiler was on.'] : []),
  ].join(' ')
}

export function table(caption: string, headings: readonly string[], rows: readonly (readonly string[])[]): string {
  const lines = [headings, headings.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`)
  return `${caption}\n\n${lines.join('\n')}`
}
