// How long `penstock verify` takes over one large table, beside reading both sides once.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { finished } from 'node:stream/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { to as copyTo } from 'pg-copy-streams'
import { ConnectApi, type ConnectorConfig } from '../../services/connect-api.ts'
import { createDatabase, dropDatabase, execute, withConnection } from '../../services/database.ts'
import { builtEntry, WorkerProcess } from '../../services/penstock.ts'
import { freePort } from '../../services/ports.ts'
import { step } from '../../services/progress.ts'
import { scratch } from '../../services/scratch.ts'
import { startServer } from '../../services/server.ts'
import connect from '../../services/servers/connect.ts'
import { until } from '../../services/wait.ts'
import type { Lab } from '../lab.ts'
import type { Settings } from '../settings.ts'
import { table } from '../tables.ts'
import { peakMegabytes } from '../usage.ts'

const fullRows = 10_000_000
const hotRows = 20
const corruptions = 100

const fill = (rows: number): string => `
  CREATE TABLE orders AS SELECT n::int8 AS id, (n % 100000)::int4 AS customer, (n % 99991 / 100.0)::numeric(12, 2) AS total,
    timestamptz '2030-01-01Z' + n * interval '1 second' AS placed_at, md5(n::text) AS note FROM generate_series(1, ${rows}) n;
  ALTER TABLE orders ADD PRIMARY KEY (id)`

/** Gives its peak memory. */
async function penstock(args: readonly string[], exitCode: number, expected: string): Promise<number> {
  const child = spawn(process.execPath, [builtEntry, ...args], { stdio: ['ignore', 'pipe', 'pipe'] })
  let megabytes = 0
  const watch = setInterval(() => (megabytes = peakMegabytes(child.pid) || megabytes), 50)
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')])
  clearInterval(watch)
  if (child.exitCode === exitCode && stdout.includes(expected)) return megabytes
  throw new Error(`penstock ${args.join(' ')} did not say "${expected}":\n${stdout}${stderr}`)
}

function readOnce(url: string): Promise<void> {
  return withConnection(url, (client) => finished(client.query(copyTo('COPY orders TO STDOUT')).resume()))
}

async function underLoad(sourceUrl: string, work: () => Promise<number>): Promise<number> {
  const done = new AbortController()
  const writing = withConnection(sourceUrl, async (source) => {
    for (let count = 0; !done.signal.aborted; count++) {
      await source.query('UPDATE orders SET total = total + 1 WHERE id = $1', [1 + (count % hotRows)])
      await sleep(5)
    }
  })
  return work().finally(() => (done.abort(), writing))
}

async function race(
  sourceUrl: string,
  copyUrl: string,
  verify: readonly string[],
  rows: number,
  rounds: number,
): Promise<string> {
  const shiftCustomers = (by: number): Promise<void> =>
    execute(
      copyUrl,
      `UPDATE orders SET customer = customer + ${by} WHERE id IN (
      SELECT ${hotRows + 1} + n * ${Math.floor((rows - hotRows) / corruptions)} FROM generate_series(0, ${corruptions - 1}) n)`,
    )
  const equal = (): Promise<number> => penstock(verify, 0, 'The copy equals the source.')
  const contenders: Record<string, () => Promise<number>> = {
    'Reading both tables at once, with `COPY`': () => Promise.all([sourceUrl, copyUrl].map(readOnce)).then(() => NaN),
    '`verify`': equal,
    [`\`verify\`, while ${hotRows} rows keep changing`]: () => underLoad(sourceUrl, equal),
    [`\`verify\`, with ${corruptions} wrong rows`]: async () => {
      await shiftCustomers(1)
      return penstock(verify, 2, `${corruptions} changed`).finally(() => shiftCustomers(-1))
    },
  }
  const results = Object.entries(contenders).map(([name, work]) => ({ name, work, seconds: 0, megabytes: 0 }))
  for (let round = 1; round <= rounds; round++) {
    for (const result of results) {
      const start = performance.now()
      result.megabytes = Math.max(
        result.megabytes,
        await step(`verify, round ${round} of ${rounds}: ${result.name}`, result.work),
      )
      result.seconds += (performance.now() - start) / 1000 / rounds
    }
  }
  return table(
    `Comparing a table of ${rows.toLocaleString('en-US')} rows with its mirror, through Debezium and a running sink:`,
    ['What', 'Seconds', 'Times the reading', 'Peak memory, MB'],
    results.map(({ name, seconds, megabytes }) => [
      name,
      seconds.toFixed(1),
      (seconds / (results[0]?.seconds ?? NaN)).toFixed(2),
      Number.isNaN(megabytes) ? '–' : megabytes.toFixed(0),
    ]),
  )
}

export async function measureVerify(lab: Lab, { scale, rounds }: Settings): Promise<string> {
  const rows = Math.max(Math.round(fullRows * scale), 1000)
  const names = ['verify_source', 'verify_copy'] as const
  const [sourceUrl, copyUrl] = [
    await createDatabase(lab.postgres, names[0]),
    await createDatabase(lab.postgres, names[1]),
  ]
  // Both are filled alike, so that no snapshot need go through Kafka.
  await step(`Writing ${rows} rows twice`, () =>
    Promise.all(
      [sourceUrl, copyUrl].map((url) => execute(url, fill(rows)).then(() => execute(url, 'VACUUM (FREEZE, ANALYZE)'))),
    ),
  )
  await execute(sourceUrl, 'CHECKPOINT')
  const java = await step('Starting Debezium', () => startServer('connect', connect, { bootstrap: lab.bootstrap }))
  const [worker, folder] = [new WorkerProcess({ bootstrap: lab.bootstrap, port: await freePort() }), scratch('verify')]
  try {
    await worker.start()
    const [prefix, both] = [`verify${Date.now()}`, ['--source', sourceUrl, '--copy', copyUrl, '--url', worker.url]]
    await penstock(['setup', ...both, '--topic-prefix', prefix, '--out', folder.path], 0, 'Nothing has been changed')
    const file = (name: string): Promise<string> => readFile(join(folder.path, name), 'utf8')
    const config = async (name: string): Promise<ConnectorConfig> =>
      (JSON.parse(await file(name)) as { config: ConnectorConfig }).config
    await execute(sourceUrl, await file('source.sql'))
    await execute(copyUrl, await file('copy.sql'))
    await new ConnectApi(java.address.url).create(prefix, {
      ...(await config('source.json')),
      'snapshot.mode': 'no_data',
    })
    await worker.create(prefix, await config('sink.json'))
    await withConnection(sourceUrl, (source) =>
      until(
        async () => (await source.query(`SELECT FROM pg_stat_replication WHERE state = 'streaming'`)).rowCount === 1,
        'Debezium',
      ),
    )
    const verify = ['verify', ...both, '--connector', prefix]
    await step('Warming up', () => penstock(verify, 0, 'equal'))
    return await race(sourceUrl, copyUrl, verify, rows, rounds)
  } finally {
    await Promise.all([worker.close(), java.close()])
    await folder.remove()
    for (const name of names)
      await until(() => dropDatabase(lab.postgres, name).then(() => true), `${name} to be dropped`)
  }
}
