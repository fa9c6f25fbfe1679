// A description holds a few pieces of SQL: types, defaults and partition bounds. Whoever can write to a topic can forge
// one, so each piece must fit a grammar that can neither leave its place in a statement nor call a function with effects.
import { FatalError } from '../../../sdk/index.ts'

const NAME = /(?:[a-z_][a-z0-9_]*|"(?:[^"]|"")+")/.source
const STRING = /'(?:[^']|'')*'/.source
const NUMBER = /\d+(?:\.\d+)?(?:e[+-]?\d+)?/.source
const TYPE_WORD = / (?:varying|precision|with|without|time|zone|to|year|month|day|hour|minute|second)\b/.source
const TYPE = String.raw`${NAME}(?:\.${NAME})?(?:${TYPE_WORD})*(?:\(-?\w+(?:,-?\w+)*\))?(?:${TYPE_WORD})*(?:\[\])?`
const VALUE = `(?:${STRING}|-?${NUMBER}|NULL|MINVALUE|MAXVALUE|true|false)`
const VALUES = String.raw`\(${VALUE}(?:, ${VALUE})*\)`

const WHOLE_TYPE = new RegExp(`^${TYPE}$`)
const BOUND = new RegExp(
  String.raw`^(?:DEFAULT|FOR VALUES (?:IN ${VALUES}|FROM ${VALUES} TO ${VALUES}|WITH \(modulus \d+, remainder \d+\)))$`,
)

/** A name before a quote would change how the string is read, as in `E'…'`, and one after a dot may call a function. */
const TOKEN = new RegExp(
  [
    String.raw`::${TYPE}(?![\w'(&])`,
    String.raw`(?:${NAME}\.)?(?<called>${NAME}|[A-Z_]+)\s*\(`,
    String.raw`(?:${NAME}|[A-Z_]+|${NUMBER})(?![\w'"&.])`,
    STRING,
    String.raw`(?!--|/\*)[-+*/<>=~!@#%^&|?]`,
    String.raw`[\s,()[\]]`,
  ].join('|'),
  'gy',
)

const HARMLESS_CALLS = new Set(
  `AND OR NOT CASE WHEN THEN ELSE ANY ALL FROM ZONE ROW COALESCE NULLIF GREATEST LEAST EXTRACT TRIM SUBSTRING
  CURRENT_TIMESTAMP CURRENT_TIME LOCALTIMESTAMP LOCALTIME now clock_timestamp statement_timestamp transaction_timestamp
  timezone date_trunc date_part make_date make_interval to_char to_timestamp to_date nextval random gen_random_uuid uuidv4
  uuidv7 uuid_generate_v1 uuid_generate_v1mc uuid_generate_v4 gen_random_bytes abs ceil floor round trunc lower upper
  length "left" "right" lpad rpad btrim substr "substring" concat repeat replace md5 encode decode to_jsonb
  json_build_object json_build_array jsonb_build_object jsonb_build_array`.split(/\s+/),
)

/** Postgres itself allows no subquery in any place where we use an expression. */
function isExpression(text: string, mayCall: (name: string) => boolean): boolean {
  let [depth, length] = [0, 0]
  for (const { 0: token, groups } of text.matchAll(TOKEN)) {
    if (groups?.called !== undefined && !mayCall(groups.called)) return false
    if (token === '(' || groups?.called !== undefined) depth++
    if (token === ')' && --depth < 0) return false
    length += token.length
  }
  return depth === 0 && length === text.length
}

function checked(what: string, text: string, fits: boolean): string {
  if (fits) return text
  throw new FatalError(`The ${what} ${text} is not of a form that the sink takes from a topic`, {
    hint: 'Make this change on the copy by hand, and restart the task.',
  })
}

/** Gives the SQL to use for each piece of a description. */
export interface Fragments {
  type(text: string): string
  /** `null` if the copy is to do without it. That costs no value, since every row brings its own. */
  default(text: string): string | null
  generation(text: string): string
  partitionKey(text: string): string
  bound(text: string): string
  integer(text: string): string
}

/** Postgres lets a generated column and a partition key call only functions that have no effects. */
const isImmutable = (text: string): boolean => isExpression(text, () => true)

export const fromTopic: Fragments = {
  type: (text) => checked('type', text, WHOLE_TYPE.test(text)),
  default: (text) => (isExpression(text, (name) => HARMLESS_CALLS.has(name)) ? `(${text})` : null),
  generation: (text) => checked('expression', text, isImmutable(text)),
  partitionKey: (text) =>
    checked('partition key', text, isImmutable(/^(?:RANGE|LIST|HASH) \((.*)\)$/s.exec(text)?.[1] ?? ';')),
  bound: (text) => checked('partition bound', text, BOUND.test(text)),
  integer: (text) => checked('number', text, /^-?\d+$/.test(text)),
}

const asItIs = (text: string): string => text

/** For descriptions that were read from the source itself. */
export const fromCatalog: Fragments = {
  type: asItIs,
  default: asItIs,
  generation: asItIs,
  partitionKey: asItIs,
  bound: asItIs,
  integer: asItIs,
}
