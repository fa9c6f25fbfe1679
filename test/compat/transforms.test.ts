import { readFileSync } from 'node:fs'
import t from 'tap'
import { ConfigError, Decimal, isList, isStruct, parseJson } from '../../sdk/index.ts'
import { startPreviewer } from '../support/preview.ts'

const cases = readFileSync(new URL('../fixtures/transforms.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))

/** Integers stay exact and floats count by value. A schema lists its fields, so their order is compared there. */
function comparable(json) {
  if (isList(json)) return json.map(comparable)
  if (isStruct(json)) return Object.fromEntries(Object.entries(json).map(([key, value]) => [key, comparable(value)]))
  if (json instanceof Decimal) return Number(json.toString())
  return typeof json === 'bigint' && Number.isSafeInteger(Number(json)) ? Number(json) : json
}

function parsed({ record, dropped, error }) {
  if (!record) return { dropped, error }
  const envelope = (text) => (text === null ? null : comparable(parseJson(text)))
  const headers = record.headers.map(([name, value]) => [name, envelope(value)])
  return { ...record, key: envelope(record.key), value: envelope(record.value), headers }
}

/** Keys that these releases of Java's ignore, and that older ones obeyed. Here each is as its successor. */
const SUCCESSORS = {
  blacklist: (value) => ({ 'transforms.t1.exclude': value }),
  'drop.tombstones': () => ({}),
  'delete.handling.mode': (value) => ({ 'transforms.t1.delete.tombstone.handling.mode': value }),
}

function split(config) {
  const older = Object.keys(SUCCESSORS).filter((key) => `transforms.t1.${key}` in config)
  const without = Object.fromEntries(Object.entries(config).filter(([key]) => !older.includes(key.slice(14))))
  const successors = older.map((key) => SUCCESSORS[key](config[`transforms.t1.${key}`]))
  return { without, renamed: older.length > 0 && Object.assign({}, without, ...successors) }
}

t.test('converters, transforms and predicates give what Java gave', async (t) => {
  const preview = await startPreviewer(t)

  t.equal(cases.length, 443, 'every recorded case is here')

  for (const { name, config, record, expect } of cases) {
    const run = (config) =>
      preview({ config, records: [record] }).catch((error) => {
        if (error instanceof ConfigError) return [{ error: 'config', message: error.message }]
        throw error
      })
    const { without, renamed } = split(config)
    const [result] = await run(without)
    if (renamed) {
      t.strictSame(await run(config), await run(renamed), `${name}: the older keys are obeyed`)
      t.notSame(await run(config), [result])
    }
    t.strictSame(parsed(result), parsed(expect), name, { reason: result.message })
  }
})
