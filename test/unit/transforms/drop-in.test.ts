import t from 'tap'
import { parseJson, stringifyJson, WHOLE_DOCUMENT } from '../../../sdk/index.ts'
import { toEnvelope } from '../../../sdk/json/envelope.ts'
import { tryTransform } from '../../../sdk/testing/index.ts'
import definitions from '../../../transforms/index.ts'
import { recordedChanges } from '../../support/recorded-changes.ts'
import { createConverter } from '../converters/create.ts'

const smt = (name: string, config = {}) =>
  tryTransform(
    definitions.find((one) => [one.name, ...(one.aliases ?? [])].some((each) => each.endsWith(`.${name}`))),
    config,
  )
const typed = (type, traits = {}) => ({ type, optional: true, ...traits })
const struct = (fields, traits = {}) =>
  typed('struct', { fields: Object.entries(fields).map(([name, schema]) => ({ name, schema })), ...traits })
const shown = (record) => (record === null ? 'dropped' : stringifyJson(record.value))

function events(row) {
  const source = struct({ table: typed('string') })
  const valueSchema = struct({ before: row, after: row, source, op: typed('string') }, { name: 't.Envelope' })
  return (op, before, after) => ({ valueSchema, value: { before, after, source: { table: 't' }, op } })
}

t.test('deletes and tombstones follow the keys of every release of Debezium', async (t) => {
  const event = events(struct({ id: typed('int32') }))
  const rewritten = '{"id":2,"__deleted":"true"}'
  for (const [name, config, ofDelete, ofTombstone] of [
    ['ExtractNewRecordState', {}, 'null', 'dropped'],
    ['ExtractNewRecordState', { 'delete.handling.mode': 'rewrite' }, rewritten, 'dropped'],
    ['ExtractNewRecordState', { 'delete.handling.mode': 'Rewrite', 'drop.tombstones': 'false' }, rewritten, 'null'],
    ['ExtractNewRecordState', { 'delete.handling.mode': 'drop', 'drop.tombstones': 'true' }, 'dropped', 'dropped'],
    ['ExtractNewRecordState', { 'delete.handling.mode': 'drop', 'drop.tombstones': 'false' }, 'dropped', 'null'],
    ['ExtractNewRecordState', { 'delete.handling.mode': 'none' }, 'null', 'dropped'],
    ['ExtractNewRecordState', { 'drop.tombstones': 'false' }, 'null', 'null'],
    ['ExtractNewRecordState', { 'drop.tombstones': 'true' }, 'dropped', 'dropped'],
    [
      'ExtractNewRecordState',
      { 'drop.tombstones': 'false', 'delete.tombstone.handling.mode': 'drop' },
      'dropped',
      'dropped',
    ],
    ['UnwrapFromEnvelope', {}, 'dropped', 'dropped'],
    ['UnwrapFromEnvelope', { 'drop.deletes': 'false' }, 'null', 'dropped'],
  ]) {
    const apply = await smt(name, config)
    const outcomes = [shown(apply(event('d', { id: 2 }, null))), shown(apply({ value: null }))]
    t.strictSame(outcomes, [ofDelete, ofTombstone], `${name} ${JSON.stringify(config)}`)
  }
  const older = await smt('UnwrapFromEnvelope', { 'add.source.fields': 'table', 'operation.header': 'true' })
  t.match(older(event('c', null, { id: 1 })), {
    value: { id: 1, __table: 't' },
    headers: [{ key: '__debezium-operation', value: 'c' }],
  })
})

t.test("YugabyteDB's columns are unwrapped, and an unchanged one is left out", async (t) => {
  const wrapped = (type) => struct({ value: typed(type), set: typed('boolean') })
  const event = events(struct({ id: wrapped('int32'), v: wrapped('string'), w: wrapped('string') }))
  const set = (value) => ({ value, set: true })
  const key = { key: { id: set(1) }, keySchema: struct({ id: wrapped('int32') }) }
  const apply = await smt('YBExtractNewRecordState', { 'delete.to.tombstone': 'true' })
  const update = { ...key, ...event('u', null, { id: set(1), v: set(null), w: null }) }
  t.strictSame([apply(update).key, apply(update).value], [{ id: 1 }, { id: 1, v: null }])
  t.strictSame(apply(update).valueSchema.fields, struct({ id: typed('int32'), v: typed('string') }).fields)
  t.equal(apply(update).valueSchema, apply(update).valueSchema)
  t.match(apply({ ...key, ...event('d', { id: set(1), v: null, w: null }, null) }), { key: { id: 1 }, value: null })
})

