// Whether time for each change, and memory, stay flat when a source is ten times as large in one way or another.
import type { Lab } from '../lab.ts'
import { ledgerCourse } from '../ledger-course.ts'
import { race } from '../race.ts'
import type { Settings } from '../settings.ts'
import { figure, standings, type Standing } from '../standings.ts'
import type { LedgerShape } from '../streams/ledgers.ts'
import { table } from '../tables.ts'

const growths: Readonly<Record<string, readonly (keyof LedgerShape)[]>> = {
  tables: ['tables'],
  partitions: ['partitionsPerTable'],
  'transaction size': ['changesPerTransaction'],
  backlog: ['changes'],
  // Each table has a cost when it is first met, and only a long backlog shows what a change costs after that.
  'tables and the backlog': ['tables', 'changes'],
}

export async function measureGrowth(lab: Lab, settings: Settings): Promise<string> {
  const changes = Math.ceil(150_000 * settings.scale)
  const baseShape: LedgerShape = { changes, tables: 50, partitionsPerTable: 1, changesPerTransaction: 10 }
  const base = await measure(lab, 'base', baseShape, settings)
  const rows = [['Base', ...cells(base, base)]]
  for (const [name, keys] of Object.entries(growths)) {
    // The long backlog warms its worker up as it goes.
    const rounds = keys.includes('changes') ? Math.ceil(settings.rounds / 4) : settings.rounds
    const shape = keys.reduce((grown, key) => ({ ...grown, [key]: 10 * grown[key] }), baseShape)
    const grown = await measure(lab, name, shape, { ...settings, rounds })
    rows.push([`Ten times the ${name}`, ...cells(grown, base)])
  }
  return table(
    `Growth from a base of ${figure(changes)} changes, ${baseShape.changesPerTransaction} to a transaction, in ` +
      `${baseShape.tables} tables of one partition each:`,
    [
      'Case',
      'Time a change',
      'Times the base',
      'CPU a change',
      'of that, main thread',
      'Peak memory',
      'Times the base',
    ],
    rows,
  )
}

/** Each race has a worker of its own, so one case's peak memory is not another's. */
async function measure(lab: Lab, name: string, shape: LedgerShape, settings: Settings): Promise<Standing> {
  const workload = { description: name, prepare: () => ledgerCourse(lab, shape) }
  const result = await race(lab, `growth-${name.replaceAll(' ', '-')}`, workload, {
    ...settings,
    contenders: ['penstock'],
  })
  return standings(result).penstock as Standing
}

function cells(standing: Standing, base: Standing): string[] {
  return [
    figure(1e6 / standing.changesPerSecond, 1, ' µs'),
    figure(base.changesPerSecond / standing.changesPerSecond, 2),
    figure(standing.cpuMicrosPerChange, 1, ' µs'),
    figure(standing.mainThreadMicrosPerChange, 1, ' µs'),
    figure(standing.peakMegabytes, 0, ' MB'),
    figure(standing.peakMegabytes / base.peakMegabytes, 2),
  ]
}
