import { Readable } from 'node:stream'
import { join } from 'node:path'
import fc from 'fast-check'
import t from 'tap'
import { parseVariables, translateK2hb } from '../../cli/migrate/k2hb.ts'
import { CellType, decodeCells, encodeCells } from '../../connectors/hbase/client/cells.ts'
import { Cluster } from '../../connectors/hbase/client/cluster.ts'
import { Delivery } from '../../connectors/hbase/client/delivery.ts'
import { classify } from '../../connectors/hbase/client/faults.ts'
import { Regions, type Region } from '../../connectors/hbase/client/regions.ts'
import type { Mutation } from '../../connectors/hbase/client/store.ts'
import { ColumnWriter } from '../../connectors/hbase/column-writer.ts'
import { hbaseConfig } from '../../connectors/hbase/config.ts'
import { confluentConfig } from '../../connectors/hbase/confluent.ts'
import { connect } from '../../connectors/hbase/connect.ts'
import { describe, placeOf } from '../../connectors/hbase/describe.ts'
import { tableNamer } from '../../connectors/hbase/destinations.ts'
import { createEncoder } from '../../connectors/hbase/encoder.ts'
import { javaBytes } from '../../connectors/hbase/fields.ts'
import { K2hbBody } from '../../connectors/hbase/k2hb-body.ts'
import { splitKeys } from '../../connectors/hbase/tables.ts'
import { loadValidator } from '../../connectors/hbase/validation.ts'
import { WriteClock } from '../../connectors/hbase/write-clock.ts'
import type { Item } from '../../connectors/hbase/writer.ts'
import {
  ChangeApplier,
  Decimal,
  LogicalName,
  MemoryNotebook,
  RetriableError,
  WHOLE_DOCUMENT,
  type Encoded,
  type SinkRecord,
  type Value,
} from '../../sdk/index.ts'
import { testRecord } from '../../sdk/testing/index.ts'
import { k2hbMessage } from '../integration/hbase/k2hb-message.ts'

const link = { 'hbase.zookeeper.quorum': 'zk' }
const configOf = (raw: Record<string, string> = {}) => hbaseConfig.parse({ ...link, ...raw })
const bad = (message: RegExp) => ({ name: 'BadRecordError', message })
const body = (text: string) => new K2hbBody(Buffer.from(text))

async function encoderOf(raw: Record<string, string> = {}) {
  const encode = await createEncoder(configOf(raw), true)
  const bytes = (value: Value) => (typeof value === 'string' ? Buffer.from(value) : null)
  return (fields: Partial<SinkRecord>) => {
    const record = testRecord({ topic: 'db.my.data', key: 'k', value: 'v', timestamp: 7, ...fields })
    const [encoded] = [encode(record, { key: bytes(record.key), value: bytes(record.value) })].flat() as Encoded[]
    return encoded && { ...encoded, data: Buffer.from(encoded.data) }
  }
}

void t.test('topics name tables', async (t) => {
  const cases: [Record<string, string>, string, string][] = [
    [{}, 'db.database-name.coll-ection.name', 'database_name:coll_ection_name'],
    [{}, 'Order-lines', 'Order_lines'],
    [{}, 'db.default.a', 'a'],
    [{}, 'db.agent-core.agentToDoArchive', 'agent_core:agentToDoArchive'],
    [{ layout: ' K2HB ' }, 'db.agent-core.agentToDoArchive', 'agent_core:agentToDo'],
    [{ layout: 'k2hb' }, 'db.agent_core.agentToDoArchive', 'agent_core:agentToDoArchive'],
    [{ 'topic.pattern': '([-\\w]+)\\.([-\\w]+)' }, 'data.equality.more', 'data:equality'],
    [{ 'table.name.format': 'raw:${topic}' }, 'a-b.c', 'raw:a-b.c'],
  ]
  for (const [raw, topic, table] of cases) t.equal(tableNamer(configOf(raw))(topic), table)
  t.throws(() => tableNamer(configOf())('db.hbase.meta'), bad(/keeps for itself/))
  t.throws(() => tableNamer(configOf())('a/b'), bad(/cannot be the name/))
})

