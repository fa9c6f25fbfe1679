export type Config = Readonly<Record<string, string>>

/** Leaves out any `user:password@` of the address bar, which `fetch` would refuse. */
const base = location.origin + location.pathname.replace(/\/+console$/, '')

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error))

/** Rejects with the worker's own words. */
export async function call<Answer>(
  method: string,
  path: string,
  body?: object,
  { signal = null, parse = JSON.parse }: { signal?: AbortSignal | null; parse?: (text: string) => unknown } = {},
): Promise<Answer> {
  const response = await fetch(base + path, {
    method,
    signal,
    ...(body && { headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }),
  }).catch(() => {
    throw new Error('The worker does not answer.')
  })
  const text = await response.text()
  const answer = text !== '' && response.headers.get('content-type')?.includes('json') ? parse(text) : undefined
  if (response.ok) return answer as Answer
  throw new Error((answer as { message?: string } | undefined)?.message ?? `The answer was HTTP ${response.status}.`)
}
