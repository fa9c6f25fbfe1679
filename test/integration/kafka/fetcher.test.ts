import t from 'tap'
import { java, quickStart } from '../../../dev/services/java.ts'
import { run } from '../../../dev/services/run.ts'
import { kafkaClassPath } from '../../../dev/services/servers/kafka.ts'
import { partitionForKey } from '../../../runtime/kafka/produce/producer.ts'
import { openChunk } from '../../../runtime/kafka/records/index.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { sharedKafka } from '../../support/services.ts'
import { until } from '../../support/wait.ts'
import { connect, newTopic, numbers, readAll, signal, texts, valuesOf, watchFetcher, write } from './support.ts'

const MiB = 1024 * 1024

t.test("what Java's producer writes", async (t) => {
  const client = connect(t)
  const prefix = uniqueName('java')
  const codecs = ['none', 'gzip', 'snappy', 'lz4', 'zstd']
  for (const codec of codecs) await newTopic(client, 1, { 'max.message.bytes': `${16 * MiB}` }, `${prefix}.${codec}`)
  const keyed = await newTopic(client, 7, {}, `${prefix}.keys`)
  const source = `${import.meta.dirname}/WriteAsJava.java`
  await run(await java(), [...quickStart, '-cp', await kafkaClassPath(), source, sharedKafka().bootstrap, prefix])

  for (const [id, codec] of codecs.entries()) {
    const topic = `${prefix}.${codec}`
    const count = codec === 'lz4' ? 140_000 : 20_000
    const [empty, ...records] = await readAll(client, topic)
    t.match(empty, { key: null, value: null, timestamp: 1 })
    const intact = records.filter(
      ({ offset, timestamp, key, value }, n) =>
        offset === BigInt(n + 1) && timestamp === 1.7e12 - n && `${key}` === `k${n}` && `${value}` === `value ${n}`,
    )
    t.same([records.length, intact.length], [count, count], codec)
    t.strictSame(records[1000].headers, [
      { key: 'b', value: null },
      { key: 'a', value: Buffer.from([1]) },
      { key: 'b', value: Buffer.alloc(0) },
    ])

    const { fetcher, chunks, reached } = watchFetcher(client)
    fetcher.add({ topic, partition: 0 }, BigInt(count - 1))
    await until(() => reached(count + 1))
    const batch = Buffer.from(chunks[0].buffer)
    t.same([batch[22] & 7, batch.readInt32BE(57)], [id, count], 'it was one batch, in that codec')
    t.same(await valuesOf(chunks), [`value ${count - 2}`, `value ${count - 1}`])
    fetcher.close()
  }

  const placed = await (await connectKafka(t)).read(keyed)
  t.equal(placed.filter(({ key, partition }) => partitionForKey(key, 7) === partition).length, 200)
  const again = await client.produce(
    placed.map(({ key }) => ({ topic: keyed, key, value: null })),
    signal,
  )
  t.same(
    again.map(({ partition }) => partition),
    placed.map(({ partition }) => partition),
  )
})

