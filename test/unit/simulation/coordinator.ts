import type { CommittedOffset } from '../../../runtime/kafka/index.ts'
import { Code } from '../../../runtime/kafka/protocol/error-codes.ts'
import type { Credentials } from '../../../runtime/kafka/protocol/group-calls.ts'
import { partitionKey } from '../../../runtime/task/partition-key.ts'
import type { World } from './world.ts'

type Identity = Pick<Credentials, 'memberId' | 'groupInstanceId'>
type JoinRequest = Identity & { sessionTimeout: number; groupProtocols: { metadata: Buffer }[] }

interface Member extends Identity {
  sessionTimeout: number
  memberMetadata: Buffer
  assignment?: Buffer
  /** Answers the join or sync that it waits in. Its session does not run out meanwhile. */
  answer?: (reply: object) => void
  expiry?: { action: unknown }
}

/** One group of static members, as a broker runs it under Kafka's classic protocol. */
export class Coordinator {
  readonly offsets = new Map<string, CommittedOffset>()
  readonly #world: World
  readonly #onCommit: (offset: CommittedOffset) => void
  #members: Member[] = []
  #state: 'joining' | 'syncing' | 'stable' = 'joining'
  #generationId = 0
  #lastMemberId = 0

  constructor(world: World, onCommit: (offset: CommittedOffset) => void) {
    this.#world = world
    this.#onCommit = onCommit
  }

  join({ memberId, groupInstanceId, sessionTimeout, groupProtocols: [{ metadata }] }: JoinRequest) {
    const errorCode = memberId === '' ? Code.NONE : this.#check({ memberId, groupInstanceId })
    if (errorCode !== Code.NONE) return { errorCode }
    const leaderId = this.#members[0]?.memberId
    const known = this.#members.find((member) => member.groupInstanceId === groupInstanceId)
    const member = known ?? { memberId, groupInstanceId, sessionTimeout, memberMetadata: metadata }
    this.#answer(member, { errorCode: memberId === '' ? Code.FENCED_INSTANCE_ID : Code.REBALANCE_IN_PROGRESS })
    member.memberId = memberId || `member-${++this.#lastMemberId}`
    member.memberMetadata = metadata
    if (!known) this.#members.push(member)
    // A successor inherits its predecessor's assignment, with no rebalance.
    if (known && memberId === '' && this.#state === 'stable')
      return { ...this.#joinReply(member), leaderId, members: [] }
    this.#beginRebalance()
    const reply = new Promise((resolve) => (member.answer = resolve))
    this.#endJoinIfAllAreIn()
    return reply
  }

  sync(credentials: Credentials, assignments: ReadonlyMap<string, Buffer>) {
    const { errorCode } = this.heartbeat(credentials)
    if (errorCode !== Code.NONE) return { errorCode }
    const member = this.#members.find(({ memberId }) => memberId === credentials.memberId)!
    if (this.#state === 'stable') return { errorCode, memberAssignment: member.assignment }
    const reply = new Promise((resolve) => (member.answer = resolve))
    if (member !== this.#members[0]) return reply
    this.#state = 'stable'
    for (const each of this.#members) {
      each.assignment = assignments.get(each.memberId)
      if (each.answer) this.#answer(each, { errorCode, memberAssignment: each.assignment })
    }
    return reply
  }

  heartbeat(credentials: Credentials) {
    const errorCode = this.#check(credentials)
    if (errorCode !== Code.NONE) return { errorCode }
    this.#renew(this.#members.find(({ memberId }) => memberId === credentials.memberId)!)
    return { errorCode: this.#state === 'joining' ? Code.REBALANCE_IN_PROGRESS : Code.NONE }
  }

  leave([{ memberId, groupInstanceId }]: Identity[]) {
    const member = this.#members.find((candidate) => candidate.groupInstanceId === groupInstanceId)
    if (member && ['', member.memberId].includes(memberId)) this.#remove(member)
    return { errorCode: Code.NONE }
  }

  commit(credentials: Credentials, offsets: readonly CommittedOffset[]) {
    const errorCode = this.#check(credentials) || (this.#state === 'syncing' ? Code.REBALANCE_IN_PROGRESS : Code.NONE)
    for (const offset of errorCode === Code.NONE ? offsets : []) {
      this.offsets.set(partitionKey(offset), offset)
      this.#onCommit(offset)
    }
    return { responses: offsets.map(({ topic, partition }) => ({ topic, partitions: [{ partition, errorCode }] })) }
  }

  #check({ memberId, groupInstanceId, generationId = this.#generationId }: Identity & { generationId?: number }) {
    if (this.#members.some((member) => member.memberId === memberId)) {
      return generationId === this.#generationId ? Code.NONE : Code.ILLEGAL_GENERATION
    }
    const isReplaced = this.#members.some((member) => member.groupInstanceId === groupInstanceId)
    return isReplaced ? Code.FENCED_INSTANCE_ID : Code.UNKNOWN_MEMBER_ID
  }

  #beginRebalance() {
    if (this.#state === 'joining') return
    this.#state = 'joining'
    for (const member of this.#members)
      if (member.answer) this.#answer(member, { errorCode: Code.REBALANCE_IN_PROGRESS })
  }

  #endJoinIfAllAreIn() {
    if (this.#members.length === 0 || !this.#members.every(({ answer }) => answer)) return
    this.#state = 'syncing'
    this.#generationId++
    for (const member of this.#members) this.#answer(member, this.#joinReply(member))
  }

  #joinReply({ memberId }: Member) {
    const leaderId = this.#members[0].memberId
    const members = memberId === leaderId ? this.#members.map((member) => ({ ...member })) : []
    return { errorCode: Code.NONE, generationId: this.#generationId, memberId, leaderId, members }
  }

  #answer(member: Member, reply: object) {
    member.answer?.(reply)
    member.answer = undefined
    this.#renew(member)
  }

  #renew(member: Member) {
    if (member.expiry) member.expiry.action = null
    member.expiry = this.#world.after(member.sessionTimeout, undefined, () => {
      if (!member.answer && this.#members.includes(member)) this.#remove(member)
    })
  }

  #remove(member: Member) {
    this.#members = this.#members.filter((other) => other !== member)
    this.#answer(member, { errorCode: Code.UNKNOWN_MEMBER_ID })
    this.#beginRebalance()
    this.#endJoinIfAllAreIn()
  }
}
