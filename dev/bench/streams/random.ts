/** A repeatable source of whole numbers below a bound (xorshift32). The seed must not be 0. */
export function seededRandom(seed: number): (bound: number) => number {
  let state = seed
  return (bound) => {
    state ^= state << 13
    state ^= state >>> 17
    state ^= state << 5
    return (state >>> 0) % bound
  }
}
