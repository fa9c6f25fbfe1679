import type { Test } from 'tap'
import { hbaseSink } from '../../../connectors/hbase/index.ts'
import { parseAddress } from '../../../connectors/hbase/client/address.ts'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import { sinkChecks, type SinkDriver, type TargetSetup } from '../../../sdk/testing/index.ts'
import { uniqueName } from '../../support/kafka.ts'

export type Route = (relay: TargetSetup['relay']) => Promise<Record<string, string>>

/** Every server behind a relay, so that the kit's faults hit the region servers too. */
export function nativeRoute({ host, zooKeeperPort, masterPort }: HBaseAddress, regionServers: string[]): Route {
  return async (relay) => {
    const via = async (port: number) => `${host}:${(await relay({ host, port })).port}`
    const advertised = [`localhost:${masterPort}`, ...regionServers]
    const rewrites = await Promise.all(advertised.map(async (from) => `${from}=${await via(parseAddress(from).port)}`))
    return { 'hbase.zookeeper.quorum': await via(zooKeeperPort), 'hbase.address.rewrites': rewrites.join() }
  }
}

export function gatewayRoute({ host, gatewayPort }: HBaseAddress): Route {
  return async (relay) => ({ 'hbase.rest.url': `http://${host}:${(await relay({ host, port: gatewayPort })).port}` })
}

/** Creating a table is slow, so the checks share one, and each has rows of its own. */
export function acceptance(t: Test, hbase: HBaseAddress, route: Route, layout: 'archive' | 'columns') {
  const [table, reader] = [uniqueName('kit'), readerOf(hbase)]
  const driver: SinkDriver = {
    sink: hbaseSink,
    guarantee: 'converges',
    keeps: 'latest-by-key',
    tombstones: layout === 'archive' ? 'keep' : 'delete',
    timeoutMs: 120_000,
    record: ({ topic }, { id, text }) => ({
      key: `${topic}/${id}`,
      keySchema: null,
      ...(layout === 'archive' && { value: text === null ? null : JSON.stringify(text), valueSchema: null }),
    }),
    badRecord: () => ({ key: null }),
    async createTarget({ topic, relay }) {
      const config = { ...(await route(relay)), layout, 'table.name.format': table, 'value.converter': 'JsonConverter' }
      const read = async () =>
        Object.entries(await reader.rows(table))
          .filter(([row]) => row.startsWith(`${topic}/`))
          .map(([row, columns]) => ({
            id: Number(row.slice(topic.length + 1)),
            text:
              layout === 'columns' ? columns['cf:text']! : (JSON.parse(columns[`topic:${topic}`] || 'null') as string),
          }))
      return { config, read }
    },
  }
  for (const check of sinkChecks(driver)) void t.test(check.name, (t) => t.resolves(check.run()))
  t.end()
}
