import t from 'tap'
import { runConnector } from '../support/connector.ts'
import { actualTables, guardInvariant, loadScenario, snapshotIsComplete, stageScenario } from '../support/fixtures.ts'
import { connectKafka } from '../support/kafka.ts'
import { freshDatabase } from '../support/postgres.ts'

/** Spells out a chain, given as each transform's settings by its alias. */
function chain(transforms: Record<string, Record<string, string>>) {
  const settings = Object.entries(transforms).flatMap(([alias, config]) =>
    Object.entries(config).map(([key, value]) => [`transforms.${alias}.${key}`, value]),
  )
  return { transforms: Object.keys(transforms).join(), ...Object.fromEntries(settings) }
}

t.test('a routed tombstone passes the field transforms and deletes its row', async (t) => {
  const [kafka, db] = [await connectKafka(t), await freshDatabase(t)]
  const topic = await kafka.topic()
  await db.query('CREATE TABLE clicks (id bigint PRIMARY KEY, n text, at text, to_city text, site text)')
  const value = '{"n":1,"at":0,"to":{"city":"Oslo"},"noise":1}'
  await kafka.produce(topic, [
    { key: '{"id":1}', value },
    { key: '{"id":2}', value },
    { key: '{"id":1}', value: null },
  ])
  const connector = await runConnector(t, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    topics: topic,
    ...{ 'key.converter': 'JsonConverter', 'key.converter.schemas.enable': 'false' },
    ...{ 'value.converter': 'JsonConverter', 'value.converter.schemas.enable': 'false' },
    ...chain({
      cast: { type: 'Cast$Value', spec: 'n:string' },
      flatten: { type: 'Flatten$Value', delimiter: '_' },
      replace: { type: 'ReplaceField$Value', exclude: 'noise' },
      insert: { type: 'InsertField$Value', 'static.field': 'site', 'static.value': 'north' },
      time: { type: 'TimestampConverter$Value', field: 'at', 'target.type': 'string', format: 'yyyy' },
      route: { type: 'RegexRouter', regex: '.*', replacement: 'clicks' },
    }),
  })
  await connector.untilCommitted(3)
  t.strictSame(await db.query('SELECT * FROM clicks'), [
    { id: '2', n: '1', at: '1970', to_city: 'Oslo', site: 'north' },
  ])
  t.strictSame(await connector.offsets(), { [`${topic}:0`]: 3 }, 'offsets stay under the original topic')
})

t.test('transactions stay whole when their rows are unwrapped, re-keyed, flattened and dropped', async (t) => {
  const [kafka, db, scenario] = [await connectKafka(t), await freshDatabase(t), loadScenario('bank-separate')]
  const staged = await stageScenario(kafka, scenario)
  const { accounts } = scenario.expected
  const accountsOnly = { ...scenario, expected: { accounts } }
  await db.query(scenario.schema)
  const hasSnapshot = snapshotIsComplete({
    ...scenario,
    records: scenario.records.filter(({ topic }) => topic.endsWith('.accounts')),
  })
  const guard = await guardInvariant(db, 'SELECT sum(balance) = 20000 FROM accounts', hasSnapshot)

  const connector = await runConnector(t, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    ...staged.subscription,
    predicates: 'accounts,deleted',
    'predicates.accounts.type': 'TopicNameMatches',
    'predicates.accounts.pattern': '.*\\.accounts',
    'predicates.deleted.type': 'RecordIsTombstone',
    ...chain({
      drop: { type: 'Filter', predicate: 'accounts', negate: 'true' },
      unwrap: { type: 'ExtractNewRecordState' },
      rekey: { type: 'ValueToKey', fields: 'id', predicate: 'deleted', negate: 'true' },
      flatten: { type: 'Flatten$Value' },
      route: { type: 'RegexRouter', regex: '.*\\.(.*)', replacement: '$1' },
    }),
  })
  await connector.until(() => connector.status?.state === 'RUNNING')
  await staged.play(25)
  await connector.until(async () => (await kafka.lag(connector.groupId, staged.subscribedTopics)) === 0)

  t.strictSame(await actualTables(db, accountsOnly), accountsOnly.expected, "the accounts equal the source's")
  t.equal(await db.value('SELECT count(*)::int FROM entries'), 0, 'the filtered rows are left out')
  const { checked, torn } = await guard.tally()
  t.ok(checked > 0, `Postgres checked ${checked} commits`)
  t.equal(torn, 0, 'the money added up after each')
})
