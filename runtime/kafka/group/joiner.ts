import { randomBytes } from 'node:crypto'
import { RetriableError } from '../../../sdk/index.ts'
import { FencedError } from '../errors.ts'
import { check, Code } from '../protocol/error-codes.ts'
import * as calls from '../protocol/group-calls.ts'
import type { Generation, MembershipOptions } from './contract.ts'
import { type Coordinator, ownCode } from './coordinator.ts'
import type { Session } from './session.ts'

export function fenced({ groupId, instanceId = '' }: MembershipOptions): FencedError {
  return new FencedError(`Another member has joined group ${groupId} as ${instanceId}, and taken this one's place`, {
    hint: 'This is expected after a task has moved. Otherwise, look for two clusters that run the same connector.',
  })
}

/** Takes a member through JoinGroup and SyncGroup, and keeps its identity from one round to the next. */
export class Joiner {
  readonly #coordinator: Coordinator
  readonly #session: Session
  readonly #options: MembershipOptions
  /** Kept until the coordinator disowns it: a static member that came back without it would fence its own successor. */
  #memberId = ''
  #hasAsked = false

  constructor(coordinator: Coordinator, session: Session, options: MembershipOptions) {
    this.#coordinator = coordinator
    this.#session = session
    this.#options = options
  }

  /** One attempt at a generation. */
  async join(metadata: Buffer, signal: AbortSignal): Promise<Generation> {
    this.#session.aloneSince = Infinity
    const inherits = await this.#wouldInherit(signal)
    let joined = await this.#sendJoin(metadata, signal)
    // Taking a static member's place causes no rebalance, and would leave us with the assignment made for that one.
    if (inherits && joined.members.length === 0) joined = await this.#sendJoin(metadata, signal)

    const { generationId, memberId, leaderId } = joined
    const credentials = { ...this.#identity, generationId }
    this.#session.credentials = credentials
    const round = { id: generationId, memberId, leaderId }
    const members = joined.members.map((member) => ({
      memberId: member.memberId,
      instanceId: member.groupInstanceId,
      metadata: member.memberMetadata,
    }))
    this.#session.aloneSince = members.length === 1 ? performance.now() : Infinity
    const assignments = members.length > 0 ? await this.#options.assign(members, round, signal) : new Map()
    const sentAt = performance.now()
    const synced = await this.#coordinator.send(calls.syncGroup(credentials, assignments), ownCode, signal, this.#lane)
    this.#check(synced.errorCode)
    this.#session.renew(sentAt)
    return { ...round, assignment: synced.memberAssignment }
  }

  /** One attempt. With both ids given, a member that was replaced cannot remove its successor. */
  async leave(signal: AbortSignal): Promise<void> {
    const identity = this.#identity
    if (!this.#hasAsked || (identity.memberId === '' && identity.groupInstanceId === null)) return
    const { errorCode } = await this.#coordinator.send(calls.leaveGroup(identity.groupId, [identity]), ownCode, signal)
    if (errorCode !== Code.UNKNOWN_MEMBER_ID) check(errorCode, `leave group ${identity.groupId}`)
  }

  get #identity(): Omit<calls.Credentials, 'generationId'> {
    const { groupId, instanceId = null } = this.#options
    return { groupId, memberId: this.#memberId, groupInstanceId: instanceId }
  }

  get #lane(): { lane: 'blocking'; timeoutMs: number } {
    const timeoutMs = this.#options.rebalanceTimeoutMs + this.#coordinator.cluster.settings.requestTimeoutMs
    return { lane: 'blocking', timeoutMs: Math.min(timeoutMs, 2 ** 31 - 1) }
  }

  /** Whether the group has a member with our instance id. If so, a heartbeat under a made-up member id is fenced. */
  async #wouldInherit(signal: AbortSignal): Promise<boolean> {
    if (this.#options.instanceId === undefined || this.#memberId !== '') return false
    const probe = calls.heartbeat({ ...this.#identity, memberId: 'probe', generationId: -1 })
    return (await this.#coordinator.send(probe, ownCode, signal)).errorCode !== Code.UNKNOWN_MEMBER_ID
  }

  async #sendJoin(metadata: Buffer, signal: AbortSignal): Promise<calls.JoinReply> {
    const { protocolType, protocolName, sessionTimeoutMs, rebalanceTimeoutMs } = this.#options
    const call = calls.joinGroup({
      ...this.#identity,
      sessionTimeout: sessionTimeoutMs,
      rebalanceTimeout: rebalanceTimeoutMs,
      protocolType,
      // A follower's join causes a rebalance only if its offer has changed. The second entry is never chosen: it is
      // there to differ every time.
      groupProtocols: [
        { name: protocolName, metadata },
        { name: `${protocolName}.rejoin`, metadata: randomBytes(8) },
      ],
    })
    this.#hasAsked = true
    const reply = await this.#coordinator.send(call, ownCode, signal, this.#lane)
    if (reply.errorCode !== Code.MEMBER_ID_REQUIRED) this.#check(reply.errorCode)
    this.#memberId = reply.memberId
    return reply.errorCode === Code.MEMBER_ID_REQUIRED ? this.#sendJoin(metadata, signal) : reply
  }

  #check(code: number): void {
    if (code === Code.FENCED_INSTANCE_ID) throw fenced(this.#options)
    if (code === Code.INCONSISTENT_GROUP_PROTOCOL && this.#options.waitsForStrangers) {
      throw new RetriableError(
        `Group ${this.#options.groupId} is in use by another kind of client, such as a task of Java Kafka Connect ` +
          '(INCONSISTENT_GROUP_PROTOCOL). Stop that client. One that was killed leaves when its session ends',
      )
    }
    if (code === Code.UNKNOWN_MEMBER_ID) {
      this.#memberId = ''
      this.#session.disown()
    }
    check(code, `join group ${this.#options.groupId}`)
  }
}
