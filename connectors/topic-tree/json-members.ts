/** Strings, and the punctuation outside them. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]/g

/**
 * The members of a JSON object, each value as its own text, so that no digit of it can change.
 * Throws a `SyntaxError` if the text is not an object.
 */
export function splitMembers(json: string): Map<string, string> {
  const parsed: unknown = JSON.parse(json)
  if (typeof parsed !== 'object' || parsed === null || Array.isArray(parsed)) throw new SyntaxError('Not an object')
  const members = new Map<string, string>()
  let depth = 0
  let name: string | undefined
  let valueStart = 0
  for (const { 0: token, index } of json.matchAll(TOKEN)) {
    if (depth === 1 && name !== undefined && (token === ',' || token === '}')) {
      members.set(name, json.slice(valueStart, index).trim())
      name = undefined
    } else if (depth === 1 && name === undefined && token.startsWith('"')) name = JSON.parse(token) as string
    else if (depth === 1 && token === ':') valueStart = index + 1
    if (token === '{' || token === '[') depth++
    else if (token === '}' || token === ']') depth--
  }
  return members
}

export function joinMembers(members: ReadonlyMap<string, string>): string {
  return `{${Array.from(members, ([name, value]) => `${JSON.stringify(name)}:${value}`).join(',')}}`
}
