import { deepStrictEqual, ok } from 'node:assert'
import { setImmediate as nextTurn } from 'node:timers/promises'
import fc from 'fast-check'
import t from 'tap'
import { KeyPartitions } from '../../connectors/search/write/key-partitions.ts'
import { BulkSender } from '../../connectors/search/write/bulk-sender.ts'
import { WriteList } from '../../connectors/search/write/bulk.ts'
import { LaneFlow } from '../../connectors/search/write/lane-flow.ts'
import { PackedBulk } from '../../connectors/search/write/packed-bulk.ts'

const options = { maxActions: 3, maxBytes: 10, maxInFlight: 3 }
const flowTo = (send) =>
  new LaneFlow(
    options,
    () => (bulk) => send(bulk.writes()),
    () => new WriteList(),
  )

t.test("however bulks are delayed, each write is sent once, and none overtakes another of its key's", async (t) => {
  const write = fc.tuple(fc.constantFrom(...'abcdefgh'), fc.nat(12))
  const steps = fc.array(fc.tuple(fc.constantFrom('add', 'add', 'add', 'drain'), fc.array(write)))
  let mostAtOnce = 0
  const property = fc.asyncProperty(steps, fc.infiniteStream(fc.nat(4)), async (given, delays) => {
    const applied = []
    let [underWay, count] = [0, 0]
    const flow = flowTo(async (bulk) => {
      mostAtOnce = Math.max(mostAtOnce, ++underWay)
      ok(bulk.length === 1 || (bulk.length <= 3 && bulk.map(({ data }) => data).join('').length <= 10))
      for (let turns = delays.next().value; turns > 0; turns--) await nextTurn()
      applied.push(...bulk)
      underWay--
    })
    for (const [step, writes] of [...given, ['drain', []]]) {
      await flow[step](writes.map(([key, size]) => ({ key, data: 'x'.repeat(size), number: count++ })))
      if (step === 'drain') deepStrictEqual([underWay, applied.length], [0, count])
      ok(count - applied.length <= 3 * options.maxActions * options.maxInFlight, 'few writes wait')
    }
    const byKey = (one, other) => one.key.localeCompare(other.key)
    deepStrictEqual(
      applied.toSorted(byKey),
      applied.toSorted((one, other) => byKey(one, other) || one.number - other.number),
    )
    deepStrictEqual(new Set(applied).size, count)
  })
  await t.resolves(fc.assert(property, { seed: 5, numRuns: 500 }))
  t.equal(mostAtOnce, options.maxInFlight)
})

t.test('after a failure no bulk starts, and the error waits for those under way', async (t) => {
  let [started, ended] = [0, 0]
  const flow = flowTo(async () => {
    if (++started === 1) throw new Error('refused')
    await nextTurn()
    ended++
  })
  const writes = Array.from({ length: 100 }, (_, key) => ({ key: String(key), data: 'x' }))
  await t.rejects(flow.add(writes), /refused/)
  await t.rejects(flow.drain([]), /refused/)
  t.strictSame([started, ended], [3, 2])
})

function senderFor(send) {
  return new BulkSender({ client: { send } }, {}, { count() {}, waitingFor() {} })
}

function recordWrite(key: string, text: string, offset: bigint, kind = 0) {
  const data = Buffer.from(text)
  const transaction = kind % 2 === 0 ? null : { id: String(kind), committedAt: null }
  const record = { target: { kind }, key, data, origin: { topic: 't', partition: kind }, offset, transaction }
  return { record, key, data }
}

function packed(writes, spares) {
  const bulk = new PackedBulk(spares)
  for (const write of writes) bulk.add(write)
  return bulk
}

const answerFor = (count: number) =>
  JSON.stringify({ errors: false, items: Array(count).fill({ index: { status: 201 } }) })

t.test('an answer with too few items is not taken for success', async (t) => {
  const sender = senderFor(async () => ({ status: 200, body: answerFor(1) }))
  await t.rejects(
    sender.send(
      new WriteList([
        { key: 'a', data: 'a\n' },
        { key: 'b', data: 'b\n' },
      ]),
    ),
    /2 actions got 1 answers/,
  )
})

t.test("a body holds just its own writes, and a refused one's memory is left alone", async (t) => {
  const texts = []
  const sender = senderFor(async (_method, _path, body) => {
    texts.push(String(body))
    const lines = String(body).split('\n').length - 1
    return lines > 1 ? { status: 413, body: '' } : { status: 200, body: answerFor(1) }
  })
  const spares = []
  await sender.send(packed([recordWrite('a', 'ähnlich\n', 0n), recordWrite('b', 'b\n', 1n)], spares))
  t.strictSame(texts, ['ähnlich\nb\n', 'ähnlich\n', 'b\n'])
  t.equal(spares.length, 0, 'it may still be on its way')
  await sender.send(packed([recordWrite('c', 'longer\n', 2n)], spares))
  await sender.send(packed([recordWrite('d', 'd\n', 3n)], spares))
  t.strictSame(texts.slice(3), ['longer\n', 'd\n'])
  t.equal(spares.length, 1, "an applied one's goes round")
})

t.test('a packed bulk gives back the writes that it was given, in memory that was used before too', async (t) => {
  const write = fc
    .tuple(fc.string(), fc.string({ unit: 'grapheme' }), fc.bigInt(0n, 2n ** 63n - 1n), fc.nat(3))
    .map(([key, text, offset, kind]) => ({
      ...recordWrite(key, text, offset, kind),
      ...(kind === 3 && { merge: { fields: [key] } }),
    }))
  const spares = []
  const property = fc.property(fc.array(write, { maxLength: 200, size: 'max' }), (writes) => {
    const [bulk, list] = [packed(writes, spares), new WriteList(writes)]
    deepStrictEqual(bulk.writes(), writes)
    deepStrictEqual([bulk.body(), bulk.size, bulk.hasMerges], [list.body(), list.size, list.hasMerges])
    bulk.free()
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 5 }))
})

t.test('each of many keys keeps the partition that first brought it', async (t) => {
  const [partitions, keys] = [new KeyPartitions(), Array.from({ length: 50_000 }, (_, at) => String(at))]
  t.ok(keys.every((key, at) => partitions.claim(key, at % 7) === at % 7))
  t.ok(keys.every((key, at) => partitions.claim(key, 9) === at % 7))
})