void t.test('a config that cannot be honoured is refused', async (t) => {
  const transform = (type) => ({ transforms: 'one', 'transforms.one.type': type })
  const cases: [Record<string, string>, RegExp][] = [
    [{ 'hbase.zookeeper.quorum': '' }, /exactly one/],
    [{ 'hbase.rest.url': 'http://gateway' }, /exactly one/],
    [{ 'hbase.zookeeper.quorum': 'zk:99999' }, /host:port/],
    [{ 'hbase.keytab.file': '/k' }, /Kerberos/],
    [{ 'column.qualifier': '${tabel}' }, /not one of/],
    [{ 'topic.pattern': 'db\\.(.*)' }, /two groups/],
    [{ 'column.family': 'a:b' }, /column family/],
    [{ layout: 'columns', 'version.source': 'record' }, /time of writing/],
    [{ layout: 'columns', 'value.converter': 'ByteArrayConverter' }, /value.converter/],
    [transform('MaskField$Value'), /value\.format=json/],
    [
      { ...transform('org.apache.kafka.connect.transforms.ReplaceField$Key'), 'value.format': 'json' },
      /row\.key=converted/,
    ],
  ]
  for (const [raw, message] of cases) t.throws(() => configOf(raw), { name: 'ConfigError', message })
  for (const raw of [transform('RegexRouter'), { ...transform('MaskField$Value'), 'value.format': 'raw' }])
    t.doesNotThrow(() => configOf(raw))
  t.throws(() => confluentConfig.parse({ ...link, 'insert.mode': 'INSERT' }), /UPSERT/)
  t.throws(() => confluentConfig.parse({ ...link, 'error.mode': 'WARN' }), /errors.tolerance/)
})

void t.test('a message becomes a cell, or a bad record', async (t) => {
  const encode = await encoderOf({ 'column.qualifier': '${table}', 'hbase.client.keyvalue.maxsize': '100' })
  t.strictSame(describe(encode({})), {
    table: 'my:data',
    row: 'k',
    cells: [{ column: 'topic:my:data', version: 7, value: 'v' }],
  })
  t.throws(() => encode({ key: null }), bad(/no key/))
  t.throws(() => encode({ key: '' }), bad(/no key/))
  t.throws(() => encode({ key: 'k'.repeat(32_768) }), bad(/at most 32767/))
  t.throws(() => encode({ timestamp: null }), bad(/no timestamp/))
  t.throws(() => encode({ timestamp: -2 }), bad(/before 1970/))
  t.throws(() => encode({ value: 'v'.repeat(100) }), bad(/keyvalue.maxsize/))
  t.equal((await encoderOf({ 'behavior.on.null.values': 'ignore' }))({ value: null }), null)
  const json = await encoderOf({ 'value.format': 'json' })
  t.match(describe(json({ value: { n: 2n ** 60n } })), { cells: [{ value: '{"n":1152921504606846976}' }] })
})

void t.test('only a record that would overwrite a dead letter stands in the way of its replay', async (t) => {
  const [archive, columns] = [await encoderOf(), await encoderOf({ layout: 'columns' })]
  t.strictSame(placeOf(archive({ value: 'a' })), placeOf(archive({ value: 'b' })))
  t.strictNotSame(placeOf(archive({ timestamp: 8 })), placeOf(archive({})))
  t.strictSame(placeOf(columns({ value: { a: 1n } })), placeOf(columns({ value: null, timestamp: 8 })))
  t.strictNotSame(placeOf(columns({ key: 'other' })), placeOf(columns({})))
})

