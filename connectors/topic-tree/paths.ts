import { fillTemplate, templateProblem } from '../../sdk/index.ts'

const MAX_PATH_BYTES = 65_535
/** Mosquitto drops a connection that publishes to more than 200. */
const MAX_LEVELS = 200

/** What MQTT forbids in a topic, or lets a broker drop the connection for. */
const FORBIDDEN = /[+#\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/u
const SPECIAL = /[%,/+#\p{Cc}\p{Cs}\p{Noncharacter_Code_Point}]/gu

export interface TableName {
  readonly database: string | null
  readonly schema: string | null
  readonly table: string
}

function percentEncode(character: string): string {
  // Half of a surrogate pair has no UTF-8 form.
  if (/\p{Cs}/u.test(character)) return `%u${character.charCodeAt(0).toString(16).toUpperCase()}`
  return encodeURIComponent(character)
}

/** Makes text safe as one level of a path, or as one value of a key. Different texts never give the same result. */
export function escapeLevel(text: string | null): string {
  if (text === null) return '%N'
  return text === '' ? '%' : text.replace(SPECIAL, percentEncode)
}

/** Says why a broker would not take a topic of this name, if it would not. */
export function pathProblem(path: string): string | undefined {
  if (path === '') return 'it is empty'
  if (path.startsWith('$')) return 'a leading $ is reserved for the broker'
  if (FORBIDDEN.test(path)) return 'it holds a wildcard or a control character'
  if (path.length > MAX_LEVELS && path.split('/').length > MAX_LEVELS) return `it has over ${MAX_LEVELS} levels`
  const isLong = path.length * 3 > MAX_PATH_BYTES && Buffer.byteLength(path) > MAX_PATH_BYTES
  return isLong ? `it is longer than ${MAX_PATH_BYTES} bytes` : undefined
}

export function patternProblem(pattern: string): string | undefined {
  const problem = pathProblem(fillTemplate(pattern, String))
  return (
    templateProblem(pattern, ['source', 'database', 'schema', 'table']) ??
    (problem && `It cannot name a topic: ${problem}`)
  )
}

/** A source with no schemas, such as MySQL, has its database for `${schema}`. */
export function tablePath(
  pattern: string,
  { database, schema, table }: TableName,
  source: string | null = null,
): string {
  const names = { source, database, schema: schema ?? database, table }
  return fillTemplate(pattern, (name) => escapeLevel(names[name as keyof typeof names]).replace(/^\$/, '%24'))
}
