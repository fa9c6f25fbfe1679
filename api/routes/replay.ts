import type { ConnectorView } from '../../runtime/operations/inspector.ts'
import { LetterBox, parseLetterId } from '../../runtime/operations/letter-box.ts'
import { MAX_CHOSEN_LETTERS, unreplayedPage } from '../../runtime/operations/replay-selection.ts'
import { replay, type ReplayRequest, type ReplayResult } from '../../runtime/operations/replay.ts'
import { asObject, invalid } from '../../runtime/worker/documents.ts'
import type { RouteGroup } from '../context.ts'
import { HttpError } from '../errors.ts'
import { ownersOf } from '../owners.ts'
import { bodyOf, type Named } from '../requests.ts'
import { described, flag, listOf, object, oneOfWords, orNull, text } from '../schemas.ts'
import { Views } from '../views.ts'

const outcome = oneOfWords('replayed', 'already-replayed', 'needs-force', 'failed')
const replaying = described(
  'Write dead letters through the connector again. `all` takes a page, and `next` is the `from` of the one after.',
  { 200: object({ results: listOf(object({ ids: listOf(text), outcome }, { reason: text })), next: orNull(text) }) },
  { body: object({}, { ids: listOf(text), all: flag, from: text, force: flag }) },
)

const NOT_TAKEN =
  'There is no such dead letter, or it has no context headers, or no running task reads its partition, ' +
  `or those before it came to ${MAX_CHOSEN_LETTERS} records`

function asLetterId(given: unknown): string {
  const { partition, offset } = parseLetterId(typeof given === 'string' ? given.trim() : '')
  return `${partition}-${offset}`
}

function readChoice(body: unknown): ReplayRequest | { readonly from: string; readonly force: boolean } {
  const { ids, all, from, force } = asObject(body, 'The body')
  const isTrue = (value: unknown): boolean => value === true || value === 'true'
  if (isTrue(all) && ids === undefined) return { from: asLetterId(from ?? '0-0'), force: isTrue(force) }
  if (isTrue(all) || !Array.isArray(ids) || ids.length === 0 || ids.length > MAX_CHOSEN_LETTERS) {
    throw invalid(`Give either "all": true, or "ids" with 1 to ${MAX_CHOSEN_LETTERS} dead letters`)
  }
  return { ids: ids.map(asLetterId), force: isTrue(force) }
}

/** @param parts From each worker, the results of each of its tasks. */
function gather(parts: (ReplayResult[][] | Error)[], ids: readonly string[]): ReplayResult[] {
  const failure = parts.find((part) => part instanceof Error)
  if (failure) throw new HttpError(500, `${failure.message}. Others may have replayed their dead letters.`)
  const byTask = (parts as ReplayResult[][][]).flat()
  if (byTask.length === 0) throw new HttpError(409, 'A replay needs a task that has partitions and has not failed.')
  const handled = new Set(byTask.flat().flatMap((result) => result.ids))
  const rest = ids.filter((id) => !handled.has(id))
  return [...byTask.flat(), ...rest.map((id) => ({ ids: [id], outcome: 'failed' as const, reason: NOT_TAKEN }))]
}

export const replayRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, inspector, worker } = context
  const views = new Views(context)

  async function replayable(name: string): Promise<ConnectorView> {
    const view = await inspector.view(views.find(name))
    if (view.connector.errors['errors.deadletterqueue.context.headers.enable']) return view
    throw invalid('A replay needs a dead-letter topic, and errors.deadletterqueue.context.headers.enable=true')
  }

  async function replayHere(name: string, chosen: ReplayRequest): Promise<ReplayResult[][]> {
    await replayable(name)
    const byTask: ReplayResult[][] = []
    for (const { task } of cluster.tasks.slotsOf(name)) {
      const done = await task?.lendSink((loan) => replay(loan, chosen))
      if (done) byTask.push(done.map((one) => (one.reason ? { ...one, reason: worker.secrets.hide(one.reason) } : one)))
    }
    return byTask
  }

  app.post<Named>('/connectors/:name/dead-letters/replay', replaying, async (request, reply) => {
    const [{ name }, choice] = [request.params, readChoice(bodyOf(request))]
    const { ids, next } =
      'ids' in choice
        ? { ids: choice.ids, next: null }
        : await dispatcher.here(reply, async (signal) =>
            unreplayedPage(new LetterBox(await replayable(name)), choice.from, signal),
          )
    if (ids.length === 0) return { results: [], next }
    const chosen = { ids, force: choice.force }
    // The other workers are asked for these very letters, so that one page means the same to all.
    request.body = JSON.stringify(chosen)
    return dispatcher.everywhere(
      (plan) => ownersOf(plan, views.find(name)),
      reply,
      () => replayHere(name, chosen),
      (parts) => ({ results: gather(parts, ids), next }),
    )
  })
}
