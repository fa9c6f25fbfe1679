import type { Batch, Checkpoint, Sink, SinkContext, TopicPartition } from '../../sdk/index.ts'
import { parseAddress } from './database/address.ts'
import { Checkpoints } from './database/checkpoints.ts'
import { Connection } from './database/connection.ts'
import { toSinkError } from './database/errors.ts'
import { findBlockers } from './database/locks.ts'
import { ensureOwnTable, ownTable } from './database/own-tables.ts'
import { Planner } from './database/planner.ts'
import { SideConnection } from './database/side-connection.ts'
import { StatementError } from './database/statement.ts'
import { Follower } from './ddl/follower.ts'
import { PENDING_PLANS, type Answer, type Question } from './ddl/instructions.ts'
import { Notes } from './ddl/notes.ts'
import { History } from './history/history.ts'
import { parseTableName, quoteTable } from './names.ts'
import type { Options } from './options.ts'
import { Outbox } from './outbox/outbox.ts'
import { Roles } from './replica/roles.ts'
import { formerFields, TableStates } from './replica/table-states.ts'
import type { Item } from './target.ts'
import { Watcher } from './verify/watcher.ts'
import { BatchWriter } from './write/batch-writer.ts'
import { Sources } from './write/sources.ts'

/** How long a write may take before we ask the server what holds it up (G7). */
const LOCK_WATCH_MS = 1000

class PostgresSink implements Sink<Item, Question, Answer> {
  readonly #connection: Connection
  readonly #side: SideConnection
  readonly #checkpoints: Checkpoints
  readonly #states: TableStates
  readonly #writer: BatchWriter
  readonly #planner: Planner
  readonly #follower: Follower | null
  readonly #history: History | null
  readonly #watcher: Watcher | null
  readonly #options: Options
  readonly #context: SinkContext

  constructor(connection: Connection, side: SideConnection, roles: Roles, options: Options, context: SinkContext) {
    const place = parseTableName(options.checkpointTable)
    const { connector } = context
    const sources = new Sources(ownTable('sources', place), connector)
    const states = (this.#states = new TableStates(ownTable('tables', place), connector))
    this.#connection = connection
    this.#side = side
    this.#options = options
    this.#context = context
    this.#checkpoints = new Checkpoints(connection, ownTable('checkpoints', place), connector)
    const notes = new Notes(ownTable('notes', place), connector)
    this.#follower = options.mirror ? new Follower({ connection, notes, roles, options, context }) : null
    this.#history = History.for({ connection, notes, states, options, context })
    this.#watcher = Watcher.for(options, context)
    this.#writer = new BatchWriter({
      connection,
      checkpoints: this.#checkpoints,
      sources,
      states,
      roles,
      follower: this.#follower,
      history: this.#history,
      outbox: options.outbox && new Outbox(options.outbox, ownTable('events', place), context),
      options,
      context,
    })
    this.#planner = new Planner({
      side,
      letterCase: options.letterCase,
      recall: async (session) => ({
        targets: await sources.targets(session),
        formerFields: (table) => formerFields(states.get(quoteTable(table)), table),
        takesReplicaRole: (table) => roles.takesReplica(table),
      }),
      onFound: (table) => this.#writer.meet(table),
    })
  }

  plan(question: Question): Answer | Promise<Answer> {
    if (question === PENDING_PLANS) return this.#follower?.plans.all ?? []
    return this.#classified(() => this.#planner.plan(question))
  }

  claim(partitions: readonly TopicPartition[], signal: AbortSignal): Promise<Checkpoint> {
    return this.#run(signal, async () => {
      const place = parseTableName(this.#options.checkpointTable)
      await ensureOwnTable(this.#connection, 'checkpoints', place)
      await ensureOwnTable(this.#connection, this.#options.outbox ? 'events' : 'sources', place)
      if (this.#options.isReplica) await ensureOwnTable(this.#connection, 'tables', place)
      if (this.#follower ?? this.#history) await ensureOwnTable(this.#connection, 'notes', place)
      const onWait = (): void => this.#context.waitingFor('a lock on the checkpoint table')
      const checkpoint = await this.#checkpoints.claim(partitions, onWait)
      if (this.#options.isReplica) await this.#states.load(this.#connection)
      await this.#follower?.plans.load(this.#connection)
      await this.#history?.load()
      this.#watcher?.start()
      return checkpoint
    })
  }

  async write(batch: Batch<Item>, signal: AbortSignal): Promise<void> {
    const stopWatching = this.#watchLocks()
    try {
      await this.#run(signal, () => this.#writer.write(batch))
    } finally {
      stopWatching()
    }
  }

  check(signal: AbortSignal): Promise<void> {
    return this.#run(signal, async () => {
      await this.#checkpoints.verify()
      await this.#writer.settle()
    })
  }

  async close(): Promise<void> {
    await Promise.all([this.#connection.close(), this.#side.close(), this.#watcher?.stop()])
  }

  #run<Answer>(signal: AbortSignal, work: () => Promise<Answer>): Promise<Answer> {
    return this.#classified(() => this.#connection.until(signal, work))
  }

  async #classified<Answer>(work: () => Promise<Answer>): Promise<Answer> {
    try {
      return await work()
    } catch (error) {
      throw error instanceof StatementError ? toSinkError(error.server, this.#options.showsValues) : error
    }
  }

  #watchLocks(): () => void {
    let isWatching = true
    const look = async (): Promise<void> => {
      try {
        const [blocked] = await this.#side.use((side) => side.query(findBlockers(this.#checkpoints.fence)))
        const [table, sessions] = blocked ?? []
        if (sessions && isWatching) {
          this.#context.waitingFor(
            `a lock on ${table ?? 'a row'} in Postgres, held by the session with pid ${sessions}`,
          )
        }
      } catch (error) {
        this.#context.log.debug({ error }, 'Cannot ask Postgres what the write waits for')
      }
      if (isWatching) timer.refresh()
    }
    const timer = setTimeout(() => void look(), LOCK_WATCH_MS)
    return () => {
      isWatching = false
      clearTimeout(timer)
    }
  }
}

export async function openSink(options: Options, context: SinkContext): Promise<Sink<Item, Question, Answer>> {
  const address = parseAddress(options.connection)
  const name = `penstock ${context.connector} ${context.taskId}`
  const connect = (signal: AbortSignal): Promise<Connection> => Connection.open(address, name, signal)
  const connection = await connect(context.signal)
  try {
    const roles = options.isReplica
      ? await connection.until(context.signal, () => Roles.of(connection))
      : Roles.UNTOUCHED
    return new PostgresSink(connection, new SideConnection(connect), roles, options, context)
  } catch (error) {
    await connection.close()
    throw error instanceof StatementError ? toSinkError(error.server, true) : error
  }
}
