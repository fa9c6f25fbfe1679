// Replays a conversation that was recorded with Kafka Connect 4.3.1.
import { readFileSync } from 'node:fs'
import { Ajv } from 'ajv'
import t, { type Test } from 'tap'
import { isList, parseJson } from '../../sdk/index.ts'
import { connectKafka, uniqueName } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'
import { until } from '../support/wait.ts'
import { startWorker, type TestWorker } from '../support/worker.ts'

interface Step {
  name: string
  request: { method: string; path: string; contentType?: string; body?: unknown; text?: string }
  poll?: boolean
  excerpt?: boolean
  expect: { status: number; location: boolean; body?: unknown }[]
}

type Fields = Record<string, unknown>
const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value)
const isNumber = (value: unknown) => typeof value === 'number' || typeof value === 'bigint'

const kinds: Record<string, (value: unknown) => boolean> = {
  '<any>': () => true,
  '<string>': (value) => typeof value === 'string',
  '<number>': isNumber,
  '<positive>': (value) => isNumber(value) && value > 0,
  '<array>': Array.isArray,
  '<non-empty array>': (value) => Array.isArray(value) && value.length > 0,
  '<object>': isFields,
}

/** In an excerpt, lists and the top level may hold more than is expected. */
function matches(expected: unknown, actual: unknown, excerpt: boolean, isTop = true): boolean {
  if (typeof expected === 'string' && expected in kinds) return kinds[expected](actual)
  const exact = typeof expected === 'number' ? expected : /^<number (\d+)>$/.exec(String(expected))?.[1]
  if (exact !== undefined) return isNumber(actual) && String(actual) === String(exact)
  const inner = (a: unknown, b: unknown) => matches(a, b, excerpt, false)
  if (Array.isArray(expected)) {
    if (!isList(actual as never)) return false
    const items = actual as unknown[]
    if (excerpt && (isTop || expected.length > 0))
      return expected.every((one) => items.some((item) => inner(one, item)))
    return expected.length === items.length && expected.every((one, index) => inner(one, items[index]))
  }
  if (!isFields(expected)) return expected === actual
  if (!isFields(actual)) return false
  const isOpen = excerpt && isTop
  if (!isOpen && Object.keys(actual).length !== Object.keys(expected).length) return false
  return Object.entries(expected).every(
    ([key, one]) => key in actual && matches(one, actual[key], excerpt, isOpen && key === 'configs'),
  )
}

function loadSteps(url: string, topic: string): Step[] {
  const sink = `"connection.url":${JSON.stringify(url)}`
  return readFileSync(new URL('../fixtures/connect-rest.jsonl', import.meta.url), 'utf8')
    .replaceAll('{{run}}', uniqueName('rest'))
    .replace(/\{\{(class|simpleClass)\}\}/g, 'PostgresSink')
    .replaceAll('rest-conformance', topic)
    .replaceAll('"{{sink}}":""', sink)
    .replaceAll('\\"{{sink}}\\":\\"\\"', sink.replaceAll('"', '\\"'))
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
}

async function ask(base: string, { method, path, contentType, body, text }: Step['request']) {
  const response = await fetch(base + path, {
    method,
    headers: contentType ? { 'content-type': contentType } : {},
    body: text ?? (body === undefined ? null : JSON.stringify(body)),
  })
  return { status: response.status, location: response.headers.has('location'), text: await response.text() }
}

type Answer = Awaited<ReturnType<typeof ask>>

const passes = ({ expect, excerpt = false }: Step, { status, location, text }: Answer) =>
  expect.some(
    (one) =>
      one.status === status &&
      one.location === location &&
      ('body' in one ? text !== '' && matches(one.body, parseJson(text), excerpt) : text === ''),
  )

/** Says what is wrong with an answer by /openapi.json, which must describe every route that exists. */
async function describer(worker: TestWorker) {
  type Operation = { responses: Record<string, { content?: { 'application/json': { schema: object } } }> }
  const { paths } = await worker.call<{ paths: Record<string, Record<string, Operation>> }>('GET', '/openapi.json')
  const ajv = new Ajv({ validateFormats: false })
  return ({ method, path }: Step['request'], { status, text }: Answer) => {
    const bare = path.replace(/(?<=.)\/?(\?.*)?$/, '')
    const template = Object.keys(paths).find((one) => new RegExp(`^${one.replace(/\{\w+\}/g, '[^/]+')}$`).test(bare))
    const responses = template && paths[template][method.toLowerCase()]?.responses
    if (!responses) return status === 404 ? undefined : 'the route is not described'
    const described = responses[status] ?? (status >= 400 ? responses.default : undefined)
    const schema = described?.content?.['application/json'].schema
    if (!described || (schema === undefined) !== (text === '')) return `${status} is not described like this`
    return !schema || ajv.validate(schema, JSON.parse(text)) ? undefined : ajv.errorsText()
  }
}

/** One worker learns the states of another's tasks a moment later. Asking these again changes nothing. */
const showsStatus = ({ request }: Step) => /status|onlyFailed=true/.test(request.path)

async function replay(t: Test, worker: TestWorker) {
  const [kafka, database] = await Promise.all([connectKafka(t), freshDatabase(t)])
  const disagreement = await describer(worker)
  for (const step of loadSteps(database.url, await kafka.topic())) {
    let answer = await ask(worker.url, step.request)
    if (step.poll || showsStatus(step)) {
      const poll = async () => passes(step, (answer = await ask(worker.url, step.request)))
      await until(poll, { timeoutMs: 60_000, what: () => [step.name, answer] })
    }
    t.ok(passes(step, answer), step.name, {
      answer: { ...answer, text: answer.text.slice(0, 2000) },
      expect: step.expect,
    })
    t.equal(disagreement(step.request, answer), undefined, `${step.name}: as /openapi.json says`)
  }
}

t.test('a lone worker', async (t) => replay(t, await startWorker(t)))

t.test('a worker that has to forward to its leader', async (t) => {
  const { groupId } = await startWorker(t)
  await replay(t, await startWorker(t, { groupId }))
})
