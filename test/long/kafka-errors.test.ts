import { join } from 'node:path'
import t from 'tap'
import { java, quickStart } from '../../dev/services/java.ts'
import { run } from '../../dev/services/run.ts'
import { type KafkaAddress, kafkaClassPath } from '../../dev/services/servers/kafka.ts'
import { Code } from '../../runtime/kafka/protocol/error-codes.ts'
import { ERRORS } from '../../runtime/kafka/protocol/error-table.ts'
import { API_KEYS } from '../../runtime/kafka/protocol/kafkajs.ts'
import { openLedger } from '../integration/cluster/ledger.ts'
import { capVersions, startRelay } from '../integration/kafka/relay.ts'
import { connect, newTopic, valuesOf, watchFetcher, write } from '../integration/kafka/support.ts'
import { connectKafka } from '../support/kafka.ts'
import { freePort, privateServer } from '../support/services.ts'
import { until } from '../support/wait.ts'
import { startWorker } from '../support/worker.ts'

const [relayed, relayPort] = [await freePort(), await freePort()]
const broker = await privateServer<KafkaAddress>(t, 'kafka', {
  properties: ({ port, controllerPort }) => ({
    listeners: `PLAINTEXT://127.0.0.1:${port},RELAYED://127.0.0.1:${relayed},CONTROLLER://127.0.0.1:${controllerPort}`,
    'advertised.listeners': `PLAINTEXT://127.0.0.1:${port},RELAYED://127.0.0.1:${relayPort}`,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT',
  }),
})
const bootstrap = `127.0.0.1:${relayPort}`

/** Where a reply has its error code, or that of its first partition. */
const afterTopic = (body: Buffer, at: number) => at + 2 + body.readInt16BE(at) + 8
const CODE_AT = {
  Fetch: (body) => afterTopic(body, 14),
  ListOffsets: (body) => afterTopic(body, 8),
  Produce: (body) => afterTopic(body, 4),
  Heartbeat: () => 4,
}
let fault: { api: keyof typeof CODE_AT; code: number; left: number } | undefined
await startRelay(t, relayPort, relayed, {
  onVersions: (reply) => capVersions(reply, { [API_KEYS.Fetch]: 11 }),
  onReply({ apiKey, body }) {
    if (!fault || apiKey !== API_KEYS[fault.api] || fault.left === 0) return
    fault.left--
    body.writeInt16BE(fault.code, CODE_AT[fault.api](body))
  },
})

t.test("the table has every error of Java's client, with its reaction", async (t) => {
  const args = [...quickStart, '-cp', await kafkaClassPath(), join(import.meta.dirname, 'ListErrors.java')]
  const listed = [...(await run(await java(), args)).matchAll(/^error (\w+) (\S+) (\w+)$/gm)]
  // Java's consumer acts on these by name, whatever their class.
  const byName = {
    UNKNOWN_SERVER_ERROR: 'retry',
    REQUEST_TIMED_OUT: 'refresh',
    REBOOTSTRAP_REQUIRED: 'refresh',
    ILLEGAL_GENERATION: 'rejoin',
    UNKNOWN_MEMBER_ID: 'rejoin',
    REBALANCE_IN_PROGRESS: 'rejoin',
    MEMBER_ID_REQUIRED: 'rejoin',
  }
  const departures = { ...byName, BROKER_NOT_AVAILABLE: 'refresh' }
  const expected = listed.map(([, name, code, reaction]) => [name, [Number(code), departures[name] ?? reaction]])
  t.strictSame(ERRORS, Object.fromEntries(expected))
})

