export interface JaasEntry {
  readonly loginModule: string
  readonly options: Readonly<Record<string, string>>
}

interface Token {
  readonly kind: 'word' | 'quoted' | '=' | ';' | '{' | '}'
  readonly text: string
  /** As it is written. */
  readonly source: string
}

const CONTROL_FLAGS = ['required', 'requisite', 'sufficient', 'optional']
const MAX_LENGTH = 64 * 1024
const ESCAPES: Readonly<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

/**
 * Reads a `sasl.jaas.config` value: `LoginModule required name="value" ...;`. Its `SyntaxError` quotes none of the
 * text, since any part of a mistyped entry could be a password.
 */
export function parseJaas(text: string): JaasEntry {
  const [loginModule, flag, ...rest] = tokenize(text)
  if (loginModule?.kind !== 'word' || flag?.kind !== 'word' || !CONTROL_FLAGS.includes(flag.text.toLowerCase())) {
    throw new SyntaxError('It must start with a login module and a flag such as "required".')
  }
  const end = rest.findIndex(({ kind }) => kind === ';')
  if (end < 0) throw new SyntaxError('It must end with a semicolon.')
  if (end !== rest.length - 1) throw new SyntaxError('It must hold one login module only.')
  const options: [string, string][] = []
  for (let at = 0; at < end; at += 3) {
    const [name, equals, value] = rest.slice(at, at + 3)
    if (!isText(name) || equals?.kind !== '=' || !isText(value)) {
      throw new SyntaxError(`Option ${options.length + 1} is not of the form name="value".`)
    }
    options.push([name.text, value.text])
  }
  return { loginModule: loginModule.text, options: Object.fromEntries(options) }
}

const MODULES: Readonly<Record<string, string>> = {
  GSSAPI: 'Krb5',
  PLAIN: 'Plain',
  SCRAM: 'Scram',
  OAUTHBEARER: 'OAuthBearer',
}

/** The entry for a mechanism in the `KafkaClient` section of a JAAS file, as a `sasl.jaas.config` value. */
export function jaasEntryFor(file: string, mechanism = 'GSSAPI'): string {
  const tokens = tokenize(file, true)
  const start = tokens.findIndex(({ text }, at) => text === 'KafkaClient' && tokens[at + 1]?.kind === '{')
  const end = tokens.findIndex(({ kind }, at) => kind === '}' && at > start)
  if (start < 0 || end < 0) throw new SyntaxError('It has no section "KafkaClient { ... };".')
  const entries: string[][] = [[]]
  for (const { kind, source } of tokens.slice(start + 2, end)) {
    entries.at(-1)?.push(source)
    if (kind === ';') entries.push([])
  }
  const loginModule = `.${MODULES[mechanism.toUpperCase().replace(/-.*/, '')] ?? ''}LoginModule`
  const entry = (entries.find(([name]) => name?.endsWith(loginModule)) ?? entries[0] ?? []).join(' ')
  parseJaas(entry)
  return entry
}

function isText(token: Token | undefined): token is Token {
  return token?.kind === 'word' || token?.kind === 'quoted'
}

/** Braces mean something only in a file. */
function tokenize(text: string, hasSections = false): Token[] {
  if (text.length > MAX_LENGTH) throw new SyntaxError(`It is longer than ${MAX_LENGTH} characters.`)
  const marks = hasSections ? '=;{}' : '=;'
  const pattern = new RegExp(
    String.raw`\s+|//.*|/\*[^]*?(?:\*/|$)|([${marks}])|"((?:[^"\\]|\\[^])*)"|'((?:[^'\\]|\\[^])*)'|([^\s${marks}"']+)`,
    'y',
  )
  const tokens: Token[] = []
  while (pattern.lastIndex < text.length) {
    const match = pattern.exec(text)
    if (!match) throw new SyntaxError('A quotation mark is not closed.')
    const [source, mark, doubleQuoted, singleQuoted, word] = match
    const quoted = doubleQuoted ?? singleQuoted
    if (mark !== undefined) tokens.push({ kind: mark as Token['kind'], text: mark, source })
    else if (quoted !== undefined) tokens.push({ kind: 'quoted', text: unescaped(quoted), source })
    else if (word !== undefined) tokens.push({ kind: 'word', text: word, source })
  }
  return tokens
}

/** As Java's StreamTokenizer does. */
function unescaped(text: string): string {
  return text.replace(/\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|([^]))/g, (_, octal: string | undefined, other: string) =>
    octal === undefined ? (ESCAPES[other] ?? other) : String.fromCharCode(parseInt(octal, 8)),
  )
}
