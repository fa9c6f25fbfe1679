import { request } from 'undici'
import { startServer } from '../../services/server.ts'
import opensearch from '../../services/servers/opensearch.ts'
import { pacedCompletion } from '../paced-completion.ts'
import { batches } from '../postgres-course.ts'
import { events, flatStream, type Event } from '../streams/flat.ts'
import { defineWorkload } from '../workload.ts'

// The sink's defaults.
const actionsPerBulk = 2000
const inFlight = 5

/** How many documents are compared with their records after a run. */
const lastDocuments = 256
/** Faster than any one shard indexes. */
const mostDocumentsPerMs = 200
const index = 'events'

const text = { type: 'text', fields: { keyword: { type: 'keyword', ignore_above: 256 } } }
const properties = {
  id: { type: 'long' },
  customer: { type: 'integer' },
  kind: text,
  amount: { type: 'double' },
  note: text,
  created_at: { type: 'date' },
}

function documentOf(event: Event): string {
  return JSON.stringify({ ...event, created_at: new Date(event.created_at).toISOString().replace('.000', '') })
}

function bulkOf(batch: readonly Event[]): Buffer {
  const lines = batch.map((event) => {
    const action = { index: { _index: index, _id: String(event.id), version: event.id, version_type: 'external_gte' } }
    return `${JSON.stringify(action)}\n${documentOf(event)}\n`
  })
  return Buffer.from(lines.join(''))
}

async function ask(method: string, url: string, body?: string | Buffer): Promise<string> {
  // `fetch` takes several times the CPU for a large body, and the floor would pay for that.
  const response = await request(url, { method, headers: { 'content-type': 'application/json' }, body: body ?? null })
  const answer = await response.body.text()
  if (response.statusCode >= 300) throw new Error(`${method} ${url}: ${answer}`)
  return answer
}

async function sendAll(url: string, bulks: readonly Buffer[]): Promise<void> {
  const queue = bulks.values()
  const sendRest = async (): Promise<void> => {
    for (const bulk of queue) {
      const answer = await ask('POST', `${url}/_bulk?filter_path=errors`, bulk)
      if (answer !== '{"errors":false}') throw new Error('The server refused a part of a bulk request')
    }
  }
  await Promise.all(Array.from({ length: inFlight }, sendRest))
}

/** Reading a document while it is being indexed would force refreshes, so only the counter is polled. */
async function indexedCount(url: string): Promise<number> {
  return Number(/"index_total":(\d+)/.exec(await ask('GET', `${url}/${index}/_stats/indexing`))?.[1])
}

async function verify(url: string, all: readonly Event[]): Promise<void> {
  await ask('POST', `${url}/${index}/_refresh`)
  const { count } = JSON.parse(await ask('GET', `${url}/${index}/_count`)) as { count: number }
  if (count !== all.length) throw new Error(`The index holds ${count} documents of ${all.length}`)
  const last = all.slice(-lastDocuments)
  const ids = JSON.stringify({ ids: last.map(({ id }) => String(id)) })
  const { docs } = JSON.parse(await ask('POST', `${url}/${index}/_mget`, ids)) as { docs: { _source?: object }[] }
  const stored = docs.map(({ _source = {} }) => JSON.stringify(_source))
  if (stored.join() !== last.map(documentOf).join()) throw new Error('A document is wrong')
}

export default defineWorkload({
  description: 'Plain records into an OpenSearch index; the floor sends it ready-made bulk requests',
  async prepare(_lab, scale) {
    const stream = flatStream(scale / 3)
    const all = [...events(stream.changes)]
    const bulks = Array.from(batches(all, actionsPerBulk), bulkOf)
    // One server serves all rounds, and ends with this process.
    const { url } = (await startServer('opensearch', opensearch, { jvmFlags: [] })).address
    const create = (): Promise<string> => ask('PUT', `${url}/${index}`, JSON.stringify({ mappings: { properties } }))
    const drop = async (): Promise<void> => {
      await ask('DELETE', `${url}/${index}`)
    }
    // A cold JVM would be the slowest part of either run, and hide the difference.
    await create()
    await sendAll(url, bulks)
    await drop()
    const penstock = {
      'connector.class': 'SearchSink',
      'connection.url': url,
      'index.name': index,
      topics: stream.prefix,
    }
    return {
      stream,
      async newTarget() {
        await create()
        return {
          configs: { penstock },
          floor: () => sendAll(url, bulks),
          ...pacedCompletion(() => indexedCount(url), all.length, mostDocumentsPerMs),
          verify: () => verify(url, all),
          close: drop,
        }
      },
    }
  },
})
