export type CharTest = (codePoint: number) => boolean

/** A test of the place between two characters. */
export interface Anchor {
  readonly is: 'anchor'
  readonly holds: (text: string, at: number) => boolean
  /** The same test in RE2's syntax, for text of printable ASCII. */
  readonly re2: string
}

export interface Repeat {
  readonly is: 'repeat'
  readonly body: RegexNode
  readonly min: number
  readonly max: number
  readonly lazy: boolean
}

/** A parsed regular expression. Flags are already folded into the nodes that they affect. */
export type RegexNode =
  | Anchor
  | Repeat
  | { readonly is: 'char'; readonly accepts: CharTest }
  | { readonly is: 'sequence'; readonly parts: readonly RegexNode[] }
  | { readonly is: 'choice'; readonly options: readonly RegexNode[] }
  | { readonly is: 'group'; readonly index: number; readonly body: RegexNode }
  | { readonly is: 'atomic'; readonly body: RegexNode }
  | { readonly is: 'look'; readonly behind: boolean; readonly negated: boolean; readonly body: RegexNode }
  | { readonly is: 'backreference'; readonly index: number; readonly fold: (codePoint: number) => number }

export interface ParsedRegex {
  readonly root: RegexNode
  readonly groupCount: number
  readonly groupsByName: ReadonlyMap<string, number>
}

/** The start and end of the match, then of each group. A group that took no part has -1 for both. */
export type Spans = readonly number[]