t.test('aborted transactions', async (t) => {
  const [client, kafka] = [connect(t), await connectKafka(t)]
  const topic = await newTopic(client)
  const log: { value: string; committed: boolean }[] = []
  const producers = numbers(3).map(() => kafka.client.producer({ transactionalId: uniqueName('txn') }))
  t.teardown(() => Promise.all(producers.map((producer) => producer.disconnect())))
  await Promise.all(producers.map((producer) => producer.connect()))
  const begin = async (producer: number, committed: boolean) => {
    const transaction = await producers[producer].transaction()
    return {
      async send(value: string) {
        // A key of four zero bytes looks like an abort marker's.
        const messages = [{ key: Buffer.alloc(4), value: value.padEnd(300_000) }]
        const [{ baseOffset }] = await transaction.send({ topic, messages })
        log[Number(baseOffset)] = { value, committed }
      },
      end: () => (committed ? transaction.commit() : transaction.abort()),
    }
  }
  const [long, short, good] = [await begin(0, false), await begin(1, false), await begin(2, true)]
  for (const round of numbers(2))
    for (const [name, one] of Object.entries({ long, short, good })) await one.send(name + round)
  await short.end()
  const retry = await begin(1, true)
  await retry.send('retry')
  await long.send('long2')
  await retry.end()
  await good.end()

  const partition = { topic, partition: 0 }
  const end = async (isolation) =>
    (await client.listOffsets([partition], { at: 'latest', isolation }, signal))[0].offset
  t.equal(await end('read_committed'), 0n, 'an open transaction holds back the stable offset')
  t.same(await readAll(client, topic), [])
  let [followed, waitingFor] = [0, '']
  const follower = client.follow({
    topic,
    isolation: 'read_committed',
    onRecord: () => followed++,
    onWaiting: (reason) => (waitingFor = reason),
    onFailed: t.error,
  })
  const caughtUp = follower.readToEnd(signal)
  t.match(await until(() => waitingFor), /open transaction/)
  await long.end()
  await caughtUp
  t.same([followed, waitingFor], [3, null], 'reading to the end waits for what it hides')
  await until(async () => (await end('read_committed')) === 12n)

  const trim = (values: string[]) => values.map((value) => value.trim())
  for (let from = 0; from < 12; from++) {
    const { fetcher, chunks, reached } = watchFetcher(client)
    fetcher.add(partition, BigInt(from))
    await until(() => reached(12), { what: 'the last marker to be passed', intervalMs: 5 })
    const expected = log.filter(({ committed }, offset) => committed && offset >= from).map(({ value }) => value)
    t.same(trim(await valuesOf(chunks)), expected, `from offset ${from}, in ${chunks.length} chunks`)
    fetcher.close()
  }
  t.same(
    trim(texts(await readAll(client, topic, 'read_uncommitted'))),
    log.flatMap(({ value }) => value),
  )
})

t.test('chunks are whole, bounded, in order and free to transfer', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 1, { 'max.message.bytes': `${8 * MiB}` })
  const values = numbers(60).map((number) => number.padEnd(number === '30' ? 5 * MiB : 150_000))
  for (const value of values) await write(client, topic, [value])

  const got: string[] = []
  let next = 0n
  let decoding = Promise.resolve()
  const { fetcher, failures } = watchFetcher(client, {
    onChunk(sent) {
      const chunk = structuredClone(sent, { transfer: [sent.buffer] })
      t.same([chunk.firstOffset, chunk.endOffset], [next, 60n])
      t.ok(chunk.byteLength <= MiB || chunk.nextOffset - chunk.firstOffset === 1n)
      next = chunk.nextOffset
      decoding = decoding.then(async () => {
        const reader = await openChunk(chunk)
        while (reader.nextBatch()) while (reader.nextRecord()) got.push(String(reader.value))
        fetcher.recycle(chunk.buffer)
      })
    },
  })
  fetcher.add({ topic, partition: 0 }, 0n)
  await until(() => got.length === 60)
  t.ok(got.every((value, index) => value === values[index]))
  t.same(failures, [])
})

t.test('with a small response, each of many partitions is served before any is served again', async (t) => {
  const client = connect(t)
  const count = 120
  const topic = await newTopic(client, count)
  const round = numbers(count).map((n) => ({ topic, partition: +n, key: null, value: Buffer.alloc(4000) }))
  for (let turn = 0; turn < 3; turn++) await client.produce(round, signal)
  const { fetcher, chunks } = watchFetcher(client, { maxResponseBytes: 30_000, maxPartitionBytes: 5000 })
  for (const { partition } of round) fetcher.add({ topic, partition }, 0n)
  await until(() => chunks.length === 3 * count)
  for (const start of [0, count, 2 * count]) {
    t.equal(new Set(chunks.slice(start, start + count).map(({ partition }) => partition)).size, count)
  }
})

t.test('a partition is fetched in the size that resume gives it, and a larger batch by itself', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 3)
  const round = [0, 1, 2].map((partition) => ({ topic, partition, key: null, value: Buffer.alloc(4000) }))
  for (let turn = 0; turn < 4; turn++) await client.produce(round, signal)
  const { fetcher, chunks } = watchFetcher(client)
  for (const [partition, maxBytes] of [undefined, 9000, 1].entries()) {
    fetcher.add({ topic, partition }, 0n)
    fetcher.resume({ topic, partition }, maxBytes)
  }
  await until(() => chunks.filter(({ nextOffset }) => nextOffset === 4n).length === 3)
  const ends = (wanted) =>
    chunks.filter(({ partition }) => partition === wanted).map((chunk) => Number(chunk.nextOffset))
  t.strictSame([0, 1, 2].map(ends), [[4], [2, 4], [1, 2, 3, 4]])
})

