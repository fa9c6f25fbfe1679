import t from 'tap'
import { builtinModuleUrls } from '../../cli/builtins.ts'
import { confluent as confluentJdbc } from '../../connectors/postgres/dialects/confluent.ts'
import { native } from '../../connectors/postgres/dialects/native.ts'
import { confluent as confluentSearch } from '../../connectors/search/dialects/confluent.ts'
import { inspectConnector } from '../../runtime/config/connector.ts'
import { PluginRegistry } from '../../runtime/plugins/registry.ts'

const plugins = await PluginRegistry.load(builtinModuleUrls)
const CONFLUENT = 'io.confluent.connect.jdbc.JdbcSinkConnector'
const DEBEZIUM = 'io.debezium.connector.jdbc.JdbcSinkConnector'
const ELASTIC = 'io.confluent.connect.elasticsearch.ElasticsearchSinkConnector'
const jdbc = { 'connection.url': 'jdbc:postgresql://db/shop' }
const http = { 'connection.url': 'http://search:9200' }

const inspect = (name, config, properties = {}) =>
  inspectConnector({ name: 'c', topics: 'a', 'connector.class': name, ...config }, { plugins, properties })
const messages = async (name, config) => (await inspect(name, config)).problems.map(({ message }) => message)

async function optionsOf(dialect, name, config) {
  const { connector, problems } = await inspect(name, config)
  t.strictSame(problems, [])
  return dialect.options(connector.sinkConfig, connector.raw)
}

t.test('a short class name means the sink whose keys the config has', async (t) => {
  const meant = async (name, config) => (await inspect(name, config)).connector?.sink.definition.name
  t.equal(await meant('JdbcSinkConnector', { ...jdbc, 'connection.user': 'u' }), CONFLUENT)
  t.equal(await meant('JdbcSink', { ...jdbc, 'auto.create': 'true', 'table.name.format': 't' }), CONFLUENT)
  t.equal(
    await meant('JdbcSinkConnector', { ...jdbc, 'schema.evolution': 'basic', 'table.name.format': 't' }),
    DEBEZIUM,
  )
  t.equal(await meant('ElasticsearchSink', http), ELASTIC)
  t.match(await messages('JdbcSinkConnector', jdbc), [new RegExp(`Use ${DEBEZIUM} or ${CONFLUENT}`)])
})

t.test("Aiven's forks have their own keys and defaults", async (t) => {
  const keys = { 'insert.mode': 'multi', 'sql.quote.identifiers': 'false', 'topics.to.tables.mapping': 'a: s.t' }
  t.match(await optionsOf(confluentJdbc, 'io.aiven.connect.jdbc.JdbcSinkConnector', { ...jdbc, ...keys }), {
    insertMode: 'insert',
    letterCase: 'lower',
    tablesByTopic: new Map([['a', 's.t']]),
  })
  const onNull = async (name) => (await optionsOf(confluentSearch, name, http)).onNull
  t.equal(await onNull('io.aiven.connect.elasticsearch.ElasticsearchSinkConnector'), 'ignore')
  t.equal(await onNull(ELASTIC), 'fail')
})

t.test("a config for Confluent Cloud's PostgresSink keeps its meaning", async (t) => {
  const cloud = { 'connection.host': 'db', 'connection.port': '6432', 'db.name': 'my shop', 'ssl.mode': 'require' }
  t.match(await optionsOf(native, 'PostgresSink', { ...cloud, 'kafka.api.key': 'k', 'db.timezone': 'Asia/Tokyo' }), {
    connection: { url: 'postgres://db:6432/my%20shop?sslmode=require' },
    insertMode: 'insert',
    keyMode: 'none',
    deletes: false,
    createsTables: false,
    wallClockZone: 'Asia/Tokyo',
  })
  const beside = { ...jdbc, 'pk.mode': 'record_value', 'pk.fields': 'id', 'fields.whitelist': 'v' }
  t.match(await optionsOf(native, 'PostgresSink', beside), {
    insertMode: 'upsert',
    keyMode: 'record_value',
    keyFields: ['id'],
    includedFields: ['v'],
  })

  const worker = { 'value.converter.schema.registry.url': 'http://own', 'value.converter.basic.auth.user.info': 'a:b' }
  const stagesOf = async (config) => (await inspect('PostgresSink', { ...cloud, ...config }, worker)).connector.stages
  t.match(await stagesOf({ 'input.data.format': 'avro' }), {
    key: { name: /StringConverter/ },
    value: { name: /AvroConverter/, config: { 'schema.registry.url': 'http://own', 'basic.auth.user.info': 'a:b' } },
  })
  const { value } = await stagesOf({
    'input.data.format': 'PROTOBUF',
    'value.converter.schema.registry.url': 'http://other',
  })
  t.notOk(value.config['basic.auth.user.info'], "the worker's password goes to no other registry")
  t.equal(value.config['exact.times'], 'true')
})