void t.test('fields become rows and columns', async (t) => {
  const encode = await encoderOf({ layout: 'columns' })
  t.equal(encode({ key: { a: 'x#', b: 'y' } }).key, 'x\\##y')
  t.equal(encode({ key: { a: 'x', b: '#y' } }).key, 'x#\\#y')
  t.throws(() => encode({ key: { a: null } }), bad(/no value for a/))
  t.strictSame(describe(encode({ value: { op: 't', source: { table: 't' } } })), {
    table: 'my:data',
    delete: 'every row',
  })
  const chosen = await encoderOf({ layout: 'columns', 'row.key.definition': 'b.c,a' })
  t.equal(chosen({ key: { a: 1n, b: { c: 'x' }, d: 2n } }).key, 'x#1')
  const decimal = { type: 'bytes', optional: false, name: LogicalName.decimal } as const
  const binary = [
    javaBytes(true, null),
    javaBytes(-2n, null),
    javaBytes(1.5, null),
    javaBytes(Decimal.parse('1.28'), decimal),
  ]
  const expected = ['ff', 'fffffffffffffffe', '3ff8000000000000', '000000020080']
  t.strictSame(
    binary.map((bytes) => Buffer.from(bytes).toString('hex')),
    expected,
  )
})

void t.test("kafka-to-hbase's row keys", async (t) => {
  const rowOf = (id: string) => body(`{"message":{"_id":${id}}}`).row()
  const cases = [
    ['"abc-123"', '6111da88', '{"id":"abc-123"}'],
    ['42', 'ce2f4bbb', '{"id":"42"}'],
    ['{"z": {"y": 1.0, "x": null}, "a": 7}', 'f64f24a5', '{"a":7,"z":{"y":1.0,"x":null}}'],
    ['{"ref": "é€"}', 'c85f1d98', '{"ref":"é\\u20ac"}'],
  ] as const
  for (const [id, crc, text] of cases)
    t.strictSame([rowOf(id).toString('hex', 0, 4), rowOf(id).toString('utf8', 4)], [crc, text])
  t.equal(
    rowOf('{"9":{"b":1e7,"1":[0.0001,12345678901234567890]},"10":true}').toString('utf8', 4),
    '{"10":true,"9":{"b":1.0E7,"1":[1.0E-4,12345678901234567890]}}',
  )
  for (const id of ['null', '{}', '2147483648', '1.5', '[1]']) t.throws(() => rowOf(id), bad(/message._id/))
  t.throws(() => body('['.repeat(5000)), bad(/nesting/))
  t.throws(() => body('[]'), bad(/not a JSON object/))
  const hexKeys = (regions: number) => splitKeys(regions).map((key) => Buffer.from(key, 'latin1').toString('hex'))
  t.strictSame([1, 3, 4].map(hexKeys), [[], ['5556', 'aaab'], ['4000', '8000', 'c000']])
})

void t.test("kafka-to-hbase's versions", async (t) => {
  const cases: [object, number, string][] = [
    [{}, 1_709_288_130_123, '_lastModifiedDateTime'],
    [{ '@type': 'MONGO_DELETE' }, Date.UTC(2024, 2, 2), 'kafkaMessageDateTime'],
    [
      { _lastModifiedDateTime: '', createdDateTime: '2024-02-30T00:00:00.000Z' },
      Date.UTC(2024, 2, 1),
      'createdDateTime',
    ],
    [{ _lastModifiedDateTime: '2024-03-01T10:15:30.123' }, 1_709_288_130_123, '_lastModifiedDateTime'],
    [{ _lastModifiedDateTime: null }, 315_532_800_000, 'epoch'],
  ]
  for (const [message, version, label] of cases) {
    const parsed = body(k2hbMessage(message))
    t.equal(parsed.version(), version)
    const stamped = k2hbMessage({ ...message, timestamp_created_from: label }, { put_time: '1970-01-01 00:00:00.005' })
    t.equal(parsed.stamped(5).toString(), stamped)
  }
  const encode = await encoderOf({ layout: 'k2hb' })
  const dated = (date: string) => () => encode({ value: k2hbMessage({ _lastModifiedDateTime: date }) })
  t.throws(dated('yesterday'), bad(/message._lastModifiedDateTime is not a date/))
  t.throws(dated('1969-01-01T00:00:00.000+0000'), bad(/before 1970/))
  t.throws(() => encode({ value: null }), bad(/no value/))
})

