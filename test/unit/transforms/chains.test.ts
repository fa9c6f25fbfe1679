// Transforms keep slots from record to record, and share them with the converter. Nothing of one record may show in the next.
import assert from 'node:assert/strict'
import t from 'tap'
import { jsonConverter } from '../../../converters/json/converter.ts'
import { seededRandom } from '../../../dev/bench/streams/random.ts'
import { IndexedRecord, NULL_SLOT, Slot } from '../../../sdk/index.ts'
import definitions from '../../../transforms/index.ts'

const create = (definition, config, role?) => definition.create(definition.config.parse(config), role)
const plugin = ([name, config]) =>
  create(
    definitions.find((definition) => definition.name.endsWith(`.${name}`)),
    config,
  )

const NAMES = ['a', 'b', 'c', 'd']
const SCALARS = {
  string: ['', 'x', '12', 'é"\n', 'topic'],
  int32: [0, -7, 2 ** 31 - 1],
  int64: [1, -5, 1_700_000_000_000],
  double: [0.5, -3, 1e21],
  boolean: [true, false],
  bytes: ['', 'AQID'],
}

function randomScenario(seed: number) {
  const below = seededRandom(seed)
  const random = () => below(1000) / 1000
  const pick = (items) => items[below(items.length)]
  const maybe = (chance: number, traits) => (random() < chance ? traits : {})

  function payload(schema, mayBeNull = true) {
    if (schema.optional && mayBeNull && random() < 0.3) return null
    if (schema.type === 'array') return [payload(schema.items)]
    if (schema.type !== 'struct') return pick(SCALARS[schema.type])
    const given = schema.fields.filter((field) => !field.optional || random() < 0.9)
    if (random() < 0.2) given.reverse()
    return Object.fromEntries(given.map((field) => [field.field, payload(field)]))
  }
  const struct = (depth: number) => ({
    type: 'struct',
    fields: NAMES.map((field) => ({ field, ...member(depth + 1, field === 'a') })),
  })
  function member(depth: number, nests: boolean) {
    const type = pick([...Object.keys(SCALARS), 'string', 'int64', 'array'])
    const bare = nests && depth < 3 ? struct(depth) : { type, ...(type === 'array' && { items: { type: 'int32' } }) }
    const schema = { ...bare, optional: random() < 0.6 }
    return { ...schema, ...maybe(0.3, { default: payload(schema, false) }) }
  }
  function envelope() {
    const row = { ...struct(0), optional: true, name: 't.Value' }
    const [source, transaction] = [[{ field: 'table', type: 'string' }], [{ field: 'id', type: 'string' }]]
    const fields = [
      { field: 'before', ...row },
      { field: 'after', ...row },
      { field: 'source', type: 'struct', fields: source },
      { field: 'transaction', type: 'struct', optional: true, fields: transaction },
      { field: 'op', type: 'string' },
    ]
    return { type: 'struct', name: 't.Envelope', fields }
  }

  const path = () => pick(['', '', 'a.', 'a.a.']) + pick(NAMES)
  const leaf = () => pick(['', 'a.', 'a.a.']) + pick(NAMES.slice(1))
  const defaults = () => ({ 'replace.null.with.default': pick(['true', 'false']) })
  const onSide = (name: string, config) => [
    `${name}$${pick(['Key', 'Value', 'Value'])}`,
    { 'field.syntax.version': 'V2', ...defaults(), ...config },
  ]
  const unwrap = () => [
    'ExtractNewRecordState',
    {
      ...defaults(),
      'delete.tombstone.handling.mode': pick(['tombstone', 'drop', 'rewrite', 'rewrite-with-tombstone']),
      ...maybe(0.5, { 'add.fields': 'op,table,id' }),
      ...maybe(0.3, { 'add.headers': 'op,id' }),
      ...maybe(0.1, { 'route.by.field': 'b' }),
    },
  ]
  const transforms = [
    () => onSide('Cast', { spec: `${leaf()}:${pick(['string', 'string', 'boolean', 'float64'])}` }),
    () => onSide('ExtractField', { field: pick(['a', 'a', 'a.a', path()]) }),
    () => onSide('Flatten', {}),
    () => onSide('HeaderFrom', { fields: path(), headers: 'h', operation: pick(['move', 'copy']) }),
    () => onSide('HoistField', { field: pick(['a', 'a.a']) }),
    () => onSide('InsertField', { [pick(['topic.field', 'offset.field'])]: pick(['n', 'a.n', 'a.m.n', 'm.n!']) }),
    () => onSide('InsertField', { 'timestamp.field': pick(['t', 'a.t!']), 'partition.field': 'a.a.p' }),
    () => onSide('MaskField', { fields: leaf() }),
    () => onSide('ReplaceField', { exclude: leaf(), renames: pick(['b:c,c:b', 'a.b:e', 'd:e']) }),
    () => onSide('ReplaceField', { include: `${path()},op` }),
    () => onSide('SetSchemaMetadata', { 'schema.name': 'renamed' }),
    () => onSide('TimestampConverter', { field: leaf(), 'target.type': 'Timestamp' }),
    () => ['ValueToKey', { fields: `a,${leaf()}`, 'field.syntax.version': 'V2', ...defaults() }],
    () => ['ByLogicalTableRouter', { 'topic.regex': 'one|two', 'topic.replacement': 'all' }],
    () => ['RegexRouter', { regex: 'o(.*)', replacement: '$1' }],
    () => ['TimestampRouter', { 'timestamp.format': pick(['ss', 'ss.SSS']) }],
    () => ['ExtractTopic$Value', { field: 'b', 'skip.missing.or.null': 'true' }],
    () => ['Filter', {}],
  ]
  const predicates = [
    ['RecordIsTombstone', {}],
    ['TopicNameMatches', { pattern: 'one' }],
    ['HasHeaderKey', { name: 'h' }],
  ]
  function step() {
    const transform = pick(transforms)()
    const isGuarded = transform[0] === 'Filter' || random() < 0.25
    return { transform, predicate: isGuarded ? pick(predicates) : null, negate: random() < 0.5 }
  }

  function scenario() {
    const [hasSchemas, isChange] = [random() < 0.8, random() < 0.4]
    const [keys, values] = [[struct(0)], [0, 1].map(() => (isChange ? envelope() : { ...struct(0), optional: true }))]
    const bytesOf = (schema) => {
      const json = hasSchemas ? { schema, payload: payload(schema) } : payload(schema)
      return random() < 0.05 ? null : Buffer.from(JSON.stringify(json))
    }
    const records = Array.from({ length: 20 }, (_, index) => ({
      topic: pick(['one', 'two']),
      offset: BigInt(index),
      timestamp: random() < 0.05 ? null : below(3000),
      key: bytesOf(pick(keys)),
      value: bytesOf(pick(values)),
    }))
    const steps = Array.from({ length: pick([1, 2, 3, 4]) }, step)
    if (isChange) steps.splice(pick([0, 0, 1]), 0, { transform: unwrap(), predicate: null, negate: false })
    return { converter: { 'schemas.enable': String(hasSchemas), ...defaults() }, steps, records }
  }
  return scenario()
}

