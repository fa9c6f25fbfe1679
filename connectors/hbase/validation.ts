import { isUtf8 } from 'node:buffer'
import { readFile, stat } from 'node:fs/promises'
import { Ajv, type ErrorObject, type Options, type ValidateFunction } from 'ajv'
import type core from 'ajv/dist/core.js'
import formats from 'ajv-formats'
import { BadRecordError, FatalError, messageOf, parseJson } from '../../sdk/index.ts'
import { BUILT_IN_SCHEMAS } from './schemas.ts'

const MAX_SCHEMA_BYTES = 4 * 1024 * 1024
const OPTIONS: Options = { strict: false, logger: false, ownProperties: true }

/** Throws a `BadRecordError` that names the failing path. */
export type Validator = (json: Buffer | string) => void

/** The native parser is quicker, but its errors quote the input, which may hold secrets. */
function parse(text: string): unknown {
  try {
    return JSON.parse(text.startsWith('\ufeff') ? text.slice(1) : text)
  } catch {
    parseJson(text)
    throw new BadRecordError('Invalid JSON')
  }
}

async function readSchema(path: string): Promise<unknown> {
  const facts = await stat(path)
  if (!facts.isFile() || facts.size > MAX_SCHEMA_BYTES) throw new Error('it is not a file of at most 4 MiB')
  const bytes = await readFile(path)
  if (!isUtf8(bytes)) throw new Error('it is not UTF-8 text. Save it as UTF-8')
  return parse(bytes.toString())
}

async function ajvFor(draft: string): Promise<core.default> {
  if (draft.includes('2020-12')) return new (await import('ajv/dist/2020.js')).Ajv2020(OPTIONS)
  if (draft.includes('2019-09')) return new (await import('ajv/dist/2019.js')).Ajv2019(OPTIONS)
  // Older drafts are read as draft 7, which has no use for their `id`.
  return new Ajv(OPTIONS).removeKeyword('id')
}

async function compile(schema: unknown): Promise<ValidateFunction> {
  if (typeof schema !== 'object' || schema === null || Array.isArray(schema)) throw new Error('it is not a JSON object')
  const { $schema: draft, ...rest } = schema as Record<string, unknown>
  const ajv = await ajvFor(typeof draft === 'string' ? draft : '')
  // An asynchronous validator answers with a promise, which would pass for a yes.
  return formats.default(ajv).compile({ ...rest, $async: false })
}

function describe({ instancePath, params, message = 'is not valid' }: ErrorObject): string {
  const { missingProperty, additionalProperty } = params as Record<string, string | undefined>
  if (missingProperty !== undefined) return `${instancePath}/${missingProperty} is missing`
  if (additionalProperty !== undefined) return `${instancePath}/${additionalProperty} is not allowed`
  return `${instancePath || '/'} ${message}`
}

/** @param name That of a built-in schema, or a path. */
export async function loadValidator(name: string): Promise<Validator> {
  let validate: ValidateFunction
  try {
    validate = await compile(BUILT_IN_SCHEMAS.get(name.toLowerCase()) ?? (await readSchema(name)))
  } catch (error) {
    throw new FatalError(`The schema ${name} cannot be used: ${messageOf(error)}`, {
      hint: 'Set validation.schema to business, equality, audit or the path of a JSON Schema.',
    })
  }
  return (json) => {
    if (typeof json !== 'string' && !isUtf8(json)) throw new BadRecordError('Invalid JSON: it is not UTF-8')
    if (validate(parse(json.toString()))) return
    const reasons = (validate.errors ?? []).slice(0, 5).map(describe)
    throw new BadRecordError(`The message does not fit the schema ${name}: ${reasons.join('; ')}`)
  }
}
