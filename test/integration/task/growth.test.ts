import t from 'tap'
import { topicGrowth } from '../../../runtime/task/topic-growth.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { connect, signal } from '../kafka/support.ts'

const kafka = await connectKafka(t)

t.test('a record overtakes only an older, uncommitted record of its key in a higher partition', async (t) => {
  const [client, group, topic] = [connect(t), uniqueName('group'), await kafka.topic(4)]
  const at = (time, partition, key) => ({ partition, key, value: null, timestamp: 1_900_000_000_000 + time })
  await kafka.produce(topic, [
    ...[at(2, 0, 'went up'), at(5, 0, 'stayed'), at(6, 0, 'went down')],
    ...[at(1, 2, 'went down'), at(4, 2, 'went up')],
    at(9, 3, 'after the growth'),
  ])
  const growth = topicGrowth(client, group, await client.topics([topic], signal), signal)
  const overtaking = (partition, ...offsets) => growth.overtaking({ topic, partition }, offsets)

  t.same(await overtaking(0, 0n, 1n, 2n), { offset: 2n, partition: 2 })
  t.equal(await overtaking(0, 0n, 1n), undefined)
  t.equal(await overtaking(2, 0n, 1n), undefined)
  await client.commitOffsets(group, [{ topic, partition: 2, offset: 1n, metadata: '' }], signal)
  t.equal(await overtaking(0, 0n, 1n, 2n), undefined)
})
