// The sink's tests again, with the newest Postgres in the place of the shared one.
import { readdirSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import t from 'tap'
import { run } from '../../dev/services/run.ts'
import type { PostgresAddress } from '../../dev/services/servers/postgres.ts'
import { addressesVariable } from '../../dev/services/shared.ts'
import { freshDatabase } from '../support/postgres.ts'
import { anyServer, privateServer } from '../support/services.ts'

const NEWEST = 18
const inCheckout = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url))

const { address } = await privateServer<PostgresAddress>(t, 'postgres', { version: NEWEST })
const version = await (await freshDatabase(t, address)).value('SHOW server_version')

const shared = JSON.parse(process.env[addressesVariable] ?? '{}')
const addresses = { ...shared, postgres: address, connect: await anyServer(t, 'connect') }
const env = {
  ...process.env,
  TAP_GREP: undefined,
  RUNS: '8',
  [addressesVariable]: JSON.stringify(addresses),
}
const folder = 'test/integration/postgres'
const files = readdirSync(inCheckout(folder)).filter((file) => file.endsWith('.test.ts'))

// tap ends a file that waits outside a test after its first assertion.
t.match(version, new RegExp(`^${NEWEST}\\.`))
for (const file of [
  ...files.map((name) => `${folder}/${name}`),
  'test/integration/mirror/mirror.test.ts',
  'test/long/postgres-debezium.test.ts',
  'test/long/random-mirror.test.ts',
]) {
  const args = ['--import', inCheckout('dev/typescript.mjs'), inCheckout(file)]
  const failures: string[] = []
  const onLine = (line: string) => void (/^\s*not ok/.test(line) && failures.push(line))
  void t.test(file, async (t) => t.resolves(run(process.execPath, args, { env, onLine }), 'passes', { failures }))
}
