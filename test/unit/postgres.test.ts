import fc from 'fast-check'
import t from 'tap'
import { arrayOf, columnsOf, NULL_FIELD, toField, valuesOf } from '../../connectors/postgres/copy-text.ts'
import { parseAddress } from '../../connectors/postgres/database/address.ts'
import { kindOf } from '../../connectors/postgres/database/errors.ts'
import definitions from '../../connectors/postgres/index.ts'
import { clip, parseTableName } from '../../connectors/postgres/names.ts'
import { parseScript } from '../../connectors/postgres/outbox/script.ts'
import { sqlType, widened } from '../../connectors/postgres/sql-type.ts'
import type { ConfigError, SinkDefinition } from '../../sdk/index.ts'
import { redactUrl } from '../../sdk/config/redact-url.ts'

const address = (url: string) => parseAddress({ url, user: 'ann', password: 'secret', properties: {} })

t.test('connection URLs', async (t) => {
  t.match(address('postgres://bob:p%40ss@[::1]:6432/my%20db?sslmode=require'), {
    servers: [{ host: '::1', port: 6432 }],
    database: 'my db',
    user: 'bob',
    password: 'p@ss',
    sslMode: 'require',
  })
  t.match(address('jdbc:postgresql://a,b:1/db?password=x+y&currentSchema=s&ssl=true&reWriteBatchedInserts=true'), {
    servers: [
      { host: 'a', port: 5432 },
      { host: 'b', port: 1 },
    ],
    user: 'ann',
    password: 'x y',
    options: '-c search_path=s',
    sslMode: 'verify-full',
  })
  t.match(address('jdbc:postgresql:db'), {
    servers: [{ host: 'localhost' }],
    database: 'db',
    password: 'secret',
    sslMode: 'prefer',
  })
  const refused = [
    'jdbc:mysql://h/db',
    'postgres://h:99999',
    'postgres://u:hunter/2@h',
    'postgres://h?sslmode=yes',
    'postgres://u:hunter%@h',
    'jdbc:postgresql://h/?socketFactory=a.B',
    'postgres://u:12/hunter@h/db',
    'postgres://h/db?password=a&hunter',
    'jdbc:postgresql://h/copy&password=hunter',
    'jdbc:postgresql://h/copy;password=hunter',
    'jdbc:postgresql://h;password=hunter',
    'jdbc:postgresql://h/copy?user=postgres?password=hunter',
    ...['postgres', 'jdbc:postgresql'].flatMap((scheme) =>
      `ssl_mode=require slmode=require tls=true useSSL=true ssl=yes gssencmode=require sslnegotiation=direct sslcrldir=a
       require_auth=md5,!none sslcert=a channel_binding=yes ssl=true&sslmode=disable sslrootcert=system&sslmode=prefer
       target_session_attrs=standby`
        .split(/\s+/)
        .map((query) => `${scheme}://h/db?${query}`),
    ),
  ]
  for (const query of [
    'sslrootcert=system',
    'sslrootcert=ca.pem',
    'ssl=require',
    'requiressl=1',
    'channelBinding=require',
  ]) {
    t.match(address(`postgres://h/db?${query}`).sslMode, /^(require|verify-full)$/, query)
  }
  for (const url of refused) t.throws(() => address(url), { message: /^(?!.*hunter)/ }, url)
})

t.test('SQLSTATEs', async (t) => {
  const kinds = {
    retriable: '08006 25006 40001 40P01 53100 53300 55P03 57014 57P01 57P03 58030',
    'bad-record': '22001 22003 22021 22P02 22P05 23502 23503 23505 23514 23P01 54000 P0001',
    fatal: '0A000 2200H 28P01 3D000 42501 42601 42703 42P01 XX000 XX001 ZZ123',
  }
  for (const [kind, codes] of Object.entries(kinds))
    t.same(
      codes.split(' ').filter((code) => kindOf({ code }) !== kind),
      [],
      kind,
    )
  t.equal(kindOf({ code: '42601', where: "unnamed portal parameter $2 = '...'" }), 'bad-record')
})

t.test('rows read back from COPY text, and turn into columns', async (t) => {
  const value = fc.option(fc.string({ unit: fc.constantFrom(...'\\\t\n\r"Nnt,{é') }))
  const property = fc.property(fc.array(fc.tuple(value, value, value), { minLength: 1 }), (rows) => {
    const lines = rows.map((row) => row.map((text) => (text === null ? NULL_FIELD : toField(text))).join('\t'))
    const columns = [0, 1, 2].map((column) => arrayOf(rows.map((row) => row[column])))
    return JSON.stringify([lines.map(valuesOf), columnsOf(lines, 3)]) === JSON.stringify([rows, columns])
  })
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 1000 }))
})