void t.test('the built-in schemas', async (t) => {
  const cases: [string, object, RegExp?][] = [
    ['business', {}],
    ['Business', { _id: 7, _lastModifiedDateTime: undefined, extra: 1 }],
    ['business', { _id: {} }, /\/message\/_id/],
    ['business', { db: undefined }, /\/message\/db is missing/],
    ['business', { _lastModifiedDateTime: '2024-03-01T10:15:30.123-0100' }, /_lastModifiedDateTime/],
    ['business', { encryption: {} }, /\/message\/encryption\/keyEncryptionKeyId/],
    ['equality', { _id: { messageId: 'x' }, db: undefined }],
    ['equality', { _id: { messageId: '' } }, /\/message\/_id\/messageId/],
    ['equality', { _id: { messageId: 'x' }, dbObject: ' [1]' }, /\/message\/dbObject/],
    ['audit', { _id: { auditId: 'x' } }],
    ['audit', {}, /\/message\/_id\/auditId is missing/],
  ]
  for (const [name, message, failure] of cases) {
    const validate = await loadValidator(name)
    if (failure) t.throws(() => validate(k2hbMessage(message)), bad(failure))
    else t.doesNotThrow(() => validate(k2hbMessage(message)))
  }
})

void t.test("a user's schema, however it was saved", async (t) => {
  const schema = (draft: string) => `\ufeff{\r\n"$schema":"${draft}","properties":{"at":{"format":"date"}}}\r\n`
  const files = {
    four: schema('http://json-schema.org/draft-04/schema#').replace('{', '{"id":"x",'),
    latest: schema('https://json-schema.org/draft/2020-12/schema'),
  }
  const folder = t.testdir({ ...files, broken: '{"secret', wide: Buffer.from(files.latest, 'utf16le') })
  for (const name of Object.keys(files)) {
    const validate = await loadValidator(join(folder, name))
    t.doesNotThrow(() => validate('{"at":"2024-02-29"}'))
    t.throws(() => validate('{"at":"soon"}'), bad(/\/at must match format/))
    t.throws(() => validate(Buffer.of(0x22, 0xff, 0x22)), bad(/not UTF-8/))
  }
  await t.rejects(loadValidator(join(folder, 'wide')), { name: 'FatalError', message: /Save it as UTF-8/ })
  await t.rejects(loadValidator(join(folder, 'broken')), { name: 'FatalError', message: /Invalid JSON at byte/ })
})

void t.test('cells survive their encoding', async (t) => {
  const binary = fc.uint8Array().map((bytes) => Buffer.from(bytes).toString('latin1'))
  const value = fc.uint8Array().map((bytes) => Buffer.from(bytes))
  const version = fc.maxSafeNat()
  const cell = fc.record({ row: binary, family: binary, qualifier: binary, version, type: fc.constant(4), value })
  const property = fc.property(
    fc.array(cell),
    (cells) => JSON.stringify(decodeCells(encodeCells(cells))) === JSON.stringify(cells),
  )
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }))
})

void t.test('no delete hides a later put, wherever batches end', async (t) => {
  const encode = await encoderOf({ layout: 'columns' })
  const value = fc.option(fc.record({ a: fc.option(fc.constantFrom('x', 'y')) }), { freq: 2 })
  const property = fc.asyncProperty(
    fc.array(fc.array(value, { minLength: 1 }), { minLength: 1, maxLength: 4 }),
    async (batches) => {
      const sent: Mutation[] = []
      const notebook = new MemoryNotebook()
      const context = { transactionFormat: null, rawConfig: {} }
      const applier = new ChangeApplier({ config: configOf(), context, notebook })
      const writer = new ColumnWriter(
        { mutate: async (mutations) => void sent.push(...mutations) },
        applier,
        notebook,
        () => false,
        new WriteClock(notebook, { connector: 'c', taskId: 0 }),
      )
      for (const batch of batches)
        await writer.writeAll(Readable.from([batch.map((value) => encode({ value }) as Item)]))
      const cells = sent.flatMap(
        (one) =>
          (one.kind === 'delete-row' ? { version: one.version, type: 0, value: '' } : decodeCells(one.block)) as {
            version: number
            type: number
            value: unknown
          }[],
      )
      const [top] = cells.sort(
        (one, other) =>
          other.version - one.version || Number(one.type === CellType.put) - Number(other.type === CellType.put),
      )
      return (top?.type === CellType.put ? String(top.value) : null) === (batches.flat().at(-1)?.a ?? null)
    },
  )
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 50 }))
})

