import { literal } from '../../connectors/postgres/names.ts'
import { printable } from '../terminal.ts'

/** A name may hold a line break, which would end the comment. */
export const comment = (text: string): string => `-- ${printable(text)}\n`

/** A DO block, between dollar quotes that its body does not hold. */
export function block(body: string): string {
  let tag = '$$'
  while (`${body}$`.includes(tag)) tag = `$_${tag.slice(1)}`
  return `DO ${tag} BEGIN\n  ${body}\nEND ${tag}`
}

/** Runs the statement only if the query finds no row. */
export const unless = (query: string, statement: string): string =>
  block(`IF NOT EXISTS (${query}) THEN\n    ${statement};\n  END IF;`)

export const regclass = (quoted: string): string => `${literal(quoted)}::regclass`

export interface Script {
  readonly purpose: string
  readonly statements: readonly string[]
}

const OPENING = [
  'BEGIN',
  "SET LOCAL client_encoding = 'UTF8'",
  'SET LOCAL standard_conforming_strings = on',
  'SET LOCAL search_path = pg_catalog, pg_temp',
  'SET LOCAL client_min_messages = warning',
  "SET LOCAL lock_timeout = '5s'",
]

/** One transaction, which gives up before it has kept the database's users waiting for long. */
export function script(purpose: string, statements: readonly string[]): Script {
  return { purpose, statements: [...OPENING, ...statements, 'COMMIT'] }
}

export function textOf({ purpose, statements }: Script): string {
  const spaced = statements.map((sql) => `${sql.includes('\n') ? '\n' : ''}${sql};\n`)
  return comment(purpose) + spaced.join('')
}
