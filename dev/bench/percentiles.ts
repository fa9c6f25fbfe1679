import { figure } from './standings.ts'

export const percentileHeadings = ['Samples', 'Median', '99th percentile']

/** The cells of a table under `percentileHeadings`. */
export function percentileCells(milliseconds: readonly number[]): string[] {
  const sorted = milliseconds.toSorted((a, b) => a - b)
  const at = (share: number): string => figure(sorted[Math.ceil(share * sorted.length) - 1], 1, ' ms')
  return [figure(sorted.length), at(0.5), at(0.99)]
}
