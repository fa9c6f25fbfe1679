// JDBC's TLS options, against a server of its own that demands TLS and a client certificate or a password.
import { execFileSync } from 'node:child_process'
import { chmod, chown, copyFile, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import t from 'tap'
import { execute } from '../../../dev/services/database.ts'
import { privateServer, sharedPostgres } from '../../support/services.ts'
import { Task } from './rig.ts'

const folder = t.testdir()
const openssl = (command: string) => execFileSync('openssl', command.split(' '), { cwd: folder, stdio: 'pipe' })
for (const [name, subject] of [
  ['server', 'localhost'],
  ['client', 'postgres'],
]) {
  const identity = `-subj /CN=${subject} -addext subjectAltName=DNS:${subject} -keyout ${name}.key -out ${name}.crt`
  openssl(`req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 ${identity}`)
}
openssl('pkcs8 -topk8 -in client.key -outform DER -out client.pk8 -passout pass:sesame')

const { address } = await privateServer(t, 'postgres', {
  settings: { ssl: 'on', ssl_ca_file: 'client.crt' },
  async prepare(data: string) {
    const { uid, gid } = await stat(data)
    for (const file of ['server.crt', 'server.key', 'client.crt']) {
      await copyFile(join(folder, file), join(data, file))
      await chown(join(data, file), uid, gid)
      await chmod(join(data, file), 0o600)
    }
    await writeFile(
      join(data, 'pg_hba.conf'),
      'hostssl template1 all all cert\nhostssl postgres postgres all trust\nhostssl all careless all password\nhostssl all all all scram-sha-256\n',
    )
  },
})

async function open(host: string, rest: string, config: Record<string, string> = {}) {
  const url = `jdbc:postgresql://${host}:${address.port}/${rest.replaceAll('@', `${folder}/`)}`
  const task = new Task(
    { name: 'tls', 'connector.class': 'confluent', 'connection.url': url, 'connection.user': 'postgres', ...config },
    {},
  )
  await task.open().finally(() => task.sink?.close())
}

await t.resolves(open(address.host, 'postgres'), 'TLS is preferred')
await t.resolves(open(address.host, 'postgres?sslmode=allow'), 'and allowed')
await t.rejects(open(address.host, 'postgres?sslmode=disable'), { name: 'FatalError', message: /pg_hba/ })
await t.rejects(
  open('localhost', 'postgres?ssl=true'),
  { name: 'FatalError', message: /self.signed/ },
  'ssl=true verifies',
)
await t.resolves(open(address.host, 'postgres?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory'))
await t.resolves(open('localhost', 'postgres?sslmode=verify-full&sslrootcert=@server.crt'))
await t.resolves(open(address.host, 'postgres?sslmode=verify-ca&sslrootcert=@server.crt'))
await t.rejects(open(address.host, 'postgres?sslrootcert=@server.crt', { 'connection.sslmode': 'verify-full' }), {
  name: 'FatalError',
  message: /altnames/,
})
await t.rejects(open(address.host, 'postgres?sslmode=verify-ca&sslrootcert=@missing'), {
  name: 'FatalError',
  message: /sslrootcert/,
})
await t.rejects(open(address.host, 'template1?sslmode=require'), { name: 'FatalError', message: /certificate/ })
await t.resolves(
  open(address.host, 'template1?sslmode=require&sslcert=@client.crt&sslkey=@client.pk8&sslpassword=sesame'),
)
await t.rejects(open(address.host, 'postgres', { 'connection.user': 'nobody', 'connection.password': 'wrong' }), {
  name: 'FatalError',
  message: /password authentication failed/,
})
await t.rejects(open(address.host, 'postgres', { 'connection.user': 'nobody' }), {
  name: 'FatalError',
  hint: /connection.password/,
})

t.test('demands on the login are held to', async (t) => {
  const roles = `CREATE ROLE careful SUPERUSER LOGIN PASSWORD 'pw'; CREATE ROLE careless SUPERUSER LOGIN PASSWORD 'pw'`
  await execute(`${address.url}?sslmode=no-verify`, roles)
  const as = (user: string, query: string) =>
    open(address.host, `postgres?${query}`, { 'connection.user': user, 'connection.password': 'pw' })
  await t.resolves(as('careful', 'channel_binding=require&require_auth=scram-sha-256'))
  await t.resolves(as('careless', 'require_auth=!md5,!none'))
  await t.rejects(as('careless', 'require_auth=scram-sha-256'), { name: 'FatalError', message: /which is: password/ })
  await t.rejects(as('careless', 'channelBinding=require'), { name: 'FatalError', message: /channel_binding/ })
  await t.rejects(as('postgres', 'channel_binding=require'), { name: 'FatalError', message: /channel_binding/ })
  await t.rejects(as('careful', 'ssl_max_protocol_version=TLSv1.1'), { message: /Cannot connect/ })
})

t.test('no demand for protection ends in plain text', async (t) => {
  for (const query of ['sslrootcert=system', 'channel_binding=require', 'require_auth=scram-sha-256', 'ssl=require']) {
    const url = `${sharedPostgres().url}?${query}`
    const task = new Task({ name: 'plain', 'connector.class': 'PostgresSink', 'connection.url': url }, {})
    await t.rejects(task.open(), { name: 'FatalError' }, query)
  }
})
