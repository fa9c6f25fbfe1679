import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { uniqueName } from '../../support/kafka.ts'
import { startWorker } from '../../support/worker.ts'

export const schemaless = {
  'key.converter': 'StringConverter',
  'value.converter': 'JsonConverter',
  'value.converter.schemas.enable': 'false',
}

/** A folder outside the checkout, where `penstock/sdk` cannot resolve by itself. */
export function temporaryFolder(t) {
  const folder = mkdtempSync(join(tmpdir(), 'penstock-plugins-'))
  t.teardown(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }))
  return folder
}

/** A copy of the fixtures, next to a plugin that cannot be loaded. */
export function pluginFolder(t) {
  const folder = temporaryFolder(t)
  cpSync(new URL('fixtures', import.meta.url), folder, { recursive: true })
  writeFileSync(join(folder, 'broken.mjs'), 'throw new Error("broken on purpose")')
  return folder
}

export async function startPluginWorker(t, properties = {}) {
  const output = temporaryFolder(t)
  const worker = await startWorker(t, { properties: { 'plugin.path': pluginFolder(t), ...properties } })

  /** Starts a RecorderSink, and gives what it has written. */
  async function record(config) {
    const name = uniqueName('recorder')
    const file = join(output, name)
    await worker.create(name, { 'connector.class': 'RecorderSink', file, ...config })
    const lines = () => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [])
    const batches = () => lines().map((line) => JSON.parse(line))
    const records = () => batches().flatMap((batch) => batch.records)
    const untilRecords = (count) => worker.untilApplied(name, () => records().length >= count && records())
    return { name, file, batches, records, untilRecords }
  }
  return { worker, record }
}

/** Debezium's ids for Postgres end in a log position, which differs between the records of one transaction. */
export const xid = (id) => id.split(':')[0]

/** The id and the size of each transaction that changed a captured table, in commit order. */
export function committedTransactions(scenario) {
  return scenario.records
    .map(({ value }) => JSON.parse(value))
    .filter((value) => value?.status === 'END' && value.event_count > 0)
    .map((end) => [xid(end.id), end.event_count])
}
