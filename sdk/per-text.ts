/** The most text that one cache holds, in characters. */
const MAX_TEXT = 4 * 2 ** 20

/**
 * Remembers what `derive` gives for each text, such as a topic's name. Names can be made of dates or of data, and so be
 * new for ever: when it is full it starts afresh.
 *
 * @param derive Its second argument is whatever the text was made from, and plays no part in finding a result again.
 */
export function perText<Result extends string | boolean | object | null, Source = void>(
  derive: (text: string, source: Source) => Result,
  maxEntries = 10_000,
): (text: string, source: Source) => Result {
  const results = new Map<string, Result>()
  let textLength = 0
  return (text, source) => {
    const known = results.get(text)
    if (known !== undefined) return known
    const result = derive(text, source)
    textLength += text.length
    if (results.size >= maxEntries || textLength > MAX_TEXT) {
      results.clear()
      textLength = text.length
    }
    results.set(text, result)
    return result
  }
}
