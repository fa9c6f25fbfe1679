import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { request } from 'node:http'
import { createServer } from 'node:https'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import type { Test } from 'tap'
import { run } from '../../../dev/services/run.ts'
import type { HBaseAddress } from '../../../dev/services/servers/hbase.ts'
import { readerOf } from '../../../dev/services/servers/hbase/reader.ts'
import { uniqueName } from '../../support/kafka.ts'
import { openSink } from './direct.ts'

/** The gateway has no Basic authentication of its own: clusters put a proxy like this one before it. */
export async function securedGateway(t: Test, hbase: HBaseAddress) {
  const folder = t.testdir()
  const [key, cert] = [join(folder, 'key.pem'), join(folder, 'cert.pem')]
  const subject = ['-subj', '/CN=gateway', '-addext', `subjectAltName=IP:${hbase.host}`]
  await run('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', ...subject, '-keyout', key, '-out', cert])
  const proxy = createServer({ key: await readFile(key), cert: await readFile(cert) }, (incoming, response) => {
    const { method, headers, url = '' } = incoming
    if (headers.authorization !== `Basic ${btoa('ada:s3cret')}`) return void response.writeHead(401).end()
    const onward = request(hbase.gatewayUrl + url.slice('/hbaserest'.length), { method, headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers))
    })
    incoming.pipe(onward)
  })
  await once(proxy.listen(0, hbase.host), 'listening')
  t.teardown(() => proxy.close().closeAllConnections())

  const untrusting = {
    'hbase.rest.url': `https://${hbase.host}:${(proxy.address() as AddressInfo).port}/hbaserest/`,
    'hbase.rest.username': 'ada',
    'hbase.rest.password': 's3cret',
  }
  const config = { ...untrusting, 'hbase.rest.ssl.truststore.location': cert }
  await t.rejects(openSink(t, untrusting), { name: 'FatalError', message: /certificate/ })
  await t.rejects(openSink(t, { ...config, 'hbase.rest.password': 'wrong' }), { name: 'FatalError', message: /401/ })
  const topic = uniqueName('secured')
  await (await openSink(t, config)).write({ topic, key: 'k', value: 'v' })
  t.strictSame(await readerOf(hbase).rows(topic), { k: { [`topic:${topic}`]: 'v' } })
}
