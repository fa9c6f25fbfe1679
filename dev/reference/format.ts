import { readFile } from 'node:fs/promises'
import { format, type FormatConfig } from 'oxfmt'

/** As `npm run format` would have it in a file of that name. */
export async function formatted(text: string, file: string): Promise<string> {
  const style = JSON.parse(await readFile(new URL('../../.oxfmtrc.json', import.meta.url), 'utf8')) as FormatConfig
  const { code, errors } = await format(file, text, style)
  if (errors[0]) throw new Error(`Cannot format ${file}: ${errors[0].message}`)
  return code
}
