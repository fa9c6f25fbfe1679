import t from 'tap'
import { FencedError, type Generation, type KafkaClient, type MembershipOptions } from '../../../runtime/kafka/index.ts'
import { connectKafka, uniqueName } from '../../support/kafka.ts'
import { until } from '../../support/wait.ts'
import { connect, newTopic, signal, timing, watchConsumer } from './support.ts'

const freeze = (ms: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)

/** A member whose leader tells everybody what everybody offered. */
function watchMember(client: KafkaClient, groupId: string, name: string, options: Partial<MembershipOptions> = {}) {
  const seen = { generations: [] as Generation[], failure: null as Error | null }
  const membership = client.joinGroup({
    ...timing,
    groupId,
    protocolType: 'workers',
    protocolName: 'v1',
    metadata: () => Buffer.from(name),
    assign(members) {
      const names = members.map(({ metadata }) => String(metadata)).sort()
      return new Map(members.map(({ memberId, metadata }) => [memberId, Buffer.from(`${metadata} of ${names}`)]))
    },
    onAssigned: (generation) => seen.generations.push(generation),
    onRevoke: async () => {},
    onLost() {},
    onFailed: (error) => (seen.failure = error),
    onWaiting() {},
    ...options,
  })
  const has = (text: string) => String(membership.generation?.assignment) === text
  return Object.assign(seen, { membership, has })
}

t.test('members of any protocol exchange bytes through their leader', async (t) => {
  const client = connect(t, { 'client.id': 'tester' })
  const groupId = uniqueName('group')
  const a = watchMember(client, groupId, 'a')
  await until(() => a.has('a of a'))
  const b = watchMember(client, groupId, 'b')
  await until(() => a.has('a of a,b') && b.has('b of a,b'))
  const settled = a.membership.generation
  t.match(b.membership.generation, { id: settled.id, leaderId: settled.memberId })
  t.match(await client.describeGroup(groupId, signal), {
    state: 'Stable',
    protocolType: 'workers',
    protocolName: 'v1',
    members: [{ clientId: 'tester' }, { clientId: 'tester' }],
  })

  b.membership.rejoin()
  await until(() => a.membership.generation?.id > settled.id && b.membership.generation?.id > settled.id)
  t.pass('a follower whose metadata is unchanged can make the group rebalance')

  const stranger = watchMember(client, groupId, 'c', { protocolName: 'v2' })
  t.match(await until(() => stranger.failure), { code: 'INCONSISTENT_GROUP_PROTOCOL' })

  await a.membership.leave(signal)
  t.equal(a.membership.generation, null)
  t.equal((await client.describeGroup(groupId, signal)).members.length, 1)
  await until(() => b.has('b of b'))
})

t.test('a callback that throws fails the member', async (t) => {
  const member = watchMember(connect(t), uniqueName('group'), 'a', {
    assign: () => Promise.reject(new TypeError('bug')),
  })
  t.match(await until(() => member.failure), { message: 'bug' })
})

t.test('the revoke hook is awaited, with heartbeats going on and commits working', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client, 4)
  const options = { groupId: uniqueName('group'), subscription: [topic] }
  const offset = { topic, partition: 3, offset: 7n, metadata: 'tag' }
  const sessionTimeoutMs = 6000
  let release: () => void
  const first = watchConsumer(client, {
    ...options,
    sessionTimeoutMs,
    onRevoke: () => (release ? Promise.resolve() : new Promise((resolve) => (release = resolve))),
  })
  await until(() => first.held()?.length === 4)
  const second = watchConsumer(client, options)
  await until(() => release)
  const revokedAt = performance.now()
  await until(() => performance.now() > revokedAt + sessionTimeoutMs + 500, 'a whole session to pass')
  t.same(second.events, [], 'nothing is handed over yet')
  t.match(second.waits, [/to finish rebalancing/])
  t.equal(await first.group.confirm(signal), true)
  t.equal(await first.group.commit([offset], signal), true)
  release()

  await until(() => first.held()?.length === 2 && second.held()?.length === 2)
  t.same(first.events, ['assigned', 'revoke', 'assigned'])
  t.equal(second.waits.at(-1), null)
  t.strictSame(await second.group.committed([offset, { topic, partition: 0 }], signal), [offset])
  const foreign = { ...second.assignment.partitions[0], offset: 99n, metadata: '' }
  t.equal(await first.group.commit([foreign], signal), false, "another member's partition is not committed")
  await t.rejects(client.commitOffsets(options.groupId, [foreign], signal), { code: 'NON_EMPTY_GROUP' })
  await t.rejects(client.deleteGroup(options.groupId, signal), { code: 'NON_EMPTY_GROUP' })
  await t.rejects(client.deleteOffsets(options.groupId, [offset], signal), { code: 'GROUP_SUBSCRIBED_TO_TOPIC' })
  await second.group.leave(signal)
  t.equal(await second.group.commit([foreign], signal), false, 'nor is anything after leaving')
  t.strictSame(await client.committedOffsets(options.groupId, signal), [offset])
})

