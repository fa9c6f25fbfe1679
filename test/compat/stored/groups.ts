// What members say to each other through Kafka. In a rolling upgrade, one release reads another's.
import type { Test } from 'tap'
import { drawUpPlan, Plan, PROTOCOL_NAME } from '../../../runtime/cluster/plan.ts'
import { decodeAssignment, decodeSubscription } from '../../../runtime/kafka/group/consumer-protocol.ts'
import { connectKafka } from '../../support/kafka.ts'
import { freshDatabase } from '../../support/postgres.ts'
import { startWorker } from '../../support/worker.ts'

export async function record(t: Test) {
  const [kafka, db, worker] = await Promise.all([connectKafka(t), freshDatabase(t), startWorker(t)])
  const topic = await kafka.topic(2)
  await worker.create(topic, { 'connector.class': 'PostgresSink', 'connection.url': db.url, topics: topic })
  const describe = (groupId: string) =>
    worker.untilApplied(topic, async () => {
      const [{ state, protocol, members }] = (await kafka.admin.describeGroups([groupId])).groups
      if (state !== 'Stable') return undefined
      const [{ memberId, memberMetadata, memberAssignment }] = members
      return {
        protocol,
        memberId,
        offer: memberMetadata.toString('base64'),
        assignment: memberAssignment.toString('base64'),
      }
    })
  const tasks = await describe(`connect-${topic}`)
  return { name: topic, workerUrl: worker.url, tasks, workers: await describe(worker.groupId) }
}

export function open(t: Test, { name, workerUrl, workers, tasks }) {
  const bytes = (base64: string) => Buffer.from(base64, 'base64')
  const { memberId } = workers
  const planOf = (assignment: Buffer) => new Plan({ id: 1, memberId, leaderId: memberId, assignment })
  const expected = { leader: { url: workerUrl }, own: { tasks: [`${name}-0`] } }
  t.equal(workers.protocol, PROTOCOL_NAME)
  t.has(planOf(bytes(workers.assignment)), expected, "a leader's plan")
  const plans = drawUpPlan([{ memberId, instanceId: null, metadata: bytes(workers.offer) }], [`${name}-0`], 0)
  t.has(planOf(plans.get(memberId)!), expected, "a worker's greeting")
  t.same(decodeSubscription(bytes(tasks.offer)).topics, [name], "a task's subscription")
  t.same(
    decodeAssignment(bytes(tasks.assignment)),
    [0, 1].map((partition) => ({ topic: name, partition })),
    "a task's assignment",
  )
}
