import type { Test } from 'tap'
import { uniqueName, type RawRecord, type TestKafka } from '../../support/kafka.ts'
import { fabric, type TestSearch } from '../../support/search.ts'

const { row, republish, deleteTables, schema, schemaUpdate } = fabric

export function fabricStreams(t: Test, server: TestSearch, kafka: TestKafka, { hasAnalysers = true } = {}) {
  async function start(t: Test, config: Record<string, string> = {}) {
    const [topic, lu] = [await kafka.topic(2), uniqueName('LU').toUpperCase()]
    const connector = await server.connector(t, { topics: topic, 'transaction.format': 'fabric', ...config })
    const index = (table: string) => `${lu}_${table}`.toLowerCase()
    let [count, clock] = [0, 1000]
    const produce = async (records: RawRecord[]) => {
      await kafka.produce(topic, records)
      await connector.untilCommitted((count += records.length))
    }
    const transaction = (bodies: object[], options = {}) => fabric.transaction(lu, bodies, { ts: ++clock, ...options })
    return {
      topic,
      connector,
      index,
      produce,
      transaction,
      send: (...transactions: object[][]) => produce(transactions.flatMap((bodies) => transaction(bodies))),
      /** Each document as its values, in the order of their names. */
      async rows(table: string, query?: object) {
        const sources = Object.values(await server.byId(index(table), query))
        const columns = (source: object) =>
          Object.entries(source)
            .filter(([name]) => /^[A-Z]/.test(name))
            .sort()
        return sources
          .map((source) => [source.iid, ...columns(source).map(([, value]) => String(value))].join(' '))
          .sort()
      },
      async rewind(offset: number) {
        await connector.stop()
        await connector.alterOffsets([{ topic, partition: 0, offset: BigInt(offset) }])
        connector.start()
        await connector.untilCommitted(count)
      },
    }
  }

  t.test('an instance that has moved to another partition stops the task', async (t) => {
    const { topic, connector, send, transaction } = await start(t)
    const dock = (A) => [row('1', 'DOCK', null, { ID: 1, A }, ['ID'])]
    await send(dock('a'), dock('b'))
    await kafka.produce(
      topic,
      transaction(dock('c')).map((record) => ({ ...record, partition: 1 })),
    )
    t.match(await connector.failure(), /have Fabric republish[^]*instance 1 has moved/)
  })

  t.test('rows follow their changes, equal rows too, and a replay from anywhere ends the same', async (t) => {
    const { send, rows, rewind } = await start(t)
    const [bolt, nut, odd] = [{ PART: 'bolt', SIZE: 1 }, { PART: 'nut', SIZE: null }, 'a|b "*']
    const bin = (iid: string, before: object | null, after: object | null) =>
      row(iid, 'BIN', before as never, after as never)
    const dock = (before: object | null, after: object | null) =>
      row('1', 'DOCK', before as never, after as never, ['ID'])
    await send([bin('1', null, bolt), bin('1', null, bolt), bin('1', null, bolt), bin('1', null, nut)])
    await send(
      [bin('2', null, bolt)],
      [bin(odd, null, bolt)],
      [dock(null, { ID: 1, A: 'a', B: 'b' }), dock(null, { ID: 2 })],
    )
    await send(
      [bin('1', bolt, null)],
      [bin('1', { PART: 'nut' }, { PART: 'pin' })],
      [dock({ ID: 1, A: 'a' }, { ID: 1, A: 'x' })],
    )
    await send([dock({ ID: 1 }, { ID: 3 }), dock({ ID: 2 }, null)])
    await send([deleteTables(odd, 'BIN', 'NEVER_SEEN'), republish(odd, 'BIN', nut), republish(odd, 'BIN', nut)])
    await send([republish('2', 'BIN', bolt), republish('2', 'BIN', nut)])

    for (const offset of [undefined, 0, 8, 13]) {
      if (offset !== undefined) await rewind(offset)
      const expected = [
        '1 bolt 1',
        '1 bolt 1',
        '1 pin null',
        '2 bolt 1',
        '2 nut null',
        `${odd} nut null`,
        `${odd} nut null`,
      ]
      t.strictSame(await rows('BIN'), expected, `replayed from ${offset}`)
      t.strictSame(await rows('DOCK'), ['1 x b 3'])
    }
  })

  t.test('tags decide how a column is searched, also for rows that came before their schema', async (t) => {
    const { send, rows, index, connector } = await start(t, { 'value.converter': 'ByteArrayConverter' })
    const tags = {
      A: 'keyword',
      B: 'date',
      C: 'data',
      D: 'case-insensitive-match',
      E: 'predictive-search',
      F: 'precision-match-20',
    }
    const values = { A: 'Big Bolt', B: '2031/05/10 01:02:03:004', C: 'c', D: 'New York', E: 'Haifa', F: 'abcdef' }
    await send(
      [schema('EARLY', { ...tags, G: '', H: 'keyField' })],
      [row('1', 'EARLY', null, values), row('1', 'LATE', null, values)],
    )
    t.equal((await rows('LATE', { match: { A: 'bolt' } })).length, 1, 'searchable with no schema')
    await send([schema('LATE', tags)], [{ dataType: 'COMMIT' }])

    for (const table of ['EARLY', 'LATE']) {
      const queries: object[] = [
        { term: { 'A.keyword': 'Big Bolt' } },
        { range: { 'B.date': { gte: '2031-05-10', lt: '2031-05-11' } } },
      ]
      const [whole, prefix] = table === 'EARLY' ? ['D', 'E'] : ['D.match', 'E.prefix']
      if (hasAnalysers)
        queries.push({ term: { [whole]: 'new york' } }, { match: { [prefix]: 'HAI' } }, { term: { 'F.3gram': 'cde' } })
      for (const query of queries) t.equal((await rows(table, query)).length, 1, `${table} ${JSON.stringify(query)}`)
    }
    t.match(await server.properties(index('EARLY')), { iid: { type: 'keyword' }, C: { index: false } })
    t.equal(connector.counter('unknown_tags'), hasAnalysers ? 1 : 7)
    t.equal(connector.counter('unknown_data_types'), 1)
  })

  t.test('removals reach every partition, and an old drop spares newer rows', async (t) => {
    const { send, produce, transaction, rows, index, rewind } = await start(t, { 'tasks.max': '2' })
    const elsewhere = (ts: number, ...bodies: object[]) => produce(transaction(bodies, { ts, partition: 1 }))
    const drop = (...names: string[]) =>
      schemaUpdate(...names.map((name) => ({ name, updateType: 'REMOVED', columns: [] })))
    await send(
      [schema('BIN', { A: 'keyword', B: 'keyword' })],
      [row('1', 'BIN', null, { A: 'a', B: 'b' }), row('1', 'DOCK', null, { A: 'a' })],
    )
    const columns = [
      { name: 'B', updateType: 'REMOVED' },
      { name: 'C', tags: ['date'], updateType: 'ADDED' },
    ]
    await send([schemaUpdate({ name: 'BIN', updateType: 'UPDATED', columns })])
    await elsewhere(1, row('2', 'BIN', null, { A: 'late', B: 'b' }))
    t.strictSame(await rows('BIN'), ['1 a', '2 late'])
    t.match(await server.properties(index('BIN')), { C: { fields: { date: { type: 'date' } } } })

    await send([drop('BIN', 'DOCK')])
    await elsewhere(2, row('2', 'DOCK', null, { A: 'from before the drop' }))
    t.strictSame(
      [await server.call('GET', index('BIN')), await server.call('GET', index('DOCK'))],
      [undefined, undefined],
    )

    await elsewhere(5000, row('2', 'BIN', null, { A: 'new', B: 'again' }))
    await rewind(0)
    t.strictSame(await rows('BIN'), ['2 new again'])
    t.equal(await server.call('GET', index('DOCK')), undefined)
  })

  t.test('only whole, committed transactions are written, and broken JSON takes its transaction with it', async (t) => {
    const deadLetters = await kafka.topic()
    const tolerance = {
      'errors.tolerance': 'all',
      'errors.deadletterqueue.topic.name': deadLetters,
      'errors.deadletterqueue.context.headers.enable': 'true',
    }
    const { topic, transaction, rows, connector } = await start(t, {
      ...tolerance,
      'value.converter': 'StringConverter',
    })
    const insert = (iid: string, ...parts: string[]) =>
      transaction(parts.map((PART) => row(iid, 'BIN', null, { PART })))
    const producer = kafka.client.producer({ transactionalId: topic, idempotent: true, maxInFlightRequests: 1 })
    t.teardown(() => producer.disconnect())
    await producer.connect()
    const aborted = await producer.transaction()
    await aborted.send({ topic, messages: insert('0', 'rolled back') })
    await aborted.abort()

    const [[first, second], [sound, curly]] = [insert('1', 'first', 'second'), insert('3', 'sound', 'curly')]
    await kafka.produce(topic, [
      first!,
      sound!,
      { ...curly!, value: curly!.value.replace('"curly"', '“curly”') },
      ...insert('2', 'other'),
    ])
    await connector.until(async () => (await rows('BIN')).length > 0)
    t.strictSame(await rows('BIN'), ['2 other'])
    await connector.until(() =>
      /message 2 of 2/.test(
        JSON.stringify(connector.tasks[0]!.progress(), (_, value) => (typeof value === 'bigint' ? 0 : value)),
      ),
    )

    await connector.restart()
    await kafka.produce(topic, [second!])
    await connector.until(async () => (await kafka.lag(connector.groupId, [topic])) === 0)
    t.strictSame(await rows('BIN'), ['1 first', '1 second', '2 other'])
    const letters = await kafka.read(deadLetters)
    t.equal(letters.length, 2)
    t.match(String(letters[1]!.headers['__connect.errors.exception.message']), /(byte|position|column) \d+/)
  })
}
