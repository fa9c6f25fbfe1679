import { stringifyJson } from '../../sdk/index.ts'
import { allowAbsentFields } from '../json/absent-fields.ts'
import { parseRecord } from '../json/payload-reader.ts'
import { withFiniteSchema } from '../registry/finite-schema.ts'
import { building, type Compile } from '../registry/format.ts'
import { Documents } from './documents.ts'
import { JsonSchemaTypes, type JsonSchemaRules } from './types.ts'

/** @param validates Whether to check every rule of the schema, and not only the types. */
export async function jsonSchemaCompiler(rules: JsonSchemaRules, validates: boolean): Promise<Compile> {
  const validation = validates ? await import('./validation.ts') : undefined
  return (registered) => {
    allowAbsentFields(registered.text.length)
    const documents = new Documents(registered)
    const { schema, read } = withFiniteSchema(new JsonSchemaTypes(documents, rules).nullable(documents.root, 'payload'))
    const validate = validation?.compileValidation(registered)
    return building((body) => {
      const json = parseRecord(body, rules)
      validate?.(stringifyJson(json))
      return { schema, value: read(json) }
    })
  }
}
