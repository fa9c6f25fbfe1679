// A sink into memory for each of the kit's checks of change events. It is sound unless it is given a flaw.
import t from 'tap'
import * as sdk from '../../../sdk/index.ts'
import { changeChecks } from '../../../sdk/testing/index.ts'

const config = sdk.defineConfig({ ...sdk.changeSettings, 'key.field': sdk.string({ doc: 'The key.', default: 'id' }) })

function memoryDriver(flaw?: string) {
  const [tables, notebook] = [new Map(), new sdk.MemoryNotebook()]
  const placeOf = ({ server, namespace, table }) =>
    [flaw !== 'merges sources' && server, flaw !== 'merges schemas' && namespace, table].join('.')
  const rowsAt = (place) => tables.get(place) ?? tables.set(place, new Map()).get(place)

  const encoder = (settings) => (record) =>
    (sdk.readChanges(record) ?? []).flatMap((change) => {
      const { operation, after, before, formerKey } = change
      if (operation === 'delete' && flaw === 'ignores deletes') return []
      const field = settings['key.field']
      const mayHaveMoved = operation === 'update' || operation === 'delete'
      if (mayHaveMoved && flaw !== 'trusts zeros') sdk.formerRow(change, [field], 'key.field')
      const isKeyless = change.key.value === null && flaw !== 'needs a key'
      const key = isKeyless ? sdk.keylessKey(record) : String((after ?? before)?.[field])
      const kept = after && flaw !== 'stores placeholders' ? sdk.keptColumns(settings)(after) : []
      const details = sdk.stepDetails(change, record, kept, formerKey ? String(formerKey.value.id) : undefined)
      const action = sdk.actionOf(flaw === 'loses moved values' ? { operation } : change)
      const step = { place: placeOf(change), table: sdk.sourceTable(change), action, ...details }
      const row = Object.entries(after ?? {}).filter(([name, value]) => value !== null && !kept.includes(name))
      const data = JSON.stringify({
        row: row.map(([name, value]) => [name, String(value)]),
        lsn: Number(change.position),
      })
      return {
        target: { step },
        key: sdk.changeKey(change, record, key, isKeyless && flaw !== 'doubles snapshots'),
        data,
      }
    })

  const store = {
    versions: 'stored',
    flush: async () => {},
    read: async (rows) => rows.map(({ record, key }) => rowsAt(record.target.step.place).get(key)),
    columnsOf: ({ data }) => new Map(JSON.parse(data).row),
    async write(writes) {
      for (const { record, key, version, inherited = [] } of writes) {
        const { place, action } = record.target.step
        const [rows, { lsn }] = [rowsAt(place), JSON.parse(record.data)]
        const old = rows.get(key)
        if (flaw === 'goes by offsets' && old?.offset > record.offset) continue
        if (flaw === 'goes by positions alone' && old?.lsn > lsn) continue
        const stale = flaw === 'keeps old columns' ? (old?.columns ?? []) : []
        const columns = new Map([...stale, ...store.columnsOf(record), ...inherited])
        if (action === 'delete' || action === 'leave') rows.delete(key)
        else rows.set(key, { version, columns, lsn, offset: record.offset })
      }
    },
    async truncate({ target }, highest) {
      for (const rows of flaw === 'truncates every table' ? tables.values() : [rowsAt(target.step.place)]) {
        for (const [key, { version }] of rows) if (version <= highest) rows.delete(key)
      }
    },
  }

  const open = (settings, context) => {
    const lenient = {
      ...(flaw?.startsWith('merges') && { 'merge.tables': true }),
      ...(flaw === 'ignores drift' && { 'schema.drift': 'ignore' }),
      ...(flaw?.startsWith('loses') && { 'unavailable.value.missing': 'omit' }),
    }
    const applier = new sdk.ChangeApplier({ config: { ...settings, ...lenient }, context, notebook, placeHint: '' })
    const write = (batch) => applier.apply(batch.chunks(), store).then(() => applier.commit(store))
    return { write, close() {} }
  }
  return {
    sink: sdk.defineSink({ name: 'MemorySink', config, encoder, open }),
    guarantee: 'converges',
    keyedBy: (column) => ({ 'key.field': column }),
    createTarget: () => ({
      config: {},
      read: (table) => [...rowsAt(placeOf(table)).values()].map(({ columns }) => Object.fromEntries(columns)),
    }),
  }
}

t.test('a sound sink passes', async (t) => {
  for (const check of changeChecks(memoryDriver())) await t.resolves(check.run(), check.name)
})

const brokenSinks = [
  ['rows', 'ignores deletes', /After the changes, the target has .*"id":"2"/],
  ['large-value', 'stores placeholders', /has .*__debezium_unavailable_value/],
  ['lost-value', 'loses values', /has .*"body":null/],
  ['key-change', 'loses moved values', /has .*"id":"3","title":"new","body":null/],
  ['truncate', 'truncates every table', /has \[\] for public.lines/],
  ['two-sources', 'merges sources', /stopped, but did not name west/],
  ['two-schemas', 'merges schemas', /stopped, but did not name sales/],
  ['added-partition', 'goes by offsets', /has .*"title":"v2"/],
  ['replaced-source', 'goes by positions alone', /has .*old server/],
  ['dropped-column', 'keeps old columns', /has .*soon gone/],
  ['filled-column', 'ignores drift', /and not .*"id":"2"[^}]*"tier":"free"/],
  ['renamed-column', 'ignores drift', /and not .*"id":"2"[^}]*"text":"short"/],
  ['keyless', 'needs a key', /has \[[^}]*"title":"y"[^}]*\}\] for/],
  ['second-snapshot', 'doubles snapshots', /After a second snapshot/],
  ['other-key', 'trusts zeros', /has .*"id":"2"/],
]

t.test('broken sinks are caught', async (t) => {
  for (const [id, flaw, message] of brokenSinks) {
    const check = changeChecks(memoryDriver(flaw)).find((one) => one.id === id)
    await t.rejects(check.run(), { message }, `${id}: a sink that ${flaw}`)
  }
  t.same(
    brokenSinks.map(([id]) => id),
    changeChecks(memoryDriver()).map(({ id }) => id),
    'every check has caught one',
  )
})
