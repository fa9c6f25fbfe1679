import { once } from 'node:events'
import { createServer, get } from 'node:http'
import type { ConnectorConfig } from '../../services/connect-api.ts'
import { freePort, loopback } from '../../services/ports.ts'
import { apicurioConverters, type RegistryAddress } from '../../services/servers/registry.ts'
import { bankCourse } from '../bank-course.ts'
import { inAvro } from '../streams/avro.ts'
import { bankStream } from '../streams/bank.ts'
import { defineWorkload } from '../workload.ts'

function forKeysAndValues(converter: string, settings: ConnectorConfig): ConnectorConfig {
  return Object.fromEntries(
    ['key.converter', 'value.converter'].flatMap((prefix) => [
      [prefix, converter],
      ...Object.entries(settings).map(([key, value]) => [`${prefix}.${key}`, value] as const),
    ]),
  )
}

/** Apicurio's converter asks for each schema's references, a route that the registry is too old for. There are none. */
async function withReferencesRoute(registryUrl: string): Promise<string> {
  const server = createServer((request, response) => {
    const url = new URL(request.url ?? '/', registryUrl)
    if (url.pathname.endsWith('/references')) {
      response.setHeader('content-type', 'application/json').end('[]')
      return
    }
    get(url, (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers))).on('error', () =>
      response.destroy(),
    )
  })
  const url = new URL(registryUrl)
  url.port = String(await freePort())
  await once(server.listen(Number(url.port), loopback).unref(), 'listening')
  return url.href
}

export default defineWorkload({
  description: 'bank, as Avro with a schema registry',
  // Confluent's converter is not published to Maven's repository, so the peer reads the same bytes with Apicurio's.
  peer: async () => ({ plugins: [await apicurioConverters()], properties: { 'plugin.discovery': 'hybrid_warn' } }),
  async prepare(lab, scale) {
    const { confluentUrl, apicurioUrl } = (await lab.server('registry')) as RegistryAddress
    const ours = forKeysAndValues('io.confluent.connect.avro.AvroConverter', { 'schema.registry.url': confluentUrl })
    const theirs = forKeysAndValues('io.apicurio.registry.utils.converter.AvroConverter', {
      'apicurio.registry.url': await withReferencesRoute(apicurioUrl),
      'apicurio.registry.as-confluent': true,
      'apicurio.registry.use-id': 'contentId',
      'apicurio.registry.headers.enabled': false,
    })
    return bankCourse(lab, await inAvro(lab, bankStream(scale, 'separate', undefined, 'avro'), confluentUrl), {
      configs: ({ penstock, peer }) => ({ penstock: { ...penstock, ...ours }, peer: { ...peer, ...theirs } }),
    })
  },
})
