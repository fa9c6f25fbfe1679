import { progress } from '../mirror/progress.ts'

/** An error makes the copy differ or stop. A warning may, under some circumstances. */
export interface Finding {
  readonly level: 'error' | 'warning'
  readonly problem: string
  readonly cure: string
}

/** Each of these gives a list of one finding if the condition holds, and otherwise none. */
export const error = (holds: boolean, problem: string, cure: string): Finding[] =>
  holds ? [{ level: 'error', problem, cure }] : []

export const warning = (holds: boolean, problem: string, cure: string): Finding[] =>
  holds ? [{ level: 'warning', problem, cure }] : []

export function someOf(names: readonly string[]): string {
  return names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '')
}

export function printFindings(findings: readonly Finding[]): void {
  for (const { level, problem, cure } of findings.toSorted((a, b) => a.level.localeCompare(b.level))) {
    progress.print(`${level}: ${problem}`)
    progress.print(`  cure: ${cure}`)
  }
}
