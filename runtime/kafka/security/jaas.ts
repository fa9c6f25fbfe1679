export interface JaasEntry {
  readonly loginModule: string
  readonly options: Readonly<Record<string, string>>
}

interface Token {
  readonly kind: 'word' | 'quoted' | '=' | ';'
  readonly text: string
}

const CONTROL_FLAGS = ['required', 'requisite', 'sufficient', 'optional']
const MAX_LENGTH = 64 * 1024
const ESCAPES: Readonly<Record<string, string>> = { a: '\x07', b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' }

/**
 * Reads a `sasl.jaas.config` value: `LoginModule required name="value" ...;`. Its `SyntaxError` quotes none of the
 * text, since any part of a mistyped entry could be a password.
 */
export function parseJaas(text: string): JaasEntry {
  if (text.length > MAX_LENGTH) throw new SyntaxError(`It is longer than ${MAX_LENGTH} characters.`)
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

function isText(token: Token | undefined): token is Token {
  return token?.kind === 'word' || token?.kind === 'quoted'
}

function tokenize(text: string): Token[] {
  const pattern = /\s+|\/\/.*|\/\*[^]*?(?:\*\/|$)|([=;])|"((?:[^"\\]|\\[^])*)"|'((?:[^'\\]|\\[^])*)'|([^\s=;"']+)/y
  const tokens: Token[] = []
  while (pattern.lastIndex < text.length) {
    const match = pattern.exec(text)
    if (!match) throw new SyntaxError('A quotation mark is not closed.')
    const [, mark, doubleQuoted, singleQuoted, word] = match
    const quoted = doubleQuoted ?? singleQuoted
    if (mark === '=' || mark === ';') tokens.push({ kind: mark, text: mark })
    else if (quoted !== undefined) tokens.push({ kind: 'quoted', text: unescaped(quoted) })
    else if (word !== undefined) tokens.push({ kind: 'word', text: word })
  }
  return tokens
}

/** As Java's StreamTokenizer does. */
function unescaped(text: string): string {
  return text.replace(/\\(?:([0-3][0-7]{0,2}|[4-7][0-7]?)|([^]))/g, (_, octal: string | undefined, other: string) =>
    octal === undefined ? (ESCAPES[other] ?? other) : String.fromCharCode(parseInt(octal, 8)),
  )
}
