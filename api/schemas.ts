// The shapes of Connect's REST API, as JSON Schema. /openapi.json is made from them.
import type { FastifySchema } from 'fastify'

type Schema = Readonly<Record<string, unknown>>

export const text: Schema = { type: 'string' }
export const integer: Schema = { type: 'integer' }
export const flag: Schema = { type: 'boolean' }
export const instant: Schema = { ...text, format: 'date-time' }
export const orNull = (schema: Schema): Schema => ({ anyOf: [schema, { type: 'null' }] })
export const listOf = (items: Schema): Schema => ({ type: 'array', items })
export const mapOf = (values: Schema): Schema => ({ type: 'object', additionalProperties: values })
export const oneOfWords = (...words: string[]): Schema => ({ type: 'string', enum: words })

export function object(required: Record<string, Schema>, optional: Record<string, Schema> = {}): Schema {
  const properties = { ...required, ...optional }
  return { type: 'object', properties, required: Object.keys(required), additionalProperties: false }
}

/** An answer with no body. */
export const nothing: Schema = { type: 'null' }

/** Text, or any bytes. */
export const bytes: Schema = { anyOf: [text, object({ base64: text }), { type: 'null' }] }

const cells: Schema = { anyOf: [listOf(listOf(orNull(text))), text, { type: 'null' }] }
export const readable = object({ table: orNull(text), operation: orNull(text), key: cells, row: cells, before: cells })

export const config = mapOf(text)
/** Numbers and booleans are taken as the text that they are written as. */
export const givenValue: Schema = { anyOf: [text, { type: 'number' }, flag] }
export const givenConfig = mapOf(givenValue)
/** Hides secrets in the answer, and takes a mask in the request for the secret that is stored. */
export const masking = { masked: flag }
export const taskId = object({ connector: text, task: integer })

const connectorType = oneOfWords('sink', 'unknown')
const state = {
  state: oneOfWords('UNASSIGNED', 'RUNNING', 'PAUSED', 'FAILED', 'RESTARTING', 'STOPPED'),
  worker_id: text,
  version: orNull(text),
}

export const info = object({ name: text, config, tasks: listOf(taskId), type: connectorType })
export const taskStatus = object({ id: integer, ...state }, { trace: text })
export const status = object({
  name: text,
  connector: object(state, { trace: text }),
  tasks: listOf(taskStatus),
  type: connectorType,
})

const error = object({ error_code: integer, message: text })

/** The options that describe one route. Any status that `answers` leaves out has Connect's error body. */
export function described(
  summary: string,
  answers: Readonly<Record<number, Schema>>,
  input: { readonly body?: Schema; readonly query?: Record<string, Schema> } = {},
): { schema: FastifySchema } {
  const schema = {
    summary,
    response: { ...answers, default: error },
    ...(input.body && { body: input.body }),
    ...(input.query && { querystring: object({}, input.query) }),
  }
  return { schema }
}