t.test('a column is widened within its family, and never narrowed', async (t) => {
  t.same(widened(sqlType('numeric', 10, 2), sqlType('numeric', 6, 4)), sqlType('numeric', 12, 4))
  t.same(widened(sqlType('float4'), sqlType('float8')), sqlType('float8'))
  const kept = [
    [sqlType('int8'), sqlType('int4')],
    [sqlType('int8'), sqlType('numeric', 38, 0)],
    [sqlType('varchar', 5), sqlType('text')],
    [sqlType('numeric'), sqlType('numeric', 5, 1)],
    [sqlType('timestamp'), sqlType('timestamp', 3)],
  ]
  for (const [current, wanted] of kept) t.equal(widened(current, wanted), null)
})

t.test('names', async (t) => {
  t.equal(clip('é'.repeat(40)), 'é'.repeat(31))
  t.same(parseTableName('Ops."a.""B"'), { schema: 'ops', name: 'a."B' })
  t.throws(() => parseTableName('a.b.c'))
})

t.test('outbox SQL', async (t) => {
  t.same(parseScript(`SELECT :a::int, ':b;', E'\\':c', "d:e", $f$:g;$f$, x[1:2], h$1 /* :i; */;; SELECT :a.b? -- :j`), [
    {
      sql: `SELECT $1::int, ':b;', E'\\':c', "d:e", $f$:g;$f$, x[1:2], h$1`,
      parameters: [{ path: ['a'], isOptional: false }],
    },
    { sql: 'SELECT $1', parameters: [{ path: ['a', 'b'], isOptional: true }] },
  ])
  for (const sql of ['SELECT 1; /* */ commit', "SELECT 'open", 'SELECT $1']) t.throws(() => parseScript(sql), sql)
})

t.test('configs', async (t) => {
  const [native, debezium, confluent] = definitions as SinkDefinition[]
  const parse = (definition: SinkDefinition, raw: object) =>
    definition.config.parse({ 'connection.url': 'postgres://h/db', ...raw })
  const wrongKeys = (definition: SinkDefinition, raw: object) => {
    try {
      return parse(definition, raw) && []
    } catch (error) {
      return (error as ConfigError).problems.map(({ key }) => key).sort()
    }
  }
  t.same(
    wrongKeys(native, { 'connection.url': 'mysql://h', 'table.name.format': '${table}', 'checkpoint.table': 'a.b.c' }),
    ['checkpoint.table', 'connection.url', 'table.name.format'],
  )
  t.same(wrongKeys(native, { 'auto.drop': 'true', 'outbox.sql.Done': 'COMMIT' }), ['auto.drop', 'outbox.sql.Done'])
  t.same(wrongKeys(debezium, { 'insert.mode': 'UPSERT', 'delete.enabled': 'true' }), [
    'delete.enabled',
    'primary.key.mode',
  ])
  t.same(wrongKeys(debezium, { 'column.naming.strategy': 'com.example.Snake', 'use.time.zone': 'Mars' }), [
    'column.naming.strategy',
    'use.time.zone',
  ])
  t.same(wrongKeys(confluent, { 'dialect.name': 'MySqlDatabaseDialect' }), ['dialect.name'])
  t.same(wrongKeys(confluent, { 'batch.size': '1', 'table.types': 'PARTITIONED TABLE', 'dialect.name': '' }), [])
  for (const definition of [native, debezium, confluent]) t.same(definition.retryPolicy!(parse(definition, {})), {})
  t.same(confluent.retryPolicy!(parse(confluent, { 'max.retries': '5' })), { maxRetries: 5, backoffMs: 3000 })
  t.same(debezium.retryPolicy!(parse(debezium, { 'flush.max.retries': '0', 'flush.retry.delay.ms': '7' })), {
    maxRetries: 0,
    backoffMs: 7,
  })
})

t.test('no part of a password is shown, however the URL holds it', async (t) => {
  for (const url of [
    'postgres://ann@server:top-secret@host/db',
    'postgres://ann:top secret@host/db',
    'postgres://ann:top/@secret@host/db',
    'jdbc:postgresql://host:5432/db?password=top@secret&ssl=true',
    'jdbc:postgresql://host/db?sslpassword=top;secret',
    'host=host user=ann password=top-secret',
  ]) {
    t.notMatch(redactUrl(url), /top|secret/, url)
    t.match(redactUrl(url), /host/)
  }
})
