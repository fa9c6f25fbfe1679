import fc from 'fast-check'
import t from 'tap'
import { joinId, keyId } from '../../connectors/search/encode/ids.ts'
import sinks from '../../connectors/search/index.ts'
import { indexName } from '../../connectors/search/names.ts'
import type { Mark } from '../../runtime/transactions/sources/fabric/marking.ts'
import { createSequencer, transactionConfig } from '../../runtime/transactions/index.ts'
import type { Arrival, Position } from '../../runtime/transactions/contract.ts'
import { FabricMessage, type Schema, type SinkRecord } from '../../sdk/index.ts'
import { testRecord } from '../../sdk/testing/index.ts'

const [native, confluent, aiven] = sinks as [(typeof sinks)[0], (typeof sinks)[0], (typeof sinks)[0]]
const seeded = { seed: 8, numRuns: 300 }

async function encoderFor(sink: typeof native, settings: Record<string, string> = {}) {
  const rawConfig = { 'connection.url': 'search:9200', ...settings }
  const context = { connector: 'c', transactionFormat: null, rawConfig }
  const encode = await sink.encoder!(sink.config.parse(rawConfig), () => null, context)
  return (fields: Partial<SinkRecord>) =>
    [encode(testRecord({ topic: 'Orders', offset: 7n, ...fields }), { key: null, value: null }) ?? []].flat()
}

t.test('ids and index names', async (t) => {
  const parts = fc.array(fc.option(fc.string({ unit: fc.constantFrom('|', '\\', 'N'), maxLength: 2 })), {
    minLength: 2,
    maxLength: 2,
  })
  fc.assert(
    fc.property(
      parts,
      parts,
      (one, other) => (joinId(one) === joinId(other)) === (JSON.stringify(one) === JSON.stringify(other)),
    ),
    seeded,
  )
  t.equal(keyId({ value: { region: 'eu', id: 9007199254740993n }, schema: null }), '9007199254740993|eu')
  t.equal(indexName('${lu}_${table}', { lu: '_A*', table: 'b,c/../d' }), 'a__b_c_.._d')
  t.throws(() => indexName('${table}', { topic: 'a' }), /no change event/)
})

t.test('configs that cannot work are refused', async (t) => {
  const cases: [typeof native, Record<string, string>, RegExp][] = [
    [native, { 'connection.url': 'ftp://ann:hunter2@host' }, /\[hidden\]@host.*http or https/],
    [native, { 'index.name': '${tabel}' }, /\$\{tabel\} is not one of/],
    [native, { 'connection.api.key': 'k', 'aws.region': 'r' }, /only one of/],
    [native, { 'transaction.format': 'fabric', 'index.name': 'all' }, /needs \$\{table\}/],
    [native, { 'transaction.format': 'fabric', 'write.method': 'upsert' }, /cannot be changed/],
    [confluent, { 'connection.username': 'ann' }, /Set both/],
    [confluent, { 'data.stream.type': 'logs', 'data.stream.dataset': 'd', 'write.method': 'upsert' }, /no upserts/],
    [confluent, { 'kerberos.user.principal': 'ann' }, /not supported/],
    [aiven, { 'aws.access_key_id': 'a', 'aws.secret_access_key': 's' }, /need aws.region/],
  ]
  for (const [sink, raw, message] of cases)
    t.throws(() => sink.config.parse({ 'connection.url': 'host', ...raw }), message)
})

