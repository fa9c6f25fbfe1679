import { Ajv, type AnySchemaObject, type Options } from 'ajv'
import { Ajv2019 } from 'ajv/dist/2019.js'
import { Ajv2020 } from 'ajv/dist/2020.js'
import { RE2JS } from 're2js'
import { BadRecordError } from '../../sdk/index.ts'
import type { RegisteredSchema } from '../registry/format.ts'

/** Patterns come from the registry, so they run on an engine that cannot backtrack. */
const regExp = Object.assign(
  (source: string) => {
    const pattern = RE2JS.compile(RE2JS.translateRegExp(source))
    return { test: (text: string) => pattern.matcher(text).find(), toString: () => source }
  },
  { code: 'RE2JS' },
)

const OPTIONS: Options = {
  strict: false,
  validateSchema: false,
  validateFormats: false,
  ownProperties: true,
  multipleOfPrecision: 6,
  logger: false,
  code: { regExp },
}

/** Gives a check of a record's text against every rule of its schema. */
export function compileValidation({ text, references }: RegisteredSchema): (json: string) => void {
  const schema = JSON.parse(text) as AnySchemaObject
  const dialect = schema.$schema ?? ''
  const ajv = new (dialect.includes('2020-12') ? Ajv2020 : dialect.includes('2019-09') ? Ajv2019 : Ajv)(OPTIONS)
  for (const [name, referred] of references) {
    // A reference is named as its `$ref` is written, and so is relative to the schema's own id.
    ajv.addSchema(JSON.parse(referred) as AnySchemaObject, ajv.opts.uriResolver.resolve(schema.$id ?? '', name))
  }
  const validate = ajv.compile(schema)
  return (json) => {
    if (validate(JSON.parse(json))) return
    throw new BadRecordError(`The record breaks its schema: ${ajv.errorsText(validate.errors, { dataVar: 'payload' })}`)
  }
}
