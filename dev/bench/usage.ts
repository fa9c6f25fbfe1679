// What a process has used, from /proc. Where there is none, the figures are NaN and show as a dash.
import { existsSync, readFileSync } from 'node:fs'

const ticksPerSecond = 100

function read(pid: number | undefined, file: string): string {
  const path = `/proc/${pid ?? 'none'}/${file}`
  return existsSync(path) ? readFileSync(path, 'utf8') : ''
}

function secondsIn(stat: string): number {
  const [user, system] = stat
    .slice(stat.lastIndexOf(')') + 2)
    .split(' ')
    .slice(11)
  return (Number(user) + Number(system)) / ticksPerSecond
}

/** User and system time of all its threads. */
export function cpuSeconds(pid: number | undefined): number {
  return secondsIn(read(pid, 'stat'))
}

export function mainThreadCpuSeconds(pid: number | undefined): number {
  return secondsIn(read(pid, `task/${pid ?? 'none'}/stat`))
}

/** The most resident memory that it has ever had. */
export function peakMegabytes(pid: number | undefined): number {
  return megabytes(pid, 'VmHWM')
}

export function residentMegabytes(pid: number | undefined): number {
  return megabytes(pid, 'VmRSS')
}

function megabytes(pid: number | undefined, field: string): number {
  return Number(new RegExp(`${field}:\\s*(\\d+) kB`).exec(read(pid, 'status'))?.[1]) / 1024
}
