import { distance } from 'fastest-levenshtein'

const MOST_EDITS = 2
const MOST_CHANGED = 0.6
/** Keys and class names are far shorter, and comparing costs the product of two lengths. */
const MOST_CHARACTERS = 200

export interface Nearest {
  readonly name: string
  /** Whether it is so near that the given word is most likely a slip for it. */
  readonly isSlip: boolean
}

/** Neither letter case nor the choice of separator counts as an edit. */
function plain(word: string): string {
  return word
    .slice(0, MOST_CHARACTERS)
    .toLowerCase()
    .replace(/[\s._-]/g, '')
}

/** The candidate that is most like `given`, unless they have too little in common for it to be of help. */
export function nearest(given: string, candidates: readonly string[]): Nearest | undefined {
  const word = plain(given)
  const [best] = candidates
    .map((name) => {
      const edits = distance(word, plain(name))
      return { name, edits, share: edits / Math.max(word.length, plain(name).length) }
    })
    .sort((one, other) => one.share - other.share)
  if (!best || best.share > MOST_CHANGED) return undefined
  return { name: best.name, isSlip: best.edits <= (word.length < 5 ? 1 : MOST_EDITS) }
}

/** The candidate that `given` is most likely a slip for, if any is near enough. */
export function slipFor(given: string, candidates: readonly string[]): string | undefined {
  const meant = nearest(given, candidates)
  return meant?.isSlip ? meant.name : undefined
}
