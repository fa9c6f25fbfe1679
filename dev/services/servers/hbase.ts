import { mkdir, writeFile } from 'node:fs/promises'
import { delimiter, join } from 'node:path'
import { java, quickStart, writeProperties, type Properties } from '../java.ts'
import { jars } from '../maven.ts'
import { answers, freePort, loopback } from '../ports.ts'
import { defineServer } from '../server.ts'

export interface HBaseAddress {
  host: string
  zooKeeperPort: number
  masterPort: number
  gatewayPort: number
  gatewayUrl: string
  /** Its jars and its configuration, for a program that uses the Java client. */
  classPath: string
}

export interface HBaseOptions {
  /** Settings to lay over ours. */
  properties?: Properties
  /** Replaces the JVM flags that favour a quick start. */
  jvmFlags?: readonly string[]
  /** Leaves the REST gateway unstarted. */
  withoutGateway?: boolean
}

const REGION_SERVERS = 2
const openedPackages = [
  ...['java.io', 'java.nio', 'java.lang', 'java.lang.reflect', 'java.util', 'java.util.concurrent'],
  ...['sun.nio.ch', 'jdk.internal.ref', 'jdk.internal.misc'],
]

/** What HBase, its client included, needs on Java 17 and later. */
export const hbaseJvmFlags = [
  '-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true',
  ...openedPackages.map((name) => `--add-opens=java.base/${name}=ALL-UNNAMED`),
]

function hbaseJars(): Promise<string> {
  return jars('hbase', [
    'org.apache.hbase:hbase-server:2.6.4-hadoop3',
    { id: 'org.apache.hbase:hbase-rest:2.6.1', exclude: ['*:*'] },
    'org.apache.hbase.thirdparty:hbase-shaded-jackson-jaxrs-json-provider:4.1.12',
  ])
}

async function writeConfiguration(folder: string, site: Properties): Promise<void> {
  const properties = Object.entries(site).map(
    ([name, value]) => `<property><name>${name}</name><value>${String(value)}</value></property>\n`,
  )
  await mkdir(folder)
  await writeFile(join(folder, 'hbase-site.xml'), `<configuration>\n${properties.join('')}</configuration>\n`)
  await writeProperties(join(folder, 'log4j.properties'), {
    'log4j.rootLogger': 'WARN, console',
    'log4j.logger.org.apache.hadoop.hbase.master.HMaster': 'INFO',
    'log4j.appender.console': 'org.apache.log4j.ConsoleAppender',
    'log4j.appender.console.target': 'System.err',
    'log4j.appender.console.layout': 'org.apache.log4j.PatternLayout',
    'log4j.appender.console.layout.ConversionPattern': '%d %p %c{1}: %m%n',
  })
}

/** ZooKeeper, the master and two region servers in one process, and the REST gateway in another. */
export default defineServer({
  install: hbaseJars,
  async start(site, options: HBaseOptions = {}): Promise<HBaseAddress> {
    const { properties, jvmFlags = quickStart, withoutGateway = false } = options
    const [zooKeeperPort, masterPort, gatewayPort] = [await freePort(), await freePort(), await freePort()]
    const configuration = join(site.directory, 'conf')
    await writeConfiguration(configuration, {
      'hbase.cluster.distributed': false,
      'hbase.unsafe.stream.capability.enforce': false,
      'hbase.tmp.dir': join(site.directory, 'data'),
      'hbase.wal.provider': 'filesystem',
      'hbase.zookeeper.quorum': loopback,
      'hbase.zookeeper.property.clientPort': zooKeeperPort,
      'zookeeper.session.timeout.localHBaseCluster': 120_000,
      'hbase.master.ipc.address': loopback,
      'hbase.master.hostname': 'localhost',
      'hbase.master.port': masterPort,
      'hbase.master.info.port': -1,
      'hbase.master.wait.on.regionservers.mintostart': REGION_SERVERS,
      'hbase.regionserver.ipc.address': loopback,
      'hbase.unsafe.regionserver.hostname': 'localhost',
      'hbase.regionserver.port': 0,
      'hbase.regionserver.info.port': -1,
      'hbase.procedure.remote.dispatcher.delay.msec': 10,
      'hbase.rest.host': loopback,
      'hbase.rest.info.port': -1,
      ...properties,
    })
    const classPath = [configuration, join(await hbaseJars(), '*')].join(delimiter)
    const [program, common] = [await java(), [...hbaseJvmFlags, ...jvmFlags, '-cp', classPath]]
    const gatewayUrl = `http://${loopback}:${gatewayPort}`
    const master = ['org.apache.hadoop.hbase.master.HMaster', `--localRegionServers=${REGION_SERVERS}`, 'start']
    await site.launch({
      name: 'hbase',
      program,
      args: ['-Xmx1g', ...common, ...master],
      ready: (log) => log().includes('Master has completed initialization'),
    })
    const address = { host: loopback, zooKeeperPort, masterPort, gatewayPort, gatewayUrl, classPath }
    if (withoutGateway) return address
    await site.launch({
      name: 'gateway',
      program,
      args: ['-Xmx256m', ...common, 'org.apache.hadoop.hbase.rest.RESTServer', 'start', '-p', String(gatewayPort)],
      ready: () => answers(`${gatewayUrl}/namespaces`),
    })
    return address
  },
})
