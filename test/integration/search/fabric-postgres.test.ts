import t from 'tap'
import { runConnector } from '../../support/connector.ts'
import { connectKafka } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { fabric } from '../../support/search.ts'

const { row, republish, deleteTables, schema } = fabric
const kafka = await connectKafka(t)

t.test("Fabric's messages make tables with an iid column, a transaction at a time and once", async (t) => {
  const [db, topic, deadLetters] = [await freshDatabase(t), await kafka.topic(2), await kafka.topic()]
  await db.query(
    'CREATE TABLE depot_dock (iid text, id integer, a text, b text, seen timestamp, PRIMARY KEY (iid, id))',
  )
  const connector = await runConnector(t, {
    'connector.class': 'PostgresSink',
    'connection.url': db.url,
    topics: topic,
    'tasks.max': '2',
    'transaction.format': 'fabric',
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': deadLetters,
  })
  const messages = (bodies: object[], partition = 0) => fabric.transaction('DEPOT', bodies, { partition })
  const rows = async (table: string) =>
    (await db.query(`SELECT t::text AS row FROM ${table} t ORDER BY 1`)).map(({ row }) => row)
  const [bolt, nut] = [
    { PART: 'bolt', SIZE: 1 },
    { PART: 'nut', SIZE: null },
  ]

  const records = [
    messages([schema('BIN', { PART: 'keyword', SIZE: '' })]),
    messages([row('1', 'BIN', null, bolt), row('1', 'BIN', null, bolt), row('1', 'BIN', null, nut)]),
    messages([row('2', 'BIN', null, bolt)], 1),
    messages([row('3', 'BIN', null, bolt), row('3', 'DOCK', null, { ID: '1' }, ['ID'])]),
    messages([row('1', 'DOCK', null, { ID: '1', A: 'a', B: 'b', SEEN: '2031/05/10 01:02:03:004' }, ['ID'])]),
    messages([row('1', 'BIN', bolt, null), row('1', 'BIN', { PART: 'nut' }, { PART: 'pin' })]),
    messages([row('1', 'DOCK', { ID: '1', A: 'a' }, { ID: '2', A: 'x' }, ['ID'])]),
    messages([deleteTables('3', 'BIN', 'DOCK', 'NEVER_SEEN'), republish('3', 'BIN', nut), republish('3', 'BIN', nut)]),
    messages([republish('2', 'BIN', bolt), republish('2', 'BIN', nut)], 1),
    messages([row('4', 'BIN', null, bolt), row('4', 'DOCK', null, { ID: 'no number' }, ['ID'])]),
  ].flat()
  await kafka.produce(topic, records)
  await connector.untilCommitted(records.length)
  const bins = ['(1,bolt,1)', '(1,pin,)', '(2,bolt,1)', '(2,nut,)', '(3,nut,)', '(3,nut,)']
  t.strictSame(await rows('depot_bin'), bins)
  t.strictSame(await rows('depot_dock'), ['(1,2,x,b,"2031-05-10 01:02:03.004")'])
  t.equal((await kafka.read(deadLetters)).length, 2, 'a bad row takes its transaction with it')
  t.match(await db.value(`SELECT indexdef FROM pg_indexes WHERE tablename = 'depot_bin'`), /\(iid\)/)

  const [first, second] = messages([row('5', 'BIN', null, bolt), row('5', 'BIN', null, nut)])
  await kafka.produce(topic, [first!, ...messages([row('6', 'BIN', null, bolt)])])
  await connector.until(async () => (await rows('depot_bin')).length > bins.length)
  t.strictSame(await rows('depot_bin'), [...bins, '(6,bolt,1)'], 'half a transaction is not written')
  await connector.stop(0)
  connector.start()
  await kafka.produce(topic, [second!])
  await connector.untilCommitted(records.length + 3)
  t.strictSame(await rows('depot_bin'), [...bins, '(5,bolt,1)', '(5,nut,)', '(6,bolt,1)'])
})
