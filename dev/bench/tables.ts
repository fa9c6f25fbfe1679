import { availableParallelism, cpus, totalmem } from 'node:os'
import type { Delays } from './delay.ts'
import type { Settings } from './settings.ts'
import { figure, ratio, type Standing, type Standings } from './standings.ts'

/** The results as Markdown. `others` are sections that are Markdown already. */
export function resultTables(
  rows: readonly Standings[],
  delays: Delays | undefined,
  others: readonly string[],
  settings: Settings,
): string {
  const sections = [
    ...(rows.length > 0 ? [rates(rows), costs(rows)] : []),
    ...(delays ? [idleDelays(delays)] : []),
    ...others,
    circumstances(settings),
  ]
  return sections.join('\n\n')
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
      peer && peerFrom ? `as for ${peerFrom}` : rate(peer),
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

function idleDelays(delays: Delays): string {
  return table(
    'Delay on an idle pipeline, from handing a transfer to Kafka to reading all of it in Postgres:',
    ['Worker', 'Transfers', 'Median', '99th percentile'],
    Object.entries(delays).map(([worker, samples]) => {
      const sorted = samples.toSorted((a, b) => a - b)
      const at = (share: number): string => figure(sorted[Math.ceil(share * sorted.length) - 1], 1, ' ms')
      return [worker === 'peer' ? 'Peer' : 'Penstock', figure(samples.length), at(0.5), at(0.99)]
    }),
  )
}

function circumstances({ rounds, scale, connectorConfig, workerProperties, profileFolder }: Settings): string {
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
