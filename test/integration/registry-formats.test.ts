import assert from 'node:assert/strict'
import fc from 'fast-check'
import protobuf from 'protobufjs'
import descriptor from 'protobufjs/ext/descriptor.js'
import t from 'tap'
import { IndexedRecord } from '../../sdk/block/index.ts'
import { readMark } from '../../runtime/transactions/marks/read.ts'
import { BadRecordError, Decimal, LogicalName, readableJson, stringifyJson } from '../../sdk/index.ts'
import { toEnvelope } from '../../sdk/json/envelope.ts'
import { loadScenario } from '../support/fixtures.ts'
import { createConverter, damaged } from '../unit/converters/create.ts'
import { avroWriter, framed, startRegistryStub } from './registry-stub.ts'

const registry = await startRegistryStub(t)
const runs = (numRuns) => ({ seed: 20240229, numRuns })
const int64s = fc.oneof(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n), fc.bigInt(-(2n ** 36n), 2n ** 36n))
const texts = fc.oneof(fc.string({ maxLength: 2 }), fc.string({ unit: 'binary' }))
const buffers = fc.uint8Array().map((bytes) => Buffer.from(bytes))
const plainRecord = (fields) => fc.record(fields, { noNullPrototype: true })

/** Registers a schema, and gives a reader of bodies that are framed with its id. */
async function reader(converter, schema, { config = {}, ...others } = {}) {
  const id = registry.register(schema, others)
  const convert = await createConverter(converter, { 'schema.registry.url': registry.url, ...config })
  return async (...body) => convert(framed(id, ...body))
}

const outline = (schema) =>
  schema.fields
    .map(({ name, schema }) => `${name}:${schema.name?.split('.').at(-1) ?? schema.type}${schema.optional ? '?' : ''}`)
    .join(' ')

/** Damaged copies of a record are read or refused as bad records, and nothing else. */
function fuzz(t, read, body) {
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 })
  const survives = fc.asyncProperty(edits, (changes) =>
    read(damaged(body, changes)).then(
      ({ schema, value }) => void readableJson(value, schema),
      (error) => assert(error instanceof BadRecordError, error),
    ),
  )
  return t.resolves(fc.assert(survives, runs(2000)), 'survives damaged records')
}

const record = (name, fields, others = {}) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
  ...others,
})

