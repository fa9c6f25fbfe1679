import { deepStrictEqual } from 'node:assert'
import { mkdtemp, readdir, readFile, rename, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'
import type { Batch, Provenance, SinkContext } from 'penstock/sdk'
import { sinkChecks, type Row } from 'penstock/sdk/testing'
import sink from '../src/index.ts'

async function readRows(directory: string): Promise<Row[]> {
  const names = (await readdir(directory)).filter((name) => name.endsWith('.jsonl')).sort()
  const files = await Promise.all(names.map((name) => readFile(join(directory, name), 'utf8')))
  return files
    .flatMap((file) => file.split('\n').slice(1, -1))
    .map((line) => JSON.parse(line))
    .map(({ key, value }) => ({ id: key.id, text: value?.text ?? null }))
}

const checks = sinkChecks({
  sink,
  guarantee: 'exactly-once',
  keeps: 'every-record',
  // A file takes any record.
  except: ['bad-record', 'no-tolerance'],
  async createTarget() {
    const directory = await mkdtemp(join(tmpdir(), 'file-sink-'))
    return {
      config: { directory },
      read: () => readRows(directory),
      async interrupt() {
        await rename(directory, `${directory}.away`)
        return () => rename(`${directory}.away`, directory)
      },
      close: () => rm(directory, { recursive: true }),
    }
  },
})

for (const check of checks) test(check.name, check.run)

test('each connector has a checkpoint of its own', async (t) => {
  const directory = await mkdtemp(join(tmpdir(), 'file-sink-'))
  t.after(() => rm(directory, { recursive: true }))
  const [{ signal }, partition] = [new AbortController(), { topic: 'orders', partition: 0 }]
  const claim = async (connector: string) => {
    const opened = await sink.open({ directory }, { connector } as SinkContext)
    return { opened, checkpoint: await opened.claim?.([partition], signal) }
  }
  const batchAt = (state: string) =>
    ({ checkpoint: [{ ...partition, state }], chunks: () => [] }) as unknown as Batch<Provenance>

  const first = await claim('first')
  await first.opened.write(batchAt('1'), signal)
  deepStrictEqual((await claim('second')).checkpoint, [])
  await first.opened.write(batchAt('2'), signal)
  deepStrictEqual((await claim('first')).checkpoint, batchAt('2').checkpoint)
})
