/** The number with the fewest digits that reads back as the same float32: 0.1, not 0.10000000149011612. */
export function shortestFloat32(value: number): number {
  if (value === 0 || !Number.isFinite(value)) return value
  for (let digits = 1; digits < 9; digits++) {
    const rounded = Number(value.toPrecision(digits))
    if (Math.fround(rounded) === Math.fround(value)) return rounded
  }
  return Number(value.toPrecision(9))
}
