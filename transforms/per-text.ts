const MAX_ENTRIES = 4096
const MAX_TEXT_LENGTH = 4096

/** Remembers what `derive` gives for each text, such as a topic's name, in bounded memory. */
export function perText<Result extends string | boolean | object | null>(
  derive: (text: string) => Result,
  maxEntries = MAX_ENTRIES,
  maxTextLength = MAX_TEXT_LENGTH,
): (text: string) => Result {
  const results = new Map<string, Result>()
  return (text) => {
    const known = results.get(text)
    if (known !== undefined) return known
    const result = derive(text)
    if (results.size >= maxEntries) results.clear()
    if (text.length <= maxTextLength) results.set(text, result)
    return result
  }
}
