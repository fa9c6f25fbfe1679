import type { Test } from 'tap'
import search from '../../../connectors/search/index.ts'
import { changeChecks } from '../../../sdk/testing/index.ts'
import { uniqueName, type TestKafka } from '../../support/kafka.ts'
import { startFront, type TestSearch } from '../../support/search.ts'

const TOAST = '__debezium_unavailable_value'
const A = 'a'.repeat(3000)

export function changeEvents(t: Test, server: TestSearch) {
  const checks = changeChecks({
    sink: search[0]!,
    guarantee: 'converges',
    timeoutMs: 120_000,
    keyedBy: (column) => ({ 'id.fields': column }),
    createTarget: (name) => ({
      config: { 'connection.url': server.address.url, 'index.name': 'shop-${table}' },
      read: async ({ table }) => Object.values(await server.byId(`shop-${table}`)),
      async close() {
        for (const table of ['orders', 'lines']) await server.call('DELETE', `shop-${table}_${name}`)
      },
    }),
  })
  for (const check of checks) t.test(check.name, (t) => t.resolves(check.run()))
}

export function indexSetUps(t: Test, server: TestSearch, kafka: TestKafka) {
  /** Runs a connector on schemaless changes, into an index that is named after its topic. */
  async function indexing(t: Test, config = {}, setUp?: (index: string) => Promise<unknown>, partitions = 1) {
    const index = await kafka.topic(partitions)
    await setUp?.(index)
    const json = { 'key.converter': 'JsonConverter', 'key.converter.schemas.enable': 'false' }
    const connector = await server.connector(t, { topics: index, ...json, ...config })
    let count = 0
    const change = (op, key, before, after, db = 'shop') => {
      const source = { name: 'east', db, table: index, lsn: 1000 + ++lsn }
      return { key: key && JSON.stringify(key), value: JSON.stringify({ op, before, after, source }) }
    }
    const send = (...records) => ((count += records.length), kafka.produce(index, records))
    const apply = async (...records) => (await send(...records), connector.untilCommitted(count))
    const replay = async () => {
      await connector.stop()
      await connector.resetOffsets()
      connector.start()
      await connector.untilCommitted(count)
    }
    const documents = async () =>
      (await server.hits(index)).map((hit) => hit._source).sort((one, other) => one.id - other.id)
    const row = (op, after) => change(op, { id: after.id }, null, after)
    const removal = (before) => [
      change('d', { id: before.id }, before, null),
      { key: JSON.stringify({ id: before.id }), value: null },
    ]
    return { index, connector, change, row, removal, send, apply, replay, documents }
  }
  let lsn = 0

  t.test('a left-out value outlasts a replayed truncate, over more updates than a bulk holds', async (t) => {
    const { change, row, apply, replay, documents } = await indexing(t)
    const first = [row('c', { id: 1 }), change('t', null, null, null), row('c', { id: 2, title: 0, body: A })]
    await apply(...first, ...Array.from({ length: 2100 }, (_, title) => row('u', { id: 2, title, body: TOAST })))
    await replay()
    t.same(await documents(), [{ id: 2, title: 2099, body: A }])
  })

  t.test('an alias that rolls over shows each row once', async (t) => {
    const setUp = (alias) => server.call('PUT', `${alias}-000001`, { aliases: { [alias]: { is_write_index: true } } })
    const { index, row, removal, apply, replay, documents } = await indexing(t, {}, setUp)
    await apply(row('c', { id: 1, title: 'old', body: A }), row('c', { id: 2 }), row('c', { id: 3 }))
    await server.call('POST', `${index}/_rollover`)
    await apply(row('u', { id: 1, title: 'new', body: TOAST }), ...removal({ id: 2 }))
    const rows = [{ id: 1, title: 'new', body: A }, { id: 3 }]
    t.same(await documents(), rows)
    await replay()
    t.same(await documents(), rows, 'after a replay')
  })

  t.test('routed documents are found, with or without whole old rows', async (t) => {
    const setUp = (index) => server.call('PUT', index, { settings: { number_of_shards: 8 } })
    const { change, row, removal, apply, replay, documents } = await indexing(t, { 'routing.field': 'code' }, setUp)
    await apply(...[1, 2, 3, 4, 5].map((id) => row('c', { id, code: 7, body: A })))
    await apply(
      ...removal({ id: 2, code: 0 }),
      ...removal({ id: 3, code: 7 }),
      row('u', { id: 4, code: 8, body: TOAST }),
      change('u', { id: 5 }, { id: 5, code: 7, body: A }, { id: 5, code: 9, body: 'short' }),
    )
    await apply({ key: '{"id":1}', value: null }, row('c', { id: 6, code: 7 }))
    const rows = [
      { id: 4, code: 8, body: A },
      { id: 5, code: 9, body: 'short' },
      { id: 6, code: 7 },
    ]
    t.same(await documents(), rows)
    await replay()
    t.same(await documents(), rows, 'after a replay')
  })

  t.test('a column that the server reserves is the id, or gets another name', async (t) => {
    const { index, change, apply } = await indexing(t)
    await apply(change('c', { _id: 'a1' }, null, { _id: 'a1', title: 'x', _source: 'web', _source_: 1 }))
    t.same(await server.byId(index), { a1: { title: 'x', _source__: 'web', _source_: 1 } })
    const plain = await indexing(t, { 'id.fields': '_id' })
    await plain.apply({ value: '{"_id":"k1","v":"a"}' })
    t.same(await server.byId(plain.index), { k1: { v: 'a' } })
  })

  t.test('a fraction is never indexed as a whole number', async (t) => {
    const schemaless = await indexing(t)
    await schemaless.send(schemaless.row('c', { id: 1, qty: 2 }), schemaless.row('c', { id: 2, qty: 2.75 }))
    t.match(await schemaless.connector.failure(), /\[qty\]/)

    const { connector, send, apply } = await indexing(t, { 'value.converter': 'JsonConverter' })
    const value = (type, qty) =>
      JSON.stringify({ schema: { type: 'struct', fields: [{ field: 'qty', ...type }] }, payload: { qty } })
    const decimal = { type: 'bytes', name: 'org.apache.kafka.connect.data.Decimal', parameters: { scale: '2' } }
    await apply({ value: value({ type: 'int32' }, 2) }, { value: value(decimal, 'ASw=') })
    await send({ value: value(decimal, 'ARM=') })
    t.match(await connector.failure(), /\[qty\][^]*2\.75/)
  })

  t.test('an ingest pipeline runs, unless it would spoil a kept value or hide a document', async (t) => {
    const pipeline = async (...processors) => {
      const name = uniqueName('pipeline')
      await server.call('PUT', `_ingest/pipeline/${name}`, { processors })
      return name
    }
    const tagged = await indexing(t, { 'ingest.pipeline': await pipeline({ set: { field: 'tag', value: 'on' } }) })
    await tagged.apply(tagged.row('c', { id: 1, body: A }), tagged.row('u', { id: 1, body: TOAST }))
    t.same(await tagged.documents(), [{ id: 1, body: A, tag: 'on' }])

    const cases = [
      [
        { gsub: { field: 'body', pattern: 'a', replacement: 'aa' } },
        /did not send body again, and the ingest pipeline/,
      ],
      [{ set: { field: '_id', value: 'x{{id}}' } }, /moves documents/],
    ]
    for (const [processor, message] of cases) {
      const settings = { default_pipeline: await pipeline(processor) }
      const { connector, row, send } = await indexing(t, {}, (index) => server.call('PUT', index, { settings }))
      await send(row('c', { id: 1, body: A }), row('u', { id: 1, body: TOAST }))
      t.match(await connector.failure(), message)
    }
  })

  t.test("shards with one key stop the task, which names the router's field", async (t) => {
    const { index, connector, change, send, apply, documents } = await indexing(t)
    const shard = (db, v) => change('c', { id: 1, __dbz__physicalTableIdentifier: db }, null, { id: 1, v }, db)
    await apply(shard('one', 'a'))
    await send(shard('two', 'c'))
    t.match(await connector.failure(), /one\..* and two\..*__dbz__physicalTableIdentifier/)
    t.same(await documents(), [{ id: 1, v: 'a' }])
    await connector.restart({ 'index.name': '${topic}-${database}' })
    await connector.untilCommitted(2)
    t.same(await server.byId(`${index}-two`), { 1: { id: 1, v: 'c' } })
  })

  const plain = (key, partition, v) => ({ key, partition, value: JSON.stringify({ v }) })

  t.test('a plain record follows its key to a higher partition, and an older one never replaces it', async (t) => {
    const { index, connector, send, apply, replay } = await indexing(t, {}, undefined, 2)
    await apply(plain('1', 0, 1), plain('1', 0, 2), plain('1', 0, 3), plain('2', 1, 1), plain('2', 1, 2))
    await replay()
    await apply(plain('1', 1, 5))
    await send(plain('1', 0, 4))
    t.match(await connector.failure(), /version\.source=partition[^]*key 1 has moved to another partition/)
    await connector.restart({ 'version.source': 'partition' })
    await replay()
    t.same(await server.byId(index), { 1: { v: 5 }, 2: { v: 2 } })
  })

  t.test('a record that is read after its key has moved to a lower partition stops the task', async (t) => {
    const { index, connector, send, apply } = await indexing(t, {}, undefined, 3)
    const at = (timestamp, ...record) => ({ ...plain(...record), timestamp: 1_900_000_000_000 + timestamp })
    await apply(at(1, '1', 0, 'older'), at(5, '2', 0, 'newer'), at(9, '3', 2, 'after the growth'))
    await connector.stop()
    await send(at(2, '1', 1, 'newer'))
    connector.start()
    await connector.untilCommitted(4)
    await connector.stop()
    await send(at(3, '2', 1, 'older'))
    connector.start()
    t.match(await connector.failure(), /key 2 has moved to another partition/)
    t.has(await server.byId(index), { 1: { v: 'newer' }, 2: { v: 'newer' } })
  })

  t.test('a delete that overtakes its key in a higher partition stops the task', async (t) => {
    const { index, connector, send } = await indexing(t, {}, undefined, 3)
    const at = (timestamp, record) => ({ ...record, timestamp: 1_900_000_000_000 + timestamp })
    await connector.stop()
    await send(at(1, plain('1', 1, 'older')), at(5, { key: '1', partition: 0, value: null }))
    await send(at(9, plain('3', 2, 'after the growth')))
    connector.start()
    t.match(await connector.failure(), new RegExp(`key 1 has moved to another partition: ${index}`))
  })

  t.test('a key that two partitions bring at once stops the task', async (t) => {
    const { connector, send } = await indexing(t, {}, undefined, 3)
    await connector.stop()
    await send(plain('1', 1, 'older'), plain('1', 0, 'newer'))
    connector.start()
    t.match(await connector.failure(), /key 1 has moved to another partition/)
  })

  t.test('a document from an earlier topic of that name stops the task', async (t) => {
    const setUp = (index) => server.call('PUT', `${index}/_doc/1?version=1&version_type=external`, { v: 'old' })
    const { connector, send } = await indexing(t, {}, setUp)
    await send(plain('1', 0, 'new'), plain('2', 0, 'new'))
    t.match(await connector.failure(), /version\.source=none[^]*topic was made anew/)
  })

  t.test('a plain record may change its routing', async (t) => {
    const setUp = (index) => server.call('PUT', index, { settings: { number_of_shards: 8 } })
    const { apply, documents } = await indexing(t, { 'routing.field': 'v' }, setUp)
    await apply(plain('1', 0, 1))
    await apply(...[2, 3, 4].map((v) => plain('1', 0, v)))
    t.same(await documents(), [{ v: 4 }])
  })

  t.test('a snapshot of a table with no key does not double documents from before the notes', async (t) => {
    const setUp = (index) => server.call('PUT', `${index}/_doc/${index}%2B1%2B7`, { id: 1 })
    const { connector, change, send, documents } = await indexing(t, {}, setUp)
    await send(change('r', null, null, { id: 1 }))
    t.match(await connector.failure(), /keyless\.repeats=keep[^]*snapshot would double/)
    t.same(await documents(), [{ id: 1 }])
  })

  t.test("Maxwell's second bootstrap of a table with no key stops the task", async (t) => {
    const { index, connector, send, apply, documents } = await indexing(t, { 'change.format': 'maxwell' })
    const bootstrap = Object.entries({ start: {}, insert: { id: 1 }, complete: {} }).map(([type, data]) => ({
      value: JSON.stringify({ database: 'shop', table: index, type: `bootstrap-${type}`, ts: 5, data }),
    }))
    await apply(...bootstrap)
    await send(...bootstrap)
    t.match(await connector.failure(), /snapshot would double/)
    t.same(await documents(), [{ id: 1 }])
  })

  t.test('documents with offsets as versions are updated in place', async (t) => {
    const setUp = (index) =>
      server.call('PUT', `${index}/_doc/1?version=9000000&version_type=external`, { id: 1, body: A })
    const { row, apply, documents } = await indexing(t, {}, setUp)
    await apply(row('u', { id: 1, title: 'new', body: TOAST }))
    t.same(await documents(), [{ id: 1, title: 'new', body: A }])
  })

  t.test('with no rights on the notes, plain records are written and a change event stops the task', async (t) => {
    const denial = { status: 403, body: '{"error":{"type":"security_exception"}}' }
    const url = await startFront(t, server.address, ({ url, body }, pass) =>
      `${url} ${String(body)}`.includes('penstock-notes') ? denial : pass(),
    )
    const { connector, row, send, apply, documents } = await indexing(t, { 'connection.url': url })
    await apply({ key: '{"id":1}', value: '{"id":1}' })
    await send(row('c', { id: 2 }))
    t.match(await connector.failure(), /^Grant the user create_index, read and write on the index penstock-notes/)
    t.same(await documents(), [{ id: 1 }])
  })
}
