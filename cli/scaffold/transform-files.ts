import type { PluginNames } from './names.ts'
import { connectorFile, type Files } from './package-files.ts'

const source = (
  name: string,
): string => `import { defineConfig, defineTransform, getField, isStruct, string } from 'penstock/sdk'

export default defineTransform({
  name: '${name}',
  doc: 'Puts a text field of the value into lower case.',
  config: defineConfig({
    field: string({ doc: 'The name of the field.' }),
  }),
  // Called once in each thread. Any thread may get any record, so keep no state between records.
  create({ field }) {
    return (record) => {
      if (!isStruct(record.value)) return record
      const text = getField(record.value, field)
      if (typeof text !== 'string') return record
      return { ...record, value: { ...record.value, [field]: text.toLowerCase() } }
    }
  },
})
`

const TEST = `import assert from 'node:assert/strict'
import { test } from 'node:test'
import { tryTransform } from 'penstock/sdk/testing'
import transform from '../src/index.ts'

const apply = await tryTransform(transform, { field: 'email' })

test('changes the field, and no other', () => {
  const result = apply({ value: { id: 7n, email: 'Orders@Example.com' } })
  assert.deepEqual(result?.value, { id: 7n, email: 'orders@example.com' })
})

test('passes a tombstone through', () => {
  assert.equal(apply({ key: 'gone', value: null })?.value, null)
})
`

export function transformFiles(names: PluginNames): Files {
  return {
    'src/index.ts': source(names.plugin),
    'test/index.test.ts': TEST,
    'connector.json': connectorFile(names, {
      'connector.class': 'PostgresSink',
      topics: 'orders',
      'connection.url': 'postgres://localhost/shop',
      transforms: 'mine',
      'transforms.mine.type': names.plugin,
      'transforms.mine.field': 'email',
    }),
  }
}