t.test('Avro', async (t) => {
  const avro = (schema, options?) => reader('avro.AvroConverter', schema, options)

  t.test('reads what another library writes', async (t) => {
    const schema = record('Row', {
      flag: 'boolean',
      int: 'int',
      long: 'long',
      float: 'float',
      double: 'double',
      text: ['null', 'string'],
      bytes: ['bytes', 'null'],
      pair: { type: 'fixed', name: 'Pair', size: 2 },
      suit: { type: 'enum', name: 'Suit', symbols: ['A', 'B'] },
      list: { type: 'array', items: record('Item', { suit: 'Suit' }) },
      map: { type: 'map', values: 'long' },
    })
    const [read, write] = [await avro(schema), avroWriter(schema)]
    const suit = fc.constantFrom('A', 'B')
    const rows = plainRecord({
      flag: fc.boolean(),
      int: fc.integer(),
      long: int64s,
      float: fc.float(),
      double: fc.double(),
      text: fc.option(texts),
      bytes: fc.option(buffers),
      pair: fc.constant(Buffer.from([0, 255])),
      suit,
      list: fc.array(plainRecord({ suit })),
      map: fc.dictionary(texts, int64s),
    })
    const agrees = fc.asyncProperty(rows, async (row) => {
      assert.deepEqual((await read(write(row))).value, { ...row, map: new Map(Object.entries(row.map)) })
    })
    await t.resolves(fc.assert(agrees, runs(500)))
    await fuzz(t, read, write(fc.sample(rows, runs(1))[0]))
  })

  t.test("keeps logical types, and Connect's metadata", async (t) => {
    const schema = record('a.Row', {
      price: { type: 'bytes', logicalType: 'decimal', precision: 30, scale: 2 },
      rate: { type: 'fixed', name: 'Rate', size: 2, logicalType: 'decimal', precision: 4, scale: 1 },
      day: { type: 'int', logicalType: 'date' },
      time: { type: 'int', logicalType: 'time-millis' },
      at: { type: 'long', logicalType: 'timestamp-millis' },
      micros: { type: 'long', logicalType: 'timestamp-micros' },
      named: { type: 'long', 'connect.name': 'io.debezium.time.MicroTimestamp', 'connect.version': 1 },
      small: { type: 'int', 'connect.type': 'int16' },
      tier: [{ type: 'string', 'connect.default': 'basic', 'connect.parameters': { k: 'v' } }, 'null'],
    })
    const price = new Decimal(10n ** 25n + 1n, 2)
    const row = { day: -1, time: 5, at: -1n, micros: 2n ** 53n + 1n, named: 2n ** 63n - 1n, small: -3, tier: null }
    const read = await avro(schema)
    const write = (changes) =>
      avroWriter(schema)({ ...row, price: price.toBytes(), rate: Buffer.from([255, 254]), ...changes })
    const result = await read(write({}))
    t.strictSame(result.value, { price, rate: new Decimal(-2n, 1), ...row })
    t.equal(
      outline(result.schema),
      'price:Decimal rate:Decimal day:Date time:Time at:Timestamp micros:TimestampMicros named:MicroTimestamp small:int16 tier:string?',
    )
    t.strictSame(result.schema.fields.at(-1).schema, {
      type: 'string',
      optional: true,
      defaultValue: 'basic',
      parameters: { k: 'v' },
    })
    t.equal((await read(write({}))).schema, result.schema)
    await t.rejects(read(write({ small: 40_000 })), /int16 is out of range/)
  })

  t.test('the logical types that Connect lacks keep their meaning, and a union is its branch', async (t) => {
    const logical = (type, logicalType, others = {}) => ({ type, logicalType, ...others })
    const micros = 1_936_159_628_123_456n
    const duration = Buffer.from(Uint32Array.of(14, 3, 1500).buffer)
    for (const [type, value, json] of [
      [logical('long', 'timestamp-micros'), micros, '"2031-05-10T06:07:08.123456Z"'],
      [logical('long', 'timestamp-nanos'), micros * 1000n + 789n, '"2031-05-10T06:07:08.123456789Z"'],
      [logical('long', 'local-timestamp-millis'), micros / 1000n, '"2031-05-10T06:07:08.123"'],
      [logical('long', 'local-timestamp-micros'), micros, '"2031-05-10T06:07:08.123456"'],
      [logical('long', 'time-micros'), 1_000_001n, '"00:00:01.000001"'],
      [
        logical('fixed', 'uuid', { name: 'U', size: 16 }),
        Buffer.alloc(16, 171),
        '"abababab-abab-abab-abab-abababababab"',
      ],
      [logical('fixed', 'duration', { name: 'D', size: 12 }), duration, '"P14M3DT1.500S"'],
      [logical('bytes', 'big-decimal'), Buffer.from([2, 0x85, 4]), '-1.23'],
      [logical('int', 'timestamp-micros'), 5, '5'],
      [['null', 'string', 'int'], 'a', '"a"'],
      [['null', 'string', 'int'], 5, '5'],
      [['string', record('A', { n: 'int' })], { n: 1 }, '{"n":1}'],
      [[record('A', { n: 'int' }), record('B', { n: 'int' })], { B: { n: 1 } }, '{"A":null,"B":{"n":1}}'],
    ]) {
      const schema = record('Row', { x: type })
      const result = await (await avro(schema))(avroWriter(schema)({ x: value }))
      t.equal(readableJson(result.value, result.schema), `{"x":${json}}`)
    }
  })

  t.test('a reference lies in the context of the schema that makes it', async (t) => {
    const money = (fields) => JSON.stringify(record('Money', fields))
    const serve = (subject, schema, references = []) =>
      registry.routes.set(`/subjects/${encodeURIComponent(subject)}/versions/1`, { schema, references })
    const to = (name, subject) => [{ name, subject, version: 1 }]
    serve('money', money({ tax: 'int', net: 'int' }))
    serve(':.eu:money', money({ net: 'int', tax: 'int' }))
    serve(':.eu:line', JSON.stringify(record('Line', { m: 'Money' })), to('Money', 'money'))
    const body = [200, 1, 38]
    const direct = await avro(record('Row', { m: 'Money' }), {
      subject: ':.eu:t-value',
      references: to('Money', 'money'),
    })
    t.strictSame((await direct(body)).value, { m: { net: 100, tax: 19 } })
    const nested = await avro(record('Row', { l: 'Line' }), {
      subject: ':.us:t-value',
      references: to('Line', ':.eu:line'),
    })
    t.strictSame((await nested(body)).value, { l: { m: { net: 100, tax: 19 } } })
  })

  t.test('int64 keys that are one float stay two keys', async (t) => {
    const read = await avro('"long"')
    for (const key of [9007199254740992n, 9007199254740993n]) t.equal((await read(avroWriter('long')(key))).value, key)
  })

  t.test('unions, maps of any key, schemaless values and bare bytes', async (t) => {
    const union = ['null', 'int', record('a.Pet', { name: 'string' })]
    for (const [config, value] of [
      [{}, { int: 1, Pet: null }],
      [{ 'enhanced.avro.schema.support': 'true' }, { int: 1, 'a.Pet': null }],
      [{ 'generalized.sum.type.support': 'true' }, { connect_union_field_1: 1, connect_union_field_2: null }],
    ]) {
      t.strictSame((await (await avro(union, { config }))([2, 2])).value, value)
    }
    const entries = (key, value) => ({
      type: 'array',
      items: record('io.confluent.connect.avro.MapEntry', { key, value }),
    })
    t.strictSame((await (await avro(entries('int', 'string')))([2, 14, 2, 97, 0])).value, new Map([[7, 'a']]))
    const anything = record('io.confluent.connect.avro.Anything', {
      int: ['null', 'int'],
      string: ['null', 'string'],
      map: ['null', entries('Anything', 'Anything')],
    })
    const body = avroWriter(anything)({
      int: null,
      string: null,
      map: [{ key: { int: null, string: 'a', map: null }, value: { int: 1, string: null, map: null } }],
    })
    t.strictSame(await (await avro(anything))(body), { schema: null, value: { a: 1n } })
    t.strictSame((await (await avro('"bytes"'))([9, 9])).value, Buffer.from([9, 9]))
    t.strictSame(
      (await (await avro({ type: 'array', items: 'int' }))([3, 4, 2, 4, 2, 6, 0])).value,
      [1, 2, 3],
      'blocks',
    )
  })

  t.test('follows references', async (t) => {
    const currency = registry.reference('a.Currency', { type: 'enum', name: 'a.Currency', symbols: ['EUR', 'USD'] })
    const money = registry.reference('money/v1 x', record('a.Money', { units: 'long', currency: 'Currency' }), [
      currency,
    ])
    const read = await avro(record('b.Order', { total: 'a.Money', in: 'a.Currency' }), {
      references: [money, currency],
    })
    t.strictSame((await read([6, 2, 0])).value, { total: { units: 3n, currency: 'USD' }, in: 'EUR' })
  })

  t.test('a type that holds itself becomes JSON from there on', async (t) => {
    const read = await avro(record('Node', { day: { type: 'int', logicalType: 'date' }, next: ['null', 'Node'] }))
    const { schema, value } = await read([0, 2, 2, 2, 4, 0])
    t.equal(outline(schema), 'day:Date next:Json?')
    t.strictSame(value, { day: 0, next: '{"day":"1970-01-02","next":{"day":"1970-01-03","next":null}}' })
    const chain = (depth) => Buffer.concat([Buffer.alloc((depth - 1) * 2, '0002', 'hex'), Buffer.from([0, 0])])
    await t.resolves(read(chain(1000)))
    await t.rejects(read(chain(100_000)), /deeper than 1000/)
  })

  t.test('a field named __proto__ is a field', async (t) => {
    const { schema, value } = await (await avro(record('Row', { ['__proto__']: record('Inner', { x: 'int' }) })))([2])
    t.match(toEnvelope(schema, value), '"payload":{"__proto__":{"x":1}}')
  })

  t.test('refuses what is malformed or too large', async (t) => {
    const huge = [0xfe, 0xff, 0xff, 0xff, 0x0f]
    let doubling = record('T0', {})
    for (let level = 1; level < 60; level++) doubling = record(`T${level}`, { a: doubling, b: `T${level - 1}` })
    for (const [schema, body, message] of [
      ['"string"', huge, /end in the middle/],
      ['"string"', [1], /length is negative/],
      ['"string"', [2, 0xff], /not UTF-8/],
      ['"long"', Array(11).fill(0xff), /more than 64 bits/],
      ['"int"', [0x80, 0x80, 0x80, 0x80, 0x10], /more than 32 bits/],
      ['"int"', [2, 0], /1 bytes follow/],
      ['"boolean"', [2], /neither 0 nor 1/],
      [['null', 'int'], [4], /no such branch/],
      [{ type: 'array', items: 'null' }, huge, /far more values/],
      [{ type: 'array', items: record('Empty', {}) }, [0x80, 0x80, 0x80, 0x01, 0], /far more values/],
      [doubling, [], /more than 200000 fields/],
      [record('Row', { a: 'Nonesuch' }), [], /Nonesuch is not defined/],
      ['{', [], /cannot be used. Invalid JSON/],
    ]) {
      await t.rejects((await avro(schema))(body), { name: 'BadRecordError', message }, String(message))
    }
    t.equal((await (await avro('"int"', { config: { lenient: 'true' } }))([2, 0])).value, 1)
  })
})

