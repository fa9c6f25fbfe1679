import { isUtf8 } from 'node:buffer'
import type { FastifyReply, FastifyRequest } from 'fastify'
import { LetterBox, parseLetterId, type DeadLetter } from '../../runtime/operations/letter-box.ts'
import { asWholeNumber } from '../../runtime/worker/documents.ts'
import type { Secrets } from '../../runtime/worker/secrets.ts'
import { stringifyJson, type Struct, type Value } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { HttpError } from '../errors.ts'
import { queryFlag, queryValues, type Named } from '../requests.ts'
import { bytes, described, flag, instant, integer, listOf, object, orNull, readable, text } from '../schemas.ts'
import { Views } from '../views.ts'

const DEFAULT_PAGE = 100
const MAX_PAGE = 1000

const place = orNull(object({ topic: text, partition: integer, offset: integer }))
const summary = {
  id: text,
  origin: place,
  culprit: place,
  timestamp: orNull(integer),
  stage: orNull(text),
  reason: orNull(text),
  transaction: orNull(object({ id: text, index: integer, size: integer })),
  replayed_at: orNull(instant),
}
const page = object({ topic: text, dead_letters: listOf(object(summary)), next: orNull(text) })
const whole = object({
  ...summary,
  trace: orNull(text),
  key: bytes,
  value: bytes,
  headers: listOf(listOf(bytes)),
  readable: orNull(readable),
  culprit_id: orNull(text),
})

function shown(content: Buffer | null): Value {
  return content && (isUtf8(content) ? content.toString() : { base64: content.toString('base64') })
}

function summarise(letter: DeadLetter, replayed: ReadonlyMap<string, number>, secrets: Secrets): Struct {
  const { id, origin, culprit, stage, reason, transaction, record } = letter
  const at = replayed.get(id)
  const facts = {
    id,
    origin: origin && { ...origin },
    culprit: culprit && { ...culprit },
    timestamp: record.timestamp,
    stage,
    // Another worker, or an earlier release, may have written the letter.
    reason: reason && secrets.hide(reason),
    transaction,
  }
  return { ...facts, replayed_at: at === undefined ? null : new Date(at).toISOString() }
}

function pageSize(request: FastifyRequest): number {
  const [given = String(DEFAULT_PAGE)] = queryValues(request, 'limit')
  return Number(asWholeNumber(given, 'limit', 1, MAX_PAGE))
}

export const deadLetterRoutes: RouteGroup = (app, context) => {
  const { dispatcher, inspector, previewer } = context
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

  /** Through the connector's converters. `null` if they cannot read it, as may be the very reason for the letter. */
  async function read(name: string, { record, origin }: DeadLetter): Promise<Value> {
    const request = {
      config: views.find(name).config,
      records: [{ ...record, ...origin }],
      limit: 1,
      showsBefore: true,
    }
    const [result] = await previewer.preview(request).catch(() => [])
    return result?.readable ? { ...result.readable } : null
  }

  const listing = described(
    'Dead letters, oldest first',
    { 200: page },
    { query: { from: text, limit: integer, replayable: flag } },
  )
  app.get<Named>(path, listing, (request, reply) =>
    answer(request.params.name, reply, async (box, signal) => {
      const [limit, [from = '0-0'], replayed] = [
        pageSize(request),
        queryValues(request, 'from'),
        await box.replayed(signal),
      ]
      const letters: Struct[] = []
      const onlyReplayable = queryFlag(request, 'replayable')
      for await (const letter of box.letters(signal, parseLetterId(from))) {
        if (onlyReplayable && (letter.origin === null || replayed.has(letter.id))) continue
        if (letters.length === limit) return { topic: box.topic, dead_letters: letters, next: letter.id }
        letters.push(summarise(letter, replayed, context.worker.secrets))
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
          readable: await read(request.params.name, letter),
          culprit_id: (await box.culpritOf(letter, signal))?.id ?? null,
        }
        const { secrets } = context.worker
        const trace = letter.trace && secrets.hide(letter.trace)
        return { ...summarise(letter, await box.replayed(signal), secrets), trace, ...content }
      })
    },
  )
}