/** Each call is a task of its own, which writes one record and gives its cells. */
async function successors() {
  const [encode, notebook] = [await encoderOf({ layout: 'columns' }), new MemoryNotebook()]
  return async (fields: Partial<SinkRecord>, taskId = 0) => {
    const sent = []
    const applier = new ChangeApplier({
      config: configOf(),
      context: { transactionFormat: null, rawConfig: {} },
      notebook,
    })
    const store = { mutate: async (mutations) => void sent.push(...mutations) }
    const clock = new WriteClock(notebook, { connector: 'c', taskId })
    await new ColumnWriter(store, applier, notebook, () => false, clock).writeAll(Readable.from([[encode(fields)]]))
    return sent.flatMap(({ block }) => decodeCells(block))
  }
}

void t.test("a task whose clock is behind its predecessor's still writes on top", async (t) => {
  const write = await successors()
  const [earlier] = await write({ value: { a: 'old' } })
  const anHourAgo = Date.now() - 3_600_000
  t.capture(Date, 'now', () => anHourAgo)
  const [later] = await write({ value: { a: null } }, 1)
  t.ok(later.version > earlier.version)
})

void t.test(
  'a whole document loses the cell of a field that it lacks, and any other plain record keeps it',
  async (t) => {
    const write = await successors()
    const deletedBy = async (value: Record<string, string>, parameters: Record<string, string>) => {
      const fields = Object.keys(value).map((name) => ({ name, schema: { type: 'string', optional: true } }))
      const cells = await write({ value, valueSchema: { type: 'struct', optional: false, fields, parameters } })
      return cells.filter(({ type }) => type === CellType.deleteColumn).map(({ qualifier }) => qualifier)
    }
    t.same(await deletedBy({ a: 'x', note: 'y' }, { [WHOLE_DOCUMENT]: 'true' }), [])
    t.same(await deletedBy({ a: 'x' }, {}), [])
    t.same(await deletedBy({ a: 'x' }, { [WHOLE_DOCUMENT]: 'true' }), ['note'])
  },
)

void t.test('the sink itself sends a failed put again, and counts that, until the operation times out', async (t) => {
  let [failures, calls] = [0, 0]
  t.capture(Regions.prototype, 'ping', async () => {})
  t.capture(Regions.prototype, 'cached', () => ({ table: 't', specifier: {}, start: '', end: '', server: 'a' }))
  t.capture(Cluster.prototype, 'call', async () => {
    if (++calls <= failures) throw new RetriableError('It is away')
    return { body: { regions: [{ outcomes: [{ index: 0 }] }] } }
  })
  const [counted, waits] = [[], []]
  const context = {
    signal: new AbortController().signal,
    count: (it) => counted.push(it),
    waitingFor: (it) => waits.push(it),
  }
  const block = encodeCells([
    { row: 'r', family: 'f', qualifier: 'q', version: 1, type: CellType.put, value: Buffer.of() },
  ])
  const put = async (raw) =>
    (await connect(configOf(raw), context)).put({ tables: ['t'], rows: ['r'], blocks: [block] })

  failures = 2
  await put({})
  t.same([calls, counted, waits[0]], [3, ['hbase_retries', 'hbase_retries'], 'HBase. It is away'])
  failures = Infinity
  await t.rejects(put({ 'hbase.client.operation.timeout': '1' }), { name: 'RetriableError', message: 'It is away' })
})