t.test("transforms lose what Java's lose only under a Java sink's name", async (t) => {
  const types = ['Cast$Value', 'ExtractNewRecordState', 'ExtractNewDocumentState']
  const chain = {
    ...jdbc,
    transforms: 't0,t1,t2',
    ...Object.fromEntries(types.map((type, index) => [`transforms.t${index}.type`, type])),
    'transforms.t0.spec': 'string',
  }
  const flags = async (name) => {
    const { transforms } = (await inspect(name, chain)).connector.stages
    return ['exact.times', 'drop.truncates', 'clear.lost.fields'].map((key, at) => transforms[at].transform.config[key])
  }
  t.strictSame(await flags('PostgresSink'), ['true', 'false', 'true'])
  t.strictSame(await flags(CONFLUENT), [undefined, undefined, undefined])
})

t.test('a key that would change the result and is not honoured is refused, with what to use', async (t) => {
  const avro = { 'value.converter': 'AvroConverter', 'value.converter.schema.registry.url': 'http://r' }
  for (const [name, base, key, value, advice] of [
    ['PostgresSink', jdbc, 'db.name', 'other', /Put it in the URL/],
    ['PostgresSink', jdbc, 'ssl.rootcertfile', 'data:secret', /\[hidden\].*connection\.sslrootcert/],
    ['PostgresSink', jdbc, 'schema.context.name', 'eu', /contexts/],
    [CONFLUENT, jdbc, 'date.calendar.system', 'LEGACY', /Gregorian/],
    [CONFLUENT, { ...jdbc, 'db.timezone': 'Asia/Tokyo' }, 'date.timezone', 'DB_TIMEZONE', /date\.timezone=UTC/],
    [CONFLUENT, { ...jdbc, ...avro }, 'value.converter.use.latest.version', 'true', /Remove the key/],
    [DEBEZIUM, jdbc, 'dialect.postgres.postgis.schema', 'gis', /currentSchema/],
    [ELASTIC, http, 'kerberos.keytab.path', '/k', /connection\.username/],
  ]) {
    const { problems } = await inspect(name, { ...base, [key]: value })
    t.match(problems, { length: 1, 0: { key, message: advice } }, key)
  }
})

t.test('a harmless key is known, and an unknown one is reported with the nearest', async (t) => {
  const harmless = { 'batch.size': '5', 'connection.pool.max_size': '2', 'connection.sslmode': 'require' }
  const { problems, unknownKeys } = await inspect(DEBEZIUM, {
    ...jdbc,
    ...harmless,
    'insert.mod': 'x',
    'pk.fields': 'id',
  })
  t.strictSame(problems, [])
  t.strictSame(unknownKeys, [
    { key: 'insert.mod', nearest: { name: 'insert.mode', isSlip: true } },
    { key: 'pk.fields', nearest: { name: 'primary.key.fields', isSlip: false } },
  ])
})

t.test('a config for another database is refused in one sentence', async (t) => {
  for (const url of ['jdbc:mysql://db/shop', 'jdbc:oracle:thin:@db:1521/x', 'mongodb+srv://db']) {
    t.match(await messages(CONFLUENT, { 'connection.url': url }), {
      length: 1,
      0: /Postgres is the only database that Penstock writes to, and this URL is for (mysql|oracle|mongodb\+srv)$/,
    })
  }
})
