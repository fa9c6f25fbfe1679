import type { Setting, Settings } from '../../sdk/index.ts'

/** Text that shows as it is, even if it holds backticks. */
export function code(text: string): string {
  return text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``
}

/** A declaration's prose, in which only backticks are markup. */
export function prose(text: string): string {
  return text.replace(/(`[^`]*`)|[<*_\\]/g, (match, quoted: string | undefined) => quoted ?? `\\${match}`)
}

export function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|').replace(/\s*\n\s*/g, ' ')).join(' | ')} |`
  return [header, header.map(() => '---'), ...rows].map(line).join('\n')
}

function defaultOf({ defaultValue, isPrefix }: Setting): string {
  if (defaultValue === undefined) return 'required'
  if (defaultValue === null || isPrefix) return ''
  const text = [defaultValue].flat().map(String).join(',')
  return text === '' ? 'empty' : code(text)
}

function keyOf(key: string, { isPrefix }: Setting, prefix: string): string {
  return code(prefix + key + (isPrefix ? '*' : ''))
}

function rowOf(key: string, setting: Setting, prefix: string): string[] {
  const aliases = setting.aliases.map((alias) => code(prefix + alias)).join(', ')
  return [
    keyOf(key, setting, prefix),
    setting.choices?.map(code).join(', ') ?? setting.type.toLowerCase(),
    defaultOf(setting),
    prose(setting.doc) + (aliases === '' ? '' : ` Also spelled ${aliases}.`),
  ]
}

export function settingsTable(settings: Settings, prefix = ''): string {
  const entries = Object.entries(settings)
  const rows = entries.flatMap(([key, setting]) => (setting.isForeign ? [] : [rowOf(key, setting, prefix)]))
  const foreign = entries.filter(([, { isForeign }]) => isForeign)
  const foreignRows = [...new Set(foreign.map(([, { doc }]) => doc))].map((doc) => [
    foreign.flatMap(([key, setting]) => (setting.doc === doc ? keyOf(key, setting, prefix) : [])).join(', '),
    prose(doc),
  ])
  return [
    rows.length === 0 ? 'It has no settings.' : table(['Key', 'Type', 'Default', 'Meaning'], rows),
    ...(foreign.length === 0 ? [] : [table(["Java's other keys", 'Here'], foreignRows)]),
  ].join('\n\n')
}