void t.test('a delivery goes to all servers at once, and resends only what was not acknowledged', async (t) => {
  const regionOf = (row: string): Region => ({ table: 't', specifier: {}, start: row, end: '', server: row })
  const regions = new Map(['a', 'b', 'c'].map((name) => [name, regionOf(name)]))
  const rows = ['a1', 'a2', 'a3', 'b1', 'c1']
  const busy = { className: 'org.apache.hadoop.hbase.RegionTooBusyException', trace: '' }
  const firstReplies: Record<string, object> = {
    a: { outcomes: [{ index: 2 }, { index: 0, exception: busy }] },
    b: { exception: busy, outcomes: [] },
  }
  const [sent, forgotten]: [string[], string[]] = [[], []]
  const call = async (server: string, _method: string, _request: object, cells: Buffer[]) => {
    sent.push(cells.join())
    const reply = firstReplies[server] ?? { outcomes: cells.map((_, index) => ({ index })) }
    firstReplies[server] = undefined as never
    await Promise.resolve()
    t.ok(sent.length >= 3, 'no server is waited for before the others have been called')
    return { body: { regions: [reply] } }
  }
  const delivery = new Delivery(
    { call } as unknown as Cluster,
    {
      cached: (_table, row) => regions.get(row[0]!),
      lookUp: () => Promise.reject(new Error('unused')),
      forget: ({ server }) => void forgotten.push(server),
    },
    rows.map((row) => ({ kind: 'put', table: 't', row, block: Buffer.from(row), cellCount: 1 })),
  )
  await t.rejects(delivery.attempt(), { name: 'RetriableError', message: /RegionTooBusy/ })
  await delivery.attempt()
  t.strictSame(sent, ['a1,a2,a3', 'b1', 'c1', 'a1,a2', 'b1'])
  t.strictSame(forgotten, ['a', 'b'])
})

void t.test("HBase's exceptions", async (t) => {
  const cases = [
    ['RegionMovedException', false, 'RetriableError'],
    ['DoNotRetryRegionException', true, 'RetriableError'],
    ['TableNotFoundException', true, 'RetriableError'],
    ['IOException', false, 'RetriableError'],
    ['AccessDeniedException', false, 'FatalError'],
    ['DoNotRetryIOException', false, 'FatalError'],
  ] as const
  for (const [name, doNotRetry, kind] of cases)
    t.equal(classify({ className: `a.${name}`, trace: '', doNotRetry }).name, kind, name)
})

void t.test('K2HB_* variables', async (t) => {
  const file = `# live\r\nexport K2HB_HBASE_ZOOKEEPER_QUORUM="a,b" \r\n\r\nK2HB_KAFKA_TOPIC_REGEX=^data\\..*\r\nK2HB_HBASE_COLUMN_FAMILY=\r\nK2HB_VALIDATOR_SCHEMA = audit_message.schema.json\r\nK2HB_KEYSTORE_PASSWORD=s3cret\r\nK2HB_TYPO=1\r\n`
  const translation = translateK2hb(parseVariables(file))
  t.hasStrict(translation.config, {
    layout: 'k2hb',
    'hbase.zookeeper.quorum': 'a,b',
    'topics.regex': '^data\\..*',
    'validation.schema': 'audit',
    'consumer.override.group.id': 'test',
  })
  t.notOk('column.family' in translation.config, 'empty means unset')
  t.match(translation.remarks, [/KEYSTORE_PASSWORD: set security/, /TYPO: unknown/, /S3/])
  t.notMatch(JSON.stringify(translation), /s3cret/)
  t.throws(() => translateK2hb({ K2HB_HBASE_REGION_SPLITS: 'many' }), /table.regions/)
  t.throws(() => translateK2hb({ K2HB_HBASE_BYPASS_TOPICS: 'x' }), /no counterpart/)
  t.throws(() => translateK2hb({ HOME: '/' }), /No K2HB_/)
  t.throws(() => parseVariables('A=1\nnonsense'), /Line 2/)
})
