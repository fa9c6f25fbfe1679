import { isUtf8 } from 'node:buffer'
import type { FastifyReply, FastifyRequest } from 'fastify'
import { LetterBox, parseLetterId, type DeadLetter } from '../../runtime/operations/letter-box.ts'
import { asWholeNumber } from '../../runtime/worker/documents.ts'
import { stringifyJson, type Struct, type Value } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { HttpError } from '../errors.ts'
import { queryValues, type Named } from '../requests.ts'
import { bytes, described, integer, listOf, object, orNull, text } from '../schemas.ts'
import { Views } from '../views.ts'

const DEFAULT_PAGE = 100
const MAX_PAGE = 1000

const summary = {
  id: text,
  origin: orNull(object({ topic: text, partition: integer, offset: integer })),
  timestamp: orNull(integer),
  stage: orNull(text),
  reason: orNull(text),
  transaction: orNull(object({ id: text, index: integer, size: integer })),
  replayed_at: orNull({ ...text, format: 'date-time' }),
}
const page = object({ topic: text, dead_letters: listOf(object(summary)), next: orNull(text) })
const whole = object({ ...summary, trace: orNull(text), key: bytes, value: bytes, headers: listOf(listOf(bytes)) })

function shown(content: Buffer | null): Value {
  return content && (isUtf8(content) ? content.toString() : { base64: content.toString('base64') })
}

function summarise(letter: DeadLetter, replayed: ReadonlyMap<string, number>): Struct {
  const { id, origin, stage, reason, transaction, record } = letter
  const at = replayed.get(id)
  const facts = { id, origin: origin && { ...origin }, timestamp: record.timestamp, stage, reason, transaction }
  return { ...facts, replayed_at: at === undefined ? null : new Date(at).toISOString() }
}

function pageSize(request: FastifyRequest): number {
  const [given = String(DEFAULT_PAGE)] = queryValues(request, 'limit')
  return Number(asWholeNumber(given, 'limit', 1, MAX_PAGE))
}

export const deadLetterRoutes: RouteGroup = (app, context) => {
  const { dispatcher, inspector } = context
  const views = new Views(context)
  const path = '/connectors/:name/dead-letters'

  const answer = (
    name: string,
    reply: FastifyReply,
    read: (box: LetterBox, signal: AbortSignal) => Promise<Value>,
  ): Promise<string> =>
    dispatcher.here(reply, async (signal) => {
      const value = await read(new LetterBox(await inspector.view(views.find(name))), signal)
      reply.type('application/json')
      return stringifyJson(value)
    })

  const listing = described('Dead letters, oldest first', { 200: page }, { query: { from: text, limit: integer } })
  app.get<Named>(path, listing, (request, reply) =>
    answer(request.params.name, reply, async (box, signal) => {
      const [limit, [from = '0-0'], replayed] = [
        pageSize(request),
        queryValues(request, 'from'),
        await box.replayed(signal),
      ]
      const letters: Struct[] = []
      for await (const letter of box.letters(signal, parseLetterId(from))) {
        if (letters.length === limit) return { topic: box.topic, dead_letters: letters, next: letter.id }
        letters.push(summarise(letter, replayed))
      }
      return { topic: box.topic, dead_letters: letters, next: null }
    }),
  )

  app.get<{ Params: { name: string; id: string } }>(
    `${path}/:id`,
    described('One dead letter', { 200: whole }),
    (request, reply) => {
      if (request.role !== 'admin') throw new HttpError(403, "These credentials may not read a record's content.")
      return answer(request.params.name, reply, async (box, signal) => {
        const letter = await box.letter(request.params.id, signal)
        const { key, value, headers } = letter.record
        const content = {
          key: shown(key),
          value: shown(value),
          headers: headers.map((one) => [one.key, shown(one.value)]),
        }
        return { ...summarise(letter, await box.replayed(signal)), trace: letter.trace, ...content }
      })
    },
  )
}
