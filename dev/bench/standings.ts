import type { RaceResult, Run } from './race.ts'
import type { Contender } from './settings.ts'

/** A contender's best run of a workload, with its slowest rate and its highest memory over all rounds. */
export interface Standing extends Run {
  slowest: number
}

export type Standings = { name: string; description: string; peerFrom: string | undefined } & Record<
  Contender,
  Standing | undefined
>

export function standings({ name, description, peerFrom, runs }: RaceResult): Standings {
  const [penstock, peer, floor] = [best(runs, 'penstock'), best(runs, 'peer'), best(runs, 'floor')]
  return { name, description, peerFrom, penstock, peer, floor }
}

function best(runs: readonly Run[], contender: Contender): Standing | undefined {
  const own = runs.filter((run) => run.contender === contender).sort((a, b) => b.changesPerSecond - a.changesPerSecond)
  return (
    own[0] && {
      ...own[0],
      slowest: Math.min(...own.map((run) => run.changesPerSecond)),
      peakMegabytes: Math.max(...own.map((run) => run.peakMegabytes)),
    }
  )
}

/** NaN unless both ran. */
export function ratio(one: Standing | undefined, other: Standing | undefined): number {
  return (one?.changesPerSecond ?? NaN) / (other?.changesPerSecond ?? NaN)
}

/** With thousands separators; a dash for what was not measured. */
export function figure(value: number | undefined, digits = 0, unit = ''): string {
  if (value === undefined || Number.isNaN(value)) return '-'
  return value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits }) + unit
}
