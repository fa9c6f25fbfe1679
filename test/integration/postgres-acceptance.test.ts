import t from 'tap'
import { builtinModuleUrls } from '../../cli/builtins.ts'
import { PluginRegistry } from '../../runtime/plugins/registry.ts'
import { changeChecks, sinkChecks, type SinkDriver } from '../../sdk/testing/index.ts'
import { freshDatabase } from '../support/postgres.ts'

const { definition: sink } = (await PluginRegistry.load(builtinModuleUrls)).find('sink', 'PostgresSink')
const db = await freshDatabase(t)

/** Postgres itself refuses the bad record, so the sink has to find it in a batch that failed. */
function driver(columns, settings, orderBy): Pick<SinkDriver, 'sink' | 'guarantee' | 'badRecord' | 'createTarget'> {
  return {
    sink,
    guarantee: 'exactly-once',
    badRecord: (record) => ({ value: { ...record.value, text: 'forbidden' } }),
    async createTarget({ topic, relay }) {
      await db.query(`CREATE TABLE ${topic} (${columns}, text text CHECK (text <> 'forbidden'))`)
      const { port } = await relay(db)
      return {
        config: { 'connection.url': db.urlVia(port), ...settings },
        read: () => db.query(`SELECT id, text FROM ${topic} ORDER BY ${orderBy}`),
      }
    },
  }
}

const drivers: Record<string, SinkDriver> = {
  'a keyed table': { ...driver('id int PRIMARY KEY', {}, 'id'), keeps: 'latest-by-key' },
  // Here a record that is applied twice shows twice.
  'an append-only table': {
    ...driver('seen serial, id int', { 'insert.mode': 'insert', 'delete.enabled': 'false' }, 'seen'),
    keeps: 'every-record',
    tombstones: 'ignore',
  },
}

for (const [table, one] of Object.entries(drivers)) {
  t.test(table, async (t) => {
    for (const check of sinkChecks(one)) await t.resolves(check.run(), check.name)
  })
}

t.test('change events', async (t) => {
  const checks = changeChecks({
    sink,
    guarantee: 'exactly-once',
    keyedBy: (column) => ({ 'primary.key.fields': column }),
    createTarget: () => ({
      config: { 'connection.url': db.url },
      read: ({ namespace, table }) => db.query(`SELECT * FROM ${namespace}.${table}`),
    }),
  })
  for (const check of checks) await t.resolves(check.run(), check.name)
})
