// The search encoder copies from slots what it would write for the same record as objects.
import assert from 'node:assert/strict'
import t from 'tap'
import sinks from '../../../connectors/search/index.ts'
import { IndexedRecord, NULL_SLOT, Output, readableJson, Slot, writeReadableJson } from '../../../sdk/index.ts'
import { loadScenario, scenarioNames } from '../../support/fixtures.ts'
import { seededRandom } from '../../support/model-source.ts'
import { createConverter } from '../converters/create.ts'
import { FIELDS, FORMATS, slotMaker } from './columns.ts'
import { REFUSED, refusing } from './slots.ts'
import { STREAMS } from './streams.ts'
import { times } from './values.ts'

const SETTINGS = [
  {},
  { 'write.method': 'upsert', 'id.fields': 'id' },
  { 'routing.field': 'a' },
  { 'write.method': 'data_stream', 'data.stream.timestamp.field': 'b,a' },
]

function encoderFor(settings) {
  const rawConfig = { 'connection.url': 'search:9200', ...settings }
  return sinks[0].encoder(sinks[0].config.parse(rawConfig), () => null, {
    connector: 'c',
    transactionFormat: null,
    rawConfig,
  })
}

const encoders = await Promise.all(SETTINGS.map(encoderFor))

function recordOf(key: Slot, value: Slot) {
  const place = { topic: 'orders', origin: { topic: 'orders', partition: 0 }, timestamp: 5 }
  return Object.assign(new IndexedRecord(), place, { key, keySchema: key.schema, value, valueSchema: value.schema })
}

/** Gives how many entries were compared. */
function compare(record: IndexedRecord) {
  const outcome = (encode) => {
    try {
      return encode()
    } catch (error) {
      assert.match(error.name, /^(BadRecord|Fatal)Error$/, error)
      return error.message
    }
  }
  const copied = encoders.map(({ indexed }) =>
    outcome(() => {
      const output = new Output()
      indexed(record, output)
      return output.build()
    }),
  )
  assert.deepEqual(
    copied,
    encoders.map((encode) => outcome(() => [encode(record.build()) ?? []].flat())),
  )
  return copied.filter(Array.isArray).flat().length
}

function written(slot: Slot) {
  const output = new Output()
  writeReadableJson(slot, slot.schema, output)
  return output.bytes.toString('utf8', 0, output.at)
}

t.test('each kind of value is copied as the text that it is built to', async (t) => {
  const random = seededRandom(3)
  const fractions = ['0.0', '100.0', '10.50', '-0.05', '0.000001', '0.0000001', '0.10000000', '123456789012.34', '1200']
  for (const [kind, field] of Object.entries(FIELDS)) {
    for (const format of FORMATS) {
      const slotOf = await slotMaker(random, format, field)
      const spelled =
        format !== 'Avro' && /float|double/.test(kind) ? fractions.map((text) => ({ toString: () => text })) : []
      const pairs = [...times(150, () => field.make(random)), ...spelled].map((value) => {
        const slot = slotOf(value)
        return [written(slot), readableJson(slot.value(), slot.schema)]
      })
      t.strictSame(
        pairs.filter(([copied, built]) => copied !== built),
        [],
        `${kind} from ${format}`,
      )
    }
  }
})

for (const [format, make] of Object.entries(STREAMS)) {
  t.test(`plain records in ${format}`, async (t) => {
    let count = 0
    for (let seed = 1; seed <= 40; seed++) {
      const stream = make(seededRandom(seed))
      const [index, key] = [await stream.open(), new Slot(null)]
      for (const bytes of times(12, () => stream.write())) {
        const value = refusing(() => index(bytes, 0, bytes.length)) as Slot
        if ((value as unknown) === REFUSED) continue
        assert.equal(written(value), readableJson(value.value(), value.schema))
        count += compare(recordOf(key.set(count % 3 === 0 ? null : 'k'), value))
      }
    }
    t.ok(count > 800, `${count} entries`)
  })
}

t.test('recorded change events', async (t) => {
  let count = 0
  for (const name of scenarioNames()) {
    const config = { 'schemas.enable': String(!name.includes('schemaless')) }
    const converters = [await createConverter('JsonConverter', config), await createConverter('JsonConverter', config)]
    for (const { key, value } of loadScenario(name).records.slice(0, 30)) {
      const [keySlot, valueSlot] = [key, value].map((text, at) =>
        text ? converters[at].indexed(Buffer.from(text), 0, Buffer.byteLength(text), name, []) : NULL_SLOT,
      )
      count += compare(recordOf(keySlot, valueSlot))
    }
  }
  t.ok(count > 300, `${count} entries`)
})

t.test('a row that loses or renames a column, and a key that is half of a character', async (t) => {
  const { indexed } = await createConverter('JsonConverter', { 'schemas.enable': 'false' })
  const [plain, , , stream] = encoders
  for (const [encoder, key, row, document] of [
    [plain, 'k', '{"a":"__debezium_unavailable_value","b":1}', '{"b":1}'],
    [plain, 'k', '{"a":["__debezium_unavailable_value"],"b":[ 1 ]}', '{"b":[1]}'],
    [plain, 'k', '{"_id":"k","_source":1}', '{"_source_":1}'],
    [plain, '\ud800', '{"é":"\\u00e9\\/"}', '{"é":"é/"}'],
    [stream, 'k', '{"c":1,"@timestamp":2,"a":3}', '{"@timestamp":3,"c":1,"a":3}'],
    [stream, 'k', '{}', '{"@timestamp":5}'],
  ]) {
    const output = new Output()
    const value = indexed(Buffer.from(row), 0, Buffer.byteLength(row), 'orders', [])
    encoder.indexed(recordOf(new Slot(null).set(key), value), output)
    const [entry] = output.build()
    t.equal(entry.data.split('\n')[1], document)
    if (encoder === plain) t.equal(entry.key, key)
  }
})
