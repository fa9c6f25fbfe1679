import { isUtf8 } from 'node:buffer'
import type { FastifyReply, FastifyRequest } from 'fastify'
import { LetterBox, parseLetterId, type DeadLetter } from '../../runtime/operations/letter-box.ts'
import { MAX_CHOSEN_LETTERS } from '../../runtime/operations/replay-selection.ts'
import { replay, type ReplayRequest, type ReplayResult } from '../../runtime/operations/replay.ts'
import { asObject, invalid } from '../../runtime/worker/documents.ts'
import { stringifyJson, type Struct, type Value } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { HttpError } from '../errors.ts'
import { ownersOf } from '../owners.ts'
import { bodyOf, queryValues, type Named } from '../requests.ts'
import { described, flag, integer, listOf, object, oneOfWords, orNull, text } from '../schemas.ts'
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
const bytes = { anyOf: [text, object({ base64: text }), { type: 'null' }] }
const page = object({ topic: text, dead_letters: listOf(object(summary)), next: orNull(text) })
const whole = object({ ...summary, trace: orNull(text), key: bytes, value: bytes, headers: listOf(listOf(bytes)) })
const outcome = oneOfWords('replayed', 'already-replayed', 'needs-force', 'failed')
const results = object({ results: listOf(object({ ids: listOf(text), outcome }, { reason: text })) })
const choice = object({}, { ids: listOf(text), all: flag, force: flag })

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
  if (/^[1-9]\d{0,3}$/.test(given) && Number(given) <= MAX_PAGE) return Number(given)
  throw invalid(`limit must be a whole number from 1 to ${MAX_PAGE}`)
}

function readChoice(body: unknown): ReplayRequest {
  const { ids, all, force } = asObject(body, 'The body')
  const isTrue = (value: unknown): boolean => value === true || value === 'true'
  if (isTrue(all) && ids === undefined) return { ids: 'all', force: isTrue(force) }
  if (isTrue(all) || !Array.isArray(ids) || ids.length === 0 || ids.length > MAX_CHOSEN_LETTERS) {
    throw invalid(`Give either "all": true, or "ids" with 1 to ${MAX_CHOSEN_LETTERS} dead letters`)
  }
  for (const id of ids) parseLetterId(typeof id === 'string' ? id : '')
  return { ids: ids as string[], force: isTrue(force) }
}

function gather(parts: (ReplayResult[][] | Error)[], { ids }: ReplayRequest): { results: ReplayResult[] } {
  const failure = parts.find((part) => part instanceof Error)
  if (failure) throw new HttpError(500, `${failure.message}. Others may have replayed their dead letters.`)
  const byTask = (parts as ReplayResult[][][]).flat()
  if (byTask.length === 0) throw new HttpError(409, 'A replay needs a task that has partitions and has not failed.')
  const handled = new Set(byTask.flat().flatMap((result) => result.ids))
  const reason = 'There is no such dead letter, or it has no context headers, or no running task reads its partition'
  const rest = (ids === 'all' ? [] : ids).filter((id) => !handled.has(id))
  return { results: [...byTask.flat(), ...rest.map((id) => ({ ids: [id], outcome: 'failed' as const, reason }))] }
}

export const deadLetterRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, inspector, worker } = context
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

  const replaying = described('Write dead letters through the connector again', { 200: results }, { body: choice })
  app.post<Named>(`${path}/replay`, replaying, (request, reply) => {
    const [{ name }, chosen] = [request.params, readChoice(bodyOf(request))]
    const replayHere = async (): Promise<ReplayResult[][]> => {
      const { connector } = await inspector.view(views.find(name))
      if (!connector.errors['errors.deadletterqueue.context.headers.enable']) {
        throw invalid('A replay needs a dead-letter topic, and errors.deadletterqueue.context.headers.enable=true')
      }
      const byTask: ReplayResult[][] = []
      for (const { task } of cluster.tasks.slotsOf(name)) {
        const done = await task?.lendSink((loan) => replay(loan, chosen))
        if (done)
          byTask.push(done.map((one) => (one.reason ? { ...one, reason: worker.secrets.hide(one.reason) } : one)))
      }
      return byTask
    }
    return dispatcher.everywhere(
      (plan) => ownersOf(plan, views.find(name)),
      reply,
      replayHere,
      (parts) => gather(parts, chosen),
    )
  })
}
