// HBase is slow to start, so one file runs all the suites of this folder against one server.
import t from 'tap'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { startJavaClient } from '../../../dev/services/servers/hbase/java-client.ts'
import { anyServer } from '../../support/services.ts'
import { acceptance, gatewayRoute, nativeRoute } from './acceptance.ts'
import { archive, changeEvents } from './changes.ts'
import { clusterChanges } from './cluster-changes.ts'
import { endToEnd } from './end-to-end.ts'
import { layouts } from './layouts.ts'
import { securedGateway } from './secured-gateway.ts'

const hbase = await anyServer<HBaseAddress>(t, 'hbase')
const java = await startJavaClient(hbase)
t.teardown(() => java.close())
const native = nativeRoute(hbase, (await java.ask('servers')).split(' '))
const byZooKeeper = {
  'hbase.zookeeper.quorum': hbase.host,
  'hbase.zookeeper.property.clientPort': String(hbase.zooKeeperPort),
}
const byMaster = { 'hbase.client.bootstrap.servers': `${hbase.host}:${hbase.masterPort}` }

void t.test('layouts, natively', (t) => layouts(t, hbase, byZooKeeper))
void t.test('layouts, through the gateway', (t) => layouts(t, hbase, { 'hbase.rest.url': hbase.gatewayUrl }))
void t.test('a gateway behind TLS and Basic', (t) => securedGateway(t, hbase))
void t.test('the kit: archive, natively', (t) => acceptance(t, hbase, native, 'archive'))
void t.test('the kit: columns, natively', (t) => acceptance(t, hbase, native, 'columns'))
void t.test('the kit: archive, through the gateway', (t) => acceptance(t, hbase, gatewayRoute(hbase), 'archive'))
void t.test('the kit: columns, through the gateway', (t) => acceptance(t, hbase, gatewayRoute(hbase), 'columns'))
void t.test('the archive, natively', (t) => archive(t, hbase, byZooKeeper))
void t.test('the archive, through the gateway', (t) => archive(t, hbase, { 'hbase.rest.url': hbase.gatewayUrl }))
void t.test('change events, natively', (t) => changeEvents(t, hbase, byZooKeeper))
void t.test('change events, through the gateway', (t) =>
  changeEvents(t, hbase, { 'hbase.rest.url': hbase.gatewayUrl }, ['key-change', 'truncate']),
)
void t.test('changes in the cluster', (t) => clusterChanges(t, hbase, java, byMaster))
void t.test('from Kafka', (t) => endToEnd(t, hbase))
