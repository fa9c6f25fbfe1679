/** Text from records, names and errors, on one line and with nothing that a terminal would obey. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (character) =>
    /\s/.test(character) ? ' ' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  )
}

/** JSON escapes only the first 32 control characters. The escapes added here read back as the same text. */
export function printableJson(value: unknown, indent = 0): string {
  const escape = (character: string): string => `\\u00${character.charCodeAt(0).toString(16)}`
  return JSON.stringify(value, null, indent).replace(/[\x7f-\x9f]/g, escape)
}

/** Lines with their cells in columns. The columns whose indexes are in `numbers` are aligned to the right. */
export function columns(rows: readonly (readonly string[])[], numbers: readonly number[] = []): string[] {
  const cells = rows.map((row) => row.map(printable))
  const widths = cells[0]?.map((_, index) => Math.max(...cells.map((row) => row[index]?.length ?? 0))) ?? []
  const pad = (cell: string, index: number): string =>
    numbers.includes(index) ? cell.padStart(widths[index] ?? 0) : cell.padEnd(widths[index] ?? 0)
  return cells.map((row) => row.map(pad).join('  ').trimEnd())
}