t.test("Debezium's changes", async (t) => {
  const change = (op: string, before: object | null, after: object | null) =>
    ({ key: { id: 1n }, value: { op, source: { table: 'lines' }, before, after } }) as Partial<SinkRecord>
  const routed = await encoderFor(native, { 'routing.field': 'shop' })
  t.match(
    routed(change('u', { id: 1n, shop: 'a' }, { id: 1n, shop: 'b' })).map(({ data }) => data),
    [
      '{"delete":{"_index":"orders.lines","_id":"1","routing":"a","version":',
      '{"index":{"_index":"orders.lines","_id":"1","routing":"b","version":',
    ],
  )
  const shared = await encoderFor(native, { 'index.name': 'all' })
  t.throws(() => shared(change('t', null, null)), /may hold other tables/)
  t.throws(() => shared({ ...change('c', null, { id: 1n }), key: 'tx-9' }), /not its row's/)
  t.throws(() => shared({ ...change('d', { id: 1n }, null), key: null }), /Set id.fields/)
})

t.test("the Java sinks' documents", async (t) => {
  const int: Schema = { type: 'int32', optional: false }
  const map: Schema = { type: 'map', optional: false, keys: int, values: int }
  const valueSchema: Schema = { type: 'struct', optional: false, fields: [{ name: 'm', schema: map }] }
  const record = { key: 'k', value: { m: new Map([[1, 2]]) }, valueSchema }
  const lines = async (sink: typeof native, settings: Record<string, string>, fields: Partial<SinkRecord> = record) =>
    (await encoderFor(sink, settings))(fields)
      .map(({ data }) => data)
      .join()

  const action = '{"index":{"_index":"orders","_id":"k","version":7,"version_type":"external"}}'
  t.equal(await lines(confluent, {}), `${action}\n{"m":[{"key":1,"value":2}]}\n`)
  const headers = [{ key: 'v', schema: null, value: '9007199254740993' }]
  t.match(
    await lines(confluent, { 'external.version.header': 'v' }, { ...record, headers }),
    '"version":9007199254740993',
  )
  const stream = { 'data.stream.type': 'LOGS', 'data.stream.dataset': 'shop', 'key.ignore': 'true' }
  t.match(
    await lines(confluent, stream, { ...record, timestamp: 5 }),
    '{"create":{"_index":"logs-shop-orders","_id":"Orders+0+7"}}\n{"@timestamp":5,',
  )
  t.match(
    await lines(confluent, {
      'external.resource.usage': 'alias_index',
      'topic.to.external.resource.mapping': 'Orders:live',
    }),
    '"_index":"live"',
  )
  t.match(await lines(confluent, { 'drop.invalid.message': 'true' }, { ...record, key: null }), /has no key/)
  await t.rejects(lines(confluent, {}, { key: 'k', value: null }), /tombstone/)
  t.equal(await lines(aiven, {}, { key: 'k', value: null }), '')
  t.match(
    await lines(aiven, { 'key.ignore': 'true', 'key.ignore.id.strategy': 'none' }),
    '{"index":{"_index":"orders"}}',
  )
})

t.test("Fabric's messages are read and written with nothing lost", async (t) => {
  const json =
    '{"luName":"A","later":[1],"info":{"ts":1900000000000,"trxId":"t","msgNo":1,"msgCount":1,"node":"n"},"iid":"7","dataType":"DATA_CHANGE",' +
    '"tblChange":{"pk":[],"dataChange":{"type":"INSERT","table":"T","names":["A","__proto__","C"],"oldValues":[],' +
    '"newValues":[9007199254740993,98765432109876543.21,null]}}}'
  const message = FabricMessage.fromJson(json)
  t.equal(FabricMessage.toJson(message), json)
  t.equal(message.info?.ts, 1_900_000_000_000)
  t.equal(FabricMessage.isKnown(FabricMessage.fromJson('{"dataType":"ROLLBACK"}')), false)
  t.throws(() => FabricMessage.fromJson(json.replace('"7"', '“7”')), new RegExp(`\\b${json.indexOf('"7"')}\\b`))
  t.throws(() => FabricMessage.fromJson(json.replace(',null]', ']')), /newValues must be a list of 3 values/)
  t.throws(() => FabricMessage.fromJson(json.replace('"msgNo":1', '"msgNo":2')), /msgCount/)
})

const origin = { topic: 'search', partition: 0 }

function sequencerAt(position: Position, settings: Record<string, string> = {}) {
  return createSequencer({
    config: transactionConfig.parse({ 'transaction.format': 'fabric', ...settings }),
    positions: [position],
    isDataTopic: () => true,
    store: { put: (arrivals) => ({ read: () => [...arrivals], free() {} }) },
    notify() {},
    omit() {},
  })
}

function arrival(offset: number, id: string, instance: string, number: number, count: number): Arrival<Mark> {
  const mark = { id, instance, number, count, timestamp: 0, unknownType: null }
  return { origin, offset: BigInt(offset), timestamp: 0, mark, outputs: [], failure: null, size: 1 }
}

t.test("Fabric's transactions are applied whole, once and in each instance's order, through any crash", async (t) => {
  const picks = fc.array(fc.nat(11), { maxLength: 40 })
  const property = fc.property(picks, fc.array(fc.nat(5), { maxLength: 30 }), (messages, steps) => {
    const ids = messages.map(String)
    const countIn = (some: string[], id: string) => some.filter((other) => other === id).length
    const log = ids.map((id, at) =>
      arrival(at * 2, id, `${Number(id) % 3}`, countIn(ids.slice(0, at), id) + 1, countIn(ids, id)),
    )
    const applied: string[] = []
    let position: Position = { origin, resumeOffset: 0n }
    let [sequencer, unread] = [sequencerAt(position), log]
    for (const step of [...steps, 1000]) {
      const run = unread.slice(0, step + 1)
      unread = unread.slice(run.length)
      sequencer.accept(origin, run, unread[0]?.offset ?? BigInt(log.length * 2))
      if (step === 4) sequencer.spill(0)
      const batch = sequencer.take(step === 3 ? 1 : Infinity, 0)!
      const count = step < 3 ? Math.min(step, batch.units.length) : batch.units.length
      for (const unit of batch.units.slice(0, count)) {
        if ([...unit.pieces()].flat().length !== countIn(ids, unit.transaction!.id)) return false
        applied.push(unit.transaction!.id)
      }
      position = batch.positionsAfter(count)[0]!
      batch.done()
      if (step < 3)
        [sequencer, unread] = [sequencerAt(position), log.filter(({ offset }) => offset >= position.resumeOffset)]
    }
    const byInstance = (some: string[]) => some.toSorted((one, other) => (Number(one) % 3) - (Number(other) % 3)).join()
    return (
      byInstance(applied) === byInstance([...new Set(ids)]) &&
      position.memory === undefined &&
      sequencer.heldBytes() === 0
    )
  })
  t.doesNotThrow(() => fc.assert(property, { ...seeded, numRuns: 2000 }))
})

t.test('a repeated message is dropped, and a lost one is waited for until it is skipped', async (t) => {
  const start = { origin, resumeOffset: 0n }
  const log = [
    arrival(0, 'a', '1', 1, 2),
    arrival(1, 'a', '1', 1, 2),
    arrival(2, 'a', '1', 2, 2),
    arrival(3, 'a', '1', 2, 2),
  ]
  log.push(
    arrival(4, 'lost', '1', 2, 2),
    ...Array.from({ length: 300 }, (_, at) => arrival(5 + at, `t${at}`, '1', 1, 1)),
  )
  const stuck = sequencerAt(start)
  stuck.accept(origin, log, 305n)
  const batch = stuck.take(Infinity, 0)!
  t.strictSame(
    batch.units.map((unit) => [...unit.pieces()].flat().map(({ offset }) => offset)),
    [[0n, 2n]],
  )
  const [position] = batch.positionsAfter(1)
  t.ok(JSON.stringify(position!.memory).length < 3000)
  batch.done()
  t.match(stuck.needs().waitingFor, 'message 1 of 2 in transaction lost')
  t.throws(() => stuck.take(Infinity, 0), /250 transactions are held up/)

  const skipping = sequencerAt(position!, { 'transaction.skip': 'lost' })
  skipping.accept(origin, log.slice(4), 305n)
  t.equal(skipping.take(Infinity, 0)!.units.length, 300)
})
