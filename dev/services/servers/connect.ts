import { randomUUID } from 'node:crypto'
import { mkdir, symlink } from 'node:fs/promises'
import { basename, join } from 'node:path'
import { java, quickStart, writeProperties, type Properties } from '../java.ts'
import { jars } from '../maven.ts'
import { answers, freePort, loopback } from '../ports.ts'
import { defineServer } from '../server.ts'
import { sharedAddress } from '../shared.ts'
import { workerProperties } from '../worker-properties.ts'
import { kafkaClassPath, type KafkaAddress } from './kafka.ts'

export interface ConnectAddress {
  url: string
  groupId: string
}

export interface ConnectOptions {
  /** The shared Kafka unless given. */
  bootstrap?: string
  groupId?: string
  /** Folders of jars, one for each plugin. Debezium's Postgres source unless given. */
  plugins?: readonly string[]
  /** Worker settings to lay over ours. */
  properties?: Properties
  /** Replaces the JVM flags that favour a quick start. */
  jvmFlags?: readonly string[]
}

export function debeziumPostgresSource(): Promise<string> {
  return jars('debezium-postgres', [
    { id: 'io.debezium:debezium-connector-postgres:3.7.1.Final', exclude: ['org.apache.kafka:*'] },
  ])
}

export function debeziumJdbcSink(): Promise<string> {
  const provided = [
    'org.apache.kafka',
    ...['core', 'datatype', 'module'].map((part) => `com.fasterxml.jackson.${part}`),
  ]
  const replaced = ['org.hibernate', 'org.hibernate.orm']
  const unused = ['io.strimzi', 'com.oracle.database.jdbc', 'com.microsoft.sqlserver']
  return jars('debezium-jdbc', [
    {
      id: 'io.debezium:debezium-connector-jdbc:3.6.0.Final',
      exclude: [...provided, ...replaced, ...unused].map((group) => `${group}:*`),
    },
    'org.hibernate.orm:hibernate-core:7.2.19.Final',
    'org.hibernate.orm:hibernate-agroal:7.2.19.Final',
    'io.agroal:agroal-pool:2.8',
  ])
}

/** A worker of Java Kafka Connect, in distributed mode. */
export default defineServer({
  install: () => kafkaClassPath().then(debeziumPostgresSource),
  async start(site, options: ConnectOptions = {}): Promise<ConnectAddress> {
    const { groupId = `java-${randomUUID()}`, jvmFlags = ['-Xmx512m', ...quickStart] } = options
    const bootstrap = options.bootstrap ?? (sharedAddress('kafka') as KafkaAddress | undefined)?.bootstrap
    if (!bootstrap) throw new Error('Java Connect needs Kafka. Run: npm run services -- start kafka connect')

    const pluginPath = join(site.directory, 'plugins')
    await mkdir(pluginPath)
    for (const folder of options.plugins ?? [await debeziumPostgresSource()]) {
      await symlink(folder, join(pluginPath, basename(folder)))
    }
    const port = await freePort()
    const url = `http://${loopback}:${port}`
    const file = await writeProperties(join(site.directory, 'connect.properties'), {
      ...workerProperties(bootstrap, groupId, port),
      'plugin.path': pluginPath,
      'plugin.discovery': 'service_load',
      ...options.properties,
    })
    const main = 'org.apache.kafka.connect.cli.ConnectDistributed'
    await site.launch({
      name: 'connect',
      program: await java(),
      args: [...jvmFlags, '-Dorg.apache.logging.log4j.level=WARN', '-cp', await kafkaClassPath(), main, file],
      ready: () => answers(`${url}/health`),
    })
    return { url, groupId }
  },
})
