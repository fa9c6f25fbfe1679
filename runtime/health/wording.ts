// Figures as people read them. The console imports this too, so it imports nothing.

export const UNKNOWN = '–'

const MAX_NAMED = 5

export function count(amount: number | null | undefined): string {
  return amount?.toLocaleString('en-US', { maximumFractionDigits: amount < 10 ? 1 : 0 }) ?? UNKNOWN
}

export function counted(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`
}

export function duration(seconds: number | null | undefined): string {
  if (seconds === null || seconds === undefined) return UNKNOWN
  if (seconds < 120) return `${count(seconds)} s`
  if (seconds < 7200) return `${count(seconds / 60)} min`
  return seconds < 172_800 ? `${count(seconds / 3600)} h` : `${count(seconds / 86_400)} d`
}

export function someOf(names: readonly string[]): string {
  const more = names.length - MAX_NAMED
  return names.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '')
}
