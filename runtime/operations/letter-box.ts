import { isDeepStrictEqual } from 'node:util'
import { FatalError, type Logger, type TopicPartition } from '../../sdk/index.ts'
import { Refusal } from '../cluster/refusal.ts'
import { createKafkaClient, type StoredRecord } from '../kafka/index.ts'
import { createErrorTopic } from '../task/dead-letters/create-topic.ts'
import { partitionsOf } from '../task/subscribed-partitions.ts'
import type { ConnectorView } from './inspector.ts'

const CONNECT_PREFIX = '__connect.errors.'
const OWN_PREFIX = '__penstock.errors.'
/** Of a letter's own headers, and of the note of a replay. */
const FORMAT = 1
/** How the reason starts on a letter that only went along with its transaction. */
const BYSTANDER = /^Its source transaction failed at topic (\S+), partition (\d+), offset (\d+): /
/** How many letters of other tasks may lie among those of one transaction. */
const INTERLEAVED = 1000
const ID = /^(\d{1,9})-(\d{1,18})$/

export interface Place extends TopicPartition {
  readonly offset: bigint
}

/** A record of the dead-letter topic. Without context headers, only its bytes are known. */
export interface DeadLetter {
  /** Its partition and offset in the dead-letter topic, as `0-17`. */
  readonly id: string
  /** With only the headers that it came with. */
  readonly record: StoredRecord
  readonly origin: Place | null
  readonly stage: string | null
  readonly reason: string | null
  readonly trace: string | null
  /** The record that was at fault, if that is another of its source transaction. */
  readonly culprit: Place | null
  readonly transaction: { readonly id: string; readonly index: number; readonly size: number } | null
}

interface StoredLetter extends DeadLetter {
  readonly connector: string | null
  /** `null` for a letter with no headers of ours, such as Java's. */
  readonly format: string | null
}

export function readLetter(stored: StoredRecord): StoredLetter {
  // A record that was read from a dead-letter topic still bears the context of its earlier failure.
  const contextStart = stored.headers.findLastIndex(({ key }) => key === `${CONNECT_PREFIX}topic`)
  const latest = stored.headers.slice(Math.max(contextStart, 0))
  const text = (key: string): string | null => latest.findLast((one) => one.key === key)?.value?.toString() ?? null
  const context = (name: string): string | null => text(CONNECT_PREFIX + name)
  const [topic, place] = [context('topic'), ID.exec(`${context('partition') ?? ''}-${context('offset') ?? ''}`)]
  const [id = null, index, size] = ['id', 'index', 'size'].map((name) => text(`${OWN_PREFIX}transaction.${name}`))
  const headers = stored.headers.filter(({ key }) => !key.startsWith(CONNECT_PREFIX) && !key.startsWith(OWN_PREFIX))
  const reason = context('exception.message')
  const [, badTopic, badPartition, badOffset = 0] = BYSTANDER.exec(reason ?? '') ?? []
  return {
    id: `${stored.partition}-${stored.offset}`,
    record: { ...stored, headers },
    connector: context('connector.name'),
    format: text(`${OWN_PREFIX}format`),
    origin: topic !== null && place ? { topic, partition: Number(place[1]), offset: BigInt(place[2] ?? 0) } : null,
    stage: context('stage'),
    reason,
    culprit: badTopic ? { topic: badTopic, partition: Number(badPartition), offset: BigInt(badOffset) } : null,
    trace: context('exception.stacktrace'),
    transaction: id === null ? null : { id, index: Number(index), size: Number(size) },
  }
}

function formatOfNote(note: Buffer | null): string | null {
  try {
    const { penstock } = JSON.parse(note?.toString() ?? '{}') as { penstock?: unknown }
    return penstock === undefined ? null : JSON.stringify(penstock)
  } catch {
    return null
  }
}

/** To guess at another format could replay a part of a transaction, or a letter twice. */
function requireKnownFormat(format: string | null, what: string): void {
  if (format === null || format === String(FORMAT)) return
  throw new FatalError(`${what} is in format ${format}, and this release reads format ${FORMAT}.`, {
    hint: 'Run the release of Penstock that stored it, or a later one.',
  })
}

export function parseLetterId(id: string): { partition: number; offset: bigint } {
  const [, partition, offset] = ID.exec(id) ?? []
  if (offset === undefined) throw new Refusal('invalid', "A dead letter's id is its partition and offset, such as 0-17")
  return { partition: Number(partition), offset: BigInt(offset) }
}