t.test('pause holds a partition back, and resume does not wait for a long poll on others', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 2)
  const [quiet, busy] = [0, 1].map((partition) => ({ topic, partition }))
  const steps = 40
  for (const value of numbers(steps)) await write(client, topic, [value], 1)
  let delivered = () => {}
  const { fetcher, chunks, idle } = watchFetcher(client, {
    maxPartitionBytes: 1,
    onChunk(chunk) {
      fetcher.pause(chunk)
      delivered()
    },
  })
  const startedAt = performance.now()
  fetcher.add(quiet, 0n)
  fetcher.add(busy, 0n)
  fetcher.pause(busy)
  await until(() => idle.get(0) >= 2)
  t.same(chunks, [])
  t.ok(performance.now() - startedAt > 900, 'the broker held both polls back, so there is no busy loop')

  const pollsBefore = idle.get(0)
  for (let step = 0; step < steps; step++) {
    fetcher.resume(busy)
    await new Promise<void>((resolve) => (delivered = resolve))
    await new Promise(setImmediate)
  }
  t.same(await valuesOf(chunks), numbers(steps))
  t.ok(
    idle.get(0) - pollsBefore < steps,
    `${steps} resumes took ${idle.get(0) - pollsBefore} polls of the quiet partition`,
  )
})

t.test('a seek drops what was fetched for the old position', async (t) => {
  const client = connect(t)
  const partition = { topic: await newTopic(client), partition: 0 }
  await write(client, partition.topic, numbers(3))
  const { fetcher, chunks, idle, reached } = watchFetcher(client)
  fetcher.add(partition, 3n)
  await until(() => idle.has(0))
  fetcher.add(partition, 1n)
  await write(client, partition.topic, ['3'])
  await until(() => reached(4) && idle.get(0) > 2)
  t.same(await valuesOf(chunks), ['1', '2', '3'])
})

t.test('a position that is gone is reported, never reset', async (t) => {
  const [client, kafka] = [connect(t), await connectKafka(t)]
  const topic = await newTopic(client)
  const partition = { topic, partition: 0 }
  await write(client, topic, numbers(5))
  await kafka.admin.fetchTopicOffsets(topic)
  await kafka.admin.deleteTopicRecords({ topic, partitions: [{ partition: 0, offset: '3' }] })
  const { fetcher, lost, chunks, reached, waits } = watchFetcher(client)
  for (const offset of [1n, 9n]) {
    fetcher.add(partition, offset)
    t.strictSame(await until(() => lost.pop()), { ...partition, offset, cause: 'out-of-range' })
  }
  t.same(chunks, [])
  t.same(texts(await readAll(client, topic)), ['3', '4'])

  const [followed, rewinds] = [[], []]
  const follower = client.follow({
    topic,
    isolation: 'read_committed',
    onRecord: (record) => followed.push(record),
    onRewound: (reason) => rewinds.push(reason),
    onFailed: t.error,
  })
  await follower.readToEnd(signal)
  const waiting = watchFetcher(client)
  waiting.fetcher.add(partition, 5n)
  fetcher.add(partition, 3n)
  await until(() => reached(5) && waiting.idle.has(0))
  fetcher.pause(partition)
  await kafka.admin.deleteTopics({ topics: [topic] })
  await until(() => waiting.waits.includes(`Topic ${topic} does not exist`))
  await newTopic(client, 1, {}, topic)
  await write(client, topic, numbers(60))
  fetcher.resume(partition)
  t.strictSame(await until(() => lost.pop()), { ...partition, offset: 5n, cause: 'topic-recreated' })
  t.same(await valuesOf(chunks), ['3', '4'], 'although offset 5 exists again')
  t.match(await until(() => waiting.waits.at(-1) === null && waiting.lost), [{ cause: 'topic-recreated' }])
  await follower.readToEnd(signal)
  t.same(rewinds, [`Topic ${topic} was deleted and made again`])
  t.same(texts(followed), ['3', '4', ...numbers(60)], 'a follower goes on with the new topic')
  t.equal(waits.at(-1) ?? null, null)
})

t.test('an error in a callback ends the fetcher', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client)
  await write(client, topic, ['x'])
  const { fetcher, failures } = watchFetcher(client, { onChunk: () => JSON.parse('{') })
  fetcher.add({ topic, partition: 0 }, 0n)
  t.type(await until(() => failures[0]), SyntaxError)
})
