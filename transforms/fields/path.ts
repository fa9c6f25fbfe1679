import { refuse } from '../settings.ts'

/** The names that lead to a field, outermost first. */
export interface FieldPath {
  readonly parents: readonly string[]
  readonly name: string
  /** As the user wrote it. */
  readonly text: string
}

/** A quoted name ends at the first backtick that stands before a dot or the end, and after no backslash. */
const CLOSING_BACKTICK = /(?<!\\)`(?=\.|$)/g

export function topLevel(name: string): FieldPath {
  return { parents: [], name, text: name }
}

function splitPath(text: string): string[] | undefined {
  const names: string[] = []
  for (let at = 0; at <= text.length;) {
    if (text[at] === '`') {
      CLOSING_BACKTICK.lastIndex = at + 1
      const end = CLOSING_BACKTICK.exec(text)?.index
      if (end === undefined) return undefined
      names.push(text.slice(at + 1, end).replace(/\\`(?=\.)/g, '`'))
      at = end + 2
    } else {
      const dot = text.indexOf('.', at)
      const end = dot < 0 ? text.length : dot
      names.push(text.slice(at, end))
      at = end + 1
    }
  }
  return names
}

/** Reads a field's name in the config's syntax. `key` is the setting to blame if it is malformed. */
export function fieldPath(
  text: string,
  config: { readonly 'field.syntax.version': 'V1' | 'V2' },
  key: string,
): FieldPath {
  if (config['field.syntax.version'] === 'V1') return topLevel(text)
  const parents = splitPath(text) ?? refuse(key, `A backtick is never closed in ${text}`)
  return { name: parents.pop() ?? '', parents, text }
}
