import { BadRecordError, fillTemplate } from '../../sdk/index.ts'

const MAX_NAME_BYTES = 255
export const VARIABLES = ['topic', 'table', 'schema', 'database', 'source', 'lu'] as const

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

export function needsChange(template: string): boolean {
  return VARIABLES.some((name) => name !== 'topic' && template.includes(`\${${name}}`))
}

export function indexName(template: string, parts: NameParts): string {
  return legalName(
    fillTemplate(template, (name) => {
      const part = parts[name as keyof NameParts]
      if (part) return part
      throw new BadRecordError(`index.name has \${${name}}, and the record is no change event that names one`)
    }),
  )
}

export function pathOf(index: string, endpoint?: string): string {
  return `/${encodeURIComponent(index)}${endpoint === undefined ? '' : `/${endpoint}`}`
}
