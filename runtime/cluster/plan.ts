// What workers say to each other in a rebalance: deflated JSON, under a protocol name that carries its version.
import { deflateRawSync, inflateRawSync } from 'node:zlib'
import type { Generation, GroupMember } from '../kafka/index.ts'
import type { WorkerIdentity } from '../worker/listeners.ts'
import { assignTasks, type Claim, type Share } from './assignment.ts'

export const PROTOCOL_NAME = 'penstock-v1'

interface Greeting extends Claim {
  readonly worker: WorkerIdentity
}

interface Seat extends Share {
  readonly memberId: string
  readonly worker: WorkerIdentity
}

/** Every member gets the whole plan, so that any worker knows where a task runs. */
interface PlanMessage {
  readonly configOffset: number
  readonly wanted: readonly string[]
  readonly seats: readonly Seat[]
}

const pack = (message: Greeting | PlanMessage): Buffer => deflateRawSync(JSON.stringify(message), { level: 1 })
const unpack = (bytes: Buffer): unknown => JSON.parse(inflateRawSync(bytes).toString())

export const encodeGreeting: (greeting: Greeting) => Buffer = pack

/** The leader's part: an assignment for each member id. */
export function drawUpPlan(
  members: readonly GroupMember[],
  wanted: readonly string[],
  configOffset: number,
): Map<string, Buffer> {
  const greetings = members
    .map(({ memberId, metadata }) => ({ memberId, ...(unpack(metadata) as Greeting) }))
    .sort((a, b) => (a.worker.id < b.worker.id ? -1 : 1))
  const shares = assignTasks(wanted, greetings)
  const seats = greetings.map(({ memberId, worker }, index) => ({ memberId, worker, ...(shares[index] as Share) }))
  const message = pack({ configOffset, wanted, seats })
  return new Map(members.map(({ memberId }) => [memberId, message]))
}

export interface Peer extends WorkerIdentity {
  readonly isSelf: boolean
}

/** Who runs what in one generation, as one member sees it. */
export class Plan {
  readonly generation: number
  /** How far the leader had read the config topic. */
  readonly configOffset: number
  readonly leader: Peer
  readonly workers: readonly Peer[]
  readonly own: Share
  /** Every task that some worker may still be running. */
  readonly occupied: readonly string[]
  readonly #wanted: ReadonlySet<string>
  readonly #owners = new Map<string, Peer>()

  constructor({ id, memberId, leaderId, assignment }: Generation) {
    const { configOffset, wanted, seats } = unpack(assignment) as PlanMessage
    const peers = seats.map((seat) => ({ seat, peer: { ...seat.worker, isSelf: seat.memberId === memberId } }))
    const leader = peers.find(({ seat }) => seat.memberId === leaderId)
    const own = peers.find(({ peer }) => peer.isSelf)
    if (!leader || !own) throw new Error('The assignment was made for other members')
    for (const { seat, peer } of peers) for (const task of seat.tasks) this.#owners.set(task, peer)
    this.generation = id
    this.configOffset = configOffset
    this.leader = leader.peer
    this.workers = peers.map(({ peer }) => peer)
    this.own = own.seat
    this.occupied = seats.flatMap((seat) => [...seat.tasks, ...seat.releasing])
    this.#wanted = new Set(wanted)
  }

  ownerOf(task: string): Peer | undefined {
    return this.#owners.get(task)
  }

  wasMadeFor(wanted: readonly string[]): boolean {
    return wanted.length === this.#wanted.size && wanted.every((task) => this.#wanted.has(task))
  }
}
