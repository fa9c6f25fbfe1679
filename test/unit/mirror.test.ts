import { once } from 'node:events'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import fc from 'fast-check'
import t from 'tap'
import { pairFindings, sinkFindings, sourceFindings, topicFindings, versionFindings } from '../../cli/doctor/configs.ts'
import { SinkConnector } from '../../cli/mirror/sink-connector.ts'
import { pipelineFor } from '../../cli/setup/configs.ts'
import { block } from '../../cli/setup/script.ts'
import { fromTopic } from '../../connectors/postgres/ddl/fragments.ts'
import { migrate } from '../../connectors/postgres/ddl/migration.ts'
import { mirrorProblems } from '../../connectors/postgres/dialects/mirror.ts'

t.test('pieces of SQL from a topic', async (t) => {
  for (const type of [
    'integer',
    'character varying(20)[]',
    'timestamp(3) with time zone',
    'numeric(5,-2)',
    '"A b"."c""d"',
    'public.geometry(Point,4326)',
    'interval day to second(2)',
  ]) {
    t.equal(fromTopic.type(type), type)
  }
  for (const type of [
    'int, DROP v',
    'int DEFAULT f()',
    'int; SELECT 1',
    'int REFERENCES t',
    'text --',
    '"a" "b"',
    'int\n',
  ]) {
    t.throws(() => fromTopic.type(type), /not of a form/, type)
  }
  for (const value of [
    `'it''s; --'::text`,
    'now()',
    `(now() AT TIME ZONE 'utc'::text)`,
    `nextval('s.t_id_seq'::regclass)`,
    'CURRENT_TIMESTAMP(3)',
    `ARRAY[1.5, '-2'::numeric(3,1)]`,
    `'a\\'::character varying`,
    `'x'::"S".mood`,
  ]) {
    t.equal(fromTopic.default(value), `(${value})`)
  }
  const unfit = [
    'pg_sleep(1)',
    'pg_sleep (1)',
    '"pg_sleep"(1)',
    'PG_SLEEP(1)',
    'Pg_sleep(1)',
    '(1).pg_sleep',
    'public.own()',
    '1), DROP v, ADD w int DEFAULT (1',
    '1; SELECT 1',
    '1 -- x',
    '1 /* x */',
    `E'\\''`,
    `U&'a'`,
    '$$a$$',
    `'open`,
    'now(',
  ]
  for (const value of unfit) t.equal(fromTopic.default(value), null, value)
  t.equal(
    fromTopic.bound(`FOR VALUES FROM (MINVALUE, -1) TO ('a)', 2.5)`),
    `FOR VALUES FROM (MINVALUE, -1) TO ('a)', 2.5)`,
  )
  t.throws(() => fromTopic.bound('FOR VALUES IN (pg_sleep(1))'), /not of a form/)
  t.throws(() => fromTopic.partitionKey('LIST (a) TABLESPACE (b)'), /not of a form/)
  t.throws(() => fromTopic.generation('a) STORED, DROP b, ADD c int GENERATED ALWAYS AS (1'), /not of a form/)
  t.throws(() => fromTopic.integer('1 OWNED BY NONE'), /not of a form/)

  const piece = fc.constantFrom(
    'f',
    'now',
    '(',
    ')',
    "'",
    '"',
    '.',
    '::',
    ' ',
    '1',
    '-',
    '/',
    '*',
    ';',
    'E',
    '\\',
    'int',
  )
  const isContained = (pieces: string[]) => {
    const bare = fromTopic.default(pieces.join(''))?.replace(/'[^']*'|"[^"]*"/g, '?') ?? ''
    return (
      !/[;\\'"]|--|\/\*/.test(bare) &&
      !/(?<!::[\w.? ]*)f *\(/.test(bare) &&
      bare.split('(').length === bare.split(')').length
    )
  }
  t.doesNotThrow(() =>
    fc.assert(fc.property(fc.array(piece, { maxLength: 7 }), isContained), { seed: 1, numRuns: 20_000 }),
  )
})

t.test("no description reaches the sink's own tables", async (t) => {
  const before = { kind: 'table', oid: 1, schema: 'penstock', name: 'checkpoints' }
  t.throws(
    () => migrate([{ before, after: null, isRefilled: false }] as never, {} as never, fromTopic),
    /never mirrored/,
  )
})

t.test('names in scripts and configs', async (t) => {
  t.equal(block(`SELECT '$$', '$_$'`), `DO $__$ BEGIN\n  SELECT '$$', '$_$'\nEND $__$`)
  t.equal(pipelineFor('shop', true).slot, 'penstock_shop')
  const slots = ['a-b', 'a_b', 'A.b', 'x'.repeat(100), 'x'.repeat(101)].map((prefix) => pipelineFor(prefix, true).slot)
  t.equal(new Set(slots.filter((slot) => /^[a-z0-9_]{1,63}$/.test(slot))).size, 5)
  t.throws(() => pipelineFor("a'b", true), /--topic-prefix/)
})

t.test('a wait for the sink outlasts a worker that does not answer', async (t) => {
  const worker = createServer(({ url, socket }, response) =>
    url?.endsWith('/config') ? response.end('{"mirror.prefix": "p"}') : socket.destroy(),
  )
  await once(worker.listen(0, '127.0.0.1'), 'listening')
  t.teardown(() => worker.close())
  const url = `http://127.0.0.1:${(worker.address() as AddressInfo).port}`
  const wait = async (timeout: string) => {
    const options = { url, connector: 'c', source: 'postgres://127.0.0.1/unused', timeout }
    await (await SinkConnector.find(options)).upstream(options).onWait('a mark', Date.now())
  }
  await t.resolves(wait('600'))
  await t.rejects(wait('0'), { message: /Gave up/, hint: /status has failed/ })
})

t.test('settings that a mirror cannot have', async (t) => {
  const keys = (raw: Record<string, string>) =>
    mirrorProblems(
      { 'mirror.prefix': null, 'verify.source.url': null, 'table.name.format': null, ...raw } as never,
      raw,
    ).map(({ key }) => key)
  const mirror = { 'mirror.prefix': 'p', 'transaction.topic': 'p.all' }
  t.same(keys(mirror), [])
  t.same(keys({ 'verify.source.url': 'postgres://source' }), ['verify.source.url'])
  t.same(keys({ 'mirror.prefix': 'p' }), ['mirror.prefix'])
  t.same(keys({ ...mirror, 'table.name.format': 'all', 'field.exclude.list': 'v' }), [
    'table.name.format',
    'field.exclude.list',
  ])
})

t.test("doctor's checks of configs and topics", async (t) => {
  const cures = (findings: { cure: string }[]) => findings.map(({ cure }) => cure.replace(/^Set | on the \w+\.$/g, ''))
  const sound = {
    'topic.prefix': 'p',
    'provide.transaction.metadata': ' TRUE ',
    'skipped.operations': 'none',
    'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
    'value.converter.replace.null.with.default': 'false',
    'event.converting.failure.handling.mode': 'fail',
    'heartbeat.interval.ms': '5000',
  }
  const source = (kind: string, more: object = {}) => ({
    'connector.class': `io.debezium.connector.${kind.toLowerCase()}.${kind}Connector`,
    ...sound,
    ...more,
  })
  t.same(cures(sourceFindings(source('MySql'))), ['bigint.unsigned.handling.mode=precise'])
  t.same(cures(sourceFindings(source('Oracle', { 'log.mining.transaction.retention.ms': '1000' }))), [
    'interval.handling.mode=string',
    'lob.enabled=true',
    'log.mining.transaction.retention.ms=0',
  ])
  t.same(cures(sourceFindings(source('SqlServer', { 'skipped.operations': '' }))), [])
  t.same(
    cures(
      sourceFindings(
        source('SqlServer', {
          'skipped.operations': 'u, d',
          'value.converter': 'io.confluent.connect.avro.AvroConverter',
        }),
      ),
    ),
    ['skipped.operations=none', 'value.converter.ignore.default.for.nullables=true'],
  )
  t.match(sourceFindings({ 'connector.class': 'PostgresConnector' }), [
    { problem: /transactions begin/ },
    { problem: /truncates/ },
    { problem: /NULL/ },
  ])

  t.same(
    ['3.6.1.Final', '3.7.1.Final', '4.0.0'].map((version) => versionFindings(source('Postgres'), version).length),
    [1, 0, 0],
  )
  t.match(versionFindings(source('SqlServer'), '3.4.0.Final'), [{ problem: /last one waits/ }])

  const sink = { 'connector.class': 'PostgresSink', 'transaction.topic': 'p.transaction' }
  t.same([...sinkFindings(sink), ...pairFindings(source('MySql'), sink)], [])
  t.same(cures(sinkFindings({ ...sink, 'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector' })), [
    'delete.enabled=true',
    'truncate.enabled=true',
    'insert.mode=upsert',
  ])
  t.same(cures(pairFindings(source('MySql', { 'topic.transaction': 'tx' }), sink)), ['transaction.topic=p.tx'])
  t.match(pairFindings(source('Postgres'), { ...sink, 'mirror.prefix': 'p' }), [
    { cure: /database\.currentSchema=penstock,/ },
  ])

  const settings = { 'cleanup.policy': 'delete', 'retention.ms': '-1', 'retention.bytes': '-1' }
  const topics = [
    { name: 'p.transaction', partitions: 1, settings },
    { name: 'p.db.t', partitions: 3, settings },
  ]
  t.same(topicFindings(topics, sink), [])
  const unsound = [
    { ...topics[0]!, partitions: 2 },
    {
      ...topics[1]!,
      settings: { 'cleanup.policy': 'compact,delete', 'retention.ms': '60000', 'retention.bytes': '9' },
    },
  ]
  t.match(topicFindings(unsound, sink), [
    { level: 'error', problem: /Compaction.*p\.db\.t/ },
    { problem: /less than a day/ },
    { problem: /push unread/ },
    { problem: /several partitions/ },
  ])
})