t.test('ExtractNewDocumentState', async (t) => {
  async function extracted(file, config = {}, schemas = 'true') {
    const convert = await createConverter('json.JsonConverter', { 'schemas.enable': schemas })
    const apply = await smt('ExtractNewDocumentState', config)
    return recordedChanges(file).flatMap((raw) => {
      const [key, value] = [raw.key, raw.value].map((text) => convert(text === null ? null : Buffer.from(text)))
      return apply({ key: key.value, keySchema: key.schema, value: value.value, valueSchema: value.schema }) ?? []
    })
  }
  const json = (text) => text && JSON.parse(text.replace(/\d{16,}/g, '"$&"'))
  const envelope = (schema, value) => json(toEnvelope(schema, value))

  t.strictSame(
    (await extracted('mongodb-full')).map((one) => [
      envelope(one.keySchema, one.key),
      envelope(one.valueSchema, one.value),
    ]),
    recordedChanges('mongodb-flattened').map(({ key, value }) => [json(key), json(value)]),
    "gives what Debezium's own gave",
  )
  const options = {
    'flatten.struct': 'true',
    'array.encoding': 'document',
    'add.fields': 'op',
    'delete.handling.mode': 'rewrite',
  }
  const rewritten = await extracted('mongodb-full', {
    ...options,
    'delete.tombstone.handling.mode.rewrite-with-id': 'true',
  })
  t.match(rewritten[0].value, { to_city: 'Oslo', tags__1: 'b', __op: 'r', __deleted: false })
  t.strictSame(rewritten[5].value, { _id: 'k3', __deleted: true, __op: 'd' })
  t.strictSame((await extracted('mongodb-partial', {}, 'false'))[3].value, {
    _id: '65f0aaaaaaaaaaaaaaaaaaa1',
    v: 'blue',
    gone: null,
  })

  const apply = await smt('ExtractNewDocumentState')
  const create = (after) => apply({ key: { id: '1' }, value: { op: 'c', after } })
  t.equal(shown(create('{"l":[{"a":1},null,{"b":"x"}]}')), '{"l":[{"a":1,"b":null},null,{"a":null,"b":"x"}]}')
  t.throws(() => create('{"l":[1,"x"]}'), /array\.encoding=document/)
})

t.test('with clear.lost.fields a document is whole, or tells every column that it changes', async (t) => {
  const extract = async (value, more = {}) =>
    (await smt('ExtractNewDocumentState', { 'clear.lost.fields': 'true', ...more }))({ key: { id: '1' }, value })
  const flat = { 'flatten.struct': 'true' }
  const update = (updateDescription) => ({ op: 'u', after: null, updateDescription })
  t.ok((await extract({ op: 'u', after: '{"a":{"b":1}}' }, flat)).valueSchema.parameters[WHOLE_DOCUMENT])
  const partial = await extract(update({ updatedFields: '{"a":1}', removedFields: ['b'] }))
  t.strictSame([shown(partial), partial.valueSchema.parameters], ['{"_id":1,"a":1,"b":null}', undefined])
  await t.rejects(extract(update({ removedFields: ['a.b'] })), { hint: /post_image/ })
  await t.rejects(extract(update({ truncatedArrays: [{ field: 'l', size: 1n }] })), { hint: /post_image/ })
  await t.rejects(extract(update({ removedFields: ['a'] }), flat), { hint: /post_image/ })
})

t.test('a truncate is dropped as in Java, or is a bad record', async (t) => {
  const truncate = events(struct({ id: typed('int32') }))('t', null, null)
  t.equal((await smt('ExtractNewRecordState'))(truncate), null)
  for (const name of ['ExtractNewRecordState', 'UnwrapFromEnvelope', 'YBExtractNewRecordState']) {
    const apply = await smt(name, { 'drop.truncates': 'false' })
    t.throws(() => apply(truncate), { name: 'BadRecordError', hint: /drop\.truncates=true/ })
  }
})

t.test('ExtractTopic and TombstoneHandler, under the keys of Aiven and of Confluent', async (t) => {
  const value = parseJson('{"to":"orders","n":7,"blank":" ","inner":{}}')
  const route = async (config) => (await smt('ExtractTopic$Value', config))({ topic: 'in', value }).topic
  t.equal(await route({ 'field.name': 'to' }), 'orders')
  t.equal(await route({ field: 'n' }), '7')
  t.equal(await route({ field: 'absent', 'skip.missing.or.null': 'true' }), 'in')
  await t.rejects(route({ field: 'blank' }), /names no topic/)
  await t.rejects(route({ field: 'inner' }), /it is a struct/)
  await t.rejects(route({ field: '$.to', 'field.format': 'JSON_PATH' }), /field\.format.*Flatten/)
  t.equal((await smt('ExtractTopic$Key'))({ key: 'k' }).topic, 'k')

  for (const behavior of ['ignore', 'drop_silent']) {
    const apply = await smt('TombstoneHandler', { behavior })
    t.strictSame([shown(apply({ value: null })), shown(apply({ value: 'x' }))], ['dropped', '"x"'])
  }
  const fail = await smt('TombstoneHandler', { behavior: 'fail' })
  t.throws(() => fail({ value: null }), /tombstone/)
})
