import t from 'tap'
import { isStruct, parseJson, stringifyJson } from '../../../sdk/index.ts'
import { loadScenario, mergedByTimestamp, scenarioNames } from '../../support/fixtures.ts'
import type { RecordedRecord, Scenario } from '../../support/fixtures.ts'
import type { Written } from '../../support/model-source.ts'
import { sized } from '../../support/sizes.ts'
import { Driver } from './driver.ts'
import type { Applied } from './driver.ts'

type Row = Record<string, unknown>
type Change = { op?: string; before: Row | null; after: Row | null; source: { table: string; snapshot: unknown } }

const SEEDS = sized(2, 4)

function convert({ topic, partition, timestamp, key, value, headers }: RecordedRecord): Written {
  const read = (text: string | null) => {
    if (text === null) return null
    const payloadAt = text.startsWith('{"schema":') ? text.indexOf('},"payload":') : -1
    return parseJson(payloadAt < 0 ? text : text.slice(payloadAt + 12, -1))
  }
  const converted = headers.map(([name, text]) => ({ key: name, value: text, schema: null }))
  return { topic, partition, timestamp, key: read(key), value: read(value), headers: converted }
}

/** The target, in memory. It refuses a change that is doubled, or whose row was lost. */
class Target {
  readonly tables = new Map<string, Map<string, Row[]>>()
  readonly #isStrict: boolean

  constructor(isStrict: boolean) {
    this.#isStrict = isStrict
  }

  rows(table: string) {
    return [...(this.tables.get(table)?.values() ?? [])].flat()
  }

  apply({ value, key }: Written) {
    const { op, before, after, source } = value as unknown as Change
    if (op === undefined || op === 'm') return
    const table = this.tables.get(source.table) ?? new Map<string, Row[]>()
    this.tables.set(source.table, table)
    if (op === 't') return table.clear()
    const isKeyless = key === null || ['audit_log', 'sightings'].includes(source.table)
    const keyOf = (row: Row) =>
      isKeyless ? stringifyJson(row as never) : isStruct(key) && !('id' in row) ? stringifyJson(key) : String(row.id)
    if (op === 'u' || op === 'd') {
      const removed = table.get(keyOf((isKeyless || op === 'd' ? before : after)!))?.pop()
      if (!removed && this.#isStrict) throw new Error(`A change to ${source.table} finds no row`)
    }
    if (!after) return
    const copies = table.get(keyOf(after)) ?? []
    if (!isKeyless && copies.length > 0 && this.#isStrict) throw new Error(`A row of ${source.table} is inserted twice`)
    table.set(keyOf(after), isKeyless ? [...copies, after] : [after])
  }

  /** Money is neither made nor lost, and each account agrees with its entries. */
  get isBalanced() {
    const moved = new Map<unknown, bigint>()
    for (const { account_id, amount } of this.rows('entries')) {
      moved.set(account_id, (moved.get(account_id) ?? 0n) + (amount as bigint))
    }
    const accounts = this.rows('accounts') as { id: bigint; opening: bigint; balance: bigint }[]
    return (
      accounts.every(({ id, opening, balance }) => balance === opening + (moved.get(id) ?? 0n)) &&
      this.rows('entries').length === 2 * this.rows('transfers').length
    )
  }
}

/** The whole-number columns tell every row from its other versions. Other types are the sinks' business. */
function differences({ expected }: Scenario, target: Target) {
  return Object.entries(expected).flatMap(([table, { columns, rows }]) => {
    const actual = target.rows(table)
    const compared = columns.filter(
      (column, index) =>
        actual.some((row) => typeof row[column] === 'bigint') && rows.every((row) => /^-?\d+$/.test(row[index] ?? '0')),
    )
    const ours = actual.map((row) => compared.map((column) => String(row[column] ?? null)).join()).sort()
    const theirs = rows.map((row) => compared.map((column) => String(row[columns.indexOf(column)])).join()).sort()
    return ours.join('\n') === theirs.join('\n')
      ? []
      : [`${table} has ${ours.length} rows, the source ${theirs.length}`]
  })
}

function problems(scenario: Scenario, applied: readonly Applied[]) {
  const isIncremental = scenario.name === 'incremental-snapshot'
  const target = new Target(!isIncremental)
  const ids = applied.flatMap(({ id }) => id ?? [])
  const found = ids.length === new Set(ids).size ? [] : ['a transaction is applied twice']
  for (const { id, records } of applied) {
    for (const record of records) target.apply(record)
    if (id !== null && !isIncremental && !target.isBalanced) found.push(`the books are off after ${id}`)
    const halves = records.flatMap(({ headers }, index) =>
      headers.some(({ key }) => key.endsWith('newkey')) ? index : [],
    )
    if (!halves.every((index) => records[index + 1]?.headers.some(({ key }) => key.endsWith('oldkey')))) {
      found.push(`a key change in ${id} is split`)
    }
  }
  return [...found.slice(0, 3), ...differences(scenario, target)]
}

function driverFor({ source }: Scenario, seed: number) {
  const topic = `${source.config['topic.prefix']}.${source.layout === 'separate' ? 'transaction' : 'all'}`
  const needsParents = ({ value }: Written) => (value as unknown as Change | null)?.source?.table === 'entries'
  return new Driver({ partitions: source.partitions, config: { 'transaction.topic': topic }, needsParents, seed })
}

for (const name of scenarioNames()) {
  const scenario = loadScenario(name)
  if (scenario.source.reproducible === false) continue

  await t.test(name, async (t) => {
    const records = mergedByTimestamp(scenario.records).map(convert)
    const check = (driver: Driver, how: string) =>
      t.strictSame(
        { problems: problems(scenario, driver.applied), waitingFor: driver.waitingFor, lag: driver.lag },
        { problems: [], waitingFor: undefined, lag: 0 },
        how,
      )

    check(driverFor(scenario, 0).produce(records).settle(), 'as a backlog')
    check(driverFor(scenario, 0).produce(records).settle({ onlyNeeded: true }).settle(), 'with full buffers')

    for (let seed = 1; seed <= SEEDS; seed++) {
      const driver = driverFor(scenario, seed)
      if (seed % 2 === 0) {
        driver.produce(records).churn(records.length / 4)
      } else {
        for (const rest = [...records]; rest.length > 0;) {
          driver.produce(rest.splice(0, 1 + driver.random.below(40))).churn(8, { msPerStep: 5 })
        }
      }
      check(driver.settle(), `in random order, with spills and restarts, seed ${seed}`)
      t.strictSame([driver.sequencer.heldBytes(), driver.livePieces], [0, 0], 'nothing stays held')
    }
  })
}

await t.test('an outdated source that restarts inside a COPY', async (t) => {
  const scenario = loadScenario('crash-copy-mixed-360')
  const records = mergedByTimestamp(scenario.records).map(convert)
  const driver = driverFor(scenario, 0).produce(records)
  const message = /inside a COPY into public\.entries in transaction 1403/
  t.throws(() => driver.settle(), { message, hint: /Upgrade Debezium.*snapshot of public\.entries/ })
  t.notOk(driver.applied.some(({ id }) => id === '1403'))
  driver.restart({ 'transaction.force': '1403' })
  t.equal(driver.settle().lag, 0)
})
