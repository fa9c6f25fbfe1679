import type { Settings } from './settings.ts'
import { figure } from './standings.ts'

export const percentileHeadings = ['Samples', 'Median', '99th percentile']

/** The cells of a table under `percentileHeadings`. */
export function percentileCells(milliseconds: readonly number[]): string[] {
  const sorted = milliseconds.toSorted((a, b) => a - b)
  const at = (share: number): string => figure(sorted[Math.ceil(share * sorted.length) - 1], 1, ' ms')
  return [figure(sorted.length), at(0.5), at(0.99)]
}

/** Takes 200 samples at full scale, one after another. The first quarter only warm up, and are left out. */
export async function warmSamples(sample: () => Promise<number>, { scale }: Settings): Promise<number[]> {
  const count = Math.max(20, Math.ceil(200 * Math.min(scale, 1)))
  const samples: number[] = []
  while (samples.length < count) samples.push(await sample())
  return samples.slice(count / 4)
}
