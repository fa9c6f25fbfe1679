import t from 'tap'
import { connectKafka } from '../../support/kafka.ts'
import { until } from '../../support/wait.ts'
import { startWorker } from '../../support/worker.ts'

t.test('the leader writes its configs again after Kafka has lost them, so a restart finds them', async (t) => {
  const [kafka, worker] = await Promise.all([connectKafka(t), startWorker(t)])
  const topic = `${worker.groupId}-configs`
  const config = { 'connector.class': 'PostgresSink', 'connection.url': 'postgres://127.0.0.1/none', topics: 'none' }
  for (const name of ['deleted', 'kept']) {
    await worker.call('POST', '/connectors', { name, config, initial_state: 'STOPPED' })
  }
  await worker.remove('deleted')

  // Frozen, so that it never sees the moment in which the topic does not exist.
  worker.freeze()
  await kafka.admin.deleteTopics({ topics: [topic] })
  await until(async () => !(await kafka.admin.listTopics()).includes(topic))
  await kafka.createTopics({ [topic]: 1 }, { 'cleanup.policy': 'compact' })
  worker.thaw()
  const written = await until(async () => {
    const records = await kafka.read(topic)
    return records.some(({ key }) => String(key) === 'commit-kept') && records
  })
  t.same(
    [String(written[0].key), written[0].value],
    ['connector-deleted', null],
    'a lost deletion would bring a connector back',
  )

  await worker.restart()
  t.same(await worker.call('GET', '/connectors'), ['kept'])
  t.same(await worker.call('GET', '/connectors/kept/config'), { ...config, name: 'kept' })
  t.equal((await worker.status('kept')).connector.state, 'STOPPED')
})