t.test('Protobuf', async (t) => {
  const proto = (text, options = {}) => reader('ProtobufConverter', text, { schemaType: 'PROTOBUF', ...options })
  const writer = (text, name) => {
    const root = protobuf.Root.fromJSON(protobuf.common.get('google/protobuf/timestamp.proto'))
    root.addJSON(protobuf.common.get('google/protobuf/wrappers.proto').nested)
    const type = protobuf.parse(text, root, { keepCase: true }).root.lookupType(name)
    const plain = (value) =>
      JSON.parse(
        JSON.stringify(value, (_, part) =>
          typeof part === 'bigint' ? String(part) : part?.type === 'Buffer' ? part.data : part,
        ),
      )
    return (value) => Buffer.from(type.encode(type.fromObject(plain(value))).finish())
  }

  t.test('a schema may come as a descriptor in base64', async (t) => {
    const field = (name, number, type, others = {}) => ({ name, number, type, label: 1, ...others })
    const base64 = (file) =>
      Buffer.from(descriptor.FileDescriptorProto.encode({ syntax: 'proto3', ...file }).finish()).toString('base64')
    const unit = base64({
      package: 'u',
      enumType: [
        {
          name: 'Unit',
          value: [
            { name: 'G', number: 0 },
            { name: 'KG', number: 1 },
          ],
        },
      ],
    })
    const entry = { name: 'TagsEntry', field: [field('key', 1, 9), field('value', 2, 5)], options: { mapEntry: true } }
    const inner = { name: 'Inner', field: [field('n', 1, 5)] }
    const fields = [
      field('row_id', 1, 4),
      field('tags', 2, 11, { label: 3, typeName: '.p.Row.TagsEntry' }),
      field('unit', 3, 14, { typeName: '.u.Unit' }),
      field('note', 4, 9, { oneofIndex: 0, proto3Optional: true }),
      field('at', 5, 11, { typeName: '.google.protobuf.Timestamp' }),
    ]
    const messageType = [{ name: 'Row', field: fields, nestedType: [entry, inner], oneofDecl: [{ name: '_note' }] }]
    const file = base64({ package: 'p', dependency: ['unit.proto', 'google/protobuf/timestamp.proto'], messageType })
    const read = await proto(file, { references: [registry.reference('unit.proto', unit)] })
    t.strictSame((await read([0], [8, 7, 18, 5, 10, 1, 97, 16, 2, 24, 1, 42, 2, 8, 1])).value, {
      row_id: 7n,
      tags: new Map([['a', 2]]),
      unit: 'KG',
      note: null,
      at: 1000n,
    })
    t.strictSame((await read([4, 0, 2], [8, 9])).value, { n: 9 }, 'the entry type counts in the path to a message')
  })

  t.test('reads what another library writes', async (t) => {
    const unsigned = (bits) => fc.bigInt(0n, 2n ** bits - 1n)
    const finite = { noNaN: true, noDefaultInfinity: true, min: 0 }
    const scalars = {
      ...{
        int32: fc.integer(),
        sint32: fc.integer(),
        sfixed32: fc.integer(),
        uint32: unsigned(32n),
        fixed32: unsigned(32n),
      },
      ...{ int64: int64s, sint64: int64s, sfixed64: int64s, uint64: unsigned(64n), fixed64: unsigned(64n) },
      ...{ float: fc.float(finite), double: fc.double(finite), bool: fc.boolean(), string: texts, bytes: buffers },
    }
    const declared = Object.keys(scalars).map(
      (type, at) => `${type} one_${type} = ${at + 1}; repeated ${type} many_${type} = ${at + 21};`,
    )
    const text = `syntax = "proto3"; enum Suit { A = 0; B = 1; }
      message Row { ${declared.join(' ')} Suit suit = 40; Item item = 41; repeated Item items = 42; map<int32, string> map = 43;
        optional int32 maybe = 44; repeated int32 loose = 45 [packed = false]; message Item { int32 x = 1; } }`
    const item = plainRecord({ x: fc.nat(1) })
    const rows = plainRecord({
      ...Object.fromEntries(
        Object.entries(scalars).flatMap(([type, one]) => [
          [`one_${type}`, one],
          [`many_${type}`, fc.array(one, { maxLength: 2 })],
        ]),
      ),
      suit: fc.constantFrom('A', 'B'),
      item: fc.option(item),
      items: fc.array(item),
      map: fc.dictionary(fc.nat(9).map(String), texts),
      maybe: fc.option(fc.nat(1)),
      loose: fc.array(fc.integer()),
    })
    const [read, write] = [await proto(text), writer(text, 'Row')]
    const agrees = fc.asyncProperty(rows, async (row) => {
      const map = new Map(Object.entries(row.map).map(([key, value]) => [Number(key), value]))
      assert.deepEqual((await read([0], write(row))).value, { ...row, map })
    })
    await t.resolves(fc.assert(agrees, runs(300)))
    await fuzz(t, read, Buffer.concat([Buffer.of(0), write(fc.sample(rows, runs(1))[0])]))
  })

  t.test('finds the message by its indexes, in the record or in a header', async (t) => {
    const text =
      'syntax = "proto3"; package p; enum E { Z = 0; } message A { int32 a = 1; } message B { message C { int32 c = 1; } message D { int32 d = 1; } }'
    const read = await proto(text)
    t.strictSame((await read([0], [8, 1])).value, { a: 1 })
    t.strictSame((await read([4, 2, 2], [8, 1])).value, { d: 1 })
    await t.rejects(read([2, 4]), /not in its schema's file/)
    const convert = await createConverter('ProtobufConverter', { 'schema.registry.url': registry.url })
    const headers = [{ key: '__value_schema_id', bytes: framed(registry.register(text), [4, 2, 0]) }]
    t.strictSame((await convert(Buffer.of(8, 1), 'topic', headers)).value, { c: 1 })
  })

  t.test('logical types, wrappers and imports', async (t) => {
    const known =
      'package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; } message TimeOfDay { int32 hours = 1; int32 nanos = 4; }'
    const fields = `google.protobuf.Timestamp at = 1; google.type.Date day = 2; google.type.TimeOfDay time = 3;
      google.protobuf.Int64Value count = 4; Address to = 5;
      int32 small = 6 [(confluent.field_meta) = { params: [{ key: "connect.type", value: "int8" }] }];
      confluent.type.Decimal price = 7 [(confluent.field_meta) = { params: [{ value: "9", key: "precision" }, { value: "2", key: "scale" }] }];`
    const imports = [
      'google/protobuf/timestamp',
      'google/protobuf/wrappers',
      'google/type/date',
      'google/type/timeofday',
      'confluent/meta',
      'confluent/type/decimal',
      'a/address',
    ]
    const text = `syntax = "proto3"; package shop; ${imports.map((path) => `import "${path}.proto";`).join('\n')} message Order { ${fields} }`
    const address =
      'syntax = "proto3"; package shop; import "google/protobuf/descriptor.proto"; message Address { string city = 1; }'
    const references = [
      registry.reference('a/address.proto', `${address} extend google.protobuf.FieldOptions { string note = 5000; }`),
    ]
    const { root } = protobuf.parse(
      text,
      protobuf.Root.fromJSON(protobuf.common.get('google/protobuf/timestamp.proto')),
    )
    root.addJSON(protobuf.common.get('google/protobuf/wrappers.proto').nested)
    for (const other of [known, 'package confluent.type; message Decimal { bytes value = 1; int32 scale = 3; }'])
      protobuf.parse(`syntax = "proto3"; ${other}`, root)
    protobuf.parse(address, root)
    const body = root
      .lookupType('Order')
      .encode({
        at: { seconds: -1, nanos: 123_456_000 },
        day: { year: 2024, month: 2, day: 29 },
        time: { hours: 1, nanos: 1 },
        count: {},
        to: { city: 'Bern' },
        small: 5,
        price: { value: Buffer.of(123), scale: 1 },
      })
      .finish()
    const common = { day: 19_782, to: { city: 'Bern' }, small: 5, price: new Decimal(1230n, 2) }
    const read = await proto(text, { references })
    const asJava = await read([0], body)
    t.strictSame(asJava.value, { ...common, at: -877n, time: 3_600_000, count: { value: 0n } })
    t.equal(
      outline(asJava.schema),
      'at:Timestamp? day:Date? time:Time? count:Int64Value? to:Address? small:int8? price:Decimal?',
    )
    const exact = await (
      await proto(text, { references, config: { 'exact.times': 'true', 'wrapper.for.nullables': 'true' } })
    )([0], body)
    t.strictSame(exact.value, { ...common, at: '1969-12-31T23:59:59.123456Z', time: 3_600_000_000_001n, count: 0n })
    await fuzz(t, read, Buffer.concat([Buffer.of(0), body]))
  })

  t.test("Google's common types need no reference, as serializers register none", async (t) => {
    const types =
      `CalendarPeriod Color Date DateTime DayOfWeek Decimal Expr Fraction Interval LatLng LocalizedText Money
      Month PhoneNumber PostalAddress Quaternion TimeOfDay`.split(/\s+/)
    const files =
      `calendar_period color date datetime dayofweek decimal expr fraction interval latlng localized_text money
      month phone_number postal_address quaternion timeofday`.split(/\s+/)
    const read = await proto(`syntax = "proto3"; ${files.map((file) => `import "google/type/${file}.proto";`).join(' ')}
      message M { ${types.map((type, at) => `google.type.${type} a${type} = ${at + 1};`).join(' ')} }`)
    const sized = (number, ...bytes) => [(number << 3) | 2, bytes.length, ...bytes]
    const text = (number, content) => sized(number, ...Buffer.from(content))
    const { value } = await read(
      [0, 8, 3, 5 << 3, 7, 13 << 3, 12],
      sized(4, 4 << 3, 23, ...sized(9, ...text(1, 'UTC'))),
      sized(9, ...sized(2, 8, 2)),
      sized(14, ...text(1, '+15')),
      sized(15, ...text(7, 'Bern'), ...text(10, 'Post room'), ...text(11, 'Shop')),
    )
    t.hasStrict(value, {
      aCalendarPeriod: 'FORTNIGHT',
      aDateTime: { hours: 23, time_offset_0: { utc_offset: null, time_zone: { id: 'UTC' } } },
      aDayOfWeek: 'SUNDAY',
      aInterval: { start_time: null, end_time: 2000n },
      aMonth: 'DECEMBER',
      aPhoneNumber: { kind_0: { e164_number: '+15' } },
      aPostalAddress: { locality: 'Bern', recipients: ['Post room'], organization: 'Shop' },
    })
  })

  t.test('oneof, enums, merging and unknown fields', async (t) => {
    const text =
      'syntax = "proto3"; enum E { Z = 0; } message P { int32 x = 1; int32 y = 2; } message M { E e = 1; P p = 2; oneof pick { int32 a = 3; string b = 4; } }'
    const body = [8, 9, 18, 2, 8, 1, 24, 7, 18, 2, 16, 2, 34, 0, 0x48, 1, 0x53, 8, 1, 0x54]
    const read = async (config) => (await (await proto(text, { config }))([2, 2], body)).value
    t.strictSame(await read({}), { pick_0: { a: null, b: '' }, e: 'UNKNOWN_ENUM_VALUE_E_9', p: { x: 1, y: 2 } })
    t.strictSame(await read({ 'flatten.unions': 'true', 'int.for.enums': 'true' }), {
      a: null,
      b: '',
      e: 9,
      p: { x: 1, y: 2 },
    })
  })

  t.test('proto2', async (t) => {
    const text =
      'syntax = "proto2"; message M { required int32 a = 1; optional int64 b = 2 [default = 7]; optional group G = 3 { optional bool c = 1; } }'
    const read = await proto(text)
    t.strictSame((await read([0], [8, 1, 0x1b, 8, 1, 0x1c])).value, { a: 1, b: null, g: { c: true } })
    t.equal((await (await proto(text, { config: { 'optional.for.proto2': 'false' } }))([0], [8, 1])).value.b, 7n)
    await t.rejects(read([0]), /required field a is absent/)
  })

  t.test('refuses what is malformed or too large', async (t) => {
    const wide = Array.from({ length: 500 }, (_, at) => `int32 f${at} = ${at + 1};`).join(' ')
    const read = await proto(
      `syntax = "proto3"; message M { M next = 1; repeated Wide wide = 2; string text = 3; } message Wide { ${wide} }`,
    )
    const nested = (depth) =>
      Array.from({ length: depth }).reduce(
        (inner) => protobuf.Writer.create().uint32(10).bytes(inner).finish(),
        Buffer.of(),
      )
    await t.resolves(read([0], nested(900)))
    await t.rejects(read([0], nested(2000)), /deeper than 1000/)
    await t.rejects(read([0], Buffer.alloc(100_000, 0x53)), /deeper than 1000/)
    await t.rejects(read([0], Buffer.alloc(100_000, '1200', 'hex')), /far more values/)
    await t.rejects(read([0], [26, 0xff, 0xff, 0xff, 0xff, 0x0f]), /end in the middle/)
    await t.rejects(read([0], [24, 1]), /text has the wrong wire type/)
    await t.rejects((await proto('message M { optional Nonesuch a = 1; }'))([0]), {
      name: 'BadRecordError',
      message: /Nonesuch/,
    })
  })
})

t.test('JSON Schema', async (t) => {
  const json = (schema, options = {}) => reader('JsonSchemaConverter', schema, { schemaType: 'JSON', ...options })
  const object = (properties, others = {}) => ({ type: 'object', properties, ...others })

  t.test('a schema that Connect wrote', async (t) => {
    const money = {
      type: 'number',
      title: LogicalName.decimal,
      'connect.type': 'bytes',
      'connect.parameters': { scale: '2' },
    }
    const entry = object({ key: { type: 'integer', 'connect.type': 'int8' }, value: { type: 'string' } })
    const schema = object(
      {
        price: { ...money, 'connect.index': 1 },
        id: { type: 'integer', 'connect.type': 'int64', 'connect.index': 0 },
        tier: { 'connect.index': 2, oneOf: [{ type: 'null' }, { type: 'string', default: 'basic' }] },
        tags: { type: 'object', 'connect.type': 'map', 'connect.index': 3, additionalProperties: { type: 'boolean' } },
        codes: { type: 'array', 'connect.type': 'map', 'connect.index': 4, items: entry },
      },
      { title: 'a.Row' },
    )
    const body =
      '{"id":9007199254740993,"price":12345678901234567890.1,"tier":null,"tags":{"a":true},"codes":[{"key":1,"value":"x"}]}'
    const read = await json(schema)
    const result = await read(body)
    t.equal(outline(result.schema), 'id:int64 price:Decimal tier:string? tags:map codes:map')
    const price = new Decimal(1234567890123456789010n, 2)
    t.strictSame(result.value, {
      id: 9007199254740993n,
      price,
      tier: 'basic',
      tags: new Map([['a', true]]),
      codes: new Map([[1, 'x']]),
    })
    for (const config of [{ 'replace.null.with.default': 'false' }, { 'ignore.default.for.nullables': 'true' }]) {
      t.equal((await (await json(schema, { config }))(body)).value.tier, null)
    }
    await t.rejects(read('{"id":"1"}'), /payload.id must be an int64/)
    await fuzz(t, read, Buffer.from(body))
  })

  t.test('a schema that a person wrote', async (t) => {
    const references = [
      registry.reference('common.json', {
        $defs: { id: { type: 'integer' }, base: object({ id: { $ref: '#/$defs/id' } }, { required: ['id'] }) },
      }),
    ]
    const kind = (name, properties) => object({ kind: { const: name }, ...properties })
    const schema = {
      $id: 'urn:shop:order',
      allOf: [
        { $ref: 'common.json#/$defs/base' },
        object({
          note: { type: ['string', 'null'] },
          state: { enum: ['new', 'paid'] },
          extra: { type: 'object' },
          pay: { oneOf: [kind('card', { n: { type: 'integer' } }), kind('cash', { n: { type: 'number' } })] },
          parts: { type: 'array', items: { $ref: '#' } },
          ['__proto__']: { type: 'boolean' },
        }),
      ],
    }
    const read = await json(schema, { references })
    const body =
      '{"id":1,"state":"new","extra":{"n":18446744073709551617},"pay":{"kind":"cash","n":2},"parts":[{"id":2}],"__proto__":true}'
    const result = await read(body)
    t.equal(
      outline(result.schema),
      'id:int64 note:string? state:string? extra:Json? pay:OneOf? parts:array? __proto__:boolean?',
    )
    t.strictSame(Object.values(result.value.pay), [null, { kind: 'cash', n: 2 }])
    t.equal(result.value.extra, '{"n":18446744073709551617}')
    t.match(JSON.parse(result.value.parts[0]), { id: 2, note: null })
    await t.rejects(read('{}'), /payload.id is required/)
    await t.rejects(read('{"id":1,"pay":{"kind":"gold"}}'), /payload.pay matches none/)
    await fuzz(t, read, Buffer.from(body))
  })

  t.test('nothing is dropped or rounded, unless the converter is lenient', async (t) => {
    const schema = object({ n: { type: 'number' }, to: object({ zip: { type: 'string' } }) })
    const [read, readAsJava] = [await json(schema), await json(schema, { config: { lenient: 'true' } })]
    for (const n of ['0.1', '12.50', '1e300', '9007199254740992', '0.30000000000000004']) {
      t.strictSame((await read(`{"n":${n},"other":null}`)).value, { n: Number(n), to: null })
    }
    for (const n of ['9007199254740993', '1234567890123456.789']) {
      await t.rejects(read(`{"n":${n}}`), { name: 'BadRecordError', message: /payload.n has more digits/ })
      t.equal((await readAsJava(`{"n":${n}}`)).value.n, Number(n))
    }
    const unlisted = '{"to":{"zip":"1","city":"Oslo"}}'
    await t.rejects(read(unlisted), { name: 'BadRecordError', message: /payload.to has the property "city"/ })
    t.strictSame((await readAsJava(unlisted)).value.to, { zip: '1' })
  })

  t.test('a reference is relative to the document that it is written in', async (t) => {
    const item = { $ref: '#/$defs/item' }
    const shapes = {
      list: { type: 'array', items: item },
      map: { type: 'object', additionalProperties: item },
      maybe: { oneOf: [{ type: 'null' }, item] },
    }
    const references = [registry.reference('shapes.json', { $defs: { ...shapes, item: { type: 'integer' } } })]
    const uses = Object.keys(shapes).map((name) => [name, { allOf: [{ $ref: `shapes.json#/$defs/${name}` }] }])
    const read = await json(object(Object.fromEntries(uses), { $defs: { item: { type: 'number' } } }), { references })
    const big = 2n ** 53n + 1n
    const { value } = await read(`{"list":[${big}],"map":{"a":${big}},"maybe":${big}}`)
    t.strictSame(value, { list: [big], map: new Map([['a', big]]), maybe: big })
  })

  t.test('what is required beside one reference is not required of the others', async (t) => {
    const [place, $defs] = [{ $ref: '#/$defs/place' }, { place: object({ zip: { type: 'string' } }) }]
    const read = await json(object({ to: { ...place, required: ['zip'] }, from: place }, { $defs }))
    t.strictSame((await read('{"to":{"zip":"1"},"from":{}}')).value, { to: { zip: '1' }, from: { zip: null } })
    await t.rejects(read('{"to":{}}'), /payload.to.zip is required/)
  })

  t.test('references that go round in circles, or nowhere', async (t) => {
    t.equal((await (await json({ $ref: '#' }))('[1]')).value, '[1]')
    t.strictSame((await (await json({ type: 'array', items: { $ref: '#' } }))('[[[]]]')).value, ['[[]]'])
    await t.rejects((await json({ $ref: 'missing.json' }))('1'), /missing.json leads nowhere/)
  })

  t.test('checks every rule when asked', async (t) => {
    const references = [registry.reference('code.json', { type: 'string', pattern: '^(a+)+$' })]
    const schema = object({ code: { $ref: 'code.json' }, n: { type: 'integer', minimum: 1 } })
    const read = await json(schema, { references, config: { 'json.fail.invalid.schema': 'true' } })
    t.strictSame((await read('{"code":"aa","n":1}')).value, { code: 'aa', n: 1n })
    await t.rejects(read('{"n":0}'), { name: 'BadRecordError', message: /payload\/n must be >= 1/ })
    await t.rejects(read(`{"code":"${'a'.repeat(100)}!"}`), /must match pattern/)
    await t.resolves((await json(schema, { references }))('{"n":0}'))
    const named = { ...schema, $id: 'https://example.com/schemas/order.json' }
    const readNamed = await json(named, { references, config: { 'json.fail.invalid.schema': 'true' } })
    t.equal((await readNamed('{"code":"aa"}')).value.code, 'aa', 'under an id of its own')
    await t.rejects(readNamed('{"code":"b"}'), /must match pattern/)
  })
})

t.test("Debezium's transaction marks read from Protobuf and JSON Schema as they do from JSON", async (t) => {
  const protoOf = (name, { fields }) => {
    const lines = fields.map(({ name, schema }, at) => {
      const element = schema.items ?? schema
      const [nested, type] = element.fields ? [protoOf(`T${at}`, element), `T${at}`] : ['', element.type]
      return `${nested} ${schema.items ? 'repeated' : ''} ${type.replace('boolean', 'bool').replace(/int(8|16)/, 'int32')} ${name} = ${at + 1};`
    })
    return `message ${name} { ${lines.join('\n')} }`
  }
  const jsonSchemaOf = ({ type, optional, fields, items }) => {
    const properties = fields?.map(({ name, schema }, at) => [name, { ...jsonSchemaOf(schema), 'connect.index': at }])
    const present = fields
      ? { type: 'object', properties: Object.fromEntries(properties) }
      : type.startsWith('int')
        ? { type: 'integer', 'connect.type': type }
        : { type, items: items && jsonSchemaOf(items) }
    return optional ? { oneOf: [{ type: 'null' }, present] } : present
  }
  const formats = async (schema) => {
    const text = `syntax = "proto3"; ${protoOf('Row', schema)}`
    const type = protobuf.parse(text, { keepCase: true }).root.lookupType('Row')
    const [readProto, readJson] = [
      await reader('ProtobufConverter', text),
      await reader('JsonSchemaConverter', jsonSchemaOf(schema)),
    ]
    const withTextLongs = (value) =>
      JSON.parse(JSON.stringify(value, (_, part) => (typeof part === 'bigint' ? String(part) : part)))
    // Plain proto3 has no null for a scalar, so those come back as zeros and empty strings.
    return [
      (value) => readProto([0], type.encode(type.fromObject(withTextLongs(value))).finish()),
      (value) => readJson(stringifyJson(value)),
    ]
  }
  const convert = await createConverter('JsonConverter', { 'replace.null.with.default': 'false' })
  for (const name of ['bank-mixed', 'mysql-crash-separate-371']) {
    const known = new Map()
    const records = loadScenario(name).records.filter(({ value }, at) => value && (at < 20 || at % 11 === 0))
    const compare = async () => {
      for (const { topic, value: text } of records) {
        const { schema, value } = convert(text)
        const record = { key: null, keySchema: null, valueSchema: null, headers: [], origin: { topic } }
        // The digest is of the values, in which proto3 has zeros for nulls.
        const markOf = (value) => ({
          ...readMark(new IndexedRecord().adopt({ ...record, value }), { 'transaction.topic': topic }),
          digest: 0n,
        })
        if (!known.has(schema)) known.set(schema, await formats(schema))
        for (const through of known.get(schema)) assert.deepEqual(markOf((await through(value)).value), markOf(value))
      }
    }
    await t.resolves(compare(), name)
  }
})
