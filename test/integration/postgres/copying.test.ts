// What is copied from a record's bytes into a line of COPY text, against the general way and against Postgres itself.
import assert from 'node:assert/strict'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { from as copyFrom } from 'pg-copy-streams'
import t from 'tap'
import { Decimal } from '../../../sdk/index.ts'
import { seededRandom } from '../../support/model-source.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { createConverter } from '../../unit/converters/create.ts'
import { cellFor, copied, FIELDS, FORMATS, slotMaker } from '../../unit/wire/columns.ts'
import { times } from '../../unit/wire/values.ts'

const COLUMNS = [
  ...['int2', 'int8', 'numeric', 'numeric(30,2)', 'numeric(30,-1)', 'float4', 'float8', 'bool', 'bytea', 'uuid'],
  ...['text', 'varchar', 'varchar(8)', 'bpchar(8)', 'json', 'jsonb', 'date', 'time'],
  ...['timestamp', 'timestamp(0)', 'timestamp(3)', 'timestamptz', 'timestamptz(0)', 'timestamptz(3)'],
]
const RULES = [{}, { isKey: true }, { connector: null }, { stripsNul: true }, { wallClockZone: 'Asia/Kolkata' }]

/** Text that a copier may take for its own kind. */
const ODD_TEXTS = [
  ...['', '\\N', '\\.', 'a\0b', '"\\u0000"', '12345678 ', 'éééééééé', '-', 'abc', 'now', '1.50'],
  ...['T24:00:00Z', 'T00:00:00.Z', 'T00:00:00.1234567Z', 'T00:00:00.1234560Z', 'T00:00:00+01:00', 'T00:00:00'].map(
    (time) => `2024-02-29${time}`,
  ),
  '0000-01-01T00:00:00Z',
]

t.test('whatever is copied, into any column, the general way writes alike', async (t) => {
  const random = seededRandom(1)
  let count = 0
  for (const [kind, field] of Object.entries(FIELDS)) {
    for (const format of FORMATS) {
      const slotOf = await slotMaker(random, format, field)
      const values = [...times(40, () => field.make(random)), ...(field.type === 'string' ? ODD_TEXTS : [])]
      const { schema } = slotOf(values[0])
      const cells = COLUMNS.flatMap((column) => RULES.map((rules) => [column, rules, cellFor(schema, column, rules)]))
      for (const value of values) {
        const slot = slotOf(value)
        for (const [column, rules, cell] of cells) {
          const text = copied(cell, slot)
          if (text === undefined) continue
          count++
          const label = `${kind} from ${format} into ${column} with ${JSON.stringify(rules)}: ${JSON.stringify(text)}`
          const written = cell.write(slot.value())
          // A float keeps its record's spelling, where that cannot split a key.
          if (column === 'float8' && !rules.isKey) assert.equal(Number(text), Number(written), label)
          else assert.equal(text, written, label)
        }
      }
    }
  }
  t.ok(count > 20_000, `${count} values were copied`)
})

t.test('half of a surrogate pair is refused, and not stored as another character', async (t) => {
  const { indexed } = await createConverter('JsonConverter', { 'schemas.enable': 'false' })
  const write = (json, options?) => {
    const [slot, cell] = [indexed(Buffer.from(json), 0, json.length, 'topic', []), cellFor(null, 'text', options)]
    return copied(cell, slot) ?? cell.write(slot.value())
  }
  for (const json of ['"a\\ud83d"', '"\\ude00\\ud83d"']) t.throws(() => write(json), /half of a surrogate pair/)
  t.equal(write('"\\ud83d\\ude00\\t"'), '😀\\t')
  t.equal(Buffer.from(write('"a\\ud83d"', { coercesValues: true })).toString(), 'a\ufffd')
})

const sinceEpoch = (type, unit) => `${type} 'epoch' + (raw || ' ${unit}')::interval`

/** The field, its column, and how Postgres gets the same value from the plainest text of what the source had. */
const STORED = [
  ['int16', 'int2', 'raw::int2'],
  ['int64', 'int8', 'raw::int8'],
  ['int64', 'numeric(30,2)', 'raw::numeric'],
  ['double', 'float8', 'raw::float8'],
  ['boolean', 'bool', 'raw::bool'],
  ['text', 'text', 'raw'],
  ['text', 'varchar(8)', 'raw'],
  ['json', 'json', 'raw'],
  ['json', 'jsonb', 'raw::jsonb'],
  ['uuid', 'uuid', 'raw::uuid'],
  ['zoned', 'timestamptz', 'raw::timestamptz'],
  ['zoned', 'timestamptz(3)', 'raw::timestamptz'],
  ['date', 'date', "date 'epoch' + raw::int"],
  ['millis', 'timestamp(3)', sinceEpoch('timestamp', 'ms')],
  ['micros', 'timestamp', sinceEpoch('timestamp', 'us')],
  ['instantMillis', 'timestamp', sinceEpoch('timestamp', 'ms')],
  ['instantMicros', 'timestamptz', sinceEpoch('timestamptz', 'us')],
  ['scale0', 'int8', 'raw::numeric'],
  ['scale2', 'numeric(30,2)', 'raw::numeric * 0.01'],
  ['scale15', 'numeric', "(raw || 'e-15')::numeric"],
]

t.test('Postgres reads what is copied as the value that the source had', async (t) => {
  const client = await (await freshDatabase(t)).connect()
  await client.query("SET TimeZone = 'Asia/Kolkata'")
  const random = seededRandom(2)
  for (const [kind, column, expected] of STORED) {
    const [lines, raws] = [[], []]
    for (const format of FORMATS) {
      const slotOf = await slotMaker(random, format, FIELDS[kind])
      let cell
      for (const value of times(200, () => FIELDS[kind].make(random))) {
        const slot = slotOf(value)
        const text = copied((cell ??= cellFor(slot.schema, column)), slot)
        if (text === undefined) continue
        raws.push(String(value instanceof Decimal ? value.unscaled : value))
        lines.push(`${raws.length}\t${text}\n`)
      }
    }
    await client.query(`DROP TABLE IF EXISTS copied; CREATE TEMP TABLE copied (place int, stored ${column})`)
    await pipeline(Readable.from([lines.join('')]), client.query(copyFrom('COPY copied FROM STDIN')))
    const { rows } = await client.query(
      `SELECT raw, stored::text FROM unnest($1::text[]) WITH ORDINALITY AS source (raw, place) LEFT JOIN copied USING (place)
      WHERE stored${column === 'json' ? '::text' : ''} IS DISTINCT FROM ${expected}`,
      [raws],
    )
    t.strictSame(rows, [], `${kind} into ${column}`)
    t.ok(lines.length > 80, `${lines.length} were copied`)
  }
})
