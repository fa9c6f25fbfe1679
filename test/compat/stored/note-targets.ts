// For each sink that keeps notes: its config, and how to save, restore and read all that it stores under one name.
import type { Test } from 'tap'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import { retained } from '../../support/mqtt.ts'
import { TestSearch } from '../../support/search.ts'
import { anyServer } from '../../support/services.ts'
import { restoreRetained, saveAllRetained } from './snapshot.ts'

const placesOf = (name: string) => [`orders_${name}`, `audit_${name}`]

async function search(t: Test, name: string) {
  const server = new TestSearch(await anyServer(t, 'opensearch'))
  t.teardown(() => Promise.all(placesOf(name).map((index) => server.call('DELETE', index))))
  return {
    config: { 'connector.class': 'SearchSink', 'connection.url': server.address.url, 'index.name': '${table}' },
    orders: async () => Object.values(await server.byId(`orders_${name}`)),
    async save() {
      const indexes = {}
      for (const index of [...placesOf(name), 'penstock-notes']) {
        const ids = (await server.hits(index)).map(({ _id }) => _id)
        const own = ids.filter((id) => index.includes(name) || id.includes(name))
        const { docs } = await server.call('POST', `${index}/_mget`, { ids: own })
        const { mappings } = (await server.call('GET', `${index}/_mapping`))[index]
        indexes[index] = { mappings, docs: docs.map(({ _id, _version, _source }) => ({ _id, _version, _source })) }
      }
      return indexes
    },
    async restore(indexes) {
      for (const [index, { mappings, docs }] of Object.entries(indexes)) {
        await server.call('PUT', index, { mappings }).catch((error) => /already_exists/.test(error) || t.error(error))
        for (const { _id, _version, _source } of docs) {
          const path = `${index}/_doc/${encodeURIComponent(_id)}?version=${_version}&version_type=external`
          await server.call('PUT', path, _source)
        }
      }
    },
  }
}

async function hbase(t: Test, name: string) {
  const address = await anyServer<HBaseAddress>(t, 'hbase')
  const [reader, notes] = [readerOf(address), `notes_${name}`]
  const base64 = (text: string) => Buffer.from(text, 'latin1').toString('base64')
  async function put(path: string, body: object) {
    const request = { method: 'PUT', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) }
    const response = await fetch(`${address.gatewayUrl}/${path}`, request)
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`)
  }
  return {
    config: {
      'connector.class': 'HBaseSink',
      layout: 'columns',
      'hbase.zookeeper.quorum': `${address.host}:${address.zooKeeperPort}`,
      'table.name.format': '${collection}',
      'notes.table': notes,
    },
    orders: async () =>
      Object.values(await reader.rows(`orders_${name}`)).map((row) => ({ id: row['cf:id'], body: row['cf:body'] })),
    async save() {
      const tables = {}
      for (const table of [...placesOf(name), notes]) {
        tables[table] = (await reader.cells(table, 1)).map((cell) => ({
          ...cell,
          value: cell.value.toString('latin1'),
        }))
      }
      return tables
    },
    async restore(tables) {
      for (const [table, cells] of Object.entries(tables)) {
        await put(`${table}/schema`, { ColumnSchema: [{ name: cells[0].column.split(':')[0], VERSIONS: '1' }] })
        const Row = cells.map(({ row, column, version, value }) => ({
          key: base64(row),
          Cell: [{ column: base64(column), timestamp: version, $: base64(value) }],
        }))
        await put(`${table}/rows`, { Row })
      }
    },
  }
}

async function topicTree(t: Test, name: string) {
  const { url } = await anyServer(t, 'mosquitto')
  return {
    config: {
      'connector.class': 'TopicTreeSink',
      'mqtt.url': url,
      'topic.mapping': 'ROW',
      'topic.pattern': `${name}/\${table}`,
      'state.topic': `${name}/_penstock`,
    },
    orders: async () => Object.values(await retained(url, `${name}/orders_${name}/+`)).map((text) => JSON.parse(text)),
    save: () => saveAllRetained(url, `${name}/#`),
    restore: (messages) => Promise.all(messages.map((message) => restoreRetained(url, message))),
  }
}

export const TARGETS = { search, hbase, 'topic-tree': topicTree }