/** One connector's dead letters, and the record of which have been replayed. Connectors may share the topics. */
export class LetterBox {
  readonly topic: string
  readonly #view: ConnectorView
  readonly #replayedTopic: string

  constructor(view: ConnectorView) {
    const topic = view.connector.errors['errors.deadletterqueue.topic.name']
    if (topic === null) throw new Refusal('invalid', 'The connector has no errors.deadletterqueue.topic.name')
    this.topic = topic
    this.#view = view
    this.#replayedTopic = `${topic}.replayed`
  }

  /** By partition and offset, starting at the given place. */
  async *letters(signal: AbortSignal, from = { partition: 0, offset: 0n }): AsyncGenerator<DeadLetter> {
    for await (const stored of this.#read(this.topic, from, signal)) {
      const letter = readLetter(stored)
      if (letter.connector !== null && letter.connector !== this.#view.connector.name) continue
      requireKnownFormat(letter.format, `The dead letter ${letter.id} in ${this.topic}`)
      yield letter
    }
  }

  async letter(id: string, signal: AbortSignal): Promise<DeadLetter> {
    for await (const letter of this.letters(signal, parseLetterId(id))) {
      if (letter.id === id) return letter
      break
    }
    throw new Refusal('missing', `There is no dead letter ${id}`)
  }

  /** The letter of the record that was at fault, if it lies beside this one in its partition. */
  async culpritOf({ culprit, transaction, record }: DeadLetter, signal: AbortSignal): Promise<DeadLetter | undefined> {
    if (!culprit || !transaction) return undefined
    const start = record.offset - BigInt(transaction.index + INTERLEAVED)
    let left = transaction.size + 2 * INTERLEAVED
    for await (const letter of this.letters(signal, { partition: record.partition, offset: start > 0n ? start : 0n })) {
      if (isDeepStrictEqual(letter.origin, culprit)) return letter
      if (--left === 0) break
    }
    return undefined
  }

  /** When each replayed letter was replayed, by its id. */
  async replayed(signal: AbortSignal): Promise<Map<string, number>> {
    const prefix = await this.keyPrefix(signal)
    const times = new Map<string, number>()
    for await (const note of this.#read(this.#replayedTopic, { partition: 0, offset: 0n }, signal)) {
      const key = note.key?.toString() ?? ''
      if (!key.startsWith(prefix)) continue
      const id = key.slice(prefix.length)
      requireKnownFormat(formatOfNote(note.value), `The note on dead letter ${id} in ${this.#replayedTopic}`)
      times.set(id, note.timestamp ?? 0)
    }
    return times
  }

  /** Lets `work` note letters as replayed. The topic for that is made first, so that no replay goes unrecorded. */
  async recording<Result>(
    log: Logger,
    signal: AbortSignal,
    work: (markReplayed: (ids: readonly string[], wasForced: boolean) => Promise<unknown>) => Promise<Result>,
  ): Promise<Result> {
    const { connector } = this.#view
    const topic = this.#replayedTopic
    await createErrorTopic(connector, { name: topic, configs: { 'cleanup.policy': 'compact' } }, log, signal)
    const prefix = await this.keyPrefix(signal)
    const producer = createKafkaClient(connector.clients.producer, log)
    try {
      return await work((ids, forced) => {
        const value = Buffer.from(JSON.stringify({ penstock: FORMAT, forced }))
        return producer.produce(
          ids.map((id) => ({ topic, key: Buffer.from(prefix + id), value })),
          signal,
        )
      })
    } finally {
      producer.close()
    }
  }

  /** Before a letter's id, it names the letter for good: a recreated topic hands out the same offsets again. */
  async keyPrefix(signal: AbortSignal): Promise<string> {
    const [info] = await this.#view.client.topics([this.topic], signal)
    return `${JSON.stringify([this.#view.connector.name, info?.id ?? null])} `
  }

  async *#read(
    topic: string,
    from: { partition: number; offset: bigint },
    signal: AbortSignal,
  ): AsyncGenerator<StoredRecord> {
    const { client } = this.#view
    const isolation = 'read_committed'
    const partitions = (await client.topics([topic], signal)).flatMap(partitionsOf).slice(from.partition)
    for (const { partition, offset: to } of await client.listOffsets(partitions, { at: 'latest', isolation }, signal)) {
      yield* client.read(
        { topic, partition, from: partition === from.partition ? from.offset : 0n, to, isolation },
        signal,
      )
    }
  }
}