t.test('topics that appear, grow, go or are recreated cause a rebalance', async (t) => {
  const [client, kafka] = [connect(t), await connectKafka(t)]
  const prefix = uniqueName('later')
  const [a, b] = [`${prefix}.a`, `${prefix}.b`]
  const matching = watchConsumer(client, { groupId: `${prefix}1`, subscription: (name) => name.startsWith(prefix) })
  const listing = watchConsumer(connect(t, { 'metadata.max.age.ms': '3600000' }), {
    groupId: `${prefix}2`,
    subscription: [b],
  })
  await until(() => matching.held()?.length === 0 && listing.held()?.length === 0)
  t.equal(await listing.group.refreshTopics(signal), false)

  await newTopic(client, 1, {}, a)
  await newTopic(client, 1, {}, b)
  await until(() => `${matching.held()}` === `${a}-0,${b}-0`)
  t.equal(await listing.group.refreshTopics(signal), true)
  await until(() => `${listing.held()}` === `${b}-0`)
  const { id } = listing.assignment.topics[0]

  await kafka.admin.createPartitions({ topicPartitions: [{ topic: a, count: 2 }] })
  await kafka.admin.deleteTopics({ topics: [b] })
  await until(() => `${matching.held()}` === `${a}-0,${a}-1`)
  const forDeleted = { topic: b, partition: 0, offset: 1n, metadata: '' }
  t.equal(await listing.group.commit([forDeleted], signal), true, 'a deleted topic does not hold up a commit')

  await newTopic(client, 1, {}, b)
  t.equal(await listing.group.refreshTopics(signal), true)
  t.ok(await until(() => listing.assignment && listing.assignment.topics[0].id !== id))
})

t.test('a static member takes over at once, with a fresh assignment, and its predecessor is fenced', async (t) => {
  const client = connect(t)
  const [before, after] = [await newTopic(client, 2), await newTopic(client, 1)]
  const options = { groupId: uniqueName('group'), sessionTimeoutMs: 600_000 }
  const leader = watchConsumer(client, { ...options, instanceId: 'task-0', subscription: [before] })
  await until(() => leader.held())
  const old = watchConsumer(client, { ...options, instanceId: 'task-1', subscription: [before] })
  await until(() => old.held()?.length === 1)
  t.same(old.events, ['assigned'], 'a new instance costs one rebalance')
  const [partition] = old.assignment.partitions

  const successor = watchConsumer(client, { ...options, instanceId: 'task-1', subscription: [after] })
  await until(() => successor.held() && leader.held()?.length === 2)
  t.same([successor.events, successor.held()], [['assigned'], [`${after}-0`]])
  t.type(await until(() => old.failure), FencedError)
  t.equal(await old.group.confirm(signal), false)
  t.equal(await old.group.commit([{ ...partition, offset: 1n, metadata: '' }], signal), false)
  await old.group.leave(signal)
  t.equal(await successor.group.confirm(signal), true, 'the predecessor cannot remove it')

  const newLeader = watchConsumer(client, { ...options, instanceId: 'task-0', subscription: [after] })
  await until(() => newLeader.held()?.length === 0 && leader.failure)
  await successor.group.leave(signal)
  t.same(await until(() => newLeader.held()?.length === 1 && newLeader.held()), [`${after}-0`])
})

t.test('a member that has not heard yet is refused by the coordinator itself', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client)
  const options = { groupId: uniqueName('group'), subscription: [topic], instanceId: 'task-0' }
  const deaf = { ...options, heartbeatIntervalMs: 500_000, sessionTimeoutMs: 600_000 }
  const first = watchConsumer(client, deaf)
  await until(() => first.held())
  const second = watchConsumer(client, deaf)
  await until(() => second.held())
  t.equal(await first.group.commit([{ topic, partition: 0, offset: 1n, metadata: '' }], signal), false)
  await first.group.leave(signal)
  t.equal(await second.group.confirm(signal), true)

  const third = watchConsumer(client, options)
  await until(() => third.held())
  t.equal(second.failure, null)
  t.equal(await second.group.confirm(signal), false)
  t.type(second.failure, FencedError)
  t.same(await client.committedOffsets(options.groupId, signal), [])
})

t.test('all-to-one keeps everything with the owner as members come and go', async (t) => {
  const client = connect(t)
  const subscription = [await newTopic(client, 3), await newTopic(client, 2)]
  const options = { groupId: uniqueName('group'), subscription, spread: 'all-to-one' as const }
  const owner = watchConsumer(client, { ...options, instanceId: 'task-1' })
  await until(() => owner.held())
  const spare = watchConsumer(client, { ...options, instanceId: 'task-0' })
  await until(() => spare.held() && owner.held())
  t.same([owner.held().length, spare.held().length], [5, 0])
  await owner.group.leave(signal)
  await until(() => spare.held()?.length === 5)
})

t.test('a member that froze for a session knows at once, and joins again', async (t) => {
  const client = connect(t)
  const topic = await newTopic(client)
  const member = watchConsumer(client, { groupId: uniqueName('group'), subscription: [topic], sessionTimeoutMs: 3000 })
  await until(() => member.held())
  const since = member.events.length
  freeze(3100)
  const answers = [member.group.commit([], signal), member.group.confirm(signal)]
  t.same(await Promise.all(answers), [false, false], 'before any timer has run')
  await until(() => member.events.length >= since + 2)
  t.same(member.events.slice(since, since + 2), ['lost', 'assigned'])
})

t.test('a consumer waits for a member of another kind to leave its group, and says so', async (t) => {
  const client = connect(t)
  const groupId = uniqueName('group')
  const java = watchMember(client, groupId, 'java', { protocolType: 'consumer', protocolName: 'range' })
  await until(() => java.membership.generation)
  const consumer = watchConsumer(client, { groupId, subscription: [await newTopic(client)] })
  t.match(await until(() => consumer.waits.at(-1)), /in use by another kind of client/)
  await java.membership.leave(signal)
  await until(() => consumer.held()?.length === 1)
  t.same([consumer.failure, consumer.waits.at(-1)], [null, null])
})
