// Takes the place of runtime/kafka/protocol/group-calls.ts. A call is what the model broker does on getting it.
import { partitionKey } from '../../../../runtime/task/partition-key.ts'
import type { ModelKafka } from '../kafka.ts'

export const findCoordinator = () => () => ({ errorCode: 0, coordinator: {} })

export const joinGroup = (request) => (kafka: ModelKafka) => kafka.group(request.groupId).join(request)

export const syncGroup = (member, assignments) => (kafka: ModelKafka) =>
  kafka.group(member.groupId).sync(member, assignments)

export const heartbeat = (member) => (kafka: ModelKafka) => kafka.group(member.groupId).heartbeat(member)

export const leaveGroup = (groupId, members) => (kafka: ModelKafka) => kafka.group(groupId).leave(members)

export const offsetCommit = (member, offsets) => (kafka: ModelKafka) =>
  kafka.group(member.groupId).commit(member, offsets)

export const offsetFetch = (groupId, partitions) => (kafka: ModelKafka) => {
  const commits = partitions.flatMap((partition) => kafka.group(groupId).offsets.get(partitionKey(partition)) ?? [])
  const responses = commits.map((commit) => ({ topic: commit.topic, partitions: [{ ...commit, errorCode: 0 }] }))
  return { errorCode: 0, responses }
}
