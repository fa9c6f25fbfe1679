import { cp, mkdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { quickStart } from '../java.ts'
import { answers, freePort, loopback } from '../ports.ts'
import { unprivileged } from '../processes.ts'
import { run } from '../run.ts'
import { defineServer } from '../server.ts'
import { condaEnvironment } from '../tools.ts'

export interface SearchAddress {
  url: string
  host: string
  port: number
}

export interface SearchOptions<Version = keyof typeof packages> {
  version?: Version
  /** Node settings to lay over ours. */
  settings?: Readonly<Record<string, string>>
  /** Replaces the JVM flags that favour a quick start. */
  jvmFlags?: readonly string[]
}

const packages = {
  3: ['opensearch=3.5.0'],
  // It needs the Security Manager, which later JDKs lack.
  2: ['opensearch=2.19.1', 'openjdk=21'],
}

/** What a single node on loopback needs, in Elasticsearch as in OpenSearch. */
export async function singleNode(): Promise<{
  address: SearchAddress
  settings: Record<string, string>
  ready: () => Promise<boolean>
}> {
  const port = await freePort()
  const url = `http://${loopback}:${port}`
  return {
    address: { url, host: loopback, port },
    settings: {
      'discovery.type': 'single-node',
      'network.host': loopback,
      'http.port': String(port),
      'transport.port': String(await freePort()),
      'cluster.routing.allocation.disk.threshold_enabled': 'false',
    },
    ready: () => answers(`${url}/_cluster/health?wait_for_status=yellow&timeout=1s`),
  }
}

function install(version: keyof typeof packages = 3): Promise<string> {
  return condaEnvironment(`opensearch-${version}`, packages[version])
}

/** The stock options write logs into the installation, which the server's user may not. */
async function copyConfig(home: string, folder: string): Promise<void> {
  await cp(join(home, 'config'), folder, { recursive: true, dereference: true })
  const options = await readFile(join(folder, 'jvm.options'), 'utf8')
  const kept = options.split('\n').filter((line) => !/gc\.log|ErrorFile|HeapDumpPath|G1|AlwaysPreTouch/.test(line))
  await writeFile(join(folder, 'jvm.options'), kept.join('\n'))
}

export default defineServer({
  install: () => install(),
  async start(site, { version, settings, jvmFlags = quickStart }: SearchOptions = {}): Promise<SearchAddress> {
    const prefix = await install(version)
    const home = join(prefix, 'libexec', 'opensearch')
    const inSite = (name: string): string => join(site.directory, name)
    for (const folder of [join(home, 'plugins'), inSite('tmp')]) await mkdir(folder, { recursive: true })
    await copyConfig(home, inSite('config'))
    if (unprivileged.uid) await run('chown', ['-R', `${unprivileged.uid}:${unprivileged.gid}`, site.directory])

    const node = await singleNode()
    const all = { ...node.settings, 'path.data': inSite('data'), 'path.logs': inSite('logs'), ...settings }
    await site.launch({
      ...unprivileged,
      name: 'opensearch',
      program: join(prefix, 'bin', 'opensearch'),
      args: Object.entries(all).map(([key, value]) => `-E${key}=${value}`),
      env: {
        PATH: process.env.PATH,
        HOME: site.directory,
        OPENSEARCH_JAVA_HOME: join(prefix, 'lib', 'jvm'),
        OPENSEARCH_PATH_CONF: inSite('config'),
        OPENSEARCH_TMPDIR: inSite('tmp'),
        OPENSEARCH_JAVA_OPTS: ['-Xms512m', '-Xmx512m', ...jvmFlags].join(' '),
      },
      ready: node.ready,
    })
    return node.address
  },
})