t.test('a fetch and a write meet every error once', async (t) => {
  const client = connect(t, { 'bootstrap.servers': bootstrap })
  const [topic, written] = [await newTopic(client), await newTopic(client)]
  await write(client, topic, ['a'])
  await write(client, written, ['first'])
  const outcomes = {}
  const expected = {}
  for (const [name, [code, reaction]] of Object.entries({ ...ERRORS, ERROR_999: [999, 'retry'] as const })) {
    fault = { api: 'Fetch', code, left: 1 }
    const { fetcher, chunks, lost, failures } = watchFetcher(client, { onChunk: () => fetcher.close() })
    fetcher.add({ topic, partition: 0 }, 0n)
    await until(() => chunks[0] ?? lost[0] ?? failures[0], { intervalMs: 5 })
    fetcher.close()
    const fetched = (failures[0] as { code?: string })?.code ?? lost[0]?.cause ?? (await valuesOf(chunks)).join()
    fault = { api: 'Produce', code, left: 1 }
    const produced = await write(client, written, ['x']).then(
      () => 'a',
      (error) => error.code,
    )
    outcomes[name] = [fetched, produced]
    expected[name] = reaction === 'fatal' ? [name, name] : ['a', 'a']
  }
  t.strictSame(outcomes, {
    ...expected,
    OFFSET_OUT_OF_RANGE: ['out-of-range', 'OFFSET_OUT_OF_RANGE'],
    CORRUPT_MESSAGE: ['CORRUPT_MESSAGE', 'a'],
    // The record is sent again, compressed.
    MESSAGE_TOO_LARGE: ['MESSAGE_TOO_LARGE', 'a'],
    RECORD_LIST_TOO_LARGE: ['RECORD_LIST_TOO_LARGE', 'a'],
  })
})

t.test("nothing that the broker answers ends a worker's process", async (t) => {
  fault = undefined
  const kafka = await connectKafka(t, broker.address.bootstrap)
  const ledger = await openLedger(t, 1, kafka)
  // Only the worker's own client goes through the relay.
  const properties = { 'consumer.bootstrap.servers': broker.address.bootstrap, 'config.storage.topic': 'configs' }
  const worker = await startWorker(t, { bootstrap, properties })
  const { pid } = worker.daemon
  await worker.create('a', ledger.config)
  let round = 0
  /** Each step needs the config topic, the group and the status topic. */
  const isWhole = async (after: string) => {
    const name = `later-${round++}`
    const config = { ...ledger.config, topics: name }
    await until(() => worker.call('PUT', `/connectors/${name}/config`, config), after)
    await worker.untilTasks(name)
    await worker.call('DELETE', `/connectors/${name}`)
    t.equal(worker.daemon.pid, pid, after)
  }
  for (const [api, name] of [
    ['Fetch', 'UNKNOWN_SERVER_ERROR'],
    ['Fetch', 'TOPIC_AUTHORIZATION_FAILED'],
    ['Fetch', 'CORRUPT_MESSAGE'],
    ['ListOffsets', 'TOPIC_AUTHORIZATION_FAILED'],
    ['Produce', 'UNKNOWN_SERVER_ERROR'],
    ['Produce', 'POLICY_VIOLATION'],
    ['Heartbeat', 'UNKNOWN_SERVER_ERROR'],
    ['Heartbeat', 'GROUP_AUTHORIZATION_FAILED'],
    ['Heartbeat', 'INVALID_REQUEST'],
  ] as const) {
    const current = (fault = { api, code: Code[name], left: 3 })
    do await isWhole(`${name} in answer to ${api}`)
    while (current.left > 0)
  }

  fault = { api: 'Fetch', code: Code.TOPIC_AUTHORIZATION_FAILED, left: Infinity }
  const health = () => worker.request('GET', '/health')
  await until(async () => (await health()).status === 500)
  t.match((await health()).body.message, /cannot read its configs.*TOPIC_AUTHORIZATION_FAILED/)
  fault = undefined
  await until(async () => (await health()).status === 200)

  await kafka.admin.deleteTopics({ topics: ['configs'] })
  await until(() => kafka.createTopics({ configs: 1 }, { 'cleanup.policy': 'compact' }).then(() => true))
  await until(() => worker.log().includes('Topic configs was deleted and made again'))
  await isWhole('a config topic that was made again')
  await ledger.send(3)
  await ledger.isExact(t, 'the first connector still runs')
})