const chainOf = (steps) =>
  steps.map(({ transform, predicate, negate }) => ({
    apply: plugin(transform),
    holds: predicate && plugin(predicate),
    negate,
  }))

const converters = (config) => ['key', 'value'].map((role) => create(jsonConverter, config, role))

/** With transforms that have seen no other record. */
function onObjects(readers, steps, { key, value, ...place }) {
  const [keyed, valued] = readers.map((convert, index) => convert([key, value][index], place.topic, []))
  let record = { ...place, partition: 0, origin: { topic: '', partition: 0 }, headers: [] }
  Object.assign(record, { key: keyed.value, keySchema: keyed.schema, value: valued.value, valueSchema: valued.schema })
  for (const { apply, holds, negate } of chainOf(steps)) {
    if (record && (!holds || holds(record) !== negate)) record = apply(record)
  }
  return record
}

/** As the runtime does it: one record object, and the same plugins throughout. */
function onSlots({ converter, steps }) {
  const [record, chain, [keys, values]] = [new IndexedRecord(), chainOf(steps), converters(converter)]
  return ({ topic, offset, timestamp, key, value }) => {
    const index = (convert, bytes) => (bytes ? convert.indexed(bytes, 0, bytes.length, topic, []) : NULL_SLOT)
    Object.assign(record, { topic, timestamp, place: { offset }, headers: [] })
    Object.assign(record, { key: index(keys, key), value: index(values, value) })
    Object.assign(record, { keySchema: record.key.schema, valueSchema: record.value.schema })
    const isKept = chain.every(
      ({ apply, holds, negate }) => (holds && holds.indexed(record) === negate) || apply.indexed(record),
    )
    return isKept ? record : null
  }
}

