import { BadRecordError } from '../../sdk/index.ts'

const MAX_NAME_BYTES = 255
const VARIABLE = /\$\{([^}]*)\}/g
const VARIABLES = ['topic', 'table', 'schema', 'database', 'lu'] as const

export type NameParts = Partial<Record<(typeof VARIABLES)[number], string | null>>

/** The nearest name that the servers accept. What comes out has no meaning in a URL's path either, such as `*` or `,`. */
export function legalName(text: string): string {
  const name = text
    .toLowerCase()
    .replace(/[\\/*?"<>|,#:\s\p{Cc}\p{Cs}]/gu, '_')
    .replace(/^[-_+]+/, '')
  if (name === '') throw new BadRecordError(`No index name can be made of ${JSON.stringify(text)}`)
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw new BadRecordError(`The index name ${name.slice(0, 40)}... is longer than ${MAX_NAME_BYTES} bytes`)
  }
  return name === '.' || name === '..' ? 'dot'.repeat(name.length) : name
}

export function templateProblem(template: string): string | undefined {
  const known: readonly string[] = VARIABLES
  const unknown = [...template.matchAll(VARIABLE)].find(([, name = '']) => !known.includes(name))
  if (unknown) return `${unknown[0]} is none of ${VARIABLES.map((name) => `\${${name}}`).join(', ')}`
  return template.replace(VARIABLE, '').includes('${') ? 'A "${" is not closed' : undefined
}

export function needsChange(template: string): boolean {
  return [...template.matchAll(VARIABLE)].some(([, name]) => name !== 'topic')
}

export function indexName(template: string, parts: NameParts): string {
  return legalName(
    template.replace(VARIABLE, (variable, name: keyof NameParts) => {
      const part = parts[name]
      if (part) return part
      throw new BadRecordError(`index.name has ${variable}, and the record is no change event that names one`)
    }),
  )
}

export function pathOf(index: string, endpoint?: string): string {
  return `/${encodeURIComponent(index)}${endpoint === undefined ? '' : `/${endpoint}`}`
}
