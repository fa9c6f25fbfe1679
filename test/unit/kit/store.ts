// A small HTTP store and a sink for it. The sink is sound unless it is given a flaw.
import { once } from 'node:events'
import { open } from 'node:fs/promises'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { json } from 'node:stream/consumers'
import { BadRecordError, defineConfig, defineSink, FatalError, RetriableError, string } from '../../../sdk/index.ts'
import type { SinkDriver } from '../../../sdk/testing/index.ts'

async function startStore(keeps) {
  const store = { rows: [], checkpoint: new Map(), fence: 0, owners: [] }
  const routes = {
    '/claim': ({ partitions }) => {
      store.fence++
      for (const partition of partitions) store.owners[partition] = store.fence
      return { fence: store.fence, checkpoint: [...store.checkpoint.values()] }
    },
    '/write': ({ rows = [], checkpoint = [], fence, replacesAll }) => {
      if (fence !== undefined && !store.owners.includes(fence)) return { fenced: true }
      for (const row of rows) {
        if (keeps === 'latest-by-key') store.rows = store.rows.filter(({ id }) => id !== row.id)
        if (keeps === 'every-record' || row.text !== null) store.rows.push(row)
      }
      if (replacesAll) store.checkpoint.clear()
      for (const entry of checkpoint) store.checkpoint.set(entry.partition, entry)
      return {}
    },
  }
  const server = createServer((request, response) => {
    json(request).then(
      (body) => response.end(JSON.stringify(routes[request.url](body))),
      () => response.destroy(),
    )
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return { store, server }
}

const rowOf = (record) => ({ id: record.key.id, text: record.value === null ? null : record.value.text })
const isBad = (record) => typeof record.value?.text === 'number'

function storeSink(guarantee, flaw) {
  const leftOpen = []
  const sink = defineSink({
    name: 'StoreSink',
    config: defineConfig({ url: string({ doc: 'The store.' }) }),
    async open({ url }) {
      let fence
      const post = async (path, body, signal) => {
        try {
          const options = { method: 'POST', body: JSON.stringify(body), ...(flaw !== 'ignores aborts' && { signal }) }
          return await (await fetch(url + path, options)).json()
        } catch (error) {
          if (flaw === 'swallows outages' || (flaw === 'swallows aborts' && signal.aborted)) return {}
          if (flaw === 'fails in an outage') throw error
          if (flaw === 'blames records for an outage') throw new BadRecordError('The store did not take it')
          throw new RetriableError('The store is away', { cause: error })
        }
      }
      const rejectBad = async (batch) => {
        for (const record of batch.records.filter(isBad)) {
          const error = new BadRecordError('The text is a number')
          if (flaw === 'cannot tell which record is bad') throw error
          if (flaw === 'fails on a bad record') throw new Error('The text is a number')
          if (flaw === 'catches the error of reject') await batch.reject(record, error).catch(() => {})
          else if (flaw === 'rejects a neighbour') await batch.reject(batch.records[0], error)
          else if (flaw !== 'drops bad records') await batch.reject(record, error)
        }
      }
      const rowsOf = (records) => {
        const rows = records.filter((record) => !isBad(record)).map(rowOf)
        if (flaw === 'reverses batches') return rows.reverse()
        if (flaw === 'groups by partition') return rows.sort((a, b) => (a.id % 2) - (b.id % 2))
        if (flaw === 'drops tombstones') return rows.filter((row) => row.text !== null)
        if (flaw === 'trims text') return rows.map(({ id, text }) => ({ id, text: text?.trim() ?? null }))
        return rows
      }

      if (flaw === 'leaks a timer') {
        const timer = setInterval(() => {}, 1000)
        leftOpen.push(() => clearInterval(timer))
      } else if (flaw === 'leaks a socket') {
        const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {})
        leftOpen.push(() => socket.destroy())
      } else if (flaw === 'leaks a file') {
        const file = await open(import.meta.filename)
        leftOpen.push(() => file.close())
      }

      const claim = async (own, signal) => {
        const partitions = flaw === 'evicts its siblings' ? [0, 1] : own.map(({ partition }) => partition)
        const claimed = await post('/claim', { partitions }, signal)
        if (flaw !== 'has no fence') fence = claimed.fence
        return flaw === 'forgets its checkpoint' ? null : claimed.checkpoint
      }
      return {
        ...(guarantee === 'exactly-once' && flaw !== 'has no claim' && { claim }),
        async write(batch, signal) {
          const offered = batch.records
          if (flaw === 'skips empty batches' && offered.length === 0) return
          await rejectBad(batch)
          const rows = rowsOf(flaw === 'tears transactions' ? offered : batch.records)
          const body = {
            rows,
            checkpoint: batch.checkpoint,
            fence,
            replacesAll: flaw === 'overwrites other partitions',
          }
          if (flaw === 'answers early') {
            const timer = setTimeout(() => post('/write', body, signal).catch(() => {}), 1000)
            leftOpen.push(() => clearTimeout(timer))
            return
          }
          if (flaw === 'stores the checkpoint apart') await post('/write', { rows: rows.splice(0), fence }, signal)
          const { fenced } = await post('/write', body, signal).catch((error) => {
            if (flaw === 'resends blindly') return post('/write', body, signal)
            throw error
          })
          if (fenced) throw new FatalError('Another owner has claimed the partitions')
        },
        async check(signal) {
          if (flaw !== 'checks nothing') await post('/write', {}, signal)
        },
        close() {},
      }
    },
  })
  return { sink, release: () => Promise.all(leftOpen.splice(0).map((close) => close())) }
}

export function storeDriver(guarantee, keeps, flaw?): SinkDriver {
  const { sink, release } = storeSink(guarantee, flaw)
  return {
    sink,
    guarantee,
    keeps,
    badRecord: () => ({ value: { text: 7 } }),
    async createTarget({ relay }) {
      const { store, server } = await startStore(keeps)
      const { host, port } = await relay({ host: '127.0.0.1', port: server.address().port })
      return {
        config: { url: `http://${host}:${port}` },
        read: () => store.rows,
        async close() {
          await release()
          server.close().closeAllConnections()
        },
      }
    },
  }
}
