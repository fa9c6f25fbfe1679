import type { PluginNames } from './names.ts'
import { connectorFile, type Files } from './package-files.ts'

const source = (name: string): string => `import { appendFile } from 'node:fs/promises'
import { BadRecordError, RetriableError } from 'penstock/sdk'
import { defineConfig, defineSink, isStruct, string, stringifyJson } from 'penstock/sdk'

// Put your own target here.
async function append(file: string, text: string): Promise<void> {
  try {
    await appendFile(file, text, { flush: true })
  } catch (error) {
    throw new RetriableError(\`Cannot write to \${file}\`, { cause: error })
  }
}

export default defineSink({
  name: '${name}',
  doc: 'Appends each record to a file, as a line of JSON.',
  config: defineConfig({
    file: string({ doc: 'The file to append to.' }),
  }),
  async open({ file }) {
    await append(file, '')
    return {
      async write(batch) {
        for (const record of batch.records) {
          if (record.value !== null && !isStruct(record.value)) {
            await batch.reject(record, new BadRecordError('The value is not an object'))
          }
        }
        // By now the batch leaves the rejected records out.
        const lines = batch.records.map(({ key, value }) => \`\${stringifyJson({ key, value })}\\n\`)
        await append(file, lines.join(''))
      },
      close() {},
    }
  },
})
`

const TEST = `import { mkdtemp, readFile, rename, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { test } from 'node:test'
import { sinkChecks } from 'penstock/sdk/testing'
import sink from '../src/index.ts'

const checks = sinkChecks({
  sink,
  guarantee: 'at-least-once',
  keeps: 'every-record',
  badRecord: () => ({ value: 'not an object', valueSchema: null }),
  // Each check gets an empty target. For a server, connect through setup.relay() and leave interrupt() out.
  async createTarget(setup) {
    const folder = await mkdtemp(join(tmpdir(), setup.topic))
    const file = join(folder, 'records.jsonl')
    return {
      config: { file },
      async read() {
        const lines = (await readFile(file, 'utf8')).split('\\n').slice(0, -1)
        return lines.map((line) => JSON.parse(line)).map(({ key, value }) => ({ id: key.id, text: value?.text ?? null }))
      },
      async interrupt() {
        await rename(folder, \`\${folder}.away\`)
        return () => rename(\`\${folder}.away\`, folder)
      },
      close: () => rm(folder, { recursive: true }),
    }
  },
})

for (const check of checks) test(check.name, check.run)
`

export function sinkFiles(names: PluginNames): Files {
  return {
    'src/index.ts': source(names.plugin),
    'test/index.test.ts': TEST,
    'connector.json': connectorFile(names, {
      'connector.class': names.plugin,
      topics: 'orders',
      'key.converter': 'StringConverter',
      'value.converter': 'JsonConverter',
      'value.converter.schemas.enable': 'false',
      file: 'orders.jsonl',
    }),
  }
}
