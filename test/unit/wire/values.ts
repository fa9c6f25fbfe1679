// Random values that lean toward the edges of their types.
import type { Random } from '../../support/model-source.ts'

export const times = <Item>(count: number, make: (index: number) => Item) =>
  Array.from({ length: count }, (_, index) => make(index))

export function shuffled<Item>(random: Random, items: readonly Item[]) {
  const rest = [...items]
  return items.map(() => rest.splice(random.below(rest.length), 1)[0])
}

export function integer(random: Random, bits: number) {
  const limit = 2n ** BigInt(bits - 1)
  const near = (edge: bigint) => edge + BigInt(random.below(5) - 2)
  const size = random.pick([
    () => BigInt(random.below(100)),
    () => near(limit),
    () => near(2n ** BigInt(random.below(bits))),
    () => near(10n ** BigInt(random.below(Math.ceil(bits * 0.3)))),
    () => BigInt(`0${times(random.below(Math.ceil(bits * 0.3) + 1), () => random.below(10)).join('')}`),
  ])()
  const value = random.chance(0.3) ? -size : size
  return value >= limit ? limit - 1n : value < -limit ? -limit : value
}

export function float(random: Random) {
  if (random.chance(0.1)) return random.pick([0, -0, 0.1, 1e21, 1e-7, 2 ** 53, 5e-324, 3.4e38])
  return Number(`${integer(random, random.pick([8, 24, 64]))}e${random.pick([0, -1, -2, -3, -9, -20, 5])}`)
}

const PLAIN = [...'abnNtu019 /.:-{}[],']
const AWKWARD = [...'"\\\n\r\t\b\f\u0001\u001f\u007f\u0080éß€\u2028\ufeff\ufffd😀\u{10ffff}']

/** Well-formed, with no zero character. */
export function text(random: Random) {
  const share = random.pick([0, 0, 0.05, 0.5])
  const length = random.below(random.pick([3, 3, 10, 10, 40, 40, 200, 1500]))
  return times(length, () => random.pick(random.chance(share) ? AWKWARD : PLAIN)).join('')
}

export const bytes = (random: Random, length = random.below(10)) =>
  Buffer.from(times(length, () => (random.chance(0.3) ? random.pick([0, 0x7f, 0x80, 0xff]) : random.below(256))))
