import type { FastifyRequest } from 'fastify'
import { parseDocument } from '../runtime/worker/documents.ts'

/** For routes under `/connectors/:name`. */
export interface Named {
  Params: { name: string }
}

/** The body, in which every number is the text that it was written as. */
export function bodyOf(request: FastifyRequest): unknown {
  return parseDocument(typeof request.body === 'string' ? request.body : '')
}

export function queryValues(request: FastifyRequest, name: string): string[] {
  return [(request.query as Record<string, string | string[] | undefined>)[name] ?? []].flat()
}

/** As in Java, anything but `true` is false. */
export function queryFlag(request: FastifyRequest, name: string, byDefault = false): boolean {
  const [value] = queryValues(request, name)
  return value === undefined ? byDefault : value.toLowerCase() === 'true'
}
