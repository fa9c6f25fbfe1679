import type { FastifyReply } from 'fastify'
import { CONSOLE_FILES, loadConsole } from '../console-bundle.ts'
import type { RouteGroup } from '../context.ts'
import { HttpError } from '../errors.ts'
import { described, flag, listOf, object, text } from '../schemas.ts'

/** The page may load its own files and call this API. It may not be framed, nor turn any text into markup. */
const POLICY = [
  "default-src 'none'",
  ...['script', 'style', 'img', 'connect'].map((kind) => `${kind}-src 'self'`),
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
].join('; ')

const HEADERS = {
  'content-security-policy': POLICY,
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'same-origin',
  'cache-control': 'no-cache',
}

export const consoleRoutes: RouteGroup = (app, { cluster }) => {
  let files: Map<string, Uint8Array> | undefined
  async function send(name: keyof typeof CONSOLE_FILES, reply: FastifyReply): Promise<Uint8Array | undefined> {
    files ??= await loadConsole()
    reply.headers(HEADERS).type(`${CONSOLE_FILES[name]}; charset=utf-8`)
    return files.get(name)
  }

  const hidden = { schema: { hide: true } }
  // Addresses in the page are relative, so that it works behind a proxy that adds a prefix.
  app.get('/console', hidden, ({ url }, reply) =>
    url.split('?')[0]?.endsWith('/') ? reply.redirect('../console') : send('index.html', reply),
  )
  for (const name of ['main.js', 'style.css', 'icon.svg'] as const) {
    app.get(`/console/${name}`, hidden, (_request, reply) => send(name, reply))
  }

  const workers = listOf(object({ worker_id: text, leader: flag }))
  app.get('/workers', described('The workers of the cluster', { 200: workers }), () => {
    const plan = cluster.group.settledPlan
    if (plan === null) throw new HttpError(503, 'This worker is joining its group.')
    return plan.workers.map(({ id }) => ({ worker_id: id, leader: id === plan.leader.id }))
  })
}
