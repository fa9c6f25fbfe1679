// The SQL that the user gives for one type of event: statements between semicolons, with parameters such as `:order.id`.

export interface Parameter {
  /** The way down to it in the payload. */
  readonly path: readonly string[]
  /** Written `:name?`. It is then NULL if the payload lacks it. */
  readonly isOptional: boolean
}

export interface ScriptStatement {
  readonly sql: string
  /** One for each of `$1`, `$2` and so on. A name that is used twice gets two, since their types may differ. */
  readonly parameters: readonly Parameter[]
}

const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`

const TOKEN = new RegExp(
  [
    String.raw`(?<comment>--[^\n]*|/\*.*?\*/)`,
    String.raw`[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(?<tag>\$(?:${NAME})?\$).*?\k<tag>`,
    String.raw`[\p{L}\p{N}_][\p{L}\p{N}_$]*|::`,
    String.raw`:(?<path>${NAME}(?:\.[\p{L}\p{N}_]+)*)(?<optional>\?)?`,
    String.raw`(?<stray>['"$]|/\*)`,
    '.',
  ].join('|'),
  'gsu',
)

/** These would end the transaction that holds the checkpoint, or wait for data that never comes. */
const FORBIDDEN = /^(begin|start|commit|end|rollback|abort|savepoint|release|prepare|copy|discard|deallocate)\b/i

export function parseScript(script: string): ScriptStatement[] {
  const statements: ScriptStatement[] = []
  let sql = ''
  let parameters: Parameter[] = []
  for (const { 0: token, groups = {} } of `${script}\n;`.matchAll(TOKEN)) {
    if (groups.stray === '$') throw new Error('Parameters go by name, as in :amount')
    if (groups.stray !== undefined) throw new Error(`The SQL has a ${groups.stray} that is never closed`)
    if (groups.path !== undefined) {
      sql += `$${parameters.push({ path: groups.path.split('.'), isOptional: groups.optional !== undefined })}`
    } else if (token !== ';') {
      sql += groups.comment === undefined ? token : ' '
    } else {
      const [word] = FORBIDDEN.exec(sql.trim()) ?? []
      if (word !== undefined) throw new Error(`${word.toUpperCase()} cannot be used: the sink runs the transaction`)
      if (sql.trim() !== '') statements.push({ sql: sql.trim(), parameters })
      sql = ''
      parameters = []
    }
  }
  return statements
}

export function parseScripts(scripts: Readonly<Record<string, string>>): Map<string, ScriptStatement[]> {
  return new Map(Object.entries(scripts).map(([type, script]) => [type, parseScript(script)]))
}