/** An encoder reads each field's own slot. `undefined` is what a field of a null struct must be. */
function checkFields(slot: Slot, schema, expected) {
  assert.equal(slot.isAbsent, expected === undefined)
  assert.deepEqual(slot.value(), expected ?? null)
  for (const field of schema?.fields ?? []) checkFields(slot.field(field.name), field.schema, expected?.[field.name])
}

function outcomeOf(run) {
  try {
    return run()
  } catch (error) {
    if (error.name !== 'BadRecordError') throw error
    return error.message
  }
}

t.test('a chain gives on reused slots what it gives on fresh objects', async (t) => {
  const counts = { kept: 0, dropped: 0, bad: 0 }
  for (let seed = 1; seed <= 200; seed++) {
    const scenario = randomScenario(seed)
    const [run, readers] = [onSlots(scenario), converters(scenario.converter)]
    try {
      for (const given of scenario.records) {
        const [expected, found] = [
          outcomeOf(() => onObjects(readers, scenario.steps, given)),
          outcomeOf(() => run(given)),
        ]
        assert.deepEqual(found instanceof IndexedRecord ? found.build() : found, expected)
        counts[found instanceof IndexedRecord ? 'kept' : found === null ? 'dropped' : 'bad']++
        if (!(found instanceof IndexedRecord)) continue
        checkFields(found.key, found.keySchema, expected.key)
        checkFields(found.value, found.valueSchema, expected.value)
      }
    } catch (error) {
      t.error(error, `seed ${seed}: ${JSON.stringify(scenario.steps)}`)
      return
    }
  }
  t.ok(counts.kept > counts.dropped + counts.bad && counts.dropped > 0 && counts.bad > 0, JSON.stringify(counts))
})

t.test('transforms that only move fields build no value, and make no slot after the first record', async (t) => {
  const fields = [
    { field: 'id', type: 'int64' },
    { field: 'note', type: 'string', optional: true, default: 'none' },
    { field: 'to', type: 'struct', optional: true, fields: [{ field: 'city', type: 'string' }] },
  ]
  const after = { field: 'after', type: 'struct', optional: true, fields }
  const schema = { type: 'struct', name: 't.Envelope', fields: [after, { field: 'op', type: 'string' }] }
  const transforms = [
    ['ExtractNewRecordState', { 'add.fields': 'op' }],
    ['ReplaceField$Value', { renames: '__op:op' }],
    ['ValueToKey', { fields: 'id' }],
    ['ByLogicalTableRouter', { 'topic.regex': '.*', 'topic.replacement': 'all' }],
    ['HoistField$Value', { field: 'row' }],
    ['ExtractField$Value', { field: 'row' }],
    ['InsertField$Value', { 'topic.field': 'topic' }],
    ['Flatten$Value', {}],
    ['RegexRouter', { regex: 'a(.*)', replacement: '$1' }],
  ]
  const run = onSlots({ converter: {}, steps: transforms.map((transform) => ({ transform })) })
  const send = (id: number) => {
    const payload = { after: { id, note: `n${id}`, to: { city: 'Oslo' } }, op: 'c' }
    return run({
      topic: 't',
      offset: 0n,
      timestamp: 0,
      key: null,
      value: Buffer.from(JSON.stringify({ schema, payload })),
    })
  }
  send(1)
  const { key, value } = send(2)
  const built = t.capture(Slot.prototype, 'value', Slot.prototype.value)
  const record = send(3)
  t.equal(built().length, 0)
  t.ok(record.key === key && record.value === value)
  t.strictSame(record.value.value(), { id: 3n, note: 'n3', 'to.city': 'Oslo', op: 'c', topic: 'all' })
})
