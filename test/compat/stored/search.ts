// The search sink's notes on Fabric's tables: `_meta.penstock`, `_cdc` and the index of removals. The sample holds the
// server's answers, so opening it needs no server.
import type { Test } from 'tap'
import { isDroppedSince, readRemovals } from '../../../connectors/search/fabric/removals.ts'
import { stampOf } from '../../../connectors/search/fabric/row.ts'
import { Tables } from '../../../connectors/search/fabric/tables.ts'
import { parseJson } from '../../../sdk/index.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { fabric, TestSearch } from '../../support/search.ts'
import { anyServer } from '../../support/services.ts'

const { row, schema, schemaUpdate } = fabric

export async function record(t: Test) {
  const [kafka, server] = [await connectKafka(t), new TestSearch(await anyServer(t, 'opensearch'))]
  const [topic, unit] = [await kafka.topic(), uniqueName('depot')]
  const messages = [
    schemaUpdate({ name: 'BIN', updateType: 'REMOVED', columns: [] }),
    schema('BIN', { PART: 'keyword', SIZE: 'keyword' }),
    schemaUpdate({ name: 'BIN', updateType: 'UPDATED', columns: [{ name: 'SIZE', updateType: 'REMOVED' }] }),
    row('1', 'BIN', null, { PART: 'bolt' }),
  ]
  await kafka.produce(
    topic,
    messages.flatMap((body, index) => fabric.transaction(unit, [body], { ts: 1000 + index })),
  )
  const connector = await server.connector(t, { topics: topic, 'transaction.format': 'fabric' })
  await connector.untilCommitted(messages.length)
  const index = `${unit}_bin`
  return {
    index,
    mapping: await server.call('GET', `${index}/_mapping`),
    removals: await server.call('POST', '_mget', { docs: [{ _index: 'penstock-fabric-removals', _id: index }] }),
    document: (await server.hits(index))[0]._source,
  }
}

export async function open(t: Test, sample) {
  const { index, mapping, removals, document } = parseJson(JSON.stringify(sample))
  const stamp = (offset: bigint) => ({ ts: 1000n + offset, partition: 0n, offset })
  const puts = []
  const api = {
    async call(_method, _path, { docs: [{ _index, _id }] }) {
      return { docs: [removals.docs.find((doc) => doc._index === _index && doc._id === _id) ?? {}] }
    },
    attempt: async (method, _path, body) => (method === 'GET' ? { answer: mapping } : (puts.push(body), {})),
  }
  const known = (await readRemovals(api, [index])).get(index)!
  t.strictSame(
    known,
    [
      { column: null, at: stamp(0n) },
      { column: 'SIZE', at: stamp(2n) },
    ],
    'the removals',
  )
  t.strictSame(stampOf(document), stamp(3n), "a document's stamp")
  t.notOk(isDroppedSince(stampOf(document), known), 'which is later than the drop')

  await new Tables({ count() {} }).define({ api }, index, [], stamp(1n))
  t.hasStrict(
    puts,
    [{ _meta: { penstock: { hasAnalysis: true, definedAt: stamp(2n) } } }],
    'a replayed schema leaves the later notes',
  )
}
