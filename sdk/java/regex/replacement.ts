import { BadRecordError } from '../../faults.ts'
import type { ParsedRegex, Spans } from './tree.ts'

const TOKEN = /\\(.?)|\$(?:\{([a-z][a-z\d]*)\}|(\d+))?/gis

/** Fills in a replacement as `java.util.regex.Matcher` does: `$1`, `${name}`, and a backslash before a literal. */
export function expandReplacement(replacement: string, regex: ParsedRegex, text: string, spans: Spans): string {
  const refuse = (reason: string): never => {
    throw new BadRecordError(`The replacement "${replacement}" ${reason}`)
  }
  const group = (index: number): string =>
    index > regex.groupCount
      ? refuse(`names group ${index}, which the regular expression does not have`)
      : text.slice(spans[2 * index], spans[2 * index + 1])

  return replacement.replace(TOKEN, (_, escaped?: string, name?: string, digits?: string) => {
    if (escaped !== undefined) return escaped || refuse('ends in a backslash')
    if (name !== undefined) {
      return group(
        regex.groupsByName.get(name) ?? refuse(`names group {${name}}, which the regular expression does not have`),
      )
    }
    if (digits === undefined) return refuse('has a $ that names no group; write \\$ for a dollar sign')
    let length = 1
    while (length < digits.length && Number(digits.slice(0, length + 1)) <= regex.groupCount) length++
    return group(Number(digits.slice(0, length))) + digits.slice(length)
  })
}
