// A row travels as one line of COPY's text format: fields between tabs, with backslash escapes.

export const NULL_FIELD = '\\N'

const ESCAPES: Readonly<Record<string, string>> = { '\\': '\\\\', '\t': '\\t', '\n': '\\n', '\r': '\\r' }
const ESCAPED: Readonly<Record<string, string>> = { '\\\\': '\\', '\\t': '\t', '\\n': '\n', '\\r': '\r' }

export function toField(text: string): string {
  return text.replace(/[\\\t\n\r]/g, (character) => ESCAPES[character] ?? character)
}

export function fromField(field: string): string | null {
  if (!field.includes('\\')) return field
  return field === NULL_FIELD ? null : field.replace(/\\[\\tnr]/g, (escape) => ESCAPED[escape] ?? escape)
}

export function valuesOf(line: string): (string | null)[] {
  return line.split('\t').map(fromField)
}

const NEEDS_BACKSLASH = /["\\]/

/** One item of an array's or an hstore's text. */
export function arrayItem(text: string | null): string {
  if (text === null) return 'NULL'
  return `"${NEEDS_BACKSLASH.test(text) ? text.replace(/["\\]/g, '\\$&') : text}"`
}

export function arrayOf(values: readonly (string | null)[]): string {
  return `{${values.map(arrayItem).join(',')}}`
}

/** Turns rows into the text of one array for each column. */
export function columnsOf(lines: readonly string[], width: number): string[] {
  const starts = new Uint32Array(lines.length)
  return Array.from({ length: width }, (_, column) => {
    const fields = lines.map((line, row) => {
      const start = starts[row] ?? 0
      const end = column === width - 1 ? line.length : line.indexOf('\t', start)
      starts[row] = end + 1
      return line.slice(start, end)
    })
    return fields.some((field) => NEEDS_BACKSLASH.test(field))
      ? arrayOf(fields.map(fromField))
      : `{"${fields.join('","')}"}`
  })
}
